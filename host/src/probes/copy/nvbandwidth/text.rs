//! nvbandwidth's text.

use std::io::{self, Write};

use super::outcome::{Matrix, Outcome};
use super::{BUILD, Results, Style, VERSION, tests};
use crate::report::text::printable;

/// The lines that every call starts with.
pub fn banner() -> String {
    format!("nvbandwidth Version: {VERSION}\nBuilt from Git version: {BUILD}\n\n")
}

/// What `--list` prints after the banner.
pub fn list() -> String {
    let mut list = "Index, Name:\n\tDescription\n=======================\n".to_owned();
    for (index, test) in tests().iter().enumerate() {
        list += &format!("{index}, {}:\n\t{}\n\n", test.name, test.description());
    }
    list
}

pub fn write(results: &Results, style: Style, mut out: impl Write) -> io::Result<()> {
    out.write_all(banner().as_bytes())?;
    if results.devices.is_empty() {
        return Ok(());
    }
    for warning in &results.warnings {
        writeln!(out, "NOTE: {}", printable(warning))?;
    }
    let cuda = results.cuda_version();
    writeln!(out, "CUDA Runtime Version: {cuda}\nCUDA Driver Version: {cuda}")?;
    writeln!(out, "Driver Version: {}\n\n{}", printable(results.driver_version()), printable(&results.host))?;
    for device in results.device_list() {
        writeln!(out, "Device {}", printable(&device))?;
    }
    writeln!(out)?;
    for (name, outcome) in &results.cases {
        let name = printable(name);
        match outcome {
            Outcome::Passed(matrices) => {
                writeln!(out, "Running {name}.")?;
                matrices.iter().try_for_each(|matrix| write_matrix(matrix, style, &mut out))?;
            }
            Outcome::Waived => writeln!(out, "Waived: ")?,
            Outcome::Error(reason) => writeln!(out, "Running {name}.\nError: {}", printable(reason))?,
            Outcome::NotFound if name.parse::<i64>().is_ok() => {
                writeln!(out, "ERROR: Testcase index {name} out of bound!")?;
            }
            Outcome::NotFound => writeln!(out, "ERROR: Testcase {name} not found!")?,
        }
    }
    Ok(())
}

fn write_matrix(matrix: &Matrix, style: Style, mut out: impl Write) -> io::Result<()> {
    let Matrix { key, heading, rows, .. } = matrix;
    let columns: String = (0..rows[0].len()).map(|column| format!("{column:10}")).collect();
    writeln!(out, "{heading}\n  {columns}")?;
    for (number, row) in rows.iter().enumerate() {
        let cell =
            |cell: &Option<f64>| cell.map_or(format!("{:>10}", "N/A"), |value| format!("{value:10.2}"));
        writeln!(out, "{number:2}{}", row.iter().map(cell).collect::<String>())?;
    }
    if style.perf {
        let unit = if matrix.is_latency { "-ns" } else { "+GB/s" };
        writeln!(out, "\n&&&& PERF {key} {:.2} {unit}", matrix.sum())?;
    } else {
        writeln!(out, "\nSUM {key} {:.2}", matrix.sum())?;
    }
    for (label, value) in ["MIN", "MAX", "AVG"].into_iter().zip(matrix.summary()).filter(|_| style.verbose) {
        writeln!(out, "{label} {key} {value:.2}")?;
    }
    writeln!(out)
}
