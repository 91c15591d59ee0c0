//! A texture object over plain memory, which cust does not offer.

use cust::sys;

use crate::gpu::driver::During;
use crate::gpu::{Buffer, calls};
use crate::units::{Bytes, MIB};
use crate::{Error, Result};

/// Every supported GPU allows 2^27 elements in a linear texture.
const MAX_BYTES: u64 = 512 * MIB;

/// A view of a buffer as 32-bit words. Drop it only when no queued kernel uses it.
pub struct Texture(pub sys::CUtexObject);

impl Texture {
    /// Covers the first `bytes` of `buffer`.
    pub fn over(buffer: &Buffer<u8>, bytes: u64) -> Result<Self> {
        if bytes > MAX_BYTES {
            return Err(Error::Unsupported(format!("a texture covers at most {}", Bytes(MAX_BYTES))));
        }
        let mut handle = 0;
        // SAFETY: zero is a valid value of every field of both descriptions, and means "wrap" and
        // "no filtering", which fetches by index ignore. The pointers outlive the call.
        unsafe {
            let mut resource: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
            resource.res.linear.devPtr = buffer.address().get();
            resource.res.linear.format = sys::CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32;
            resource.res.linear.numChannels = 1;
            resource.res.linear.sizeInBytes = bytes as usize;
            let mut sampling: sys::CUDA_TEXTURE_DESC = std::mem::zeroed();
            sampling.flags = sys::CU_TRSF_READ_AS_INTEGER;
            calls::cuTexObjectCreate(
                &raw mut handle,
                &raw const resource,
                &raw const sampling,
                std::ptr::null(),
            )
            .during("create a texture")?;
        }
        Ok(Self(handle))
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        _ = unsafe { calls::cuTexObjectDestroy(self.0) };
    }
}
