//! `--check`.

use serde_json::{Value, json};

use warpscope::catalogue::{self, Better};
use warpscope::report::Unit;

use crate::{Folder, healthy, scaled, with};

const CHECK: &str = "report run.json --check base.json";

fn against_healthy(run: &Value) -> Folder {
    Folder::with(&[("base.json", &healthy("a")), ("run.json", run)])
}

#[test]
fn each_reference_passes_its_own_check_though_its_sides_differ() {
    for name in ["h100", "h200"] {
        Folder::with(&[]).run(&format!("report {name} --check"), 0);
    }
}

#[test]
fn cards_that_differ_as_healthy_ones_do_pass_either_way_round() {
    let factors = [
        ("const.l15.latency", 1.14),
        ("l2.latency", 1.03),
        ("device.clock", 1980.0 / 1995.0),
        ("dram.read_bandwidth", 0.98),
        ("transform.index", 7.0),
    ];
    let other = with(scaled(healthy("b"), &factors), &["groups", "gpc"], json!([[0, 2, 4], [1, 3, 5]]));
    let folder = against_healthy(&other);
    folder.says(CHECK, 0, &["Check passed"]);
    folder.says("report base.json --check run.json", 0, &["Check passed"]);
}

#[test]
fn each_kind_of_shortfall_fails_and_is_named() {
    let less = |id, factor| scaled(healthy("b"), &[(id, factor)]);
    let latency = |fact| with(healthy("b"), &["facts", "l2.latency"], fact);
    let mut missing = healthy("b");
    missing["runs"][0]["facts"].as_object_mut().unwrap().remove("l2.latency");
    for (run, finding) in [
        (less("dram.read_bandwidth", 0.9), "dram.read_bandwidth is 2700.0 GB/s against 3000.0 GB/s (-10.0%)"),
        (less("link.h2d_bandwidth", 0.5), "worse link.h2d_bandwidth"),
        (less("l2.latency", 1.1), "worse l2.latency"),
        (less("l1.size", 0.5), "worse l1.size"),
        (less("const.l15.latency", 4.0 / 3.0), "worse const.l15.latency"),
        (
            latency(json!({"status": "measured", "value": 400, "unit": "cycles", "low": 9, "high": 900})),
            "worse l2",
        ),
        (latency(json!({"status": "measured", "value": 140, "unit": "ns"})), "cannot be compared"),
        (latency(json!({"status": "unknown", "reason": "noise"})), "missing l2.latency: unknown (noise)"),
        (missing, "missing l2.latency: not in the run"),
        (
            with(healthy("b"), &["facts", "new"], json!({"status": "failed", "reason": "sum"})),
            "failed new: sum",
        ),
        (with(healthy("b"), &["partial"], json!(true)), "partial The run was interrupted"),
    ] {
        against_healthy(&run).says(CHECK, 1, &["Check FAILED", finding]);
    }
}

/// Checks a run against a baseline of the same model, where each has this one fact beside the usual ones.
fn pair(id: &str, unit: &str, [baseline, run]: [f64; 2]) -> Folder {
    let report = |host, value| {
        with(healthy(host), &["facts", id], json!({"status": "measured", "value": value, "unit": unit}))
    };
    Folder::with(&[("base.json", &report("a", baseline)), ("run.json", &report("b", run))])
}

#[test]
fn gathers_may_differ_as_those_of_healthy_h100s_do() {
    pair("gather.row128_bandwidth", "GB/s", [3007.0, 2847.0]).run(CHECK, 0);
    pair("gather.row128_bandwidth", "GB/s", [3007.0, 2650.0]).run(CHECK, 1);
}

#[test]
fn counts_of_hardware_are_exact_whatever_the_tolerance() {
    for (id, unit, values) in [
        ("l2.partitions", "", [2.0, 1.0]),
        ("l2.partitions", "", [2.0, 4.0]),
        ("tpc.count", "", [66.0, 63.0]),
        ("tpc.count", "", [66.0, 65.0]),
        ("shared.banks", "", [32.0, 31.0]),
        ("l1.line", "B", [128.0, 256.0]),
    ] {
        pair(id, unit, values).says(&format!("{CHECK} --tolerance 90"), 1, &["Check FAILED", id]);
    }
    // Healthy H100s have seven GPCs or eight.
    pair("gpc.count", "", [8.0, 7.0]).run(CHECK, 0);
}

#[test]
fn a_copy_is_judged_alike_under_both_of_its_names() {
    for id in
        ["link.h2d_bandwidth", "host_to_device_memcpy_ce", "link.d2h_bandwidth", "device_to_host_memcpy_ce"]
    {
        pair(id, "GB/s", [55.0, 41.0]).run(CHECK, 0);
        pair(id, "GB/s", [55.0, 27.0]).says(CHECK, 1, &[&format!("worse {id}")]);
    }
}

#[test]
fn every_latency_on_the_card_fails_when_it_is_16_percent_slower() {
    let on_the_card =
        |fact: &&catalogue::Declaration| fact.unit == Unit::Cycles && fact.rule.better == Better::Lower;
    let ids: Vec<String> = catalogue::all().filter(on_the_card).flat_map(|fact| fact.ids()).collect();
    assert!(ids.len() >= 15, "{ids:?}");
    // This is no load's latency, but a rise of one cycle an instruction. Two healthy H100s give these.
    const RISE: &str = "icache.l1.miss_cost";
    pair(RISE, "cycles", [0.955, 1.122]).says(CHECK, 0, &["Check passed"]);
    pair(RISE, "cycles", [0.955, 1.2]).says(CHECK, 1, &["worse"]);
    for id in ids.iter().filter(|&id| id != RISE).map(|id| id.replace("{N}", "2")) {
        pair(&id, "cycles", [100.0, 116.0]).says(CHECK, 1, &[&format!("worse {id}")]);
    }
}

