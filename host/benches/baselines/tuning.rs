//! The cases of docs/tuning.md: each predicts a kernel's speed from a map alone, and then measures it.

use anyhow::{Context, Result};
use warpscope::report::Run;
use warpscope::units::{Bytes, KIB, MIB};

use crate::programs::Programs;
use crate::{header, row};

/// The bytes of an entry in the list of rows.
const INDEX_BYTES: f64 = 4.0;

/// Prints a table for each case. None of the sizes is one that the map measures.
pub fn tables(map: &Run, programs: &Programs) -> Result<()> {
    let table =
        |corner, kernel: &str, cases: &[(String, u64, u64)], predict: fn(&Run, u64, u64) -> Result<f64>| {
            let args = cases
                .iter()
                .flat_map(|(_, first, second)| [kernel.into(), first.to_string(), second.to_string()]);
            let figures = programs.cuda("tuning", args)?;
            header(corner, &["Predicted", "Measured", "Error"]);
            for ((name, first, second), figure) in cases.iter().zip(figures) {
                let (predicted, measured) = (predict(map, *first, *second)?, figure.value);
                let error = format!("{:+.1}%", 100.0 * (predicted / measured - 1.0));
                row(name, [format!("{predicted:.0}"), format!("{measured:.0}"), error]);
            }
            anyhow::Ok(())
        };
    let rings = [(6, 2), (10, 2), (6, 5), (12, 3), (10, 5), (20, 4)];
    let rings = rings.map(|(tile, stages)| (format!("{stages} of {tile} KiB"), tile * KIB, stages));
    table("Stages, GB/s", "pipeline", &rings, pipeline)?;
    let rows =
        [(48, 48), (48, 64), (96, 96), (96, 128), (112, 112), (144, 144), (192, 192), (288, 288), (384, 384)];
    table(
        "Rows, GB/s",
        "lookup",
        &rows.map(|(row, pitch)| (format!("{row} B, every {pitch} B"), row, pitch)),
        lookup,
    )?;
    let chunks = [12, 20, 240].map(|chunk| (Bytes(chunk * MIB).to_string(), chunk * MIB, 32));
    table("Chunks, GB/s", "passes", &chunks, passes)
}

fn fact(map: &Run, id: &str) -> Result<f64> {
    map.value(id).with_context(|| format!("the map has no {id}"))
}

/// The points of one of the map's curves: bytes, and then bandwidth.
fn curve(map: &Run, id: &str, varied: &str) -> Result<Vec<(f64, f64)>> {
    let column = |name| map.series.get(id).and_then(|curve| curve.numbers(name));
    let (xs, ys) = column(varied).zip(column("bandwidth")).with_context(|| format!("the map has no {id}"))?;
    Ok(xs.into_iter().zip(ys).collect())
}

/// The bandwidth at `bytes`, on the line between a curve's two nearest points.
fn rate_at(curve: &[(f64, f64)], bytes: f64) -> f64 {
    let above = curve.partition_point(|point| point.0 < bytes).clamp(1, curve.len() - 1);
    let ((x0, y0), (x1, y1)) = (curve[above - 1], curve[above]);
    y0 + (bytes - x0) / (x1 - x0) * (y1 - y0)
}

/// A ring runs at the rate of its bytes in flight. Those lack what would arrive while a stage is being read.
fn pipeline(map: &Run, tile: u64, stages: u64) -> Result<f64> {
    let (curve, ring) = (curve(map, "bulk.by_bytes_in_flight", "in_flight")?, (tile * stages) as f64);
    // Shared memory's rate and DRAM's are both the whole GPU's, so their ratio holds for each SM.
    let reading = tile as f64 / fact(map, "shared.read_bandwidth")?;
    let sms = map.series["wait.barrier_block_latency_by_sm"].rows() as f64;
    let cycles = fact(map, "shared.latency")? + fact(map, "barrier.block_latency")?;
    let waiting = cycles / fact(map, "device.clock")? * 1e3 / sms;
    Ok(rate_at(&curve, ring - rate_at(&curve, ring) * (reading + waiting)))
}

/// Rows gain nothing from being longer than some span, so each aligned span that a row touches is an access of
/// its own. That takes as long as an aligned row of the fetches that it needs.
fn lookup(map: &Run, row: u64, pitch: u64) -> Result<f64> {
    let (curve, fetch) = (curve(map, "gather.by_row", "row")?, fact(map, "l2.fetch")? as u64);
    let best = curve.iter().map(|point| point.1).fold(0.0, f64::max);
    let span = curve.iter().find(|point| point.1 >= 0.98 * best).context("the curve is empty")?.0 as u64;
    let mut time = 0.0;
    // The rows' places within a span repeat after this many.
    for start in (0..span).map(|number| number * pitch) {
        let fetches = Vec::from_iter(start / fetch..(start + row).div_ceil(fetch));
        for access in fetches.chunk_by(|a, b| a * fetch / span == b * fetch / span) {
            let bytes = (access.len() as u64 * fetch) as f64;
            time += bytes / rate_at(&curve, bytes) / span as f64;
        }
    }
    Ok(row as f64 / (time + INDEX_BYTES / fact(map, "dram.read_bandwidth")?))
}

/// The first pass over a chunk comes from DRAM, and the others from L2 if every SM can keep the chunk there.
fn passes(map: &Run, chunk: u64, passes: u64) -> Result<f64> {
    let (dram, passes) = (fact(map, "dram.read_bandwidth")?, passes as f64);
    let again =
        if chunk as f64 <= fact(map, "l2.size_per_sm")? { fact(map, "l2.read_bandwidth")? } else { dram };
    Ok(passes / (1.0 / dram + (passes - 1.0) / again))
}
