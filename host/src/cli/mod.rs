//! Arguments in, a library call, a renderer out.

mod bandwidth;
mod chase;
mod compare;
mod constant;
mod copy;
mod generate;
mod health;
mod ignored;
mod nvbandwidth;
mod output;
mod paths;
mod progress;
mod signals;
mod sink;
mod start_up;
mod supervisor;
mod transform;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{ArgMatches, Args, FromArgMatches, Parser, Subcommand};
use warpscope::analysis::Center;
use warpscope::gpu::{Info, Ptx};
use warpscope::measure::{DeviceChoice, Sampling, Target};
use warpscope::probes::{Progress, map};
use warpscope::report::{Report, Run, references, terminal};
use warpscope::units::Bytes;
use warpscope::{Error, Result};

use self::ignored::Ignored;
use self::output::Outputs;

/// What to tell someone who has no GPU.
const WITHOUT_A_GPU: &str = "These work without one: `warpscope --device model` maps a simulated GPU, and `warpscope transform --device cpu`.";

/// Maps an NVIDIA GPU's memory system: caches, latencies, bandwidths, and which SMs share what
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 a check failed or time ran out, 2 bad usage or input, 3 no usable GPU, 130 Ctrl-C, 143 SIGTERM."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    map: MapArgs,
    #[command(flatten)]
    common: Common,
}

impl Cli {
    /// The files that the command reads.
    fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = match &self.command {
            Some(Command::Report { run }) => vec![run.clone()],
            Some(Command::Compare(args)) => args.runs.clone(),
            Some(Command::Transform(args)) => Vec::from_iter(args.kept_input()),
            _ => Vec::new(),
        };
        if let Some(DeviceChoice::Model(file)) = &self.common.device {
            inputs.extend(file.clone());
        }
        inputs.extend(self.common.check.source().map(PathBuf::from));
        inputs
    }

    /// What the command measures on.
    fn target(&self) -> Target {
        match (&self.command, &self.common.device) {
            (Some(Command::Devices { .. }), None) => {
                Target { device: DeviceChoice::All, ..self.common.target() }
            }
            _ => self.common.target(),
        }
    }

    /// The options that were given, and do nothing for this command, this device or these other options.
    fn ignored<'a>(&self, matches: &'a ArgMatches) -> Ignored<'a> {
        let (common, mut ignored) = (&self.common, Ignored::new(matches));
        match &self.command {
            Some(Command::Chase(args)) => args.note_ignored(common, &mut ignored),
            Some(Command::Constant(command)) => command.note_ignored(common, &mut ignored),
            Some(Command::Bandwidth(_)) => ignored.note_on_a_model(common, &["only", "samples", "mean"]),
            Some(Command::Copy(args)) => args.note_ignored(common, &mut ignored),
            Some(Command::Transform(args)) => args.note_ignored(common, &mut ignored),
            Some(Command::Compare(_)) => {
                ignored.note(&["csv", "prometheus"], "for a comparison, which writes only --json and --html");
            }
            _ => (),
        }
        ignored.note_never_taken();
        if matches!(common.device, Some(DeviceChoice::Cpu | DeviceChoice::Model(_))) {
            ignored.note(&["ptx"], "without a GPU");
        }
        common.outputs.note_ignored(&mut ignored);
        ignored
    }
}

#[derive(Subcommand)]
enum Command {
    /// Map the memory system (the default command)
    Map(MapArgs),
    /// Test for faults, with no baseline: the memory, every SM, DRAM, the host link, and NVML's records
    Health(health::Args),
    /// List the GPUs, each kernel's resources, and launch shapes
    Devices {
        /// Use only the first N GPUs
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
    },
    /// Run one pointer chase or a sweep, with per-load traces on request
    Chase(chase::Args),
    /// Probe constant memory
    #[command(subcommand)]
    Constant(constant::Command),
    /// Measure the bandwidth of DRAM, L2, L1, shared memory and atomics
    Bandwidth(bandwidth::Args),
    /// Measure copies to and from the host, and between GPUs
    Copy(copy::Args),
    /// The same with nvbandwidth's arguments and formats: see `warpscope nvbandwidth --help`
    Nvbandwidth,
    /// Multiply 4-vectors by a matrix, and find the product of least magnitude
    Transform(Box<transform::Args>),
    /// Show a saved run again, in any format
    Report {
        /// A file from --json, or a shipped reference such as h100
        run: PathBuf,
    },
    /// Show how two runs differ, or find the outliers among many
    Compare(compare::Args),
    /// Say what a fact is, how it is measured, and what to do with it
    Explain {
        /// Its id, such as l2.size, or that of a series [default: list all facts]
        fact: Option<String>,
    },
    /// Print the report's JSON Schema, the page of facts, the man page or shell completions
    #[command(subcommand)]
    Generate(generate::Command),
}

