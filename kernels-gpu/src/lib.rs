//! warpscope's GPU kernels.
//!
//! This crate is compiled twice. For `nvptx64` it becomes the PTX in `host/ptx`. For the host it
//! leaves out the kernel bodies, and what remains is what both sides must
//! agree on: each kernel's [`Entry`], its parameters, and the arithmetic that the CPU repeats to check it.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]
#![cfg_attr(all(target_arch = "nvptx64", feature = "specimens"), feature(abi_ptx))]
// The other modules have no use for what the main one's kernels are made of.
#![cfg_attr(
    any(
        feature = "bulk",
        feature = "clusters",
        feature = "filler",
        feature = "health",
        feature = "specimens"
    ),
    allow(dead_code, unused_imports)
)]

#[macro_use]
mod entry;

pub mod bandwidth;
pub mod chase;
pub mod constant;
pub mod harness;
pub mod hash;
pub mod health;
pub mod listen;
pub mod relay;
pub mod shares;
#[cfg(all(target_arch = "nvptx64", feature = "specimens"))]
pub mod specimens;
pub mod transform;
pub mod waits;

pub use entry::{Entry, Module};
pub use warpscope_device::{self as device, Address};

// Loops keep the shape that they were written in. ptxas would unroll the timed ones its own way.
#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".pragma \"nounroll\";");
