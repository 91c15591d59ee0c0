//! Explains the ids that are not facts: series, groups of SMs, and the start that some facts' ids share.

use std::sync::LazyLock;

use crate::catalogue::{Declaration, all, find, topics};
use crate::report::{Column, Run, Unit, references};

/// A title, and then headings with their texts.
type Entry = (String, Vec<(&'static str, String)>);

/// The map's series describe themselves, so they are looked up in real maps.
static MAPS: LazyLock<Vec<Run>> =
    LazyLock::new(|| references::all().flat_map(|report| report.runs).collect());

/// The series that no such map has.
const OTHER_SERIES: &[(&str, &str)] = &[
    ("chase.sweep", "The latency of a load at each footprint of `warpscope chase --sweep`."),
    ("chase.trace", "The latency of every load of `warpscope chase --trace`, in order."),
    ("chase.histogram", "How many loads of a traced chase took each number of cycles."),
    (
        "constant.sharing",
        "A constant chain's latency by its footprint, for each placement of a second chain.",
    ),
    (
        "constant.icache",
        "A constant chain's latency by the size of a loop of code, for each placement of that.",
    ),
    ("const.divergence", "The time of a warp's constant load, by how many addresses its lanes read."),
    (
        "const.bandwidth_1",
        "The bandwidth of constant loads by the number of blocks, with one lane of each warp.",
    ),
    ("const.bandwidth_8", "The same as const.bandwidth_1, with eight lanes of each warp."),
    ("health.sms", "The time that each SM took over a round of integer, f32 and f64 arithmetic."),
    ("kernels", "What each kernel takes of an SM, as `warpscope devices` lists it."),
    ("l2.atomic.edge", "In a report that 0.2.0 saved, the share of atomics that miss L2 at each footprint."),
    (
        "const.uniform.l15.hits",
        "In a report that 0.2.0 saved, how many uniform loads from L1.5 took each number of cycles.",
    ),
];

pub fn explain(id: &str) -> Option<Entry> {
    series_of_a_map(id).or_else(|| other_series(id)).or_else(|| family(id)).or_else(|| like_a_series(id))
}

pub fn series_ids() -> impl Iterator<Item = String> {
    let others = OTHER_SERIES.iter().map(|&(id, _)| id.into());
    MAPS.iter().flat_map(|run| run.series.keys().cloned()).chain(others)
}

fn series_of_a_map(id: &str) -> Option<Entry> {
    let (run, series) = MAPS.iter().find_map(|run| Some((run, run.series.get(id)?)))?;
    let column = |Column { name, unit, .. }: &Column| {
        if *unit == Unit::None { name.clone() } else { format!("{name} ({unit})") }
    };
    let mut parts = vec![
        ("What it shows", format!("{}. That is its title on the {}.", series.title, run.device.name)),
        ("Its columns", Vec::from_iter(series.columns.iter().map(column)).join(", ")),
    ];
    let facts = run.facts.iter().filter(|(_, fact)| fact.series.as_deref() == Some(id));
    let facts = facts.filter_map(|(id, _)| Some(("A fact that is read from it", summary(id, find(id)?))));
    parts.extend(facts);
    Some(("A series of the map, which --html plots".into(), parts))
}

fn other_series(id: &str) -> Option<Entry> {
    let (_, meaning) = OTHER_SERIES.iter().find(|(other, _)| *other == id)?;
    Some(("A series".into(), vec![("What it shows", meaning.to_string())]))
}

/// Each level is measured as the others are, and which of its series a card gives depends on the card.
fn like_a_series(id: &str) -> Option<Entry> {
    let (level, kind) = id.rsplit_once('.')?;
    topics::ALL.iter().find(|topic| topic.prefix == level)?;
    let other = series_ids().find(|other| other.rsplit_once('.').is_some_and(|(_, other)| other == kind))?;
    let text = format!("No shipped map has it. In a run that does, it shows for {level} what {other} shows.");
    Some(("A kind of series".into(), vec![("What it shows", text)]))
}

/// The groups of SMs with this id, and the facts whose ids start with it. `const.l15` is both.
fn family(id: &str) -> Option<Entry> {
    let counts = all().filter(|fact| fact.groups == Some(id));
    let mut parts = Vec::from_iter(counts.map(|fact| ("The fact that counts them", summary(fact.id, fact))));
    let title = if parts.is_empty() { "The start of several ids" } else { "Some groups of SMs" };
    let is_below = |other: &String| other.strip_prefix(id).is_some_and(|rest| rest.starts_with('.'));
    let members = Vec::from_iter(all().flat_map(Declaration::ids).filter(is_below));
    parts.extend((!members.is_empty()).then(|| ("The facts whose ids start so", members.join(", "))));
    (!parts.is_empty()).then(|| (title.into(), parts))
}

fn summary(id: &str, fact: &Declaration) -> String {
    format!("{id}: {} {}", fact.meaning, fact.method)
}
