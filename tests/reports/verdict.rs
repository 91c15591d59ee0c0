//! A verdict, and what else an alert needs, in every format.

use serde_json::{Value, json};

use crate::{Folder, healthy, scaled, with};

fn slow_and_hot() -> Folder {
    let run = scaled(healthy("b"), &[("dram.read_bandwidth", 0.8)]);
    let run = with(run, &["settings", "throttled_by"], json!("HW_SLOWDOWN,SW_POWER_CAP"));
    Folder::with(&[("secret.json", &healthy("a")), ("run.json", &run)])
}

#[test]
fn the_verdict_and_the_throttling_reach_every_format_and_are_saved() {
    let folder = slow_and_hot();
    folder.says("report run.json", 0, &["warning: It was throttled by HW_SLOWDOWN, SW_POWER_CAP."]);
    assert!(!folder.run("report run.json --prometheus -", 0).contains("verdict"));
    let printed = folder.run("report run.json --check secret.json --json saved.json", 1);
    assert_eq!(folder.run("report saved.json", 1), printed);

    let verdict = &serde_json::from_str::<Value>(&folder.read("saved.json")).unwrap()["runs"][0]["verdict"];
    let finding = &verdict["checks"]["baseline"]["findings"][0];
    assert_eq!(
        [&verdict["passed"], &finding["kind"], &finding["fact"]],
        [&json!(false), &json!("worse"), &json!("dram.read_bandwidth")]
    );
    folder.says("report saved.json --html -", 1, &["Check FAILED", "throttled by HW_SLOWDOWN"]);
    let metrics = folder.run("report saved.json --prometheus -", 1);
    for (name, label, value) in [
        ("verdict_passed", "", "0"),
        ("verdict_finding", r#"fact="dram.read_bandwidth""#, "1"),
        ("run_throttled", "", "1"),
        ("throttle_reason", r#"reason="SW_POWER_CAP""#, "1"),
    ] {
        let is_it = |line: &&str| line.starts_with(&format!("warpscope_{name}{{")) && line.contains(label);
        assert_eq!(
            metrics.lines().find(is_it).and_then(|line| line.rsplit(' ').next()),
            Some(value),
            "{name}"
        );
    }
    folder.says("report saved.json --check secret.json --tolerance 30", 0, &["Check passed"]);
}

#[test]
fn an_anonymized_verdict_names_no_machine() {
    let saved = slow_and_hot().run("report run.json --check secret.json --anonymize --json -", 1);
    assert!(saved.contains("worse") && !saved.contains("secret") && !saved.contains("GPU-"), "{saved}");
}

#[test]
fn a_run_that_no_baseline_suits_is_not_saved_as_passed() {
    let folder = slow_and_hot();
    folder.run("report run.json --check --expect-gpus 1 --json saved.json", 2);
    folder.says("report saved.json", 1, &["Check FAILED", "not judged"]);
}

#[test]
fn a_finding_that_needs_no_baseline_stands_in_later_checks_and_in_a_fleet() {
    let folder = Folder::with(&[("a.json", &healthy("a")), ("b.json", &healthy("b"))]);
    let finding = "too few gpus The machine has 1 of the 2 GPUs";
    folder.says("report b.json --expect-gpus 2 --json short.json", 1, &[finding]);
    assert_eq!(folder.says("report short.json --check a.json", 1, &[]).matches(finding).count(), 1);
    folder.says("compare .", 1, &["1 falling short", finding]);
}
