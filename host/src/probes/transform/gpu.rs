//! The transform's speed on a GPU.

use glam::Vec4;

use super::{Request, Times, agree, record, wall_time};
use crate::Result;
use crate::analysis::median;
use crate::experiment::name;
use crate::gpu::{Buffer, Gpu, Shape, Timer, Transformer, Variant};
use crate::report::Run;
use crate::transform::{BYTES_PER_VERTEX, Minimum, Workload};

/// Vertices that the host holds at a time, to fill a buffer or to check one.
const STAGED: usize = 1 << 20;
/// Buffers rotate until this many times the size of L2 has passed, so that each comes from DRAM.
const ROTATION: f64 = 4.0;
/// The most pairs of buffers. An input too small to rotate out of L2 with these is timed there.
const MOST_PAIRS: usize = 32;
/// A sample takes about this long, if that needs no more than the most turns.
const SAMPLE_MICROSECONDS: f64 = 1500.0;
const MOST_TURNS: usize = 8;

/// A workload on a GPU, ready to be timed.
#[derive(Debug)]
pub struct Bench {
    workload: Workload,
    /// Inputs, all alike, and an output for each.
    pairs: Vec<(Buffer<Vec4>, Buffer<Vec4>)>,
    transformer: Transformer,
    timer: Timer,
    sms: u32,
}

impl Bench {
    /// Puts the workload on the GPU.
    pub fn new(gpu: &Gpu, workload: Workload) -> Result<Self> {
        let count = workload.count;
        let rotated = (ROTATION * gpu.info().l2 as f64 / (count as f64 * BYTES_PER_VERTEX)).ceil() as usize;
        let pair = |_| Ok((Buffer::zeroed(gpu, count)?, Buffer::zeroed(gpu, count)?));
        let mut pairs = (0..rotated.clamp(1, MOST_PAIRS)).map(pair).collect::<Result<Vec<_>>>()?;
        let mut staged = vec![Vec4::ZERO; STAGED.min(count)];
        for first in (0..count).step_by(STAGED) {
            let staged = &mut staged[..STAGED.min(count - first)];
            workload.fill(first, staged);
            pairs.iter_mut().try_for_each(|(input, _)| input.write(first, staged))?;
        }
        Ok(Self {
            workload,
            pairs,
            transformer: Transformer::new(gpu)?,
            timer: Timer::new(gpu)?,
            sms: gpu.info().sms,
        })
    }

    /// Microseconds on the device for one transform.
    pub fn transform_time(&mut self, variant: Variant, shape: Shape) -> Result<Option<f64>> {
        let Self { workload, pairs, transformer, timer, .. } = self;
        time_each(timer, pairs, |(input, output)| {
            transformer.enqueue(variant, shape, workload.matrix, input, output)
        })
    }

    /// Microseconds on the device for the driver's copy of an input to its output.
    pub fn copy_time(&mut self) -> Result<Option<f64>> {
        time_each(&mut self.timer, &mut self.pairs, |(input, output)| output.enqueue_copy_from(input))
    }

    /// Microseconds of wall time from the call until the host has the minimum.
    pub fn answer_time(&mut self, variant: Variant, shape: Shape) -> Result<f64> {
        let time = wall_time(|| {
            (0..self.pairs.len()).try_for_each(|pair| self.answer(variant, shape, pair).map(drop))
        })?;
        Ok(time / self.pairs.len() as f64)
    }

    fn answer(&mut self, variant: Variant, shape: Shape, pair: usize) -> Result<Option<Minimum>> {
        let (input, output) = &mut self.pairs[pair];
        self.transformer.enqueue(variant, shape, self.workload.matrix, input, output)?;
        self.transformer.minimum()
    }

