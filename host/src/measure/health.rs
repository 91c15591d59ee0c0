//! Takes the chosen GPUs through the steps of the health test, side by side where they share nothing.

use std::{panic, slice, thread};

use super::{Target, asked};
use crate::gpu::Gpu;
use crate::interrupt::{in_journal, inherited};
use crate::probes::Progress;
use crate::probes::health::{Checkup, Request, STEPS};
use crate::report::{Report, Run, Status};
use crate::{Error, Result};

impl Target {
    /// Tests each GPU for faults. Every run has a verdict, with the check [`CHECK`](crate::probes::health::CHECK).
    pub fn health(&self, request: Request, progress: Progress) -> Result<Report> {
        let infos = self.device.gpus()?;
        in_journal(|journal| journal.expect(infos.iter().map(Into::into)));
        let mut checkups = Vec::from_iter(infos.iter().map(|info| Checkup::new(info, request)));
        let gpus = side_by_side(&infos, |info| on(info.index, || Gpu::with_ptx(info.clone(), self.ptx)));
        // A card that cannot be opened has a finding. If none can, and NVML knows of no fault, it is the
        // request, the driver or another process that is to blame.
        if gpus.iter().all(|gpu| matches!(gpu, Err(Error::Input(_) | Error::NoGpu(_))))
            && !infos.iter().any(Checkup::has_a_bad_record)
        {
            gpus[0].clone()?;
        }
        for (checkup, gpu) in checkups.iter_mut().zip(&gpus) {
            gpu.iter().for_each(|gpu| checkup.run.device = gpu.into());
        }
        for (done, step) in STEPS.iter().enumerate() {
            progress(done, STEPS.len(), step.name);
            let take = |(checkup, gpu): (&mut Checkup, &Gpu)| {
                on(gpu.info().index, || checkup.take(step, gpu));
                in_journal(|journal| journal.save(slice::from_mut(&mut checkup.run), false));
            };
            let open = checkups
                .iter_mut()
                .zip(&gpus)
                .filter_map(|(checkup, gpu)| Some((checkup, gpu.as_ref().ok()?)));
            if step.is_shared { open.for_each(take) } else { drop(side_by_side(open, take)) }
        }
        let finish = |((checkup, gpu), index): ((Checkup, Result<Gpu>), u32)| {
            on(index, move || {
                let mut run = checkup.finish(&gpu);
                // Closing the GPU can hang too, so its verdict is kept first, as one that has not passed yet.
                let mut kept = run.clone();
                kept.verdict.iter_mut().for_each(|verdict| verdict.passed = false);
                in_journal(|journal| journal.save(slice::from_mut(&mut kept), false));
                drop(gpu);
                in_journal(|journal| journal.save(slice::from_mut(&mut run), true));
                run
            })
        };
        let runs =
            side_by_side(checkups.into_iter().zip(gpus).zip(infos.iter().map(|info| info.index)), finish);
        let has_results = |run: &Run| run.facts.values().any(|fact| fact.status == Status::Measured);
        if crate::is_interrupted() && !runs.iter().any(has_results) {
            return Err(Error::Interrupted);
        }
        Ok(asked("health")(Report::new(runs)))
    }
}

/// Does `work`, and has the journal blame the GPU with this index if the time runs out meanwhile.
fn on<T>(index: u32, work: impl FnOnce() -> T) -> T {
    in_journal(|journal| journal.set_busy(index, true));
    let outcome = work();
    in_journal(|journal| journal.set_busy(index, false));
    outcome
}

/// Gives each item a thread of its own.
fn side_by_side<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    thread::scope(|scope| {
        let work = &work;
        let threads =
            Vec::from_iter(items.into_iter().map(|item| scope.spawn(inherited(move || work(item)))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    })
}
