//! Launches the transform on vertices in the GPU's memory.

mod launch;
mod memory;
mod pipeline;
mod stage;

use std::ops::Range;

use cust::stream::Stream;
use kernels_gpu::Address;
use kernels_gpu::transform::{Answer, Rank, SHORT_BLOCK, TransformParams, WIDE_BLOCK_LIMIT};
use launch::{Capacity, Kind, Plan, SMALL_BLOCK};
pub use launch::{Launch, Variant};
pub use memory::{AnyVertices, DeviceVertices};
pub use pipeline::Pipeline;
use rayon::prelude::*;
pub(crate) use stage::Stage;

use super::buffer::Pinned;
use super::kernel::Kernel;
use super::{Buffer, Gpu, Shape};
use crate::Result;
use crate::error::require;
use crate::transform::{Least, Minimum, Operands, Vertex};

/// Slots for answers. Each launch uses one and clears the next, so that nothing has to be queued
/// between launches.
const RING: usize = 512;
/// Wide ranks that the host reads at a time.
const RANKS_AT_ONCE: usize = 1 << 14;

/// Computes q = M·p for vertices in a GPU's memory, and finds the q of least magnitude.
///
/// It allocates when it is made. After that, only a [`Launch`] other than the default may allocate.
///
/// ```no_run
/// use warpscope::glam::{Mat4, Vec4};
/// use warpscope::gpu::{Buffer, Gpu, Transformer};
/// use warpscope::transform::Operands;
///
/// let gpu = Gpu::open(0)?;
/// let mut vertices = Buffer::from_slice(&gpu, &[Vec4::ONE, Vec4::X])?;
/// let minimum = Transformer::new(&gpu)?.run(Mat4::IDENTITY, Operands::InPlace(&mut vertices))?;
/// assert_eq!(minimum.map(|minimum| minimum.index), Some(1));
/// # Ok::<(), warpscope::Error>(())
/// ```
pub struct Transformer<'a, V: Vertex> {
    /// How the next transform is launched.
    pub launch: Launch,
    fused: Kernel<'a, TransformParams<V>>,
    short: Option<Kernel<'a, TransformParams<V>>>,
    capacity: Capacity,
    minimum: Kernel<'a, TransformParams<V>>,
    blocked: Kernel<'a, TransformParams<V>>,
    ring: Buffer<Answer>,
    /// The slot of the ring that the next launch uses.
    next: usize,
    ranks: Buffer<V::Rank>,
    /// Where the host's copies of those two land.
    answer_landing: Pinned<Answer>,
    rank_landing: Pinned<V::Rank>,
    /// The last transform, if it was queued whole.
    queued: Option<Plan>,
    queue: Queue<'a>,
    gpu: &'a Gpu,
}

/// Where a transformer's stream comes from.
enum Queue<'a> {
    Callers(&'a Stream),
    OfHandle(Gpu),
}

impl Queue<'_> {
    fn stream(&self) -> Result<&Stream> {
        match self {
            Self::Callers(stream) => Ok(stream),
            Self::OfHandle(gpu) => gpu.stream(),
        }
    }
}

impl<'a, V: Vertex> Transformer<'a, V> {
    /// Works on the GPU's own stream.
    pub fn new(gpu: &'a Gpu) -> Result<Self> {
        Self::for_blocks(gpu, Queue::OfHandle(gpu.clone()), WIDE_BLOCK_LIMIT as usize)
    }

    /// Works on the caller's stream, which must belong to the same GPU.
    pub fn on_stream(gpu: &'a Gpu, stream: &'a Stream) -> Result<Self> {
        Self::for_blocks(gpu, Queue::Callers(stream), WIDE_BLOCK_LIMIT as usize)
    }

