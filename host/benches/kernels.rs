//! criterion benchmarks. GPU times come from events and cycle counters, not from the wall clock.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use warpscope::experiment::{Backend, Experiment, Load, Space};
use warpscope::glam::Vec4;
use warpscope::gpu::{Chaser, Gpu, Variant};
use warpscope::probes::transform::Bench;
use warpscope::transform::{BYTES_PER_VERTEX, Workload, cpu};

fn throughput(vertices: usize) -> Throughput {
    Throughput::BytesDecimal(vertices as u64 * BYTES_PER_VERTEX as u64)
}

/// The total of `iterations` times, each in microseconds.
fn total(iterations: u64, mut time: impl FnMut() -> f64) -> Duration {
    Duration::from_secs_f64((0..iterations).map(|_| time()).sum::<f64>() / 1e6)
}

fn transform_on_cpu(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("transform/cpu");
    for count in [1 << 10, 1 << 20, 1 << 24] {
        let workload = Workload::new(count, 1);
        let (mut input, mut output) = (vec![Vec4::ZERO; count], vec![Vec4::ZERO; count]);
        workload.fill(0, &mut input);
        group.throughput(throughput(count)).bench_function(BenchmarkId::from_parameter(count), |bencher| {
            bencher.iter(|| cpu::transform(workload.matrix, black_box(&input), &mut output));
        });
    }
}

fn transform_on_gpu(criterion: &mut Criterion, gpu: &Gpu) {
    const QUEUED: &str = "launches queue, unless a profiler is attached";
    let mut group = criterion.benchmark_group("transform/gpu");
    for count in [1 << 20, 1 << 24, 1 << 27] {
        let mut bench = Bench::new(gpu, Workload::new(count, 1)).unwrap();
        group.throughput(throughput(count)).bench_function(BenchmarkId::new("copy", count), |bencher| {
            bench.copy_time().unwrap();
            bencher.iter_custom(|iterations| total(iterations, || bench.copy_time().unwrap().expect(QUEUED)));
        });
        for (name, variant) in [("fused", Variant::Fused), ("blocked", Variant::Blocked)] {
            let shape = bench.shape(variant, None, None).unwrap();
            bench.check(variant, shape).unwrap();
            group.bench_function(BenchmarkId::new(name, count), |bencher| {
                bencher.iter_custom(|iterations| {
                    total(iterations, || bench.transform_time(variant, shape).unwrap().expect(QUEUED))
                });
            });
        }
    }
}

/// The time of one load.
fn chase(criterion: &mut Criterion, gpu: &Gpu) {
    let mut chaser = Chaser::new(gpu).unwrap();
    let mut group = criterion.benchmark_group("chase");
    let small = Experiment { footprint: 1024, loads: 2048, windows: 1, ..Experiment::default() };
    for (name, experiment) in [
        ("shared", Experiment { space: Space::Shared, ..small }),
        ("constant", Experiment { space: Space::Constant, ..small }),
        ("l1", small),
        ("l2", Experiment { load: Load::Cg, footprint: 1 << 18, ..small }),
    ] {
        let mut load_time = || {
            let sample = chaser.run(experiment).unwrap();
            sample.cycles[0] / sample.clock_mhz.expect("a GPU has a clock")
        };
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|iterations| total(iterations, &mut load_time))
        });
    }
}

fn main() {
    let brief = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    let mut criterion = brief.sample_size(20).configure_from_args();
    transform_on_cpu(&mut criterion);
    match Gpu::open(0) {
        Ok(gpu) => {
            transform_on_gpu(&mut criterion, &gpu);
            chase(&mut criterion, &gpu);
        }
        Err(error) => eprintln!("Left out transform/gpu and chase: {error}."),
    }
    criterion.final_summary();
}
