//! A fact as a comparison keeps it: three numbers, and a label that all cards share.

use std::collections::HashMap;
use std::fmt;
use std::sync::{LazyLock, Mutex};

use internment::Intern;
use serde::Serialize;

use crate::catalogue::{self, Better, Rule, link};
use crate::report::text::{self, quantity};
use crate::report::{Fact, Status, Unit};

/// The one copy of a text that many cards have. It is kept until the process ends.
pub fn shared(text: &str) -> &'static str {
    Intern::<str>::from(text).as_ref()
}

/// A value, and the range that its samples allow.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Reading {
    /// The value.
    pub value: f64,
    /// Its unit.
    pub unit: Unit,
    /// The low end of the range.
    pub low: f64,
    /// The high end.
    pub high: f64,
}

impl Reading {
    /// Whether the two ranges have a value in common, but for rounding.
    pub fn overlaps(&self, other: &Self) -> bool {
        let gap = self.low.max(other.low) - self.high.min(other.high);
        self.unit == other.unit && gap <= 1e-9 * self.value.abs()
    }

    /// How many percent it is above a baseline. Any change from zero is infinite.
    pub fn change_from(&self, baseline: &Self) -> f64 {
        if self.value == baseline.value {
            0.0
        } else {
            100.0 * (self.value - baseline.value) / baseline.value.abs()
        }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&quantity(self.value, self.unit))
    }
}

/// All that is the same wherever a fact has this id, unit and status.
#[derive(Debug)]
pub struct Label {
    pub id: &'static str,
    pub unit: Unit,
    pub status: Status,
    pub rule: Rule,
    /// Whether its best sample is judged in place of its value.
    pub by_best_sample: bool,
    /// Whether it is about the way from one GPU to another, and so depends on the places of both.
    pub is_of_a_pair: bool,
    /// Whether most cards leave it unknown.
    pub often_hidden: bool,
}

impl Label {
    /// Whether a change in it can be put in percent. A flag, a mask, an index or a part of the design is the
    /// same or it is not.
    pub fn is_an_amount(&self) -> bool {
        match (self.rule.better, self.unit) {
            (Better::Same, _) | (Better::Neither, Unit::None | Unit::Mask) => false,
            (Better::Higher | Better::Lower | Better::Neither, _) => true,
        }
    }

    fn of(id: &str, fact: &Fact) -> &'static Self {
        type Key = (&'static str, Unit, Status);
        static LABELS: LazyLock<Mutex<HashMap<Key, &Label>>> = LazyLock::new(Mutex::default);
        let key @ (id, unit, status) = (shared(id), text::unit(fact), fact.status);
        LABELS.lock().expect("making a label cannot panic").entry(key).or_insert_with(|| {
            let declared = catalogue::find(id);
            Box::leak(Box::new(Self {
                id,
                unit,
                status,
                rule: catalogue::rule(id, unit),
                by_best_sample: declared.is_some_and(link::is_judged_by_best_sample),
                is_of_a_pair: declared.is_some_and(link::is_of_a_pair),
                often_hidden: declared.is_some_and(|fact| fact.often_hidden),
            }))
        })
    }
}

/// A fact that has a value.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub label: &'static Label,
    value: f64,
    low: f64,
    high: f64,
}

impl Entry {
    pub fn of(id: &str, fact: &Fact) -> Option<Self> {
        let value = fact.value?.0;
        let range = fact.low.zip(fact.high).map(|(low, high)| (low.0, high.0));
        // A range that leaves out its own value cannot vouch for it.
        let (low, high) =
            range.filter(|&(low, high)| (low..=high).contains(&value)).unwrap_or((value, value));
        Some(Self { label: Label::of(id, fact), value, low, high })
    }

    /// As the report has it.
    pub fn reading(&self) -> Reading {
        Reading { value: self.value, unit: self.label.unit, low: self.low, high: self.high }
    }

    /// As a check takes it.
    pub fn judged(&self) -> Reading {
        Reading { value: if self.label.by_best_sample { self.high } else { self.value }, ..self.reading() }
    }
}

/// A fact that has none.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub label: &'static Label,
    pub reason: &'static str,
}

impl Gap {
    pub fn of(id: &str, fact: &Fact) -> Option<Self> {
        fact.value.is_none().then(|| Self { label: Label::of(id, fact), reason: shared(&text::note(fact)) })
    }

    /// Whether it is unknown, where a quiet card would have given a value.
    pub fn is_a_doubt(&self) -> bool {
        self.label.status == Status::Unknown && !self.label.often_hidden
    }
}
