//! How many bytes a second does each level of the GPU's own memory move?

mod curves;
mod fetch_curves;
pub(super) mod fetches;
mod levels;
mod own_side;
mod peaks;

use std::time::Instant;

use self::fetches::Fetcher;
use super::{Progress, Scope};
use crate::analysis::{Center, Stats};
use crate::catalogue::{self, Declaration};
use crate::error::require_count;
use crate::experiment::name;
use crate::gpu::{Gpu, Info, Operation, Streamer, Table};
use crate::report::{Run, Series, Unit};
use crate::units::{Bytes, GIB};
use crate::{Error, Result};

/// The facts that [`headline`] records.
pub const HEADLINE: &[&Declaration] = &[
    catalogue::shared::READ_BANDWIDTH,
    catalogue::l1::READ_BANDWIDTH,
    catalogue::l2::READ_BANDWIDTH,
    catalogue::dram::READ_BANDWIDTH,
    catalogue::dram::WRITE_BANDWIDTH,
    catalogue::dram::COPY_BANDWIDTH,
    catalogue::dram::TRIAD_BANDWIDTH,
];
/// The most samples of a figure.
const MAX_SAMPLES: u32 = 1000;

const RATE: Unit = Unit::GigabytesPerSecond;
/// An array is this many times the size of L2, so that what L2 holds of it does not matter.
const DRAM_FACTOR: u64 = 64;
/// With less than this many times, a figure would not be DRAM's.
const LEAST_DRAM_FACTOR: u64 = 8;

/// Something to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// Reads of shared memory
    Shared,
    /// Reads that hit in L1
    L1,
    /// Reads and writes that hit in L2, with L1 bypassed
    L2,
    /// Read, write, copy and triad
    Dram,
    /// Atomic additions, to many words and to one
    Atomic,
    /// Reads against footprint
    Footprint,
    /// DRAM reads against the SMs in use
    Sms,
    /// DRAM reads against stride
    Stride,
    /// DRAM latency under rising load
    Load,
    /// Rereads of a working set, with each SM given only its own side of L2 and without
    Sides,
    /// DRAM reads against the bytes in flight on each SM
    Flight,
    /// Reads against the width of an access
    Width,
    /// Bulk reads against tile and depth
    Bulk,
    /// Reads of another block's shared memory
    Remote,
    /// Reads of random rows, against the row and the table
    Gather,
    /// Writes of random rows, against the row and the table
    Scatter,
    /// The latency of a signal between each two SMs
    Signal,
}

/// What to measure, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The parts, in order.
    pub parts: Vec<Part>,
    /// Samples of each figure.
    pub samples: u32,
    /// Which figure stands for them.
    pub center: Center,
}

impl Default for Request {
    fn default() -> Self {
        Self { parts: clap::ValueEnum::value_variants().to_vec(), samples: 5, center: Center::Median }
    }
}

impl Request {
    /// Checks everything that does not depend on the device.
    pub fn validate(&self) -> Result<()> {
        require_count("samples", self.samples, MAX_SAMPLES)
    }
}

/// A GPU's arrays, and the sizes that sweeps over them are planned from.
struct Bench<'a> {
    streamer: Streamer,
    gpu: &'a Gpu,
    l1: u64,
    l2: u64,
    samples: u32,
    center: Center,
}

impl<'a> Bench<'a> {
    /// Takes cache sizes from the run if it has measured them, and otherwise from the driver.
    fn new(gpu: &'a Gpu, request: &Request, run: &Run) -> Result<Self> {
        let info = gpu.info();
        let size = |id, queried| run.value(id).map_or(queried, |size| size as u64);
        let (l1, l2) = (size(catalogue::l1::SIZE, info.sm_shared.into()), size(catalogue::l2::SIZE, info.l2));
        // The three arrays take at most half of what is spare. Of an allowance, they leave some for the
        // working sets that are about the size of L2.
        let allowed = gpu.allowance()?.map_or(u64::MAX, |allowed| allowed.saturating_sub(2 * info.l2));
        let room = (gpu.spare_memory()? / 2).min(allowed) / 3;
        let capacity = (DRAM_FACTOR * l2.max(info.l2)).clamp(GIB, 8 * GIB).min(room);
        let Request { samples, center, .. } = *request;
        Ok(Self { streamer: Streamer::new(gpu, capacity)?, gpu, l1, l2, samples, center })
    }

    /// A footprint that must come from DRAM.
    fn dram_footprint(&self) -> Result<u64> {
        from_dram(self.streamer.capacity(), self.largest_l2(), "arrays")
    }

    /// The same, but only as near to `bytes` as DRAM must still serve. It is for work that would take long over all.
    fn dram_footprint_near(&self, bytes: u64) -> Result<u64> {
        self.dram_footprint().map(|all| bytes.clamp(LEAST_DRAM_FACTOR * self.largest_l2(), all))
    }

    /// The greater of the measured size and the driver's.
    fn largest_l2(&self) -> u64 {
        self.l2.max(self.gpu.info().l2)
    }
}

/// `bytes`, if DRAM must serve a pass over so many beside an L2 of this size. `what` names them.
fn from_dram(bytes: u64, l2: u64, what: &str) -> Result<u64> {
    let least = LEAST_DRAM_FACTOR * l2;
    let too_little =
        || Error::Unsupported(format!("too little memory is free for {what} of {}", Bytes(least)));
    (bytes >= least).then_some(bytes).ok_or_else(too_little)
}

/// The memory that the parts work on. Each kind takes up to half of what is spare, so one is held at a time.
struct Holder<'a> {
    gpu: &'a Gpu,
    request: &'a Request,
    bench: Option<Bench<'a>>,
    fetcher: Option<Fetcher<'a>>,
}

