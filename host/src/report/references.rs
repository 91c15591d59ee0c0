//! Runs on real cards that ship inside the binary.

use std::path::Path;

use super::{Report, json};
use crate::{Error, Result};

/// Each reference's name and its report.
const SHIPPED: &[(&str, &str)] = &[
    ("h100", include_str!("../../references/h100.json")),
    ("h200", include_str!("../../references/h200.json")),
];

/// The names of the references.
pub fn names() -> Vec<&'static str> {
    SHIPPED.iter().map(|&(name, _)| name).collect()
}

/// Every reference.
pub fn all() -> impl Iterator<Item = Report> {
    SHIPPED.iter().map(|(_, text)| json::parse(text).expect("a test reads every reference"))
}

/// Reads the file at `source` or, if there is none, the reference of that name.
pub fn load(source: &Path) -> Result<Report> {
    if source.exists() {
        return json::read(source);
    }
    match SHIPPED.iter().find(|(name, _)| source.as_os_str().eq_ignore_ascii_case(name)) {
        Some((_, text)) => json::parse(text),
        None => json::read(source).map_err(|error| {
            Error::Input(format!("{error}. The shipped references are: {}", names().join(", ")))
        }),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn references_are_whole_runs_on_hardware_that_name_no_machine() {
        for report in super::all() {
            let [run] = report.runs.as_slice() else { panic!("a reference is one run") };
            assert!(!run.device.simulated && !run.partial && !report.has_failure(), "{}", run.device.name);
            assert!(run.value("dram.latency").is_some(), "{} is not a map", run.device.name);
            let mut anonymous = report.clone();
            anonymous.anonymize();
            assert!(anonymous == report, "{} was saved without --anonymize", run.device.name);
        }
    }
}
