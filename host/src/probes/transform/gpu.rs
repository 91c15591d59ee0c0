//! The transform's speed on a GPU.

use std::slice;

use glam::{DVec4, Vec4};

use super::{Precision, Request, Times, wall_time};
use crate::analysis::median;
use crate::experiment::name;
use crate::gpu::{Buffer, Gpu, Launch, Noise, Reach, Shape, Sieve, Stage, Timer, Transformer, Variant};
use crate::probes::Progress;
use crate::report::Run;
use crate::transform::{Least, Minimum, Operands, Vertex, Workload, bytes_per_vertex, check};
use crate::{Error, Result};

/// Vertices that are checked between two looks for Ctrl-C, where there are no products to fetch.
const UNSTAGED: usize = 1 << 22;
/// Buffers rotate until this many times the size of L2 has passed, so that each comes from DRAM.
const ROTATION: f64 = 4.0;
/// The most pairs of buffers. An input too small to rotate out of L2 with these is timed there.
const MOST_PAIRS: usize = 32;
/// A sample takes about this long, if that needs no more than the most turns.
const SAMPLE_MICROSECONDS: f64 = 1500.0;
const MOST_TURNS: usize = 8;

/// A workload on a GPU, ready to be timed.
pub struct Bench<'a, V: Vertex> {
    workload: Workload<V>,
    stores: bool,
    /// Inputs, all alike, and an output for each.
    pairs: Vec<(Buffer<V>, Buffer<V>)>,
    stage: Stage<V>,
    transformer: Transformer<'a, V>,
    timer: Timer,
    sms: u32,
}

impl<'a, V: Vertex> Bench<'a, V> {
    /// Puts the workload on the GPU. Unless it `stores`, the transform finds the minimum only.
    pub fn new(gpu: &'a Gpu, workload: Workload<V>, stores: bool) -> Result<Self> {
        let count = workload.count;
        let bytes = count as f64 * bytes_per_vertex::<V>(stores) as f64;
        let rotated = (ROTATION * gpu.info().l2 as f64 / bytes).ceil() as usize;
        let pair = |_| Ok((Buffer::zeroed(gpu, count)?, Buffer::zeroed(gpu, count)?));
        let mut pairs = (0..rotated.clamp(1, MOST_PAIRS)).map(pair).collect::<Result<Vec<_>>>()?;
        let ((first, _), others) = pairs.split_first_mut().expect("there is a pair");
        let mut stage = Stage::new(gpu, count)?;
        stage.write(first, |first, vertices| workload.fill_past_caches(first, vertices))?;
        others.iter_mut().filter(|_| count > 0).try_for_each(|(input, _)| input.enqueue_copy_from(first))?;
        let (transformer, timer) = (Transformer::new(gpu)?, Timer::new(gpu)?);
        Ok(Self { workload, stores, pairs, stage, transformer, timer, sms: gpu.info().sms })
    }

    /// Microseconds on the device for one transform.
    fn transform_time(&mut self) -> Result<Option<f64>> {
        let Self { workload, stores, pairs, transformer, timer, .. } = self;
        time_each(timer, pairs, |(input, output)| {
            transformer.enqueue(workload.matrix, Operands::new(&*input, stores.then_some(output)))
        })
    }

    /// Microseconds on the device for the driver's copy of an input to its output.
    pub fn copy_time(&mut self) -> Result<Option<f64>> {
        time_each(&mut self.timer, &mut self.pairs, |(input, output)| output.enqueue_copy_from(input))
    }

    /// Queues one transform, for a caller that times it.
    pub fn enqueue_transform(&mut self) -> Result<()> {
        let (input, output) = &mut self.pairs[0];
        self.transformer.enqueue(self.workload.matrix, Operands::new(&*input, self.stores.then_some(output)))
    }

    /// Queues the driver's copy likewise.
    pub fn enqueue_copy(&mut self) -> Result<()> {
        let (input, output) = &mut self.pairs[0];
        output.enqueue_copy_from(input)
    }

    /// Microseconds of wall time from the call until the host has the minimum.
    pub fn answer_time(&mut self) -> Result<f64> {
        let pairs = self.pairs.len();
        let (answered, time) = wall_time(|| (0..pairs).try_for_each(|pair| self.answer(pair).map(drop)));
        answered.map(|()| time / pairs as f64)
    }

    fn answer(&mut self, pair: usize) -> Result<Option<Minimum>> {
        let (input, output) = &mut self.pairs[pair];
        self.transformer.run(self.workload.matrix, Operands::new(&*input, self.stores.then_some(output)))
    }

    /// Uses `launch` from now on, and returns its shape. What it leaves open, a rule decides for the
    /// fused kernel and a search for the blocked one.
    pub fn select(&mut self, launch: Launch) -> Result<Shape> {
        let (count, Launch { variant, blocks, threads }) = (self.workload.count, launch);
        self.transformer.launch = match variant {
            Variant::Blocked if blocks.is_none() || threads.is_none() => self.search(launch)?,
            _ => launch,
        };
        self.transformer.shape(count, self.stores)
    }

