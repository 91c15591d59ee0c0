//! Accesses to global memory for data that is touched once.
//!
//! They carry no evict-first hint: with one, speed depends on what earlier work left in L2.
//!
//! ```
//! use warpscope_device::{Address, kernel, stream, thread};
//!
//! kernel! {
//!     /// Launch a thread for each element.
//!     COPY = fn copy(target: Address<u128>, source: Address<u128>, count: u32) {
//!         let index = thread::index_1d();
//!         let value = stream::load(source.skip(index.min(u64::from(count) - 1)).ptr());
//!         stream::store_in_row(target.ptr(), count, index as u32, value);
//!     }
//! }
//! ```

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use crate::load::{Global, Load, NoAllocate};
use crate::pieces::store;
use crate::{Address, atomic, thread, warp};

/// What one access moves.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Quad([f32; 4]);

/// Whether a `T` goes past L1. One of 32 bytes must not: each of its loads covers half of every
/// sector that the warp touches, and the second finds its half in L1.
const fn skips_l1<T>() -> bool {
    size_of::<T>() == size_of::<Quad>()
}

/// Loads a value 16 bytes at a time.
///
/// # Safety
/// `source` is aligned global memory.
#[inline(always)]
pub unsafe fn load<T: Pod>(source: *const T) -> T {
    const { assert!(align_of::<T>() >= 16, "the type must be aligned to 16 bytes") };
    // SAFETY: the caller vouches for `source`.
    unsafe {
        if const { skips_l1::<T>() } { NoAllocate.load(source as u64) } else { Global.load(source as u64) }
    }
}

/// Stores a value of 16 or 32 bytes at `row[index]`, if `index` is below `count`. Every lane calls
/// it, and each with the index after that of the lane before.
///
/// A store of half a sector is slow in L2. So two lanes swap halves of their 32-byte values, and
/// write first one lane's whole value together, and then the other's.
///
/// # Safety
/// `row` is `count` values of global memory, aligned to 16 bytes. No other thread uses this one.
#[inline(always)]
pub unsafe fn store_in_row<T: Pod>(row: *mut T, count: u32, index: u32, value: T) {
    const { assert!(align_of::<T>() >= 16 && size_of::<T>() <= 32, "the type must be one or two vectors") };
    let (target, inside) = (Address::<Quad>::new(row.wrapping_add(index as usize) as u64), index < count);
    let (front, back): (Quad, Quad) = match *bytemuck::cast_slice(core::slice::from_ref(&value)) {
        [front, back] => (front, back),
        // SAFETY: the caller vouches for the row.
        _ if inside => return unsafe { store!("st.global.L1::no_allocate", reg64 u64, target.get(), value) },
        _ => return,
    };
    let me = thread::thread_idx_x();
    let is_second = me % 2 == 1;
    let is_first = !is_second & (me + 1 < thread::block_dim_x()) & (index + 1 < count);
    // LLVM does not know that a shuffle is warp-wide. Given an `if`, it puts a copy in each arm.
    let taken = warp::warp_shuffle_idx(select_unpredictable(is_second, front, back), me ^ 1);
    if inside {
        let first_half = Address::new(target.ptr().wrapping_sub(is_second.into()) as u64);
        // SAFETY: the halves that a lane writes are its own, or else those of a partner that is inside.
        unsafe {
            first_half.write(0, select_unpredictable(is_second, taken, front));
            target.write(1 + u64::from(is_first), select_unpredictable(is_first, taken, back));
        }
    }
}

/// Stores 8 bytes past L1, so as to leave alone what a measurement keeps there.
///
/// Even `st.cg` takes a line of L1. An atomic is carried out in L2 on every architecture.
///
/// # Safety
/// `target` is aligned global memory that no other thread uses.
#[inline(always)]
pub unsafe fn store_past_l1(target: *mut u64, value: u64) {
    // SAFETY: the caller vouches for `target`.
    unsafe { atomic::exchange(target, value) };
}
