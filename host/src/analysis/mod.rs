//! Pure functions on numbers. Nothing here knows about a GPU.

pub mod banks;
pub mod census;
pub mod groups;
mod hits;
mod laps;
pub mod reuse;
pub mod search;
mod stats;
pub mod steps;

pub use hits::{Hits, MEDIAN_NOISE, OUTLYING, Threshold};
pub use laps::{Laps, share_above, typical};
pub use stats::{Center, Stats, median, quantile, trimmed_mean};
