//! nvbandwidth's JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value, json};

use super::outcome::Outcome;
use super::{BUILD, Results, Style, VERSION};

pub fn write(results: &Results, style: Style, mut out: impl Write) -> io::Result<()> {
    let mut root = json!({"version": VERSION, "git_version": BUILD});
    if !results.devices.is_empty() {
        root["CUDA Runtime Version"] = results.cuda_version().into();
        root["Driver Version"] = results.driver_version().into();
        root["GPU Device list"] =
            results.device_list().map(|gpu| format!("{gpu}: ({})", results.host)).collect();
        root["testcases"] = results.cases.iter().map(|(name, outcome)| case(name, outcome, style)).collect();
    }
    if !results.warnings.is_empty() {
        root["warning"] = results.warnings.join(" ").into();
    }
    if let Some(error) = &results.error {
        root["error"] = error.as_str().into();
    }
    // DCGM finds the object among other output by its two outer braces, each on a line of its own.
    let mut serializer = Serializer::with_formatter(&mut out, PrettyFormatter::with_indent(b"\t"));
    json!({"nvbandwidth": root}).serialize(&mut serializer)?;
    writeln!(out, "\n")
}

fn case(name: &str, outcome: &Outcome, style: Style) -> Value {
    let matrices = match outcome {
        Outcome::Passed(matrices) => matrices,
        Outcome::Waived => return json!({"name": name, "status": "Waived"}),
        Outcome::Error(reason) => return json!({"name": name, "status": "Error", "error": reason}),
        Outcome::NotFound => return json!({"name": name, "status": "ERROR"}),
    };
    // Several matrices are stacked, and the other keys are of the last.
    let rows = matrices.iter().flat_map(|matrix| &matrix.rows);
    let last = matrices.last().expect("a test that passed has a matrix");
    let mut case = json!({
        "name": name,
        "status": "Passed",
        "bandwidth_description": last.heading,
        "bandwidth_matrix": rows.map(|row| row.iter().copied().map(cell).collect::<Value>()).collect::<Value>(),
        "sum": last.sum(),
    });
    for (key, value) in ["min", "max", "average"].into_iter().zip(last.summary()).filter(|_| style.verbose) {
        case[key] = value.into();
    }
    case
}

/// Six significant digits, as C++ prints a number.
fn cell(value: Option<f64>) -> String {
    let rounded = value.and_then(|value| format!("{value:.5e}").parse::<f64>().ok());
    rounded.map_or("N/A".into(), |value| value.to_string())
}
