//! Pure functions on numbers. Nothing here knows about a GPU.

pub mod banks;
pub mod groups;
mod laps;
pub mod search;
mod stats;
pub mod steps;

pub use laps::{Laps, granularity, share_above, typical};
pub use stats::{Center, Stats, median, quantile};
