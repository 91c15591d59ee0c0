//! What a comparison keeps of a run, which is little enough to hold a large fleet in memory.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::entry::{Entry, Gap, shared};
use super::slow_sms::{self, SlowSm};
use super::{Baseline, hosts};
use crate::Result;
use crate::catalogue::{self, chase, dram};
use crate::error::require;
use crate::report::text::{self, printable};
use crate::report::{Finding, Report, Run, Status, Unit, Verdict, names_a_slice};

/// Which device a run was made on, and where its report is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Identity {
    /// The device's model.
    pub model: String,
    /// Whether it is a simulation.
    pub simulated: bool,
    /// The machine's name.
    pub host: String,
    /// The device's UUID.
    pub uuid: Option<String>,
    /// The file or the reference that the run came from. Empty for a run that was just made.
    pub source: String,
    /// When the run was made.
    pub time: Option<Timestamp>,
}

impl Identity {
    /// The model, marked if it is simulated.
    pub(super) fn kind(&self) -> String {
        printable(&self.model) + if self.simulated { " (simulated)" } else { "" }
    }

    /// Whether it is a MIG slice. The name tells, so that older reports are understood too.
    pub(super) fn is_slice(&self) -> bool {
        names_a_slice(&self.model)
    }

    /// As much as is known of host, UUID, file and time.
    pub(super) fn place(&self) -> String {
        let time = self.time.map(|time| time.to_string()).unwrap_or_default();
        let parts = [self.host.as_str(), self.uuid.as_deref().unwrap_or_default(), &self.source, &time];
        printable(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn require_comparable(&self, other: &Self) -> Result<()> {
        require!(
            self.simulated == other.simulated,
            "a simulated run cannot be compared with a measured one: {self} and {other}"
        );
        Ok(())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            place if place.is_empty() => f.write_str(&self.kind()),
            place => write!(f, "{} [{place}]", self.kind()),
        }
    }
}

/// Names, each with its value.
type Pairs = Box<[(&'static str, &'static str)]>;

/// One run's facts, without its series.
#[derive(Clone, Debug)]
pub struct Card {
    pub(super) identity: Identity,
    pub(super) partial: bool,
    /// Whether 0.2.0 or an earlier release saved it.
    pub(super) saved_by_0_2: bool,
    /// What it was asked for. Empty for a whole map, or if the report does not say.
    pub(super) asked: &'static str,
    /// The GPU's number in its machine.
    pub(super) slot: u32,
    pci_address: Option<&'static str>,
    settings: Pairs,
    /// The driver and the VBIOS.
    software: Pairs,
    /// Its warnings, what held its clock down, and any baseline that it has already fallen short of.
    pub(super) troubles: Box<[&'static str]>,
    /// The facts that have a value.
    pub(super) entries: Box<[Entry]>,
    /// Those that have none.
    pub(super) gaps: Box<[Gap]>,
    pub(super) slow_sms: Box<[SlowSm]>,
    /// The findings of its own checks that need no baseline.
    pub(super) recorded: Box<[Finding]>,
    /// Whether its device can give rates at all. A model cannot, nor a card under confidential computing.
    can_give_rates: bool,
    /// Whether its own verdict says that a check of the card itself passed, such as `health`.
    pub(super) has_passed_a_check: bool,
    /// SM ids differ between cards of one model, so only the sizes of groups are kept.
    group_sizes: Pairs,
}

impl Card {
    /// A card for each run of a report. `source` says where the report came from.
    pub fn all_of(report: &Report, source: &str) -> Vec<Self> {
        (0..).zip(&report.runs).map(|(position, run)| Self::new(report, position, run, source)).collect()
    }