#[derive(Args)]
struct MapArgs {
    /// Map only these groups, and those that they need
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = PossibleValuesParser::new(map::groups()))]
    only: Vec<String>,
}

impl MapArgs {
    fn run(&self, common: &Common, progress: Progress) -> Result<Report> {
        let only: Vec<&str> = self.only.iter().map(String::as_str).collect();
        common.target().map(&only, common.sampling(), progress)
    }
}

/// Options that commands share. [`ignored`] says which takes which.
#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// A GPU's index or UUID, `all`, `model`, `model:NAME` (such as t4 or a100), `model:FILE.toml`, or for transform `cpu` [default: 0; for devices, all]
    #[arg(long, global = true)]
    device: Option<DeviceChoice>,
    /// Load this PTX module, not the newest that the GPU runs
    #[arg(long, global = true, value_name = "MODULE")]
    ptx: Option<Ptx>,
    /// Report the mean of the samples, not their median
    #[arg(short, long, global = true)]
    mean: bool,
    /// Take four times the samples
    #[arg(long, global = true)]
    thorough: bool,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    check: compare::Check,
    /// Stop after this long, such as 90s or 2m, even inside a call to the driver: write what there is, and exit 1
    #[arg(long, global = true, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Log each step to standard error
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

impl Common {
    fn target(&self) -> Target {
        Target { device: self.device.clone().unwrap_or_default(), ptx: self.ptx }
    }

    fn sampling(&self) -> Sampling {
        Sampling { center: self.center(), thorough: self.thorough }
    }

    fn center(&self) -> Center {
        if self.mean { Center::Mean } else { Center::Median }
    }
}

/// Runs the command line.
pub fn main() -> ExitCode {
    if let Some(arguments) = nvbandwidth::arguments() {
        return nvbandwidth::main(arguments);
    }
    let matches = ignored::command().get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match &cli.command {
        Some(Command::Copy(args)) => cli.common.outputs.nvbandwidth.clone_from(&args.nvbandwidth_json),
        Some(Command::Transform(args)) => cli.common.outputs.products.clone_from(&args.output),
        #[allow(unsafe_code)]
        // SAFETY: no other thread has started.
        None | Some(Command::Map(_)) => unsafe { start_up::ask_for_few_queues() },
        _ => (),
    }
    cli.common.outputs.inputs = cli.inputs();
    // The thread that measures may outlast this function.
    let cli: &'static Cli = Box::leak(Box::new(cli));
    let ignored = cli.ignored(&matches);
    // Warnings come last, where a long summary does not hide them, and never beside an error.
    let outcome = ignored.refuse_files().and_then(|()| run(cli)).inspect(|_| ignored.warn());
    let code = match (outcome, signals::exit_code()) {
        (Ok(_) | Err(Error::Interrupted), Some(code)) => code,
        (Ok(passed), None) => u8::from(!passed),
        (Err(error), _) => {
            let mut stderr = std::io::stderr();
            _ = writeln!(stderr, "error: {error}.");
            match error {
                Error::Input(_) | Error::Unsupported(_) => 2,
                Error::NoGpu(_) => {
                    _ = writeln!(stderr, "{}", WITHOUT_A_GPU);
                    3
                }
                _ => 1,
            }
        }
    };
    if supervisor::has_abandoned() {
        signals::exit_at_once(code);
    }
    ExitCode::from(code)
}

