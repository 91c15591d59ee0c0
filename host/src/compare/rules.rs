//! How much worse than its baseline a value may be.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::catalogue::{Better, Rule};

/// How many percent worse than its baseline a value may be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tolerance(f64);

impl Tolerance {
    /// The number of percent.
    pub fn percent(self) -> f64 {
        self.0
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self(5.0)
    }
}

/// The terms on which a run is held to a baseline.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub tolerance: Tolerance,
    /// Whether both are of one model of card.
    pub same_model: bool,
    /// Whether either was saved by 0.2.0 or earlier, which read from one SM what is now the median over SMs.
    pub saved_by_0_2: bool,
}

impl Terms {
    /// The percent that applies to a fact with this rule.
    pub fn percent(self, rule: Rule) -> f64 {
        let allowance = rule.one_sm_allowance.filter(|_| self.saved_by_0_2).or(rule.allowance);
        allowance.map_or(0.0, |allowance| self.tolerance.0 + allowance)
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.trim().trim_end_matches('%').trim().parse().ok();
        let percent = percent.filter(|percent| (0.0..100.0).contains(percent));
        percent.map(Self).ok_or("write a percentage from 0 to below 100, like 5 or 2.5%")
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

impl Rule {
    /// 1 if more is better, -1 if less is, and `None` if neither.
    pub fn direction(self) -> Option<f64> {
        match self.better {
            Better::Higher => Some(1.0),
            Better::Lower => Some(-1.0),
            Better::Same | Better::Neither => None,
        }
    }
}
