//! Accesses to global memory for data that is touched once.
//!
//! They carry no evict-first hint: with one, speed depends on what earlier work left in L2.

use core::arch::asm;

use glam::Vec4;

/// Loads 16 bytes in one instruction.
///
/// # Safety
/// `source` is aligned global memory.
#[inline(always)]
pub unsafe fn load(source: *const Vec4) -> Vec4 {
    let (x, y, z, w);
    // SAFETY: the caller vouches for `source`.
    unsafe {
        asm!(
            "ld.global.v4.f32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg64) source,
            options(nostack, readonly),
        );
    }
    Vec4::new(x, y, z, w)
}

/// Stores 16 bytes in one instruction.
///
/// # Safety
/// `target` is aligned global memory that no other thread uses.
#[inline(always)]
pub unsafe fn store(target: *mut Vec4, value: Vec4) {
    let [x, y, z, w] = value.to_array();
    // SAFETY: the caller vouches for `target`.
    unsafe {
        asm!(
            "st.global.v4.f32 [{}], {{{}, {}, {}, {}}};",
            in(reg64) target, in(reg32) x, in(reg32) y, in(reg32) z, in(reg32) w,
            options(nostack),
        );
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
    unsafe {
        asm!("atom.global.exch.b64 {}, [{}], {};", out(reg64) _, in(reg64) target, in(reg64) value, options(nostack));
    }
}
