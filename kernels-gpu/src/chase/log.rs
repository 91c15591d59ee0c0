//! Times wait in shared memory, because a global store would travel through the caches that are being
//! measured. This writes them out, while the clock is not running.

use crate::Address;
use crate::device::shared::{self, Shared};
use crate::device::{atomic, stream};

/// Copies `count` entries of `log` to `target`. None is still on its way when the next load is timed.
///
/// # Safety
/// Both have so many entries, and at least one. No other thread uses them.
#[inline(always)]
pub unsafe fn write_out(log: Shared<u64>, target: Address<u64>, count: u32) {
    // SAFETY: the caller vouches for both.
    unsafe {
        for index in 0..count {
            stream::store_past_l1(target.skip(index.into()).ptr(), log.read(index));
        }
        // This comes back after the last store, and the store to the log waits for it.
        let last = atomic::fetch_or(target.skip((count - 1).into()).cast::<u32>(), 0);
        shared::store_if(true, log.get(), last);
    }
}
