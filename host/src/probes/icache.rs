//! How large are the instruction caches, and what does a miss cost?

use super::Scope;
use crate::Result;
use crate::analysis::{median, steps};
use crate::error::settled;
use crate::experiment::{CODE_STEP, Experiment, MAX_CODE};
use crate::report::{Fact, Series, Unit};
use crate::units::Bytes;

/// The series of an instruction's time against the size of its loop.
pub const SWEEP: &str = "icache.sweep";

/// Sweeps the size of a loop of straight-line code, and records the steps in its speed.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let sizes: Vec<u64> = (CODE_STEP..=MAX_CODE).step_by(CODE_STEP as usize).collect();
    let mut time = |&size: &u64| {
        Ok(median(
            &scope.backend.run(Experiment { windows: 3 * scope.effort, ..Experiment::code(size) })?.cycles,
        ))
    };
    let curve = sizes.iter().map(&mut time).collect::<Result<Vec<f64>>>()?;
    let rows = sizes.iter().zip(&curve).map(|(&size, &cycles)| [size as f64, cycles]);
    scope.run.add_series(
        SWEEP,
        Series::new(
            "An instruction's time, by the size of its loop",
            [("code", Unit::Bytes), ("time", Unit::Cycles)],
            rows,
        ),
    );

    // Some chips show a step for a small buffer before the caches, so the last two are the ones named.
    let steps = steps::steps(&curve);
    for (id, step) in ["icache.l1", "icache.l15"].into_iter().zip(&steps[steps.len().saturating_sub(2)..]) {
        let size = sizes[step.foot] as f64;
        let fact = Fact::measured(size, Unit::Bytes).between(size, size + CODE_STEP as f64);
        scope.run.add_fact(format!("{id}.size"), fact.from_series(SWEEP));
        scope.run.add_fact(
            format!("{id}.miss_cost"),
            Fact::measured(step.height, Unit::Cycles).from_series(SWEEP),
        );
    }
    settled!(steps.len() >= 2, "code slows down at no further size up to {}", Bytes(MAX_CODE));
    Ok(())
}
