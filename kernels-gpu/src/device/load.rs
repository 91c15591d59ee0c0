//! Each way to load a value, as a type, so that one chase is written for all of them.

use core::arch::{asm, global_asm};

use crate::chase::CONSTANT_BYTES;

global_asm!(".visible .const .align 256 .b8 constant_table[{}];", const CONSTANT_BYTES);

/// A load instruction.
///
/// # Safety
/// The methods need an aligned, readable address in the space that the instruction reads.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Load: Copy {
    /// An address in that space. It has its true width, or ptxas puts moves between the loads.
    type Pointer: Copy + Into<u64> + TryFrom<u64> + Default;

    /// Whether it can read the block's own shared memory.
    const READS_SHARED: bool = false;

    /// The 32 bits at `address`.
    unsafe fn word(self, address: u64) -> u32;

    /// The address that is stored at `address`.
    unsafe fn pointer(self, address: Self::Pointer) -> Self::Pointer;

    /// Element `index` of the array of words at `base`.
    #[inline(always)]
    unsafe fn element(self, base: u64, index: u32) -> u32 {
        // SAFETY: the caller vouches for the address.
        unsafe { self.word(base + 4 * u64::from(index)) }
    }
}

/// A method of [`Load`] that is one instruction. It is not `pure`: no load may be merged or dropped.
macro_rules! method {
    ($name:ident($address:ty) -> $value:ty, $class:ident, $instruction:literal) => {
        #[inline(always)]
        unsafe fn $name(self, address: $address) -> $value {
            let value;
            // SAFETY: the caller vouches for `address`.
            unsafe { asm!($instruction, out($class) value, in(reg64) u64::from(address), options(nostack)) };
            value
        }
    };
}

macro_rules! loads {
    ($(#[$doc:meta])* $name:ident: $word:literal, $pointer:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Load for $name {
            type Pointer = u64;
            method!(word(u64) -> u32, reg32, $word);
            method!(pointer(u64) -> u64, reg64, $pointer);
        }
    };
    ($(#[$doc:meta])* $name:ident: $word:literal $(; $extra:item)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Load for $name {
            type Pointer = u32;
            $($extra)?
            method!(word(u64) -> u32, reg32, $word);
            method!(pointer(u32) -> u32, reg32, $word);
        }
    };
}

loads! {
    /// Cached at all levels.
    Ca: "ld.global.ca.u32 {}, [{}];", "ld.global.ca.u64 {}, [{}];"
}
loads! {
    /// Cached in L2 and not in L1.
    Cg: "ld.global.cg.u32 {}, [{}];", "ld.global.cg.u64 {}, [{}];"
}
loads! {
    /// Cached at all levels, and evicted first.
    Cs: "ld.global.cs.u32 {}, [{}];", "ld.global.cs.u64 {}, [{}];"
}
loads! {
    /// Fetched again each time, if it lives in host memory.
    Cv: "ld.global.cv.u32 {}, [{}];", "ld.global.cv.u64 {}, [{}];"
}
loads! {
    /// Through the read-only path.
    Nc: "ld.global.nc.u32 {}, [{}];", "ld.global.nc.u64 {}, [{}];"
}
loads! {
    /// An atomic that changes nothing. It is carried out in the address's home slice of L2.
    Atomic: "atom.global.or.b32 {}, [{}], 0;", "atom.global.or.b64 {}, [{}], 0;"
}
loads! {
    /// From this block's shared memory.
    Shared: "ld.shared.u32 {}, [{}];"; const READS_SHARED: bool = true;
}
loads! {
    /// From the shared memory of any block of the cluster.
    Remote: "ld.shared::cluster.u32 {}, [{}];"
}
loads! {
    /// From the constant table. Addresses count from its start, which ptxas folds into the load.
    Constant: "{{ .reg .u64 at; mov.u64 at, constant_table; add.u64 at, at, {1}; ld.const.u32 {0}, [at]; }}"
}

/// Whatever the compiler makes of a dereference.
#[derive(Clone, Copy)]
pub struct Plain;

impl Load for Plain {
    type Pointer = u64;
    const READS_SHARED: bool = true;

    #[inline(always)]
    unsafe fn word(self, address: u64) -> u32 {
        // SAFETY: the caller vouches for `address`.
        unsafe { *(address as *const u32) }
    }

    #[inline(always)]
    unsafe fn pointer(self, address: u64) -> u64 {
        // SAFETY: the caller vouches for `address`.
        unsafe { *(address as *const u64) }
    }
}

/// Through a texture object over 32-bit words. Addresses count bytes from its start, and the only
/// pointer that a texture has is an index.
#[derive(Clone, Copy)]
pub struct Texture(pub u64);

impl Load for Texture {
    type Pointer = u32;

    #[inline(always)]
    unsafe fn word(self, address: u64) -> u32 {
        // SAFETY: the caller vouches for `address`.
        unsafe { self.pointer((address / 4) as u32) }
    }

    #[inline(always)]
    unsafe fn pointer(self, index: u32) -> u32 {
        let value;
        // SAFETY: the caller vouches for the texture and for `index`.
        unsafe {
            asm!(
                "tex.1d.v4.u32.s32 {{{}, {}, {}, {}}}, [{}, {{{}}}];",
                out(reg32) value, out(reg32) _, out(reg32) _, out(reg32) _,
                in(reg64) self.0, in(reg32) index,
                options(nostack),
            );
        }
        value
    }

    #[inline(always)]
    unsafe fn element(self, _base: u64, index: u32) -> u32 {
        // SAFETY: the caller vouches for `index`.
        unsafe { self.pointer(index) }
    }
}