impl<'a> Holder<'a> {
    fn bench(&mut self, run: &mut Run) -> Result<&mut Bench<'a>> {
        self.fetcher = None;
        let bench = self.bench.take().map_or_else(|| Bench::new(self.gpu, self.request, run), Ok)?;
        run.add_setting("arrays", Bytes(bench.streamer.capacity()));
        Ok(self.bench.insert(bench))
    }

    fn fetcher(&mut self) -> Result<&mut Fetcher<'a>> {
        self.bench = None;
        let new = || Fetcher::spanning(self.gpu, self.request.samples, self.request.center);
        let fetcher = self.fetcher.take().map_or_else(new, Ok)?;
        Ok(self.fetcher.insert(fetcher))
    }

    fn measure(&mut self, part: Part, run: &mut Run) -> Result<()> {
        let (sweeps, fetches) = (catalogue::dram::CURVE, catalogue::fetches::CURVE);
        match part {
            Part::Shared | Part::L1 => self.bench(run)?.on_the_sm(part, run),
            Part::L2 => {
                self.bench(run)?.l2(run, Operation::Read);
                self.bench(run)?.l2(run, Operation::Write);
            }
            Part::Dram => self.bench(run)?.dram(run),
            Part::Atomic => self.bench(run)?.atomics(run),
            Part::Footprint => add_curve(self.bench(run)?.by_footprint(), sweeps, "by_footprint", run),
            Part::Sms => add_curve(self.bench(run)?.by_sms(), sweeps, "by_sms", run),
            Part::Stride => add_curve(self.bench(run)?.by_stride(), sweeps, "by_stride", run),
            Part::Load => add_curve(self.bench(run)?.loaded_latency(), sweeps, "loaded_latency", run),
            Part::Sides => add_curve(self.bench(run)?.by_side(), sweeps, "by_side", run),
            Part::Flight => self.fetcher()?.bytes_in_flight(run),
            Part::Width => add_curve(self.fetcher()?.by_width(), fetches, "by_width", run),
            Part::Bulk => {
                self.fetcher()?.bulk(run);
                add_curve(self.fetcher()?.bulk_by_depth(), fetches, "bulk_by_depth", run);
            }
            Part::Remote => self.fetcher()?.remote(run),
            Part::Gather => {
                self.fetcher()?.gathers(run);
                let curve = self.fetcher()?.by_table("Gathers by the size of the table", Table::time_gather);
                add_curve(curve, fetches, "gather_by_table", run);
            }
            Part::Scatter => {
                add_curve(self.fetcher()?.scatter_by_row(), fetches, "scatter_by_row", run);
                let curve =
                    self.fetcher()?.by_table("Scatters by the size of the table", Table::time_scatter);
                add_curve(curve, fetches, "scatter_by_table", run);
            }
            Part::Signal => {
                let curve =
                    fetch_curves::signal_by_pair(self.gpu, self.request.samples, self.request.center, run);
                add_curve(curve, fetches, "signal_by_pair", run);
            }
        }
        Ok(())
    }
}

/// Records a curve of this family, or under the same id a fact that says why there is none.
fn add_curve(curve: Result<Series>, family: &'static Declaration, name: &str, run: &mut Run) {
    let id = family.member(&[&name]);
    match curve {
        Ok(series) => run.add_series(id.as_ref(), series),
        Err(error) => run.record(id, error),
    }
}

/// Measures the parts that were asked for. One that fails is recorded, and the others go on.
pub fn measure(gpu: &Gpu, request: &Request, run: &mut Run, progress: Progress) -> Result<()> {
    request.validate()?;
    let _restraint = gpu.restrain();
    // First, because the map gives its own verdicts on other programs, and would take those on our timings.
    if request.parts.contains(&Part::Signal) {
        progress(0, request.parts.len(), "GPCs");
        fetch_curves::find_gpcs(gpu, run)?;
    }
    let mut holder = Holder { gpu, request, bench: None, fetcher: None };
    for (done, &part) in request.parts.iter().enumerate() {
        let start = Instant::now();
        progress(done, request.parts.len(), &name(part));
        match holder.measure(part, run) {
            // Memory that this part cannot get does not undo what the earlier ones found.
            Err(error @ (Error::Driver { .. } | Error::Unsupported(_))) if done > 0 => {
                run.record(catalogue::device::PROBE.member(&[&name(part)]), error);
            }
            outcome => outcome?,
        }
        run.timings.insert(format!("bandwidth.{}", name(part)), start.elapsed().as_secs_f64());
    }
    Ok(())
}

/// Records the [`HEADLINE`] facts alone, with the searches that they came from.
pub fn headline(scope: &mut Scope) -> Result<()> {
    let request = Request { samples: 3 * scope.effort, center: scope.center, ..Request::default() };
    let mut full = scope.run.clone();
    let mut bench = Bench::new(scope.gpu()?, &request, &full)?;
    bench.on_the_sm(Part::Shared, &mut full);
    bench.on_the_sm(Part::L1, &mut full);
    bench.l2(&mut full, Operation::Read);
    bench.dram(&mut full);
    for &id in HEADLINE {
        let fact = full.facts[id.id].clone();
        scope.run.series.extend(fact.series.as_ref().and_then(|id| full.series.swap_remove_entry(id)));
        scope.run.record(id, fact);
    }
    Ok(())
}

/// The rate that no figure for DRAM can exceed, if there is a peak to tell by.
fn dram_limit(gpu: &Info) -> Option<f64> {
    gpu.memory_peak().ok().map(|peak| peaks::MOST_OVERCLOCK * peak)
}

/// The summary of some samples from a GPU. Having none means that it could not time them.
pub(super) fn summarise(samples: &[f64], gpu: &Info) -> Result<Stats> {
    Stats::of(samples).ok_or_else(|| gpu.why_untimed())
}
