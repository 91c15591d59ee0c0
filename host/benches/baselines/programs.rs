//! Builds and runs the baselines, which are programs of their own.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!($name))),*] };
}

/// They travel inside the benchmark, so that it also runs from a bundle.
const SOURCES: [(&str, &str); 10] = embedded!(
    "common.cuh",
    "hopper.cuh",
    "fetches.cu",
    "tuning.cu",
    "waits.cu",
    "chase.cu",
    "chase_twin.cuh",
    "transform.cu",
    "transform_twin.cuh",
    "transform.py"
);

/// A line that a baseline prints.
#[derive(Deserialize)]
pub struct Figure {
    pub name: String,
    /// Vertices, or the bytes of a chain, a row or a tile.
    pub size: usize,
    /// Microseconds, cycles or GB/s.
    pub value: f64,
    /// The index of the minimum.
    pub index: Option<u64>,
}

pub struct Programs {
    sources: TempDir,
    built: Option<PathBuf>,
}

impl Programs {
    /// `built` is a folder that already holds the CUDA programs.
    pub fn new(built: Option<PathBuf>) -> Result<Self> {
        let sources = tempfile::tempdir()?;
        SOURCES.iter().try_for_each(|(name, text)| fs::write(sources.path().join(name), text))?;
        Ok(Self { sources, built })
    }

    /// Runs `name`.cu, built for the GPU at hand.
    pub fn cuda(&self, name: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<Figure>> {
        let program = self.built.as_deref().unwrap_or(self.sources.path()).join(name);
        if self.built.is_none() {
            let flags = ["-std=c++17", "-O3", "-arch=native", "-lcublas", "-o"];
            output(Command::new("nvcc").arg(program.with_extension("cu")).args(flags).arg(&program))?;
        }
        figures(Command::new(program).args(args))
    }

    /// Runs `name`.py.
    pub fn python(&self, name: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<Figure>> {
        figures(Command::new("python3").arg(self.sources.path().join(name).with_extension("py")).args(args))
    }
}

fn figures(command: &mut Command) -> Result<Vec<Figure>> {
    output(command)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("could not start {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
