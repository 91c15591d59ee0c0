//! Loads of four words in one instruction, each from a chosen level. None is merged or dropped.

use core::arch::asm;

use glam::UVec4;

macro_rules! quad_loads {
    ($($(#[$doc:meta])* $name:ident($class:ident $address:ty) = $instruction:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// `source` is aligned and readable, in the space that the instruction reads.
        #[inline(always)]
        pub unsafe fn $name(source: $address) -> UVec4 {
            let (x, y, z, w);
            // SAFETY: the caller vouches for `source`.
            unsafe {
                asm!(
                    concat!($instruction, ".v4.u32 {{{}, {}, {}, {}}}, [{}];"),
                    out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in($class) source,
                    options(nostack),
                );
            }
            UVec4::new(x, y, z, w)
        }
    )*};
}

quad_loads! {
    /// From global memory, through L1.
    through_l1(reg64 *const UVec4) = "ld.global.ca";
    /// From global memory, and never from L1.
    past_l1(reg64 *const UVec4) = "ld.global.cg";
    /// From an address in the shared window.
    shared(reg32 u32) = "ld.volatile.shared";
}
