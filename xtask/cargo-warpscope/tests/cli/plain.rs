// Kernels that have never heard of warpscope. A comment after a line names the notes that it must get.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::_thread_idx_x;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad([f32; 4]);

fn me() -> usize {
    unsafe { _thread_idx_x() as usize }
}

#[inline(never)]
fn quotient(a: u64, b: core::num::NonZero<u64>) -> u64 {
    a / b // 64-bit division
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn clean(to: *mut Quad, from: *const Quad, row: *mut f32, wide: *mut u64) {
    unsafe {
        let quad = from.add(me()).read();
        to.add(me()).write(Quad(quad.0.map(|part| part * 3.0)));
        *row.add(me() + 64) = *row.add(me()) + *row.add(me() + 1);
        *wide /= 10;
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn local(values: *mut u8, a: u8, b: u8) {
    let mut seen = [0u8; 256]; // local memory
    seen[usize::from(a)] = 1; // local memory
    unsafe { *values = seen[usize::from(b)] }; // local memory
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn generic(to: *mut f32, from: *const *const f32) {
    let source = unsafe { from.read() };
    let value = unsafe { source.read() }; // generic load or store
    unsafe { to.write(value) };
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn panics(values: *mut u32, len: usize, by: u32) {
    let values = unsafe { core::slice::from_raw_parts_mut(values, len) };
    values[me()] = 1; // panic path
    let share = 1000 / by; // panic path
    values[2 * me() + 7] = share; // panic path
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn unfused(to: *mut f32, a: f32, b: f32, c: f32) {
    let result = a * b + c; // unfused multiply and add
    unsafe { to.write(result) };
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn split(to: *mut Quad, from: *const [f32; 4]) {
    let parts = unsafe { from.add(me()).read() }; // split vector access
    unsafe { to.add(me()).write(Quad(parts.map(|part| part * 3.0))) };
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn fields(to: *mut f32, from: *const [f32; 4]) {
    let parts = unsafe { &*from.add(me()) };
    let x = parts[0]; // split vector access
    let y = parts[1];
    let z = parts[2];
    let w = parts[3];
    unsafe { to.add(me()).write(x + y + z + w) };
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn stencil(to: *mut f32, from: *const f32) {
    let x = unsafe { from.add(me()) };
    unsafe { *to.add(me()) = *x + *x.add(1) + *x.add(2) + *x.add(3) + *x.add(4) };
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn divides(to: *mut u64, a: u64, b: core::num::NonZero<u64>) {
    unsafe { to.write(quotient(a, b)) };
}
