//! How long does a load take that no cache serves, and what lies on the way there?

use super::geometry::Level;
use super::{SILENT, Scope, chase, l2, sides};
use crate::analysis::{Stats, groups, median, quantile, typical};
use crate::catalogue;
use crate::error::doubt_unless;
use crate::experiment::{Experiment, Load, Warm};
use crate::report::{Answer, Fact};
use crate::units::KIB;
use crate::{Error, Result};

/// The facts of [`sides`].
pub const SIDES: &[&catalogue::Declaration] = &[catalogue::dram::NEAR_LATENCY, catalogue::dram::FAR_LATENCY];
/// The series of the two kinds of load.
const MODES: &str = "dram.modes";
/// Runs from several SMs, each short enough to fit between the turns of another program.
const RUNS: usize = 8;
/// Of first reads, more than this share miss.
const MISSING: f64 = 0.98;

/// L2's level, and a chain of so many links whose loads are all first reads. If there is none, the `facts` say why.
fn first_reads(
    scope: &mut Scope,
    links: u64,
    facts: &[&'static catalogue::Declaration],
) -> Result<(Level, Experiment)> {
    let mut l2 = l2::level(scope)?;
    let fetch = l2.fetch(scope).inspect_err(|doubt| {
        facts.iter().for_each(|fact| scope.record_from(fact, Err(doubt.clone()), "l2.cold"));
    })?;
    let stride = fetch.max(Experiment::default().stride);
    // Scattering keeps the stride from picking one partition.
    let over = |stride| Experiment {
        warm: Warm::Cold,
        scatter: fetch as u32,
        ..l2.spanning(stride * links, stride)
    };
    let (dense, wide) = (over(stride), over((sides::PAGE / links).max(stride)));
    // A dense chain meets the fewest pages. But if the sides take turns only seldom, it may lie on one of them.
    let mut has_two_sides =
        |chain| atomics(scope, chain).map(|latencies| groups::divide(&latencies).is_some());
    let chain = if !has_two_sides(dense)? && has_two_sides(wide)? { wide } else { dense };
    Ok((l2, chain))
}

/// The latency of an atomic at each link.
fn atomics(scope: &mut Scope, chain: Experiment) -> Result<Vec<f64>> {
    Ok(scope.laps(Experiment { load: Load::Atomic, warm: Warm::Steady, ..chain }, 3)?.latencies())
}

/// Records the latency of first reads, which miss whatever the size of L2.
pub fn probe(scope: &mut Scope) -> Result<()> {
    const DISTRIBUTION: &str = "dram.distribution";
    let (l2, chain) = first_reads(scope, 2 * KIB, &[catalogue::dram::LATENCY])?;
    let mut cycles = Vec::new();
    for sm in scope.some_sms(RUNS).into_iter().cycle().take(RUNS * scope.effort as usize) {
        cycles.extend(scope.laps(Experiment { sm: Some(sm), ..chain }, 1)?.cycles());
    }
    scope.run.add_series(DISTRIBUTION, chase::histogram("DRAM: loads by latency", &cycles));
    doubt_unless!(l2.threshold.miss_share(&cycles) > MISSING, "L2 served loads that it should not have held");
    let latency = typical(&cycles).expect("the trace is long");
    scope
        .run
        .record(catalogue::dram::LATENCY, Answer::sampled(latency, scope.center).from_series(DISTRIBUTION));
    Ok(())
}

/// Records the median of first reads behind the SM's own partition of L2, and of those behind another.
pub fn sides(scope: &mut Scope) -> Result<()> {
    let partitions = scope.known_size(catalogue::l2::PARTITIONS)?;
    let (l2, chain) = first_reads(scope, 512, SIDES)?;
    let (mut loads, mut medians) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for sm in scope.some_sms(RUNS).into_iter().cycle().take(RUNS * scope.effort as usize) {
        let chain = Experiment { sm: Some(sm), ..chain };
        let cycles = scope.laps(chain, 1)?.latencies();
        doubt_unless!(
            l2.threshold.miss_share(&cycles) > MISSING,
            "L2 served loads that it should not have held"
        );
        // The two kinds overlap, so each load's side is that of an atomic at its address.
        let atomics = atomics(scope, chain)?;
        let limit = if partitions == 1 { Some(f64::INFINITY) } else { groups::divide(&atomics) };
        let limit =
            limit.ok_or_else(|| Error::Inconclusive("atomics do not fall into near and far".into()))?;
        for (side, (loads, medians)) in loads.iter_mut().zip(&mut medians).enumerate() {
            let is_on_side = |(_, atomic): &(&f64, &f64)| usize::from(**atomic > limit) == side;
            let own: Vec<f64> =
                cycles.iter().zip(&atomics).filter(is_on_side).map(|(&load, _)| load).collect();
            medians.extend((!own.is_empty()).then(|| median(&own)));
            loads.extend(own);
        }
    }
    // The rare loads that take several times as long would crowd the two modes into a few bins.
    let longest = quantile(&loads.concat(), 0.99);
    loads.iter_mut().for_each(|loads| loads.retain(|&cycles| cycles <= longest));
    let [near, far] = &loads;
    scope.run.add_series(
        MODES,
        chase::histograms(
            "DRAM: the fastest 99% of near and far loads, by latency",
            &[("near loads", near), ("far loads", far)],
        ),
    );
    for (&fact, medians) in SIDES.iter().zip(medians) {
        let answer = match Stats::of(&medians) {
            Some(stats) => Answer::sampled(stats, scope.center).from_series(MODES),
            None => Fact::skipped("L2 has one partition, so no address is far").into(),
        };
        scope.run.record(fact, answer);
    }
    Ok(())
}

/// Records the classic curve of latency against footprint, from L1 to beyond L2. It needs no fact: the
/// driver's size of L2 will do to end it.
pub fn staircase(scope: &mut Scope) -> Result<()> {
    let (size, memory) = (scope.l2_bound(catalogue::l2::SIZE)?, scope.backend.limits().memory);
    let stride = scope.known_size(catalogue::l2::LINE).unwrap_or(Experiment::default().stride);
    let end = (3 * size).next_power_of_two().min(memory.unwrap_or(u64::MAX)).max(4 * KIB);
    let at = |footprint| Experiment {
        footprint,
        stride,
        loads: 1024,
        windows: 3 * scope.effort,
        ..Experiment::default()
    };
    let sweep: Vec<_> = chase::geometric(4 * KIB, end, 3, stride)?.into_iter().map(at).collect();
    let points = chase::measure(scope.backend, &sweep, SILENT)?;
    scope.run.add_series(
        catalogue::dram::SWEEP.id,
        chase::curve("Global memory: latency by footprint", &points, scope.center),
    );
    Ok(())
}
