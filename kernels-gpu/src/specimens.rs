//! Small kernels that each show one thing about code generation, and are never launched.
//!
//! docs/codegen.md quotes them, and `cargo xtask assemble` uses the faulty ones to prove that its
//! checks can fail. See one with `cargo xtask codegen specimen_bounds_check`.

#![expect(clippy::missing_safety_doc, reason = "nothing launches them")]

use core::num::NonZero;
use core::ptr::NonNull;
use core::{array, slice};

use glam::Vec4;

use crate::Address;
use crate::device::{GpuFloat, clock, shared, stream, thread};

/// Indexing a slice leaves a path to the panic handler.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_bounds_check(values: *mut f32, len: usize) {
    // SAFETY: there are `len` values.
    let values = unsafe { slice::from_raw_parts_mut(values, len) };
    values[thread::thread_idx_x() as usize] = 1.0;
}

/// `get_mut` makes the same comparison the guard that a kernel needs anyway.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_guard(values: NonNull<f32>, len: usize) {
    // SAFETY: there are `len` values.
    let values = unsafe { slice::from_raw_parts_mut(values.as_ptr(), len) };
    if let Some(value) = values.get_mut(thread::thread_idx_x() as usize) {
        *value = 1.0;
    }
}

/// An address that is a parameter is taken to be global. One that is read from memory is generic.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_spaces(target: *mut f32, source: *const *const f32) {
    // SAFETY: both are aligned addresses.
    unsafe { *target = **source };
}

/// Rust fuses a multiplication with an addition only when it is asked to.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_fma(results: *mut [f32; 2], a: f32, b: f32, c: f32) {
    // SAFETY: there is room for both.
    unsafe { *results = [a * b + c, a.mul_add(b, c)] };
}

/// The alignment of a type decides how wide its accesses are.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_alignment(target: *mut Vec4, source: *const [f32; 4]) {
    // SAFETY: each points to its type.
    unsafe { *target = Vec4::from(*source) * 2.0 };
}

/// Registers have no addresses, so an array with a run-time index goes to local memory.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_local_array(values: *mut u8, len: usize) {
    // SAFETY: there are `len` values.
    let values = unsafe { slice::from_raw_parts_mut(values, len) };
    let mut seen = [0u8; 256];
    for value in values {
        seen[usize::from(*value)] += 1;
        *value = seen[usize::from(*value)];
    }
}

/// A loop with a constant count is unrolled, and one with a run-time count is not.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_unrolling(value: *mut f32, rounds: u32) {
    // SAFETY: it is an aligned address.
    let value = unsafe { &mut *value };
    for _ in 0..rounds {
        for _ in 0..4 {
            *value *= *value;
        }
    }
}

/// More live values than a thread has registers.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_spill(vectors: *mut Vec4) {
    const COUNT: usize = 72;
    // SAFETY: there are that many vectors.
    unsafe {
        let all: [Vec4; COUNT] = array::from_fn(|index| stream::load(vectors.add(index)));
        thread::sync_threads();
        let _: [(); COUNT] =
            array::from_fn(|index| Address::new(vectors as u64).write(index as u64, all[COUNT - 1 - index]));
    }
}

/// There is no instruction for a division, and the subroutine for 64 bits is long.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_division(value: *mut u64, divisor: NonZero<u64>) {
    // SAFETY: it is an aligned address.
    unsafe { *value /= divisor };
}

/// Two plain loads of one address are one load, so this times half of what it seems to.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn specimen_merged_loads(address: u64, cycles: *mut u64) {
    // SAFETY: both are aligned addresses, and the launch has shared memory.
    unsafe {
        let start = clock::cycles();
        let sum = *(address as *const u32) + *(address as *const u32);
        shared::store_if(true, shared::dynamic(), sum);
        *cycles = clock::cycles() - start;
    }
}
