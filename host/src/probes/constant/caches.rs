//! What are the constant caches made of?

use super::latency;
use crate::analysis::search;
use crate::catalogue::{self, constant as facts};
use crate::error::doubt_unless;
use crate::experiment::{CODE_STEP, Experiment, Load, MAX_CODE, MAX_CONSTANT, Neighbour, Space};
use crate::probes::geometry::Level;
use crate::probes::{SILENT, Scope, chase, icache};
use crate::report::{Answer, Fact, Series, Unit};
use crate::{Error, Result};

/// The main facts of [`probe`].
pub const FACTS: &[&catalogue::Declaration] = {
    use catalogue::constant::*;
    &[L1_SIZE, L1_LINE, L1_FETCH, L1_WAYS, L1_LATENCY, L15_SIZE, L15_LINE, L15_FETCH, L15_WAYS, L15_LATENCY]
};

/// The series of misses against the size of a neighbour's loop.
pub const PRESSURE: &str = "const.l15.pressure";

fn chain(load: Load) -> Experiment {
    Experiment { space: Space::Constant, load, ..Experiment::default() }
}

/// The first level, on the indexed path.
pub fn l1(scope: &mut Scope) -> Result<Level> {
    Level::first(scope, facts::L1.topic.prefix, chain(Load::Ca))
}

/// The second level, which serves a chain of twice the size of the first.
pub(super) fn l15(scope: &mut Scope, first: &Level) -> Result<Level> {
    // One level's links differ by less than this share.
    const ALIKE: f64 = 0.1;
    let (size, line) = scope.size_and_line(facts::L1)?;
    let chain = first.spanning((2 * size).min(MAX_CONSTANT), line);
    // Where noise hides which loads the first level served, up to this share of them may be its hits.
    // A longer chain then has fewer, and is slower by that share of the step between the levels.
    const UNSEEN: f64 = 0.25;
    let step = if first.threshold.repeats > 1 { 1.0 - first.hits.latency.mean / first.miss } else { 0.0 };
    let level = Level::new(scope, facts::L15.topic.prefix, chain, Some(first.threshold), UNSEEN * step)?;
    level.record_hits(scope.run);
    doubt_unless!(level.hits.are_alike(ALIKE), "more than one level serves what leaves the first");
    Ok(level)
}

/// Records both levels, and the sweep that shows them.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let sweep =
        chase::geometric(256, MAX_CONSTANT, 3, 64)?.into_iter().map(|size| latency::experiment(size, 64, 3));
    let points = chase::measure(scope.backend, &sweep.collect::<Vec<_>>(), SILENT)?;
    scope.run.add_series(latency::SERIES, latency::curve(&points, scope.center));

    let first = both_levels(scope)?;
    uniform_path(scope, &first)
}

/// Records the two levels of the indexed path, and returns the first.
pub fn both_levels(scope: &mut Scope) -> Result<Level> {
    let mut first = l1(scope)?;
    let geometry = first.measure(scope);
    first.record(scope, facts::L1, geometry);

    let mut second = l15(scope, &first)?;
    let outline = second.outline(scope);
    // If no read is slower than these, they may be L2's own, and there may be no second level.
    let (fetch, holds_all) = (outline.fetch.clone()?, matches!(outline.rough, Ok(None)));
    let geometry = second.measure_from(scope, outline);
    second.record(scope, facts::L15, geometry);
    let latency = second.latency_over_sms(scope, facts::L15_LATENCY);
    scope.run.record(facts::L15_LATENCY, latency);
    if holds_all {
        match under_pressure(scope, &second, fetch) {
            // With no code to run, what the chase alone could say stands.
            Ok(()) | Err(Error::Unsupported(_)) => (),
            Err(error) => {
                for fact in [facts::L15_SIZE, facts::L15_LINE] {
                    scope.record_from(fact, Err(error.clone()), PRESSURE);
                }
            }
        }
    }
    Ok(first)
}

