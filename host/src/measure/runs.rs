//! Opens the chosen devices, and makes a run on each.

use std::slice;

use super::{DeviceChoice, Sampling, Target, device};
use crate::catalogue::{self, Id};
use crate::experiment::Backend;
use crate::gpu::{Chaser, Gpu, Info};
use crate::interrupt::in_journal;
use crate::probes::{Progress, SILENT, Scope, conditions};
use crate::report::{Fact, Report, Run};
use crate::{Error, Result};

impl Target {
    /// Runs a probe on each chosen GPU in turn, or on the model. The probe may be your own.
    ///
    /// It is called again, on a fresh run, if another program disturbed it.
    pub fn in_scopes(
        &self,
        sampling: Sampling,
        progress: Progress,
        probe: impl Fn(&mut Scope) -> Result<()>,
    ) -> Result<Report> {
        let (center, effort) = (sampling.center, sampling.effort());
        let in_scope = |backend: &mut dyn Backend, gpu: Option<&Gpu>, run: &mut Run| {
            probe(&mut Scope { center, effort, ..Scope::new(backend, gpu, run) })
        };
        let DeviceChoice::Model(file) = &self.device else {
            return self.on_gpus(progress, |gpu, run| in_scope(&mut Chaser::new(gpu)?, Some(gpu), run));
        };
        let mut model = device::model(file.as_deref())?;
        let mut run = model.new_run();
        watched(&[], slice::from_mut(&mut run), |runs| in_scope(&mut model, None, &mut runs[0]))?;
        Ok(Report::new(vec![run]))
    }

    /// The model's run, in which these facts are skipped: a model has no bandwidth.
    pub(super) fn skipping(&self, ids: &[Id]) -> Result<Report> {
        self.in_scopes(Sampling::default(), SILENT, |scope| {
            if let Err(reason) = scope.gpu() {
                ids.iter().for_each(|id| scope.run.record(id.clone(), reason.clone()));
            }
            Ok(())
        })
    }

    /// Makes a run on each chosen GPU.
    pub(super) fn on_gpus(
        &self,
        progress: Progress,
        probe: impl Fn(&Gpu, &mut Run) -> Result<()>,
    ) -> Result<Report> {
        self.on_each(&self.device.gpus()?, progress, probe)
    }

    /// Makes a run for each chosen GPU, with all of them open at once.
    pub(super) fn on_gpus_together(
        &self,
        probe: impl Fn(&[Gpu], &mut [Run]) -> Result<()>,
    ) -> Result<Report> {
        let gpus = self.open_gpus()?;
        let mut runs: Vec<Run> = gpus.iter().map(|gpu| Run::new(gpu.into())).collect();
        watched(&gpus, &mut runs, |runs| probe(&gpus, runs)).map(|()| Report::new(runs))
    }

    /// Opens all the chosen GPUs at once.
    pub(super) fn open_gpus(&self) -> Result<Vec<Gpu>> {
        let gpus = self.device.gpus()?;
        in_journal(|journal| journal.expect(gpus.iter().map(Into::into)));
        gpus.into_iter().map(|info| Gpu::with_ptx(info, self.ptx)).collect()
    }

    /// Makes a run on each GPU in turn. One that cannot be measured costs the others nothing.
    pub(super) fn on_each(
        &self,
        gpus: &[Info],
        progress: Progress,
        probe: impl Fn(&Gpu, &mut Run) -> Result<()>,
    ) -> Result<Report> {
        in_journal(|journal| journal.expect(gpus.iter().map(Into::into)));
        let measure = |(done, info): (usize, &Info)| {
            crate::interrupt::check()?;
            log::info!("opening GPU {}: {}", info.index, info.name);
            in_journal(|journal| journal.save(&mut [Run::new(info.into())], false));
            let gpu = Gpu::with_ptx(info.clone(), self.ptx)?;
            let mut runs = [Run::new((&gpu).into())];
            watched(slice::from_ref(&gpu), &mut runs, |runs| probe(&gpu, &mut runs[0]))?;
            in_journal(|journal| journal.save(&mut runs, true));
            // Closing this GPU and opening the next take long, and the caller now has results to wait for.
            progress(done + 1, gpus.len(), &format!("closing GPU {}", info.index));
            let [run] = runs;
            Ok(run)
        };
        let outcomes: Vec<Result<Run>> = gpus.iter().enumerate().map(measure).collect();
        if outcomes.iter().all(Result::is_err) {
            return outcomes.into_iter().collect::<Result<_>>().map(Report::new);
        }
        let runs =
            gpus.iter().zip(outcomes).map(|(info, run)| run.unwrap_or_else(|error| unmeasured(info, error)));
        Ok(Report::new(runs.collect()))
    }
}

/// The run of a GPU that gave no results.
fn unmeasured(info: &Info, error: Error) -> Run {
    let mut run = Run::new(info.into());
    match error {
        Error::Interrupted => run.partial = true,
        error => run.record(catalogue::device::PROBE.member(&[&"device"]), Fact::failed(error)),
    }
    run
}

/// Measures with an eye on the conditions. After an interrupt, what there is stands as partial, and
/// if there is nothing then the run fails.
fn watched(gpus: &[Gpu], runs: &mut [Run], probe: impl FnMut(&mut [Run]) -> Result<()>) -> Result<()> {
    in_journal(|journal| journal.save(runs, false));
    match conditions::steadily(gpus, runs, probe, |_| false) {
        Ok(()) | Err(Error::Interrupted) => (),
        Err(error) => return Err(error),
    }
    gpus.iter().zip(&mut *runs).for_each(|(gpu, run)| conditions::warn(gpu, run));
    runs.iter_mut().for_each(|run| run.partial = crate::is_interrupted());
    let is_empty = |run: &Run| run.facts.values().all(|fact| fact.value.is_none()) && run.series.is_empty();
    if runs.iter().all(|run| run.partial && is_empty(run)) { Err(Error::Interrupted) } else { Ok(()) }
}
