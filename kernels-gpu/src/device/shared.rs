//! Shared memory, which Rust has no words for: `global_asm!` declares it, and these functions find it.

use core::arch::{asm, global_asm};

global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

/// The address, in the shared window, of the bytes that the launch asked for.
#[inline(always)]
pub fn dynamic() -> u32 {
    let address;
    // SAFETY: taking an address changes nothing.
    unsafe { asm!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem, nostack)) };
    address
}

/// A pointer that plain Rust can follow, to an address in the shared window.
#[inline(always)]
pub fn to_pointer<T>(address: u32) -> *mut T {
    let pointer;
    // SAFETY: converting an address changes nothing.
    unsafe {
        asm!("cvta.shared.u64 {}, {};", out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack));
    }
    pointer
}

/// Stores `value` if `enabled`. Either way there is no branch, and the thread waits for `value`.
///
/// # Safety
/// `address` is an aligned address in the shared window that no other thread uses.
#[inline(always)]
pub unsafe fn store_if(enabled: bool, address: u32, value: u32) {
    // SAFETY: the caller vouches for `address`.
    unsafe {
        asm!(
            "{{ .reg .pred enabled;",
            "setp.ne.u32 enabled, {}, 0;",
            "@enabled st.volatile.shared.u32 [{}], {}; }}",
            in(reg32) u32::from(enabled),
            in(reg32) address,
            in(reg32) value,
            options(nostack),
        );
    }
}
