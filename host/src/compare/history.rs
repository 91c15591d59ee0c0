//! When a card's facts changed, from its dated runs.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::entry::Entry;
use super::rules::Terms;
use super::{Card, Finding, Identity, Tolerance};

/// What a run shows to have changed since an earlier run of the same card.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The first run with the new values.
    pub card: Identity,
    /// The time of the last run with the old ones.
    pub after: Timestamp,
    /// Each new value against the old.
    pub findings: Vec<Finding>,
    /// A new driver or VBIOS between the two.
    pub notes: Vec<String>,
}

/// The changes among one card's runs, oldest first.
///
/// A value is held to the one at the last change, and not to the last run's, so that a slow drift shows too.
pub fn changes(runs: &[&Card], tolerance: Tolerance) -> Vec<Change> {
    let mut dated: Vec<(Timestamp, &Card)> =
        runs.iter().filter_map(|&run| Some((run.identity.time?, run))).collect();
    if dated.len() < 2 {
        return Vec::new();
    }
    dated.sort_by_key(|&(time, _)| time);
    // For each request and fact: the value at its last change, and the last run that had the fact.
    let mut known: HashMap<_, (&Entry, (Timestamp, &Card))> = HashMap::new();
    let mut changes: Vec<Change> = Vec::new();
    let terms = Terms { tolerance, same_model: true, saved_by_0_2: false };
    for now @ (_, run) in dated {
        let first_of_run = changes.len();
        for entry in &run.entries {
            let (level, last) =
                known.entry((run.asked, entry.label.id, entry.label.unit)).or_insert((entry, now));
            let (after, earlier) = std::mem::replace(last, now);
            let Some(finding) = Finding::between(entry, level, terms) else { continue };
            *level = entry;
            match changes[first_of_run..].iter_mut().find(|change| change.after == after) {
                Some(change) => change.findings.push(finding),
                None => changes.push(Change {
                    card: run.identity.clone(),
                    after,
                    findings: vec![finding],
                    notes: run.other_software(earlier),
                }),
            }
        }
    }
    changes
}

impl Change {
    /// The card, and between which times it changed.
    pub fn title(&self) -> String {
        let Identity { time, .. } = &self.card;
        let place = Identity { time: None, ..self.card.clone() }.place();
        format!("{place}, between {} and {}", self.after, time.unwrap_or(self.after))
    }

    /// The kind and the text of each finding and note.
    pub fn rows(&self) -> Vec<[String; 2]> {
        let findings = self.findings.iter().map(Finding::in_words).map(|it| [it.kind, it.message]);
        findings.chain(self.notes.iter().map(|note| ["note".into(), note.clone()])).collect()
    }
}
