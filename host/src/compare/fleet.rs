//! Many cards, each held to the median of its model.

use std::collections::HashSet;
use std::{fmt, ptr};

use indexmap::IndexMap;
use serde::Serialize;

use super::history::{self, Change};
use super::hosts::{self, ShortHost};
use super::medians::{self, Medians};
use super::rules::Terms;
use super::sources::{BATCH, require_batch_room};
use super::{Baseline, Card, LeftOut, Runs, Tolerance, Verdict};
use crate::error::require;
use crate::report::terminal::table::columns;
use crate::report::terminal::verdict::{rows, some_of};
use crate::{Error, Result};

/// The most that finding a median takes for each value: a reference to it, in a list that may be half empty.
const VOTE_BYTES: usize = 2 * size_of::<usize>();

/// Why a run that could be held only to itself is left out.
const ALONE: &str =
    "there is no other card of its model with such a run to compare it with, so give --check a baseline";
/// The most notes of its runs that a group repeats.
const MOST_NOTES: usize = 6;

/// The runs of one model.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Group<'a> {
    model: &'a str,
    simulated: bool,
    runs: usize,
    cards: usize,
    pub medians: Medians,
    /// The runs that have any finding, those that fall short first.
    pub outliers: Vec<Verdict>,
    pub changes: Vec<Change>,
    /// What could not be checked, and the runs' own warnings.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub members: Vec<&'a Card>,
    /// How many of the runs have no verdict.
    #[serde(skip)]
    unjudged: usize,
}

/// Runs grouped by model, with each group's outliers. Simulated runs are groups of their own.
#[derive(Clone, Debug, Serialize)]
pub struct Fleet<'a> {
    /// Whether nothing falls short, and nothing was left out.
    passed: bool,
    tolerance: Tolerance,
    pub(super) groups: Vec<Group<'a>>,
    pub(super) short_hosts: Vec<ShortHost>,
    left_out: Vec<LeftOut>,
    /// The baseline's name, if there is one.
    #[serde(skip)]
    baseline: Option<String>,
}

impl<'a> Fleet<'a> {
    /// Holds each run to the baseline or, with none, to the medians of its model, and each host to the
    /// number of `gpus` that it should have. A run with nothing to be held to is left out. It is an error if
    /// the baseline suits none.
    pub fn new(
        runs: &'a Runs,
        baseline: Option<&Baseline>,
        tolerance: Tolerance,
        gpus: Option<usize>,
    ) -> Result<Self> {
        let mut models: IndexMap<(bool, &str), Vec<&Card>> = IndexMap::new();
        for card in &runs.cards {
            models.entry((card.identity.simulated, &card.identity.model)).or_default().push(card);
        }
        models.sort_keys();
        let mut unjudged = Vec::new();
        let group = |members| Group::new(members, baseline, tolerance, &mut unjudged);
        let groups = models.into_values().map(group).collect::<Result<Vec<_>>>()?;
        if let Some(first) =
            unjudged.first().filter(|_| baseline.is_some() && unjudged.len() == runs.cards.len())
        {
            return Err(Error::Input(first.reason.clone()));
        }
        let left_out = runs.left_out.iter().cloned().chain(unjudged).collect();
        let short_hosts = hosts::short_hosts(&runs.cards, gpus);
        let fleet = Self {
            passed: false,
            tolerance,
            groups,
            short_hosts,
            left_out,
            baseline: baseline.map(Baseline::name),
        };
        Ok(Self { passed: !fleet.falls_short() && fleet.left_out.is_empty(), ..fleet })
    }

    /// Whether a run or a host falls short.
    pub fn falls_short(&self) -> bool {
        self.groups.iter().any(|group| group.short() > 0) || self.short_hosts.iter().any(|host| !host.passed)
    }

    /// The files and the runs that have no verdict.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// Whether nothing falls short, and nothing was left out.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// What the runs were held to.
    pub(super) fn terms(&self) -> String {
        let against = self.baseline.as_deref().unwrap_or("the median of its model");
        format!("Each run against {against}, with a tolerance of {}.", self.tolerance)
    }

    /// A group's model, and how its runs fared.
    pub(super) fn title(&self, group: &Group) -> String {
        let count = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let Group { runs, cards, unjudged, .. } = *group;
        let of_cards = if cards == runs { String::new() } else { format!(" of {}", count(cards, "card")) };
        let outcome = match group.short() {
            0 if cards == 1 && unjudged == runs && self.baseline.is_none() => {
                "with no other to compare".into()
            }
            short if unjudged > 0 => format!("{short} falling short, {unjudged} left out"),
            short => format!("{short} falling short"),
        };
        format!("{}: {}{of_cards}, {outcome}", group.members[0].identity.kind(), count(runs, "run"))
    }
}

