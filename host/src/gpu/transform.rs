//! Launches the transform on buffers in the GPU's memory.

use glam::{Mat4, Vec4};
use kernels_gpu::Entry;
use kernels_gpu::transform::{Rank, TRANSFORM, TRANSFORM_BLOCKED, TransformParams, VERTICES_IN_FLIGHT};

use super::buffer::Pinned;
use super::{Buffer, Gpu, Shape};
use crate::Result;
use crate::error::require;
use crate::transform::{Minimum, cpu};

/// Threads in a block of the fused kernel, unless the caller chooses.
const THREADS: u32 = 512;
/// From this many vertices on, each gets its own thread.
const LONG: u64 = 6 << 20;
/// The most vertices that one thread takes, which keeps a launch to about a second.
const MAX_RUN: u64 = 1 << 21;
/// The most threads of the blocked kernel, each of which leaves a rank for the host.
const MAX_BLOCKED_WORKERS: u64 = 1 << 27;
/// Slots for the fused kernel's answers. Each launch uses one and clears the next, so that nothing
/// has to be queued between launches.
const RING: usize = 256;

/// Which kernel does the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// Coalesced accesses, and the minimum found on the GPU in the same launch
    #[default]
    Fused,
    /// The textbook kernel: a contiguous run for each thread, and minima finished on the host
    Blocked,
}

impl Variant {
    fn entry(self) -> Entry<TransformParams> {
        match self {
            Self::Fused => TRANSFORM,
            Self::Blocked => TRANSFORM_BLOCKED,
        }
    }
}

/// Computes q = M·p for every vertex of a buffer, and finds the q of least magnitude.
#[derive(Debug)]
pub struct Transformer {
    ring: Buffer<Rank>,
    /// The slot of the ring that the next launch uses.
    next: usize,
    /// A rank for each thread of the blocked kernel, and the host's copy.
    partials: Buffer<Rank>,
    landing: Pinned<Rank>,
    /// The last transform: its kernel, its launches, and the ranks that each leaves.
    last: (Variant, usize, usize),
    gpu: Gpu,
}

impl Transformer {
    /// Allocates the little that the fused kernel needs.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            ring: Buffer::from_slice(gpu, &[Rank::NONE; RING])?,
            next: 0,
            partials: Buffer::zeroed(gpu, 0)?,
            landing: Pinned::zeroed(gpu, RING)?,
            last: (Variant::Fused, 0, 0),
            gpu: gpu.clone(),
        })
    }

    /// The fused kernel's own shape for `count` vertices, with blocks of `threads` if that is given.
    ///
    /// Each block takes one tile and ends. Blocks start in order, so the GPU's accesses stay within
    /// a narrow moving window, which DRAM serves faster than it does a grid that strides. A long
    /// transform is fastest with the narrowest window, of one vertex a thread. A short one is mostly
    /// starting and ending blocks, so it gets fewer, with more in flight.
    pub fn shape(count: usize, threads: Option<u32>) -> Shape {
        let threads = threads.unwrap_or(THREADS);
        let each = if count as u64 >= LONG && threads >= THREADS { 1 } else { VERTICES_IN_FLIGHT as u64 };
        let tile = u64::from(threads.max(1)) * each;
        let blocks = (count as u64).min(Rank::INDEX_LIMIT).div_ceil(tile);
        Shape { blocks: blocks.clamp(1, Shape::MAX_BLOCKS.into()) as u32, threads }
    }

    /// Transforms `input` into `output`, and returns the minimum.
    pub fn run(
        &mut self,
        matrix: Mat4,
        input: &Buffer<Vec4>,
        output: &mut Buffer<Vec4>,
    ) -> Result<Option<Minimum>> {
        self.enqueue(Variant::Fused, Self::shape(input.len(), None), matrix, input, output)?;
        self.minimum()
    }

    /// Queues a transform, whose answer [`minimum`](Self::minimum) then waits for.
    pub fn enqueue(
        &mut self,
        variant: Variant,
        shape: Shape,
        matrix: Mat4,
        input: &Buffer<Vec4>,
        output: &mut Buffer<Vec4>,
    ) -> Result<()> {
        let (count, workers) = (input.len() as u64, shape.workers());
        let kernel = self.gpu.kernel(&variant.entry())?;
        kernel.check(shape)?;
        require!(input.is_on(&self.gpu) && output.is_on(&self.gpu), "the buffers belong to another GPU");
        require!(
            output.len() == input.len(),
            "the input has {count} vertices and the output {}",
            output.len()
        );
        require!(
            count.div_ceil(workers) <= MAX_RUN,
            "a thread takes at most {MAX_RUN} vertices: use more blocks or threads"
        );
        // A rank has room for 31 bits of index, so more vertices take several launches.
        let launches = count.div_ceil(Rank::INDEX_LIMIT) as usize;
        let ranks = match variant {
            Variant::Fused => 1,
            Variant::Blocked => {
                require!(
                    workers <= MAX_BLOCKED_WORKERS,
                    "the blocked kernel has at most {MAX_BLOCKED_WORKERS} threads in all"
                );
                self.partials.reserve(launches * workers as usize)?;
                self.landing.reserve(workers as usize)?;
                workers as usize
            }
        };

        self.last = (variant, 0, ranks);
        for launch in 0..launches as u64 {
            let first = launch * Rank::INDEX_LIMIT;
            let after = (self.next + 1) % RING;
            let params = TransformParams {
                matrix,
                input: input.address().skip(first),
                output: output.address().skip(first),
                least: match variant {
                    Variant::Fused => self.ring.address().skip(self.next as u64),
                    Variant::Blocked => self.partials.address().skip(launch * workers),
                },
                next_least: self.ring.address().skip(after as u64),
                count: (count - first).min(Rank::INDEX_LIMIT),
            };
            // SAFETY: both buffers hold the vertices, there is room for the ranks, and the launch
            // before cleared this slot of the ring. Buffers wait for the stream before they are freed.
            unsafe { kernel.launch(shape, params)? };
            if variant == Variant::Fused {
                self.next = after;
            }
        }
        self.last.1 = launches;
        Ok(())
    }

    /// Waits for the last transform, and returns its minimum. There is none if every q holds a NaN.
    pub fn minimum(&mut self) -> Result<Option<Minimum>> {
        let (variant, launches, ranks) = self.last;
        let landing = &mut self.landing.as_mut_slice()[..ranks];
        let mut parts = Vec::with_capacity(launches);
        for launch in 0..launches {
            match variant {
                Variant::Fused => self.ring.read((self.next + RING - launches + launch) % RING, landing)?,
                Variant::Blocked => self.partials.read(launch * ranks, landing)?,
            }
            parts.push(Minimum::from_rank(cpu::least(landing), launch as u64 * Rank::INDEX_LIMIT));
        }
        Ok(parts.into_iter().fold(None, Minimum::lesser))
    }
}
