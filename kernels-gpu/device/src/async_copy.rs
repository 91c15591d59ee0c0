//! Copies from global to shared memory that pass through no register, so a thread can go on meanwhile.
//!
//! They need a module for sm_80 or later. A thread [`start`]s some copies, [`commit`]s them as a group,
//! and later [`wait`]s for its older groups. Other threads see the data after a barrier that follows that.
//!
//! ```
//! use warpscope_device::{Address, async_copy, kernel, shared_array, thread};
//!
//! kernel! {
//!     /// Launch one block of 256 threads.
//!     REVERSE = fn reverse(values: Address<u128>) {
//!         let (staged, me) = (shared_array![u128; 256], thread::thread_idx_x());
//!         async_copy::start(staged.skip(me), values.skip(me.into()));
//!         async_copy::commit();
//!         async_copy::wait::<0>();
//!         thread::sync_threads();
//!         values.write(me.into(), staged.read(255 - me));
//!     }
//! }
//! ```

use crate::{Address, Shared};

/// Starts to copy a value of 4, 8 or 16 bytes. One of 16 goes past L1, which the others cannot.
///
/// # Safety
/// Both addresses are multiples of the value's size. Until a [`wait`] has seen the copy end, nothing
/// writes the source or uses the target.
#[inline(always)]
pub unsafe fn start<T>(target: Shared<T>, source: Address<T>) {
    const { assert!(matches!(size_of::<T>(), 4 | 8 | 16), "an asynchronous copy moves 4, 8 or 16 bytes") };
    macro_rules! copy {
        ($instruction:literal) => {
            ptx!($instruction, in(reg32) target.get(), in(reg64) source.get(), options(nostack))
        };
    }
    // SAFETY: the caller vouches for both addresses.
    unsafe {
        match const { size_of::<T>() } {
            4 => copy!("cp.async.ca.shared.global [{}], [{}], 4;"),
            8 => copy!("cp.async.ca.shared.global [{}], [{}], 8;"),
            _ => copy!("cp.async.cg.shared.global [{}], [{}], 16;"),
        }
    }
}

/// Makes a group of the copies that this thread has started since its last call.
#[inline(always)]
pub fn commit() {
    // SAFETY: it changes no memory.
    unsafe { ptx!("cp.async.commit_group;", options(nostack)) }
}

/// Waits until all of this thread's groups have ended, but for the newest `PENDING`.
#[inline(always)]
pub fn wait<const PENDING: u32>() {
    // SAFETY: it changes no memory.
    unsafe { ptx!("cp.async.wait_group {};", const PENDING, options(nostack)) }
}
