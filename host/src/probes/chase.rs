//! How long does a load take, at each footprint?

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Progress, Scope, conditions};
use crate::analysis::{Center, Stats};
use crate::catalogue::{self, Declaration};
use crate::error::{require, require_count};
use crate::experiment::{Backend, Experiment, MAX_LOADS, Sample, Space, name};
use crate::report::{Answer, Column, Number, Run, Series, Unit, Values};
use crate::room::require_room;
use crate::units::{Bytes, KIB, MIB};
use crate::{Error, Result};

/// The most footprints in a sweep.
const MAX_POINTS: usize = 1 << 14;

/// The host memory that a recorded time takes on its way into a report.
const TIME_BYTES: u64 = 64;

/// The footprints that a chase is run at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprints {
    /// One, whose result is facts.
    One(u64),
    /// Many, whose result is a curve.
    Rising {
        /// The first and the last, or `None` for a range that suits the space.
        range: Option<(u64, u64)>,
        /// Footprints to each doubling.
        steps: u32,
    },
}

/// What to chase, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    /// The chain, apart from its footprint. Each of its `windows` is a sample: the mean of a run of
    /// `loads` dependent loads.
    pub chain: Experiment,
    /// The footprints.
    pub footprints: Footprints,
    /// Whether each load is timed alone, and recorded. The same runs of loads are then averaged.
    pub trace: bool,
    /// Which figure stands for the samples.
    pub center: Center,
}

impl Request {
    /// Checks everything that does not depend on the device.
    pub fn validate(&self) -> Result<()> {
        check(&self.experiments()?)
    }

    fn experiments(&self) -> Result<Vec<Experiment>> {
        let Experiment { space, stride, loads, windows, .. } = self.chain;
        let footprints = match self.footprints {
            Footprints::One(footprint) => vec![footprint],
            Footprints::Rising { range, steps } => {
                let (from, to) = range.unwrap_or(match space {
                    Space::Global => (4 * KIB, 256 * MIB),
                    Space::Host => (4 * KIB, MIB),
                    _ => (KIB, 32 * KIB),
                });
                geometric(from, to, steps, stride)?
            }
        };
        let (loads, windows) = if self.trace {
            let total = u64::from(loads) * u64::from(windows);
            require!(total <= MAX_LOADS, "a trace of {total} loads is more than the limit of {MAX_LOADS}");
            (1, total as u32)
        } else {
            (loads, windows)
        };
        Ok(footprints
            .into_iter()
            .map(|footprint| Experiment { footprint, loads, windows, ..self.chain })
            .collect())
    }

    fn record_settings(&self, run: &mut Run) {
        let Experiment { space, load, links, order, seed, stride, threads, loads, barriers, .. } = self.chain;
        for (setting, value) in [
            ("space", name(space)),
            ("load", name(load)),
            ("links", name(links)),
            ("order", name(order)),
            ("seed", seed.to_string()),
            ("stride", stride.to_string()),
            ("threads", threads.to_string()),
            ("loads", loads.to_string()),
            ("barriers", barriers.to_string()),
        ] {
            run.add_setting(setting, value);
        }
        if let Footprints::One(footprint) = self.footprints {
            run.add_setting("footprint", footprint);
        }
    }
}

/// Runs the request, and records its settings and results.
pub fn probe(Scope { backend, run, .. }: &mut Scope, request: &Request, progress: Progress) -> Result<()> {
    // Loads that are timed alone are summarised as if each sample had been timed whole. The median of
    // single loads would be the time of a hit, or of a miss, and not that of the chain.
    let together = if request.trace { request.chain.loads } else { 1 };
    let points = measure_averaging(*backend, &request.experiments()?, together, progress)?;
    let points = conditions::untouched(*backend, points, run);
    request.record_settings(run);
    record(run, &points, request.center);
    Ok(())
}

/// An experiment, and what it found.
#[derive(Clone, Debug)]
pub struct Point {
    /// The experiment.
    pub experiment: Experiment,
    /// Its sample.
    pub sample: Sample,
    /// The summary of its cycles a load.
    pub cycles: Stats,
}

impl Point {
    /// The summary in nanoseconds, if the device has a clock.
    pub fn nanoseconds(&self) -> Option<Stats> {
        self.sample.clock_mhz.map(|clock| self.cycles.scaled(1e3 / clock))
    }
}

