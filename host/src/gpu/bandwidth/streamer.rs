//! Times sweeps over a GPU's own memory, and checks each one.

use std::collections::HashSet;
use std::slice;

use glam::UVec4;
use kernels_gpu::Address;
use kernels_gpu::bandwidth::{self as kernels, CountParams, Pattern, ReadParams, SUMS};
use kernels_gpu::harness::Span;

use super::memory::{Memory, POISON, launch_writer};
use super::noise::{NoiseSums, check_sums};
use super::walker::Walker;
use super::{Operation, QUAD, Sweep};
use crate::analysis::median;
use crate::error::require;
use crate::gpu::survey::clock_mhz;
use crate::gpu::{Buffer, Gpu, Noise, Reach, Shape, Sieve, Timer};
use crate::{Error, Result};

/// What the two sources hold, and what a write writes.
const SOURCES: [Pattern; 2] = [Pattern(3), Pattern(5)];
const WRITTEN: Pattern = Pattern(7);

/// The samples of a launch whose results were right, without those that another program disturbed.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// 10^9 bytes or operations a second. If there are none, [`why_untimed`](crate::gpu::Info::why_untimed).
    pub rates: Vec<f64>,
    /// The SMs' clock in MHz in each sample, if blocks recorded it and ran for long enough to tell.
    pub clocks: Vec<f64>,
    /// How many SMs took part in the last sample, if blocks recorded that.
    pub sms: usize,
    /// Cycles a load of each walk that had the traffic beside it from start to end.
    pub latencies: Vec<f64>,
}

/// Three arrays on a GPU, and the kernels that sweep them.
#[derive(Debug)]
pub struct Streamer {
    arrays: Arrays,
    target: Memory,
    /// Kept for their addresses.
    _sources: [Memory; 2],
    noise: NoiseSums,
    timer: Timer,
}

/// What a launch needs, apart from the timer that it is queued under.
#[derive(Debug)]
struct Arrays {
    /// The target, then the sources.
    addresses: [Address<UVec4>; 3],
    capacity: u64,
    sums: Buffer<u32>,
    spans: Buffer<Span>,
    gpu: Gpu,
}

impl Streamer {
    /// Allocates three arrays of `capacity` bytes, and fills two with noise.
    pub fn new(gpu: &Gpu, capacity: u64) -> Result<Self> {
        let array = |pattern| {
            let mut memory = Memory::device(gpu, capacity)?;
            memory.fill(capacity, pattern).map(|()| memory)
        };
        let (mut target, mut sources) =
            (Memory::device(gpu, capacity)?, [array(SOURCES[0])?, array(SOURCES[1])?]);
        let arrays = Arrays {
            addresses: [target.address(), sources[0].address(), sources[1].address()],
            capacity,
            sums: Buffer::zeroed(gpu, SUMS as usize)?,
            spans: Buffer::zeroed(gpu, 0)?,
            gpu: gpu.clone(),
        };
        Ok(Self { arrays, target, _sources: sources, noise: NoiseSums::default(), timer: Timer::new(gpu)? })
    }

    /// The bytes of each array.
    pub fn capacity(&self) -> u64 {
        self.arrays.capacity
    }

    /// Times `samples` launches, and checks what they did.
    ///
    /// One more goes first. It loads the kernel and leaves the caches as this work leaves them, so
    /// that a sample pays for as many unwritten lines as it leaves behind.
    pub fn time(&mut self, sweep: &Sweep, samples: u32) -> Result<Timing> {
        self.prepare(sweep)?;
        let Self { timer, arrays, .. } = self;
        let clock = || arrays.spans(sweep).map(|spans| median_clock(&spans));
        let (kept, launches) = sample(timer, samples, || arrays.enqueue(sweep), clock)?;
        self.check(sweep, launches)?;
        let sms: HashSet<u64> = self.arrays.spans(sweep)?.iter().map(|span| span.sm).collect();
        Ok(Timing {
            rates: kept.iter().map(|&(time, _)| rate(sweep.bytes(), time)).collect(),
            clocks: kept.iter().map(|&(_, clock)| clock).collect::<Option<_>>().unwrap_or_default(),
            sms: sms.len(),
            latencies: Vec::new(),
        })
    }

    /// Lets `time` queue a sweep as often as it likes, and at least once. Then checks what they all did.
    pub fn check_after<T>(
        &mut self,
        sweep: &Sweep,
        time: impl FnOnce(&mut dyn FnMut() -> Result<()>) -> T,
    ) -> Result<T> {
        self.prepare(sweep)?;
        let mut launches = 0;
        let outcome = time(&mut || self.arrays.enqueue(sweep).map(|()| launches += 1));
        self.check(sweep, launches).map(|()| outcome)
    }

