//! `warpscope report`, and what every format must say.

use serde_json::json;
use warpscope::report::references;

use crate::{Folder, healthy, with};

#[test]
fn a_map_fits_one_screen_with_its_plots() {
    let folder = Folder::with(&[]);
    let references = references::names().into_iter().map(|name| format!("report {name}"));
    for args in references.chain(["--device model".into()]) {
        let page = folder.run(&args, 0);
        let summary: Vec<&str> = page.lines().take_while(|line| !line.contains("warning:")).collect();
        assert!(summary.len() < 24 && page.lines().all(|line| line.chars().count() <= 80), "{page}");
        assert!(page.contains("Global memory: latency by footprint") && page.contains('█'), "{page}");
    }
}

#[test]
fn a_saved_run_is_shown_as_it_was_when_made() {
    let folder = Folder::with(&[]);
    let formats =
        |name| format!("--json {name}.json --csv {name}.csv --html {name}.html --prometheus {name}.prom");
    let summary = folder.run(&format!("--device model {}", formats("made")), 0);
    assert_eq!(folder.run(&format!("report made.json {}", formats("again")), 0), summary);
    for format in ["json", "csv", "html", "prom"] {
        assert!(
            folder.read(&format!("made.{format}")) == folder.read(&format!("again.{format}")),
            "{format}"
        );
    }
    // L1.5 takes 90 cycles, and 89.9 is what the model's seeded jitter makes of that.
    folder.says(
        "report made.json",
        0,
        &["L1 96 KiB 128 B 32 B 4 30", "Constant L1.5 32 KiB 256 B 256 B 8 89.9"],
    );
    folder.says("report made.json --full", 0, &["l1.size 96 KiB", "shared.banks 32"]);
}

#[test]
fn the_summary_hides_no_failure_and_no_warning() {
    let folder = Folder::with(&[]);
    let report = serde_json::from_str(&folder.run("report h100 --json -", 0)).unwrap();
    let report =
        with(report, &["facts", "texture.size"], json!({"status": "failed", "reason": "a wrong sum"}));
    folder.save(
        "run.json",
        with(report, &["warnings"], json!([{"message": "It is hot.", "remedy": "Cool it."}])).to_string(),
    );
    folder.says("report run.json", 1, &["failed: texture.size: a wrong sum", "warning: It is hot. Cool it."]);
}

#[test]
fn every_format_marks_a_simulated_and_a_partial_run() {
    let run = with(with(healthy("a"), &["device", "simulated"], json!(true)), &["partial"], json!(true));
    let folder = Folder::with(&[("run.json", &run)]);
    folder.says("report run.json", 0, &["simulated: these figures", "interrupted"]);
    folder.says("report run.json --html -", 0, &["simulated: these figures", "interrupted"]);
    folder.says("report run.json --csv -", 0, &["simulated,partial,id", "true,true,l1.size"]);
    let metrics = folder.run("report run.json --prometheus -", 0);
    assert!(
        metrics.lines().all(|line| line.starts_with('#') || line.contains("simulated=\"true\"")),
        "{metrics}"
    );
    assert!(metrics.lines().any(|line| line.starts_with("warpscope_run_partial") && line.ends_with(" 1")));
}

#[test]
fn names_send_no_commands_to_the_terminal() {
    let name = "\u{1b}[2J\n\u{202e}";
    let run = with(healthy(name), &["device", "name"], json!(name));
    let run = with(run, &["facts", name], json!({"status": "failed", "reason": name}));
    let folder = Folder::with(&[("a.json", &healthy("a")), ("run.json", &run)]);
    for (args, code) in
        [("report run.json --check a.json", 1), ("compare a.json run.json", 0), ("compare .", 1)]
    {
        let text = folder.run(args, code);
        assert!(
            text.contains("[2J") && !text.contains(['\u{1b}', '\u{202e}']) && !text.contains("[2J\n"),
            "{text}"
        );
    }
}

#[test]
fn odd_series_are_drawn_or_tabulated() {
    let folder = Folder::with(&[]);
    let columns = [
        json!([]),
        json!([0]),
        json!([5, 5, 5]),
        json!([-1, 0, 1e300]),
        json!([3, 1e-320, 2]),
        json!([1e29, 1e29, 1.0000001e29]),
        json!(["a", "b", "c"]),
    ];
    let mut report = with(healthy("a"), &["series", "none"], json!({"title": "", "columns": []}));
    let pairs = columns.iter().flat_map(|x| columns.iter().map(move |y| [x, y]));
    for (at, [x, y]) in
        pairs.filter(|[x, y]| x.as_array().unwrap().len() == y.as_array().unwrap().len()).enumerate()
    {
        for (name, unit) in [("footprint", "B"), ("from", "cycles"), ("sm", "")] {
            let columns =
                json!([{"name": name, "unit": unit, "values": x}, {"name": "y", "unit": unit, "values": y}]);
            report = with(
                report,
                &["series", &format!("{name}{at}")],
                json!({"title": "Odd", "columns": columns}),
            );
        }
    }
    folder.save("run.json", report.to_string());
    assert_eq!(folder.run("report run.json --html page.html", 0).matches("Odd").count(), 81);
    let page = folder.read("page.html");
    let mut figures = page.split("<figure").skip(1).filter_map(|rest| rest.split("</figure>").next());
    assert!(page.matches("Odd").count() >= 81 && figures.all(|figure| !figure.contains("NaN")));
}
