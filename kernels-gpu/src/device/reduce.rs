//! Minimum over a warp, and over a block built from that. Blocks of any size work.

use core::arch::{asm, global_asm};

use super::shared;
use super::thread::{self, WARP_SIZE};

global_asm!(".shared .align 8 .u64 warp_minima[32];");

/// The least `value` of the warp's first `lanes` lanes. Just those call it; lane 0 holds the result.
#[cfg(target_feature = "sm_80")]
#[inline(always)]
pub fn warp_min(value: u64, lanes: u32) -> u64 {
    let redux = |word: u32| -> u32 {
        let least;
        // SAFETY: the mask names exactly the lanes that call.
        unsafe {
            asm!("redux.sync.min.u32 {}, {}, {};", out(reg32) least, in(reg32) word, in(reg32) mask(lanes), options(nostack));
        }
        least
    };
    // `redux` takes 32 bits, so the low words compete only among the lanes that tie on the high ones.
    let high = (value >> 32) as u32;
    let least_high = redux(high);
    let least_low = redux(if high == least_high { value as u32 } else { u32::MAX });
    u64::from(least_high) << 32 | u64::from(least_low)
}

/// The least `value` of the warp's first `lanes` lanes. Just those call it; lane 0 holds the result.
#[cfg(not(target_feature = "sm_80"))]
#[inline(always)]
pub fn warp_min(mut value: u64, lanes: u32) -> u64 {
    let lane = thread::thread_idx_x() % WARP_SIZE;
    for distance in [16, 8, 4, 2, 1] {
        let source = (lane + distance).min(lanes - 1);
        let fetch = |word: u32| -> u64 {
            let theirs: u32;
            // SAFETY: the mask names exactly the lanes that call, and `source` is one of them.
            unsafe {
                asm!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", out(reg32) theirs, in(reg32) word, in(reg32) source, in(reg32) mask(lanes), options(nostack));
            }
            theirs.into()
        };
        value = value.min(fetch((value >> 32) as u32) << 32 | fetch(value as u32));
    }
    value
}

#[inline(always)]
fn mask(lanes: u32) -> u32 {
    u32::MAX >> (WARP_SIZE - lanes)
}

/// The least `value` in the block. Every thread calls it, once in a kernel; thread 0 gets `Some`.
#[inline(always)]
pub fn block_min(value: u64) -> Option<u64> {
    let (thread, threads) = (thread::thread_idx_x(), thread::block_dim_x());
    let (warp, warps) = (thread / WARP_SIZE, threads.div_ceil(WARP_SIZE));
    let address: u32;
    // SAFETY: taking an address changes nothing.
    unsafe { asm!("mov.u32 {}, warp_minima;", out(reg32) address, options(pure, nomem, nostack)) };
    let minima = shared::to_pointer::<u64>(address);

    let least = warp_min(value, (threads - warp * WARP_SIZE).min(WARP_SIZE));
    if thread.is_multiple_of(WARP_SIZE) {
        // SAFETY: a block has at most 32 warps, and one lane of each writes.
        unsafe { minima.add(warp as usize).write(least) };
    }
    thread::sync_threads();
    if thread >= warps {
        return None;
    }
    // SAFETY: warp number `thread` wrote this slot before the barrier.
    let least = warp_min(unsafe { minima.add(thread as usize).read() }, warps);
    (thread == 0).then_some(least)
}
