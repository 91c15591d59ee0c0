//! How long does a thread wait for a copy into shared memory, a barrier, a fence or a signal, and the host
//! for a launch?

use std::collections::BTreeMap;

use super::Scope;
use crate::Result;
use crate::analysis::{Center, Stats, median, quantile};
use crate::catalogue::Declaration;
use crate::catalogue::waits::{
    ASYNC_COPY, BLOCK_BARRIER, BULK_COPY, CLUSTER_BARRIER, FAR_SIGNAL, FENCE, LAUNCH, NEAR_SIGNAL, SIGNAL,
};
use crate::gpu::{Gpu, Signal, Wait};
use crate::report::{Answer, Run, Series, Unit};

/// The facts of [`probe`].
pub const FACTS: &[&Declaration] =
    &[ASYNC_COPY, BULK_COPY, BLOCK_BARRIER, CLUSTER_BARRIER, FENCE, SIGNAL, NEAR_SIGNAL, FAR_SIGNAL, LAUNCH];

/// The addresses that each SM times. So many 4 KiB in a row lie evenly in L2's partitions.
const ADDRESSES: u32 = 32;
/// The windows that each SM times of a barrier, which has no address.
const BARRIER_WINDOWS: u32 = 4;
/// The timed round trips of each pair of SMs at each of its addresses.
const TRIPS: u32 = 3;

/// Records every wait. One that the GPU lacks, or that fails, costs the others nothing.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (gpu, center, effort) = (scope.gpu()?, scope.center, scope.effort);
    gpu.warm_up()?;
    for (fact, wait, steps) in [
        (ASYNC_COPY, Wait::AsyncCopy, ADDRESSES),
        (BULK_COPY, Wait::BulkCopy, ADDRESSES),
        (BLOCK_BARRIER, Wait::BlockBarrier(gpu.info().block_threads), BARRIER_WINDOWS),
        (CLUSTER_BARRIER, Wait::ClusterBarrier, BARRIER_WINDOWS),
        (FENCE, Wait::Fence, ADDRESSES),
    ] {
        let answer = gpu.time_wait(wait, steps * effort).map(|means| {
            let series = add_by_sm(scope.run, fact, &means);
            summary(means.iter().map(|&(_, cycles)| cycles), center).from_series(series)
        });
        scope.run.record(fact, answer);
    }
    _ = signals(gpu, TRIPS * effort, center, scope.run);
    let launches = gpu.time_launches(5 * effort);
    scope.run.record(LAUNCH, launches.map(|times| summary(times, center)));
    Ok(())
}

/// Records the latencies of signals, with each SM's median as its evidence, and returns every pair's.
pub(super) fn signals(gpu: &Gpu, trips: u32, center: Center, run: &mut Run) -> Result<Vec<Signal>> {
    let signals = gpu.time_signals(trips).inspect_err(|error| {
        [SIGNAL, NEAR_SIGNAL, FAR_SIGNAL].into_iter().for_each(|fact| run.record(fact, error.clone()));
    })?;
    let mut of_sms = BTreeMap::<u32, Vec<f64>>::new();
    for signal in &signals {
        signal.sms.iter().for_each(|&sm| of_sms.entry(sm).or_default().push(signal.cycles));
    }
    let medians = Vec::from_iter(of_sms.iter().map(|(&sm, cycles)| (sm, median(cycles))));
    let series = add_by_sm(run, SIGNAL, &medians);
    let cycles = Vec::from_iter(signals.iter().map(|signal| signal.cycles));
    run.record(SIGNAL, summary(cycles.iter().copied(), center).from_series(series));
    // With two partitions of L2 about half of the pairs are across, so each quartile is the middle of one kind.
    run.record(NEAR_SIGNAL, Answer::measured(quantile(&cycles, 0.25)));
    run.record(FAR_SIGNAL, Answer::measured(quantile(&cycles, 0.75)));
    Ok(signals)
}

/// Records a fact's cycles on each SM, and returns the id of that series.
fn add_by_sm(run: &mut Run, fact: &Declaration, cycles: &[(u32, f64)]) -> String {
    let id = format!("{}.{}_by_sm", fact.topic.prefix, fact.id.replace('.', "_"));
    let (columns, rows) = (
        [("sm", Unit::None), ("time", Unit::Cycles)],
        cycles.iter().map(|&(sm, cycles)| [sm.into(), cycles]),
    );
    run.add_series(&id, Series::new(format!("{}, by SM", fact.id), columns, rows).in_background());
    id
}

fn summary(samples: impl IntoIterator<Item = f64>, center: Center) -> Answer {
    Answer::sampled(Stats::of(&Vec::from_iter(samples)).expect("a timing has a sample"), center)
}
