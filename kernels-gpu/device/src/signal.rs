//! A word of global memory that blocks use to tell each other something, past their L1s.
//!
//! Only the word itself is ordered. To hand over other data with it, call
//! [`device_fence`](crate::thread::device_fence) before [`send`], and again after [`wait_for`].
//!
//! ```
//! use warpscope_device::{Address, kernel, signal, thread};
//!
//! kernel! {
//!     /// Launch two blocks of one thread. The word starts as zero.
//!     HAND_OVER = fn hand_over(ready: Address<u32>, data: Address<f32>) {
//!         if thread::block_idx_x() == 0 {
//!             data.write(0, 1.5);
//!             thread::device_fence();
//!             signal::send(ready, 1);
//!         } else if signal::wait_for(ready, 1, 1 << 20) {
//!             thread::device_fence();
//!             data.write(1, data.read(0));
//!         }
//!     }
//! }
//! ```

use crate::Address;

/// Stores `value` where every SM will see it.
///
/// # Safety
/// `word` is aligned, and other threads touch it only through this module or atomically.
#[inline(always)]
pub unsafe fn send(word: Address<u32>, value: u32) {
    // SAFETY: the caller vouches for the word.
    unsafe {
        ptx!("st.relaxed.gpu.global.u32 [{}], {};", in(reg64) word.get(), in(reg32) value, options(nostack));
    }
}

/// What the word holds now.
///
/// # Safety
/// As for [`send`].
#[inline(always)]
pub unsafe fn peek(word: Address<u32>) -> u32 {
    let value;
    // SAFETY: the caller vouches for the word.
    unsafe {
        ptx!("ld.relaxed.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) word.get(), options(nostack));
    }
    value
}

/// Looks at the word until it holds `value`, once and up to `looks` times, and says whether it did.
///
/// The limit matters because a sender that is not resident may never run while this block waits. It is a
/// count and not a time, so another program's turn on the GPU does not use it up. A look takes L2's latency.
///
/// # Safety
/// As for [`send`].
#[inline(always)]
#[must_use]
pub unsafe fn wait_for(word: Address<u32>, value: u32, mut looks: u32) -> bool {
    // SAFETY: the caller vouches for the word.
    while unsafe { peek(word) } != value {
        if looks <= 1 {
            return false;
        }
        looks -= 1;
    }
    true
}
