//! Relaxed atomics on global and shared memory.
//!
//! `core::sync::atomic` works too, but orders against the host as well and uses generic addresses.
//!
//! ```
//! use warpscope_device::{Address, atomic, kernel, thread};
//!
//! kernel! {
//!     /// Launch a thread for each byte. There are 256 counts.
//!     HISTOGRAM = fn histogram(counts: Address<u32>, bytes: Address<u8>) {
//!         atomic::add(counts.skip(bytes.read(thread::index_1d()).into()), 1);
//!     }
//! }
//! ```

use crate::{Address, Shared};

/// Where a `T` is: an [`Address`], a [`Shared`], or a pointer to global memory.
pub trait Target<T>: Copy {
    #[doc(hidden)]
    const IS_SHARED: bool = false;

    #[doc(hidden)]
    fn number(self) -> u64;
}

impl<T> Target<T> for *mut T {
    #[inline(always)]
    fn number(self) -> u64 {
        self as u64
    }
}

impl<T> Target<T> for Address<T> {
    #[inline(always)]
    fn number(self) -> u64 {
        self.get()
    }
}

impl<T> Target<T> for Shared<T> {
    const IS_SHARED: bool = true;

    #[inline(always)]
    fn number(self) -> u64 {
        self.get().into()
    }
}

/// One instruction, in this address space.
macro_rules! instruction {
    (atom $space:literal $operation:literal $class:ident, $target:ident, $($value:ident),*) => {{
        let old;
        ptx!(
            concat!("atom.", $space, ".", $operation, " {}, [{}]", $(", {", stringify!($value), "}",)* ";"),
            out($class) old, in(reg64) $target.number(), $($value = in($class) $value,)*
            options(nostack),
        );
        old
    }};
    (red $space:literal $operation:literal $class:ident, $target:ident, $value:ident) => {
        ptx!(concat!("red.", $space, ".", $operation, " [{}], {};"), in(reg64) $target.number(), in($class) $value, options(nostack))
    };
}

/// For each operation, a function, and a trait for the types that have it.
macro_rules! operations {
    ($($(#[$doc:meta])* $kind:ident fn $name:ident $values:tt -> $result:tt for $trait:ident $types:tt)*) => {$(
        operations!(@declare $(#[$doc])* $name $values $result $trait);
        operations!(@types $kind $values $result $trait $types);
    )*};
    (@declare $(#[$doc:meta])* $name:ident ($($value:ident),*) $result:tt $trait:ident) => {
        #[doc = concat!("The types that have [`", stringify!($name), "`].")]
        pub trait $trait: Sized {
            #[doc(hidden)]
            unsafe fn apply<P: Target<Self>>(target: P, $($value: Self),*) -> operations!(@result $result Self);
        }

        $(#[$doc])*
        ///
        /// # Safety
        /// `target` is aligned and writable, and other threads touch it only atomically.
        #[inline(always)]
        pub unsafe fn $name<T: $trait>(target: impl Target<T>, $($value: T),*) -> operations!(@result $result T) {
            // SAFETY: the caller vouches for `target`.
            unsafe { T::apply(target, $($value),*) }
        }
    };
    (@types $kind:ident $values:tt $result:tt $trait:ident { $($type:ident $class:ident $operation:literal),* }) => {$(
        operations!(@type $kind $values $result $trait $type $class $operation);
    )*};
    (@type $kind:ident ($($value:ident),*) $result:tt $trait:ident $type:ident $class:ident $operation:literal) => {
        impl $trait for $type {
            #[inline(always)]
            unsafe fn apply<P: Target<Self>>(target: P, $($value: Self),*) -> operations!(@result $result Self) {
                // SAFETY: the caller vouches for `target`.
                unsafe {
                    if P::IS_SHARED {
                        instruction!($kind "shared" $operation $class, target, $($value),*)
                    } else {
                        instruction!($kind "global" $operation $class, target, $($value),*)
                    }
                }
            }
        }
    };
    (@result old $type:ty) => { $type };
    (@result () $type:ty) => { () };
}

operations! {
    /// Adds `value`, and returns what was there. Integers wrap.
    atom fn fetch_add(value) -> old for FetchAdd {
        u32 reg32 "add.u32", i32 reg32 "add.s32", u64 reg64 "add.u64", f32 reg32 "add.f32", f64 reg64 "add.f64"
    }
    /// Lowers it to `value` if that is less, and returns what was there.
    atom fn fetch_min(value) -> old for FetchMin { u32 reg32 "min.u32", i32 reg32 "min.s32", u64 reg64 "min.u64" }
    /// Raises it to `value` if that is greater, and returns what was there.
    atom fn fetch_max(value) -> old for FetchMax { u32 reg32 "max.u32", i32 reg32 "max.s32", u64 reg64 "max.u64" }
    /// Clears the bits that `value` lacks, and returns what was there.
    atom fn fetch_and(value) -> old for FetchAnd { u32 reg32 "and.b32", u64 reg64 "and.b64" }
    /// Sets the bits of `value`, and returns what was there.
    atom fn fetch_or(value) -> old for FetchOr { u32 reg32 "or.b32", u64 reg64 "or.b64" }
    /// Flips the bits of `value`, and returns what was there.
    atom fn fetch_xor(value) -> old for FetchXor { u32 reg32 "xor.b32", u64 reg64 "xor.b64" }
    /// Stores `value`, and returns what was there.
    atom fn exchange(value) -> old for Exchange { u32 reg32 "exch.b32", u64 reg64 "exch.b64" }
    /// Stores `value` if `expected` is there, and returns what was there.
    atom fn compare_and_swap(expected, value) -> old for CompareAndSwap { u32 reg32 "cas.b32", u64 reg64 "cas.b64" }
    /// Adds `value`, without waiting for the result.
    red fn add(value) -> () for Add {
        u32 reg32 "add.u32", i32 reg32 "add.s32", u64 reg64 "add.u64", f32 reg32 "add.f32", f64 reg64 "add.f64"
    }
    /// Lowers it to `value` if that is less, without waiting for the result.
    red fn min(value) -> () for Min { u32 reg32 "min.u32", i32 reg32 "min.s32", u64 reg64 "min.u64" }
    /// Clears the bits that `value` lacks, without waiting for the result.
    red fn and(value) -> () for And { u32 reg32 "and.b32", u64 reg64 "and.b64" }
    /// Sets the bits of `value`, without waiting for the result.
    red fn or(value) -> () for Or { u32 reg32 "or.b32", u64 reg64 "or.b64" }
}
