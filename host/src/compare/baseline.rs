//! Holds a run to a baseline.

use std::path::Path;

use super::rules::Terms;
use super::{Card, Finding, Tolerance, Verdict};
use crate::error::require;
use crate::report::text::printable;
use crate::report::{self, Check, Report, references};
use crate::{Error, Result};

/// The runs that others are held to.
#[derive(Clone, Debug)]
pub struct Baseline {
    cards: Vec<Card>,
    /// Whether the user chose it, and so may mean it for a card of another model.
    chosen: bool,
}

impl Baseline {
    /// The name of its check in a run's verdict.
    pub const CHECK: &str = "baseline";

    /// A saved report, or the shipped reference of that name.
    pub fn read(source: &Path) -> Result<Self> {
        require!(!source.is_dir(), "a baseline is one report, and {} is a folder", source.display());
        Self::new(Card::all_of(&references::load(source)?, &source.to_string_lossy()))
    }

    /// These runs, which must be whole.
    pub fn new(cards: Vec<Card>) -> Result<Self> {
        for card @ Card { identity, partial, .. } in &cards {
            require!(!partial, "{identity} is a partial run, so it cannot be a baseline");
            if let Some(reason) = card.lack_of_evidence() {
                return Err(Error::Input(format!("{identity} cannot be a baseline. {reason}")));
            }
        }
        Ok(Self { cards, chosen: true })
    }

    /// The shipped references, each for its own model of card.
    pub fn shipped() -> Self {
        let cards =
            references::all().zip(references::names()).flat_map(|(report, name)| Card::all_of(&report, name));
        Self { cards: cards.collect(), chosen: false }
    }

    /// Its runs.
    pub fn cards(&self) -> &[Card] {
        &self.cards
    }

    /// What a fleet's heading calls it.
    pub(super) fn name(&self) -> String {
        match self.cards.first().filter(|_| self.chosen) {
            Some(card) => format!("the baseline {}", printable(&card.identity.source)).trim_end().into(),
            None => "the reference for its model".into(),
        }
    }

    /// Holds a card to the baseline's run of the same card, or else to one of the same model, in the same
    /// slot if there is one.
    pub fn check(&self, card: &Card, tolerance: Tolerance) -> Result<Verdict> {
        let own = &card.identity;
        let same_card = self.cards.iter().find(|other| own.uuid.is_some() && other.identity.uuid == own.uuid);
        let siblings = self.cards.iter().filter(|other| other.identity.model == own.model);
        let same_model = siblings.min_by_key(|other| other.slot != card.slot);
        let only = self.cards.first().filter(|_| self.chosen && self.cards.len() == 1);
        let baseline = same_card.or(same_model).or(only).ok_or_else(|| {
            let place = if self.chosen { "the baseline has no run" } else { "no reference ships" };
            Error::Input(format!("{place} for {}: give --check a saved run of a healthy one", own.kind()))
        })?;
        own.require_comparable(&baseline.identity)?;
        require!(
            own.model == baseline.identity.model || !(own.is_slice() || baseline.identity.is_slice()),
            "a MIG slice can be held only to a slice of its own kind, and {} is no match for {}",
            baseline.identity.kind(),
            own.kind()
        );
        let same_model = baseline.identity.model == own.model;
        let terms = Terms { tolerance, same_model, saved_by_0_2: card.saved_by_0_2 || baseline.saved_by_0_2 };
        let expected =
            baseline.entries.iter().filter(|it| !it.label.is_of_a_pair || baseline.slot == card.slot);
        // A whole map is asked for everything.
        let was_asked = card.asked.is_empty() || card.asked == baseline.asked;
        let mut verdict = Verdict::of(card, baseline.identity.to_string(), expected, |_| was_asked, terms);
        if !was_asked {
            verdict.notes.push(format!("Only what `{}` measures was checked.", card.asked));
        }
        if !same_model {
            verdict.notes.push(format!("The baseline is of another model: {}.", baseline.identity.kind()));
        }
        verdict.notes.extend(card.other_settings(baseline));
        Ok(verdict)
    }

    /// Checks each run of a report, and records that in the run's verdict. A run that the baseline does
    /// not suit gets a finding that says so, and the first of those is also the error.
    pub fn judge(&self, report: &mut Report, tolerance: Tolerance) -> Result<()> {
        let mut outcome = Ok(());
        // The check of an earlier call is about to be replaced.
        for verdict in report.runs.iter_mut().filter_map(|run| run.verdict.as_mut()) {
            verdict.checks.shift_remove(Self::CHECK);
        }
        for (card, run) in Card::all_of(report, "").iter().zip(&mut report.runs) {
            let check = match self.check(card, tolerance) {
                Ok(mut verdict) => {
                    verdict.findings.retain(|finding| !matches!(finding, Finding::Recorded { .. }));
                    verdict.in_words()
                }
                Err(error) => {
                    outcome = outcome.and(Err(error));
                    let finding =
                        report::Finding::new("not_judged", "The baseline has no run that suits it.");
                    Check { findings: vec![finding], ..Check::default() }
                }
            };
            run.add_check(Self::CHECK, check);
        }
        outcome
    }
}
