//! The chase kernels. The backend checks every run against the CPU, so `unwrap` is an assertion.

use warpscope::analysis::median;
use warpscope::experiment::{Backend, Experiment, Links, Load, Neighbour, Order, Rival, Space, Warm};
use warpscope::gpu::{Chaser, Gpu, Ptx};
use warpscope::units::{KIB, MIB};

use crate::each_module;

fn short() -> Experiment {
    Experiment { footprint: KIB, loads: 257, ..Experiment::default() }
}

fn constant() -> Experiment {
    Experiment { space: Space::Constant, order: Order::Random, loads: 33, ..short() }
}

/// Each space with each load that reads it.
fn paths(ptx: Ptx) -> Vec<(Space, Load)> {
    let global = [Load::Ca, Load::Cg, Load::Cv, Load::Nc, Load::Plain, Load::Atomic, Load::Texture];
    let mut paths = global.map(|load| (Space::Global, load)).to_vec();
    paths.extend([(Space::Shared, Load::Ca), (Space::Shared, Load::Plain), (Space::Constant, Load::Ca)]);
    paths.extend([(Space::Host, Load::Ca), (Space::Host, Load::Cv)]);
    paths.extend((ptx >= Ptx::Sm90).then_some((Space::Remote, Load::Ca)));
    paths
}

#[test]
#[ignore = "needs a GPU"]
fn every_path_ends_where_the_cpu_does() {
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        for (space, load) in paths(gpu.ptx()) {
            for (links, order, threads, barriers) in
                [(Links::Pointer, Order::Random, 37, true), (Links::Index, Order::Strided, 1, false)]
            {
                for (loads, windows) in [(1, 600), (23, 2)] {
                    let chain =
                        Experiment { footprint: 5000, stride: 24, space, load, links, order, ..short() };
                    let sample =
                        chaser.run(Experiment { threads, barriers, loads, windows, ..chain }).unwrap();
                    assert_eq!(sample.cycles.len(), windows as usize, "{chain:?}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_trace_of_any_length_has_every_load() {
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        for windows in [1, 511, 512, 513, 5000] {
            let sample = chaser.run(Experiment { loads: 1, windows, warm: Warm::Cold, ..short() }).unwrap();
            assert_eq!(sample.cycles.len(), windows as usize);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_batch_lands_on_the_sms_that_it_names() {
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        let sms: Vec<u32> = chaser.sms().iter().rev().copied().collect();
        assert_eq!(sms.len(), gpu.info().sms as usize);
        let rival =
            |sm: u32| Some(Rival { load: [Load::Ca, Load::Nc, Load::Texture][sm as usize % 3], bytes: 4096 });
        let on = |&sm: &u32| Experiment { sm: Some(sm), scatter: 8, loads: 9, rival: rival(sm), ..short() };
        let samples = chaser.run_batch(&sms.iter().map(on).collect::<Vec<_>>()).unwrap();
        assert_eq!(samples.iter().map(|sample| sample.sm).collect::<Vec<_>>(), sms);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn timing_each_load_takes_no_line_of_l1() {
    let run = crate::common::report("--only l1").runs.remove(0);
    let [size, line] = ["l1.size", "l1.line"].map(|id| run.value(id).unwrap() as u64);
    let mut chaser = Chaser::new(&Gpu::open(0).unwrap()).unwrap();
    // Whole laps as windows write no record until the end, so this is what L1 holds undisturbed.
    let mut best_lap = |footprint: u64| {
        let chain = Experiment { footprint, stride: line, ..Experiment::default() };
        let laps = chaser.run(Experiment { loads: chain.link_count(), windows: 16, ..chain }).unwrap();
        laps.cycles.into_iter().fold(f64::INFINITY, f64::min)
    };
    let (full, over) = (best_lap(size), best_lap(size + 2 * line));
    let added = (over - full) * (size / line) as f64;
    assert!(added > run.value("l1.miss_penalty").unwrap() / 2.0, "L1 holds more than {size} B");
}

#[test]
#[ignore = "needs a GPU"]
fn the_uniform_path_ends_where_the_cpu_does() {
    for gpu in each_module() {
        let sample =
            Chaser::new(&gpu).unwrap().run(Experiment { load: Load::Uniform, ..constant() }).unwrap();
        assert_eq!(sample.cycles.len(), 3);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn code_makes_as_many_additions_as_the_cpu_counts() {
    let mut chaser = Chaser::new(&Gpu::open(0).unwrap()).unwrap();
    assert_eq!(chaser.run(Experiment { loads: 2, ..Experiment::code(6 * KIB) }).unwrap().cycles.len(), 3);
}

fn runs_beside(gpu: &Gpu, space: Space, footprint: u64) {
    let mut chaser = Chaser::new(gpu).unwrap();
    let first = chaser.sms()[0];
    for sm in [first, chaser.sms()[chaser.sms().len() - 1]] {
        let neighbour = Some(Neighbour { sm, space, footprint });
        assert_eq!(chaser.run(Experiment { neighbour, ..constant() }).unwrap().sm, first);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_neighbour_reads_constants_throughout() {
    each_module().for_each(|gpu| runs_beside(&gpu, Space::Constant, 2 * KIB));
}

#[test]
#[ignore = "needs a GPU"]
fn a_neighbour_runs_code_throughout() {
    runs_beside(&Gpu::open(0).unwrap(), Space::Code, 128 * KIB);
}

#[test]
#[ignore = "needs a GPU"]
fn latency_is_the_same_timed_alone_or_together_and_rises_with_the_level() {
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        let mut latency = |experiment| median(&chaser.run(experiment).unwrap().cycles);
        for space in [Space::Global, Space::Shared, Space::Constant] {
            let classic = latency(Experiment { space, loads: 10_000, ..short() });
            let fine = latency(Experiment { space, loads: 1, windows: 1000, ..short() });
            assert!((classic - fine).abs() <= 0.5, "{space:?}: {classic} together, {fine} alone");
        }
        let beyond_l2 = (gpu.info().l2 * 4).max(64 * MIB);
        let levels = [
            short(),
            Experiment { load: Load::Cg, ..short() },
            Experiment { footprint: beyond_l2, ..short() },
            Experiment { space: Space::Host, load: Load::Cv, ..short() },
        ];
        let latencies = levels.map(&mut latency);
        assert!(latencies.is_sorted_by(|near, far| near * 1.3 < *far), "{latencies:?}");
    }
}
