//! Times wait in shared memory, because a global store would travel through the caches that are being
//! measured. This writes them out, while the clock is not running.

use crate::Address;
use crate::device::atomic;
use crate::device::shared::{self, Shared};

/// Copies `count` entries of `log` to `target`. None is still on its way when the next load is timed.
///
/// Atomics that return nothing are ten times as fast as an exchange, but on an H100 they take four lines
/// of L1. With `spare_l1` it does not use them.
///
/// # Safety
/// Both have so many entries, and at least one. No other thread uses them.
#[inline(always)]
pub unsafe fn write_out(log: Shared<u64>, target: Address<u64>, count: u32, spare_l1: bool) {
    let first_exchanged = if spare_l1 { 0 } else { count - 1 };
    // SAFETY: the caller vouches for both.
    unsafe {
        for index in 0..count {
            let (place, entry) = (target.skip(index.into()), log.read(index));
            if index >= first_exchanged {
                // The store to the log waits for the exchange, which comes back after all that went before.
                shared::store_if(true, log.get(), atomic::exchange(place, entry) as u32);
            } else {
                atomic::and(place, entry);
                atomic::or(place, entry);
            }
        }
    }
}
