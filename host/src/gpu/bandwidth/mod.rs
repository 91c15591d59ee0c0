//! Runs the bandwidth kernels and the copy engines, and checks what they moved.

mod affinity;
mod copier;
mod lane;
mod memory;
mod noise;
mod shares;
mod streamer;
mod sweep;
mod transfer;
mod walker;

pub use affinity::Affinity;
pub use copier::Copier;
pub use shares::ShareReader;
pub use streamer::{Streamer, Timing};
pub use sweep::{Operation, Sweep};
pub use transfer::{CopyPlan, Engine, Place, Transfer};

/// The bytes in a quad, which is what a thread moves in one access.
const QUAD: u64 = size_of::<glam::UVec4>() as u64;
