//! Tests the memory: first alone, and then with the arithmetic beside it, which heats the card.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::{Checkup, REPLACE};
use crate::Result;
use crate::catalogue::{Declaration, health};
use crate::gpu::{Calculator, Gpu, Info, MemoryTest, Record, Work};
use crate::report::Answer;
use crate::units::Bytes;

/// Two patterns, and the inverse of each.
const PASSES: u64 = 4;
/// The addresses that a finding gives.
const NAMED: usize = 4;
/// A round of load is about as long as a pass, within these limits. The card is idle only between rounds.
const ROUND: [Duration; 2] = [Duration::from_millis(3), Duration::from_millis(300)];
/// NVML can show a slowdown for a moment as the clock changes, so one counts if it is seen this often.
const SIGHTINGS: u32 = 2;
/// What is read under load, and which of two readings to keep.
const GAUGES: [(&Declaration, Record, Keep); 3] = [
    (health::LOWEST_CLOCK, Record::Clock, f64::min),
    (health::HIGHEST_TEMPERATURE, Record::Temperature, f64::max),
    (health::HIGHEST_POWER, Record::Power, f64::max),
];

type Keep = fn(f64, f64) -> f64;

/// The memory, and what the passes over it have found.
struct Passes {
    memory: MemoryTest,
    done: u64,
    errors: u64,
    /// The wrong bits at the first addresses.
    first: IndexMap<u64, u64>,
}

impl Passes {
    fn start(&mut self) -> Result<()> {
        self.memory.fill(self.done)?;
        self.memory.check(self.done)
    }

    fn finish(&mut self) -> Result<()> {
        let faults = self.memory.finish()?;
        (self.done, self.errors) = (self.done + 1, self.errors + faults.count);
        faults.first.into_iter().for_each(|(address, bits)| *self.first.entry(address).or_default() |= bits);
        self.first.truncate(NAMED);
        Ok(())
    }
}

pub fn test(checkup: &mut Checkup, gpu: &Gpu) -> Result<()> {
    let mut calculator = Calculator::new(gpu)?;
    let memory = MemoryTest::new(gpu, gpu.spare_memory()?.min(gpu.allowance()?.unwrap_or(u64::MAX)))?;
    let (bytes, start) = (memory.bytes(), Instant::now());
    if gpu.allowance()?.is_some() {
        let message =
            format!("Another program is on the GPU, so only {} of its memory was tested.", Bytes(bytes));
        checkup.remark("not_checked", health::MEMORY_TESTED, message);
    }
    let mut passes = Passes { memory, done: 0, errors: 0, first: IndexMap::new() };
    let outcome =
        (0..PASSES).try_for_each(|_| passes.start().and_then(|()| passes.finish())).and_then(|()| {
            let round = (start.elapsed() / PASSES as u32).clamp(ROUND[0], ROUND[1]);
            load(checkup, &mut passes, &mut calculator, round)
        });
    // Errors stand however it ended. That there are none takes all the patterns.
    if passes.done >= PASSES || passes.errors > 0 {
        checkup.run.record(health::MEMORY_TESTED, Answer::exact(bytes));
        checkup.run.record(health::MEMORY_ERRORS, Answer::exact(passes.errors));
    }
    if passes.errors > 0 {
        let first = passes.first.iter().map(|(address, bits)| format!("{address:#x} (bits {bits:#x})"));
        let message = format!(
            "{} reads of memory were wrong in {} passes. The first addresses in the tested {}: {}.",
            passes.errors,
            passes.done,
            Bytes(bytes),
            Vec::from_iter(first).join(", ")
        );
        checkup.find("memory_errors", health::MEMORY_ERRORS, message, REPLACE);
    }
    outcome
}

fn load(
    checkup: &mut Checkup,
    passes: &mut Passes,
    calculator: &mut Calculator,
    round: Duration,
) -> Result<()> {
    let (start, mut readings) = (Instant::now(), Readings::default());
    let mut go_on = || {
        while readings.rounds < SIGHTINGS || start.elapsed() < checkup.request.load {
            calculator.start(round / Work::ALL.len() as u32)?;
            passes.start()?;
            readings.take(&checkup.info);
            checkup.wrong_sms.add(&calculator.finish()?);
            passes.finish()?;
        }
        Ok(())
    };
    let outcome = go_on();
    checkup.run.add_setting("load", format!("{:?}", checkup.request.load));
    if checkup.run.value(health::SMS_WRONG).is_some() {
        checkup.run.record(health::SMS_WRONG, checkup.wrong_sms.count());
    }
    readings.record(checkup);
    outcome
}

/// What NVML has said under load.
#[derive(Default)]
struct Readings {
    rounds: u32,
    /// The extreme of each of the [`GAUGES`], or why there is none.
    extremes: [Option<Result<f64>>; 3],
    /// How often each reason for throttling was seen, if NVML ever answered.
    reasons: Option<IndexMap<&'static str, u32>>,
}

impl Readings {
    fn take(&mut self, gpu: &Info) {
        self.rounds += 1;
        for (extreme, (_, record, keep)) in self.extremes.iter_mut().zip(GAUGES) {
            *extreme = Some(match (extreme.take(), gpu.record(record)) {
                (Some(Ok(old)), new) => Ok(new.map_or(old, |new| keep(old, new))),
                (_, new) => new,
            });
        }
        if let Ok(now) = gpu.throttle_reasons() {
            let reasons = self.reasons.get_or_insert_default();
            now.into_iter().for_each(|reason| *reasons.entry(reason).or_default() += 1);
        }
    }

    fn record(self, checkup: &mut Checkup) {
        for (extreme, (fact, ..)) in self.extremes.into_iter().zip(GAUGES) {
            extreme.into_iter().for_each(|extreme| checkup.run.record(fact, extreme.map(Answer::queried)));
        }
        let Some(mut reasons) = self.reasons else {
            let message = "Throttling was not checked: NVML did not give its reasons.".into();
            return checkup.remark("not_checked", health::LOWEST_CLOCK, message);
        };
        checkup.run.add_throttling(&Vec::from_iter(reasons.keys().copied()));
        // A power cap or a chosen clock is policy.
        reasons.retain(|reason, seen| {
            *seen >= SIGHTINGS && (reason.starts_with("HW_") || reason.contains("THERMAL"))
        });
        if !reasons.is_empty() {
            let message = format!(
                "Under load the clock was held down by {}.",
                Vec::from_iter(reasons.into_keys()).join(", ")
            );
            checkup.find(
                "throttled",
                health::LOWEST_CLOCK,
                message,
                "Check the card's cooling and its power supply.",
            );
        }
    }
}
