//! The bodies of the bandwidth kernels. Each trusts its parameters to be as their types document.

use core::array;

use glam::UVec4;

use super::{
    CheckParams, CountParams, DEEP, ExchangeParams, ReadParams, SUMS, Tiles, WalkParams, Walked, WriteParams,
    pattern,
};
use crate::Address;
use crate::device::load::{self, Load};
use crate::device::thread::{self, WARP_SIZE};
use crate::device::{atomic, shared, warp};
use crate::harness::Span;

/// Calls `visit` for each of this block's tiles, with the indices of this thread's `N` quads.
///
/// Neighbouring threads take neighbouring quads, so a warp moves 512 contiguous bytes at a time.
#[inline(always)]
pub fn for_each_tile<const N: usize>(tiles: Tiles, mut visit: impl FnMut([u32; N])) {
    let (mut turn, threads) = (thread::block_idx_x(), thread::block_dim_x());
    // Most launches go over their footprint once, and need not pay for a division.
    let mut tile = if turn < tiles.count { turn } else { turn % tiles.count.max(1) };
    while turn < tiles.visits {
        let start = tile * threads * N as u32 + thread::thread_idx_x();
        visit(array::from_fn(|row| start + row as u32 * threads));
        turn += thread::grid_dim_x();
        tile += tiles.step;
        if tile >= tiles.count {
            tile -= tiles.count;
        }
    }
}

/// A quad of an array that has it, and never from L1.
#[inline(always)]
unsafe fn past_l1(quads: Address<UVec4>, index: u32) -> UVec4 {
    // SAFETY: the caller vouches for the quad.
    unsafe { quads.read_with(load::Cg, index.into()) }
}

/// Adds up this block's tiles. The host knows the total, so no load can go missing unnoticed.
#[inline(always)]
pub unsafe fn add_up<const N: usize>(params: ReadParams, load: impl Fn(u32) -> UVec4) {
    let mut sum = 0u32;
    for_each_tile::<N>(params.tiles, |indices| {
        // All the loads come first: bandwidth is bytes in flight divided by latency.
        let quads: [UVec4; N] = array::from_fn(|turn| load(indices[turn]));
        #[expect(clippy::needless_range_loop, reason = "iterator adaptors leave the array in local memory")]
        for turn in 0..N {
            sum = sum.wrapping_add(pattern::sum(quads[turn]));
        }
    });
    let sum = warp::sum(sum);
    if thread::thread_idx_x().is_multiple_of(WARP_SIZE) {
        let slot = thread::index_1d() / u64::from(WARP_SIZE) % u64::from(SUMS);
        // SAFETY: there are `SUMS` words, and they are changed only atomically.
        unsafe { atomic::add(params.sums.skip(slot).ptr(), sum) };
    }
}

/// Adds up this block's tiles, and records when and where it did.
#[inline(always)]
pub unsafe fn add_up_watched<const N: usize>(params: ReadParams, load: impl Fn(u32) -> UVec4) {
    // SAFETY: the caller vouches for the sums, and any spans are one for each block.
    unsafe {
        let span = Span::of(|| add_up::<N>(params, load));
        if thread::thread_idx_x() == 0 && params.spans.get() != 0 {
            params.spans.skip(thread::block_idx_x().into()).ptr().write(span);
        }
    }
}

#[inline(always)]
pub unsafe fn read<const N: usize>(params: ReadParams) {
    // SAFETY: the source holds every tile, at this stride.
    unsafe { add_up::<N>(params, |index| past_l1(params.source, index * params.stride)) }
}

/// Reads a `T` in place of each quad. `widen` makes a quad with the same sum.
#[inline(always)]
pub unsafe fn read_narrow<T: bytemuck::Pod>(params: ReadParams, widen: impl Fn(T) -> UVec4) {
    let source = params.source.cast::<T>();
    // SAFETY: the source holds every tile.
    unsafe { add_up::<{ DEEP as usize }>(params, |index| widen(source.read_with(load::Cg, index.into()))) }
}

#[inline(always)]
pub unsafe fn read_watched(params: ReadParams) {
    // SAFETY: the source holds every tile.
    unsafe { add_up_watched::<{ DEEP as usize }>(params, |index| past_l1(params.source, index)) }
}

#[inline(always)]
pub unsafe fn read_l1(params: ReadParams) {
    // SAFETY: the source holds every tile.
    unsafe {
        add_up_watched::<{ DEEP as usize }>(params, |index| params.source.read_with(load::Ca, index.into()))
    }
}

