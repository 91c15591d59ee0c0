//! The waits and the fetches: the host's arithmetic, and what an older GPU or driver costs.

use warpscope::report::{Run, Status};

use crate::report;

const HOPPER: (&str, &str) = ("STAND_IN_CAPABILITY", "9");
const RATES: (&str, &str) = ("STAND_IN_RATES", "50,100");

fn run(args: &str, variables: &[(&str, &str)]) -> Run {
    report(args, variables).1.runs.remove(0)
}

/// The ids of the facts that were skipped for a reason with these words.
fn skipped<'a>(run: &'a Run, words: &str) -> Vec<&'a str> {
    let has_words = |reason: &String| reason.contains(words);
    let facts = run.facts.iter().filter(|(_, fact)| fact.status == Status::Skipped);
    facts.filter(|(_, fact)| fact.reason.as_ref().is_some_and(has_words)).map(|(id, _)| id.as_str()).collect()
}

#[test]
fn a_wait_is_the_median_over_sms_without_the_cost_of_the_clock() {
    let run = run("--only waits", &[HOPPER, ("STAND_IN_SMS", "0,1,2,3,9")]);
    for id in ["async.latency", "bulk.latency", "fence.gpu_latency", "barrier.block_latency"] {
        let fact = &run.facts[id];
        assert_eq!([fact.low, fact.value, fact.high].map(|it| it.unwrap().0), [100.0, 120.0, 190.0], "{id}");
    }
    // The clusters start on SMs 0 and 2. SM 0 serves four of the ten pairs, and SM 1 three.
    assert_eq!(["barrier.cluster_latency", "signal.latency"].map(|id| run.value(id)), [Some(110.0); 2]);
    assert_eq!(
        ["signal.near_latency", "signal.far_latency"].map(|id| run.value(id)),
        [Some(100.0), Some(117.5)]
    );
}

#[test]
fn an_instruction_that_the_gpu_or_the_driver_lacks_costs_only_its_own_facts() {
    let turing = run("--only waits,fetches", &[("STAND_IN_CAPABILITY", "7"), RATES]);
    assert_eq!(skipped(&turing, "sm_80"), ["async.latency"]);
    assert_eq!(
        skipped(&turing, "sm_90"),
        ["bulk.read_bandwidth", "shared.remote_read_bandwidth", "bulk.latency", "barrier.cluster_latency"]
    );
    assert_eq!(turing.facts.values().filter(|fact| fact.value.is_none()).count(), 5, "{:?}", turing.facts);

    let first_driver = [HOPPER, RATES, ("STAND_IN_VERSION", "11080")];
    let hopper = run("--only waits,fetches", &first_driver);
    assert_eq!(skipped(&hopper, "CUDA 12.0"), ["bulk.read_bandwidth", "bulk.latency"]);
    assert!(hopper.value("barrier.cluster_latency").is_some());
    assert_eq!(report("devices", &first_driver).0, Some(0));

    let no_clusters = run("--only waits", &[HOPPER, ("STAND_IN_CLUSTER", "1")]);
    assert_eq!(skipped(&no_clusters, "clusters of 2"), ["barrier.cluster_latency"]);
    assert_eq!(
        skipped(&run("--only waits", &[("STAND_IN_SMS", "0")]), "two SMs"),
        ["signal.latency", "signal.near_latency", "signal.far_latency"]
    );
    assert_eq!(
        skipped(&run("--only waits", &[("STAND_IN_KIND", "profiled")]), "profiler"),
        ["launch.latency"]
    );
}

#[test]
fn fetches_count_their_own_bytes_and_find_the_least_in_flight() {
    for bursts in ["", "5"] {
        let run = run("--only fetches", &[HOPPER, RATES, ("STAND_IN_BURSTS", bursts)]);
        let rounded = |rates: Vec<f64>| Vec::from_iter(rates.into_iter().map(f64::round));
        let gathers = run.series["gather.by_row"].numbers("bandwidth").unwrap();
        assert_eq!(rounded(gathers), [25.0, 50.0, 50.0, 50.0, 50.0]);
        assert_eq!(run.value("bulk.read_bandwidth").map(f64::round), Some(50.0));
        // The stand-in needs 20 KiB for its whole rate, so 18 KiB give 90% of it.
        let in_flight = &run.facts["dram.bytes_in_flight"];
        assert_eq!([in_flight.low, in_flight.value].map(|it| it.unwrap().0), [18432.0, 20480.0]);
    }
}

#[test]
fn a_kernel_that_does_nothing_fails_its_fact() {
    let run = run("--only fetches", &[HOPPER]);
    let measured =
        run.facts.iter().filter(|(id, fact)| *id != "device.clock" && fact.status != Status::Failed);
    assert_eq!(measured.count(), 0, "{:?}", run.facts);
}
