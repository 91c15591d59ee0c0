//! Is this card sound? It needs no baseline: each figure is held to what the card itself allows.
//!
//! A wrong result is a finding whoever else uses the GPU. A timing is one only if nothing disturbed it.

mod load;
mod rates;
mod records;
mod sms;

use std::slice;
use std::time::{Duration, Instant};

use super::conditions;
use crate::catalogue::{Declaration, device, dram, health, link};
use crate::gpu::{Gpu, Info, XidWatch};
use crate::report::{Check, Finding, Run, Status};
use crate::{Error, Result};

/// The name of its check in a run's verdict.
pub const CHECK: &str = "health";

/// What to do about a card that gives wrong results.
const REPLACE: &str =
    "Take the card out of service. If it does so again after a reset, at its default clocks, replace it.";

/// How to test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// How long to keep the arithmetic units and DRAM loaded together.
    pub load: Duration,
}

impl Default for Request {
    fn default() -> Self {
        Self { load: Duration::from_secs(1) }
    }
}

/// A part of the test.
pub(crate) struct Step {
    pub name: &'static str,
    /// Whether GPUs share what it measures, so that they must take turns.
    pub is_shared: bool,
    /// If it stops early, those of these that it has not recorded get the reason.
    facts: &'static [&'static Declaration],
    run: fn(&mut Checkup, &Gpu) -> Result<()>,
}

/// The timings come first, since the driver is busy for a while with the memory that the last step frees.
pub(crate) const STEPS: [Step; 4] = [
    Step { name: "link", is_shared: true, facts: &[link::TO_GPU, link::FROM_GPU], run: rates::link },
    Step { name: "dram", is_shared: false, facts: &[dram::READ_BANDWIDTH], run: rates::dram },
    Step { name: "sms", is_shared: false, facts: &[health::SMS_WRONG, health::SMS_LAG], run: sms::test },
    Step { name: "memory", is_shared: false, facts: &[health::MEMORY_ERRORS], run: load::test },
];

/// One card's test, so far.
pub(crate) struct Checkup {
    pub run: Run,
    check: Check,
    request: Request,
    info: Info,
    wrong_sms: sms::WrongSms,
    xids: Result<XidWatch>,
}

impl Checkup {
    /// Starts to watch the card. Its run is partial, and so has not passed, until it is finished.
    pub fn new(info: &Info, request: Request) -> Self {
        Self {
            run: Run { partial: true, ..Run::new(info.into()) },
            check: Check::default(),
            request,
            info: info.clone(),
            wrong_sms: sms::WrongSms::default(),
            xids: XidWatch::new(info),
        }
    }

    /// Takes a step. If that fails, its facts say why.
    pub fn take(&mut self, step: &Step, gpu: &Gpu) {
        let (start, _restraint) = (Instant::now(), gpu.restrain());
        if let Err(error) = crate::interrupt::check().and_then(|()| (step.run)(self, gpu)) {
            let missing = Vec::from_iter(step.facts.iter().filter(|it| !self.run.facts.contains_key(it.id)));
            if missing.is_empty() && !matches!(error, Error::Interrupted) {
                self.run.record(device::PROBE.member(&[&step.name]), error.clone());
            }
            missing.into_iter().for_each(|&fact| self.run.record(fact, error.clone()));
        }
        self.run.timings.insert(format!("health.{}", step.name), start.elapsed().as_secs_f64());
        self.run.add_check(CHECK, self.check.clone());
    }

    /// Reads NVML's records, which even a card that could not be opened has, and gives the verdict.
    pub fn finish(mut self, gpu: &Result<Gpu>) -> Run {
        match gpu {
            Ok(gpu) => conditions::warn(gpu, &mut self.run),
            Err(error) => {
                self.run.record(device::PROBE.member(&[&"device"]), crate::report::Fact::failed(error));
            }
        }
        sms::name_the_wrong(&mut self);
        records::read(&mut self);
        let Self { mut run, mut check, .. } = self;
        for (id, fact) in &run.facts {
            let Some(reason) = &fact.reason else { continue };
            let about =
                |kind| Finding::new(kind, format!("{id}: {}.", reason.trim_end_matches('.'))).about(id);
            match fact.status {
                Status::Failed => check.findings.push(
                    about("failed").with_remedy("Look for an Xid in the kernel's log, and reset the GPU."),
                ),
                _ => check.remarks.push(about("not_checked")),
            }
        }
        run.partial = crate::is_interrupted();
        if check.findings.is_empty() && !run.partial {
            check.findings.extend(untested(&run));
        }
        check.findings.extend(run.partial.then(|| Finding::new("partial", crate::report::text::PARTIAL)));
        run.add_check(CHECK, check);
        run
    }

    /// Whether NVML has a fault on record for a card. That may be why it cannot be opened.
    pub fn has_a_bad_record(info: &Info) -> bool {
        let mut checkup = Self::new(info, Request::default());
        records::read(&mut checkup);
        !checkup.check.findings.is_empty()
    }

    /// Adds a finding, which fails the card.
    fn find(&mut self, kind: &str, fact: &Declaration, message: String, remedy: &str) {
        self.check.findings.push(Finding::new(kind, message).about(fact.id).with_remedy(remedy));
    }

    /// Adds a remark, which fails nothing.
    fn remark(&mut self, kind: &str, fact: &Declaration, message: String) {
        self.check.remarks.push(Finding::new(kind, message).about(fact.id));
    }
}

/// A card may pass without its timings or NVML, but not unless its memory and its SMs gave right results.
fn untested(run: &Run) -> impl Iterator<Item = Finding> {
    let parts = [(health::MEMORY_ERRORS, "None of the memory"), (health::SMS_WRONG, "No SM")];
    parts.into_iter().filter(|(fact, _)| run.value(fact).is_none()).map(|(fact, part)| {
        Finding::new("too_little_evidence", format!("{part} could be tested."))
            .about(fact.id)
            .with_remedy("Stop the programs that are on the GPU, and test it again.")
    })
}

/// Takes a timing up to three times, while another program disturbs it or it `looks_bad`.
fn steadily(
    gpu: &Gpu,
    run: &mut Run,
    mut probe: impl FnMut(&mut Run) -> Result<()>,
    looks_bad: impl Fn(&Run) -> bool,
) -> Result<()> {
    conditions::steadily(slice::from_ref(gpu), slice::from_mut(run), |runs| probe(&mut runs[0]), looks_bad)
}