#[inline(always)]
pub unsafe fn read_shared(params: ReadParams) {
    let address = |index: u32| shared::dynamic() + index * size_of::<UVec4>() as u32;
    // SAFETY: the source and the shared memory both hold every tile, and each quad has one writer.
    unsafe {
        for row in 0..params.tiles.count * DEEP {
            let index = row * thread::block_dim_x() + thread::thread_idx_x();
            shared::to_pointer::<UVec4>(address(index)).write(past_l1(params.source, index));
        }
        thread::sync_threads();
        add_up_watched::<{ DEEP as usize }>(params, |index| load::VolatileShared.load(address(index).into()));
    }
}

/// Stores `make(index)` at each index of this block's tiles. Every load comes before any store.
#[inline(always)]
unsafe fn store_each<const N: usize>(params: WriteParams, make: impl Fn(u32) -> UVec4) {
    for_each_tile::<N>(params.tiles, |indices| {
        let quads: [UVec4; N] = array::from_fn(|turn| make(indices[turn]));
        for turn in 0..N {
            // SAFETY: the target holds every tile. Blocks that visit the same one store the same bits.
            unsafe { params.target.write(indices[turn].into(), quads[turn]) };
        }
    });
}

#[inline(always)]
pub unsafe fn write<const N: usize>(params: WriteParams) {
    // SAFETY: the target holds every tile.
    unsafe { store_each::<N>(params, |index| params.pattern.at(index)) }
}

#[inline(always)]
pub unsafe fn copy<const N: usize>(params: WriteParams) {
    // SAFETY: the source and the target hold every tile.
    unsafe { store_each::<N>(params, |index| past_l1(params.sources[0], index)) }
}

#[inline(always)]
pub unsafe fn triad<const N: usize>(params: WriteParams) {
    let [first, second] = params.sources;
    // SAFETY: the sources and the target hold every tile.
    unsafe {
        store_each::<N>(params, |index| pattern::triad(past_l1(first, index), past_l1(second, index)));
    }
}

#[inline(always)]
pub unsafe fn exchange(params: ExchangeParams) {
    let warp = (thread::index_1d() / u64::from(WARP_SIZE)) as u32;
    let [source, target] = if warp.is_multiple_of(2) { params.there } else { params.back };
    let index = warp / 2 * WARP_SIZE + thread::thread_idx_x() % WARP_SIZE;
    // SAFETY: all four arrays hold a quad for every other thread, and each quad has one writer.
    unsafe { target.write(index.into(), past_l1(source, index)) }
}

#[inline(always)]
pub unsafe fn check(params: CheckParams) {
    let verdict = params.verdict.ptr();
    let (mut index, mut compared, mut first_wrong) = (thread::index_1d(), 0, u64::MAX);
    // SAFETY: the source holds `count` quads, and the verdict is changed only atomically.
    unsafe {
        while index < params.count.into() {
            if params.source.read_with(load::Cg, index) != params.pattern.at(index as u32) {
                first_wrong = first_wrong.min(index);
            }
            compared += 1;
            index += thread::grid_threads();
        }
        if first_wrong != u64::MAX {
            atomic::min(&raw mut (*verdict).first_wrong, first_wrong);
        }
        let compared = warp::sum(compared);
        if thread::thread_idx_x().is_multiple_of(WARP_SIZE) {
            atomic::add(&raw mut (*verdict).compared, compared);
        }
    }
}

#[inline(always)]
pub unsafe fn count(params: CountParams) {
    // The mask is a parameter so that ptxas cannot see a warp share a counter, and add for it once.
    let counter = params.counters.skip(thread::index_1d() & u64::from(params.mask)).ptr();
    for _ in 0..params.adds {
        // SAFETY: there are `mask + 1` counters, and they are changed only atomically.
        unsafe { atomic::add(counter, 1) };
    }
}

#[inline(always)]
pub unsafe fn walk(params: WalkParams) {
    let (mut index, mut salt) = (0, params.salt);
    let mut take = |steps: u32| {
        for _ in 0..steps {
            // In the GPU's own memory `cv` is `cg`. From the host's it fetches again what L2 may hold.
            // SAFETY: `next_index` stays below `count`.
            let word = unsafe { load::Cv.load::<u32>(params.source.skip(index.into()).get()) };
            index = pattern::next_index(word, salt, params.count);
            salt = salt.wrapping_add(1);
        }
        thread::consume(index);
    };
    take(params.lead_in);
    let span = Span::of(|| take(params.steps));
    // SAFETY: one thread runs.
    unsafe { params.walked.ptr().write(Walked { span, end: index.into() }) };
}
