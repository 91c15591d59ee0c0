//! The whole map: every probe, in an order that lets each use what the earlier ones found.

use std::time::{Duration, Instant};

use super::{Progress, Scope, constant, dram, icache, l1, l2, paths, shared, tlb, topology, transform};
use crate::Result;
use crate::error::require;
use crate::report::{Fact, Status, Unit};

/// A line of the registry.
struct Probe {
    /// The name that `--only` has for it. Probes may share one.
    group: &'static str,
    /// The groups whose facts it reads.
    needs: &'static [&'static str],
    /// Its main facts. If it stops early, those that it has not recorded get the reason.
    facts: &'static str,
    run: fn(&mut Scope) -> Result<()>,
}

#[rustfmt::skip]
const PROBES: &[Probe] = &[
    Probe { group: "l1", needs: &[], run: l1::probe, facts: "l1.size l1.line l1.fetch l1.ways l1.latency l1.miss_penalty" },
    Probe { group: "l1", needs: &[], run: l1::carve_outs, facts: "l1.carve_outs" },
    Probe { group: "shared", needs: &[], run: shared::probe, facts: "shared.latency shared.banks shared.bank_width shared.remote_latency" },
    Probe { group: "l2", needs: &[], run: l2::probe, facts: "l2.size l2.line l2.fetch l2.ways l2.latency l2.far_latency l2.partitions" },
    Probe { group: "dram", needs: &[], run: dram::probe, facts: "dram.latency" },
    Probe { group: "sweep", needs: &["l2"], run: dram::staircase, facts: "" },
    Probe { group: "icache", needs: &[], run: icache::probe, facts: "icache.l1.size icache.l15.size" },
    Probe { group: "const", needs: &["icache"], run: constant::caches::probe, facts: "const.l1.size const.l1.line const.l1.fetch const.l1.ways const.l1.latency \
                                                                                      const.l15.size const.l15.line const.l15.fetch const.l15.ways const.l15.latency" },
    Probe { group: "const", needs: &[], run: constant::sharing::probe, facts: "const.l15.count" },
    Probe { group: "paths", needs: &["l1", "const"], run: paths::probe, facts: "readonly.size readonly.latency texture.size texture.latency" },
    Probe { group: "topology", needs: &["l2", "const"], run: topology::probe, facts: "tpc.count gpc.count" },
    Probe { group: "transform", needs: &[], run: run_transform, facts: "transform.time transform.bandwidth" },
    // Last, because the driver goes on clearing the memory that it frees, and that disturbs L2.
    Probe { group: "tlb", needs: &["l2", "dram"], run: tlb::probe, facts: "tlb.l1.page tlb.l1.reach tlb.l1.miss_cost" },
];

impl Probe {
    fn facts(&self) -> impl Iterator<Item = &'static str> {
        self.facts.split_whitespace()
    }

    /// Runs it. On a GPU, what hides an answer may pass, as when the driver is still clearing the
    /// memory of a program that has just ended, so it is run again after each pause.
    fn settle(&self, scope: &mut Scope) {
        const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(200)];
        let before = scope.run.clone();
        let pauses = if scope.gpu.is_some() { &PAUSES[..] } else { &[] };
        self.run_once(scope);
        for &pause in pauses {
            // Hashing hides the ways on most cards, and always will.
            if !self.facts().any(|id| {
                !id.ends_with(".ways")
                    && scope.run.facts.get(id).is_some_and(|fact| fact.status == Status::Unknown)
            }) {
                break;
            }
            std::thread::sleep(pause);
            scope.run.clone_from(&before);
            self.run_once(scope);
        }
    }

    fn run_once(&self, scope: &mut Scope) {
        let Err(error) = (self.run)(scope) else { return };
        let missing: Vec<&str> = self.facts().filter(|id| !scope.run.facts.contains_key(*id)).collect();
        for id in if missing.is_empty() { vec![self.group] } else { missing } {
            scope.run.add_fact(id, error.clone());
        }
    }
}

fn run_transform(scope: &mut Scope) -> Result<()> {
    let default = transform::Request::default();
    let request =
        transform::Request { center: scope.center, samples: default.samples * scope.effort, ..default };
    transform::on_gpu(scope.gpu()?, &request, scope.run)
}

/// The names of the groups of probes, in the order that they run.
pub fn groups() -> Vec<&'static str> {
    let mut groups: Vec<_> = PROBES.iter().map(|probe| probe.group).collect();
    groups.dedup();
    groups
}

/// Runs the groups in `only` and those that they need, or with none named, all of them.
///
/// A probe that fails leaves the reason in its facts, and the others run all the same.
pub fn map(scope: &mut Scope, only: &[&str], progress: Progress) -> Result<()> {
    for name in only {
        require!(
            groups().contains(name),
            "there is no group {name:?}: the groups are {}",
            groups().join(", ")
        );
    }
    let mut wanted = only.to_vec();
    for probe in PROBES.iter().rev() {
        if wanted.contains(&probe.group) {
            wanted.extend(probe.needs);
        }
    }
    let chosen: Vec<&Probe> =
        PROBES.iter().filter(|probe| only.is_empty() || wanted.contains(&probe.group)).collect();

    if let Some(gpu) = scope.gpu {
        scope.run.add_fact("device.clock", gpu.warm_up().map(|clock| Fact::measured(clock, Unit::Megahertz)));
    }
    for (done, probe) in chosen.iter().enumerate() {
        progress(done, chosen.len(), probe.group);
        let start = Instant::now();
        probe.settle(scope);
        *scope.run.timings.entry(probe.group.into()).or_default() += start.elapsed().as_secs_f64();
    }
    scope.run.series.values_mut().for_each(|series| series.background = true);
    Ok(())
}
