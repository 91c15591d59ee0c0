//! A libcuda, and an NVML, for tests. Its device memory is host memory, and it measures nothing.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUDA_VISIBLE_DEVICES` | Which GPUs there are, and in what order. By default, 0 and 1 |
//! | `STAND_IN_SMS` | The SM ids |
//! | `STAND_IN_CAPABILITY`, `STAND_IN_VERSION` | The major compute capability, and the driver's version |
//! | `STAND_IN_PEAK` | The rated clock in MHz. The SMs run at 1,000 |
//! | `STAND_IN_MPS` | How many programs share each GPU through MPS |
//! | `STAND_IN_COPIER` | What keeps the link busy: another program's `large`, `small` or `outward` copies, the `host`, or for a while the `driver` |
//! | `STAND_IN_BURSTS` | Every so many timed kernels or copies, another program's burst falls into one |
//! | `STAND_IN_RATES` | DRAM's GB/s and an SM's bytes a cycle. With them, the bandwidth kernels work |
//! | `STAND_IN_LINKS` | The GB/s of the driver's copies in place of 50, or `telling` for rates and latencies that say who reached what. With it, the kernels that only links use work |
//! | `STAND_IN_APART` | A GPU that has no peer access to any other |
//! | `STAND_IN_PCIE` | NVML's generation and width of the link, in place of 5 and 16 |
//! | `STAND_IN_MEMORY_CLOCK` | NVML's memory clock in MHz. The rated one is 1,000, for a peak of 64 GB/s |
//! | `STAND_IN_THROTTLE` | NVML's mask of reasons for throttling |
//! | `STAND_IN_RECORDS` | NVML's records of health, as in `uncorrected=1 xid=79`. records.rs has the names |
//! | `STAND_IN_STUCK_BIT` | The byte of GPU 0's tested memory whose lowest bit is always 1 |
//! | `STAND_IN_WRONG_SM`, `STAND_IN_SLOW_SM` | An SM of GPU 0, the number of a kind of arithmetic, and for a slow one the percent |
//! | `STAND_IN_MEMORY` | The MiB that are free and those that there are, in place of 256 and 256 |
//! | `STAND_IN_KIND` | `slice`, `unnamed-slice`, `confidential`, `integrated` or `profiled` |
//! | `STAND_IN_LIBRARIES` | With 1 it compiles libraries. Which thread compiles a kernel then varies from run to run |
//! | `STAND_IN_MAPS` | With 1 it has the calls for virtual memory. They map nothing, so one of them must be told to fail |
//! | `STAND_IN_CLUSTER` | The most blocks in a cluster |
//! | `STAND_IN_FAIL` | `cuInit,1` fails the first call of `cuInit`, and every later one |
//! | `STAND_IN_HANG` | As `STAND_IN_FAIL`, for a call that never returns |
//! | `STAND_IN_CODE` | The code that it fails with, in place of 999. The driver has no words for one above that |
//! | `STAND_IN_ENUM` | The answer of the calls that answer with an enum |
//! | `STAND_IN_LOG` | A file that gets the name of each call |

mod attributes;
mod bandwidth;
mod kernels;
mod links;

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
use std::sync::Mutex;
use std::{env, fs, ptr};

const UNKNOWN_ERROR: u32 = 999;
const INVALID_VALUE: u32 = 1;
const NO_DEVICE: u32 = 100;
const PEER_ACCESS_UNSUPPORTED: u32 = 217;
const INVALID_PTX: u32 = 218;
const ERROR_LOG_BUFFER: u32 = 5;
const MEMORY: usize = 1 << 28;

static CALLS: Mutex<BTreeMap<&str, u32>> = Mutex::new(BTreeMap::new());
static ALLOCATIONS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

fn numbers(variable: &str, default: &str) -> Vec<u32> {
    env::var(variable).unwrap_or(default.into()).split(',').filter_map(|number| number.parse().ok()).collect()
}

fn is(variable: &str, value: &str) -> bool {
    env::var(variable).is_ok_and(|set| set == value)
}

fn sms() -> Vec<u32> {
    numbers("STAND_IN_SMS", "0,1,2,3")
}

