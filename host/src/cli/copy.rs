//! `warpscope copy`. The short flags and the tests' names are nvbandwidth's.

use std::path::PathBuf;

use warpscope::Result;
use warpscope::gpu::CopyPlan;
use warpscope::probes::Progress;
use warpscope::probes::copy::{Request, Test};
use warpscope::report::Report;
use warpscope::units::{Bytes, MIB};

use super::ignored::Ignored;
use super::{Common, count, sink};

/// The options that say how a test is run.
const METHOD: [&str; 5] = ["buffer", "copies", "samples", "skip_verification", "disable_affinity"];

#[derive(clap::Args)]
pub struct Args {
    /// Run the tests with these names [default: all]
    #[arg(short, long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    tests: Vec<String>,
    /// Run the tests whose names start with these
    #[arg(short, long, value_name = "PREFIX", num_args = 1.., value_delimiter = ',')]
    prefixes: Vec<String>,
    /// List the tests, and run none
    #[arg(short, long)]
    pub list: bool,
    /// The size of a copy: a number of MiB, or a size with a unit such as 256KiB
    #[arg(short, long, value_name = "SIZE", value_parser = mebibytes, default_value_t = Bytes(Request::default().plan.bytes))]
    buffer: Bytes,
    /// Copies in a sample
    #[arg(long, value_name = "N", default_value_t = Request::default().plan.copies, value_parser = count::<u32>)]
    copies: u32,
    /// Samples of each figure
    #[arg(short = 'i', long, value_name = "N", default_value_t = Request::default().plan.samples, value_parser = count::<u32>)]
    samples: u32,
    /// Do not check the bytes that arrive
    #[arg(short, long)]
    skip_verification: bool,
    /// Do not move to the CPUs nearest each GPU
    #[arg(short, long)]
    disable_affinity: bool,
    /// Write the results as nvbandwidth's JSON; `-` prints that in place of the summary
    #[arg(long, value_name = "PATH")]
    pub nvbandwidth_json: Option<PathBuf>,
}

impl Args {
    pub fn run(&self, common: &Common, progress: Progress) -> Result<Report> {
        let Self { buffer: Bytes(bytes), copies, samples, .. } = *self;
        let request = Request {
            tests: Test::select(&self.tests, &self.prefixes)?,
            plan: CopyPlan { bytes, copies, samples, verify: !self.skip_verification },
            affinity: !self.disable_affinity,
            center: common.center(),
        };
        common.target().copy(&request, progress)
    }

    pub fn note_ignored(&self, common: &Common, ignored: &mut Ignored) {
        if self.list {
            ignored.note(&[&METHOD[..], &["tests", "prefixes", "nvbandwidth_json"]].concat(), "with --list");
            ignored.note_common("with --list");
        }
        ignored.note_on_a_model(common, &[&METHOD[..], &["mean"]].concat());
    }
}

/// `warpscope copy --list`.
pub fn list() -> Result<()> {
    let entry = |test: &Test| format!("{}\n    {}\n", test.name, test.description());
    sink::print(&Test::all().iter().map(entry).collect::<String>())
}

fn mebibytes(text: &str) -> Result<Bytes, String> {
    text.parse().map(|count: f64| Bytes((count * MIB as f64) as u64)).or_else(|_| text.parse())
}
