//! Machines that have fewer GPUs than they should.

use std::collections::{HashMap, HashSet};
use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::Card;
use crate::report::text::printable;
use crate::report::{Check, Finding};

/// The name of [`check`] in a run's verdict.
pub const CHECK: &str = "gpus";

/// Holds the number of one machine's GPUs to the number that is `expected`.
pub fn check(found: usize, expected: usize) -> Check {
    let finding = (found < expected).then(|| {
        Finding::new(
            "too_few_gpus",
            format!("The machine has {found} of the {expected} GPUs that are expected."),
        )
        .with_remedy("Check CUDA_VISIBLE_DEVICES, and look for Xid 79 in the kernel's log.")
    });
    Check { findings: finding.into_iter().collect(), ..Check::default() }
}

/// A machine with reports of too few GPUs.
#[derive(Clone, Debug, Serialize)]
pub(super) struct ShortHost {
    host: String,
    gpus: usize,
    expected: usize,
    /// True if only its siblings suggest that number. A job may have been given a part of a machine.
    pub passed: bool,
}

impl fmt::Display for ShortHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, gpus, expected, passed } = self;
        let (host, noun) = (printable(host), if *gpus == 1 { "GPU" } else { "GPUs" });
        match passed {
            true => write!(f, "{host} has {gpus} {noun}, where hosts of its kind have {expected}."),
            false => write!(f, "{host} has {gpus} {noun}, and {expected} are expected."),
        }
    }
}

/// The hosts with fewer GPUs than are `expected` or, with no such number, than most that have the same model.
pub(super) fn short_hosts(cards: &[Card], expected: Option<usize>) -> Vec<ShortHost> {
    // For each host: the model of its first GPU, and its GPUs.
    let mut hosts: IndexMap<(bool, &str), (&str, HashSet<_>)> = IndexMap::new();
    for (position, card @ Card { identity, .. }) in cards.iter().enumerate() {
        // An anonymized report can only stand for a host of its own.
        let host = if identity.host.is_empty() { &identity.source } else { &identity.host };
        if expected.is_some() || !identity.host.is_empty() {
            let (_, gpus) =
                hosts.entry((identity.simulated, host)).or_insert((&identity.model, HashSet::new()));
            gpus.insert(card.whole_card().ok_or(position));
        }
    }
    let mut counts: HashMap<(bool, &str), Vec<usize>> = HashMap::new();
    for (&(simulated, _), (model, gpus)) in &hosts {
        counts.entry((simulated, model)).or_default().push(gpus.len());
    }
    counts.values_mut().for_each(|counts| counts.sort_unstable());
    let short = |(&(simulated, host), (model, gpus)): (&(bool, &str), &(&str, HashSet<_>))| {
        let siblings = &counts[&(simulated, *model)];
        let (passed, expected) = (expected.is_none(), expected.unwrap_or(siblings[siblings.len() / 2]));
        (gpus.len() < expected).then(|| ShortHost { host: host.into(), gpus: gpus.len(), expected, passed })
    };
    hosts.iter().filter_map(short).collect()
}
