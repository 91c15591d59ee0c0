//! The transform, written for the memory system and written the obvious way.

use glam::Vec4;

use super::{Rank, TransformParams, VERTICES_IN_FLIGHT};
use crate::device::{atomic, reduce, stream, thread};

/// Transforms this block's share, and folds its least rank into the answer with one atomic.
#[inline(always)]
pub unsafe fn fused(params: TransformParams) {
    // SAFETY: the caller vouches for the parameters.
    let least = unsafe {
        if thread::grid_threads() >= params.count {
            tiles::<1>(params)
        } else {
            tiles::<VERTICES_IN_FLIGHT>(params)
        }
    };
    if let Some(least) = reduce::block_min(least.0) {
        // SAFETY: all blocks change `least` atomically, and only one writes `next_least`.
        unsafe {
            atomic::min(params.least.ptr().cast(), least);
            if thread::block_idx_x() == 0 {
                params.next_least.ptr().write(Rank::NONE);
            }
        }
    }
}

/// Transforms this block's tiles, of `N` vertices a thread, and returns this thread's least rank.
///
/// Neighbouring threads take neighbouring vertices, so a warp moves 512 contiguous bytes at a time.
#[inline(always)]
unsafe fn tiles<const N: usize>(params: TransformParams) -> Rank {
    // Indices fit 32 bits, which saves registers, and so leaves room for more threads on an SM.
    let (count, threads) = (params.count as u32, thread::block_dim_x());
    let tile = threads * N as u32;
    let mut least = Rank::NONE;

    let mut start = u64::from(thread::block_idx_x()) * u64::from(tile);
    while start < params.count {
        let index = |turn: usize| start as u32 + turn as u32 * threads + thread::thread_idx_x();
        // All the loads come first: bandwidth is bytes in flight divided by latency. Threads past
        // the end load the last vertex again, which is cheaper than a branch.
        // SAFETY: the input holds `count` vertices.
        let load = |turn| unsafe { stream::load(params.input.skip(index(turn).min(count - 1).into()).ptr()) };
        let vertices: [Vec4; N] = core::array::from_fn(load);
        #[expect(clippy::needless_range_loop, reason = "iterator adaptors leave the array in local memory")]
        for turn in 0..N {
            if index(turn) < count {
                let q = params.matrix * vertices[turn];
                // SAFETY: the output holds `count` vertices, and each index belongs to one thread.
                unsafe { stream::store(params.output.skip(index(turn).into()).ptr(), q) };
                least = least.min(Rank::of(q, index(turn)));
            }
        }
        start += u64::from(thread::grid_dim_x()) * u64::from(tile);
    }
    least
}

/// Each thread takes its own run, as on a CPU, so a warp touches 32 different lines at a time.
#[inline(always)]
pub unsafe fn blocked(params: TransformParams) {
    let worker = thread::index_1d();
    let run = params.count.div_ceil(thread::grid_threads().max(1));
    let mut least = Rank::NONE;
    for index in worker * run..((worker + 1) * run).min(params.count) {
        // SAFETY: both buffers hold `count` vertices, and runs do not overlap.
        let q = unsafe {
            let q = params.matrix * params.input.skip(index).ptr().read();
            params.output.skip(index).ptr().write(q);
            q
        };
        least = least.min(Rank::of(q, index as u32));
    }
    // SAFETY: there is a rank for each thread.
    unsafe { params.least.skip(worker).ptr().write(least) };
}
