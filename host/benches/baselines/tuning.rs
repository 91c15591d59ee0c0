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
    let rings = [(6, 2), (10, 2), (6, 5), (12, 3), (10, 5), (20, 4), (28, 2)];
    let rings = rings.map(|(tile, stages)| (format!("{stages} of {tile} KiB"), tile * KIB, stages));
    table("Stages, GB/s", "pipeline", &rings, pipeline)?;
    let rows = [
        (48, 48),
        (48, 64),
        (80, 80),
        (96, 96),
        (96, 128),
        (160, 160),
        (192, 192),
        (224, 224),
        (320, 320),
        (384, 384),
    ];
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

/// The bandwidth at `bytes` on one of the map's curves, between its two nearest points.
fn on_curve(map: &Run, id: &str, varied: &str, bytes: f64) -> Result<f64> {
    let column = |name| map.series.get(id).and_then(|curve| curve.numbers(name));
    let (xs, ys) = column(varied).zip(column("bandwidth")).with_context(|| format!("the map has no {id}"))?;
    let above = xs.iter().position(|&x| x >= bytes).with_context(|| format!("{id} ends too soon"))?.max(1);
    let share = (bytes - xs[above - 1]) / (xs[above] - xs[above - 1]);
    Ok(ys[above - 1] + share * (ys[above] - ys[above - 1]))
}

/// A ring runs at the rate of its bytes in flight.
fn pipeline(map: &Run, tile: u64, stages: u64) -> Result<f64> {
    on_curve(map, "bulk.by_bytes_in_flight", "in_flight", (tile * stages) as f64)
}

/// A row takes as long as an aligned one of all the fetches that it touches.
fn lookup(map: &Run, row: u64, pitch: u64) -> Result<f64> {
    let (fetch, mut time) = (fact(map, "l2.fetch")? as u64, 0.0);
    // The rows' places within a fetch repeat after this many.
    for start in (0..fetch).map(|number| number * pitch) {
        let fetched = (start % fetch + row).next_multiple_of(fetch) as f64;
        time += fetched / on_curve(map, "gather.by_row", "row", fetched)? / fetch as f64;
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
