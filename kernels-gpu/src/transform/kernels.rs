//! The transform, written for the memory system and written the obvious way.

use core::{array, hint};

use super::{Answer, Rank, SHORT_BLOCK, TransformParams, Vertex};
use crate::device::{atomic, reduce, stream, thread, warp};

/// Transforms this block's tiles, of `N` vertices a thread, and reports their least rank.
///
/// A `SHORT` launch has a block of [`SHORT_BLOCK`] threads for each tile. Knowing that saves 1% of its time.
#[inline(always)]
pub unsafe fn fused<V: Vertex, const N: usize, const STORE: bool, const SHORT: bool>(
    params: TransformParams<V>,
) {
    // Indices fit 32 bits, which saves registers, and so leaves room for more threads on an SM.
    let count = params.count as u32;
    let (mut least_square, mut least_index) = (V::INFINITE_SQUARE, 0);
    for_each_tile::<N, SHORT>(count, |indices| {
        // All the loads come first: bandwidth is bytes in flight divided by latency. Threads past
        // the end load the last vertex and ignore it: given a branch, ptxas moves the load into it.
        // SAFETY: the input holds `count` vertices.
        let load = |turn: usize| unsafe {
            stream::load(params.input.skip(indices[turn].min(count - 1).into()).ptr())
        };
        let vertices: [V; N] = array::from_fn(load);
        for turn in 0..N {
            let (q, index) = (params.matrix * vertices[turn], indices[turn]);
            if STORE {
                // SAFETY: so does the output, and each index belongs to one thread.
                unsafe { stream::store_in_row(params.output.ptr(), count, index, q) };
            }
            let square = V::square(q.into());
            if (index < count) & (square < least_square) {
                (least_square, least_index) = (square, index);
            }
        }
    });
    if STORE && size_of::<V>() > 16 {
        // A neighbour stored half of each product, which this thread may be about to read.
        // SAFETY: every lane that has not ended comes here.
        unsafe { warp::sync_warp(warp::ALL_LANES) };
    }
    let least = match V::size_of_square(least_square) {
        Some(size) => Rank::new(size, least_index),
        // SAFETY: the caller vouches for the parameters.
        None => unsafe { rank_with_care::<V, N, STORE, SHORT>(params) },
    };
    if let Some(least) = reduce::block_min(least.into(), V::Rank::WORDS) {
        // SAFETY: as above.
        unsafe { report(params, Rank::from_bits(least)) };
    }
}

/// The least rank of this thread's products, for when its least square overflowed or underflowed.
#[inline(always)]
unsafe fn rank_with_care<V: Vertex, const N: usize, const STORE: bool, const SHORT: bool>(
    params: TransformParams<V>,
) -> V::Rank {
    hint::cold_path();
    let (count, mut least) = (params.count as u32, V::Rank::NONE);
    let source = if STORE { params.output } else { params.input };
    // Were this closure left as a call, what it borrows would have to live in local memory.
    for_each_tile::<N, SHORT>(
        count,
        #[inline(always)]
        |indices| {
            let mut index = indices[0];
            while index <= indices[N - 1].min(count - 1) {
                // SAFETY: either buffer holds `count` vertices.
                let vertex = unsafe { stream::load(source.skip(index.into()).ptr()) };
                let q = if STORE { vertex } else { params.matrix * vertex };
                least = least.min(Rank::new(q.size(), index));
                index += thread::block_dim_x();
            }
        },
    );
    least
}

/// Calls `visit` with this thread's `N` indices in each of its block's tiles. Some may be past the end.
///
/// Neighbouring threads take neighbouring vertices, so a warp moves contiguous bytes.
#[inline(always)]
fn for_each_tile<const N: usize, const SHORT: bool>(count: u32, mut visit: impl FnMut([u32; N])) {
    let threads = if SHORT { SHORT_BLOCK } else { thread::block_dim_x() };
    let mut start = thread::block_idx_x() * threads * N as u32;
    loop {
        visit(array::from_fn(|turn| start + turn as u32 * threads + thread::thread_idx_x()));
        start += thread::grid_dim_x() * threads * N as u32;
        if SHORT || start >= count {
            break;
        }
    }
}

/// Folds a block's least rank into the answer. One thread of each block calls it.
#[inline(always)]
unsafe fn report<V: Vertex>(params: TransformParams<V>, least: V::Rank) {
    let (answer, block) = (params.answer.ptr(), thread::block_idx_x());
    // SAFETY: the answer changes only atomically, and every other write has one writer.
    unsafe {
        if V::Rank::WIDE {
            let own = Answer::of_block(least, block);
            params.ranks.skip(block.into()).ptr().write(least);
            atomic::min(&raw mut (*answer).first, own.first);
            atomic::min(&raw mut (*answer).last, own.last);
        } else {
            atomic::min(&raw mut (*answer).first, least.into() as u64);
        }
        if block == 0 {
            params.next_answer.ptr().write(Answer::NONE);
        }
    }
}

/// Each thread takes its own run, as on a CPU, so a warp touches 32 different lines at a time.
#[inline(always)]
pub unsafe fn blocked<V: Vertex>(params: TransformParams<V>) {
    let worker = thread::index_1d();
    let run = params.count.div_ceil(thread::grid_threads().max(1));
    let mut least = V::Rank::NONE;
    for index in worker * run..((worker + 1) * run).min(params.count) {
        // SAFETY: both buffers hold `count` vertices, and runs do not overlap.
        let q = unsafe {
            let q = params.matrix * params.input.skip(index).ptr().read();
            params.output.skip(index).ptr().write(q);
            q
        };
        least = least.min(Rank::new(q.size(), index as u32));
    }
    // SAFETY: there is a rank for each thread.
    unsafe { params.ranks.skip(worker).ptr().write(least) };
}
