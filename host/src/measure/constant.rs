//! The experiments on constant memory.

use super::{Sampling, Target, asked};
use crate::Result;
use crate::catalogue::chase::{CONSTANT_CLOCK, CONSTANT_TIMER_OVERHEAD};
use crate::catalogue::constant;
use crate::experiment::Experiment;
use crate::probes::constant::latency::{self, Footprints};
use crate::probes::constant::{bandwidth, placement};
use crate::probes::{Progress, Scope, chase};
use crate::report::Report;

impl Target {
    /// Measures latency against footprint, with `samples` at each, on `sm` or else the lowest SM.
    pub fn constant_latency(
        &self,
        footprints: Footprints,
        samples: u32,
        sm: Option<u32>,
        sampling: Sampling,
        progress: Progress,
    ) -> Result<Report> {
        let on_sm = |experiment| Experiment { sm, ..experiment };
        let experiments: Vec<_> = footprints
            .experiments(samples.saturating_mul(sampling.effort()))?
            .into_iter()
            .map(on_sm)
            .collect();
        chase::check(&experiments)?;
        self.in_scopes(sampling, progress, |Scope { backend, run, center, .. }| {
            let points = chase::measure(*backend, &experiments, progress)?;
            run.add_setting("stride", footprints.stride);
            chase::record_conditions(run, [CONSTANT_TIMER_OVERHEAD, CONSTANT_CLOCK], &points[0]);
            run.add_series(latency::SERIES, latency::curve(&points, *center));
            Ok(())
        })
        .map(asked("constant latency"))
    }

    /// Finds which levels two blocks share, on each pair of SMs or else on one pair of each kind.
    pub fn constant_sharing(
        &self,
        pairs: &[placement::Pair],
        sampling: Sampling,
        progress: Progress,
    ) -> Result<Report> {
        self.in_scopes(sampling, progress, |scope| placement::sharing(scope, pairs, progress))
            .map(asked("constant sharing"))
    }

    /// Finds which levels also hold instructions, on the same pairs.
    pub fn constant_icache(
        &self,
        pairs: &[placement::Pair],
        sampling: Sampling,
        progress: Progress,
    ) -> Result<Report> {
        self.in_scopes(sampling, progress, |scope| placement::icache(scope, pairs, progress))
            .map(asked("constant icache"))
    }

    /// Measures bytes a cycle against the number of blocks.
    pub fn constant_bandwidth(&self, sampling: Sampling, progress: Progress) -> Result<Report> {
        if self.device.is_model() {
            return self.skipping(&["one_sm", "all_sms"].map(|sms| constant::BANDWIDTH.member(&[&1, &sms])));
        }
        self.in_scopes(sampling, progress, |scope| bandwidth::probe(scope, progress))
            .map(asked("constant bandwidth"))
    }
}
