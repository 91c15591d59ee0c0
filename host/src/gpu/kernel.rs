//! Typed launches, and what the driver says about a kernel.

use std::ffi::c_int;
use std::marker::PhantomData;

use arrayvec::ArrayVec;
use cust::function::{Function, FunctionAttribute};
use cust::stream::Stream;
use kernels_gpu::Entry;
use kernels_gpu::device::Field;

use super::driver::During;
use super::{Gpu, calls, ptx, streams};
use crate::Result;
use crate::error::require;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Blocks in the grid.
    pub blocks: u32,
    /// Threads in a block.
    pub threads: u32,
}

impl Shape {
    /// The most blocks in a grid.
    pub const MAX_BLOCKS: u32 = i32::MAX as u32;

    /// Threads in the grid.
    pub fn workers(self) -> u64 {
        u64::from(self.blocks) * u64::from(self.threads)
    }
}

/// The shape of a launch in three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Blocks along x, y and z.
    pub blocks: [u32; 3],
    /// Threads of a block along x, y and z.
    pub threads: [u32; 3],
}

impl Grid {
    /// The most blocks along y and along z.
    const MAX_ROWS: u32 = 65_535;
    /// The most threads of a block along z.
    const MAX_DEPTH: u32 = 64;
}

impl From<Shape> for Grid {
    fn from(Shape { blocks, threads }: Shape) -> Self {
        Self { blocks: [blocks, 1, 1], threads: [threads, 1, 1] }
    }
}

/// What a kernel takes of an SM. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Resources {
    /// Static shared memory of a block.
    pub shared: u32,
    /// Constant memory of the kernel's module.
    pub constant: u32,
    /// Local memory of a thread.
    pub local: u32,
    /// Registers of a thread.
    pub registers: u32,
    /// The most threads in a block.
    pub max_threads: u32,
    /// The occupancy calculator's choice: the smallest grid that fills the GPU.
    pub suggested: Shape,
}

/// Values of `CUfunction_attribute` that can be set.
mod attribute {
    pub const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;
    pub const PREFERRED_SHARED_CARVEOUT: i32 = 9;
    pub const REQUIRED_CLUSTER_WIDTH_HEIGHT_DEPTH: [i32; 3] = [11, 12, 13];
}

/// The most elements of a tuple of parameters.
const MAX_FIELDS: usize = 16;

/// A loaded kernel whose parameters are a `P`. [`Module::kernel`](super::Module::kernel) gives one.
#[derive(Debug)]
pub struct Kernel<'gpu, P> {
    gpu: &'gpu Gpu,
    function: Function<'gpu>,
    fields: &'static [Field],
    dynamic_shared: u32,
    params: PhantomData<fn(P)>,
}

impl Gpu {
    /// What the kernel of this name takes. [`Ptx::kernels`](super::Ptx::kernels) lists the names.
    pub fn resources(&self, name: &str) -> Result<Resources> {
        Kernel::<()>::find(self, self.module(ptx::part_with(name), name)?, name, &[])?.resources()
    }

    pub(super) fn kernel<P>(&self, entry: &Entry<P>) -> Result<Kernel<'_, P>> {
        Kernel::find(self, self.module(entry.module, entry.name)?, entry.name, entry.fields())
    }
}

impl<'gpu, P> Kernel<'gpu, P> {
    /// A kernel of a module in the current context, which takes these fields of a `P`.
    pub(super) fn find(
        gpu: &'gpu Gpu,
        module: &'gpu cust::module::Module,
        name: &str,
        fields: &'static [Field],
    ) -> Result<Self> {
        let function = module.get_function(name).during("find a kernel")?;
        Ok(Self { gpu, function, fields, dynamic_shared: 0, params: PhantomData })
    }

    /// Gives each block `bytes` of dynamic shared memory, which may be over 48 KiB.
    pub fn with_shared(mut self, bytes: u32) -> Result<Self> {
        self.set(attribute::MAX_DYNAMIC_SHARED_BYTES, bytes)
            .or_else(|error| self.check_shared(bytes).and(Err(error)))?;
        self.dynamic_shared = bytes;
        Ok(self)
    }

    /// The same, with more if that is needed to leave no room on the SM for a second block.
    pub(super) fn alone_on_its_sm(self, bytes: u32) -> Result<Self> {
        let over_half = self.gpu.info().sm_shared / 2 + 1;
        self.with_shared(bytes.max(over_half))
    }

    fn check_shared(&self, bytes: u32) -> Result<()> {
        let room = self
            .gpu
            .info()
            .block_shared_limit
            .saturating_sub(self.get(FunctionAttribute::SharedMemorySizeBytes)?);
        require!(
            bytes <= room,
            "a block of this kernel has room for {room} B of dynamic shared memory, not {bytes}"
        );
        Ok(())
    }