fn gpus() -> Vec<u32> {
    numbers("CUDA_VISIBLE_DEVICES", "0,1")
}

/// Logs a call, and says whether it is to fail.
fn fails(name: &'static str) -> bool {
    if let Ok(path) = env::var("STAND_IN_LOG") {
        let mut log = fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
        // In one piece, since several threads may call.
        log.write_all(format!("{name}\n").as_bytes()).unwrap();
    }
    let count = *CALLS.lock().unwrap().entry(name).and_modify(|count| *count += 1).or_insert(1);
    let is_named = |variable| {
        let wanted = env::var(variable).unwrap_or_default();
        wanted.split_once(',').is_some_and(|(call, from)| call == name && count >= from.parse().unwrap())
    };
    while is_named("STAND_IN_HANG") {
        std::thread::park();
    }
    is_named("STAND_IN_FAIL")
}

fn allocate(bytes: usize, owner: u32) -> *mut u8 {
    let layout = Layout::from_size_align(bytes.max(1), 512).unwrap();
    // SAFETY: the size is not zero.
    let memory = unsafe { alloc::alloc_zeroed(layout) };
    ALLOCATIONS.lock().unwrap().insert(memory as usize, layout);
    links::OWNERS.lock().unwrap().insert(memory as u64, owner);
    memory
}

