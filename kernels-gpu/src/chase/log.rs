//! Times wait in shared memory, because a global store would travel through the caches that are being
//! measured. This writes them out, while the clock is not running.
//!
//! Hit after hit in L1 takes the same time and moves on by the same stride. So an entry that the two before
//! it foretell is left unwritten, and the host fills it in.

use bytemuck::Pod;

#[cfg(target_arch = "nvptx64")]
use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::{atomic, shared, shared::Shared};

/// What the host fills the target with beforehand.
const UNWRITTEN: u64 = u64::MAX;

/// The entry that goes on as these two did.
#[inline(always)]
fn foretold([before, last]: [u64; 2]) -> u64 {
    last.wrapping_add(last.wrapping_sub(before))
}

/// Copies `count` entries of `log` to `target`, but for those that [`fill_in`] restores. None is still on
/// its way when the next load is timed.
///
/// Atomics that return nothing are ten times as fast as an exchange, but on an H100 they take four lines
/// of L1. With `spare_l1` it does not use them.
///
/// # Safety
/// Both have so many entries, and at least one. No other thread uses them.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(super) unsafe fn write_out(log: Shared<u64>, target: Address<u64>, count: u32, spare_l1: bool) {
    // These foretell times of 2^31 cycles and more, so the first two entries are always written.
    let mut previous = [1, 1 << 63];
    // Given an index, the compiler would make a second copy of the loop for the last entry.
    let (mut source, mut place, end) = (log, target, log.skip(count).get());
    // SAFETY: the caller vouches for both.
    unsafe {
        loop {
            let entry = source.read(0);
            source = source.skip(1);
            let (is_last, is_news) = (source.get() == end, entry != foretold(previous));
            if is_last || (is_news && spare_l1) {
                // The store to the log waits for the exchange, which comes back after all that went before.
                shared::store_if(true, log.get(), atomic::exchange(place, entry) as u32);
            } else if is_news {
                atomic::and(place, entry);
                atomic::or(place, entry);
            }
            if is_last {
                return;
            }
            (previous, place) = ([previous[1], entry], place.skip(1));
        }
    }
}

/// Restores the entries of 8 bytes that a job left unwritten. A job always writes its first two and its last,
/// so those stay as they are, to show one that never ran or never ended.
pub fn fill_in<T: Pod>(entries: &mut [T]) {
    let bits = bytemuck::cast::<T, u64>;
    let [first, second, rest @ .., _] = entries else { return };
    let mut previous = [*first, *second].map(bits);
    for entry in rest {
        let value = if bits(*entry) == UNWRITTEN { foretold(previous) } else { bits(*entry) };
        (*entry, previous) = (bytemuck::cast(value), [previous[1], value]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_run_is_filled_in_and_a_missing_end_is_not() {
        const GAP: [u32; 2] = [u32::MAX; 2];
        let mut records = [[0, 32], [128, 32], GAP, GAP, [512, 290], [640, 32], [768, 32], GAP, GAP];
        fill_in(&mut records);
        assert_eq!(records[2..5], [[256, 32], [384, 32], [512, 290]]);
        assert_eq!(records[7..], [[896, 32], GAP]);

        let mut never_ran = [GAP; 5];
        fill_in(&mut never_ran);
        assert_eq!(never_ran, [GAP; 5]);
    }
}