    /// Asks for the smallest shared-memory carve-out that holds one block.
    pub fn with_largest_l1(self) -> Result<Self> {
        self.set(attribute::PREFERRED_SHARED_CARVEOUT, 0).map(|()| self)
    }

    /// Makes this and all later launches of the kernel use clusters of `blocks` blocks.
    pub fn in_clusters_of(self, blocks: u32) -> Result<Self> {
        for (attribute, size) in
            attribute::REQUIRED_CLUSTER_WIDTH_HEIGHT_DEPTH.into_iter().zip([blocks, 1, 1])
        {
            self.set(attribute, size)?;
        }
        Ok(self)
    }

    fn set(&self, attribute: c_int, value: u32) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the function is loaded.
        unsafe { calls::cuFuncSetAttribute(self.function.to_raw(), attribute, value as c_int) }
            .during("configure a kernel")
    }

    fn get(&self, attribute: FunctionAttribute) -> Result<u32> {
        self.gpu.bind()?;
        self.function.get_attribute(attribute).during("describe a kernel").map(|value| value as u32)
    }

    /// The most threads in a block.
    pub fn max_threads(&self) -> Result<u32> {
        self.get(FunctionAttribute::MaxThreadsPerBlock)
    }

    /// The grid whose blocks of `threads` all fit on the GPU at once, and leave no room for more.
    pub fn filling(&self, threads: u32) -> Result<Shape> {
        self.gpu.bind()?;
        let each =
            self.function.max_active_blocks_per_multiprocessor(threads.into(), self.dynamic_shared as usize);
        Ok(Shape {
            blocks: each.during("work out a kernel's occupancy")?.max(1) * self.gpu.info().sms,
            threads,
        })
    }

    /// Says what is wrong with a shape that a user chose.
    pub fn check(&self, shape: impl Into<Grid>) -> Result<()> {
        let (Grid { blocks: [columns, rows @ ..], threads: sides }, most) =
            (shape.into(), self.max_threads()?);
        let threads: u128 = sides.into_iter().map(u128::from).product();
        require!(
            (1..=most.into()).contains(&threads),
            "a block of this kernel has 1 to {most} threads, not {threads}"
        );
        require!(sides[2] <= Grid::MAX_DEPTH, "a block is at most {} threads deep", Grid::MAX_DEPTH);
        require!(
            (1..=Shape::MAX_BLOCKS).contains(&columns),
            "a grid has 1 to {} blocks, not {columns}",
            Shape::MAX_BLOCKS
        );
        require!(
            rows.iter().all(|count| (1..=Grid::MAX_ROWS).contains(count)),
            "a grid has 1 to {} blocks along y and z, not {rows:?}",
            Grid::MAX_ROWS
        );
        Ok(())
    }

    /// What it takes of an SM.
    pub fn resources(&self) -> Result<Resources> {
        self.gpu.bind()?;
        let suggested = self.function.suggested_launch_configuration(0, 0.into());
        let (blocks, threads) = suggested.during("suggest a launch shape")?;
        Ok(Resources {
            shared: self.get(FunctionAttribute::SharedMemorySizeBytes)?,
            constant: self.get(FunctionAttribute::ConstSizeBytes)?,
            local: self.get(FunctionAttribute::LocalSizeBytes)?,
            registers: self.get(FunctionAttribute::NumRegisters)?,
            max_threads: self.max_threads()?,
            suggested: Shape { blocks, threads },
        })
    }

    /// Queues the kernel on the GPU's stream, with a [`Shape`] or a [`Grid`].
    ///
    /// # Safety
    /// The kernel does with `params` and this shape only what is sound: it stays within the memory that
    /// they name, and has no data race. That memory lasts until the kernel ends, as a
    /// [`Buffer`](super::Buffer) does even if it is dropped.
    pub unsafe fn launch(&self, shape: impl Into<Grid>, params: P) -> Result<()> {
        // SAFETY: the caller vouches for `params`.
        unsafe { self.launch_on(self.gpu.stream()?, shape, params) }
    }

    /// Queues the kernel on a stream of the same GPU.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_on(&self, stream: &Stream, shape: impl Into<Grid>, mut params: P) -> Result<()> {
        crate::interrupt::check()?;
        self.gpu.bind()?;
        streams::note(stream);
        let grid @ Grid { blocks, threads } = shape.into();
        let [blocks, threads] = [blocks, threads].map(<(u32, u32, u32)>::from);
        let start = &raw mut params;
        let arguments: ArrayVec<_, MAX_FIELDS> =
            self.fields.iter().map(|field| start.wrapping_byte_add(field.offset).cast()).collect();
        // SAFETY: the kernel takes these fields, as its `Entry` says, and the driver copies them at once.
        unsafe { stream.launch(&self.function, blocks, threads, self.dynamic_shared, &arguments) }
            .during("launch a kernel")
            // The driver calls any wrong shape an invalid argument.
            .or_else(|error| self.check(grid).and(Err(error)))
    }
}