/// Footprints from `from` to `to`, `steps` to each doubling, rounded to whole strides.
pub(super) fn geometric(from: u64, to: u64, steps: u32, stride: u64) -> Result<Vec<u64>> {
    require!(0 < from && from <= to, "a sweep from {} to {} is empty", Bytes(from), Bytes(to));
    require_count("steps to each doubling", steps, 256)?;
    let stride = stride.max(1) as f64;
    let exact = (0..).map(|step| from as f64 * (f64::from(step) / f64::from(steps)).exp2());
    let rounded =
        exact.take_while(|&size| size < to as f64).map(|size| ((size / stride).round() * stride) as u64);
    let mut footprints: Vec<u64> =
        [from].into_iter().chain(rounded.skip(1)).map(|size| size.clamp(from, to)).collect();
    footprints.push(to);
    footprints.dedup();
    Ok(footprints)
}

/// Runs each experiment with the device to itself. If that is interrupted, it returns what it has.
pub fn measure(
    backend: &mut dyn Backend,
    experiments: &[Experiment],
    progress: Progress,
) -> Result<Vec<Point>> {
    measure_averaging(backend, experiments, 1, progress)
}

/// The same, with each summary taken over the means of so many windows `together`.
fn measure_averaging(
    backend: &mut dyn Backend,
    experiments: &[Experiment],
    together: u32,
    progress: Progress,
) -> Result<Vec<Point>> {
    check(experiments)?;
    // The largest goes first: if it does not fit, that shows at once, and memory is allocated once.
    let mut points = Vec::with_capacity(experiments.len());
    for (done, &experiment) in experiments.iter().rev().enumerate() {
        progress(done, experiments.len(), &Bytes(experiment.footprint).to_string());
        let sample = match backend.run(experiment) {
            Err(Error::Interrupted) if !points.is_empty() => break,
            sample => sample?,
        };
        let mean = |windows: &[f64]| windows.iter().sum::<f64>() / windows.len() as f64;
        let means: Vec<f64> = sample.cycles.chunks(together as usize).map(mean).collect();
        let cycles = Stats::of(&means).expect("an experiment has a window");
        points.push(Point { experiment, sample, cycles });
    }
    points.reverse();
    Ok(points)
}

/// Checks a sweep as far as that can be done without a device.
pub(crate) fn check(experiments: &[Experiment]) -> Result<()> {
    require!((1..=MAX_POINTS).contains(&experiments.len()), "a sweep has 1 to {MAX_POINTS} footprints");
    experiments.iter().try_for_each(Experiment::validate)?;
    let windows: u64 = experiments.iter().map(|experiment| u64::from(experiment.windows)).sum();
    require!(windows <= MAX_LOADS, "the sweep would record {windows} times, and the limit is {MAX_LOADS}");
    require_room(format_args!("{windows} recorded times"), windows * TIME_BYTES)
}

/// Latency against footprint.
pub(crate) fn curve(title: &str, points: &[Point], center: Center) -> Series {
    let columns = [
        ("footprint", Unit::Bytes),
        ("latency", Unit::Cycles),
        ("mean", Unit::Cycles),
        ("min", Unit::Cycles),
        ("max", Unit::Cycles),
        ("time", Unit::Nanoseconds),
    ];
    let row = |point: &Point| {
        let Stats { mean, min, max, .. } = point.cycles;
        let time = point.nanoseconds().map_or(f64::NAN, |stats| stats.center(center));
        [point.experiment.footprint as f64, point.cycles.center(center), mean, min, max, time]
    };
    let mut series = Series::new(title, columns, points.iter().map(row));
    if points.iter().any(|point| point.sample.clock_mhz.is_none()) {
        series.columns.pop();
    }
    series
}