    /// As [`time`](Self::time) for a sweep that keeps spans, while one more thread makes
    /// dependent loads all over the other source.
    pub fn time_beside_walk(&mut self, sweep: &Sweep, samples: u32) -> Result<Timing> {
        require!(sweep.keeps_spans(), "a walk needs traffic that records its times");
        let beside = self.arrays.gpu.fork()?;
        let (mut walker, mut walk_timer) = (Walker::new(&beside, self.capacity())?, Timer::new(&beside)?);
        let walked = self.arrays.addresses[2];
        self.prepare(sweep)?;
        self.arrays.enqueue(sweep)?;
        // SAFETY: the array has the walker's size, and the walker waits for its stream when dropped.
        let walk = |walker: &Walker| unsafe { walker.enqueue(walked) };
        walk(&walker)?;

        let mut launches = 1;
        let kept = Sieve::new(slice::from_ref(&self.arrays.gpu), samples, Noise::Device, Reach::Memory)
            .collect(|| {
                launches += 1;
                walker.prepare()?;
                let enqueue = |stream| if stream == 0 { self.arrays.enqueue(sweep) } else { walk(&walker) };
                let times =
                    Timer::time_together(&mut [&mut self.timer, &mut walk_timer], enqueue, |_| Ok(()))?;
                let walk = walker.finish(SOURCES[1])?;
                let covers = |block: &Span| {
                    block.start <= walk.start
                        && walk.start + walk.nanoseconds <= block.start + block.nanoseconds
                };
                let latency =
                    self.arrays.spans(sweep)?.iter().all(covers).then(|| Walker::each_step(walk.cycles));
                Ok(times.map(|times| (times[0], (rate(sweep.bytes(), times[0]), latency))))
            })?;
        self.check(sweep, launches)?;
        let (rates, latencies): (Vec<f64>, Vec<Option<f64>>) = kept.into_iter().unzip();
        Ok(Timing { rates, latencies: latencies.into_iter().flatten().collect(), ..Timing::default() })
    }

    /// Times atomic additions: `threads` threads each add 1, `adds` times, to one of `counters`
    /// neighbouring words. Both counts are powers of two.
    pub fn time_atomics(&mut self, counters: u32, threads: u32, adds: u32, samples: u32) -> Result<Timing> {
        const BLOCK: u32 = 256;
        require!(
            counters.is_power_of_two() && threads.is_power_of_two() && threads >= counters.max(BLOCK),
            "{threads} threads cannot share {counters} counters evenly"
        );
        let gpu = &self.arrays.gpu;
        let (kernel, totals) = (gpu.kernel(&kernels::COUNT)?, Buffer::zeroed(gpu, counters as usize)?);
        let params = CountParams { counters: totals.address(), mask: counters - 1, adds };
        // SAFETY: there are `mask + 1` counters.
        let launch = || unsafe { kernel.launch(Shape { blocks: threads / BLOCK, threads: BLOCK }, params) };
        let (kept, launches) = sample(&mut self.timer, samples, launch, || Ok(()))?;
        let rates = kept.iter().map(|&(time, ())| rate(u64::from(threads) * u64::from(adds), time)).collect();
        let expected = (threads / counters).wrapping_mul(adds).wrapping_mul(launches);
        match totals.to_vec(totals.len())?.iter().position(|&total| total != expected) {
            Some(counter) => Err(Error::Verification(format!("counter {counter} did not reach {expected}"))),
            None => Ok(Timing { rates, ..Timing::default() }),
        }
    }

    /// Poisons what the sweep should write, and zeroes what it should add to.
    fn prepare(&mut self, sweep: &Sweep) -> Result<()> {
        let (shape, _) = sweep.plan(self.capacity())?;
        if sweep.keeps_spans() {
            self.arrays.spans.reserve(shape.blocks as usize)?;
            self.arrays.spans.poison(shape.blocks as usize)?;
        }
        match result(sweep.operation) {
            Some(_) => self.target.fill(sweep.footprint, POISON),
            None => self.arrays.sums.write(0, &vec![0; SUMS as usize]),
        }
    }

