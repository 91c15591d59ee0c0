//! Every fact that warpscope records, declared once.
//!
//! Probes record and read facts through these declarations, so a misspelt id does not compile. Checks,
//! renderers and `warpscope explain` look a saved id up here. One that is not declared, as from a later
//! version or from a probe of your own, is still shown, and is judged by its unit.

pub mod chase;
pub mod constant;
mod declaration;
pub mod device;
pub mod dram;
pub mod fetches;
pub mod health;
mod kinds;
pub mod l1;
pub mod l2;
pub mod link;
pub mod shared;
pub mod topics;
pub mod transform;
pub mod waits;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use declaration::{Better, Declaration, Drawn, Id, InSummary, Rule, SummaryColumn, SummaryLine};
pub use kinds::CacheFacts;
pub use topics::Topic;

use crate::report::Unit;

/// Every declaration.
pub fn all() -> impl Iterator<Item = &'static Declaration> {
    [
        shared::ALL,
        l1::ALL,
        l2::ALL,
        dram::ALL,
        constant::ALL,
        fetches::ALL,
        waits::ALL,
        link::ALL,
        transform::ALL,
        chase::ALL,
        health::ALL,
        device::ALL,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// The declaration of the fact with this id. One of its own comes before a family's.
pub fn find(id: &str) -> Option<&'static Declaration> {
    static BY_ID: LazyLock<HashMap<&str, &Declaration>> =
        LazyLock::new(|| all().map(|fact| (fact.id, fact)).collect());
    BY_ID.get(id).copied().or_else(|| all().find(|family| family.covers(id)))
}

/// How a comparison judges the fact with this id and unit.
pub fn rule(id: &str, unit: Unit) -> Rule {
    find(id).filter(|fact| fact.unit == unit).map_or_else(|| rule_of_unit(unit), |fact| fact.rule)
}

fn rule_of_unit(unit: Unit) -> Rule {
    match unit {
        Unit::Bytes
        | Unit::GigabytesPerSecond
        | Unit::Gigaops
        | Unit::Gigaflops
        | Unit::BytesPerCycle
        | Unit::Megahertz => Rule::HIGHER,
        Unit::Cycles | Unit::Nanoseconds | Unit::Microseconds => Rule::LOWER,
        Unit::None | Unit::Percent | Unit::Mask | Unit::Watts | Unit::Celsius | Unit::Other(_) => {
            Rule::NEITHER
        }
    }
}
