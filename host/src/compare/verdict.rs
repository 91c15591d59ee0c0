//! Holds one run to the values that it should have.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::entry::{Entry, Label, Reading};
use super::rules::Terms;
use super::{Card, Identity, Tolerance, slow_sms};
use crate::catalogue::{Better, device};
use crate::report::terminal::verdict as terminal;
use crate::report::{self, Check, Status, Unit, text};

const OLD_BASELINE: &str = "The baseline is by 0.2.0 or earlier, which read some latencies from one SM, so those get \
                            wide allowances. Save it again for a closer check.";

/// A way in which a run departs from its baseline.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence covers its fields")]
pub enum Finding {
    /// The run was interrupted.
    Partial,
    /// Too few of its facts have a value, or one to be held to.
    TooLittleEvidence { reason: String },
    /// A fact's experiment went wrong.
    Failed { fact: &'static str, reason: &'static str },
    /// The baseline has a value for a fact, and the run has none in that unit.
    Missing { fact: &'static str, reason: String },
    /// A value is worse than the baseline's by more than the tolerance.
    Worse { fact: &'static str, run: Reading, baseline: Reading },
    /// A value that is part of the chip's design is not the baseline's, though both are of one model.
    Different { fact: &'static str, run: Reading, baseline: Reading },
    /// In one measure of a fact that is a median over SMs, an SM is far slower than that median.
    SlowSm { fact: &'static str, measure: &'static str, sm: u32, cycles: f64, median: f64 },
    /// The run's own verdict has this finding, from a check that needs no baseline.
    Recorded { finding: report::Finding },
    /// A value is better by more than the tolerance. This is no shortfall.
    Better { fact: &'static str, run: Reading, baseline: Reading },
}

impl Finding {
    /// How a value departs from its baseline's, which has the same unit, if it does.
    pub(super) fn between(own: &Entry, expected: &Entry, terms: Terms) -> Option<Self> {
        let (&Label { id: fact, rule, .. }, run, baseline) = (own.label, own.judged(), expected.judged());
        if rule.better == Better::Same && terms.same_model && run.value != baseline.value {
            return Some(Self::Different { fact, run, baseline });
        }
        let gain = run.change_from(&baseline) * rule.direction()?;
        // The range of a size is its search's resolution. That of a speed is spread, which excuses nothing.
        let unresolved = run.unit == Unit::Bytes && run.overlaps(&baseline);
        (gain.abs() > terms.percent(rule) + 1e-9 && !unresolved).then_some(if gain < 0.0 {
            Self::Worse { fact, run, baseline }
        } else {
            Self::Better { fact, run, baseline }
        })
    }

    /// Whether it fails the run.
    pub fn is_shortfall(&self) -> bool {
        !matches!(self, Self::Better { .. })
    }

    /// As a report keeps it.
    pub fn in_words(&self) -> report::Finding {
        let new = report::Finding::new;
        let changed = |kind, fact: &str, run: &Reading, baseline: &Reading| {
            // A part of the design is the same or it is not, and a flag or a mask has no percentage.
            let change = if matches!(self, Self::Different { .. }) {
                String::new()
            } else {
                format!(" ({:+.1}%)", run.change_from(baseline))
            };
            new(kind, format!("{fact} is {run} against {baseline}{change}")).about(fact)
        };
        match self {
            Self::Partial => new("partial", text::PARTIAL.into()),
            Self::TooLittleEvidence { reason } => new("too_little_evidence", format!("{reason}.")),
            Self::Failed { fact, reason } => new("failed", format!("{fact}: {reason}")).about(fact),
            Self::Missing { fact, reason } => new("missing", format!("{fact}: {reason}")).about(fact),
            Self::Worse { fact, run, baseline } => changed("worse", fact, run, baseline),
            Self::Different { fact, run, baseline } => changed("different", fact, run, baseline),
            Self::Better { fact, run, baseline } => changed("better", fact, run, baseline),
            Self::SlowSm { fact, measure, sm, cycles, median } => {
                let message = format!(
                    "SM {sm} takes {cycles:.0} cycles, and the card's median is {median:.0} ({fact}_by_sm, {measure})."
                );
                new("slow_sm", message)
                    .about(fact)
                    .with_remedy("If a second run names it too, replace the card.")
            }
            Self::Recorded { finding } => finding.clone(),
        }
    }
}

/// How one run fared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The run.
    pub card: Identity,
    /// What it was held to.
    pub baseline: String,
    /// By how much a value could be worse.
    pub tolerance: Tolerance,
    /// Whether it has no shortfall.
    pub passed: bool,
    /// Its shortfalls, and where it is better.
    pub findings: Vec<Finding>,
    /// The run's warnings, what was not checked, and differences in how the two runs were made.
    pub notes: Vec<String>,
}

impl Verdict {
    /// Holds a card to the `expected` values. A fact that it does not even list counts only if it `was_asked`.
    pub(super) fn of<'a>(
        card: &Card,
        baseline: String,
        expected: impl Iterator<Item = &'a Entry>,
        was_asked: impl Fn(&Label) -> bool,
        terms: Terms,
    ) -> Self {
        let entries: HashMap<&str, &Entry> = card.entries.iter().map(|it| (it.label.id, it)).collect();
        let mut findings = own_findings(card, terms);
        let mut notes: Vec<String> = card.troubles.iter().map(|&trouble| trouble.into()).collect();
        let (mut has_compared, mut has_passed_over, mut has_wide_allowance) = (false, false, false);
        for expected in expected {
            let fact = expected.label.id;
            let missing = |reason| Some(Finding::Missing { fact, reason });
            let finding = match entries.get(fact).ok_or_else(|| card.gap(fact)) {
                Ok(own) if own.label.unit == expected.label.unit => {
                    // Every map has the clock, whatever it was asked for.
                    has_compared |= fact != device::CLOCK.id;
                    has_wide_allowance |= terms.saved_by_0_2 && own.label.rule.one_sm_allowance.is_some();
                    Finding::between(own, expected, terms)
                }
                Ok(own) => {
                    missing(format!("{} cannot be compared with {}", own.reading(), expected.reading()))
                }
                Err(Some(gap)) if gap.label.status == Status::Failed => None,
                // A container may have no NVML, which is no fault of the card.
                Err(Some(gap))
                    if (gap.label.status, expected.label.status) == (Status::Skipped, Status::Queried) =>
                {
                    notes.push(format!("{fact} was not checked: {}.", gap.reason));
                    None
                }
                Err(Some(gap)) => missing(format!("{} ({})", gap.label.status, gap.reason)),
                Err(None) if was_asked(expected.label) && card.saved_by_0_2 => {
                    missing("not in the run, which 0.2.0 or an earlier release saved".into())
                }
                Err(None) if was_asked(expected.label) => missing("not in the run".into()),
                Err(None) => {
                    has_passed_over = true;
                    None
                }
            };
            findings.extend(finding);
        }
        if has_wide_allowance && !card.saved_by_0_2 {
            notes.push(OLD_BASELINE.into());
        }
        if has_passed_over && !has_compared && !findings.iter().any(Finding::is_shortfall) {
            let reason = "The baseline has none of the facts that the run was asked for".into();
            findings.push(Finding::TooLittleEvidence { reason });
        }
        let passed = !findings.iter().any(Finding::is_shortfall);
        Self { card: card.identity.clone(), baseline, tolerance: terms.tolerance, passed, findings, notes }
    }

    /// As a report keeps it.
    pub fn in_words(&self) -> Check {
        let words = |shortfalls| {
            self.findings.iter().filter(move |it| it.is_shortfall() == shortfalls).map(Finding::in_words)
        };
        let notes = self.notes.iter().map(|note| report::Finding::new("note", note));
        Check {
            against: Some(self.baseline.clone()),
            tolerance: Some(self.tolerance.percent()),
            findings: words(true).collect(),
            remarks: words(false).chain(notes).collect(),
        }
    }
}

/// What is wrong with a run, whatever it is held to.
fn own_findings(card: &Card, terms: Terms) -> Vec<Finding> {
    let mut findings = Vec::from_iter(card.partial.then_some(Finding::Partial));
    let failed = card.gaps.iter().filter(|gap| gap.label.status == Status::Failed);
    findings.extend(failed.map(|gap| Finding::Failed { fact: gap.label.id, reason: gap.reason }));
    if findings.is_empty() {
        findings.extend(card.lack_of_evidence().map(|reason| Finding::TooLittleEvidence { reason }));
    }
    for slow in
        card.slow_sms.iter().filter(|slow| slow.excess() > slow_sms::ALLOWANCE + terms.tolerance.percent())
    {
        let slow_sms::SlowSm { fact, measure, sm, cycles, median } = *slow;
        findings.push(Finding::SlowSm { fact, measure, sm, cycles, median });
    }
    findings.extend(card.recorded.iter().map(|finding| Finding::Recorded { finding: finding.clone() }));
    findings
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = terminal::heading(self.passed, &self.card.to_string());
        writeln!(f, "{heading}\n{}", terminal::check(&self.in_words()))
    }
}
