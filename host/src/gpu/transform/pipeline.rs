//! Streams host slices through GPUs, a chunk at a time.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use super::{Queue, SMALL_BLOCK, Transformer};
use crate::Result;
use crate::error::require;
use crate::gpu::buffer::Pinned;
use crate::gpu::{Buffer, Gpu};
use crate::transform::{Least, Minimum, Operands, Vertex};

/// Large enough to hide the driver's calls, and small enough to stay in the host's caches.
const CHUNK_BYTES: usize = 2 << 20;
/// Threads that feed one GPU. One core copies far more slowly than the link does.
const MOST_LANES: usize = 12;

/// Transforms host slices on one or more GPUs. They may be larger than the GPUs' memory.
///
/// Several threads feed each GPU, each through its own stream. While one copies a chunk to or from
/// pinned memory, the chunks of the others are on the link or in the kernel.
///
/// ```no_run
/// use warpscope::glam::{DMat4, DVec4};
/// use warpscope::gpu::{Gpu, Pipeline};
/// use warpscope::transform::Operands;
///
/// let gpus = [Gpu::open(0)?];
/// let vertices = vec![DVec4::ONE; 1 << 24];
/// let minimum = Pipeline::new(&gpus)?.run(DMat4::IDENTITY, Operands::MinimumOnly(&vertices[..]))?;
/// assert_eq!(minimum.map(|minimum| minimum.magnitude), Some(2.0));
/// # Ok::<(), warpscope::Error>(())
/// ```
pub struct Pipeline<'a, V: Vertex> {
    /// For each GPU, the threads that it runs at once, and its lanes.
    gpus: Vec<(u64, Vec<Lane<'a, V>>)>,
}

/// What one feeding thread works with.
struct Lane<'a, V: Vertex> {
    transformer: Transformer<'a, V>,
    staging: Pinned<V>,
    chunk: Buffer<V>,
}

impl<'a, V: Vertex> Pipeline<'a, V> {
    const CHUNK: usize = CHUNK_BYTES / size_of::<V>();

    /// Pins up to 24 MiB of the host's memory for each GPU, and takes as much of the GPU's.
    pub fn new(gpus: &'a [Gpu]) -> Result<Self> {
        require!(!gpus.is_empty(), "a pipeline needs at least 1 GPU");
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let equip = |gpu: &'a Gpu| {
            let lanes = (0..(cores / gpus.len()).clamp(2, MOST_LANES)).map(|_| Lane::new(gpu, Self::CHUNK));
            Ok((gpu.resources(V::KERNELS.fused.name)?.suggested.workers(), lanes.collect::<Result<_>>()?))
        };
        Ok(Self { gpus: gpus.iter().map(equip).collect::<Result<_>>()? })
    }

    /// How many of `count` vertices each GPU gets: a run in proportion to its workers.
    pub fn shares(&self, count: usize) -> Vec<usize> {
        divide(count, &self.gpus.iter().map(|(workers, _)| *workers).collect::<Vec<_>>())
    }

    /// Transforms the vertices, and returns the minimum. There is none if every q holds a NaN.
    ///
    /// If the driver fails meanwhile, some of the products may have been stored already.
    pub fn run(&mut self, matrix: V::Matrix, mut operands: Operands<[V]>) -> Result<Option<Minimum>> {
        let (mut queues, mut start) = (Vec::new(), 0);
        for share in self.shares(operands.count(<[V]>::len)?) {
            let own;
            (own, operands) = operands.split_at(share);
            let chunks = own.chunks(Self::CHUNK).map(move |(first, chunk)| (start + first, chunk));
            queues.push((share.div_ceil(Self::CHUNK), Mutex::new(chunks)));
            start += share;
        }
        let least = thread::scope(|scope| {
            let mut feeders = Vec::new();
            for ((_, lanes), (chunks, queue)) in self.gpus.iter_mut().zip(&queues) {
                for lane in lanes.iter_mut().take(*chunks) {
                    let mut work = std::iter::from_fn(|| queue.lock().ok()?.next());
                    feeders.push(scope.spawn(crate::interrupt::inherited(move || {
                        work.try_fold(Least::NONE, |least, (first, chunk)| -> Result<_> {
                            Ok(least.min(lane.pass(matrix, chunk)?.after(first)))
                        })
                    })));
                }
            }
            feeders.into_iter().try_fold(Least::NONE, |least, feeder| -> Result<_> {
                Ok(least.min(feeder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
            })
        })?;
        Ok(least.minimum::<V>())
    }
}

impl<'a, V: Vertex> Lane<'a, V> {
    fn new(gpu: &'a Gpu, len: usize) -> Result<Self> {
        let fork = gpu.fork()?;
        Ok(Self {
            transformer: Transformer::for_blocks(
                gpu,
                Queue::OfHandle(fork),
                len.div_ceil(SMALL_BLOCK as usize),
            )?,
            staging: Pinned::unfilled(gpu, len)?,
            chunk: Buffer::zeroed(gpu, len)?,
        })
    }

    /// Takes one chunk to the GPU, through the kernel, and back.
    fn pass(&mut self, matrix: V::Matrix, mut operands: Operands<[V]>) -> Result<Least> {
        let (count, place) = (operands.input().len(), self.chunk.address());
        self.staging.as_mut_slice()[..count].copy_from_slice(operands.input());
        self.chunk.send(0..count, &mut self.staging, self.transformer.queue.stream()?)?;
        let output = operands.output();
        // SAFETY: the lane's buffer holds a whole chunk, and freeing it waits for the kernel.
        unsafe { self.transformer.enqueue_at(matrix, place, output.is_some().then_some(place), count)? };
        if let Some(output) = output {
            output.copy_from_slice(self.chunk.fetch(
                0..count,
                &mut self.staging,
                self.transformer.queue.stream()?,
            )?);
        }
        self.transformer.least()
    }
}

/// Whole shares of `count` that add up to it, in proportion to `weights`.
fn divide(count: usize, weights: &[u64]) -> Vec<usize> {
    let boundary = |gpus: usize| {
        let [before, all] =
            [&weights[..gpus], weights].map(|weights| u128::from(weights.iter().sum::<u64>()));
        (count as u128 * before / all) as usize
    };
    (0..weights.len()).map(|gpu| boundary(gpu + 1) - boundary(gpu)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_follow_the_workers_and_leave_no_vertex_out() {
        assert_eq!(divide(1001, &[3000, 1000]), [750, 251]);
        assert_eq!(divide(1, &[5, 5, 5]), [0, 0, 1]);
        assert_eq!(divide(3 << 60, &[1 << 20, 1 << 21]), [1 << 60, 1 << 61]);
    }
}
