//! Fleets that must not pass, and fleets that must get a verdict.

use serde_json::{Value, json};

use crate::{Folder, healthy, scaled, with};

/// Four healthy cards in `f`, and these.
fn fleet(more: &[(&str, &Value)]) -> Folder {
    let folder = Folder::with(more);
    for host in ["a", "b", "c", "d"] {
        folder.save(&format!("f/{host}.json"), healthy(host).to_string());
    }
    folder
}

fn slow(host: &str) -> Value {
    scaled(healthy(host), &[("dram.read_bandwidth", 0.8)])
}

fn on_day(mut report: Value, day: u32) -> Value {
    report["time"] = json!(format!("2027-01-{day:02}T12:00:00Z"));
    report
}

fn json_of(folder: &Folder, args: &str, code: i32) -> Value {
    serde_json::from_str(&folder.run(&format!("{args} --json -"), code)).unwrap()
}

#[test]
fn a_card_has_one_vote_and_each_of_its_runs_is_judged() {
    let folder = fleet(&[]);
    (0..9).for_each(|run| folder.save(&format!("f/bad{run}.json"), slow("bad").to_string()));
    let text = folder.says("compare f", 1, &["13 runs of 5 cards, 9 falling short"]);
    assert!(!text.contains("Ahead"), "{text}");
    let once = fleet(&[("f/a2.json", &slow("a")), ("f/a3.json", &healthy("a"))]);
    once.says("compare f", 1, &["1 falling short Outlier: a, GPU-a, f/a2.json"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_once_and_a_broken_one_is_named() {
    let folder = fleet(&[("rack/bad.json", &slow("bad"))]);
    let link = |target, name| std::os::unix::fs::symlink(target, folder.0.path().join(name)).unwrap();
    link(".", "f/loop");
    link("a.json", "f/latest.json");
    folder.says("compare f", 0, &["4 runs, 0 falling short"]);
    folder.says("compare f f/b.json f/loop", 0, &["4 runs, 0 falling short"]);
    link("../unmounted", "f/gone");
    folder.says(
        "compare f",
        2,
        &[
            "4 runs, 0 falling short",
            "Left out: cannot read f/gone: it is a link to ../unmounted, which does not exist.",
        ],
    );
    link("../rack", "f/rack");
    folder.says("compare f", 1, &["5 runs", "Outlier: bad, GPU-bad, f/rack/bad.json"]);
    folder.refuses("compare f --json rack/bad.json", "is a report");
}

fn unknown(mut report: Value, ids: &[&str]) -> Value {
    for id in ids {
        report = with(report, &["facts", id], json!({"status": "unknown", "reason": "noise"}));
    }
    report
}

#[test]
fn too_little_evidence_is_no_pass_and_no_baseline() {
    let most = ["l1.size", "l2.latency", "const.l15.latency", "dram.read_bandwidth", "link.h2d_bandwidth"];
    let [a, b] = ["a", "b"].map(|host| unknown(healthy(host), &most));
    let folder = Folder::with(&[("f/a.json", &a), ("f/b.json", &b)]);
    folder.says("compare f", 1, &["2 falling short", "too little evidence 5 of the 7 facts"]);
    folder.refuses("report f/a.json --check f/b.json", "cannot be a baseline");

    let [a, b] = ["a", "b"].map(|host| unknown(healthy(host), &most[..1]));
    let folder = Folder::with(&[("f/a.json", &a), ("f/b.json", &b)]);
    folder.says("compare f", 0, &["Not checked, since most cards left them unknown: l1.size."]);
}

fn skipped(mut report: Value, ids: &[&str]) -> Value {
    for id in ids {
        report = with(report, &["facts", id], json!({"status": "skipped", "reason": "no room"}));
    }
    report
}

#[test]
fn real_cards_must_show_their_rates_and_what_else_they_skip_is_named() {
    let [dram, link] = ["dram.read_bandwidth", "link.h2d_bandwidth"];
    let two = |card: &dyn Fn(Value) -> Value| {
        Folder::with(&[("a.json", &card(healthy("a"))), ("b.json", &card(healthy("b")))])
    };
    let none = two(&|card| skipped(card, &[dram, link]));
    let reason = "No bandwidth was measured: dram.read_bandwidth is skipped (no room)";
    none.says("compare .", 1, &["2 falling short", reason]);
    none.refuses("report a.json --check b.json", reason);
    for without in [skipped, unknown] {
        two(&|card| without(card, &[dram])).says("compare .", 1, &["DRAM's bandwidth was not measured"]);
    }
    let not_asked_for_dram = |mut card: Value| {
        card["runs"][0]["facts"].as_object_mut().unwrap().remove(dram);
        card
    };
    two(&not_asked_for_dram).run("compare .", 0);
    two(&|card| skipped(not_asked_for_dram(card), &[link])).says("compare .", 1, &["No bandwidth was"]);

    let note = "Not checked, since most cards skipped them:";
    two(&|card| skipped(card, &[link])).says("compare .", 0, &[note, link]);
    for (key, value) in [("simulated", json!(true)), ("environment", json!(["confidential"]))] {
        let untimed = |card| with(skipped(card, &[dram, link]), &["device", key], value.clone());
        two(&untimed).says("compare .", 0, &[note, dram]);
    }
}

#[test]
fn a_card_that_only_vouches_for_itself_is_left_out() {
    let other = |host| with(healthy(host), &["device", "name"], json!("Other"));
    let left_out = "Left out: e, GPU-e, f/e.json: there is no other card of its model";
    let folder = fleet(&[("f/e.json", &other("e"))]);
    folder.says("compare f", 2, &["Card: 4 runs, 0 falling short", left_out]);
    assert_eq!(json_of(&folder, "compare f", 2)["passed"], false);
    folder.says("compare f/e.json", 2, &[left_out]);
    folder.run("compare f/e.json --check f/a.json", 0);
    // Its own second run is no witness, and a count of GPUs says nothing of the card.
    folder.run("report f/e.json --expect-gpus 1 --json f/again.json", 0);
    folder.says("compare f", 2, &[left_out, "Left out: e, GPU-e, f/again.json"]);
    folder.save("f/g.json", other("g").to_string());
    folder.run("compare f", 0);

    // Nor is a sibling that was asked for something else.
    let clock = healthy("e")["runs"][0]["facts"]["device.clock"].clone();
    let facts =
        json!({"device.clock": clock, "chase.latency": {"status": "measured", "value": 9, "unit": "cycles"}});
    let chase = with(with(healthy("e"), &["facts"], facts), &["asked"], json!("chase"));
    fleet(&[("f/e.json", &chase)]).says("compare f", 2, &[left_out]);

    let folder = fleet(&[("e.json", &other("e"))]);
    folder.run("report e.json --check f/a.json --json f/checked.json", 0);
    folder.says("compare f", 0, &["Other: 1 run, 0 falling short"]);
}

#[test]
fn a_warning_that_every_card_shares_is_repeated() {
    let hot = |host| with(healthy(host), &["settings"], json!({"throttled_by": "HW_SLOWDOWN"}));
    let folder = Folder::with(&[("a.json", &hot("a")), ("b.json", &hot("b"))]);
    folder.says("compare .", 0, &["In 2 of 2 runs:", "HW_SLOWDOWN"]);
}

#[test]
fn an_sm_that_is_far_slower_than_its_siblings_is_named() {
    let with_sm_77_at = |cycles: u32| {
        let column = |name, unit, values| json!({"name": name, "unit": unit, "values": values});
        let columns =
            [column("sm", "", [3, 40, 77, 90]), column("latency", "cycles", [275, 280, cycles, 280])];
        with(healthy("e"), &["series", "l2.latency_by_sm"], json!({"title": "", "columns": columns}))
    };
    fleet(&[("f/e.json", &with_sm_77_at(330))]).run("compare f", 0);
    let folder = fleet(&[("f/e.json", &with_sm_77_at(560))]);
    let named = "slow sm SM 77 takes 560 cycles, and the card's median is 280";
    folder.says("compare f", 1, &[named]);
    folder.says("report f/e.json --check f/e.json", 1, &[named]);
    assert_eq!(json_of(&folder, "compare f", 1)["groups"][0]["outliers"][0]["findings"][0]["sm"], 77);
    folder.run("compare h100 h200 h100 h200", 0);
}

#[test]
fn a_link_is_judged_by_its_best_sample_and_by_what_it_trained_to() {
    for (median, best, code) in [(36.3, 36.5, 1), (41.0, 41.0, 0), (30.0, 54.0, 0)] {
        let rate =
            json!({"status": "measured", "value": median, "unit": "GB/s", "low": median, "high": best});
        fleet(&[("f/e.json", &with(healthy("e"), &["facts", "link.h2d_bandwidth"], rate))])
            .run("compare f", code);
    }
    let queried = |value| json!({"status": "queried", "value": value, "unit": ""});
    for (id, usual, own, code, text) in [
        ("pcie.width", 16, queried(8), 1, "worse pcie.width is 8 against 16"),
        ("pcie.generation", 5, queried(4), 1, "worse pcie.generation"),
        (
            "pcie.width",
            16,
            json!({"status": "skipped", "reason": "no NVML"}),
            0,
            "pcie.width was not checked",
        ),
    ] {
        let card = |host, fact| with(healthy(host), &["facts", id], fact);
        let folder = Folder::with(&[("a.json", &card("a", queried(usual))), ("b.json", &card("b", own))]);
        folder.run("compare . --tolerance 60", code);
        folder.says("report b.json --check a.json", code, &[text]);
    }
}

#[test]
fn a_host_that_lacks_a_gpu_is_noted_and_fails_if_the_number_is_given() {
    let folder = Folder::with(&[]);
    for (host, gpus) in [("a", 4), ("b", 3), ("c", 4)] {
        // Measuring a card twice does not make up for another.
        for run in 0..4 {
            let card = with(healthy(host), &["device", "uuid"], json!(format!("GPU-{host}{}", run % gpus)));
            folder.save(&format!("{host}/{run}.json"), card.to_string());
        }
    }
    folder.says("compare .", 0, &["Note: b has 3 GPUs, where hosts of its kind have 4."]);
    folder.says("compare . --expect-gpus 4", 1, &["Too few GPUs: b has 3 GPUs, and 4 are expected."]);
    folder.run("compare . --expect-gpus 3", 0);
    let short = &json_of(&folder, "compare . --expect-gpus 4", 1)["short_hosts"];
    assert_eq!(*short, json!([{"host": "b", "gpus": 3, "expected": 4, "passed": false}]));
}

#[test]
fn what_cannot_be_read_is_named_and_the_rest_is_judged() {
    let folder = fleet(&[]);
    folder.save("f/empty.json", "");
    folder.save("f/other.json", r#"{"passed": true}"#);
    let mut phrases =
        vec!["4 runs, 0 falling short", "f/empty.json: it is empty", "f/other.json: it is not a"];
    if cfg!(unix) {
        assert!(
            std::process::Command::new("mkfifo")
                .arg(folder.0.path().join("f/x.json"))
                .status()
                .unwrap()
                .success()
        );
        phrases.push("f/x.json: it is not a regular file");
        folder.says("compare f/a.json f/b.json f/x.json", 2, &["2 runs, 0 falling short"]);
    }
    folder.says("compare f", 2, &phrases);
    let json = json_of(&folder, "compare f", 2);
    assert_eq!(
        (&json["passed"], json["left_out"].as_array().unwrap().len()),
        (&json!(false), phrases.len() - 1)
    );
    folder.save("f/bad.json", slow("bad").to_string());
    folder.says("compare f", 1, &["Outlier: bad", "f/empty.json"]);
}

#[test]
fn earlier_output_in_the_folder_is_passed_over_and_may_be_replaced() {
    let folder = fleet(&[]);
    folder.run("compare f/a.json f/b.json --json f/pair.json", 0);
    folder.run("compare f/a.json f/b.json --check --json f/check.json", 0);
    folder.run("copy --device model -t device_local_copy --nvbandwidth-json f/copies.json", 0);
    for _ in 0..2 {
        folder.says("compare f --json f/fleet.json --html f/fleet.html", 0, &["4 runs, 0 falling short"]);
    }
    folder.refuses("compare f --json f/a.json", "is an input");
}

#[test]
fn a_model_with_no_reference_is_left_out() {
    let folder = Folder::with(&[("f/a.json", &healthy("a"))]);
    folder.run("report h100 --json f/h100.json", 0);
    let phrases =
        ["HBM3: 1 run, 0 falling short", "Left out: a, GPU-a, f/a.json: no reference ships for Card"];
    folder.says("compare f --check", 2, &phrases);
}

#[test]
fn a_run_is_judged_on_what_it_was_asked_for() {
    let folder = Folder::with(&[]);
    for (name, only) in [("a", "--only l1,shared"), ("b", "--only shared,l1"), ("part", "map --only shared")]
    {
        folder.run(&format!("{only} --device model --json {name}.json"), 0);
    }
    folder.says("--device model --only l1 --check a.json", 0, &["Only what `map l1` measures was checked"]);
    folder.says("compare .", 0, &["3 runs, 0 falling short"]);
    let saved = |name| serde_json::from_str::<Value>(&folder.read(name)).unwrap();
    let mut lacking = saved("b.json");
    lacking["runs"][0]["facts"].as_object_mut().unwrap().remove("l1.size");
    folder.save("b.json", lacking.to_string());
    folder.says("report b.json --check a.json", 1, &["missing l1.size"]);
    let mut slow = saved("part.json");
    slow["runs"][0]["facts"]["shared.latency"] = json!({"status": "measured", "value": 99, "unit": "cycles"});
    folder.save("part.json", slow.to_string());
    folder.says("compare .", 1, &["2 falling short", "worse shared.latency", "missing l1.size"]);
}

#[test]
fn a_pair_of_gpus_is_held_to_the_same_pair_of_other_hosts() {
    // GPUs 0 and 1 are bridged, and reach GPU 2 over PCIe.
    let machine = |host: &str, bridge: u32| {
        let run = |gpu: u32| {
            let fact = |peer| {
                let rate = if gpu + peer == 1 { bridge } else { 25 };
                let id = format!("device_to_device_memcpy_read_ce.gpu{peer}");
                (id, json!({"status": "measured", "value": rate, "unit": "GB/s"}))
            };
            let device =
                json!({"name": "Card", "simulated": false, "index": gpu, "uuid": format!("{host}{gpu}")});
            json!({"device": device, "facts": (0..3).filter(|&peer| peer != gpu).map(fact).collect::<Value>()})
        };
        json!({"schema": 2, "host": host, "runs": (0..3).map(run).collect::<Value>()})
    };
    let folder = Folder::with(&[("a.json", &machine("a", 250)), ("b.json", &machine("b", 250))]);
    folder.says("compare .", 0, &["6 runs, 0 falling short"]);
    folder.run("report b.json --check a.json", 0);
    folder.says("compare a.json", 2, &["Not checked, since no other card has them: device_to_device"]);
    folder.save("c.json", machine("c", 125).to_string());
    folder.says(
        "compare .",
        1,
        &["2 falling short Outlier: c, c0", "worse device_to_device_memcpy_read_ce.gpu1"],
    );
}

#[test]
fn dated_runs_of_a_card_show_when_it_changed() {
    let driven = |report, driver| with(report, &["device", "driver_version"], json!(driver));
    let folder = fleet(&[
        ("f/w.json", &on_day(driven(slow("a"), "580"), 9)),
        ("f/x.json", &on_day(driven(slow("a"), "580"), 7)),
        ("f/y.json", &on_day(healthy("a"), 1)),
        ("f/z.json", &on_day(driven(healthy("a"), "570"), 3)),
    ]);
    let changed = "Changed: a, GPU-a, f/x.json, between 2027-01-03T12:00:00Z and 2027-01-07T12:00:00Z worse \
                   dram.read_bandwidth is 2400.0 GB/s against 3000.0 GB/s (-20.0%) note The driver differs: 580 against 570.";
    assert_eq!(folder.says("compare f", 1, &[changed]).matches("Changed").count(), 1);
    folder.says("compare f/x.json f/z.json", 0, &["changed between 2027-01-03T12:00:00Z and 2027-01-07"]);

    let drifting = |day| on_day(scaled(healthy("a"), &[("l2.latency", 1.0 + 0.02 * f64::from(day))]), day);
    let folder = Folder::with(&[]);
    (1..5).for_each(|day| folder.save(&format!("{day}.json"), drifting(day).to_string()));
    folder.says("compare .", 2, &["between 2027-01-03T12:00:00Z and 2027-01-04T12:00:00Z worse l2.latency"]);
}

#[test]
fn the_page_of_a_fleet_names_each_facts_outliers_as_text() {
    let folder = fleet(&[("f/bad.json", &slow("<b>bad"))]);
    let page = folder.run("compare f --html -", 1);
    let row = page.split("<tr").nth(1).unwrap();
    for part in ["dram.read_bandwidth", "class=\"short\"", "2400.0 GB/s to 3000.0 GB/s", "&lt;b&gt;bad, GPU-"]
    {
        assert!(row.contains(part), "{part} is not in {row}");
    }
    assert!(page.contains("The fleet falls short") && !page.contains("<b>bad"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_fleet_that_a_cap_on_memory_cannot_hold_is_refused() {
    let mut report = with(healthy("a"), &["device", "uuid"], Value::Null);
    for fact in 0..400 {
        report = with(report, &["facts", &format!("f{fact}")], json!({"status": "queried", "value": 1}));
    }
    let folder = Folder::with(&[("a", &report)]);
    let compare = |copies: usize| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("ulimit -d 100000; exec \"$0\" compare {}", "a ".repeat(copies))]);
        shell.arg(folder.command("").get_program()).env("RAYON_NUM_THREADS", "2").current_dir(&folder.0);
        shell
    };
    assert!(compare(1000).output().unwrap().status.success());
    crate::common::assert_fails(&mut compare(10_000), 2, "compare fewer runs at a time");
}
