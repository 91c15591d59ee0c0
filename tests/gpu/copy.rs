//! Copies. One GPU stands in for several, so tests between them show only that the bytes arrive.

use std::iter::repeat;

use serde_json::Value;
use warpscope::analysis::median;
use warpscope::gpu::{Copier, CopyPlan, Engine, Gpu};
use warpscope::probes::SILENT;
use warpscope::probes::copy::{self, Kind, Request, Route, Test};
use warpscope::probes::transform::wall_time;
use warpscope::report::{Run, Status};
use warpscope::units::{KIB, MIB};

use crate::common::{report, stdout};
use crate::each_module;

fn is_crowded(test: &Test) -> bool {
    matches!(test.kind, Kind::Copies(Route::Host { crowded: true, .. }, _))
}

/// Runs the tests that are `wanted`, and checks each GPU's or each pair's status.
fn assert_statuses(gpus: &[Gpu], wanted: fn(&Test) -> bool, expected: impl Fn(&Test) -> Status) {
    let tests = Test::all().into_iter().filter(wanted).collect();
    let plan = CopyPlan { bytes: 4100 * KIB, copies: 4, samples: 1, verify: true };
    let (request, mut runs) =
        (Request { tests, plan, ..Request::default() }, vec![Run::default(); gpus.len()]);
    copy::measure(gpus, &request, &mut runs, SILENT).unwrap();
    let mut wrong = Vec::new();
    for (test, (gpu, run)) in request.tests.iter().flat_map(|test| repeat(test).zip(runs.iter().enumerate()))
    {
        for peer in (0..gpus.len()).filter(|&peer| peer != gpu) {
            let back = test.back_id(peer).filter(|_| expected(test) == Status::Measured);
            for id in [test.id(peer)].into_iter().chain(back) {
                let (id, fact) = (id.as_ref(), run.facts.get(id.as_ref()));
                if fact.is_none_or(|fact| fact.status != expected(test)) {
                    wrong.push(format!("{id}: {:?}", fact.map(|fact| (fact.status, &fact.reason))));
                }
            }
        }
    }
    assert!(!request.tests.is_empty() && wrong.is_empty(), "{wrong:#?}");
}

/// The driver grants no peer access within one GPU, which is how some pairs of GPUs behave.
#[test]
#[ignore = "needs a GPU"]
fn two_contexts_share_the_host_and_skip_what_needs_peer_access() {
    let gpu = Gpu::open(0).unwrap();
    let expected = |test: &Test| if is_crowded(test) { Status::Measured } else { Status::Skipped };
    assert_statuses(
        &[gpu.in_new_context().unwrap(), gpu],
        |test| is_crowded(test) || test.needs_several_gpus(),
        expected,
    );
}

#[test]
#[ignore = "needs a GPU"]
fn three_handles_of_one_context_run_every_test_between_peers() {
    for gpu in each_module() {
        assert_statuses(&vec![gpu; 3], Test::needs_several_gpus, |_| Status::Measured);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn copies_arrive_whole_from_one_page_up() {
    let plan = CopyPlan { bytes: 36 * KIB, copies: 1, samples: 1, verify: true };
    let tests = Test::select(&["size_sweep".into()], &[]).unwrap();
    let mut runs = [Run::default()];
    copy::measure(
        &[Gpu::open(0).unwrap()],
        &Request { tests, plan, ..Request::default() },
        &mut runs,
        SILENT,
    )
    .unwrap();
    let sizes = runs[0].series["size_sweep"].numbers("size").unwrap();
    assert_eq!(sizes, [4, 8, 16, 32, 36].map(|size| (size * KIB) as f64));
}

#[test]
#[ignore = "needs a GPU"]
fn one_gpu_runs_its_tests_and_skips_the_rest() {
    let run = report("copy -b 1 -i 1 -d").runs.remove(0);
    for test in Test::all().iter().filter(|test| test.kind != Kind::SizeSweep) {
        let expected = if test.needs_several_gpus() { Status::Skipped } else { Status::Measured };
        assert_eq!(run.facts[&test.name].status, expected, "{}", test.name);
    }
    assert_eq!(run.series["size_sweep"].numbers("size").unwrap().len(), 9);
    assert_eq!(run.settings["numa_node"], "any");
}

#[test]
#[ignore = "needs a GPU"]
fn nvbandwidths_flags_give_nvbandwidths_json() {
    let printed =
        stdout("copy -b 1 -i 2 -m -s -t device_local_copy all_to_one_write_ce --nvbandwidth-json -");
    let json: Value = serde_json::from_str(&printed).unwrap();
    let [waived, local] = json["nvbandwidth"]["testcases"].as_array().unwrap().as_slice() else {
        panic!("{json}")
    };
    let cell: f64 = local["bandwidth_matrix"][0][0].as_str().unwrap().parse().unwrap();
    assert!(cell > 0.0 && (cell - local["sum"].as_f64().unwrap()).abs() < 1e-3, "{json}");
    assert_eq!((local["status"].as_str(), waived["status"].as_str()), (Some("Passed"), Some("Waived")));
}

#[test]
#[ignore = "needs a GPU"]
fn one_kernel_copies_both_ways() {
    let route = |both_ways| {
        Route::Host { inward: true, both_ways, crowded: false }.transfers(Engine::Kernel, 0, 0, 1)
    };
    let plan = CopyPlan { bytes: 32 * MIB, copies: 64, samples: 1, verify: false };
    for gpu in each_module() {
        let mut copier = Copier::new(vec![(gpu.clone(), None)], plan.bytes);
        // This fails unless each target ends up with the pattern of its own source.
        copier
            .time_each(&route(true), &CopyPlan { bytes: 12 * KIB, copies: 2, verify: true, ..plan })
            .unwrap();
        if gpu.is_instrumented() {
            continue;
        }
        let one_way = median(&copier.time_each(&route(false), &plan).unwrap()[0]);
        let (rates, microseconds) = wall_time(|| copier.time_each(&route(true), &plan).unwrap());
        // The host's clock includes the preparations, and so gives a rate that is too low.
        let by_the_host = (plan.bytes * u64::from(plan.copies)) as f64 / microseconds / 1e3;
        assert_eq!(rates.len(), 2);
        for each_way in rates.iter().map(|rates| median(rates)) {
            assert!(
                by_the_host < each_way && each_way < 1.9 * by_the_host,
                "{each_way} and {by_the_host} GB/s"
            );
            // Copies that took turns would get half of the link each, or less.
            assert!(0.55 * one_way < each_way && each_way < 1.25 * one_way, "{each_way} and {one_way} GB/s");
        }
    }
}
