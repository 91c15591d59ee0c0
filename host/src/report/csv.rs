//! The report as one CSV table: a line for each fact, each group and each row of a series.

use std::io::{self, Write};

use indexmap::IndexSet;

use super::{Column, Device, Fact, Number, Report, Run, Unit, Values};

const COMMON: [&str; 12] = [
    "host",
    "device",
    "uuid",
    "simulated",
    "partial",
    "id",
    "status",
    "value",
    "unit",
    "low",
    "high",
    "reason",
];

/// Writes the table. After the columns that facts use come those of the series, which each series
/// fills for its own rows, so that filtering on `id` leaves something to plot.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let series = || report.runs.iter().flat_map(|run| run.series.values());
    let mut headings: IndexSet<String> = COMMON.map(String::from).into();
    headings.extend(series().flat_map(|series| &series.columns).map(Column::heading));
    if report.runs.iter().any(|run| !run.groups.is_empty()) {
        headings.extend(["group".into(), "sm".into()]);
    }
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(headings.iter().map(|heading| text(heading)))?;

    let mut line =
        |Run { device, partial, .. }: &Run, id: &str, cells: &mut dyn Iterator<Item = (&str, String)>| {
            let uuid = device.uuid.as_deref().unwrap_or_default();
            let mut record = vec![
                text(&report.host),
                text(&device.name),
                text(uuid),
                device.simulated.to_string(),
                partial.to_string(),
                text(id),
            ];
            record.resize(headings.len(), String::new());
            for (heading, cell) in cells {
                record[headings.get_index_of(heading).expect("every heading was collected")] = cell;
            }
            writer.write_record(record)
        };
    for run in &report.runs {
        for (id, fact) in &run.facts {
            line(run, id, &mut fact_cells(fact))?;
        }
        for (id, groups) in &run.groups {
            for (group, sm) in
                groups.iter().enumerate().flat_map(|(group, sms)| sms.iter().map(move |sm| (group, sm)))
            {
                line(run, id, &mut [("group", group.to_string()), ("sm", sm.to_string())].into_iter())?;
            }
        }
        for (id, series) in &run.series {
            let names: Vec<String> = series.columns.iter().map(Column::heading).collect();
            for row in 0..series.rows() {
                let cells = series.columns.iter().map(|column| match &column.values {
                    Values::Numbers(values) => values[row].0.to_string(),
                    Values::Text(values) => text(&values[row]),
                });
                line(run, id, &mut names.iter().map(String::as_str).zip(cells))?;
            }
        }
    }
    let simulated = report.runs.iter().any(|run| run.device.simulated);
    let all = Run::new(Device { name: "all".into(), simulated, ..Device::default() });
    for (id, fact) in &report.totals {
        line(&all, id, &mut fact_cells(fact))?;
    }
    writer.flush()
}

fn fact_cells(fact: &Fact) -> impl Iterator<Item = (&'static str, String)> {
    let number = |number: Option<Number>| number.map(|number| number.0.to_string()).unwrap_or_default();
    [
        ("status", fact.status.to_string()),
        ("value", number(fact.value)),
        ("unit", fact.unit.unwrap_or(Unit::None).to_string()),
        ("low", number(fact.low)),
        ("high", number(fact.high)),
        ("reason", text(fact.reason.as_deref().unwrap_or_default())),
    ]
    .into_iter()
}

/// Keeps a spreadsheet from reading text as a formula.
fn text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn facts_groups_and_rows_share_one_table_and_names_stay_text() {
        let mut out = Vec::new();
        super::write(&crate::report::tests::example(), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap().replace("node7,'=Card \u{1b}[2J,,false,false,", "");
        let lines: Vec<&str> = out.lines().collect();
        assert!(lines[0].ends_with("reason,footprint (B),latency (cycles),group,sm"));
        assert_eq!(lines[1], "l1.size,measured,98304,B,98304,98432,,,,,");
        assert_eq!(lines[3], "l1.ways,unknown,,,,,\"sets are hashed, it seems\",,,,");
        assert_eq!(lines[8], "tpc,,,,,,,,,1,3");
        assert_eq!(lines[11], "sweep,,,,,,,2048,60.5,,");
    }
}
