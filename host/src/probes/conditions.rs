//! The conditions that facts were measured under: other programs, and the clock.

use std::cell::LazyCell;
use std::time::Duration;

use super::chase::Point;
use super::exposure;
use crate::catalogue;
use crate::experiment::Backend;
use crate::gpu::Gpu;
use crate::report::{Run, Status, Warning};
use crate::{Error, Result};

/// The waits before the second try and the third.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(200)];
/// A clock below this share of the rated one is worth a warning.
const SLOW: f64 = 0.9;

/// Calls `probe` until no other program disturbs it and its runs are not `in_doubt`, up to three
/// times. There is a run for each GPU; with no GPUs, one try is all.
///
/// Timings that another program may have spoilt are never kept. If it only copied, the results that
/// copies cannot touch stand.
pub fn steadily(
    gpus: &[Gpu],
    runs: &mut [Run],
    mut probe: impl FnMut(&mut [Run]) -> Result<()>,
    in_doubt: impl Fn(&Run) -> bool,
) -> Result<()> {
    let before = runs.to_vec();
    let mut pauses = PAUSES.iter().filter(|_| !gpus.is_empty());
    loop {
        let mut outcome = probe(runs);
        let mut has_lost_results = false;
        if copies_ran(gpus) {
            for (run, before) in runs.iter_mut().zip(&before) {
                has_lost_results |= exposure::withdraw(run, before);
            }
        }
        let spoilt = were_spoilt(gpus);
        if !matches!(spoilt, Ok(false)) {
            runs.clone_from_slice(&before);
            outcome = spoilt.map_or_else(|failure| outcome.and(Err(failure)), |_| Err(Error::Disturbed));
        }
        let again = !crate::is_interrupted()
            && (has_lost_results || matches!(outcome, Err(Error::Disturbed)) || runs.iter().any(&in_doubt));
        let Some(&pause) = pauses.next().filter(|_| again) else {
            gpus.iter().zip(&mut *runs).for_each(|(gpu, run)| record_clock(gpu, run));
            crate::interrupt::in_journal(|journal| journal.save(runs, false));
            return outcome;
        };
        log::info!("measuring again");
        std::thread::sleep(pause);
        runs.clone_from_slice(&before);
    }
}

/// Whether another program may have spoilt a timing since the last call. Every GPU is asked.
pub(super) fn were_spoilt(gpus: &[Gpu]) -> Result<bool> {
    let verdicts: Vec<_> = gpus.iter().map(Gpu::kernels_ran).collect();
    verdicts.into_iter().try_fold(false, |any, ran| Ok(ran? || any))
}

/// Whether another program's copies may have touched a timing since the last call. Every GPU is asked.
pub(super) fn copies_ran(gpus: &[Gpu]) -> bool {
    gpus.iter().filter(|gpu| gpu.copies_ran()).count() > 0
}

/// The points of a chase that have just been measured, without those that another program's copies may
/// have touched. The run says if any are missing.
pub fn untouched(backend: &mut dyn Backend, mut points: Vec<Point>, run: &mut Run) -> Vec<Point> {
    let (is_sweep, is_safe) = (points.len() > 1, |point: &Point| point.experiment.stays_on_the_sm());
    if points.iter().all(is_safe) || !backend.copies_ran() {
        return points;
    }
    exposure::leave_unknown(
        run,
        if is_sweep { catalogue::chase::BEYOND_L1 } else { catalogue::chase::LATENCY },
    );
    points.retain(is_safe);
    // One point is no curve, and would pass for a chase of its own.
    if points.len() > 1 { points } else { Vec::new() }
}

/// Gives the clock of this moment to the facts that have just been measured, and says what holds
/// it down.
pub(super) fn record_clock(gpu: &Gpu, run: &mut Run) {
    let clock = LazyCell::new(|| gpu.clock_mhz().ok().map(f64::round));
    for fact in run.facts.values_mut().filter(|fact| fact.status == Status::Measured) {
        fact.clock_mhz = fact.clock_mhz.or_else(|| *clock);
    }
    if LazyCell::get(&clock).is_some()
        && let Ok(reasons) = gpu.info().throttle_reasons()
    {
        run.add_throttling(&reasons);
    }
}

/// Warns of what a reader of a finished run should know.
pub fn warn(gpu: &Gpu, run: &mut Run) {
    if gpu.is_instrumented() {
        let message =
            "compute-sanitizer is attached, so these timings are of its code and not of the GPU.".into();
        run.warnings.push(Warning { message, remedy: "Measure without it.".into() });
    }
    if let seen @ 1.. = gpu.disturbances() {
        let message = format!(
            "Another program was seen on the GPU {seen} times. What it disturbed was measured again, or left unknown."
        );
        run.warnings.push(Warning { message, remedy: "Stop it if a fact is missing.".into() });
    }
    let (slowest, rated) = (
        run.facts.values().filter_map(|fact| fact.clock_mhz).fold(f64::INFINITY, f64::min),
        gpu.info().clock_mhz,
    );
    if slowest < SLOW * rated {
        let message = format!(
            "The clock was as low as {slowest:.0} MHz, of {rated:.0}. Cycles beyond L1, times and bandwidths depend on it."
        );
        run.warnings.push(Warning { message, remedy: "Check `nvidia-smi -q -d PERFORMANCE`.".into() });
    }
}
