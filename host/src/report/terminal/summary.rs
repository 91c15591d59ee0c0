//! A map on one screen: the hierarchy as a table, and a line for each other topic.

use super::table::{columns, figures, paragraph};
use crate::catalogue::{self, InSummary, SummaryColumn, SummaryLine, Topic, topics};
use crate::report::hierarchy::first_fact;
use crate::report::text::{brief, rounded, unit};
use crate::report::{Fact, Run, Status, Unit};

/// Each column, with its heading and the unit that the heading already gives.
const COLUMNS: [(SummaryColumn, &str, Unit); 6] = [
    (SummaryColumn::Size, "Size", Unit::None),
    (SummaryColumn::Line, "Line", Unit::None),
    (SummaryColumn::Fetch, "Fetch", Unit::None),
    (SummaryColumn::Ways, "Ways", Unit::None),
    (SummaryColumn::Cycles, "Cycles", Unit::Cycles),
    (SummaryColumn::ReadRate, "Read GB/s", Unit::GigabytesPerSecond),
];

/// Each line under the table, with its label.
const LINES: [(SummaryLine, &str); 6] = [
    (SummaryLine::Sms, "SMs"),
    (SummaryLine::L2, "L2"),
    (SummaryLine::Dram, "DRAM"),
    (SummaryLine::Tlb, "TLB"),
    (SummaryLine::HostLink, "Host link"),
    (SummaryLine::Transform, "Transform"),
];

/// The table and the lines under it.
pub fn hierarchy(run: &Run) -> String {
    let heading = [""].into_iter().chain(COLUMNS.map(|column| column.1)).map(String::from).collect();
    let rows = topics::ALL.iter().filter(|topic| topic.tier.is_some()).filter_map(|level| row(run, level));
    let table = figures([heading].into_iter().chain(rows), |column| column > 0);
    let lines = columns(LINES.iter().filter_map(|&(line, label)| {
        let phrases = phrases(run, line);
        (!phrases.is_empty()).then(|| [format!("{label}:"), phrases.join(", ")])
    }));
    format!("{table}\n{lines}").trim_end().to_owned()
}

fn phrases(run: &Run, line: SummaryLine) -> Vec<String> {
    let on_line = |declared: &catalogue::Declaration| {
        let InSummary::Phrase(own, text) = declared.summary else { return None };
        first_fact(run, declared)
            .filter(|fact| own == line && fact.status != Status::Skipped)
            .map(|fact| (text, fact))
    };
    let shown: Vec<(&str, &Fact)> = catalogue::all().filter_map(on_line).collect();
    let phrase = |(index, &(text, fact)): (usize, &(&str, &Fact))| {
        // Figures in a row share their unit, as in "write 3299, copy 3066 GB/s". That of a size varies.
        let shares_unit = |&(next_text, next): &(&str, &Fact)| {
            [text, next_text].iter().all(|text| text.ends_with('#'))
                && next.unit == fact.unit
                && unit(fact) != Unit::Bytes
        };
        let implied = if shown.get(index + 1).is_some_and(shares_unit) { unit(fact) } else { Unit::None };
        let is_one = unit(fact) == Unit::None && fact.value.is_some_and(|value| value.0 == 1.0);
        if is_one { text.trim_end_matches('s') } else { text }.replace('#', &cell(fact, implied))
    };
    shown.iter().enumerate().map(phrase).collect()
}

/// What the table's signs mean, if it has any, and where the rest is.
pub fn key(run: &Run) -> String {
    let signs = if hierarchy(run).split([' ', ',', '\n']).any(|word| ["?", "-"].contains(&word)) {
        "? unknown, - skipped. "
    } else {
        ""
    };
    paragraph(format!("{signs}--full lists all {} facts, and `explain` explains them.", run.facts.len()))
}

fn row(run: &Run, level: &Topic) -> Option<Vec<String>> {
    let cells = COLUMNS.map(|(column, _, implied)| {
        let declared =
            catalogue::all().find(|fact| fact.topic == level && fact.summary == InSummary::Cell(column))?;
        run.facts.get(declared.id).map(|fact| cell(fact, implied))
    });
    let any = cells.iter().any(Option::is_some);
    any.then(|| [level.name.to_owned()].into_iter().chain(cells.map(Option::unwrap_or_default)).collect())
}

fn cell(fact: &Fact, implied: Unit) -> String {
    match (fact.value, fact.status) {
        (Some(value), _) if unit(fact) == implied => rounded(value.0),
        (Some(value), _) => brief(value.0, unit(fact)),
        (None, Status::Failed) => "FAILED".into(),
        (None, Status::Skipped) => "-".into(),
        (None, _) => "?".into(),
    }
}
