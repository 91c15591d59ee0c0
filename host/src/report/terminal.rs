//! The report as a page of plain text.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use indexmap::IndexMap;

use super::{Device, Fact, Report, Run, Series, Status, Unit, Values};
use crate::units::Bytes;

const WIDTH: u16 = 80;
const BAR_WIDTH: f64 = 16.0;
/// A curve with more rows than this has its flat stretches folded.
const UNFOLDED_ROWS: usize = 40;

/// Writes the page.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let mut sections: Vec<String> = report.runs.iter().flat_map(sections).collect();
    if !report.totals.is_empty() {
        sections.push(format!("All devices\n{}", facts(&report.totals)));
    }
    writeln!(out, "{}", sections.join("\n\n"))
}

fn sections(run: &Run) -> Vec<String> {
    let mut sections = vec![title(&run.device)];
    if !run.settings.is_empty() {
        let settings: Vec<String> =
            run.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        sections[0] += &format!("\n{}", render(table([[settings.join("  ")]])));
    }
    if !run.facts.is_empty() {
        sections.push(facts(&run.facts));
    }
    if !run.groups.is_empty() {
        sections.push(render(table(run.groups.iter().map(|(id, groups)| [id.clone(), group_sizes(groups)]))));
    }
    sections.extend(run.series.values().filter(|series| !series.background).map(series));
    let warnings = run
        .warnings
        .iter()
        .map(|warning| ["warning:".into(), format!("{} {}", warning.message, warning.remedy)]);
    sections.extend((!run.warnings.is_empty()).then(|| render(table(warnings))));
    sections
}

fn title(device: &Device) -> String {
    let mut title = printable(&device.name);
    if device.simulated {
        title += " (simulated: these figures describe no hardware)";
    }
    if let (Some(index), Some(capability), Some(uuid)) =
        (device.index, &device.compute_capability, &device.uuid)
    {
        title += &printable(&format!(" (GPU {index}, compute capability {capability})"));
        title += &format!("\n  {}", printable(uuid));
    }
    title
}

fn facts(facts: &IndexMap<String, Fact>) -> String {
    render(table(facts.iter().map(|(id, fact)| {
        let unit = fact.unit.unwrap_or(Unit::None);
        let range =
            fact.low.zip(fact.high).map(|(low, high)| (quantity(low.0, unit), quantity(high.0, unit)));
        let note = match (fact.status, range) {
            (Status::Queried, _) => "from the driver".into(),
            (Status::Measured, Some((low, high))) if low != high => format!("{low} to {high}"),
            _ => fact.reason.clone().unwrap_or_default(),
        };
        [
            id.clone(),
            fact.value.map_or_else(|| fact.status.to_string(), |value| quantity(value.0, unit)),
            note,
        ]
    })))
}

/// Such as "6 groups of 16 SMs, 2 of 18".
fn group_sizes(groups: &[Vec<u32>]) -> String {
    let mut sizes: Vec<usize> = groups.iter().map(Vec::len).collect();
    sizes.sort_unstable();
    let counts = sizes.chunk_by(|a, b| a == b).map(|same| format!("{} of {}", same.len(), same[0]));
    format!("groups of SMs: {}", counts.collect::<Vec<_>>().join(", "))
}

fn series(series: &Series) -> String {
    let curve: Option<Vec<f64>> = match series.columns.as_slice() {
        [x, y, ..] if matches!(x.values, Values::Numbers(_)) => series.numbers(&y.name),
        _ => None,
    };
    let peak = curve.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
    let heading = series.columns.iter().map(|column| match column.unit {
        Unit::None | Unit::Bytes => column.name.clone(),
        unit => format!("{}\n{unit}", column.name),
    });
    let row = |row: usize| {
        let cells = series.columns.iter().map(|column| match &column.values {
            Values::Numbers(values) if column.unit == Unit::Bytes => quantity(values[row].0, column.unit),
            Values::Numbers(values) => number(values[row].0, column.unit),
            Values::Text(values) => values[row].clone(),
        });
        cells
            .chain(curve.iter().map(|curve| "#".repeat((curve[row] / peak * BAR_WIDTH).ceil() as usize)))
            .collect()
    };
    let shown = match &curve {
        Some(curve) if curve.len() > UNFOLDED_ROWS => fold(curve),
        _ => (0..series.rows()).map(Some).collect(),
    };
    let mut table = table(shown.into_iter().map(|shown| shown.map_or_else(|| vec![":".into()], row)));
    table.set_header(heading).set_content_arrangement(ContentArrangement::Disabled);
    for (shown, column) in table.column_iter_mut().zip(&series.columns) {
        if matches!(column.values, Values::Numbers(_)) {
            shown.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{}\n{}", printable(&series.title), render(table))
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

fn table<Row: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = Row>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_width(WIDTH).set_content_arrangement(ContentArrangement::Dynamic);
    table.add_rows(
        rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell)).collect::<Vec<_>>()),
    );
    // Only the last column wraps.
    let unwrapped = table.column_count().saturating_sub(1);
    table.set_constraints(vec![ColumnConstraint::ContentWidth; unwrapped]);
    table
}

fn render(mut table: Table) -> String {
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    table.trim_fmt()
}

fn quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Bytes => Bytes(value as u64).to_string(),
        Unit::None => number(value, unit),
        _ => format!("{} {unit}", number(value, unit)),
    }
}

fn number(value: f64, unit: Unit) -> String {
    match unit {
        Unit::None if value.fract() != 0.0 => (value as f32).to_string(),
        Unit::None | Unit::Megahertz => format!("{value:.0}"),
        Unit::Microseconds if value < 100.0 => format!("{value:.2}"),
        _ if value != 0.0 && value.abs() < 1.0 => format!("{value:.3}"),
        _ => format!("{value:.1}"),
    }
}

/// Keeps a name from sending commands to the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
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
            "2 KiB 60.5 ################",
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
