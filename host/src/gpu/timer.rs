//! Times queued work with events, leaving out the time that the host takes to queue it.

use cust::event::{Event, EventFlags};
use kernels_gpu::harness::{GATE, GateParams};

use super::buffer::Pinned;
use super::driver::During;
use super::{Gpu, Shape};
use crate::Result;

/// How long the stream is held at most, in nanoseconds.
const HOLD_LIMIT: u64 = 50_000_000;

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
        const ACTION: &str = "time a launch";
        self.flags.as_mut_slice().fill(0);
        let open = self.flags.address();
        let params = GateParams { open, expired: open.skip(1), limit: HOLD_LIMIT };
        // SAFETY: both words are pinned memory, which waits for the stream before it is freed.
        unsafe { self.gpu.kernel(&GATE)?.launch(Shape { blocks: 1, threads: 1 }, params)? };

        let stream = self.gpu.stream()?;
        let queued = (self.start.record(stream).during(ACTION))
            .and_then(|()| enqueue())
            .and_then(|()| self.stop.record(stream).during(ACTION));
        // SAFETY: the word is ours, and is volatile on both sides.
        unsafe { (open.get() as *mut u32).write_volatile(1) };
        self.gpu.synchronize()?;
        queued?;

        let milliseconds = self.stop.elapsed_time_f32(&self.start).during(ACTION)?;
        self.gpu.note_timing()?;
        Ok((self.flags.as_mut_slice()[1] == 0).then_some(f64::from(milliseconds) * 1e3))
    }
}
