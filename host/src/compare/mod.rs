//! Runs side by side: two of them, one against a baseline, or a fleet against its medians.

mod card;
mod check;
mod fleet;
mod pair;
mod rules;

pub use card::{Card, Identity, Reading, read_cards};
pub use check::{Baseline, Finding, Verdict};
pub use fleet::Fleet;
pub use pair::Pair;
pub use rules::Tolerance;
