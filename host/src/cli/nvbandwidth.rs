//! `warpscope nvbandwidth`: the copy tests behind nvbandwidth's arguments, formats and exit codes.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use warpscope::analysis::Center;
use warpscope::gpu::CopyPlan;
use warpscope::measure::{DeviceChoice, Target};
use warpscope::probes::SILENT;
use warpscope::probes::copy::nvbandwidth::{self, Choice, PLAN, Results, Style};
use warpscope::probes::copy::{Request, Test};
use warpscope::report::{Report, Run};
use warpscope::units::MIB;
use warpscope::{Error, Result};

use super::sink::{self, STANDARD_OUTPUT};

const NAME: &str = "nvbandwidth";

/// Measures copies to and from the host and between GPUs, as nvbandwidth 0.8 does, on every GPU
#[derive(Parser)]
#[command(name = NAME, infer_long_args = true, rename_all = "camelCase")]
struct Args {
    /// The size of a copy, in MiB
    #[arg(short, long, value_name = "MIB", default_value_t = PLAN.bytes / MIB)]
    buffer_size: u64,
    /// List the tests, and run none
    #[arg(short, long)]
    list: bool,
    /// Run the tests with these names or indices [default: all]
    #[arg(short, long, value_name = "TEST", num_args = 1..)]
    testcase: Vec<String>,
    /// Run the tests whose names start with these
    #[arg(short = 'p', long, value_name = "PREFIX", num_args = 1..)]
    testcase_prefixes: Vec<String>,
    /// Add each matrix's least, greatest and mean figure
    #[arg(short, long)]
    verbose: bool,
    /// Do not check the bytes that arrive
    #[arg(short, long)]
    skip_verification: bool,
    /// Do not move to the CPUs nearest each GPU
    #[arg(short, long)]
    disable_affinity: bool,
    /// Samples of each figure
    #[arg(short = 'i', long, value_name = "N", default_value_t = PLAN.samples)]
    test_samples: u32,
    /// Report the mean of the samples, not their median
    #[arg(short = 'm', long)]
    use_mean: bool,
    /// Print JSON, not text
    #[arg(short, long)]
    json: bool,
    /// Copies in a sample
    #[arg(long, value_name = "N", default_value_t = PLAN.copies)]
    loop_count: u32,
    /// Print `&&&& PERF` in place of `SUM`
    #[arg(long)]
    perf_formatter: bool,
}

/// The command's arguments, starting with its name, if it is the one that was called.
pub fn arguments() -> Option<impl Iterator<Item = OsString>> {
    let mut args = std::env::args_os();
    let is_the_program = Path::new(&args.next()?).file_stem() == Some(OsStr::new(NAME));
    let is_the_command = !is_the_program && args.next()? == NAME;
    (is_the_program || is_the_command).then(|| [NAME.into()].into_iter().chain(args))
}

/// Runs it. nvbandwidth exits with 1 whatever has gone wrong.
pub fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let outcome = match Args::try_parse_from(arguments) {
        Ok(args) if args.list => sink::print(&(nvbandwidth::banner() + &nvbandwidth::list())).map(|()| true),
        Ok(args) => args.run(),
        Err(usage) => {
            let heading = if usage.use_stderr() { "ERROR: Invalid Arguments\n" } else { "" };
            sink::print(&format!("{}{heading}{usage}", nvbandwidth::banner())).map(|()| !usage.use_stderr())
        }
    };
    if let Err(error) = &outcome {
        _ = writeln!(io::stderr(), "error: {error}.");
    }
    ExitCode::from(u8::from(!outcome.unwrap_or(false)))
}

impl Args {
    /// Prints the results, and says whether all is well.
    fn run(&self) -> Result<bool> {
        let (mut report, mut choices) = (Report::new(Vec::new()), Vec::new());
        let outcome = self.measure(&mut report, &mut choices);
        let mut results = Results::new(&report, &choices);
        results.error = outcome.as_ref().err().map(Error::to_string);
        let style = Style { json: self.json, verbose: self.verbose, perf: self.perf_formatter };
        sink::emit(Path::new(STANDARD_OUTPUT), |out| results.write(style, out))?;
        if self.json { Ok(results.passed()) } else { outcome.map(|()| results.passed()) }
    }

    /// Fills in both as far as it gets, since an error is printed with the GPUs and the tests.
    fn measure(&self, report: &mut Report, choices: &mut Vec<Choice>) -> Result<()> {
        *choices = self.choices()?;
        let mut tests = nvbandwidth::tests();
        tests.retain(|test| choices.iter().any(|choice| choice.test() == Some(test)));
        let plan = CopyPlan {
            bytes: self.buffer_size.saturating_mul(MIB),
            copies: self.loop_count,
            samples: self.test_samples,
            verify: !self.skip_verification,
        };
        plan.validate()?;
        let center = if self.use_mean { Center::Mean } else { Center::Median };
        let target = Target::new(DeviceChoice::All);
        report.runs = target.device.identify()?.into_iter().map(Run::new).collect();
        *report = target.copy(&Request { tests, plan, affinity: !self.disable_affinity, center }, SILENT)?;
        Ok(())
    }

    fn choices(&self) -> Result<Vec<Choice>> {
        let Self { testcase: names, testcase_prefixes: prefixes, .. } = self;
        if !names.is_empty() && !prefixes.is_empty() {
            return Err(Error::Input("give --testcase or --testcasePrefixes, not both".into()));
        }
        if !names.is_empty() {
            return Ok(names.iter().map(|name| Choice::of(name)).collect());
        }
        let is_chosen =
            |test: &Test| prefixes.is_empty() || prefixes.iter().any(|start| test.name.starts_with(start));
        let choices: Vec<_> = nvbandwidth::tests().into_iter().filter(is_chosen).map(Choice::Test).collect();
        if choices.is_empty() {
            return Err(Error::Input("no test starts with any of these prefixes: --list lists all".into()));
        }
        Ok(choices)
    }
}
