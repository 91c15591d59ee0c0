//! One block of memory at many addresses, by the driver's calls for virtual memory.
//!
//! TLBs see only addresses, so this spans more than the card has, and takes almost none of it.

use kernels_gpu::Address;

use super::Gpu;
use super::calls::{self, AccessDescription, AllocationProperties, Location};
use super::driver::{Driver, During};
use super::room::Claim;
use crate::units::Bytes;
use crate::{Error, Result};

/// The `CUdevice_attribute` that says whether a device has these calls.
const VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: i32 = 102;

/// A range of addresses in which one block follows itself again and again. Its contents start undefined.
#[derive(Debug)]
pub(super) struct Repeated {
    start: u64,
    span: u64,
    block: u64,
    handle: Option<u64>,
    /// The copies that are mapped so far.
    copies: u64,
    _claim: Claim,
    gpu: Gpu,
}

impl Repeated {
    /// Maps `block` bytes over `span`, which is a multiple of it. Both are powers of two, and the range is aligned to its size.
    pub fn new(gpu: &Gpu, block: u64, span: u64) -> Result<Self> {
        const ACTION: &str = "map one block of memory at many addresses";
        let device = gpu.info().device.as_raw();
        if Driver::get()?.device_attribute(device, VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)? == 0 {
            return Err(Error::Unsupported(format!("this device cannot {ACTION}")));
        }
        let (claim, location) = (Claim::new(gpu, block)?, Location::device(device));
        let (properties, mut granularity) = (AllocationProperties::pinned(location), 0);
        // SAFETY: both pointers outlive the call. Option 0 asks for the least granularity.
        unsafe { calls::cuMemGetAllocationGranularity(&raw mut granularity, &raw const properties, 0) }
            .during(ACTION)?;
        if !block.is_multiple_of(granularity as u64) {
            let granularity = Bytes(granularity as u64);
            return Err(Error::Unsupported(format!(
                "too little memory is free for a block of {granularity}"
            )));
        }

        let mut start = 0;
        // SAFETY: `start` outlives the call.
        match unsafe { calls::cuMemAddressReserve(&raw mut start, span as usize, span as usize, 0, 0) } {
            // A limit on the process's address space does this, whatever memory is free.
            Err(calls::code::OUT_OF_MEMORY) => {
                return Err(Error::Unsupported(format!(
                    "the driver cannot reserve {} of addresses",
                    Bytes(span)
                )));
            }
            reserved => reserved.during(ACTION)?,
        }
        // From here on, dropping it undoes whatever has been done.
        let mut repeated =
            Self { start, span, block, handle: None, copies: 0, _claim: claim, gpu: gpu.clone() };
        let mut handle = 0;
        // SAFETY: the pointers outlive the calls, and each copy lies in the reserved range beside the last.
        unsafe {
            calls::cuMemCreate(&raw mut handle, block as usize, &raw const properties, 0).during(ACTION)?;
            repeated.handle = Some(handle);
            while repeated.copies < span / block {
                calls::cuMemMap(start + repeated.copies * block, block as usize, 0, handle, 0)
                    .during(ACTION)?;
                repeated.copies += 1;
            }
            let access = AccessDescription::read_write(location);
            calls::cuMemSetAccess(start, span as usize, &raw const access, 1).during(ACTION)?;
        }
        Ok(repeated)
    }

    /// Where the first copy starts.
    pub fn address(&self) -> Address<u8> {
        Address::new(self.start)
    }
}

impl Drop for Repeated {
    fn drop(&mut self) {
        self.gpu.wait_for_streams();
        // SAFETY: no kernel uses the range any more, and each of these was made by `new`.
        unsafe {
            for copy in 0..self.copies {
                _ = calls::cuMemUnmap(self.start + copy * self.block, self.block as usize);
            }
            _ = self.handle.map(|handle| calls::cuMemRelease(handle));
            _ = calls::cuMemAddressFree(self.start, self.span as usize);
        }
    }
}
