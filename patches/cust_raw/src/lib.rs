//! Gives cust driver bindings that load libcuda on first use, so that a binary starts without it.

pub use cudarc::driver::sys::*;
