//! The calls into the driver that cust lacks, or makes only with the enums of CUDA 11.4. A new one is a line here.
//!
//! `cust::sys` is only for types: its functions differ between the two ways to build cust.

use std::ffi::{c_char, c_int, c_uint, c_void};

use cust::sys::{
    CUDA_RESOURCE_DESC, CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC, CUcontext, CUdevice, CUdeviceptr,
    CUfunction, CUmodule, CUstream, CUtexObject,
};

libcuda::calls! {
    -> libcuda::Outcome;
    pub fn cuDriverGetVersion(version: *mut c_int);
    pub fn cuInit(flags: c_uint);
    pub fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: CUdevice);
    pub fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice);
    pub fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);
    pub fn cuCtxSetCurrent(context: CUcontext);
    pub fn cuFuncSetAttribute(function: CUfunction, attribute: c_int, value: c_int);
    pub fn cuLibraryGetModule(module: *mut CUmodule, library: *mut c_void);
    pub fn cuLibraryLoadData(
        library: *mut *mut c_void, text: *const c_char,
        jit_options: *const c_int, jit_values: *mut *mut c_void, jit_count: c_uint,
        options: *const c_int, values: *mut *mut c_void, count: c_uint,
    );
    pub fn cuLibraryUnload(library: *mut c_void);
    pub fn cuMemAddressFree(start: CUdeviceptr, bytes: usize);
    pub fn cuMemAddressReserve(start: *mut CUdeviceptr, bytes: usize, alignment: usize, wish: CUdeviceptr, flags: u64);
    pub fn cuMemCreate(handle: *mut u64, bytes: usize, properties: *const AllocationProperties, flags: u64);
    pub fn cuMemGetAllocationGranularity(bytes: *mut usize, properties: *const AllocationProperties, option: c_int);
    pub fn cuMemMap(start: CUdeviceptr, bytes: usize, offset: usize, handle: u64, flags: u64);
    pub fn cuMemRelease(handle: u64);
    pub fn cuMemSetAccess(start: CUdeviceptr, bytes: usize, access: *const AccessDescription, count: usize);
    pub fn cuMemUnmap(start: CUdeviceptr, bytes: usize);
    pub fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    pub fn cuModuleLoadDataEx(
        module: *mut CUmodule, text: *const c_char, count: c_uint, options: *const c_int, values: *mut *mut c_void,
    );
    pub fn cuModuleUnload(module: CUmodule);
    pub fn cuPointerGetAttribute(value: *mut c_void, attribute: c_int, address: CUdeviceptr);
    pub fn cuTexObjectCreate(
        texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC, sampling: *const CUDA_TEXTURE_DESC,
        view: *const CUDA_RESOURCE_VIEW_DESC,
    );
    pub fn cuTexObjectDestroy(texture: CUtexObject);
}

/// `CUmemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    kind: c_int,
    id: CUdevice,
}

impl Location {
    /// `CU_MEM_LOCATION_TYPE_DEVICE`.
    pub fn device(id: CUdevice) -> Self {
        Self { kind: 1, id }
    }
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub struct AllocationProperties {
    kind: c_int,
    handle_types: c_int,
    location: Location,
    win32_metadata: usize,
    flags: [u8; 8],
}

impl AllocationProperties {
    /// `CU_MEM_ALLOCATION_TYPE_PINNED`, which is ordinary memory that stays where it is.
    pub fn pinned(location: Location) -> Self {
        Self { kind: 1, handle_types: 0, location, win32_metadata: 0, flags: [0; 8] }
    }
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessDescription {
    location: Location,
    flags: c_int,
}

impl AccessDescription {
    /// `CU_MEM_ACCESS_FLAGS_PROT_READWRITE`.
    pub fn read_write(location: Location) -> Self {
        Self { location, flags: 3 }
    }
}

/// The values of `CUresult` that are handled, and not just reported.
pub mod code {
    use libcuda::Failure::{self, Code};

    pub const OUT_OF_MEMORY: Failure = Code(2);
    pub const STUB_LIBRARY: Failure = Code(34);
    pub const PEER_ACCESS_UNSUPPORTED: Failure = Code(217);
    pub const LAUNCH_OUT_OF_RESOURCES: Failure = Code(701);
    pub const PEER_ACCESS_ALREADY_ENABLED: Failure = Code(704);
    pub const TOO_MANY_PEERS: Failure = Code(711);
    pub const INVALID_CLUSTER_SIZE: Failure = Code(912);
}
