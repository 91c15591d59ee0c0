//! A verdict as text.

use indexmap::IndexMap;

use super::join;
use super::table::{columns, paragraph};
use crate::report::text::{self, printable};
use crate::report::{Check, Finding, Report, Run};

/// More facts than this with one problem are counted, not all named.
const NAMED: usize = 6;

/// The verdict of each run that has one, each after an empty line.
pub fn verdicts(report: &Report) -> String {
    let verdict = |run: &Run| {
        let (verdict, place) = (run.verdict.as_ref()?, text::place(&report.host, run).join(", "));
        let place = if place.is_empty() { place } else { format!(" [{place}]") };
        let heading = heading(verdict.passed, &printable(&(run.device.name.clone() + &place)));
        Some(format!("\n{}\n", join([heading].into_iter().chain(verdict.checks.values().map(check)), "\n")))
    };
    report.runs.iter().filter_map(verdict).collect()
}

/// The first line of a card's verdict.
pub fn heading(passed: bool, card: &str) -> String {
    format!("Check {}: {card}", if passed { "passed" } else { "FAILED" })
}

/// A check's terms, and all that it found.
pub fn check(check: &Check) -> String {
    let against = check.against.as_deref().unwrap_or("the baseline");
    let terms = check
        .tolerance
        .map(|percent| paragraph(format!("against {against}, with a tolerance of {percent}%")));
    join(terms.into_iter().chain([columns(rows(check))]), "\n")
}

/// The kind and the text of each finding and remark. Facts that lack a value for one reason share a row.
pub fn rows(check: &Check) -> Vec<[String; 2]> {
    let mut shared: IndexMap<_, Vec<&str>> = IndexMap::new();
    for Finding { kind, fact, message, remedy } in check.findings.iter().chain(&check.remarks) {
        let fact_and_reason = message.split_once(": ").filter(|(start, _)| Some(*start) == fact.as_deref());
        let (fact, reason) = fact_and_reason.unzip();
        shared.entry((kind, reason.unwrap_or(message), remedy)).or_default().extend(fact);
    }
    let row = |((kind, reason, remedy), facts): ((&String, &str, &Option<String>), Vec<&str>)| {
        // A pass is worth only what was checked, so that list is never cut short.
        let names = if kind == "not_checked" { facts.join(", ") } else { some_of(&facts) };
        let facts = if facts.is_empty() { names } else { names + ": " };
        let remedy = remedy.as_ref().map(|remedy| format!(" {remedy}")).unwrap_or_default();
        [kind.replace('_', " "), format!("{facts}{reason}{remedy}")]
    };
    shared.into_iter().map(row).collect()
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[&str]) -> String {
    match names.split_at_checked(NAMED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
