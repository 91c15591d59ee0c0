//! Latency by a walk through memory that holds a pattern, wherever it is and whoever else reads it.

use glam::UVec4;
use kernels_gpu::bandwidth::{Pattern, WALK, WalkParams, Walked, pattern};
use kernels_gpu::harness::Span;
use kernels_gpu::{Address, hash};

use super::QUAD;
use crate::gpu::{Buffer, Gpu, Shape};
use crate::{Error, Result};

/// Steps that come before the timed ones, while traffic beside the walk builds up.
const LEAD_IN: u32 = 128;
/// Steps that are timed. They are few, so that a walk ends before one pass of that traffic does.
const STEPS: u32 = 256;

/// Walks on a GPU. Each walk takes a new path, so that it finds nothing that the last one cached.
#[derive(Debug)]
pub struct Walker {
    walked: Buffer<Walked>,
    count: u32,
    salt: u32,
    gpu: Gpu,
}

impl Walker {
    /// A walker over arrays of `bytes`.
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        Ok(Self { walked: Buffer::zeroed(gpu, 1)?, count: (bytes / QUAD) as u32, salt: 0, gpu: gpu.clone() })
    }

    /// Chooses the next path, and poisons the result.
    pub fn prepare(&mut self) -> Result<()> {
        self.salt = hash::random(self.salt.into(), 0) as u32;
        self.walked.poison(1)
    }

    /// Queues the walk.
    ///
    /// # Safety
    /// The GPU can reach `source`, which has the walker's size and outlasts the walk.
    pub unsafe fn enqueue(&self, source: Address<UVec4>) -> Result<()> {
        let params = WalkParams {
            source,
            walked: self.walked.address(),
            count: self.count,
            salt: self.salt,
            lead_in: LEAD_IN,
            steps: STEPS,
        };
        // SAFETY: the caller vouches for the source, and one thread runs.
        unsafe { self.gpu.kernel(&WALK)?.launch(Shape { blocks: 1, threads: 1 }, params) }
    }

    /// The timed part of the walk, if it ended where the CPU's walk through `held` does.
    pub fn finish(&self, held: Pattern) -> Result<Span> {
        let Walked { span, end } = self.walked.to_vec(1)?[0];
        let step =
            |index, step| pattern::next_index(held.at(index).x, self.salt.wrapping_add(step), self.count);
        match (0..LEAD_IN + STEPS).fold(0, step) {
            expected if u64::from(expected) == end => Ok(span),
            expected => {
                Err(Error::Verification(format!("a walk ended at quad {end}, and the CPU's at {expected}")))
            }
        }
    }

    /// One step's share of a span's cycles or nanoseconds.
    pub fn each_step(total: u64) -> f64 {
        total as f64 / f64::from(STEPS)
    }
}
