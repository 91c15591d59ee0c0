//! Kernels that look for faults: in the memory, and in each SM's arithmetic.

pub mod arithmetic;
pub mod memory;
