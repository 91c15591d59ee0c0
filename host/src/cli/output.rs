//! Where the report goes.

use std::fmt::Display;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use warpscope::compare::{Fleet, is_derived_output};
use warpscope::probes::copy::nvbandwidth;
use warpscope::report::{Report, Run, csv, html, json, prometheus, terminal};
use warpscope::{Error, Result};

use super::ignored::Ignored;
use super::paths;
use super::sink::{self, STANDARD_OUTPUT, cannot_write, emit, is_standard_output, is_stream, resolve};

type Renderer = fn(&Report, &mut dyn Write) -> io::Result<()>;
/// An option's name, the path that it was given, and what writes there.
type Format<'a> = (&'static str, &'a Path, Renderer);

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
    /// Write the report or a fleet as one web page, with plots
    #[arg(long, global = true, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Write the facts as metrics for node-exporter's textfile collector
    #[arg(long, global = true, value_name = "PATH")]
    prometheus: Option<PathBuf>,
    /// Print every fact with its range, not the one-screen summary
    #[arg(long, global = true)]
    full: bool,
    /// Leave the host's name, the time, the UUIDs and the command line out of the report
    #[arg(long, global = true)]
    anonymize: bool,
    /// Set by `warpscope copy`, whose option it is.
    #[arg(skip)]
    pub nvbandwidth: Option<PathBuf>,
    /// Set by `warpscope transform`, which writes its products there itself.
    #[arg(skip)]
    pub products: Option<PathBuf>,
    /// The files that the command reads.
    #[arg(skip)]
    pub inputs: Vec<PathBuf>,
}

