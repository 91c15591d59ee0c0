//! Each measuring command as one call, from a choice of device to a [`Report`].
//!
//! These calls open the devices, measure again what another program disturbed, record the clock and
//! the warnings, and keep what an [`Interrupt`](crate::Interrupt) left as a partial run. The
//! [probes](crate::probes) below them do none of that.

mod constant;
mod device;
mod health;
mod runs;
mod transform;

use std::collections::BTreeSet;

pub use device::DeviceChoice;
pub use transform::Transformed;

use crate::Result;
use crate::analysis::Center;
use crate::experiment::name;
use crate::gpu::Ptx;
use crate::probes::{Progress, bandwidth, chase, copy, devices, map};
use crate::report::Report;

/// A thorough run takes this many times the samples, which halves the noise of a mean.
const THOROUGH_EFFORT: u32 = 4;

/// What to measure on. The default is GPU 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// The device, or devices.
    pub device: DeviceChoice,
    /// The module to load, or `None` for the newest that each GPU runs.
    pub ptx: Option<Ptx>,
}

/// How the map and the constant experiments sample. The others have this in their requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampling {
    /// Which figure stands for a set of samples.
    pub center: Center,
    /// Whether to take four times the samples.
    pub thorough: bool,
}

impl Sampling {
    /// How many times the usual samples to take.
    fn effort(self) -> u32 {
        if self.thorough { THOROUGH_EFFORT } else { 1 }
    }
}

impl Target {
    /// These devices, each with the newest module that it runs.
    pub fn new(device: DeviceChoice) -> Self {
        Self { device, ptx: None }
    }

    /// Maps the groups in `only` and those that they need, or with none named, all of them.
    pub fn map(&self, only: &[&str], sampling: Sampling, progress: Progress) -> Result<Report> {
        let report = self.in_scopes(sampling, progress, |scope| map::map(scope, only, progress))?;
        Ok(if only.is_empty() { report } else { asked(&request_of("map", only))(report) })
    }

    /// Describes the GPUs, or the first `limit` of them, and our kernels on each.
    pub fn devices(&self, limit: Option<usize>, progress: Progress) -> Result<Report> {
        let mut gpus = self.device.gpus()?;
        gpus.truncate(limit.unwrap_or(usize::MAX));
        let mut report = self.on_each(&gpus, progress, devices::describe)?;
        devices::add_totals(&mut report);
        Ok(asked("devices")(report))
    }

    /// Runs one pointer chase, or a sweep.
    pub fn chase(&self, request: &chase::Request, progress: Progress) -> Result<Report> {
        request.validate()?;
        self.in_scopes(Sampling::default(), progress, |scope| chase::probe(scope, request, progress))
            .map(asked("chase"))
    }

    /// Measures the bandwidth of the GPU's own memories.
    pub fn bandwidth(&self, request: &bandwidth::Request, progress: Progress) -> Result<Report> {
        request.validate()?;
        if self.device.is_model() {
            return self.skipping(&bandwidth::HEADLINE.iter().map(|&fact| fact.into()).collect::<Vec<_>>());
        }
        let is_all = request.parts == bandwidth::Request::default().parts;
        let wording =
            request_of("bandwidth", request.parts.iter().filter(|_| !is_all).map(|&part| name(part)));
        self.on_gpus(progress, |gpu, run| bandwidth::measure(gpu, request, run, progress))
            .map(asked(&wording))
    }

    /// Measures copies to and from the host, and between the GPUs.
    pub fn copy(&self, request: &copy::Request, progress: Progress) -> Result<Report> {
        request.plan.validate()?;
        if self.device.is_model() {
            return self.skipping(&request.tests.iter().map(copy::Test::lone_id).collect::<Vec<_>>());
        }
        let is_all = request.tests == copy::Test::all();
        let wording = request_of("copy", request.tests.iter().filter(|_| !is_all).map(|test| &test.name));
        self.on_gpus_together(|gpus, runs| copy::measure(gpus, request, runs, progress)).map(asked(&wording))
    }
}

/// A command and the parts of it that were chosen, which reads the same in whatever order they were given.
fn request_of(command: &str, parts: impl IntoIterator<Item = impl ToString>) -> String {
    let parts: BTreeSet<String> = parts.into_iter().map(|part| part.to_string()).collect();
    parts.iter().fold(command.into(), |request, part| format!("{request} {part}"))
}

/// Notes in a report that it is no whole map, so that a check expects only what was asked for.
fn asked(request: &str) -> impl FnOnce(Report) -> Report {
    move |mut report| {
        report.runs.iter_mut().for_each(|run| run.asked = Some(request.into()));
        report
    }
}
