//! Which series show a memory system at a glance. The summary and the page both draw them.

use super::{Fact, Run};
use crate::catalogue::{self, Declaration, InSummary, SummaryColumn, constant, dram, l1, l2};

/// A sweep across several levels, and the facts that its steps should agree with.
pub struct Staircase {
    pub series: &'static str,
    /// The facts, each with its label.
    pub marks: &'static [(&'static Declaration, &'static str)],
}

/// The sweeps that show the hierarchy at a glance, the most telling first.
pub const STAIRCASES: &[Staircase] = &[
    Staircase {
        series: dram::SWEEP.id,
        marks: &[
            (l1::SIZE, "L1"),
            (l2::SIZE_PER_SM, "L2 from one SM"),
            (l2::SIZE, "L2"),
            (l1::LATENCY, "L1"),
            (l2::LATENCY, "L2"),
            (dram::LATENCY, "DRAM"),
        ],
    },
    Staircase {
        series: "constant.latency",
        marks: &[(constant::L1_SIZE, "L1"), (constant::L1_LATENCY, "L1"), (constant::L15_LATENCY, "L1.5")],
    },
    Staircase {
        series: "icache.sweep",
        marks: &[(constant::CODE_L1_SIZE, "L1"), (constant::CODE_L15_SIZE, "L1.5")],
    },
    Staircase {
        series: "tlb.sweep",
        marks: &[(dram::TLB_REACH, "first TLB"), (dram::LATER_TLB_REACH, "second TLB")],
    },
];

/// The series that shows the sides of L2 within a page.
pub const PAGE_SIDES: &str = "l2.sides";

/// Series whose facts are worked out from them, and so lie nowhere on their axes.
pub const UNMARKED: &[&str] = &["const.l15.pressure", "l2.census", "l2.atomic.census", PAGE_SIDES];

/// The histograms of single loads that go with the headlines.
pub const HISTOGRAMS: &[&str] = &["l2.atomic.hits", "dram.distribution", "dram.modes"];

/// A run's fact of this declaration, which for a family is its first member.
pub fn first_fact<'a>(run: &'a Run, declared: &Declaration) -> Option<&'a Fact> {
    let is_member =
        |id: &str| declared.covers(id) && catalogue::find(id).is_some_and(|own| own.id == declared.id);
    run.facts.iter().find(|(id, _)| is_member(id)).map(|(_, fact)| fact)
}

/// Whether a run measured the size or the latency of any level.
pub fn is_mapped(run: &Run) -> bool {
    let is_headline = |fact: &&Declaration| {
        matches!(fact.summary, InSummary::Cell(SummaryColumn::Size | SummaryColumn::Cycles))
    };
    catalogue::all().filter(is_headline).any(|fact| run.facts.contains_key(fact.id))
}
