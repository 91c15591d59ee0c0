//! Times queued work with events, leaving out the time that the host takes to queue it.

use cust::event::{Event, EventFlags};
use kernels_gpu::harness::{GATE, GateParams};

use super::buffer::Pinned;
use super::driver::During;
use super::{Gpu, Shape};
use crate::Result;

/// How long the stream is held at most, in nanoseconds.
const HOLD_LIMIT: u64 = 50_000_000;
const ACTION: &str = "time a launch";

/// A stopwatch on the GPU.
#[derive(Debug)]
pub struct Timer {
    start: Event,
    stop: Event,
    /// The gate's two words: open, and expired.
    flags: Pinned<u32>,
    gpu: Gpu,
}

impl Timer {
    /// Makes a stopwatch, and brings the GPU up to its working clock.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.warm_up()?;
        let event = || Event::new(EventFlags::DEFAULT).during("create an event");
        Ok(Self { start: event()?, stop: event()?, flags: Pinned::zeroed(gpu, 2)?, gpu: gpu.clone() })
    }

    /// The microseconds that the GPU takes for what `enqueue` queues.
    ///
    /// A kernel holds the stream until all of it is queued, so the GPU never waits for the host.
    /// If that kernel gives up first, as it does under a profiler, the answer is `None`. Run the
    /// work once beforehand: the driver loads a kernel at its first launch, and may wait to do so.
    pub fn time(&mut self, enqueue: impl FnOnce() -> Result<()>) -> Result<Option<f64>> {
        self.hold()?;
        let queued = self.between_events(enqueue);
        self.release();
        let time = self.read();
        queued.and(time)
    }

    /// As [`time`](Self::time), for work on several streams that all start together.
    ///
    /// `timed` and then `trailing` are called with each timer's position, to queue work on its GPU.
    /// Trailing work is not timed: it keeps up the pressure on streams that are still running.
    pub(super) fn time_together(
        timers: &mut [&mut Self],
        timed: impl Fn(usize) -> Result<()>,
        trailing: impl Fn(usize) -> Result<()>,
    ) -> Result<Option<Vec<f64>>> {
        let queued = timers.iter_mut().enumerate().try_for_each(|(position, timer)| {
            timer.hold()?;
            timer.between_events(|| timed(position))?;
            trailing(position)
        });
        timers.iter_mut().for_each(|timer| timer.release());
        // Reading may listen for other programs, and must not hear the other streams.
        timers.iter().map(|timer| timer.gpu.synchronize()).fold(queued, Result::and)?;
        timers.iter_mut().map(|timer| timer.read()).collect::<Result<Vec<_>>>().map(Option::from_iter)
    }

    /// The GPU whose stream it times.
    pub(super) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn hold(&mut self) -> Result<()> {
        self.flags.as_mut_slice().fill(0);
        let open = self.flags.address();
        let params = GateParams { open, expired: open.skip(1), limit: HOLD_LIMIT };
        // SAFETY: both words are pinned memory, which waits for the stream before it is freed.
        unsafe { self.gpu.kernel(&GATE)?.launch(Shape { blocks: 1, threads: 1 }, params) }
    }

    fn between_events(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.start.record(self.gpu.stream()?).during(ACTION)?;
        enqueue()?;
        self.stop.record(self.gpu.stream()?).during(ACTION)
    }

    fn release(&mut self) {
        // SAFETY: the word is ours, and is volatile on both sides.
        unsafe { (self.flags.address().get() as *mut u32).write_volatile(1) };
    }

    fn read(&mut self) -> Result<Option<f64>> {
        self.gpu.synchronize()?;
        let milliseconds = self.stop.elapsed_time_f32(&self.start).during(ACTION)?;
        self.gpu.note_timing()?;
        Ok((self.flags.as_mut_slice()[1] == 0).then_some(f64::from(milliseconds) * 1e3))
    }
}