    /// Completes a shape. The fused kernel has a rule; the blocked one gets the best of a search.
    pub fn shape(&mut self, variant: Variant, blocks: Option<u32>, threads: Option<u32>) -> Result<Shape> {
        let own = Transformer::shape(self.workload.count, threads);
        if variant == Variant::Fused || (blocks.is_some() && threads.is_some()) {
            return Ok(Shape { blocks: blocks.unwrap_or(own.blocks), ..own });
        }
        let mut best = (f64::INFINITY, own);
        let grids = blocks
            .map_or_else(|| (0..12).map(|doubling| self.sms << doubling).collect(), |blocks| vec![blocks]);
        for threads in threads.map_or_else(|| vec![32, 64, 128, 256, 512, 1024], |threads| vec![threads]) {
            for (rank, &blocks) in grids.iter().enumerate() {
                let shape = Shape { blocks, threads };
                if rank > 0 && shape.workers() > (self.workload.count as u64).min(1 << 24) {
                    break;
                }
                self.answer(variant, shape, 0)?;
                let times = (0..3).map(|_| self.answer_time(variant, shape)).collect::<Result<Vec<_>>>()?;
                if median(&times) < best.0 {
                    best = (median(&times), shape);
                }
            }
        }
        Ok(best.1)
    }

    /// Runs the transform into each poisoned output, and checks every vertex and the minimum.
    pub fn check(&mut self, variant: Variant, shape: Shape) -> Result<Minimum> {
        let (count, pairs) = (self.workload.count, self.pairs.len());
        let mut staged = vec![Vec4::ZERO; STAGED.min(count)];
        let mut check_pair = |pair: usize| {
            self.pairs[pair].1.poison(count)?;
            let (found, mut expected) = (self.answer(variant, shape, pair)?, None);
            for first in (0..count).step_by(STAGED) {
                let staged = &mut staged[..STAGED.min(count - first)];
                self.pairs[pair].1.read(first, staged)?;
                expected = Minimum::lesser(expected, self.workload.check(first, staged)?);
            }
            agree(found, expected)
        };
        (1..pairs).try_fold(check_pair(0)?, |_, pair| check_pair(pair))
    }
}

/// The mean time of `enqueue` over some turns through the buffers, queued back to back.
///
/// A first turn is not counted. It leaves L2 as this work leaves it, so that no work pays for
/// another's unwritten lines, and shows how many turns make the events' own cost negligible.
fn time_each<P>(
    timer: &mut Timer,
    pairs: &mut [P],
    mut enqueue: impl FnMut(&mut P) -> Result<()>,
) -> Result<Option<f64>> {
    let mut time = |turns: usize| {
        timer.time(|| (0..turns).try_for_each(|_| pairs.iter_mut().try_for_each(&mut enqueue)))
    };
    let Some(first) = time(1)? else { return Ok(None) };
    let turns = ((SAMPLE_MICROSECONDS / first) as usize).clamp(1, MOST_TURNS);
    Ok(time(turns)?.map(|time| time / (turns * pairs.len()) as f64))
}

/// Checks the transform, then times it and the driver's copy in turns.
pub fn on_gpu(gpu: &Gpu, request: &Request, run: &mut Run) -> Result<()> {
    request.validate()?;
    let variant = request.variant;
    let mut bench = Bench::new(gpu, Workload::new(request.vertices as usize, request.seed))?;
    let shape = bench.shape(variant, request.blocks, request.threads)?;
    let checked = bench.check(variant, shape);

    let mut times = Times::default();
    if checked.is_ok() {
        bench.copy_time()?;
        for _ in request.rounds() {
            times.copy.extend(bench.copy_time()?);
            times.transform.extend(bench.transform_time(variant, shape)?);
            times.answer.push(bench.answer_time(variant, shape)?);
        }
    }
    run.add_setting("vertices", request.vertices);
    run.add_setting("seed", request.seed);
    run.add_setting("variant", name(variant));
    run.add_setting("blocks", shape.blocks);
    run.add_setting("threads", shape.threads);
    record(run, request, &times, checked)
}
