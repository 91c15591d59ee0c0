//! The copy tests as NVIDIA's nvbandwidth 0.8 numbers and prints them, for the programs that read that.

mod json;
mod outcome;
mod text;

use std::io::{self, Write};

use self::outcome::Outcome;
use super::{Kind, Route, Test};
use crate::gpu::{CopyPlan, Engine};
use crate::report::{Device, Report};
use crate::units::MIB;

/// The release whose arguments and formats these are.
pub const VERSION: &str = "v0.8";
/// What stands where nvbandwidth gives its commit, so that a log shows which program made it.
const BUILD: &str = concat!("warpscope ", env!("CARGO_PKG_VERSION"));

/// How nvbandwidth samples unless it is told otherwise.
pub const PLAN: CopyPlan = CopyPlan { bytes: 512 * MIB, copies: 16, samples: 3, verify: true };

/// nvbandwidth's tests, each at its index.
pub fn tests() -> Vec<Test> {
    let index = |test: &Test| {
        let (route, engine) = match test.kind {
            Kind::Copies(route, engine) => (route, engine),
            Kind::HostLatency => return Some(32),
            Kind::PeerLatency => return Some(33),
            Kind::SizeSweep => return None,
        };
        // Each engine has four tests of each of four routes. Two flags give the order among the four.
        let (first, slow, fast) = match route {
            Route::Host { inward, both_ways, crowded: false } => (0, both_ways, !inward),
            Route::Peer { inward, both_ways } => (4, both_ways, !inward),
            Route::Host { inward, both_ways, crowded: true } => (8, inward, both_ways),
            Route::Star { inward, by_the_one } => (12, by_the_one, inward),
            Route::Local => return Some(34),
            Route::Pageable { .. } => return None,
        };
        Some(16 * usize::from(engine == Engine::Kernel) + first + 2 * usize::from(slow) + usize::from(fast))
    };
    let mut tests = Test::all();
    tests.retain(|test| index(test).is_some());
    tests.sort_by_key(index);
    tests
}

/// What an argument of `--testcase` stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// A test.
    Test(Test),
    /// No test. nvbandwidth says so in the test's place, and goes on.
    NotFound(String),
}

impl Choice {
    /// The test with this name or index.
    pub fn of(given: &str) -> Self {
        let mut tests = tests().into_iter();
        let found = match given.parse() {
            Ok(index) => tests.nth(index),
            Err(_) => tests.find(|test| test.name == given),
        };
        found.map_or_else(|| Self::NotFound(given.into()), Self::Test)
    }

    /// The test, if there is one.
    pub fn test(&self) -> Option<&Test> {
        match self {
            Self::Test(test) => Some(test),
            Self::NotFound(_) => None,
        }
    }
}

/// How the results are printed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// As JSON, and not as text.
    pub json: bool,
    /// With each matrix's least, greatest and mean figure.
    pub verbose: bool,
    /// With `&&&& PERF` in place of `SUM`.
    pub perf: bool,
}

/// All that one call of nvbandwidth prints.
#[derive(Clone, Debug)]
pub struct Results {
    host: String,
    devices: Vec<Device>,
    /// Each test's name, and how it ended.
    cases: Vec<(String, Outcome)>,
    /// What a reader should know.
    pub warnings: Vec<String>,
    /// What ended the call early.
    pub error: Option<String>,
}

impl Results {
    /// The results of these choices in a report. A test that it has no facts of is an error.
    pub fn new(report: &Report, choices: &[Choice]) -> Self {
        let case = |choice: &Choice| match choice {
            Choice::Test(test) => (test.name.clone(), Outcome::of(test, &report.runs)),
            Choice::NotFound(given) => (given.clone(), Outcome::NotFound),
        };
        let warnings = report.runs.iter().flat_map(|run| &run.warnings);
        let mut warnings: Vec<String> = warnings.map(|it| format!("{} {}", it.message, it.remedy)).collect();
        warnings.dedup();
        Self {
            host: report.host.clone(),
            devices: report.runs.iter().map(|run| run.device.clone()).collect(),
            cases: choices.iter().map(case).collect(),
            warnings,
            error: None,
        }
    }

    /// Whether nvbandwidth would exit with 0, as it does even after a name that is not a test's.
    pub fn passed(&self) -> bool {
        self.error.is_none() && !self.cases.iter().any(|(_, outcome)| matches!(outcome, Outcome::Error(_)))
    }

    /// Prints them. As text, an [`error`](Self::error) is left for standard error.
    pub fn write(&self, style: Style, out: impl Write) -> io::Result<()> {
        if style.json { json::write(self, style, out) } else { text::write(self, style, out) }
    }

    /// The newest CUDA version that the driver supports, as 13000 for 13.0. nvbandwidth gives this as
    /// the runtime's version too.
    fn cuda_version(&self) -> u32 {
        let parts = || {
            let (major, minor) = self.devices.first()?.cuda_version.as_ref()?.split_once('.')?;
            Some(1000 * u32::from(major.parse::<u16>().ok()?) + 10 * u32::from(minor.parse::<u16>().ok()?))
        };
        parts().unwrap_or(0)
    }

    fn driver_version(&self) -> &str {
        self.devices.first().and_then(|device| device.driver_version.as_deref()).unwrap_or("unknown")
    }

    /// Each GPU's number, name, and PCI address without its function.
    fn device_list(&self) -> impl Iterator<Item = String> {
        self.devices.iter().enumerate().map(|(number, device)| {
            let address = device.pci_address.as_deref().and_then(|address| address.split('.').next());
            format!("{number}: {} ({})", device.name, address.unwrap_or("unknown"))
        })
    }
}

/// Writes, as nvbandwidth's JSON, those of its tests that a report of `warpscope copy` has.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let was_run = |test: &Test| outcome::facts(test, &report.runs).next().is_some();
    let choices: Vec<Choice> = tests().into_iter().filter(was_run).map(Choice::Test).collect();
    Results::new(report, &choices).write(Style { json: true, ..Style::default() }, out)
}

pub use text::{banner, list};
