//! The report as JSON: the one format that is read back.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::error::Category;

use super::text::printable;
use super::{Fact, Report, SCHEMA, Status};
use crate::error::require;
use crate::room::require_room;
use crate::units::{Bytes, MIB};
use crate::{Error, Result};

/// The largest report that is read from a pipe. A file is limited only by memory.
const LIMIT: Bytes = Bytes(256 * MIB);

/// Writes a report or a comparison on one line.
pub fn write(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    // A trace is millions of writes of a few bytes, and only those to a buffer of a known type are inlined.
    let mut out = BufWriter::with_capacity(MIB as usize, out);
    serde_json::to_writer(&mut out, value)?;
    writeln!(out).and_then(|()| out.flush())
}

/// The JSON Schema of a report.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Report).as_value())
}

/// Reads a saved report. An error names the file and the cause.
pub fn read(path: &Path) -> Result<Report> {
    // A byte-order mark, if there is one, overrides UTF-8.
    let report = contents(path).and_then(|bytes| parse(&encoding_rs::UTF_8.decode(&bytes).0));
    report.map_err(|cause| Error::Input(printable(&format!("cannot read {}: {cause}", path.display()))))
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| Error::Input(error.to_string());
    let file = File::open(path).map_err(unreadable)?;
    // A pipe has no size to ask for.
    let size = file.metadata().map_err(unreadable)?.len();
    // A trace is mostly short numbers, each of which becomes 8 bytes.
    require_room(format_args!("it"), size.saturating_mul(6))?;
    let (mut bytes, limit) = (Vec::with_capacity(size as usize), size.max(LIMIT.0));
    let read = file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    require!(read as u64 <= limit, "it is over the limit of {LIMIT} for a report from a pipe");
    Ok(bytes)
}

/// Reads a report from its text. Keys that this version does not know are passed over.
pub fn parse(text: &str) -> Result<Report> {
    let report: Report = match serde_json::from_str(text) {
        Ok(report) => report,
        Err(error) => {
            require_schema(schema_of(text)?)?;
            return Err(Error::Input(format!("the report is damaged: {error}")));
        }
    };
    require_schema(report.schema.into())?;
    require!(!report.runs.is_empty(), "the report has no runs");
    for (id, fact) in report.runs.iter().flat_map(|run| &run.facts).chain(&report.totals) {
        validate(id, fact)?;
    }
    for (id, series) in report.runs.iter().flat_map(|run| &run.series) {
        let even = series.columns.iter().all(|column| column.values.len() == series.rows());
        require!(even, "the report is damaged: the columns of {id} differ in length");
    }
    Ok(report)
}

/// The schema that a text claims, whatever else is in it.
fn schema_of(text: &str) -> Result<u64> {
    #[derive(Deserialize)]
    struct Header {
        schema: u64,
    }
    require!(!text.trim().is_empty(), "it is empty");
    serde_json::from_str(text).map(|Header { schema }| schema).map_err(|error| {
        Error::Input(match error.classify() {
            Category::Data => format!("it is not a warpscope report: {error}"),
            Category::Eof => format!("it is cut short: {error}"),
            _ => format!("it is not valid JSON: {error}"),
        })
    })
}

fn require_schema(schema: u64) -> Result<()> {
    let known = u64::from(SCHEMA);
    require!(
        schema <= known,
        "it has schema {schema}, newer than the {SCHEMA} of this version: update warpscope"
    );
    require!(schema >= 1, "it has schema {schema}, which warpscope never wrote");
    Ok(())
}

fn validate(id: &str, Fact { status, value, low, high, .. }: &Fact) -> Result<()> {
    require!(
        value.is_some() == matches!(status, Status::Measured | Status::Queried),
        "the report is damaged: {id} is {status}, yet it has {} value",
        if value.is_some() { "a" } else { "no" }
    );
    let ordered = low.zip(*high).is_none_or(|(low, high)| low.0 <= high.0);
    require!(ordered, "the report is damaged: the low end of {id} is above its high end");
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::report::tests::example;
    use crate::report::{csv, html, prometheus, terminal};

    /// The JSON with the keys of every object turned round by `turn` places, and `gap` between tokens.
    fn resaved(value: &Value, turn: usize, gap: &str) -> String {
        let (ends, mut parts): (_, Vec<String>) = match value {
            Value::Object(keys) => (
                ["{", "}"],
                keys.iter()
                    .map(|(key, value)| {
                        format!("{}{gap}:{}", Value::from(key.as_str()), resaved(value, turn, gap))
                    })
                    .collect(),
            ),
            Value::Array(items) => (["[", "]"], items.iter().map(|item| resaved(item, turn, gap)).collect()),
            other => return format!("{gap}{other}"),
        };
        let places = if value.is_object() { turn % parts.len().max(1) } else { 0 };
        parts.rotate_left(places);
        format!("{}{gap}{}{gap}{}", ends[0], parts.join(","), ends[1])
    }

    proptest! {
        #[test]
        fn key_order_and_spacing_do_not_matter(turn in 0..12usize, gap in "[ \t\r\n]{0,3}") {
            let text = resaved(&serde_json::to_value(example()).unwrap(), turn, &gap);
            prop_assert_eq!(parse(&text).unwrap(), example());
        }

        #[test]
        fn any_value_anywhere_is_refused_or_can_be_shown(
            place: prop::sample::Index,
            value in "-?[0-9]{1,20}|0|-?1e30[08]|1e-320|null|true|\"\"|\\[\\]",
        ) {
            let text = serde_json::to_string(&example()).unwrap();
            let starts: Vec<usize> = text.match_indices([':', '[']).map(|(at, _)| at + 1).collect();
            let (before, after) = text.split_at(*place.get(&starts));
            match parse(&format!("{before}{value}{}", &after[after.find([',', ']', '}']).unwrap()..])) {
                Ok(report) => {
                    let mut out = Vec::new();
                    terminal::write_full(&report, &mut out).and(csv::write(&report, &mut out)).unwrap();
                    html::write(&report, &mut out).and(prometheus::write(&report, &mut out)).unwrap();
                    prop_assert!(!String::from_utf8_lossy(&out).contains("NaN"));
                }
                Err(error) => prop_assert!(matches!(error, Error::Input(_))),
            }
        }
    }
}
