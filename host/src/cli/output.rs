//! Where the report goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use warpscope::probes::copy::nvbandwidth;
use warpscope::report::{Report, csv, terminal};
use warpscope::{Error, Result};

type Renderer = fn(&Report, &mut dyn Write) -> io::Result<()>;

const STANDARD_OUTPUT: &str = "-";

/// The files that were asked for.
#[derive(clap::Args)]
pub struct Outputs {
    /// Write the report as JSON; `-` prints it in place of the summary
    #[arg(long, global = true, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Write the report as CSV; `-` prints it in place of the summary
    #[arg(long, global = true, value_name = "PATH")]
    csv: Option<PathBuf>,
    /// Set by `warpscope copy`, whose option it is.
    #[arg(skip)]
    pub nvbandwidth: Option<PathBuf>,
}

impl Outputs {
    fn targets(&self) -> Vec<(&Path, Renderer)> {
        let formats: [(_, Renderer); 3] = [
            (&self.json, json),
            (&self.csv, |report, out| csv::write(report, out)),
            (&self.nvbandwidth, |report, out| nvbandwidth::write(report, out)),
        ];
        let mut targets: Vec<_> =
            formats.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render))).collect();
        if targets.iter().all(|(path, _)| *path != STANDARD_OUTPUT) {
            targets.push((Path::new(STANDARD_OUTPUT), |report, out| terminal::write(report, out)));
        }
        targets
    }

    /// Finds a path that cannot be written before any time is spent measuring. `also` is a
    /// file that the command itself writes.
    pub fn check(&self, also: Option<&Path>) -> Result<()> {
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
                let opened = AtomicWriteFile::open(resolve(path));
                opened.and_then(AtomicWriteFile::discard).map_err(|error| cannot_write(path, &error))?;
            }
        }
        Ok(())
    }

    /// Writes every output, even if one of them fails.
    pub fn write(&self, report: &Report) -> Result<()> {
        let write = |(path, render): (&Path, Renderer)| match write_to(path, |out| render(report, out)) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_write(path, &error)),
            _ => Ok(()),
        };
        let results: Vec<_> = self.targets().into_iter().map(write).collect();
        results.into_iter().collect()
    }
}

fn json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, report)?;
    writeln!(out)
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
