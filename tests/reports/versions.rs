//! Reports that earlier and later versions wrote.

use std::assert_matches;

use serde_json::{Value, json};
use warpscope::report::explain;

use crate::{Folder, healthy, scaled, with};

const SCHEMA_1: &str = include_str!("released/schema-1.json");

#[test]
fn reports_of_schema_1_open_whole() {
    let folder = Folder::with(&[]);
    folder.save("old.json", SCHEMA_1);
    assert_eq!(folder.run("report old.json --json -", 0), SCHEMA_1);
    for (name, text) in [
        ("h100", include_str!("../../host/references/h100.json")),
        ("h200", include_str!("../../host/references/h200.json")),
    ] {
        assert_eq!(folder.run(&format!("report {name} --json -"), 0), text);
    }
}

#[test]
fn every_id_of_schema_1_is_explained() {
    let run = &serde_json::from_str::<Value>(SCHEMA_1).unwrap()["runs"][0];
    let ids = ["facts", "series", "groups"].iter().flat_map(|part| run[part].as_object().unwrap().keys());
    let unexplained = Vec::from_iter(ids.filter(|id| explain::fact(id).is_err()));
    assert!(unexplained.is_empty(), "`warpscope explain` does not know {unexplained:?}");
}

#[test]
fn a_report_of_schema_1_is_a_baseline_for_one_of_schema_2() {
    let mut old = healthy("a");
    old["schema"] = json!(1);
    let slow = scaled(healthy("a"), &[("l2.latency", 1.5)]);
    let folder = Folder::with(&[("old.json", &old), ("new.json", &healthy("a")), ("slow.json", &slow)]);
    folder.says("report new.json --check old.json", 0, &["Check passed"]);
    folder.says("report slow.json --check old.json", 1, &["worse l2.latency"]);
    // Two real H100s, one mapped by each release.
    folder.save("released.json", SCHEMA_1);
    folder.says("report h100 --check released.json", 0, &["Check passed"]);
}

/// Adds a key to every object whose keys are names of the format, and not ids.
fn add_later_keys(value: &mut Value, keyed_by_id: bool) {
    const BY_ID: [&str; 6] = ["totals", "settings", "facts", "groups", "series", "timings"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| add_later_keys(item, false)),
        Value::Object(keys) => {
            keys.iter_mut().for_each(|(key, value)| add_later_keys(value, BY_ID.contains(&key.as_str())));
            if !keyed_by_id {
                keys.insert("later".into(), json!({"status": ["any", null, 1.5]}));
            }
        }
        _ => {}
    }
}

#[test]
fn keys_of_a_later_version_are_passed_over_at_every_depth() {
    let mut known: Value = serde_json::from_str(SCHEMA_1).unwrap();
    known["schema"] = json!(2);
    known["totals"] = json!({"workers": {"status": "queried", "value": 1, "unit": ""}});
    known["runs"][0]["warnings"] = json!([{"message": "Hot.", "remedy": "Wait."}]);
    let mut later = known.clone();
    add_later_keys(&mut later, false);
    assert!(later["runs"][0]["facts"]["dram.read_bandwidth"]["stats"]["later"].is_object());
    let folder = Folder::with(&[("known.json", &known), ("later.json", &later)]);
    assert_eq!(folder.run("report later.json --json -", 0), folder.run("report known.json --json -", 0));
}

#[test]
fn a_unit_of_a_later_version_is_shown_and_kept_but_never_judged() {
    let using = |joules: u32, unit: &str| {
        with(
            healthy("a"),
            &["facts", "energy.used"],
            json!({"status": "measured", "value": joules, "unit": unit}),
        )
    };
    let folder = Folder::with(&[
        ("low.json", &using(300, "J")),
        ("high.json", &using(600, "J")),
        ("other.json", &using(300, "mJ")),
        ("escape.json", &using(300, "\u{1b}[2J")),
    ]);
    folder.says("report low.json --full", 0, &["300.0 J"]);
    folder.says("report low.json --json -", 0, &[r#""value":300,"unit":"J""#]);
    folder.says("report low.json --csv -", 0, &["energy.used,measured,300,J"]);
    let metrics = folder.run("report low.json --prometheus -", 0);
    let samples = Vec::from_iter(metrics.lines().filter(|line| line.contains("energy.used")));
    assert_matches!(samples.as_slice(), [only] if only.starts_with("warpscope_fact_status"));
    folder.says("report low.json --check high.json", 0, &["Check passed"]);
    folder.says("report high.json --check low.json", 0, &["Check passed"]);
    folder.says("report low.json --check other.json", 1, &["cannot be compared"]);
    assert!(!folder.run("report escape.json --full", 0).contains('\u{1b}'));
}