    fn new(report: &Report, position: u32, run @ Run { device, .. }: &Run, source: &str) -> Self {
        let saved_by_0_2 = ["0.1.0", "0.2.0"].contains(&report.version.as_str());
        // Those releases gave a traced chase's median load under the ids of the mean.
        let is_old_trace = saved_by_0_2 && run.series.contains_key(chase::TRACE);
        let is_other_measure = |id: &str| is_old_trace && [chase::LATENCY.id, chase::TIME.id].contains(&id);
        // Room for exactly these is asked for at once, since a fleet's memory is mostly theirs.
        let mut entries = Vec::with_capacity(run.facts.values().filter(|fact| fact.value.is_some()).count());
        let facts = run.facts.iter().filter(|(id, _)| !is_other_measure(id));
        entries.extend(facts.filter_map(|(id, fact)| Entry::of(id, fact)));

        let findings = || run.verdict.iter().flat_map(Verdict::findings);
        let fell_short = findings().any(|(check, _)| check == Baseline::CHECK);
        let troubles =
            (run.warnings.iter().map(|warning| warning.message.clone())).chain(text::throttling(run)).chain(
                fell_short
                    .then(|| "It fell short of the baseline that it was checked against before.".into()),
            );
        let software = [("driver", &device.driver_version), ("VBIOS", &device.vbios)];
        Self {
            identity: Identity {
                model: device.name.clone(),
                simulated: device.simulated,
                host: report.host.clone(),
                uuid: device.uuid.clone(),
                source: source.into(),
                time: report.time,
            },
            partial: run.partial,
            saved_by_0_2,
            asked: shared(run.asked.as_deref().unwrap_or_default()),
            slot: device.index.unwrap_or(position),
            pci_address: device.pci_address.as_deref().map(shared),
            settings: run.settings.iter().map(|(name, value)| (shared(name), shared(value))).collect(),
            software: software
                .iter()
                .filter_map(|&(name, value)| Some((name, shared(value.as_ref()?))))
                .collect(),
            troubles: troubles.map(|trouble| shared(&trouble)).collect(),
            entries: entries.into(),
            gaps: run.facts.iter().filter_map(|(id, fact)| Gap::of(id, fact)).collect(),
            slow_sms: slow_sms::find(run).into(),
            recorded: findings()
                .filter(|(check, _)| *check != Baseline::CHECK)
                .map(|it| it.1.clone())
                .collect(),
            can_give_rates: !device.simulated && !device.environment.iter().any(|it| it == "confidential"),
            has_passed_a_check: run.verdict.as_ref().is_some_and(|verdict| {
                verdict.passed && verdict.checks.keys().any(|check| check != hosts::CHECK)
            }),
            group_sizes: run
                .groups
                .iter()
                .map(|(id, sms)| (shared(id), shared(&text::group_sizes(sms))))
                .collect(),
        }
    }

    pub(super) fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.label.id == id)
    }

    pub(super) fn gap(&self, id: &str) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.label.id == id)
    }

    /// What tells its GPU from the others of its machine. The slices of one card count as one.
    pub(super) fn whole_card(&self) -> Option<&str> {
        self.pci_address.filter(|_| self.identity.is_slice()).or(self.identity.uuid.as_deref())
    }

    /// Why it says too little of its card to pass or to be a baseline, if it does.
    pub(super) fn lack_of_evidence(&self) -> Option<String> {
        let measured = self.entries.iter().filter(|entry| entry.label.status == Status::Measured).count();
        match self.gaps.iter().filter(|gap| gap.is_a_doubt()).count() {
            unknown if unknown > measured => {
                Some(format!("{unknown} of the {} facts that were tried are unknown", unknown + measured))
            }
            _ if self.entries.is_empty() => Some("It has no values".into()),
            // A slice or a simulation skips many facts, but not nearly all.
            _ if self.gaps.len() > 9 * self.entries.len() => Some(format!(
                "Only {} of its {} facts have values",
                self.entries.len(),
                self.entries.len() + self.gaps.len()
            )),
            _ => self.lack_of_rates(),
        }
    }

    /// Most bad cards show in their rates alone, and above all in DRAM's. Even a MIG slice can give that
    /// one, so a run that tried and has none was kept from it, as by another program.
    fn lack_of_rates(&self) -> Option<String> {
        let is_a_rate = |id| catalogue::find(id).is_some_and(|fact| fact.unit == Unit::GigabytesPerSecond);
        let has_a_rate = self.entries.iter().any(|entry| entry.label.unit == Unit::GigabytesPerSecond);
        let any_rate = || self.gaps.iter().find(|gap| !has_a_rate && is_a_rate(gap.label.id));
        let Gap { label, reason } =
            self.gap(dram::READ_BANDWIDTH.id).or_else(any_rate).filter(|_| self.can_give_rates)?;
        let what = if has_a_rate { "DRAM's bandwidth was not measured" } else { "No bandwidth was measured" };
        Some(format!("{what}: {} is {} ({reason})", label.id, label.status))
    }

    /// Whether the two are runs of one model, and not known to be of one card.
    pub fn is_a_sibling_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.identity, &other.identity);
        own.model == other.model && (own.uuid.is_none() || own.uuid != other.uuid)
    }

    /// A sentence for each setting that the two runs chose differently, and for another driver or VBIOS.
    pub(super) fn other_settings(&self, other: &Self) -> Vec<String> {
        let settings =
            differences(&self.settings, &other.settings, |name| format!("The setting {name} differs"));
        [settings, self.other_software(other)].concat()
    }

    /// The same for the driver and the VBIOS alone.
    pub(super) fn other_software(&self, other: &Self) -> Vec<String> {
        differences(&self.software, &other.software, |name| format!("The {name} differs"))
    }

    /// The same for the sizes of their groups of SMs.
    pub(super) fn other_groups(&self, other: &Self) -> Vec<String> {
        differences(&self.group_sizes, &other.group_sizes, |id| format!("The {id} groups of SMs differ"))
    }
}

fn differences(own: &Pairs, other: &Pairs, subject: fn(&str) -> String) -> Vec<String> {
    let differs = |&(name, value): &(&str, &str)| {
        let (_, theirs) =
            other.iter().find(|(their_name, theirs)| *their_name == name && *theirs != value)?;
        Some(format!("{}: {value} against {theirs}.", subject(name)))
    };
    own.iter().filter_map(differs).collect()
}
