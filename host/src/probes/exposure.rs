//! Which results another program's copies can touch, and what becomes of those.
//!
//! Copies pass through the link, L2 and DRAM, and never through an SM.

use crate::catalogue::{self, Id, topics};
use crate::report::{Fact, Run, Status, Warning};

const REASON: &str = "another program was copying to or from the GPU during the measurement";
const WARNING: &str = "Another program was copying to or from the GPU. What its copies can touch, in L2, in \
                       DRAM and on the link, was left unknown.";

/// Whether copies can touch the fact with this id. One that is not declared counts as exposed.
fn is_exposed(id: &str) -> bool {
    catalogue::find(id).is_none_or(|fact| fact.touched_by_copies)
}

fn are_groups_exposed(id: &str) -> bool {
    catalogue::all().find(|fact| fact.groups == Some(id)).is_none_or(|fact| fact.touched_by_copies)
}

fn is_series_exposed(id: &str) -> bool {
    topics::of_series(id).is_none_or(|topic| !topic.is_within_gpcs)
}

/// Makes `unknown` whatever copies can touch among the results that `run` has gained since it was
/// `before`, and says whether there was any.
pub(super) fn withdraw(run: &mut Run, before: &Run) -> bool {
    let mut withdrawn = Vec::new();
    for (id, fact) in run.facts.iter_mut().filter(|(id, fact)| before.facts.get(*id) != Some(fact)) {
        if is_exposed(id) && matches!(fact.status, Status::Measured | Status::Unknown) {
            let evidence = fact.series.take();
            *fact = Fact::unknown(REASON);
            fact.series = evidence;
            withdrawn.push(id.clone());
        }
    }
    run.groups.retain(|id, _| before.groups.contains_key(id) || !are_groups_exposed(id));

    // The samples behind an unknown fact stay. A curve that stands alone gives way to the reason.
    let mut curves = Vec::new();
    for (id, series) in run.series.iter_mut().filter(|(id, _)| !before.series.contains_key(*id)) {
        series.background |= is_series_exposed(id);
        let stands_alone = catalogue::find(id).filter(|curve| curve.touched_by_copies);
        curves.extend(stands_alone.map(|curve| curve.named(id.clone())));
    }
    for id in &curves {
        run.series.shift_remove(id.as_ref());
        leave_unknown(run, id.clone());
    }
    if !withdrawn.is_empty() {
        warn(run);
    }
    !(withdrawn.is_empty() && curves.is_empty())
}

/// Records that copies kept `id` from being measured.
pub(super) fn leave_unknown(run: &mut Run, id: impl Into<Id>) {
    run.record(id, Fact::unknown(REASON));
    warn(run);
}

/// Whether copies have already cost the run a result.
pub(super) fn has_lost_results(run: &Run) -> bool {
    run.warnings.iter().any(|warning| warning.message == WARNING)
}

fn warn(run: &mut Run) {
    if !has_lost_results(run) {
        let remedy = "Stop it, and measure again. `nvidia-smi` lists the programs.".into();
        run.warnings.push(Warning { message: WARNING.into(), remedy });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Series, Unit, references};

    #[test]
    fn a_map_loses_all_that_lies_beyond_the_sms_and_keeps_the_rest() {
        for mut report in references::all() {
            let run = &mut report.runs[0];
            let facts = run.facts.len();
            assert!(withdraw(run, &Run::default()) && has_lost_results(run));
            assert_eq!(run.facts.len(), facts + 2, "only the curves of latency and of gathers become facts");
            for id in [
                "l2.size",
                "l2.size_per_sm",
                "l1.miss_penalty",
                "texture.miss_penalty",
                "icache.l15.miss_cost",
                "dram.read_bandwidth",
                "link.latency",
                "transform.share_of_copy",
                "tlb.l1.reach",
                "latency.sweep",
            ] {
                assert_eq!(run.facts[id].reason.as_deref(), Some(REASON), "{id}");
            }
            for id in
                ["l1.size", "shared.read_bandwidth", "const.l15.count", "icache.l15.size", "transform.index"]
            {
                assert_eq!(run.facts[id].status, Status::Measured, "{id}");
            }
            assert!(!run.series.contains_key("latency.sweep") && !run.groups.contains_key("l2.partition"));
            assert!(run.groups.contains_key("const.l15") && run.facts["l2.size"].series.is_some());
            let mut evidence = run.facts.values().filter_map(|fact| fact.series.as_ref());
            assert!(evidence.all(|id| run.series.contains_key(id)));
        }
    }

    #[test]
    fn what_was_measured_before_the_copies_began_stands() {
        let mut before = Run::default();
        before.add_fact("l2.latency", Fact::measured(280.0, Unit::Cycles));
        before.add_series("latency.sweep", Series::new("", [("footprint", Unit::Bytes)], [[4096.0]]));
        let mut run = before.clone();
        run.add_fact("shared.latency", Fact::measured(23.0, Unit::Cycles));
        run.add_fact("dram.peak_bandwidth", Fact::queried(3352.0, Unit::GigabytesPerSecond));
        let whole = run.clone();
        assert!(!withdraw(&mut run, &before));
        assert_eq!(run, whole);
    }
}
