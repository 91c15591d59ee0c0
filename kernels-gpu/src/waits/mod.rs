//! Kernels that time what a thread waits for: a copy into shared memory, a barrier, a fence, a signal.
//!
//! In all but the [`signals`], the blocks take turns, so that each has the GPU to itself. A block goes
//! over the same steps in laps, and the last lap counts. Each step times one window, and passes on a
//! [`token`] that arrives only if the wait did its job.

#[cfg(target_arch = "nvptx64")]
mod kernels;
pub mod signals;

use bytemuck::{Pod, Zeroable};

use crate::Address;

/// Words from one step's address to the next one's. That is a line more than 4 KiB, so the steps meet
/// every partition of L2 and many of its slices.
pub const STEP_WORDS: u32 = (4096 + 128) / 4;
/// The barriers in a window of [`BLOCK_BARRIER`]. One alone is too short to time well.
pub const BLOCK_BARRIERS: u32 = 16;
/// The same for [`CLUSTER_BARRIER`].
pub const CLUSTER_BARRIERS: u32 = 4;
/// The dynamic shared memory that each kernel needs.
pub const SHARED_BYTES: u32 = 32;
/// How long a block waits for its turn or for a copy, in nanoseconds. It outlasts other programs' turns.
pub const WAIT_LIMIT: u64 = 1_000_000_000;

/// The word that a step passes on. Neighbouring steps have different ones, and none has zero.
#[inline(always)]
pub const fn token(step: u32) -> u32 {
    (step + 1).wrapping_mul(0x9e37_79b5)
}

/// The blocks that wait for their turn. It starts as zeros.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Queue {
    /// Tickets that were taken.
    pub tickets: u32,
    /// Turns that have ended.
    pub served: u32,
}

/// What a block, or a cluster, found in its turn.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Waited {
    /// The cycles of the last lap's windows together.
    pub cycles: u64,
    /// The cycles of a window with nothing in it.
    pub empty_window: u64,
    /// The wrapping sum of the tokens that arrived, in all laps.
    pub tokens: u32,
    /// The SM's id.
    pub sm: u32,
    /// 1 if its turn came, and 0 if it gave up waiting and ran beside another.
    pub had_turn: u32,
    /// Padding.
    pub unused: u32,
}

/// Parameters of the kernels that take turns.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WaitParams {
    /// Room for one.
    pub queue: Address<Queue>,
    /// [`STEP_WORDS`] for each step. For a copy, the first of those is the step's token.
    pub words: Address<u32>,
    /// One for each block, or for each cluster.
    pub waited: Address<Waited>,
    /// Steps in a lap.
    pub steps: u32,
    /// Laps. Those before the last bring the code and the words into the caches.
    pub laps: u32,
}

kernel! {
    /// Times copies of 16 B by `cp.async`. Launch blocks of one thread. The sm_70 module lacks it.
    ASYNC_COPY = #[cfg(target_feature = "sm_80")] fn wait_async_copy(params: WaitParams) {
        kernels::async_copy(params)
    }
}
kernel! {
    /// Times copies of 16 B by `cp.async.bulk`. Launch blocks of one thread.
    BULK_COPY in Bulk = fn wait_bulk_copy(params: WaitParams) { kernels::bulk_copy(params) }
}
kernel! {
    /// Times a store of each token and the GPU-wide fence after it. Launch blocks of one thread.
    FENCE = fn wait_fence(params: WaitParams) { kernels::fence(params) }
}
kernel! {
    /// Times a block's barrier.
    BLOCK_BARRIER = fn wait_block_barrier(params: WaitParams) { kernels::block_barrier(params) }
}
kernel! {
    /// Times a cluster's barrier. Launch clusters of two blocks.
    CLUSTER_BARRIER in Clusters = fn wait_cluster_barrier(params: WaitParams) {
        kernels::cluster_barrier(params)
    }
}
kernel! {
    /// Does nothing, so that all its time is the launch's.
    EMPTY = fn empty(_unused: u32) {}
}
