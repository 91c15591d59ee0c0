//! How long does a load take that no cache serves, and what lies on the way there?

use super::{SILENT, Scope, chase, l2};
use crate::Result;
use crate::analysis::{share_above, typical};
use crate::error::settled;
use crate::experiment::{Experiment, Warm};
use crate::report::{Fact, Unit};
use crate::units::KIB;

/// Records the latency of first reads, which miss whatever the size of L2.
pub fn probe(scope: &mut Scope) -> Result<()> {
    const DISTRIBUTION: &str = "dram.distribution";
    let l2 = l2::level(scope)?;
    let stride = l2.fetch(scope)?.max(Experiment::default().stride);
    // Short launches fit between the turns of another program.
    let chain = Experiment { warm: Warm::Cold, ..l2.spanning(stride * 2 * KIB, stride) };
    let mut cycles = Vec::new();
    for _ in 0..8 * scope.effort {
        cycles.extend(scope.laps(chain, 1)?.cycles());
    }
    settled!(share_above(&cycles, l2.ceiling) > 0.98, "L2 served loads that it should not have held");
    let latency = typical(&cycles).expect("the trace is long");
    scope.run.add_fact(
        "dram.latency",
        Fact::sampled(latency, scope.center, Unit::Cycles).from_series(DISTRIBUTION),
    );
    scope.run.add_series(DISTRIBUTION, chase::histogram("DRAM: loads by latency", &cycles));
    Ok(())
}

/// Records the classic curve of latency against footprint, from L1 to beyond L2.
pub fn staircase(scope: &mut Scope) -> Result<()> {
    let (size, stride) = scope.size_and_line("l2")?;
    let end = (3 * size).next_power_of_two().min(scope.backend.limits().memory.unwrap_or(u64::MAX));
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
        "latency.sweep",
        chase::curve("Global memory: latency by footprint", &points, scope.center),
    );
    Ok(())
}
