//! What is L2 made of, how is it partitioned, and how far is it from each SM?

use super::Scope;
use super::geometry::{Edge, Geometry, Level};
use crate::analysis::{Stats, groups};
use crate::experiment::{Experiment, Load};
use crate::report::{Fact, Series, Unit};
use crate::units::KIB;
use crate::{Error, Result};

/// The series of each SM's latency.
pub const BY_SM: &str = "l2.latency_by_sm";
/// Addresses that each SM is timed on.
const ADDRESSES: u64 = 256;

/// The part of L2 that an SM's loads find their data in.
pub fn level(scope: &mut Scope) -> Result<Level> {
    let chain = Experiment { load: Load::Cg, footprint: 16 * KIB, ..Experiment::default() };
    Level::new(scope, "l2", chain, f64::MIN, 0.15)
}

/// Records the geometry, the latencies and the partitions.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let near = level(scope)?;
    let seen = near.measure(scope);
    let spread = spread(&near, &seen);
    let (loads, atomics) =
        (from_each_sm(scope, spread)?, from_each_sm(scope, Experiment { load: Load::Atomic, ..spread })?);
    let partitions = groups::by_nearness(&atomics).ok_or_else(|| {
        Error::Inconclusive("SMs do not divide the addresses into near and far between them".into())
    });

    let per_sm = seen.edge.clone();
    let whole = match &partitions {
        Ok(partitions) if partitions.len() == 1 => None,
        _ => Some(whole(scope, spread, &seen)),
    };
    near.record(scope, seen);
    scope.run.add_fact("l2.size_per_sm", per_sm.map(|edge| edge.fact("l2")));
    if let Some(whole) = whole {
        scope.run.add_fact("l2.size", whole.map(|edge| edge.fact("l2.atomic")));
    }
    scope.add_groups("l2.partition", "l2.partitions", partitions);
    record_latencies(scope, &loads, &atomics);
    Ok(())
}

/// A chain over addresses in every slice: a part of a chain that fits, so it fits too.
fn spread(near: &Level, seen: &Geometry) -> Experiment {
    let (Ok(line), Ok(edge)) = (&seen.line, &seen.edge) else { return near.chain };
    let stride = (edge.size / 2 / ADDRESSES / line).max(1) * line;
    Experiment { scatter: *line as u32, ..near.spanning((ADDRESSES * stride).min(edge.size / 2), stride) }
}

/// Each SM's latency to each link. They take turns, so that none waits for another.
fn from_each_sm(scope: &mut Scope, chain: Experiment) -> Result<Vec<(u32, Vec<f64>)>> {
    let (sms, laps) = (scope.backend.sms().to_vec(), 5 * scope.effort);
    sms.into_iter()
        .map(|sm| Ok((sm, scope.laps(Experiment { sm: Some(sm), ..chain }, laps)?.latencies())))
        .collect()
}

/// The size of all the partitions. A load copies far data into the near partition, so loads never
/// find more than that holds. An atomic stays at the address's home.
fn whole(scope: &mut Scope, spread: Experiment, seen: &Geometry) -> Result<Edge> {
    let (fetch, line) = (seen.fetch.clone()?, seen.line.clone()?);
    // A far hit is nearly as slow as a near miss, and the chain has already met every slice.
    let level = Level::new(scope, "l2.atomic", Experiment { load: Load::Atomic, ..spread }, f64::MIN, 0.0)?;
    let rough = level.rough_size(scope, line)?;
    let edge = level.edge(scope, fetch, line, rough)?;
    level.plot_edge(scope, edge.size, line).map(|()| edge)
}

fn record_latencies(scope: &mut Scope, loads: &[(u32, Vec<f64>)], atomics: &[(u32, Vec<f64>)]) {
    let mean = |latencies: &[f64]| Stats::of(latencies).map(|stats| stats.mean);
    let (mut load, mut near, mut far) = (Vec::new(), Vec::new(), Vec::new());
    for ((_, loads), (_, atomics)) in loads.iter().zip(atomics) {
        let limit = groups::divide(atomics).unwrap_or(f64::INFINITY);
        let (nearer, farther): (Vec<f64>, Vec<f64>) = atomics.iter().partition(|&&latency| latency < limit);
        load.extend(mean(loads));
        near.extend(mean(&nearer));
        far.extend(mean(&farther));
    }

    let sms = loads.iter().map(|(sm, _)| [f64::from(*sm)]);
    let mut series = Series::new("L2: latency from each SM", [("sm", Unit::None)], sms);
    for (id, column, latencies) in [
        ("latency", "latency", load),
        ("atomic_latency", "near atomic", near),
        ("far_latency", "far atomic", far),
    ] {
        let fact = match Stats::of(&latencies).filter(|stats| stats.count == loads.len()) {
            Some(stats) => {
                series = series.with_column(column, Unit::Cycles, latencies);
                Fact::sampled(stats, scope.center, Unit::Cycles).from_series(BY_SM)
            }
            None if latencies.is_empty() => Fact::skipped("no address is far from any SM"),
            None => Fact::unknown("only some SMs have far addresses"),
        };
        scope.run.add_fact(format!("l2.{id}"), fact);
    }
    scope.run.add_series(BY_SM, series);
}