    fn check(&mut self, sweep: &Sweep, launches: u32) -> Result<()> {
        if let Some(pattern) = result(sweep.operation) {
            return self.target.check(sweep.quads() * QUAD, pattern);
        }
        let pass = self.noise.of(SOURCES[0], sweep.quads(), sweep.stride / QUAD as u32);
        let expected = pass.wrapping_mul(sweep.passes).wrapping_mul(launches);
        check_sums(&self.arrays.sums.to_vec(SUMS as usize)?, expected)
    }
}

impl Drop for Streamer {
    /// Once the arrays are freed, a listen would have to wait until the driver has cleared them.
    fn drop(&mut self) {
        self.arrays.gpu.finish_listening();
    }
}

impl Arrays {
    fn enqueue(&self, sweep: &Sweep) -> Result<()> {
        let write = |entries| {
            // SAFETY: the streamer's arrays have that capacity, and wait for the stream when freed.
            unsafe { launch_writer(&self.gpu, entries, sweep, self.capacity, self.addresses, WRITTEN) }
        };
        let kernel = match sweep.operation {
            Operation::Write => return write(&kernels::WRITE),
            Operation::Copy => return write(&kernels::COPY),
            Operation::Triad => return write(&kernels::TRIAD),
            Operation::Read => self.gpu.kernel(&kernels::READ[sweep.depth_index()])?,
            Operation::ReadWatched => self.gpu.kernel(&kernels::READ_WATCHED)?,
            Operation::ReadL1 => self.gpu.kernel(&kernels::READ_L1)?.with_largest_l1()?,
            Operation::ReadShared => {
                let bytes = sweep.footprint.min(u32::MAX.into()) as u32;
                self.gpu.kernel(&kernels::READ_SHARED)?.with_shared(bytes)?
            }
        };
        let (shape, tiles) = sweep.plan(self.capacity)?;
        let spans = if sweep.keeps_spans() { self.spans.address() } else { Address::new(0) };
        let (sums, stride) = (self.sums.address(), sweep.stride / QUAD as u32);
        // SAFETY: the plan keeps the tiles within the source, and `prepare` made room for the spans.
        unsafe { kernel.launch(shape, ReadParams { source: self.addresses[1], sums, spans, tiles, stride }) }
    }

    /// What each block of the last launch recorded.
    fn spans(&self, sweep: &Sweep) -> Result<Vec<Span>> {
        let blocks = if sweep.keeps_spans() { sweep.plan(self.capacity)?.0.blocks } else { 0 };
        let spans = self.spans.to_vec(blocks as usize)?;
        match spans.iter().position(|span| span.sm == u64::MAX) {
            Some(block) => Err(Error::Verification(format!("block {block} left no record"))),
            None => Ok(spans),
        }
    }
}

/// What an operation leaves in the target, if it writes.
fn result(operation: Operation) -> Option<Pattern> {
    match operation {
        Operation::Write => Some(WRITTEN),
        Operation::Copy => Some(SOURCES[0]),
        Operation::Triad => Some(SOURCES[0].triad(SOURCES[1])),
        _ => None,
    }
}

/// Launches once, then under the timer until there are `samples` clean times. Returns those, each with
/// what `inspect` found after it, and the number of launches.
pub(super) fn sample<T>(
    timer: &mut Timer,
    samples: u32,
    launch: impl Fn() -> Result<()>,
    inspect: impl Fn() -> Result<T>,
) -> Result<(Vec<(f64, T)>, u32)> {
    launch()?;
    sample_at_once(timer, samples, launch, inspect).map(|(kept, launches)| (kept, launches + 1))
}

/// The same with no untimed launch, for a kernel that has just run and left the caches as it will find them.
pub(super) fn sample_at_once<T>(
    timer: &mut Timer,
    samples: u32,
    launch: impl Fn() -> Result<()>,
    inspect: impl Fn() -> Result<T>,
) -> Result<(Vec<(f64, T)>, u32)> {
    let mut launches = 0;
    let kept =
        Sieve::new(slice::from_ref(timer.gpu()), samples, Noise::Device, Reach::Memory).collect(|| {
            launches += 1;
            timer.time(&launch)?.map(|time| Ok((time, (time, inspect()?)))).transpose()
        })?;
    Ok((kept, launches))
}

/// 10^9 a second.
pub(super) fn rate(amount: u64, microseconds: f64) -> f64 {
    amount as f64 / microseconds / 1e3
}

fn median_clock(spans: &[Span]) -> Option<f64> {
    let clocks: Vec<f64> = spans.iter().filter_map(clock_mhz).collect();
    (!clocks.is_empty()).then(|| median(&clocks))
}
