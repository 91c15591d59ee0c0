//! criterion benchmarks of the bandwidth kernels and the copies, timed by events and checked.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use warpscope::gpu::{Copier, CopyPlan, Engine, Gpu, Operation, Streamer, Sweep};
use warpscope::probes::copy::Route;
use warpscope::units::{GIB, KIB, MIB};

/// Benchmarks work of `bytes`. `rates` does it a given number of times, and returns each one's GB/s.
fn bench(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    bytes: u64,
    mut rates: impl FnMut(u32) -> Vec<f64>,
) {
    let mut group = criterion.benchmark_group(group);
    group.throughput(Throughput::BytesDecimal(bytes)).bench_function(name, |bencher| {
        bencher.iter_custom(|iterations| {
            let rates = rates(iterations as u32);
            assert_eq!(rates.len() as u64, iterations, "launches queue, unless a profiler is attached");
            Duration::from_secs_f64(rates.iter().map(|rate| bytes as f64 / rate / 1e9).sum())
        });
    });
}

fn sweeps(criterion: &mut Criterion, gpu: &Gpu) {
    let mut streamer = Streamer::new(gpu, GIB).unwrap();
    let (sms, in_l2) = (gpu.info().sms, gpu.info().l2 / 3);
    let resident = |operation| {
        Sweep { threads: 512, blocks: Some(2 * sms), ..Sweep::new(operation, 32 * KIB) }.moving(16 * GIB)
    };
    let shallow = |operation| Sweep { depth: 1, ..Sweep::new(operation, GIB) };
    for (name, sweep) in [
        ("shared/read", resident(Operation::ReadShared)),
        ("l1/read", resident(Operation::ReadL1)),
        ("l2/read", Sweep::new(Operation::Read, in_l2).moving(4 * GIB)),
        ("l2/write", Sweep::new(Operation::Write, in_l2).moving(4 * GIB)),
        ("dram/read", Sweep::new(Operation::Read, GIB)),
        ("dram/write", shallow(Operation::Write)),
        ("dram/copy", shallow(Operation::Copy)),
        ("dram/triad", shallow(Operation::Triad)),
    ] {
        bench(criterion, "bandwidth", name, sweep.bytes(), |samples| {
            streamer.time(&sweep, samples).unwrap().rates
        });
    }
}

fn copies(criterion: &mut Criterion, gpu: &Gpu) {
    const BYTES: u64 = 64 * MIB;
    let mut copier = Copier::new(vec![(gpu.clone(), None)], BYTES);
    for (name, inward, engine) in [
        ("h2d/engine", true, Engine::Driver),
        ("d2h/engine", false, Engine::Driver),
        ("h2d/kernel", true, Engine::Kernel),
        ("d2h/kernel", false, Engine::Kernel),
    ] {
        let transfers = Route::Host { inward, both_ways: false, crowded: false }.transfers(engine, 0, 0, 1);
        bench(criterion, "copy", name, BYTES, |samples| {
            let plan = CopyPlan { bytes: BYTES, copies: 1, samples, verify: true };
            copier.time_total(&transfers, &plan).unwrap()
        });
    }
}

fn main() {
    let brief = Criterion::default().warm_up_time(Duration::from_millis(100)).sample_size(10);
    let mut criterion = brief.measurement_time(Duration::from_millis(400)).configure_from_args();
    match Gpu::open(0) {
        Ok(gpu) => {
            sweeps(&mut criterion, &gpu);
            copies(&mut criterion, &gpu);
        }
        Err(error) => eprintln!("Left out bandwidth and copy: {error}."),
    }
    criterion.final_summary();
}
