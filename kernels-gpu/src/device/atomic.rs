//! Relaxed atomics on device memory.
//!
//! `core::sync::atomic` works too, but orders against the host as well and uses generic addresses.

use core::arch::asm;

/// Adds `value` and returns what was there.
///
/// # Safety
/// `target` is aligned global memory that other threads touch only atomically.
#[inline(always)]
pub unsafe fn fetch_add(target: *mut u32, value: u32) -> u32 {
    let old;
    // SAFETY: the caller vouches for `target`.
    unsafe {
        asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) old, in(reg64) target, in(reg32) value, options(nostack));
    }
    old
}

/// Lowers `*target` to `value` if that is less, without waiting for the result.
///
/// # Safety
/// As for [`fetch_add`].
#[inline(always)]
pub unsafe fn min(target: *mut u64, value: u64) {
    // SAFETY: the caller vouches for `target`.
    unsafe { asm!("red.global.min.u64 [{}], {};", in(reg64) target, in(reg64) value, options(nostack)) }
}

/// Adds `value`, without waiting for the result.
///
/// # Safety
/// As for [`fetch_add`].
#[inline(always)]
pub unsafe fn add(target: *mut u32, value: u32) {
    // SAFETY: the caller vouches for `target`.
    unsafe { asm!("red.global.add.u32 [{}], {};", in(reg64) target, in(reg32) value, options(nostack)) }
}