/// Sizes a level that is larger than constant memory, by filling the rest of it with code.
fn under_pressure(scope: &mut Scope, quiet: &Level, fetch: u64) -> Result<()> {
    // The shares of misses at which the chain starts to be evicted, and mostly is.
    const STARTING: f64 = 0.05;
    const MOSTLY: f64 = 0.6;
    let sm = scope.backend.sms()[0];
    // Fetching the code delays hits too, by up to this many times.
    const DELAYED: f64 = 1.5;
    let (hit, mut threshold) = (quiet.hits.latency.mean, quiet.threshold);
    threshold.ceiling = threshold.ceiling.max(hit.midpoint(quiet.miss).min(DELAYED * hit));
    let beside = |segments: u64| Level {
        chain: Experiment {
            sm: Some(sm),
            neighbour: Some(Neighbour { sm, space: Space::Code, footprint: segments * CODE_STEP }),
            ..quiet.chain
        },
        threshold,
        ..quiet.clone()
    };
    let mut curve = Vec::new();
    let mut share = |scope: &mut Scope, segments: u64| -> Result<f64> {
        let level = beside(segments);
        let share = level.miss_share(scope, level.spanning(MAX_CONSTANT, fetch))?;
        curve.push([(segments * CODE_STEP) as f64, 100.0 * share]);
        Ok(share)
    };
    let most = MAX_CODE / CODE_STEP;
    let evicts = share(scope, most)? > MOSTLY;
    let mut reaching = |target: f64| {
        search::last_passing::<Error>((0, most), 1, 1, |segments| {
            Ok(vec![share(scope, segments[0])? < target])
        })
    };
    let (started, evicting) = (reaching(STARTING)?, reaching(MOSTLY)? + 1);
    curve.sort_by(|a, b| a[0].total_cmp(&b[0]));
    curve.dedup_by_key(|point| point[0]);
    let columns = [("code", Unit::Bytes), ("misses", Unit::Percent)];
    scope.run.add_series(
        PRESSURE,
        Series::new("const.l15: misses of a 64 KiB chain, by a neighbour's code", columns, curve),
    );

    doubt_unless!(evicts, "it is larger than constant memory, and code does not evict from it");

    // Two regions fill the sets unevenly, so this is a range. Code alone is one region, and shows
    // the exact size of the one instruction cache that falls in the range. Code that a nearer cache
    // holds presses on nothing, so if misses start with little code, the range reaches down to none.
    let [low, high] = [started.saturating_sub(1), evicting].map(|segments| segments * CODE_STEP);
    let [low, high] = [if low < MAX_CONSTANT / 2 { 0 } else { low }, high].map(|code| MAX_CONSTANT + code);
    let size =
        icache::steps(scope.run).into_iter().map(|step| step.size).rfind(|size| (low..=high).contains(size));
    let size = size.ok_or_else(|| {
        Error::Inconclusive("code evicts from it, but code alone shows no cache of that size".into())
    })?;
    // With a quarter of the chain too much, losing a few lines does not relieve it, and losing half does.
    let pressing = evicting.max((size - MAX_CONSTANT * 3 / 4) / CODE_STEP).min(most);
    let size = Answer::measured(size as f64).between(low as f64, high as f64);
    scope.run.record(facts::L15_SIZE, size.from_series(PRESSURE));
    let line = beside(pressing).line(scope, fetch, MAX_CONSTANT).and_then(|line| line.certain());
    scope.run.record(facts::L15_LINE, line.map(|line| Answer::exact(line).from_series("const.l15.strides")));
    scope.run.record(
        facts::L15_WAYS,
        Fact::unknown("no chain in constant memory can overflow a set of it").from_series(PRESSURE),
    );
    Ok(())
}

/// Records the first level of the uniform path, if the path differs from the indexed one.
fn uniform_path(scope: &mut Scope, indexed: &Level) -> Result<()> {
    let mut uniform = match Level::first(scope, facts::UNIFORM_L1.topic.prefix, chain(Load::Uniform)) {
        Ok(uniform) if (uniform.hits.latency.mean - indexed.hits.latency.mean).abs() > 1.0 => uniform,
        Ok(_) | Err(Error::Unsupported(_)) => return Ok(()),
        Err(error) => {
            facts::UNIFORM_L1.facts().into_iter().for_each(|fact| scope.run.record(fact, error.clone()));
            return Ok(());
        }
    };
    let geometry = uniform.measure(scope);
    uniform.record(scope, facts::UNIFORM_L1, geometry);
    let next = scope.known_size(facts::L1_SIZE).and_then(|size| {
        Level::new(scope, "const.uniform.l15", uniform.spanning(2 * size, 64), Some(uniform.threshold), 0.0)
    });
    let latency = next.and_then(|level| level.latency_over_sms(scope, facts::UNIFORM_L15_LATENCY));
    scope.run.record(facts::UNIFORM_L15_LATENCY, latency);
    Ok(())
}
