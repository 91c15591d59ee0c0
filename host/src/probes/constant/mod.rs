//! The constant caches: their geometry, who shares them, and their bandwidth.

pub mod bandwidth;
pub(super) mod caches;
pub mod latency;
pub mod placement;
pub(super) mod sharing;
pub(super) mod ways;
