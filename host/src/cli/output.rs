//! Where the report goes.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use indexmap::IndexMap;
use serde::Serialize;
use warpscope::probes::copy::nvbandwidth;
use warpscope::report::{Report, Run, csv, html, json, prometheus, terminal};
use warpscope::{Error, Result};

use super::paths;

type Renderer = fn(&Report, &mut dyn Write) -> io::Result<()>;

/// The path that stands for standard output.
pub const STANDARD_OUTPUT: &str = "-";

/// The files that were asked for.
#[derive(clap::Args)]
pub struct Outputs {
    /// Write the report as JSON. Any format's path may hold {host} and {uuid}, or be `-` to print it
    /// in place of the summary
    #[arg(long, global = true, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write the report as CSV
    #[arg(long, global = true, value_name = "PATH")]
    csv: Option<PathBuf>,
    /// Write the report as one web page, with plots
    #[arg(long, global = true, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Write the facts as metrics for node-exporter's textfile collector
    #[arg(long, global = true, value_name = "PATH")]
    prometheus: Option<PathBuf>,
    /// Print every fact with its range, not the one-screen summary
    #[arg(long, global = true)]
    full: bool,
    /// Leave the host's name, the UUIDs and the command line out of the report
    #[arg(long, global = true)]
    anonymize: bool,
    /// Set by `warpscope copy`, whose option it is.
    #[arg(skip)]
    pub nvbandwidth: Option<PathBuf>,
}

impl Outputs {
    fn formats(&self) -> Vec<(&Path, Renderer)> {
        let formats: &[(_, Renderer)] = &[
            (&self.json, |report, out| json::write(report, out)),
            (&self.csv, |report, out| csv::write(report, out)),
            (&self.html, |report, out| html::write(report, out)),
            (&self.prometheus, |report, out| prometheus::write(report, out)),
            (&self.nvbandwidth, |report, out| nvbandwidth::write(report, out)),
        ];
        formats.iter().filter_map(|&(path, render)| Some((path.as_deref()?, render))).collect()
    }

    fn prints_summary(&self) -> bool {
        self.formats().iter().all(|(path, _)| *path != STANDARD_OUTPUT)
    }

    fn targets(&self) -> Vec<(&Path, Renderer)> {
        let summary: Renderer = if self.full {
            |report, out| terminal::write_full(report, out)
        } else {
            |report, out| terminal::write(report, out)
        };
        let mut targets = self.formats();
        targets.extend(self.prints_summary().then_some((Path::new(STANDARD_OUTPUT), summary)));
        targets
    }

    /// Finds a path that cannot be written before any time is spent measuring. `also` is a
    /// file that the command itself writes.
    pub fn check(&self, also: Option<&Path>) -> Result<()> {
        self.formats().iter().try_for_each(|(template, _)| paths::validate(template))?;
        let mut seen = Vec::new();
        for path in self.targets().into_iter().map(|(path, _)| path).chain(also) {
            let place = std::path::absolute(resolve(path)).map_err(|error| cannot_write(path, &error))?;
            if seen.contains(&place) {
                return Err(Error::Input(format!("two outputs cannot both go to {}", path.display())));
            }
            seen.push(place);
            if path.is_dir() {
                return Err(cannot_write(path, &ErrorKind::IsADirectory.into()));
            }
            if path != STANDARD_OUTPUT && !is_stream(path) {
                let trial =
                    paths::fixed_folder(path).map_or_else(|| resolve(path), |folder| folder.join("trial"));
                let opened = AtomicWriteFile::open(trial);
                opened.and_then(AtomicWriteFile::discard).map_err(|error| cannot_write(path, &error))?;
            }
        }
        Ok(())
    }

    /// Refuses to write over a file that the command reads.
    pub fn spare(&self, input: &Path) -> Result<()> {
        match self.formats().iter().find(|(path, _)| input.is_file() && resolve(path) == resolve(input)) {
            Some((path, _)) => {
                Err(Error::Input(format!("{} is an input, so it cannot be an output", path.display())))
            }
            None => Ok(()),
        }
    }

    /// Writes every output, even if one of them fails.
    pub fn write(&self, report: &Report) -> Result<()> {
        let write = |(template, render): (&Path, Renderer)| {
            let write_file = |(path, mut part): (PathBuf, Report)| {
                if self.anonymize {
                    part.anonymize();
                }
                if let Some(folder) = paths::fixed_folder(template).and(path.parent()) {
                    fs::create_dir_all(folder).map_err(|error| cannot_write(&path, &error))?;
                }
                emit(&path, |out| render(&part, out))
            };
            files(template, report).into_iter().map(write_file).collect::<Vec<_>>()
        };
        let results: Vec<_> = self.targets().into_iter().flat_map(write).collect();
        results.into_iter().collect()
    }

    /// Prints text after the summary or, if a format has taken its place, to standard error.
    pub fn remark(&self, text: &str) -> Result<()> {
        if !self.prints_summary() {
            _ = io::stderr().write_all(text.as_bytes());
            return Ok(());
        }
        emit(Path::new(STANDARD_OUTPUT), |out| out.write_all(text.as_bytes()))
    }

    /// Refuses the options that only a report has a use for.
    pub fn check_for_comparison(&self) -> Result<()> {
        if self.formats().len() > usize::from(self.json.is_some()) || self.anonymize || self.full {
            return Err(Error::Input("of the output options, a comparison takes only --json".into()));
        }
        self.check(None)
    }

    /// Writes a comparison as text, as JSON, or both.
    pub fn write_comparison(&self, comparison: &(impl Display + Serialize)) -> Result<()> {
        if self.prints_summary() {
            self.remark(&comparison.to_string())?;
        }
        self.json.iter().try_for_each(|path| emit(path, |out| json::write(comparison, out)))
    }
}

/// The files that a path stands for, each with its runs. Runs that get one name share the file.
fn files(template: &Path, report: &Report) -> IndexMap<PathBuf, Report> {
    let mut empty = report.clone();
    let runs: Vec<Run> = std::mem::take(&mut empty.runs);
    if paths::is_per_device(template) {
        empty.totals.clear();
    }
    let mut files = IndexMap::new();
    for run in runs {
        files
            .entry(paths::expand(template, &report.host, &run))
            .or_insert_with(|| empty.clone())
            .runs
            .push(run);
    }
    files
}

/// Writes one output. A reader that has seen enough and closed its pipe is no error.
pub fn emit(path: &Path, render: impl Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    match write_to(path, render) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_write(path, &error)),
        _ => Ok(()),
    }
}

/// Replaces a file whole or not at all.
pub fn write_to(path: &Path, render: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        render(&mut out).and_then(|()| out.flush())
    };
    if path == STANDARD_OUTPUT {
        buffered(&mut io::stdout().lock())
    } else if is_stream(path) {
        buffered(&mut File::create(path)?)
    } else {
        let mut file = AtomicWriteFile::open(resolve(path))?;
        buffered(&mut file).and_then(|()| file.commit())
    }
}

/// Whether it is a pipe or a device, which must be written to and never replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// The file that a link leads to, so that the link stays a link.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::Input(format!("cannot write {}: {error}", path.display()))
}
