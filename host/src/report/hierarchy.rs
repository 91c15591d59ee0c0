//! Which fact ids make up the picture of a memory system. The summary and the page both draw it.

use super::{Fact, Run};

/// A place that data or code can be read from.
pub struct Level {
    pub name: &'static str,
    /// What the ids of its facts start with, and the id of the groups of SMs that share it.
    pub prefix: &'static str,
    /// Its distance from an SM. Levels of one tier are drawn side by side.
    pub tier: u8,
}

impl Level {
    /// One of its facts, and that fact's id.
    pub fn fact<'a>(&self, run: &'a Run, name: &str) -> Option<(&'a String, &'a Fact)> {
        run.facts.get_key_value(&format!("{}.{name}", self.prefix))
    }
}

/// The levels, nearest first along each path.
pub const LEVELS: &[Level] = &[
    Level { name: "Shared memory", prefix: "shared", tier: 0 },
    Level { name: "L1", prefix: "l1", tier: 0 },
    Level { name: "L2", prefix: "l2", tier: 2 },
    Level { name: "DRAM", prefix: "dram", tier: 3 },
    Level { name: "Constant L1", prefix: "const.l1", tier: 0 },
    Level { name: "Constant L1.5", prefix: "const.l15", tier: 1 },
    Level { name: "Instruction L1", prefix: "icache.l1", tier: 0 },
    Level { name: "Instruction L1.5", prefix: "icache.l15", tier: 1 },
    Level { name: "Host link", prefix: "link", tier: 4 },
];

/// A sweep across several levels, and the facts that its steps should agree with.
pub struct Staircase {
    pub series: &'static str,
    /// Fact ids, each with its label.
    pub marks: &'static [(&'static str, &'static str)],
}

/// The sweeps that show the hierarchy at a glance, the most telling first.
pub const STAIRCASES: &[Staircase] = &[
    Staircase {
        series: "latency.sweep",
        marks: &[
            ("l1.size", "L1"),
            ("l2.size_per_sm", "L2 from one SM"),
            ("l2.size", "L2"),
            ("l1.latency", "L1"),
            ("l2.latency", "L2"),
            ("dram.latency", "DRAM"),
        ],
    },
    Staircase {
        series: "constant.latency",
        marks: &[("const.l1.size", "L1"), ("const.l1.latency", "L1"), ("const.l15.latency", "L1.5")],
    },
    Staircase { series: "icache.sweep", marks: &[("icache.l1.size", "L1"), ("icache.l15.size", "L1.5")] },
];

/// Series whose facts are worked out from them, and so lie nowhere on their axes.
pub const UNMARKED: &[&str] = &["const.l15.pressure"];

/// The histograms of single loads that go with the headlines.
pub const HISTOGRAMS: &[&str] = &["l2.atomic.hits", "dram.distribution"];

/// Whether a run measured the size or the latency of any level.
pub fn is_mapped(run: &Run) -> bool {
    LEVELS.iter().any(|level| ["size", "latency"].iter().any(|name| level.fact(run, name).is_some()))
}
