//! Keeps cust's build script from looking for the CUDA toolkit.

/// Adds nothing to the link line: the driver is loaded at run time.
pub fn include_cuda() {}
