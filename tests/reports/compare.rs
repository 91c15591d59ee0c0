//! `warpscope compare`.

use serde_json::{Value, json};

use crate::{Folder, healthy, scaled, with};

#[test]
fn two_runs_show_only_what_differs_beyond_their_ranges() {
    let factors = [
        ("dram.read_bandwidth", 0.9),
        ("l2.latency", 0.9),
        ("link.h2d_bandwidth", 1.015),
        ("transform.index", 2.0),
    ];
    let b = with(scaled(healthy("b"), &factors), &["groups", "gpc"], json!([[0, 1, 2, 3], [4, 5]]));
    let b = with(b, &["facts", "l1.size"], json!({"status": "failed", "reason": "sum"}));
    let phrases = [
        "dram.read_bandwidth 3000.0 GB/s 2700.0 GB/s -10.0% A",
        "l2.latency 280.0 cycles 252.0 cycles -10.0% B",
        "l1.size 96 KiB failed",
        "agree within their ranges: 3. Of the other 4, A is better in 1 and B in 1.",
    ];
    let text =
        Folder::with(&[("a.json", &healthy("a")), ("b.json", &b)]).says("compare a.json b.json", 0, &phrases);
    assert!(!text.contains("link") && !text.contains("gpc"), "{text}");
}

#[test]
fn a_glob_after_check_does_not_make_its_first_run_the_baseline() {
    let slow = scaled(healthy("a"), &[("dram.read_bandwidth", 0.8)]);
    let folder = Folder::with(&[("a.json", &slow), ("b.json", &healthy("b")), ("c.json", &healthy("c"))]);
    folder.refuses("compare --check a.json b.json c.json", "write --check=a.json to hold the rest to it");
    for lone in ["compare --check .", "compare --check a.json", "compare --check"] {
        folder.refuses(lone, "name the runs first");
    }
    folder.says("compare --check=b.json a.json c.json", 1, &["dram.read_bandwidth"]);
    folder.says("compare a.json c.json --check b.json", 1, &["dram.read_bandwidth"]);
}

#[test]
fn a_glob_of_two_cards_does_not_pass_because_the_worse_comes_first() {
    let slow = scaled(healthy("a"), &[("dram.read_bandwidth", 0.8)]);
    let [mended, sibling] = [healthy("a"), healthy("b")];
    let folder = Folder::with(&[
        ("a.json", &slow),
        ("b.json", &sibling),
        ("mended.json", &mended),
        ("old/a.json", &slow),
    ]);
    for glob in ["compare a.json b.json --check", "compare --check a.json b.json"] {
        folder.refuses(glob, "a.json may be the baseline or one of the runs, and it falls short of b.json");
    }
    folder.run("compare b.json a.json --check", 1);
    folder.says("compare --check=a.json b.json", 0, &["Each run against the baseline a.json"]);
    // A card may gain on itself, and no glob gives files of two folders.
    folder.run("compare a.json mended.json --check", 0);
    folder.run("compare old/a.json b.json --check", 0);
}

#[test]
fn flags_masks_and_indices_differ_by_no_percentage() {
    let card = |host, flag: u32, mask: u32| {
        let fact = |value, unit| json!({"status": "measured", "value": value, "unit": unit});
        let card = with(healthy(host), &["facts", "l2.is_lru"], fact(flag, ""));
        let card = with(card, &["facts", "transform.index"], fact(mask, ""));
        with(card, &["facts", "l2.side_mask"], fact(mask, "mask"))
    };
    let folder = Folder::with(&[("a.json", &card("a", 1, 0x1000)), ("b.json", &card("b", 0, 0x3000))]);
    let text = folder.says("compare a.json b.json", 0, &["l2.is_lru 1 0", "l2.side_mask 0x1000 0x3000"]);
    assert!(!text.contains('%'), "{text}");
}

#[test]
fn a_fleet_is_grouped_by_model_and_its_outliers_are_named() {
    let small = |host| {
        with(scaled(healthy(host), &[("dram.read_bandwidth", 0.3)]), &["device", "name"], json!("Small"))
    };
    let folder = Folder::with(&[
        ("fleet/a.json", &healthy("a")),
        ("fleet/b.json", &scaled(healthy("b"), &[("l2.latency", 1.03)])),
        ("fleet/small1.json", &small("s1")),
        ("fleet/small2.json", &small("s2")),
        ("fleet/model.json", &with(small("m"), &["device"], json!({"name": "Card", "simulated": true}))),
    ]);
    folder.save("fleet/notes.txt", "not a report");
    let groups =
        ["Card: 2 runs, 0 falling", "Small: 2 runs, 0 falling", "Card (simulated): 1 run, with no other"];
    folder.says("compare fleet", 2, &groups);

    folder.save("fleet/rack/c.json", scaled(healthy("c"), &[("link.h2d_bandwidth", 0.5)]).to_string());
    let named = "Card: 3 runs, 1 falling short Outlier: c, GPU-c, fleet/rack/c.json worse link.h2d_bandwidth";
    folder.says("compare fleet", 1, &[named]);
    let json: Value = serde_json::from_str(&folder.run("compare fleet --json -", 1)).unwrap();
    assert_eq!(
        (&json["passed"], &json["groups"][0]["outliers"][0]["card"]["uuid"]),
        (&json!(false), &json!("GPU-c"))
    );
}

#[test]
fn of_two_siblings_the_slower_is_the_outlier() {
    let slow = scaled(healthy("b"), &[("dram.read_bandwidth", 0.93), ("l2.latency", 1.07)]);
    let folder = Folder::with(&[("a.json", &healthy("a")), ("b.json", &slow)]);
    folder.says(
        "compare .",
        1,
        &["1 falling short Outlier: b,", "worse dram.read_bandwidth", "worse l2.latency"],
    );
}

#[test]
fn a_baseline_finds_a_fleet_that_is_slow_throughout() {
    let slow = |host| scaled(healthy(host), &[("dram.read_bandwidth", 0.9)]);
    let folder =
        Folder::with(&[("base.json", &healthy("a")), ("f/b.json", &slow("b")), ("f/c.json", &slow("c"))]);
    folder.run("compare f", 0);
    folder.says("compare f --check base.json", 1, &["2 runs, 2 falling short"]);
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let simulated = with(healthy("m"), &["device", "simulated"], json!(true));
    let folder = Folder::with(&[("a.json", &healthy("a")), ("m.json", &simulated)]);
    folder.save("bad/cut.json", "{\"schema\": 1, \"ru");
    folder.save("empty/notes.txt", "");
    for (args, cause) in [
        ("compare a.json m.json", "simulated"),
        ("compare m.json --check a.json", "simulated"),
        ("compare bad", "bad/cut.json: it is cut short"),
        ("compare a.json bad/cut.json", "bad/cut.json: it is cut short"),
        ("compare empty", "no .json file in empty"),
        ("compare a.json a.json --html page.html", "only --json"),
        ("compare a.json a.json --json a.json", "is an input"),
        ("compare a.json a.json --device 1", "--device"),
    ] {
        folder.refuses(args, cause);
    }
}