    /// Makes room for launches of up to `blocks` blocks.
    fn for_blocks(gpu: &'a Gpu, queue: Queue<'a>, blocks: usize) -> Result<Self> {
        let ranks = if V::Rank::WIDE { blocks } else { 0 };
        let short = V::KERNELS.short.map(|entry| gpu.kernel(&entry)).transpose()?;
        let resident =
            short.as_ref().map_or(Ok(0), |kernel| kernel.filling(SHORT_BLOCK).map(Shape::workers))?;
        Ok(Self {
            launch: Launch::default(),
            fused: gpu.kernel(&V::KERNELS.fused)?,
            capacity: Capacity { sms: gpu.info().sms.into(), resident },
            short,
            minimum: gpu.kernel(&V::KERNELS.minimum)?,
            blocked: gpu.kernel(&V::KERNELS.blocked)?,
            ring: Buffer::from_slice(gpu, &[Answer::NONE; RING])?,
            next: 0,
            ranks: Buffer::zeroed(gpu, ranks)?,
            answer_landing: Pinned::zeroed(gpu, 1)?,
            rank_landing: Pinned::zeroed(gpu, ranks.min(RANKS_AT_ONCE))?,
            queued: None,
            queue,
            gpu,
        })
    }

    /// The shape in which `count` vertices would be launched.
    pub fn shape(&self, count: usize, stores: bool) -> Result<Shape> {
        self.plan(count, stores).map(|plan| plan.shape)
    }

    fn plan(&self, count: usize, stores: bool) -> Result<Plan> {
        self.launch.plan::<V>(count, stores, self.capacity)
    }

    /// Transforms the vertices, and returns the minimum. There is none if every q holds a NaN.
    pub fn run(
        &mut self,
        matrix: V::Matrix,
        operands: Operands<impl DeviceVertices<V>>,
    ) -> Result<Option<Minimum>> {
        // SAFETY: the buffers own their memory, and are borrowed until the call returns.
        unsafe { self.run_unchecked(matrix, operands) }
    }

    /// As [`run`](Self::run), for cust's `DeviceSlice` too.
    ///
    /// # Safety
    /// The memory is allocated, and stays so until the call returns.
    pub unsafe fn run_unchecked(
        &mut self,
        matrix: V::Matrix,
        operands: Operands<impl AnyVertices<V>>,
    ) -> Result<Option<Minimum>> {
        // SAFETY: the caller vouches for the memory, and every way out of this call waits for the kernels.
        let queued = unsafe { self.enqueue_unchecked(matrix, operands) };
        // A failure may have come after the first of several launches.
        queued.and_then(|()| self.minimum()).inspect_err(|_| self.gpu.wait_for_streams())
    }

    /// Queues a transform and returns at once. [`minimum`](Self::minimum) waits for its answer.
    ///
    /// It takes only a [`Buffer`], which waits for the transform before it is freed. cust's do not:
    ///
    /// ```compile_fail,E0308
    /// # use warpscope::{cust::memory::DeviceBuffer, glam::*, gpu::Transformer, transform::Operands};
    /// fn safely(transformer: &mut Transformer<Vec4>, mut buffer: DeviceBuffer<f32>) {
    ///     transformer.enqueue(Mat4::IDENTITY, Operands::InPlace(&mut buffer));
    /// }
    /// ```
    pub fn enqueue(&mut self, matrix: V::Matrix, operands: Operands<Buffer<V>>) -> Result<()> {
        // SAFETY: a `Buffer` waits for every stream before it is read, written or freed.
        unsafe { self.enqueue_unchecked(matrix, operands) }
    }

    /// As [`enqueue`](Self::enqueue), for cust's memory too.
    ///
    /// # Safety
    /// The memory is allocated, and stays so until the stream has finished the transform. It has once
    /// [`minimum`](Self::minimum) returns an answer. After an error, synchronize the stream.
    pub unsafe fn enqueue_unchecked(
        &mut self,
        matrix: V::Matrix,
        mut operands: Operands<impl AnyVertices<V>>,
    ) -> Result<()> {
        self.queued = None;
        let count = operands.count(|buffer| buffer.count())?;
        let input = operands.input().locate(self.gpu)?;
        let output = operands.output().map(|output| output.locate(self.gpu)).transpose()?;
        // cust hands out overlapping slices without complaint.
        let apart = output.map_or(0, |output| output.get().abs_diff(input.get()));
        require!(apart == 0 || apart >= (count * size_of::<V>()) as u64, "the input and the output overlap");
        // SAFETY: both hold `count` aligned vertices on this GPU, and the caller vouches that they last.
        unsafe { self.enqueue_at(matrix, input, output, count) }
    }

