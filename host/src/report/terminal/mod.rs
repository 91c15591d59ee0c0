//! The report as a page of plain text.

mod plot;
mod summary;
pub(crate) mod table;
pub(crate) mod verdict;

use std::io::{self, Write};

use indexmap::IndexMap;

use self::table::{columns, figures, paragraph};
pub use self::verdict::verdicts;
use super::hierarchy::{self, STAIRCASES};
use super::text::{self, number, printable, quantity};
use super::{Column, Fact, Report, Run, Series, Unit, Values};

/// A map with more facts than this is summarised, as a line for each would not fit one screen.
const LISTED_FACTS: usize = 14;
/// A curve with more rows than this has its flat stretches folded.
const UNFOLDED_ROWS: usize = 40;

/// Writes the page. A map is summarised, so that it fits one screen.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let is_long_map = |run: &Run| {
        let tabulated = run.series.values().any(|series| !series.background);
        hierarchy::is_mapped(run) && !tabulated && run.facts.len() > LISTED_FACTS
    };
    write_runs(report, out, |run| if is_long_map(run) { summarised(run) } else { listed(run) })
}

/// Writes the page with a line for every fact.
pub fn write_full(report: &Report, out: impl Write) -> io::Result<()> {
    write_runs(report, out, listed)
}

fn write_runs(report: &Report, mut out: impl Write, body: impl Fn(&Run) -> String) -> io::Result<()> {
    let page = |run| format!("{}\n{}", title(&report.host, run), body(run));
    let mut pages: Vec<String> = report.runs.iter().map(page).collect();
    if !report.totals.is_empty() {
        pages.push(format!("All devices\n{}", facts(&report.totals)));
    }
    write!(out, "{}\n{}", pages.join("\n\n"), verdicts(report))
}

fn title(host: &str, run: &Run) -> String {
    let mut notes = text::conditions(run);
    notes.extend(run.device.simulated.then(|| text::SIMULATED.into()));
    notes.extend(run.partial.then(|| "partial".into()));
    let mut title = printable(&run.device.name);
    if !notes.is_empty() {
        title += &printable(&format!(" ({})", notes.join(", ")));
    }
    if run.device.uuid.is_some() {
        title += &format!("\n{}", paragraph(text::place(host, run).join(", ")));
    }
    title
}

fn summarised(run: &Run) -> String {
    // One cause often fails many facts.
    let mut failures: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (id, fact) in run.failures() {
        failures.entry(text::note(fact)).or_default().push(id);
    }
    let failure = |(reason, ids): (String, Vec<&str>)| {
        ["failed:".into(), format!("{}: {reason}. Run again with -v to see each step.", ids.join(", "))]
    };
    let failures = columns(failures.into_iter().map(failure));
    join([summary::hierarchy(run), staircases(run), summary::key(run), failures, warnings(run)], "\n")
}

fn listed(run: &Run) -> String {
    let settings: Vec<String> = run.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let group = |(id, groups): (&String, &Vec<_>)| {
        [id.clone(), format!("groups of SMs: {}", text::group_sizes(groups))]
    };
    let sections = [facts(&run.facts), columns(run.groups.iter().map(group)), staircases(run)];
    let series = run.series.values().filter(|series| !series.background).map(series);
    let sections = join(sections.into_iter().chain(series).chain([warnings(run)]), "\n\n");
    join([paragraph(settings.join("  ")), format!("\n{sections}")], "\n")
}

/// Joins those parts that are not empty.
fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(separator)
}

fn facts(facts: &IndexMap<String, Fact>) -> String {
    columns(facts.iter().map(|(id, fact)| [id.clone(), text::value(fact), text::note(fact)]))
}

fn warnings(run: &Run) -> String {
    let partial = run.partial.then(|| format!("{} Run it again to its end.", text::PARTIAL));
    let own = run.warnings.iter().map(|warning| format!("{} {}", warning.message, warning.remedy));
    columns(partial.into_iter().chain(text::throttling(run)).chain(own).map(|text| ["warning:".into(), text]))
}

/// Two small plots of the hierarchy, from series that are not tabulated.
fn staircases(run: &Run) -> String {
    let sweeps = STAIRCASES.iter().filter_map(|staircase| run.series.get(staircase.series));
    let sweeps: Vec<&Series> = sweeps.filter(|series| series.background).take(2).collect();
    plot::side_by_side(&sweeps).unwrap_or_default()
}

/// A plot, if the series is a sweep, and then its rows.
fn series(series: &Series) -> String {
    let cells = |cell: &dyn Fn(&Column) -> String| series.columns.iter().map(cell).collect::<Vec<_>>();
    let names = cells(&|column| column.name.clone());
    let units =
        cells(&|column| if column.unit == Unit::Bytes { String::new() } else { column.unit.to_string() });
    let heading = [names, units].into_iter().filter(|row| row.iter().any(|cell| !cell.is_empty()));
    let row = |row: usize| {
        cells(&|column| match &column.values {
            Values::Numbers(values) if column.unit == Unit::Bytes => quantity(values[row].0, column.unit),
            Values::Numbers(values) => number(values[row].0, column.unit),
            Values::Text(values) => values[row].clone(),
        })
    };
    let plot = plot::side_by_side(&[series]);
    let shown = match plot.as_ref().and_then(|_| series.columns[1].numbers()) {
        Some(curve) if curve.len() > UNFOLDED_ROWS => fold(&curve[..series.rows()]),
        _ => (0..series.rows()).map(Some).collect(),
    };
    let rows = shown.into_iter().map(|shown| shown.map_or_else(|| vec![":".into()], row));
    let is_numeric =
        |at: usize| series.columns.get(at).is_some_and(|it| matches!(it.values, Values::Numbers(_)));
    format!(
        "{}\n{}",
        plot.unwrap_or_else(|| paragraph(&series.title)),
        figures(heading.chain(rows), is_numeric)
    )
}

/// The rows to show of a long curve: the ends of each flat stretch, and `None` for its middle.
fn fold(curve: &[f64]) -> Vec<Option<usize>> {
    let mut rows = Vec::new();
    let mut first = 0;
    while first < curve.len() {
        let flat = curve[first..]
            .iter()
            .take_while(|y| (*y - curve[first]).abs() <= 0.01 * curve[first])
            .count()
            .max(1);
        let last = first + flat - 1;
        if flat > 3 {
            rows.extend([Some(first), None, Some(last)])
        } else {
            rows.extend((first..=last).map(Some))
        }
        first = last + 1;
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_shows_facts_and_free_series_in_human_units() {
        let mut out = Vec::new();
        write(&crate::report::tests::example(), &mut out).unwrap();
        let page = String::from_utf8(out).unwrap();
        let lines: Vec<String> =
            page.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        for expected in [
            "l1.size 96 KiB 96 KiB to 96.13 KiB",
            "l1.ways unknown sets are hashed, it seems",
            "tpc groups of SMs: 1 of 1, 1 of 4",
            "2 KiB 60.5",
        ] {
            assert!(lines.iter().any(|line| line == expected), "{expected:?} is not in\n{page}");
        }
        assert!(!page.contains("The edge") && !page.contains('\u{1b}'), "{page}");
    }

    #[test]
    fn folding_keeps_both_sides_of_a_step() {
        let curve = [[30.0; 5], [90.0; 5]].concat();
        assert_eq!(fold(&curve), [Some(0), None, Some(4), Some(5), None, Some(9)]);
    }
}
