//! How many bytes a second does each level of the GPU's own memory move?

mod curves;
mod levels;
mod own_side;
mod peaks;

use std::time::Instant;

use super::{Progress, Scope};
use crate::analysis::{Center, Stats};
use crate::catalogue::{self, Declaration};
use crate::error::require_count;
use crate::experiment::name;
use crate::gpu::{Gpu, Info, Operation, Streamer};
use crate::report::Run;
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
pub const MAX_SAMPLES: u32 = 1000;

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
    info: &'a Info,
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
        Ok(Self { streamer: Streamer::new(gpu, capacity)?, gpu, info, l1, l2, samples, center })
    }

    /// A footprint that must come from DRAM.
    fn dram_footprint(&self) -> Result<u64> {
        let (capacity, least) = (self.streamer.capacity(), LEAST_DRAM_FACTOR * self.l2.max(self.info.l2));
        (capacity >= least).then_some(capacity).ok_or_else(|| {
            Error::Unsupported(format!("too little memory is free for arrays of {}", Bytes(least)))
        })
    }
}

/// Measures the parts that were asked for. One that fails is recorded, and the others go on.
pub fn measure(gpu: &Gpu, request: &Request, run: &mut Run, progress: Progress) -> Result<()> {
    request.validate()?;
    let _restraint = gpu.restrain();
    let mut bench = Bench::new(gpu, request, run)?;
    run.add_setting("arrays", Bytes(bench.streamer.capacity()));
    for (done, &part) in request.parts.iter().enumerate() {
        let start = Instant::now();
        progress(done, request.parts.len(), &name(part));
        match part {
            Part::Shared | Part::L1 => bench.on_the_sm(part, run),
            Part::L2 => {
                bench.l2(run, Operation::Read);
                bench.l2(run, Operation::Write);
            }
            Part::Dram => bench.dram(run),
            Part::Atomic => bench.atomics(run),
            Part::Footprint => bench.curve(run, "by_footprint", Bench::by_footprint),
            Part::Sms => bench.curve(run, "by_sms", Bench::by_sms),
            Part::Stride => bench.curve(run, "by_stride", Bench::by_stride),
            Part::Load => bench.curve(run, "loaded_latency", Bench::loaded_latency),
            Part::Sides => bench.curve(run, "by_side", Bench::by_side),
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

/// The summary of some samples from a GPU. Having none means that it could not time them.
pub(super) fn summarise(samples: &[f64], gpu: &Info) -> Result<Stats> {
    Stats::of(samples).ok_or_else(|| gpu.why_untimed())
}