/// Records the conditions that `point` was measured under, as the facts for the timer's cost and the clock.
pub(crate) fn record_conditions(
    run: &mut Run,
    [overhead, clock_fact]: [&'static Declaration; 2],
    point: &Point,
) {
    run.add_setting("sm", point.sample.sm);
    if let Some(peer) = point.sample.peer_sm {
        run.add_setting("memory_sm", peer);
    }
    run.record(overhead, Answer::measured(point.sample.overhead));
    if let Some(clock) = point.sample.clock_mhz {
        run.record(clock_fact, Answer::measured(clock));
    }
}

/// Records one chase as facts, or several as a curve, and every load if each was timed alone.
pub(super) fn record(run: &mut Run, points: &[Point], center: Center) {
    let Some(first) = points.first() else { return };
    let traced = first.experiment.loads == 1;
    if let ([point], false) = (points, crate::is_interrupted()) {
        run.record(catalogue::chase::LATENCY, Answer::sampled(point.cycles, center));
        if let Some(time) = point.nanoseconds() {
            run.record(catalogue::chase::TIME, Answer::sampled(time, center));
        }
        if traced {
            run.add_series("chase.histogram", histogram("Loads by latency", &point.sample.cycles));
        }
    } else {
        run.add_series("chase.sweep", curve("Latency by footprint", points, center));
    }
    let loads = |point: &Point| f64::from(point.experiment.loads) * f64::from(point.experiment.windows);
    run.record(catalogue::chase::VERIFIED, Answer::measured(points.iter().map(loads).sum()));
    if traced {
        run.add_series(catalogue::chase::TRACE, trace(points).in_background());
    }
    record_conditions(run, [catalogue::chase::TIMER_OVERHEAD, catalogue::chase::CLOCK], first);
}

/// Every load: the index of the cell that it read, and its latency.
fn trace(points: &[Point]) -> Series {
    let column = |name: &str, unit, value: fn(&Point, usize) -> f64| {
        let mut values = Vec::with_capacity(points.iter().map(|point| point.sample.cycles.len()).sum());
        for point in points {
            let loads = (0..point.sample.cycles.len()).into_par_iter();
            values.par_extend(loads.map(|load| Number(value(point, load))));
        }
        Column { name: name.into(), unit, values: Values::Numbers(values) }
    };
    let cell = |Point { experiment, sample, .. }: &Point, load: usize| {
        (experiment.offset(u64::from(sample.first_step) + load as u64) / experiment.stride) as f64
    };
    let columns = vec![
        column("load", Unit::None, |_, load| load as f64),
        column("latency", Unit::Cycles, |point, load| point.sample.cycles[load]),
        column("index", Unit::None, cell),
        column("footprint", Unit::Bytes, |point, _| point.experiment.footprint as f64),
    ];
    Series { title: "Every load".into(), background: false, columns }
}

/// Counts latencies in the narrowest bins, from one cycle wide, of which few enough are in use.
pub(super) fn histogram(title: &str, cycles: &[f64]) -> Series {
    histograms(title, &[("loads", cycles)])
}

/// The same for several kinds of load, with a column for each.
pub(super) fn histograms(title: &str, kinds: &[(&str, &[f64])]) -> Series {
    const MOST_BINS: usize = 32;
    let counts: Vec<_> = kinds.iter().map(|(_, loads)| count_by_cycle(loads)).collect();
    let (mut starts, mut width) = (BTreeSet::from_iter(counts.iter().flat_map(BTreeMap::keys).copied()), 1);
    while starts.len() > MOST_BINS {
        width *= 2;
        starts = starts.into_iter().map(|start| start.div_euclid(width) * width).collect();
    }
    let rows = starts.iter().map(|&start| [start as f64]);
    let series = Series::new(format!("{title}, in {width}-cycle bins"), [("from", Unit::Cycles)], rows);
    kinds.iter().zip(counts).fold(series, |series, ((name, _), counts)| {
        let in_bin =
            |&start: &i64| counts.range(start..start + width).map(|(_, count)| count).sum::<usize>() as f64;
        series.with_column(name, Unit::None, starts.iter().map(in_bin))
    })
}

/// How many loads took each whole number of cycles.
fn count_by_cycle(loads: &[f64]) -> BTreeMap<i64, usize> {
    let mut counts = BTreeMap::new();
    // Most loads of a long trace take as long as the one before.
    for run in loads.chunk_by(|a, b| a == b) {
        *counts.entry(run[0].round() as i64).or_default() += run.len();
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_has_both_ends_and_whole_strides_between() {
        assert_eq!(geometric(1024, 4096, 2, 128).unwrap(), [1024, 1408, 2048, 2944, 4096]);
        assert_eq!(geometric(100, 100, 2, 128).unwrap(), [100]);
        assert!(geometric(4096, 1024, 2, 128).is_err());
        assert!(geometric(0, 1024, 2, 128).is_err());
    }

    #[test]
    fn a_histogram_widens_its_bins_and_loses_no_load() {
        let cycles: Vec<f64> = (0..1000).map(f64::from).chain([1e6]).collect();
        let loads = histogram("", &cycles).numbers("loads").unwrap();
        assert!(loads.len() <= 32);
        assert_eq!(loads.iter().sum::<f64>(), 1001.0);
    }
}