impl Outputs {
    fn formats(&self) -> Vec<Format<'_>> {
        let formats: &[(_, _, Renderer)] = &[
            ("json", &self.json, |report, out| json::write(report, out)),
            ("csv", &self.csv, |report, out| csv::write(report, out)),
            ("html", &self.html, |report, out| html::write(report, out)),
            ("prometheus", &self.prometheus, |report, out| prometheus::write(report, out)),
            ("nvbandwidth-json", &self.nvbandwidth, |report, out| nvbandwidth::write(report, out)),
        ];
        formats
            .iter()
            .filter_map(|&(option, path, render)| Some((option, path.as_deref()?, render)))
            .collect()
    }

    fn prints_summary(&self) -> bool {
        self.formats().iter().all(|(_, path, _)| *path != STANDARD_OUTPUT) && !self.prints_products()
    }

    fn prints_products(&self) -> bool {
        self.products.as_deref().is_some_and(is_standard_output)
    }

    /// Whether a path depends on which devices are measured.
    pub fn depend_on_devices(&self) -> bool {
        self.formats().iter().any(|(_, template, _)| paths::is_per_device(template))
    }

    pub fn note_ignored(&self, ignored: &mut Ignored) {
        if !self.prints_summary() {
            ignored.note(&["full"], "when `-` takes the summary's place");
        }
    }

    fn targets(&self) -> Vec<(&Path, Renderer)> {
        let summary: Renderer = if self.full {
            |report, out| terminal::write_full(report, out)
        } else {
            |report, out| terminal::write(report, out)
        };
        let mut targets: Vec<_> =
            self.formats().into_iter().map(|(_, path, render)| (path, render)).collect();
        targets.extend(self.prints_summary().then_some((Path::new(STANDARD_OUTPUT), summary)));
        targets
    }

    /// Finds a path that cannot be written, or that two outputs share, before any time is spent measuring.
    /// Of `report`, only the host and the devices are read.
    pub fn check(&self, report: &Report) -> Result<()> {
        if self.prints_products() && io::stdout().is_terminal() {
            return Err(Error::Input(
                "a .npy file is binary: send standard output to a file or a pipe".into(),
            ));
        }
        // For each file: its option, its path, and the path to try writing to.
        let mut planned = Vec::from_iter(self.products.clone().map(|path| ("output", path.clone(), path)));
        for (option, template, _) in self.formats() {
            paths::validate(template)?;
            for path in files(template, report).into_keys() {
                let trial = paths::first_to_make(template, &path).to_owned();
                planned.push((option, path, trial));
            }
        }
        for (place, (option, path, trial)) in planned.iter().enumerate() {
            if let Some((other, ..)) =
                planned[..place].iter().find(|(_, other, _)| sink::collide(other, path))
            {
                return Err(Error::Input(format!(
                    "--{other} and --{option} cannot both go to {}",
                    path.display()
                )));
            }
            self.spare(path)?;
            sink::try_out(trial).map_err(|error| cannot_write(path, &error))?;
        }
        Ok(())
    }

    /// Refuses to write over a file that the command reads. Of a folder it reads the .json files, but not
    /// the comparison that it left there last time.
    fn spare(&self, path: &Path) -> Result<()> {
        let place = resolve(path);
        let is_json = [path, &place]
            .iter()
            .any(|name| name.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
        let is_read = |input: PathBuf| place == input || (is_json && place.starts_with(input));
        if place.is_file()
            && !is_stream(path)
            && self.inputs.iter().map(|input| resolve(input)).any(is_read)
            && !is_derived_output(&place)
        {
            return Err(Error::Input(format!("{} is an input, so it cannot be an output", path.display())));
        }
        Ok(())
    }

    /// Writes every output, even if one of them fails.
    pub fn write(&self, report: &mut Report) -> Result<()> {
        // Paths name the host and the UUIDs even if the report does not.
        let places = |(template, render)| (template, render, files(template, report));
        let targets: Vec<_> = self.targets().into_iter().map(places).collect();
        if self.anonymize {
            report.anonymize();
        }
        let mut outcome = Ok(());
        for (template, render, files) in targets {
            for (path, runs) in files {
                let part = paths::is_per_device(template).then(|| report.part(&runs));
                let render = |out: &mut dyn Write| render(part.as_ref().unwrap_or(report), out);
                outcome = outcome.and(self.write_file(template, &path, render));
            }
        }
        outcome
    }

    /// Replaces the metrics, and no other output, with those of a failed run. Alerts read that file as the
    /// machine's present state, so it must not go on saying that a GPU which has gone is sound.
    pub fn write_lack_of_gpu(&self, cause: &Error) -> Result<()> {
        let Some(template) = &self.prometheus else { return Ok(()) };
        let mut report = Report::without_a_gpu(cause);
        let path = paths::expand(template, &report.host, &report.runs[0]);
        if self.anonymize {
            report.anonymize();
        }
        self.write_file(template, &path, |out| prometheus::write(&report, out))
    }

    fn write_file(
        &self,
        template: &Path,
        path: &Path,
        render: impl Fn(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.spare(path)?;
        if let Some(folder) = paths::fixed_folder(template).and(path.parent()) {
            fs::create_dir_all(folder).map_err(|error| cannot_write(path, &error))?;
        }
        emit(path, render)
    }

    /// Prints a part of the summary to standard error, if a format has taken the summary's place.
    pub fn remark_without_summary(&self, text: &str) {
        if !self.prints_summary() {
            _ = io::stderr().write_all(text.as_bytes());
        }
    }

    /// Checks the path of a comparison.
    pub fn check_for_comparison(&self) -> Result<()> {
        // A warning would come too late for someone who counts on it.
        if self.anonymize {
            return Err(Error::Input(
                "a comparison names its cards, so it takes no --anonymize: compare anonymized reports".into(),
            ));
        }
        if self.formats().iter().any(|(_, path, _)| paths::has_placeholder(path)) {
            return Err(Error::Input(
                "a comparison is of several runs, so its path takes no placeholder".into(),
            ));
        }
        self.check(&Report::new(vec![Run::default()]))?;
        // A link can lead from a folder of runs to a report anywhere.
        match self.formats().iter().find(|(_, path, _)| !is_stream(path) && json::read(path).is_ok()) {
            Some((_, path, _)) => Err(Error::Input(format!(
                "{} is a report, which a comparison never replaces",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Writes a comparison of two runs as text, as JSON, or both.
    pub fn write_comparison(&self, comparison: &(impl Display + Serialize)) -> Result<()> {
        if self.html.is_some() {
            return Err(Error::Input(
                "--html draws a fleet, and a comparison of two runs writes only --json".into(),
            ));
        }
        self.write_text_and_json(comparison)
    }

    /// Writes a fleet in every format that was asked for, even if one of them fails.
    pub fn write_fleet(&self, fleet: &Fleet) -> Result<()> {
        let written = self.write_text_and_json(fleet);
        written.and(self.html.iter().try_for_each(|path| emit(path, |out| fleet.write_html(out))))
    }

    fn write_text_and_json(&self, comparison: &(impl Display + Serialize)) -> Result<()> {
        if self.prints_summary() {
            emit(Path::new(STANDARD_OUTPUT), |out| write!(out, "{comparison}"))?;
        }
        self.json.iter().try_for_each(|path| emit(path, |out| json::write(comparison, out)))
    }
}

/// The files that a path stands for, each with the positions of its runs. Runs that get one name
/// share the file.
fn files(template: &Path, report: &Report) -> IndexMap<PathBuf, Vec<usize>> {
    let mut files: IndexMap<_, Vec<_>> = IndexMap::new();
    for (position, run) in report.runs.iter().enumerate() {
        files.entry(paths::expand(template, &report.host, run)).or_default().push(position);
    }
    files
}
