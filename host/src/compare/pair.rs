//! Two runs: what differs beyond their ranges, and which is better.

use std::fmt;

use indexmap::IndexSet;
use serde::Serialize;

use super::entry::Entry;
use super::{Card, Identity, Reading};
use crate::Result;
use crate::report::terminal::table::{columns, figures, paragraph};

/// A fact whose two ranges have nothing in common, or that has a value in one run only.
#[derive(Clone, Debug, Serialize)]
struct Difference {
    fact: String,
    a: Option<Reading>,
    b: Option<Reading>,
    /// How many percent B is above A, if the fact is an amount.
    change: Option<f64>,
    /// `A` or `B`, if the fact has a better direction.
    better: Option<char>,
    /// Each side's value, or why it has none.
    #[serde(skip)]
    shown: [String; 2],
}

/// The differences between two runs.
#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    a: Identity,
    b: Identity,
    /// How many facts agree within their ranges.
    agreeing: usize,
    differences: Vec<Difference>,
    notes: Vec<String>,
}

impl Pair {
    /// Compares two runs, unless only one of them is simulated.
    pub fn new(a: &Card, b: &Card) -> Result<Self> {
        a.identity.require_comparable(&b.identity)?;
        let ids: IndexSet<&str> = a.entries.iter().chain(&b.entries).map(|entry| entry.label.id).collect();
        let differences: Vec<_> = ids.iter().filter_map(|id| difference(id, a, b)).collect();

        let mut notes = a.other_settings(b);
        for (name, card) in [('A', a), ('B', b)] {
            notes.extend(card.partial.then(|| format!("{name} was interrupted, so it is partial.")));
        }
        notes.extend(a.other_groups(b));
        let is_one_card = a.identity.uuid.is_some() && a.identity.uuid == b.identity.uuid;
        if let Some((a, b)) =
            a.identity.time.zip(b.identity.time).filter(|_| is_one_card && !differences.is_empty())
        {
            notes.push(format!("Both are of one card, so it changed between {} and {}.", a.min(b), a.max(b)));
        }
        let agreeing = ids.len() - differences.len();
        Ok(Self { a: a.identity.clone(), b: b.identity.clone(), agreeing, differences, notes })
    }
}

fn difference(id: &str, first: &Card, second: &Card) -> Option<Difference> {
    let [a, b] = [first, second].map(|card| card.entry(id).map(Entry::reading));
    let both = a.zip(b).filter(|(a, b)| a.unit == b.unit);
    // A fact with no range differs in some far digit on every run.
    if both.is_some_and(|(a, b)| a.overlaps(&b) || a.to_string() == b.to_string()) {
        return None;
    }
    let is_an_amount = first.entry(id).is_some_and(|entry| entry.label.is_an_amount());
    let change =
        both.filter(|_| is_an_amount).map(|(a, b)| b.change_from(&a)).filter(|change| change.is_finite());
    let gain = both.and_then(|(a, b)| Some((b.value - a.value) * first.entry(id)?.label.rule.direction()?));
    let absence = |card: &Card| card.gap(id).map_or("missing".into(), |gap| gap.label.status.to_string());
    let shown =
        [(a, first), (b, second)].map(|(it, card)| it.map_or_else(|| absence(card), |it| it.to_string()));
    Some(Difference {
        fact: id.into(),
        a,
        b,
        change,
        better: gain.map(|gain| if gain > 0.0 { 'B' } else { 'A' }),
        shown,
    })
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "A: {}\nB: {}\n", self.a, self.b)?;
        let row = |Difference { fact, change, better, shown: [a, b], .. }: &Difference| {
            let change = change.map(|change| format!("{change:+.1}%"));
            [
                fact.clone(),
                a.clone(),
                b.clone(),
                change.unwrap_or_default(),
                better.map(String::from).unwrap_or_default(),
            ]
        };
        if !self.differences.is_empty() {
            let heading = ["", "A", "B", "B - A", "Better"].map(String::from);
            let rows = [heading].into_iter().chain(self.differences.iter().map(row));
            writeln!(f, "{}\n", figures(rows, |column| column > 0))?;
        }
        let wins =
            |side| self.differences.iter().filter(|difference| difference.better == Some(side)).count();
        let tally = match self.differences.len() {
            0 => "None differs.".into(),
            count => format!("Of the other {count}, A is better in {} and B in {}.", wins('A'), wins('B')),
        };
        writeln!(
            f,
            "{}",
            paragraph(format!("Facts that agree within their ranges: {}. {tally}", self.agreeing))
        )?;
        if !self.notes.is_empty() {
            writeln!(f, "{}", columns(self.notes.iter().map(|note| ["note:".into(), note.clone()])))?;
        }
        Ok(())
    }
}
