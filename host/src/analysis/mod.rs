//! Pure functions on numbers. Nothing here knows about a GPU.

pub mod banks;
pub(crate) mod census;
pub mod groups;
mod hits;
mod laps;
pub(crate) mod reuse;
pub(crate) mod search;
mod stats;
pub mod steps;

pub use hits::{Hits, Threshold};
pub(crate) use hits::{MEDIAN_NOISE, OUTLYING};
pub(crate) use laps::share_above;
pub use laps::{Laps, typical};
pub(crate) use stats::trimmed_mean;
pub use stats::{Center, Stats, median, quantile};
