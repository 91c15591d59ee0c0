//! What is L2 made of, how is it partitioned, and how far is it from each SM?

use super::Scope;
use super::geometry::{Edge, Geometry, Level, Outline};
use crate::analysis::groups::{self, Groups};
use crate::analysis::{Laps, MEDIAN_NOISE, Stats, median};
use crate::catalogue;
use crate::error::doubt_unless;
use crate::experiment::{Experiment, Load};
use crate::report::{Answer, Fact, Series, Unit};
use crate::units::KIB;
use crate::{Error, Result};

/// The main facts of [`probe`].
pub const FACTS: &[&catalogue::Declaration] = {
    use catalogue::l2::*;
    &[SIZE, SIZE_PER_SM, LINE, FETCH, WAYS, LATENCY, FAR_LATENCY, PARTITIONS]
};

/// The series of each SM's latency.
pub const BY_SM: &str = "l2.latency_by_sm";
/// Addresses that each SM is timed on.
const ADDRESSES: u64 = 256;
/// The most that they span: enough to meet every slice, and little enough for any TLB.
const SPAN: u64 = 512 * KIB;
/// A hit in a slice that a short chain does not meet may be slower than the chain's by this share.
const OTHER_SLICES: f64 = 0.15;

/// Each SM's id, and its latency to each address.
type BySm = Vec<(u32, Vec<f64>)>;

/// The part of L2 that an SM's loads find their data in.
pub fn level(scope: &mut Scope) -> Result<Level> {
    let chain = Experiment { load: Load::Cg, footprint: 16 * KIB, ..Experiment::default() };
    Level::new(scope, "l2", chain, None, OTHER_SLICES)
}

/// Records the geometry, the latencies and the partitions.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let mut near = level(scope)?;
    let outline = near.outline(scope);
    // Had the short chain missed, no read would be slower than its loads, and there would be no fetch.
    if let Err(doubt) = &outline.fetch {
        near.record_hits(scope.run);
        return Err(doubt.clone());
    }
    let spread = spread(&near, &outline);
    let loads = from_each_sm(scope, &near, spread)?;
    let atomics = from_each_sm(scope, &near, Experiment { load: Load::Atomic, ..spread })?;
    let sides = Sides::of(&atomics);
    // What leaves an SM's own partition may still be in another, which is the fastest kind of miss.
    if let (Some(own), Some(far)) = (sides.near.first(), sides.far.first()) {
        near.expect_miss(near.hits.latency.mean + far - own);
    }

    let mut seen = near.measure_from(scope, outline.clone());
    let atomic = Level::new(scope, "l2.atomic", Experiment { load: Load::Atomic, ..spread }, None, 0.0)?;
    atomic.record_hits(scope.run);
    let whole = whole(scope, &atomic, &seen, outline);
    let partitions = partitions(&atomics, &seen.edge, &whole);
    seen.edge = seen.edge.and_then(|edge| one_partition(scope, edge, &whole, &partitions));
    if whole.is_ok() {
        seen.line = seen.line.or(seen.likely_line.clone());
    }
    let size = size(&seen, whole, &partitions);

    atomic.record_fact(scope, catalogue::l2::SIZE, size.map(|edge| edge.answer()), "census");
    near.record(scope, catalogue::l2::CACHE, seen);
    record_latencies(scope, &loads, sides, partitions.as_ref().err());
    scope.record_groups(catalogue::l2::PARTITIONS, partitions, "l2.atomic.hits");
    Ok(())
}

/// A chain over addresses in every slice, which spans too little to overflow any set.
fn spread(near: &Level, outline: &Outline) -> Experiment {
    let (Ok(fetch), Ok(Some(rough))) = (&outline.fetch, &outline.rough) else { return near.chain };
    let span = (rough / 2).min(SPAN);
    let stride = (span / ADDRESSES / fetch).max(1) * fetch;
    Experiment { scatter: *fetch as u32, ..near.spanning((ADDRESSES * stride).min(span), stride) }
}

/// Each SM's latency to each link.
fn from_each_sm(scope: &mut Scope, near: &Level, chain: Experiment) -> Result<BySm> {
    // With each address's latency good to this share, no far one is taken for a near one.
    const PRECISION: f64 = 0.01;
    // So few loads in flight seldom meet, and a link's median passes over those that do.
    const AT_ONCE: usize = 8;
    const LEAST_TURNS: usize = 8;
    let laps = (MEDIAN_NOISE * near.hits.jitter / (PRECISION * near.hits.latency.mean)).powi(2);
    let (sms, laps) = (scope.backend.sms().to_vec(), (laps as u32).clamp(5, 255) * scope.effort);
    // SMs with adjacent ids may share a way to L2, so they go in different turns.
    let (turns, mut by_sm) = (sms.len().div_ceil(AT_ONCE).max(LEAST_TURNS), BySm::new());
    for turn in 0..turns {
        let together = sms.iter().copied().skip(turn).step_by(turns);
        let traces = scope.laps_of(together.clone().map(|sm| Experiment { sm: Some(sm), ..chain }), laps)?;
        by_sm.extend(together.zip(traces.iter().map(Laps::latencies)));
    }
    by_sm.sort_by_key(|&(sm, _)| sm);
    Ok(by_sm)
}

/// The mean latency of the near atomics of each SM, and of the far ones of each SM that has any.
struct Sides {
    near: Vec<f64>,
    far: Vec<f64>,
}