impl<'a> Group<'a> {
    fn new(
        members: Vec<&'a Card>,
        baseline: Option<&Baseline>,
        tolerance: Tolerance,
        left_out: &mut Vec<LeftOut>,
    ) -> Result<Self> {
        let values: usize = members.iter().map(|card| card.entries.len()).sum();
        require_batch_room(members.len() / BATCH, values * VOTE_BYTES)?;
        let cards = medians::by_card(&members);
        let medians = Medians::of(&cards);
        // A minority that was read from one SM cannot move a median beyond the others.
        let is_old =
            2 * cards.iter().filter(|runs| runs.iter().any(|run| run.saved_by_0_2)).count() >= cards.len();
        // A run on a host's own links has no witness on one host, but its card is judged by its other runs.
        let alone = cards.iter().filter(|runs| !runs.iter().any(|run| medians.has_a_witness(run))).flatten();
        let alone: HashSet<_> = alone.map(|&run| ptr::from_ref(run)).collect();
        let judge = |card: &Card| match baseline {
            Some(baseline) => baseline.check(card, tolerance),
            None => {
                let terms = Terms { tolerance, same_model: true, saved_by_0_2: is_old || card.saved_by_0_2 };
                let was_asked = |fact: &_| medians.was_asked(card, fact);
                let verdict =
                    Verdict::of(card, "the median".into(), medians.expected_of(card), was_asked, terms);
                let is_unjudged = alone.contains(&ptr::from_ref(card)) && !card.has_passed_a_check;
                require!(!(verdict.passed && is_unjudged), "{ALONE}");
                Ok(verdict)
            }
        };
        let (mut outliers, mut changes, before) = (Vec::new(), Vec::new(), left_out.len());
        let mut remarks = IndexMap::new();
        for (number, batch) in members.chunks(BATCH).enumerate() {
            require_batch_room(number, 2 * size_of_val(outliers.as_slice()))?;
            for card in batch {
                let verdict = judge(card);
                let notes = match &verdict {
                    Ok(verdict) => verdict.notes.clone(),
                    Err(_) => card.troubles.iter().map(|&trouble| trouble.into()).collect(),
                };
                notes.into_iter().for_each(|note| *remarks.entry(note).or_default() += 1);
                match verdict {
                    Ok(verdict) => outliers.extend((!verdict.findings.is_empty()).then_some(verdict)),
                    Err(error) => left_out.push(LeftOut {
                        source: card.identity.source.clone(),
                        reason: format!("{}: {error}", card.identity.place()),
                    }),
                }
            }
        }
        outliers.sort_by_key(|verdict| verdict.passed);
        for runs in &cards {
            let batch = changes.len() / BATCH;
            changes.extend(history::changes(runs, tolerance));
            if changes.len() / BATCH > batch {
                require_batch_room(batch + 1, 2 * size_of_val(changes.as_slice()))?;
            }
        }
        let notes = unchecked(&medians)
            .filter(|_| baseline.is_none())
            .chain(commonest(remarks, members.len()))
            .collect();
        let (model, simulated) = (members[0].identity.model.as_str(), members[0].identity.simulated);
        let (runs, cards, unjudged) = (members.len(), cards.len(), left_out.len() - before);
        Ok(Self { model, simulated, runs, cards, medians, outliers, changes, notes, members, unjudged })
    }

    fn short(&self) -> usize {
        self.outliers.iter().filter(|verdict| !verdict.passed).count()
    }
}

/// A sentence on each kind of fact that the medians cannot judge.
fn unchecked(medians: &Medians) -> impl Iterator<Item = String> {
    let kinds = [
        (&medians.in_doubt, "most cards left them unknown"),
        (&medians.skipped, "most cards skipped them"),
        (&medians.lone, "no other card has them"),
    ];
    let kinds = kinds.into_iter().filter(|(ids, _)| !ids.is_empty());
    kinds.map(|(ids, why)| format!("Not checked, since {why}: {}.", some_of(ids)))
}

/// The commonest notes of the runs' own verdicts, given how many `runs` have each. A run that passes is not
/// listed, so these would be lost.
fn commonest(counts: IndexMap<String, usize>, runs: usize) -> impl Iterator<Item = String> {
    let commonest = counts.sorted_by(|_, a, _, b| b.cmp(a)).take(MOST_NOTES);
    commonest.map(move |(note, count)| format!("In {count} of {runs} runs: {note}"))
}

impl Verdict {
    /// The word for a run of a fleet that has findings.
    pub(super) fn standing(&self) -> &'static str {
        if self.passed { "Ahead" } else { "Outlier" }
    }
}

impl fmt::Display for Fleet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.terms())?;
        for group in &self.groups {
            writeln!(f, "\n{}", self.title(group))?;
            for verdict in &group.outliers {
                let details = columns(rows(&verdict.in_words()));
                writeln!(f, "{}: {}\n{details}", verdict.standing(), verdict.card.place())?;
            }
            for change in &group.changes {
                writeln!(f, "Changed: {}\n{}", change.title(), columns(change.rows()))?;
            }
            for note in &group.notes {
                writeln!(f, "{}", columns([["note".into(), note.clone()]]))?;
            }
        }
        if !(self.short_hosts.is_empty() && self.left_out.is_empty()) {
            writeln!(f)?;
        }
        for host in &self.short_hosts {
            writeln!(f, "{}: {host}", if host.passed { "Note" } else { "Too few GPUs" })?;
        }
        self.left_out.iter().try_for_each(|left_out| writeln!(f, "Left out: {}.", left_out.reason))
    }
}
