//! Pure functions on numbers. Nothing here knows about a GPU.

mod stats;

pub use stats::{Center, Stats, median, quantile};
