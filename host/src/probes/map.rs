//! The whole map: runs the probes of the registry, each again while it is in doubt.

use std::cell::Cell;
use std::time::Instant;

use indexmap::IndexSet;

use super::{PROBES, Probe, Progress, SILENT, Scope, conditions, exposure, transform};
use crate::catalogue::{self, Id};
use crate::error::require;
use crate::gpu::Gpu;
use crate::report::{Answer, Fact, Run, Status, Warning};
use crate::{Error, Result};

impl Probe {
    /// Runs it. On a GPU, what hides an answer may pass, as when the driver is still clearing the
    /// memory of a program that has just ended, so an unknown fact is worth another try.
    fn run_with_retries(&self, scope: &mut Scope) {
        let is_unknown = |run: &Run, id| run.facts.get(id).is_some_and(|fact| fact.status == Status::Unknown);
        let Scope { backend, gpu, run, center, effort } = scope;
        let (before, copied) = (run.clone(), Cell::new(false));
        let in_doubt = |run: &Run| {
            let has_unknown = self.facts.iter().any(|fact| !fact.often_hidden && is_unknown(run, fact.id));
            // Copies that outlasted every try of an earlier probe will outlast this one's too.
            let hopeless = copied.get() && exposure::has_lost_results(&before);
            (has_unknown || exposure::has_lost_results(run) != exposure::has_lost_results(&before))
                && !hopeless
        };
        let attempt = |runs: &mut [Run]| {
            let mut scope =
                Scope { backend: *backend, gpu: *gpu, run: &mut runs[0], center: *center, effort: *effort };
            if let Err(error) = (self.run)(&mut scope) {
                self.explain(scope.run, &error);
            }
            copied.set(scope.backend.copies_ran());
            if copied.get() {
                exposure::withdraw(scope.run, &before);
            }
            Ok(())
        };
        if let Err(error) =
            conditions::steadily(gpu.cloned().as_slice(), std::slice::from_mut(run), attempt, in_doubt)
        {
            self.explain(run, &error);
        }
    }

    /// Gives the reason that it stopped to the facts that it did not record.
    fn explain(&self, run: &mut Run, error: &Error) {
        let missing = self.facts.iter().filter(|fact| !run.facts.contains_key(fact.id));
        let missing: Vec<Id> = missing.map(|&fact| fact.into()).collect();
        // A partial run has a warning of its own.
        if missing.is_empty() && matches!(error, Error::Interrupted) {
            return;
        }
        if missing.is_empty() && matches!(Fact::from(error.clone()).status, Status::Unknown | Status::Skipped)
        {
            let message = format!("The probe of {} stopped early: {error}.", self.group);
            return run
                .warnings
                .push(Warning { message, remedy: "Its facts stand, but a series may be missing.".into() });
        }
        // A failure needs a fact, to be seen in the exit code.
        let fallback = catalogue::device::PROBE.member(&[&self.group]);
        for id in if missing.is_empty() { vec![fallback] } else { missing } {
            run.record(id, error.clone());
        }
    }
}

pub(super) fn run_transform(scope: &mut Scope) -> Result<()> {
    let default = transform::Request::default();
    let request = transform::Request {
        center: scope.center,
        samples: transform::HEADLINE_SAMPLES * scope.effort,
        ..default
    };
    transform::on_gpu(scope.gpu()?, &request, scope.run, SILENT)
}

/// The names of the groups of probes, in the order that they start.
pub fn groups() -> Vec<&'static str> {
    PROBES.iter().map(|probe| probe.group).collect::<IndexSet<_>>().into_iter().collect()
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

    match scope.gpu.filter(|_| only.is_empty()) {
        Some(gpu) => gpu.compiling_ahead(&kernels_by_urgency(gpu), || run_each(scope, &chosen, progress)),
        None => run_each(scope, &chosen, progress),
    }
    Ok(())
}

/// Every kernel of the map. The filler code takes as long to compile as most of the map does to run.
fn kernels_by_urgency(gpu: &Gpu) -> Vec<&'static str> {
    use kernels_gpu::chase::{BUILD_CHAINS, CHASE_CA, CHASE_CG, code::CHASE_CODE};
    use kernels_gpu::{harness::SCRUB, listen::LISTEN};
    let urgent = [CHASE_CA.name, CHASE_CODE.name, CHASE_CG.name, BUILD_CHAINS.name, LISTEN.name, SCRUB.name];
    urgent.into_iter().chain(gpu.ptx().kernels()).collect::<IndexSet<_>>().into_iter().collect()
}

fn run_each(scope: &mut Scope, chosen: &[&Probe], progress: Progress) {
    let _restraint = scope.gpu.map(Gpu::restrain);
    if let Some(gpu) = scope.gpu {
        scope.run.record(catalogue::device::CLOCK, gpu.warm_up().map(Answer::measured));
    }
    for (done, probe) in chosen.iter().enumerate() {
        progress(done, chosen.len(), probe.group);
        let start = Instant::now();
        if crate::is_interrupted() {
            probe.explain(scope.run, &Error::Interrupted);
            continue;
        }
        probe.run_with_retries(scope);
        *scope.run.timings.entry(probe.group.into()).or_default() += start.elapsed().as_secs_f64();
    }
    scope.run.partial = crate::is_interrupted();
    scope.link_evidence();
    // The probes run in the order that is fastest, and a reader wants the catalogue's.
    let place =
        |id: &str| catalogue::find(id).and_then(|own| catalogue::all().position(|fact| fact.id == own.id));
    scope.run.facts.sort_by_cached_key(|id, _| place(id));
    scope.run.series.values_mut().for_each(|series| series.background = true);
}
