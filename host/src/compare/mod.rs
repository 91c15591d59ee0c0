//! Runs side by side: two of them, one against a baseline, or a fleet against its medians.

mod baseline;
mod card;
mod entry;
mod fleet;
mod history;
pub mod hosts;
mod medians;
mod page;
mod pair;
mod rules;
mod slow_sms;
mod sources;
mod verdict;

pub use baseline::Baseline;
pub use card::{Card, Identity};
pub use entry::Reading;
pub use fleet::Fleet;
pub use pair::Pair;
pub use rules::Tolerance;
pub use sources::{LeftOut, Runs, is_derived_output};
pub use verdict::{Finding, Verdict};
