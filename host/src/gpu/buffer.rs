//! Typed memory on the GPU, and pinned memory on the host.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer, DeviceSlice, LockedBuffer};
use cust::stream::Stream;
use kernels_gpu::Address;

use super::Gpu;
use super::driver::During;
use super::room::Claim;
use crate::Result;
use crate::error::require;

/// An array in a GPU's memory. Copies wait for the work that is queued on that GPU.
///
/// cust's own buffers cannot hold the types of a current glam, so this one keeps bytes.
#[derive(Debug)]
pub struct Buffer<T> {
    bytes: DeviceBuffer<u8>,
    _claim: Claim,
    gpu: Gpu,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Allocates `len` elements of zeros.
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        let mut buffer = Self::unfilled(gpu, len)?;
        // cust would fill even an empty buffer, whose address is null.
        if !buffer.is_empty() {
            buffer.bytes.set_8(0).during("allocate memory")?;
        }
        Ok(buffer)
    }

    /// The same, holding whatever the driver left there.
    pub(super) fn unfilled(gpu: &Gpu, len: usize) -> Result<Self> {
        let size = len.saturating_mul(size_of::<T>());
        let claim = Claim::new(gpu, size as u64)?;
        // SAFETY: the host sees the bytes only as copies, and any are a valid `Pod`.
        let bytes = unsafe { DeviceBuffer::uninitialized(size) }.during("allocate memory")?;
        Ok(Self { bytes, _claim: claim, gpu: gpu.clone(), element: PhantomData })
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(gpu: &Gpu, values: &[T]) -> Result<Self> {
        let mut buffer = Self::unfilled(gpu, values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Copies `values` in, from element `start` on.
    ///
    /// # Panics
    /// If they do not fit.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        self.part(start, values.len())?
            .copy_from(bytemuck::cast_slice::<T, u8>(values))
            .during("copy to the GPU")
    }

    /// Fills `values`, from element `start` on.
    ///
    /// # Panics
    /// If the buffer ends first.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let part = self.part(start, values.len())?;
        part.copy_to(bytemuck::cast_slice_mut::<T, u8>(values))
            .during("finish the queued work and copy its result")
    }

    /// Copies the first `len` elements out.
    pub fn to_vec(&self, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        self.read(0, &mut values).map(|()| values)
    }

    /// Sets every bit of the first `len` elements, so that a kernel that writes nothing is caught.
    pub fn poison(&mut self, len: usize) -> Result<()> {
        self.part(0, len)?.set_8(0xff).during("fill memory")
    }

    /// Queues the driver's own copy of `source`, which has the same length.
    pub fn enqueue_copy_from(&mut self, source: &Self) -> Result<()> {
        require!(source.is_on(&self.gpu), "the two buffers belong to different GPUs");
        require!(source.len() == self.len(), "the two buffers differ in length");
        let stream = self.gpu.stream()?;
        // SAFETY: the host reaches either buffer only by calls that wait for the stream, freeing included.
        unsafe { self.bytes.async_copy_from(&source.bytes, stream) }.during("queue a copy")
    }

    /// Fills some elements from the start of `source`. It waits for `stream` and for no other.
    pub(super) fn send(
        &mut self,
        range: Range<usize>,
        source: &mut Pinned<T>,
        stream: &Stream,
    ) -> Result<()> {
        let source: &[u8] = bytemuck::cast_slice(&source.as_mut_slice()[..range.len()]);
        // SAFETY: both stay borrowed until the copy has ended.
        let queued = unsafe { self.part(range.start, range.len())?.async_copy_from(source, stream) };
        queued.and_then(|()| stream.synchronize()).during("copy to the GPU")
    }

    /// Copies some elements to the start of `target`. It waits for `stream` and for no other.
    pub(super) fn fetch<'a>(
        &self,
        range: Range<usize>,
        target: &'a mut Pinned<T>,
        stream: &Stream,
    ) -> Result<&'a [T]> {
        let target = &mut target.as_mut_slice()[..range.len()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(target);
        // SAFETY: both stay borrowed until the copy has ended.
        let queued = unsafe { self.part(range.start, range.len())?.async_copy_to(bytes, stream) };
        queued.and_then(|()| stream.synchronize()).during("finish the queued work and copy its result")?;
        Ok(target)
    }

    pub(super) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Whether it is in the memory of `gpu`.
    pub(crate) fn is_on(&self, gpu: &Gpu) -> bool {
        std::sync::Arc::ptr_eq(&self.gpu.0, &gpu.0)
    }

    /// Where it is, for a kernel's parameters. Its own calls, and freeing it, wait for kernels that are queued.
    pub fn address(&self) -> Address<T> {
        Address::new(self.bytes.as_device_ptr().as_raw())
    }

    fn part(&self, start: usize, len: usize) -> Result<DeviceSlice<u8>> {
        self.gpu.bind()?;
        let [start, end] =
            [start, start.saturating_add(len)].map(|index| index.saturating_mul(size_of::<T>()));
        Ok(self.bytes.index(start..end))
    }

    /// Makes room for `len` elements. If that takes a new allocation, the contents become zeros.
    pub(super) fn reserve(&mut self, len: usize) -> Result<()> {
        if len > self.len() {
            let gpu = self.gpu.clone();
            *self = Self::zeroed(&gpu, 0)?;
            *self = Self::zeroed(&gpu, len)?;
        }
        Ok(())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.gpu.wait_for_streams();
    }
}

/// Page-locked host memory. With unified addressing, the GPU reaches it at the host's address.
#[derive(Debug)]
pub(super) struct Pinned<T> {
    bytes: LockedBuffer<u8>,
    gpu: Gpu,
    element: PhantomData<T>,
}

impl<T: Pod> Pinned<T> {
    /// Allocates `len` elements of zeros, and at least one.
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        let mut pinned = Self::unfilled(gpu, len)?;
        pinned.bytes.fill(0);
        Ok(pinned)
    }

    /// The same, holding whatever the driver left there. That saves a pass by the CPU.
    pub fn unfilled(gpu: &Gpu, len: usize) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the driver maps pages of its own, whose bytes have fixed values, and any are a valid `Pod`.
        let bytes = unsafe { LockedBuffer::uninitialized(len.max(1) * size_of::<T>()) };
        Ok(Self { bytes: bytes.during("pin host memory")?, gpu: gpu.clone(), element: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    /// The elements. No queued work may be using them.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes)
    }

    pub fn address(&mut self) -> Address<T> {
        Address::new(self.bytes.as_mut_ptr() as u64)
    }

    /// As [`Buffer::reserve`].
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if len > self.len() {
            *self = Self::zeroed(&self.gpu.clone(), len)?;
        }
        Ok(())
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        self.gpu.wait_for_streams();
    }
}
