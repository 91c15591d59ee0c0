//! How many bytes a cycle can constant memory deliver?

use kernels_gpu::constant::{Pattern, ROUND_LOADS};

use super::caches;
use crate::Result;
use crate::analysis::Stats;
use crate::catalogue;
use crate::experiment::MAX_CONSTANT;
use crate::gpu::{ConstantReader, Shape};
use crate::probes::{Progress, Scope};
use crate::report::{Answer, Run, Series, Unit};

/// Loads this far apart share a set of the first level, so each one misses there.
const STEP: u32 = 2048;
/// The bytes that a load asks for.
const WORD: f64 = 4.0;
/// The most warps in a block. More add nothing.
const WARPS: u32 = 8;
const SAMPLES: u32 = 3;

/// Records bandwidth against the number of blocks, and the cost of different addresses in a warp.
pub fn probe(scope: &mut Scope, progress: Progress) -> Result<()> {
    let gpu = scope.gpu()?;
    let mut unshown = Run::default();
    let mut known = Scope { backend: scope.backend, run: &mut unshown, ..*scope };
    let line = caches::l1(&mut known)?.measure(&mut known).line?;
    scope.run.record(catalogue::constant::L1_LINE, Answer::exact(line));
    scope.run.add_setting("requested", "4 B a thread's load");
    scope.run.add_setting("fetched", "a line of const.l1 a thread's load");

    let mut reader = ConstantReader::new(gpu)?;
    for (done, lanes) in [1, 8].into_iter().enumerate() {
        progress(done, 2, "constant bandwidth");
        // Each thread has lines of its own, so that none finds what another fetched.
        let lane_distance = line as u32;
        let threads = 32 * (STEP / lane_distance / lanes).clamp(1, WARPS);
        let pattern = Pattern {
            lanes,
            addresses: lanes,
            lane_distance,
            warp_distance: lanes * lane_distance,
            step: STEP,
            footprint: MAX_CONSTANT as u32,
            rounds: 16,
        };
        // Two blocks on one SM would find each other's lines, and fetch fewer than are counted.
        let rates = (1..=gpu.info().sms)
            .map(|blocks| load_rate(&mut reader, Shape { blocks, threads }, pattern, scope.effort))
            .collect::<Result<Vec<_>>>()?;
        let fetched: Vec<Stats> =
            rates.iter().map(|rate| rate.scaled(f64::from(lanes) * line as f64)).collect();

        let id = format!("const.bandwidth_{lanes}");
        for (name, stats) in [("one_sm", fetched[0]), ("all_sms", fetched[gpu.info().sms as usize - 1])] {
            let fact = catalogue::constant::BANDWIDTH.member(&[&lanes, &name]);
            scope.run.record(fact, Answer::sampled(stats, scope.center));
        }
        let row = |(blocks, stats): (u32, &Stats)| {
            let center = stats.center(scope.center);
            [blocks.into(), center, stats.mean, stats.min, stats.max, center * WORD / line as f64]
        };
        let rate = |name| (name, Unit::BytesPerCycle);
        let columns = [
            ("blocks", Unit::None),
            rate("fetched"),
            rate("mean"),
            rate("min"),
            rate("max"),
            rate("requested"),
        ];
        let series = Series::new(
            format!("Constant memory: bandwidth, with {lanes} of each warp's threads"),
            columns,
            (1..).zip(&fetched).map(row),
        );
        scope.run.add_series(id, series);
    }

    // These loads all hit, so what is left is the time to serve each address in turn.
    let hits = |addresses| Pattern {
        lanes: 32,
        addresses,
        lane_distance: 4,
        warp_distance: 0,
        step: 128,
        footprint: 1024,
        rounds: 64,
    };
    let cost = |addresses: u32| {
        Ok([
            addresses.into(),
            1.0 / load_rate(
                &mut reader,
                Shape { blocks: 1, threads: 32 * WARPS },
                hits(addresses),
                scope.effort,
            )?
            .center(scope.center),
        ])
    };
    let rows = (1..=32).map(cost).collect::<Result<Vec<_>>>()?;
    let title = "Constant memory: a warp's load, by its different addresses";
    scope.run.add_series(
        "const.divergence",
        Series::new(title, [("addresses", Unit::None), ("time", Unit::Cycles)], rows),
    );
    Ok(())
}

/// Warps' loads a cycle, by all the blocks together, in the time that the slowest takes.
fn load_rate(reader: &mut ConstantReader, shape: Shape, pattern: Pattern, effort: u32) -> Result<Stats> {
    let loads = (shape.workers() / 32) as f64 * f64::from(pattern.rounds * ROUND_LOADS);
    let sample = |_| {
        let spans = reader.read(shape, pattern)?;
        Ok(loads / spans.iter().map(|span| span.cycles).fold(1, u64::max) as f64)
    };
    let samples = (0..SAMPLES * effort).map(sample).collect::<Result<Vec<_>>>()?;
    Ok(Stats::of(&samples).expect("there is a sample"))
}
