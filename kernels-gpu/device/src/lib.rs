//! What a Rust kernel needs of an NVIDIA GPU. Names are cuda_std's where it has them.
//!
//! A crate of kernels is compiled twice. `cargo warpscope build` makes PTX of it. The host program
//! depends on it as on any other crate, and gets each kernel's [`Entry`] and the types of its
//! parameters. Everything here can be named on the host, and what needs a GPU panics there.
//!
//! ```
//! use warpscope_device::prelude::*;
//!
//! kernel! {
//!     /// y = a·x + y. Launch a thread for each of the `len` elements.
//!     SAXPY = fn saxpy(a: f32, x: Address<f32>, y: Address<f32>, len: u64) {
//!         let index = thread::index_1d();
//!         if index < len {
//!             y.write(index, a.mul_add(x.read(index), y.read(index)));
//!         }
//!     }
//! }
//! assert_eq!(SAXPY.name, "saxpy");
//! ```

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(allow_internal_unstable, asm_experimental_arch, stdarch_nvptx))]
#![cfg_attr(
    target_arch = "nvptx64",
    expect(internal_features, reason = "users' crates then need no feature")
)]
// On the host, every function that needs a GPU ends at its first instruction.
#![cfg_attr(not(target_arch = "nvptx64"), allow(unreachable_code, unused_variables, unused_unsafe))]

/// Inline PTX. It is `pure` only where it says so: LLVM neither merges nor drops any other.
macro_rules! ptx {
    ($($arguments:tt)*) => {{
        #[cfg(target_arch = "nvptx64")]
        core::arch::asm!($($arguments)*);
        #[cfg(not(target_arch = "nvptx64"))]
        $crate::private::needs_a_gpu();
    }};
}

/// Reads a special register such as `%smid`.
macro_rules! special_register {
    ($class:ident, $instruction:literal, $($option:ident),*) => {{
        let value;
        // SAFETY: reading a special register changes nothing.
        unsafe { ptx!($instruction, out($class) value, options($($option),*)) };
        value
    }};
}

mod address;
#[cfg(any(target_feature = "sm_80", not(target_arch = "nvptx64")))]
pub mod async_copy;
pub mod atomic;
#[cfg(any(all(target_feature = "sm_90", target_feature = "ptx80"), not(target_arch = "nvptx64")))]
pub mod bulk;
pub mod clock;
#[cfg(any(target_feature = "sm_90", not(target_arch = "nvptx64")))]
pub mod cluster;
mod constant_memory;
mod entry;
mod float;
pub mod load;
mod pieces;
#[doc(hidden)]
pub mod private;
pub mod reduce;
pub mod shared;
pub mod signal;
pub mod stream;
pub mod thread;
pub mod warp;

pub use address::Address;
pub use bytemuck;
pub use constant_memory::Constant;
pub use entry::{Entry, Field, Params};
pub use float::GpuFloat;
pub use shared::Shared;

/// What most kernels need.
pub mod prelude {
    pub use crate::{
        Address, GpuFloat, Shared, atomic, clock, constant, kernel, load, shared, shared_array, thread, warp,
    };
}

#[cfg(all(target_arch = "nvptx64", feature = "panic-handler"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the launch with an error that the host sees.
    unsafe { core::arch::nvptx::trap() }
}