    /// The fastest of the shapes that `launch` leaves open.
    fn search(&mut self, launch: Launch) -> Result<Launch> {
        let most_workers = (self.workload.count as u64).min(1 << 24);
        let doublings = |first: u32, count: u32| (0..count).map(|doubling| first << doubling).collect();
        let grids: Vec<u32> = launch.blocks.map_or_else(|| doublings(self.sms, 12), |blocks| vec![blocks]);
        let sizes: Vec<u32> = launch.threads.map_or_else(|| doublings(32, 6), |threads| vec![threads]);
        let mut best = (f64::INFINITY, launch);
        for threads in sizes {
            let has_work =
                |&&blocks: &&u32| blocks == grids[0] || Shape { blocks, threads }.workers() <= most_workers;
            for &blocks in grids.iter().filter(has_work) {
                self.transformer.launch = Launch { blocks: Some(blocks), threads: Some(threads), ..launch };
                self.answer(0)?;
                let first = self.answer_time()?;
                // A shape that is far behind needs no more samples.
                if first < 2.0 * best.0 {
                    let time = median(&[first, self.answer_time()?, self.answer_time()?]);
                    if time < best.0 {
                        best = (time, self.transformer.launch);
                    }
                }
            }
        }
        Ok(best.1)
    }

    /// Runs the transform into each poisoned output, and checks every vertex and the minimum.
    pub fn check(&mut self) -> Result<Option<Minimum>> {
        let (count, mut found) = (self.workload.count, None);
        for pair in 0..self.pairs.len() {
            self.pairs[pair].1.poison(count)?;
            found = self.answer(pair)?;
            let (workload, mut least) = (&self.workload, Least::NONE);
            let mut check_part = |part, products: Option<&[V]>| {
                check::of_workload(workload, part, products).map(|own| least = least.min(own))
            };
            if self.stores {
                self.stage.read(&self.pairs[pair].1, |part, products| check_part(part, Some(products)))?;
            } else {
                (0..count).step_by(UNSTAGED).try_for_each(|first| {
                    crate::interrupt::check()
                        .and_then(|()| check_part(first..count.min(first + UNSTAGED), None))
                })?;
            }
            check::minimum::<V>(found, least)?;
        }
        Ok(found)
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
pub fn on_gpu(gpu: &Gpu, request: &Request, run: &mut Run, progress: Progress) -> Result<()> {
    request.validate()?;
    match request.precision {
        Precision::F32 => measure::<Vec4>(gpu, request, run, progress),
        Precision::F64 => measure::<DVec4>(gpu, request, run, progress),
    }
}

fn measure<V: Vertex>(gpu: &Gpu, request: &Request, run: &mut Run, progress: Progress) -> Result<()> {
    let mut bench = Bench::new(gpu, request.workload::<V>()?, request.stores)?;
    let shape = bench.select(request.launch)?;
    let checked = bench.check();

    let times = if checked.is_ok() { sample(gpu, &mut bench, request, progress)? } else { Times::default() };
    request.record::<V>(run, &times, checked)?;
    run.add_setting("variant", name(request.launch.variant));
    run.add_setting("blocks", shape.blocks);
    run.add_setting("threads", shape.threads);
    Ok(())
}

/// Times the copy, the transform and the answer in turns, and again where another program got in the way.
fn sample<V: Vertex>(
    gpu: &Gpu,
    bench: &mut Bench<V>,
    request: &Request,
    progress: Progress,
) -> Result<Times> {
    let mut sieves = [Noise::Device, Noise::Device, Noise::Host]
        .map(|noise| Sieve::new(slice::from_ref(gpu), request.samples, noise, Reach::Memory));
    // Says whether any of the three wanted another sample.
    let mut round = |bench: &mut Bench<V>| {
        let timers =
            [Bench::copy_time, Bench::transform_time, |bench: &mut Bench<V>| bench.answer_time().map(Some)];
        sieves.iter_mut().zip(timers).try_fold(false, |any, (sieve, time)| {
            let wanted = sieve.wants_more()?;
            if wanted {
                sieve.add(time(bench)?.map(|time| (time, time)));
            }
            Ok(any || wanted)
        })
    };
    bench.copy_time()?;
    let mut rounds = 0;
    let sampled =
        request.rounds(progress).try_for_each(|_| round(bench).map(|_| rounds += 1)).and_then(|()| {
            while rounds == request.samples && round(bench)? {}
            Ok(())
        });
    match sampled {
        Err(Error::Interrupted) if rounds > 0 => (),
        sampled => sampled?,
    }
    let mut obstacle = gpu.info().why_untimed();
    let [copy, transform, answer] = sieves.map(|sieve| match sieve.finish() {
        Err(Error::Disturbed) => {
            obstacle = Error::Disturbed;
            Ok(Vec::new())
        }
        times => times,
    });
    Ok(Times { copy: copy?, transform: transform?, answer: answer?, obstacle: Some(obstacle) })
}