    /// # Safety
    /// Each address holds `count` vertices until the transform ends. They are equal or do not overlap.
    unsafe fn enqueue_at(
        &mut self,
        matrix: V::Matrix,
        input: Address<V>,
        output: Option<Address<V>>,
        count: usize,
    ) -> Result<()> {
        let plan @ Plan { kind, shape, share, launches, ranks } = self.plan(count, output.is_some())?;
        let kernel = match kind {
            Kind::Fused => &self.fused,
            Kind::Short => self.short.as_ref().expect("without it, no thread is resident"),
            Kind::Minimum => &self.minimum,
            Kind::Blocked => &self.blocked,
        };
        self.gpu.bind()?;
        kernel.check(shape)?;
        self.ranks.reserve(launches * ranks)?;
        if kind == Kind::Blocked {
            self.rank_landing.reserve(ranks)?;
        }

        for launch in 0..launches as u64 {
            let (first, after) = (launch * share, (self.next + 1) % RING);
            let params = TransformParams {
                matrix,
                input: input.skip(first),
                output: output.unwrap_or(input).skip(first),
                answer: self.ring.address().skip(self.next as u64),
                next_answer: self.ring.address().skip(after as u64),
                ranks: self.ranks.address().skip(launch * ranks as u64),
                count: (count as u64 - first).min(share),
            };
            // SAFETY: the caller vouches for the vertices, there is room for the ranks, and the
            // launch before, on this same stream, cleared this slot of the ring.
            unsafe { kernel.launch_on(self.queue.stream()?, shape, params)? };
            if kind != Kind::Blocked {
                self.next = after;
            }
        }
        self.queued = Some(plan);
        Ok(())
    }

    /// Waits for the last transform that was queued, and returns its minimum.
    pub fn minimum(&mut self) -> Result<Option<Minimum>> {
        self.least().map(Least::minimum::<V>)
    }

    fn least(&mut self) -> Result<Least> {
        let Some(Plan { kind, share, launches, ranks, .. }) = self.queued else { return Ok(Least::NONE) };
        (0..launches).try_fold(Least::NONE, |least, launch| {
            let (slot, first_rank) = ((self.next + RING - launches + launch) % RING, launch * ranks);
            let rank = match kind {
                Kind::Blocked => self.least_rank(first_rank..first_rank + ranks)?,
                _ => {
                    let answer =
                        self.ring.fetch(slot..slot + 1, &mut self.answer_landing, self.queue.stream()?)?[0];
                    if V::Rank::WIDE {
                        let blocks = answer.blocks();
                        self.least_rank(first_rank + blocks.start..first_rank + blocks.end)?
                    } else {
                        Rank::from_bits(answer.first.into())
                    }
                }
            };
            Ok(least.min(Least::from_rank(rank).after(launch * share as usize)))
        })
    }

    /// The least of some of the ranks that blocks or threads left.
    fn least_rank(&mut self, slots: Range<usize>) -> Result<V::Rank> {
        // Waking the other cores costs as much as reading this many.
        const ALONE: usize = 1 << 17;
        let least_of = |ranks: &[V::Rank]| ranks.iter().copied().fold(Rank::NONE, Ord::min);
        let step = self.rank_landing.len();
        slots.clone().step_by(step).try_fold(V::Rank::NONE, |least, start| {
            let ranks = self.ranks.fetch(
                start..slots.end.min(start + step),
                &mut self.rank_landing,
                self.queue.stream()?,
            )?;
            Ok(least.min(match ranks.len() {
                ..=ALONE => least_of(ranks),
                _ => ranks.par_chunks(ALONE).map(least_of).reduce(|| Rank::NONE, Ord::min),
            }))
        })
    }
}
