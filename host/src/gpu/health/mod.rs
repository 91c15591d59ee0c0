//! What `warpscope health` runs on a GPU, and asks NVML about it.

mod calculator;
mod memory;
mod records;

pub use calculator::{Calculator, SmScore};
pub use kernels_gpu::health::arithmetic::Work;
pub use memory::{MemoryFaults, MemoryTest};
pub use records::{Record, XidWatch};
