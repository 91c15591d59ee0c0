//! Holds the analysis to samples that were recorded on an H100 80GB HBM3. They are cycles, rounded.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use warpscope::analysis::banks::Banks;
use warpscope::analysis::{Laps, granularity, groups, median, steps, typical};

fn recorded<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).unwrap()
}

/// First reads, 8 B apart.
#[test]
fn first_reads_show_each_fetch() {
    let traces: HashMap<String, Vec<f64>> = recorded(include_str!("h100-cold.json"));
    for (level, ceiling, fetch) in [
        ("l1", 37.0, 32),
        ("texture", 101.0, 32),
        ("l2", 360.0, 64),
        ("const.l1", 32.0, 64),
        ("const.l15", 117.0, 256),
    ] {
        assert_eq!(granularity(&traces[level], ceiling).map(|loads| 8 * loads), Some(fetch), "{level}");
    }
}

/// Whole laps of chains that just fit, and that just do not.
#[test]
fn the_constant_cache_is_lru_and_l1_is_not() {
    let traces: HashMap<String, (usize, Vec<f64>)> = recorded(include_str!("h100-laps.json"));
    let laps = |name: &str| Laps::new(traces[name].1.clone(), traces[name].0, 0);
    assert_eq!(["const.l1 full", "l1 full"].map(|name| laps(name).fewest_misses(37.0)), [0, 0]);
    let (constant, l1) = (laps("const.l1 over"), laps("l1 over"));
    assert_eq!((constant.steady_misses(37.0), constant.usual_misses(37.0)), (5, 5));
    assert!(l1.fewest_misses(37.0) >= 4 && l1.steady_misses(37.0) == 0);
}

/// A warp's latency at each stride.
#[test]
fn conflicts_show_the_banks() {
    let curve: Vec<(u64, f64)> = recorded(include_str!("h100-banks.json"));
    assert_eq!(Banks::infer(&curve), Some(Banks { count: 32, width: 4 }));
}

/// An instruction's time in loops of 2, 4, 6 KiB and so on.
#[test]
fn code_shows_two_caches_and_not_the_ledges_before_them() {
    let curve: Vec<f64> = recorded(include_str!("h100-code.json"));
    assert_eq!(steps::steps(&curve).iter().map(|step| 2 * (step.foot + 1)).collect::<Vec<_>>(), [32, 128]);
}

/// The first 32 SMs' atomics on the same addresses.
#[test]
fn atomics_show_two_partitions() {
    let sms: Vec<(u32, Vec<f64>)> = recorded(include_str!("h100-atomics.json"));
    let partitions = groups::by_nearness(&sms).unwrap();
    assert_eq!(partitions.iter().map(Vec::len).collect::<Vec<_>>(), [16, 16]);
    assert_eq!(partitions[0][..6], [0, 1, 8, 9, 10, 11]);
}

/// Each SM's mean latency to L2.
#[test]
fn latency_to_l2_confirms_the_true_pairs_and_no_others() {
    let latencies: Vec<f64> = recorded(include_str!("h100-sms.json"));
    let confirmed = |offset: u32| {
        let pairs: Vec<_> =
            (0..66).map(|pair| vec![(2 * pair + offset) % 132, (2 * pair + offset + 1) % 132]).collect();
        groups::equal_runs(&pairs, |sm| latencies[sm as usize], 0.5).map(|tpcs| tpcs.len())
    };
    assert_eq!([confirmed(0), confirmed(1)], [Some(66), None]);
}

/// Loads that all miss L2.
#[test]
fn the_typical_latency_of_dram_is_its_mean_and_not_its_median() {
    let cycles: Vec<f64> = recorded(include_str!("h100-dram.json"));
    let (typical, mean) =
        (typical(&cycles).unwrap().median, cycles.iter().sum::<f64>() / cycles.len() as f64);
    assert!((typical / mean - 1.0).abs() < 0.01 && (median(&cycles) / mean - 1.0).abs() > 0.01);
}