/// Runs the command, and says whether everything that it checked has passed.
fn run(cli: &'static Cli) -> Result<bool> {
    let common = &cli.common;
    if cli.command.is_some() && !cli.map.only.is_empty() {
        return Err(Error::Input("--only belongs after `map`, or with no command".into()));
    }
    match &cli.command {
        Some(Command::Compare(_) | Command::Report { .. }) if common.device.is_some() => {
            return Err(Error::Input(
                "--device chooses what to measure, and this command reads saved runs".into(),
            ));
        }
        Some(Command::Nvbandwidth) => {
            return Err(Error::Input("`nvbandwidth` comes first, and takes only its own arguments".into()));
        }
        Some(Command::Compare(args)) => return args.run(common),
        Some(Command::Generate(command)) => return command.run().map(|()| true),
        Some(Command::Explain { fact }) => return generate::explain(fact.as_deref()).map(|()| true),
        Some(Command::Copy(args)) if args.list => return copy::list().map(|()| true),
        _ => (),
    }
    common.check.refuse_idle_tolerance()?;
    let baseline = common.check.baseline()?;
    let (mut report, gpus) = match &cli.command {
        Some(Command::Report { run }) => {
            let report = references::load(run)?;
            common.outputs.check(&report)?;
            (report, None)
        }
        _ => match fresh_report(cli) {
            Err(lack @ Error::NoGpu(_)) => return common.outputs.write_lack_of_gpu(&lack).and(Err(lack)),
            outcome => outcome?,
        },
    };
    // A run that cannot be judged is still worth keeping.
    let judged = common.check.judge(&mut report, baseline.as_ref(), gpus);
    common.outputs.write(&mut report)?;
    common.outputs.remark_without_summary(&terminal::verdicts(&report));
    judged.map(|()| !report.has_failure())
}

/// Measures. Also returns how many GPUs the driver shows, if the command is for GPUs and got as far as that.
fn fresh_report(cli: &'static Cli) -> Result<(Report, Option<usize>)> {
    static GPUS: OnceLock<u32> = OnceLock::new();
    // Any call into the driver may hang, so all are made under the supervisor.
    let mut report = supervisor::run(&cli.common, |progress| {
        cli.common.outputs.check(&blank_report(cli)?)?;
        if cli.common.check.expects_gpus()
            && !matches!(cli.target().device, DeviceChoice::Cpu | DeviceChoice::Model(_))
        {
            _ = GPUS.set(Info::count()?);
        }
        measure(cli, progress)
    })?;
    report.command = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    Ok((report, GPUS.get().map(|&count| count as usize)))
}

/// The report before anything is measured, with all that the outputs' paths are filled in from.
fn blank_report(cli: &Cli) -> Result<Report> {
    if !cli.common.outputs.depend_on_devices() {
        return Ok(Report::new(vec![Run::default()]));
    }
    Ok(Report::new(cli.target().device.identify()?.into_iter().map(Run::new).collect()))
}

fn measure(cli @ Cli { command, map, common }: &Cli, progress: Progress) -> Result<Report> {
    let Some(command) = command else { return map.run(common, progress) };
    match command {
        Command::Map(map) => map.run(common, progress),
        Command::Devices { limit } => cli.target().devices(limit.map(|limit| limit as usize), progress),
        Command::Health(args) => args.run(common, progress),
        Command::Chase(args) => args.run(common, progress),
        Command::Constant(command) => command.run(common, progress),
        Command::Bandwidth(args) => args.run(common, progress),
        Command::Copy(args) => args.run(common, progress),
        Command::Transform(args) => args.run(common, progress),
        Command::Nvbandwidth
        | Command::Report { .. }
        | Command::Compare(_)
        | Command::Explain { .. }
        | Command::Generate(_) => {
            unreachable!("these make no report of a new run")
        }
    }
}

/// Reads a count as people type it: `1000`, `1e6`, `1.5Mi`.
fn count<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let Bytes(count) = text.parse()?;
    count.try_into().map_err(|_| "the number is too large".into())
}

/// Reads a time above zero as people type it: `90`, which is seconds, `1.5s`, `2m`, `1h 30m`.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse::<jiff::SignedDuration>().or_else(|_| format!("{text}s").parse());
    let time = time.ok().filter(jiff::SignedDuration::is_positive);
    time.map(jiff::SignedDuration::unsigned_abs).ok_or("write a time above zero, like 90s or 2m")
}