/// Exports calls that succeed unless they are told to fail, or return a code of their own.
macro_rules! calls {
    ($($($name:ident)|+: $arguments:tt $body:block)*) => { $($(calls!(@one $name $arguments $body);)+)* };
    (@one $name:ident ($($argument:ident: $type:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            if fails(stringify!($name)) {
                return crate::numbers("STAND_IN_CODE", "").pop().unwrap_or(UNKNOWN_ERROR);
            }
            // SAFETY: the caller passes what the real driver's documentation asks for.
            #[allow(unused_unsafe)]
            unsafe { $body };
            0
        }
    };
}

calls! {
    cuInit: () { if gpus().is_empty() { return NO_DEVICE } }
    cuGetErrorString: (code: u32, text: *mut *const c_char) {
        if code > UNKNOWN_ERROR { *text = ptr::null(); return INVALID_VALUE }
        *text = CString::new(format!("the stand-in refuses with {code}")).unwrap().into_raw()
    }
    cuDriverGetVersion: (version: *mut u32) { *version = numbers("STAND_IN_VERSION", "13000")[0] }
    cuDeviceGetCount: (count: *mut u32) { *count = gpus().len() as u32 }
    cuDeviceGet: (device: *mut u32, index: u32) { *device = gpus()[index as usize] }
    cuDeviceGetName: (name: *mut u8) { name.copy_from(attributes::name().as_ptr(), attributes::name().len()) }
    cuDeviceGetUuid_v2: (uuid: *mut [u8; 16], device: u32) { *uuid = [0xa0 + device as u8; 16] }
    cuDeviceGetAttribute: (value: *mut u32, number: u32, device: u32) {
        let Some(known) = attributes::of(number, device) else { return INVALID_VALUE };
        *value = known
    }
    cuDeviceTotalMem_v2: (bytes: *mut usize) { *bytes = MEMORY }
    cuMemGetInfo_v2: (free: *mut usize, total: *mut usize) {
        let mebibytes = numbers("STAND_IN_MEMORY", "256,256");
        [*free, *total] = [0, 1].map(|which| (mebibytes[which] as usize) << 20)
    }

    // A context's handle is one more than its GPU's number.
    cuDevicePrimaryCtxRetain: (handle: *mut u64, device: u32) { *handle = u64::from(device) + 1 }
    cuCtxSetCurrent: (handle: u64) { links::CURRENT.set((handle as u32).saturating_sub(1)) }
    cuCtxEnablePeerAccess: (peer: u64) {
        let apart = numbers("STAND_IN_APART", "");
        if apart.contains(&links::CURRENT.get()) || apart.contains(&(peer as u32 - 1)) { return PEER_ACCESS_UNSUPPORTED }
    }
    cuTexObjectCreate: (handle: *mut u64) { *handle = 1 }
    cuStreamCreateWithPriority: (handle: *mut u64) { *handle = CALLS.lock().unwrap()["cuStreamCreateWithPriority"].into() }
    cuModuleLoadDataEx: (handle: *mut u64, text: *const c_char, count: u32, options: *const u32, values: *const *mut u8) {
        if CStr::from_ptr(text).to_string_lossy().contains("nonsense") {
            let (log, words) = ((0..count as usize).find(|&at| *options.add(at) == ERROR_LOG_BUFFER), b"the stand-in's log\0");
            log.inspect(|&at| (*values.add(at)).copy_from(words.as_ptr(), words.len()));
            return INVALID_PTX;
        }
        *handle = 1
    }
    cuLibraryLoadData | cuLibraryGetModule: (handle: *mut u64) {
        if !is("STAND_IN_LIBRARIES", "1") { return INVALID_VALUE }
        *handle = 1
    }
    cuDevicePrimaryCtxRelease_v2 | cuLibraryUnload | cuModuleUnload | cuStreamDestroy_v2 | cuEventDestroy_v2 | cuTexObjectDestroy: () {}
    cuCtxSynchronize | cuStreamSynchronize: () {}
    cuCtxGetCacheConfig | cuCtxGetSharedMemConfig: (config: *mut u32) { *config = numbers("STAND_IN_ENUM", "0")[0] }
    cuArray3DGetDescriptor_v2: (description: *mut [u32; 9]) { *description = [1, 0, 0, 0, 0, 0, numbers("STAND_IN_ENUM", "1")[0], 1, 0] }

    cuMemAlloc_v2: (memory: *mut *mut u8, bytes: usize) { *memory = allocate(bytes, links::CURRENT.get()) }
    cuMemAllocHost_v2: (memory: *mut *mut u8, bytes: usize) { *memory = allocate(bytes, links::HOST) }
    cuMemFree_v2 | cuMemFreeHost: (memory: *mut u8) { alloc::dealloc(memory, ALLOCATIONS.lock().unwrap().remove(&(memory as usize)).unwrap()) }
    cuMemGetAllocationGranularity: (bytes: *mut usize) { *bytes = 2 << 20 }
    cuMemAddressReserve: (start: *mut usize, _bytes: usize, alignment: usize) { *start = alignment }
    cuMemCreate: (handle: *mut u64) { *handle = 1 }
    cuMemMap | cuMemSetAccess | cuMemUnmap | cuMemRelease | cuMemAddressFree: () {}
    cuMemsetD8_v2: (memory: *mut u8, value: u8, bytes: usize) { memory.write_bytes(value, bytes) }
    cuMemcpyHtoD_v2 | cuMemcpyDtoH_v2: (to: *mut u8, from: *const u8, bytes: usize) { ptr::copy(from, to, bytes) }

    cuModuleGetGlobal_v2: (memory: *mut *mut u8, bytes: *mut usize) { (*memory, *bytes) = kernels::constant_table() }
    cuModuleGetFunction: (function: *mut *const c_char, _module: u64, name: *const c_char) { *function = CStr::from_ptr(name).to_owned().into_raw() }
    cuFuncSetAttribute: (_function: u64, number: u32, value: u32) { kernels::set_attribute(number, value) }
    cuFuncGetAttribute: (value: *mut u32, number: u32) { *value = if number == 0 { 1024 } else { 0 } }
    cuOccupancyMaxActiveBlocksPerMultiprocessor: (blocks: *mut u32) { *blocks = 1 }
    cuOccupancyMaxPotentialBlockSize: (blocks: *mut u32, threads: *mut u32) { (*blocks, *threads) = (sms().len() as u32, 1024) }
    cuLaunchKernel: (
        name: *const c_char, blocks: u32, _y: u32, _z: u32, threads: u32, _ty: u32, _tz: u32, _shared: u32, _stream: u64,
        arguments: *const *const c_void
    ) {
        let name = CStr::from_ptr(name).to_str().unwrap();
        if !links::run(name, blocks.saturating_mul(threads), *arguments) && let Err(code) = kernels::run(name, blocks, threads, *arguments) {
            return code;
        }
    }
}

mod clock;
mod nvml;
mod records;