#[test]
fn a_baseline_by_0_2_0_may_have_read_a_latency_from_a_lucky_sm() {
    let mut baseline = healthy("a");
    baseline["version"] = json!("0.2.0");
    let run = |factor| scaled(healthy("b"), &[("const.l15.latency", factor)]);
    Folder::with(&[("base.json", &baseline), ("run.json", &run(129.0 / 93.0))]).says(
        CHECK,
        0,
        &["Save it again"],
    );
    Folder::with(&[("base.json", &baseline), ("run.json", &run(2.0))]).run(CHECK, 1);
    let fleet =
        Folder::with(&[("base.json", &baseline), ("f/b.json", &run(1.3)), ("f/c.json", &healthy("c"))]);
    fleet.says("compare f --check base.json", 0, &["In 2 of 2 runs: The baseline is by 0.2.0"]);
}

#[test]
fn one_run_by_0_2_0_excuses_no_newer_card_of_a_fleet() {
    let mut old = scaled(healthy("old"), &[("const.l15.latency", 1.3)]);
    old["version"] = json!("0.2.0");
    let slow = scaled(healthy("slow"), &[("const.l15.latency", 1.34)]);
    let [a, b, c] = ["a", "b", "c"].map(healthy);
    let runs = [("a.json", &a), ("b.json", &b), ("c.json", &c), ("old.json", &old), ("slow.json", &slow)];
    Folder::with(&runs).says("compare .", 1, &["1 falling short", "Outlier: slow"]);
}

#[test]
fn a_trace_by_0_2_0_gave_another_measure_and_is_no_baseline_for_the_latency() {
    let folder = pair("chase.latency", "cycles", [32.0, 99.0]);
    folder.run(CHECK, 1);
    let mut old: Value = serde_json::from_str(&folder.read("base.json")).unwrap();
    old["version"] = json!("0.2.0");
    folder.save(
        "base.json",
        with(old, &["series", "chase.trace"], json!({"title": "", "columns": []})).to_string(),
    );
    folder.run(CHECK, 0);
}

#[test]
fn a_fact_that_is_not_declared_is_judged_by_its_unit() {
    for (unit, worse) in [("cycles", 110.0), ("GB/s", 90.0), ("B", 90.0)] {
        pair("mine.figure", unit, [100.0, worse]).says(CHECK, 1, &["worse mine.figure"]);
        pair("mine.figure", unit, [worse, 100.0]).run(CHECK, 0);
    }
}

#[test]
fn the_tolerance_can_be_changed_and_better_is_no_shortfall() {
    let folder = against_healthy(&scaled(healthy("b"), &[("dram.read_bandwidth", 0.9)]));
    folder.run(&format!("{CHECK} --tolerance 10"), 0);
    folder.run(&format!("{CHECK} --tolerance 9.9%"), 1);
    folder.says("report base.json --check run.json", 0, &["better dram.read_bandwidth"]);
    folder.says("compare base.json run.json --check", 1, &["worse dram.read_bandwidth"]);
    folder.refuses(&format!("{CHECK} --tolerance NaN"), "percentage");
    folder.refuses("report run.json --tolerance 3", "needs --check");
}

#[test]
fn a_card_is_held_to_its_own_run_in_a_baseline_of_several() {
    let slow = scaled(healthy("b"), &[("link.h2d_bandwidth", 0.5)]);
    let mut both = healthy("a");
    both["runs"].as_array_mut().unwrap().push(slow["runs"][0].clone());
    Folder::with(&[("base.json", &both), ("run.json", &slow)]).run(CHECK, 0);
}

#[test]
fn with_no_baseline_named_the_reference_for_the_model_is_used() {
    let folder = against_healthy(&healthy("b"));
    folder.says("report h100 --check", 0, &["Check passed", "[h100]"]);
    let output = folder.command("report run.json --check").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no reference ships for Card"));
}

#[test]
fn a_fresh_run_is_checked_and_saved_even_against_the_wrong_kind() {
    let folder = against_healthy(&with(healthy("b"), &["partial"], json!(true)));
    folder.run("--device model --only l1 --json model.json", 0);
    let json = folder.run("--device model --only l1 --check model.json --json -", 0);
    assert!(serde_json::from_str::<Value>(&json).is_ok(), "{json}");
    folder.says("--device model --only shared --check model.json", 1, &["too little evidence"]);
    folder.run("--device model --only l1 --check h100 --json kept.json", 2);
    assert!(folder.read("kept.json").contains("l1.size"));
    folder.refuses("--device model --check absent.json", "absent.json");
    folder.refuses("--device model --check run.json", "partial run");
}

#[test]
fn a_mixed_fleet_is_held_to_the_reference_for_each_model() {
    let folder = Folder::with(&[]);
    for name in ["h100", "h200"] {
        folder.save(&format!("runs/{name}.json"), folder.run(&format!("report {name} --json -"), 0));
    }
    folder.run("compare runs --check", 0);
    folder.says("compare runs --check h100", 0, &["another model"]);
    let mut slow = scaled(
        serde_json::from_str(&folder.read("runs/h200.json")).unwrap(),
        &[("dram.read_bandwidth", 0.8), ("tpc.count", 0.5)],
    );
    slow["runs"][0]["settings"]["throttled_by"] = json!("HW_SLOWDOWN");
    folder.save("runs/h200.json", slow.to_string());
    folder.says(
        "compare runs --check",
        1,
        &["worse dram.read_bandwidth", "worse tpc.count", "throttled by HW_SLOWDOWN"],
    );
}
