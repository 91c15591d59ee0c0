//! What is L1 made of, and how much of it does shared memory take?

use super::Scope;
use super::geometry::{Geometry, Level};
use crate::analysis::{OUTLYING, search, typical};
use crate::catalogue::{self, CacheFacts, Declaration};
use crate::error::doubt_unless;
use crate::experiment::{Experiment, Load};
use crate::report::{Answer, Series, Unit};
use crate::units::KIB;
use crate::{Error, Result};

/// The main facts of [`probe`].
pub const FACTS: &[&catalogue::Declaration] = {
    use catalogue::l1::*;
    &[SIZE, LINE, FETCH, WAYS, LATENCY, MISS_PENALTY]
};

/// Each SM has its own L1, so this many experiments run at once.
const FAN_OUT: usize = 8;

/// L1, as `load` sees it.
fn level(scope: &mut Scope, cache: &CacheFacts, load: Load) -> Result<Level> {
    let fan_out = scope.backend.sms().len().min(FAN_OUT);
    Ok(Level {
        fan_out,
        likely_size: scope.known_size(catalogue::l1::SIZE).ok(),
        ..Level::first(scope, cache.topic.prefix, Experiment { load, ..Experiment::default() })?
    })
}

/// Records the geometry, the latency and the cost of a miss, for the path that `load` takes.
pub fn measure(
    scope: &mut Scope,
    cache: &CacheFacts,
    penalty: &'static Declaration,
    load: Load,
) -> Result<()> {
    let (mut level, l2) = (level(scope, cache, load)?, super::l2::level(scope));
    // A path's own stages are in its hits and its misses alike, so L2 is set beside the ordinary path.
    let ordinary =
        if load == Load::Ca { Ok(level.hits.latency.mean) } else { scope.known(catalogue::l1::LATENCY) };
    let step = l2.clone().and_then(|l2| Ok(l2.hits.latency.mean - ordinary?));
    let geometry = match &step {
        Ok(step) if !level.hits.is_slower(level.hits.latency.mean + step) => {
            Geometry::unknown(Error::Inconclusive("L2 is too nearly as fast to tell them apart".into()))
        }
        _ => level.measure(scope),
    };
    level.record(scope, cache, geometry);
    // If L2 did not hold its own short chain, no first read would be slower, and the step would be a miss's.
    let step = l2.and_then(|mut l2| l2.fetch(scope)).and(step);
    let answer = miss_penalty(scope, cache, &level, step);
    level.record_fact(scope, penalty, answer, "edge");
    Ok(())
}

/// The probe for ordinary loads.
pub fn probe(scope: &mut Scope) -> Result<()> {
    measure(scope, catalogue::l1::CACHE, catalogue::l1::MISS_PENALTY, Load::Ca)
}

/// What a load that misses takes beyond a hit, on a chain that L2 holds. That should be about the `step`
/// to a load that passes L1 by.
fn miss_penalty(scope: &mut Scope, cache: &CacheFacts, level: &Level, step: Result<f64>) -> Result<Answer> {
    // Slices and SMs differ by a tenth of it. More is a miss of L2 too.
    const MOST_STEPS: f64 = 1.4;
    let ((size, line), hit) = (scope.size_and_line(cache)?, level.hits.latency.mean);
    let (step, mut penalties) = (step?, Vec::new());
    // Where noise blurs single loads, L1 is known to be LRU, so that each load of twice its size misses.
    let (footprint, ceiling) = if level.threshold.repeats == 1 {
        (size * 5 / 4, level.threshold.ceiling)
    } else {
        (2 * size, f64::MIN)
    };
    let chain = Experiment { loads: 1, windows: 1024 * scope.effort, ..level.spanning(footprint, line) };
    for sm in scope.some_sms(FAN_OUT) {
        let cycles = scope.backend.run(Experiment { sm: Some(sm), ..chain })?.cycles;
        penalties.extend(cycles.into_iter().filter(|&cycles| cycles > ceiling).map(|cycles| cycles - hit));
    }
    let id = format!("{}.misses", level.id);
    let title = format!("{}: misses by penalty", level.id);
    scope.run.add_series(&id, super::chase::histogram(&title, &penalties));

    let (misses, most) = (penalties.len(), MOST_STEPS * step + OUTLYING * level.hits.jitter);
    penalties.retain(|&penalty| penalty < most);
    doubt_unless!(10 * penalties.len() > 9 * misses, "what misses L1 misses L2 too");
    let penalty = typical(&penalties).ok_or_else(|| Error::Inconclusive("too few loads missed".into()))?;
    Ok(Answer::sampled(penalty, scope.center).from_series(id))
}

/// Records L1's size for each amount of shared memory that a block can hold.
pub fn carve_outs(scope: &mut Scope) -> Result<()> {
    const ID: &str = catalogue::l1::CARVE_OUTS.id;
    const STEP: u64 = 4 * KIB;
    let most = scope.backend.limits().shared.ok_or_else(|| Error::Unsupported("L1 has one size".into()))?;
    let (mut size, line) = scope.size_and_line(catalogue::l1::CACHE)?;
    let mut level = level(scope, catalogue::l1::CACHE, Load::Ca)?;
    // Not from `l1.miss_penalty`, which another program's copies leave unknown.
    level.expect_miss(super::l2::level(scope)?.hits.latency.mean);
    doubt_unless!(level.threshold.repeats == 1, "noise hides single misses");
    let fits = |scope: &mut Scope, reserved: u64, kibs: &[u64]| -> Result<Vec<bool>> {
        // A stray line can spoil a perfect fit, so each size is tried half a step short, and twice.
        let chain = |kibs: &u64| {
            [Experiment { reserved_shared: reserved as u32, ..level.spanning(kibs * KIB - KIB / 2, line) }; 2]
        };
        let traces = scope.laps_of(kibs.iter().flat_map(chain), 2)?;
        Ok(traces
            .chunks(2)
            .map(|tries| tries.iter().any(|laps| laps.fewest_misses(level.threshold.ceiling) == 0))
            .collect())
    };

    let mut rows = vec![[0.0, size as f64]];
    for reserved in (STEP..most).step_by(STEP as usize).chain([most]) {
        if size < 2 * KIB || fits(scope, reserved, &[size / KIB - 1])?[0] {
            continue;
        }
        size =
            KIB * search::last_passing((0, size / KIB), 1, 2 * FAN_OUT, |kibs| fits(scope, reserved, kibs))?;
        doubt_unless!(size > 0, "with shared memory held, no chain fits");
        rows.push([reserved as f64, size as f64]);
    }
    scope.run.record(catalogue::l1::CARVE_OUTS, Answer::exact(rows.len() as u64).from_series(ID));
    let smallest = Answer::measured(size as f64).between((size - KIB / 2) as f64, (size + KIB / 2) as f64);
    scope.run.record(catalogue::l1::SMALLEST_SIZE, smallest.from_series(ID));
    scope.run.add_series(
        ID,
        Series::new("L1 by shared memory held", [("shared", Unit::Bytes), ("size", Unit::Bytes)], rows),
    );
    Ok(())
}
