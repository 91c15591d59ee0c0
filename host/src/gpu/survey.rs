//! Which SMs there are, and how fast their clock runs.

use kernels_gpu::harness::{SURVEY, SURVEY_CLUSTERS, Span, SurveyParams};

use super::calls::code;
use super::kernel::Kernel;
use super::{Buffer, Gpu, Ptx, Shape};
use crate::analysis::median;
use crate::experiment::{self, CLOCK_SPAN};
use crate::{Error, Result};

/// The SM's clock during `span`, if that was long enough to tell.
pub(super) fn clock_mhz(span: &Span) -> Option<f64> {
    experiment::clock_mhz(span.cycles, span.nanoseconds)
}

/// Makes a device's refusal of clusters of `size` blocks an [`Error::Unsupported`]. A MIG slice or a
/// small GPC may lack the SMs for one.
pub(super) fn in_clusters<T>(size: u32, launch: impl FnOnce() -> Result<T>) -> Result<T> {
    let refusals = [code::INVALID_CLUSTER_SIZE, code::LAUNCH_OUT_OF_RESOURCES];
    launch().map_err(|error| match error {
        Error::Driver { cause, .. } if refusals.iter().any(|refusal| refusal.to_string() == cause) => {
            Error::Unsupported(format!("this device cannot launch clusters of {size} blocks"))
        }
        error => error,
    })
}

impl Gpu {
    /// Keeps every SM busy until the clock stops rising, and returns it in MHz. It returns at once if the
    /// clock is still where the first call left it.
    pub fn warm_up(&self) -> Result<f64> {
        const ROUND: u64 = 2_000_000;
        const MOST_ROUNDS: usize = 100;
        const STEADY_ROUNDS: usize = 10;
        const SAME_CLOCK: f64 = 0.005;
        self.prepare_to_listen()?;
        if let Some(&warm) = self.0.warm_clock.get()
            && (self.clock_mhz()? / warm - 1.0).abs() < SAME_CLOCK
        {
            return Ok(warm);
        }
        let mut clocks = Vec::new();
        loop {
            let clock = self.clock_over(ROUND)?;
            let steady = clocks
                .iter()
                .rev()
                .nth(STEADY_ROUNDS)
                .is_some_and(|&earlier| clock <= earlier * (1.0 + SAME_CLOCK));
            // A card that boosts beyond its rated clock passes through that, and does not stay.
            let is_rated = |clock: &f64| (clock / self.info().clock_mhz - 1.0).abs() < SAME_CLOCK;
            if steady
                || (is_rated(&clock) && clocks.last().is_some_and(is_rated))
                || clocks.len() == MOST_ROUNDS
            {
                _ = self.0.warm_clock.set(clock);
                return Ok(clock);
            }
            clocks.push(clock);
        }
    }

    /// The SMs' clock at this moment.
    pub fn clock_mhz(&self) -> Result<f64> {
        self.clock_over(CLOCK_SPAN)
    }

    fn clock_over(&self, nanoseconds: u64) -> Result<f64> {
        Ok(median(&self.survey(nanoseconds)?.iter().filter_map(clock_mhz).collect::<Vec<_>>()))
    }

    /// The ids of the SMs that run this process's blocks, rising.
    pub fn sm_ids(&self) -> Result<Vec<u32>> {
        let mut ids: Vec<u32> = self.survey(1)?.iter().map(|span| span.sm as u32).collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// The SMs of each cluster of `size` blocks, in a launch that fills the GPU with them.
    /// A size that the device refuses gives [`Error::Unsupported`].
    pub fn clusters(&self, size: u32) -> Result<Vec<Vec<u32>>> {
        self.require_clusters()?;
        let shape = Shape { blocks: (4 * self.info().sms).next_multiple_of(size), threads: 32 };
        let spans = in_clusters(size, || {
            self.spans(&self.kernel(&SURVEY_CLUSTERS)?.in_clusters_of(size)?, shape, 1)
        })?;
        Ok(spans
            .chunks(size as usize)
            .map(|cluster| cluster.iter().map(|span| span.sm as u32).collect())
            .collect())
    }

    pub(super) fn require_clusters(&self) -> Result<()> {
        let unsupported = || Error::Unsupported("thread-block clusters need sm_90 or later".into());
        (self.ptx() >= Ptx::Sm90).then_some(()).ok_or_else(unsupported)
    }

    /// Fills the GPU with blocks that each stay for `stay` nanoseconds.
    fn survey(&self, stay: u64) -> Result<Vec<Span>> {
        let kernel = self.kernel(&SURVEY)?;
        self.spans(&kernel, kernel.filling(kernel.max_threads()?)?, stay)
    }

    fn spans(&self, kernel: &Kernel<SurveyParams>, shape: Shape, stay: u64) -> Result<Vec<Span>> {
        let arrived = Buffer::zeroed(self, 1)?;
        let spans = Buffer::zeroed(self, shape.blocks as usize)?;
        // SAFETY: the counter is zero, and there is a span for each block.
        unsafe {
            kernel.launch(shape, SurveyParams { arrived: arrived.address(), spans: spans.address(), stay })?
        };
        let spans = spans.to_vec(spans.len())?;
        match spans.iter().position(|span| span.nanoseconds < stay) {
            Some(block) => {
                Err(Error::Verification(format!("block {block} of the survey of SMs left no record")))
            }
            None => Ok(spans),
        }
    }
}