impl Sides {
    fn of(atomics: &BySm) -> Self {
        let mut sides = Self { near: Vec::new(), far: Vec::new() };
        for (_, latencies) in atomics {
            let limit = groups::divide(latencies).unwrap_or(f64::INFINITY);
            let (near, far): (Vec<f64>, Vec<f64>) = latencies.iter().partition(|&&latency| latency < limit);
            sides.near.extend(mean(&near));
            sides.far.extend(mean(&far));
        }
        sides
    }
}

fn mean(latencies: &[f64]) -> Option<f64> {
    Stats::of(latencies).map(|stats| stats.mean)
}

/// The size of all the partitions. A load copies far data into the near partition, so loads never
/// find more than that holds. An atomic stays at the address's home.
fn whole(scope: &mut Scope, atomic: &Level, seen: &Geometry, outline: Outline) -> Result<Edge> {
    let rough = outline.rough?.ok_or_else(|| atomic.beyond_reach(scope))?;
    let fetch = outline.fetch?;
    atomic.census(scope, seen.line.clone().or(seen.likely_line.clone()).unwrap_or(fetch), fetch, rough)
}

/// The SMs that have the same near addresses. One group alone is believed only if loads find all of L2,
/// since noise may hide the far addresses.
fn partitions(atomics: &BySm, per_sm: &Result<Edge>, whole: &Result<Edge>) -> Result<Groups> {
    // Two partitions would make it 2.
    const MOST_RATIO: f64 = 1.2;
    let groups = groups::by_nearness(atomics).ok_or_else(no_clear_sides)?;
    if groups.len() == 1 {
        let ratio = whole.clone()?.size as f64 / per_sm.clone()?.size as f64;
        doubt_unless!(ratio < MOST_RATIO, "an SM's loads find only a part of L2, but no address is far");
    }
    Ok(groups)
}

pub(super) fn no_clear_sides() -> Error {
    Error::Inconclusive("SMs do not divide the addresses into near and far between them".into())
}

/// Checks that what one SM's loads keep can be one partition of L2.
fn one_partition(
    scope: &Scope,
    per_sm: Edge,
    whole: &Result<Edge>,
    partitions: &Result<Groups>,
) -> Result<Edge> {
    // How far the whole may be from a multiple of it, as a share of the whole.
    const UNEVEN: f64 = 0.15;
    // An L2 that has lost half of itself is still measured.
    const LEAST_OF_DRIVERS: f64 = 0.4;
    const MOST_PARTITIONS: usize = 8;
    let ratio = whole.as_ref().map_or(1.0, |whole| whole.size as f64 / per_sm.size as f64);
    doubt_unless!(
        partitions.is_ok() || (ratio.round() / ratio - 1.0).abs() < UNEVEN,
        "loads keep no whole share of L2, so far hits may have passed for near ones"
    );
    let together = per_sm.size * partitions.as_ref().map_or(MOST_PARTITIONS, Vec::len) as u64;
    doubt_unless!(
        scope.backend.limits().l2.is_none_or(|drivers| together as f64 >= LEAST_OF_DRIVERS * drivers as f64),
        "misses start far below the driver's size of L2, as when a chain meets few of its sets"
    );
    Ok(per_sm)
}

/// The best figure for the whole of L2. Where one partition is known to the line, so are they all.
fn size(seen: &Geometry, whole: Result<Edge>, partitions: &Result<Groups>) -> Result<Edge> {
    let mut whole = whole?;
    let (Ok(per_sm), Ok(line)) = (&seen.edge, &seen.line) else { return Ok(whole) };
    let parts = (whole.size as f64 / per_sm.size as f64).round() as u64;
    if partitions.as_ref().is_ok_and(|partitions| partitions.len() == 1) {
        return Ok(per_sm.clone());
    }
    if per_sm.is_exact(*line) && whole.allows(parts * per_sm.size) {
        whole.size = parts * per_sm.size;
    }
    Ok(whole)
}

/// Records each SM's latencies. Those of atomics stand only if there is no `doubt` of the partitions.
fn record_latencies(scope: &mut Scope, loads: &BySm, Sides { near, far }: Sides, doubt: Option<&Error>) {
    // No slice is this many times as far as the typical one, so such an address missed.
    const MISSED: f64 = 1.5;
    let mean_hit = |(_, latencies): &(u32, Vec<f64>)| {
        let most = MISSED * median(latencies);
        mean(&latencies.iter().copied().filter(|&latency| latency < most).collect::<Vec<_>>())
    };
    let load = loads.iter().filter_map(mean_hit).collect();
    let sms = loads.iter().map(|(sm, _)| [f64::from(*sm)]);
    let mut series = Series::new("L2: latency from each SM", [("sm", Unit::None)], sms);
    for (id, column, latencies, doubt) in [
        (catalogue::l2::LATENCY, "latency", load, None),
        (catalogue::l2::ATOMIC_LATENCY, "near atomic", near, doubt),
        (catalogue::l2::FAR_LATENCY, "far atomic", far, doubt),
    ] {
        let stats = Stats::of(&latencies).filter(|stats| stats.count == loads.len());
        if stats.is_some() {
            series = series.with_column(column, Unit::Cycles, latencies);
        }
        let fact = match (doubt, stats) {
            (Some(doubt), _) => Answer::from(doubt.clone()).from_series(BY_SM),
            (None, Some(stats)) => Answer::sampled(stats, scope.center).from_series(BY_SM),
            (None, None) => Fact::skipped("no address is far from any SM").into(),
        };
        scope.run.record(id, fact);
    }
    scope.run.add_series(BY_SM, series);
}
