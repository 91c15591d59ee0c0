//! Maps an NVIDIA GPU's memory system, with kernels written in Rust.
//!
//! Data flows one way. A [probe](probes) plans [experiments](experiment), the [GPU](gpu) or a
//! [model] runs them, [analysis] turns their samples into numbers, and the probe puts those in a
//! [report], as facts of the [catalogue]. [`measure`] does all of that in one call for each command.

#![deny(unsafe_code)]

pub mod analysis;
#[cfg(feature = "criterion")]
pub mod bench;
pub mod catalogue;
pub mod compare;
mod error;
pub mod experiment;
#[allow(unsafe_code)]
pub mod gpu;
mod interrupt;
mod journal;
pub mod measure;
pub mod model;
pub mod probes;
pub mod report;
mod room;
pub mod transform;
pub mod units;

#[cfg(feature = "criterion")]
pub use criterion;
pub use error::{Error, Result};
pub use interrupt::Interrupt;
use interrupt::is_interrupted;
pub use {cust, glam};
