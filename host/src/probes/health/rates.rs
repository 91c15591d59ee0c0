//! Holds DRAM to its pins, and the host link to its generation and width.

use super::{Checkup, steadily};
use crate::Result;
use crate::catalogue::{Declaration, dram, health, link};
use crate::gpu::{Chaser, Environment, Gpu, Record};
use crate::probes::bandwidth::{self, Part};
use crate::probes::copy::{self, pcie};
use crate::probes::{SILENT, Scope};
use crate::report::{Answer, Run};

/// Reads of sound DRAM reach over this share of what the pins allow.
const LEAST_OF_PINS: f64 = 0.8;
/// Copies reach 0.87 of what a link signals, and 0.65 on a busy host. At half its rate, a link gives 0.44.
const LEAST_OF_LINK: f64 = 0.55;
/// PCIe allows one wrong bit in 10^12, which is less than one replay in all that the test copies.
const MOST_REPLAYS: f64 = 8.0;
const RESEAT: &str = "Reseat the card and its riser, and check the slot's settings in the firmware.";

/// A rate's best sample. Whatever else goes on slows some samples, and a fault all.
fn best(run: &Run, rate: &Declaration) -> Option<f64> {
    run.facts.get(rate.id)?.high.map(|high| high.0)
}

/// The best rate of DRAM's reads and its peak, if the one is too far below the other.
fn slow_dram(run: &Run) -> Option<(f64, f64)> {
    best(run, dram::READ_BANDWIDTH)
        .zip(run.value(dram::PEAK_BANDWIDTH))
        .filter(|(rate, peak)| *rate < LEAST_OF_PINS * peak)
}

pub fn dram(checkup: &mut Checkup, gpu: &Gpu) -> Result<()> {
    let request = bandwidth::Request { parts: vec![Part::Dram], ..bandwidth::Request::default() };
    let measure = |run: &mut Run| bandwidth::measure(gpu, &request, run, SILENT);
    steadily(gpu, &mut checkup.run, measure, |run| slow_dram(run).is_some())?;
    if let Some((rate, peak)) = slow_dram(&checkup.run) {
        let share = 100.0 * rate / peak;
        checkup.find(
            "slow_dram",
            dram::READ_BANDWIDTH,
            format!("DRAM reads at {rate:.0} GB/s, which is {share:.0}% of the {peak:.0} that its pins allow."),
            "Check the clocks and the memory's temperature with `nvidia-smi -q`. If they are right, replace the card.",
        );
    }
    Ok(())
}

pub fn link(checkup: &mut Checkup, gpu: &Gpu) -> Result<()> {
    let (info, run) = (gpu.info(), &mut checkup.run);
    let before = info.record(Record::Replays);
    let measure = |run: &mut Run| copy::headline(&mut Scope::new(&mut Chaser::new(gpu)?, Some(gpu), run));
    let measured = steadily(gpu, run, measure, |_| false);
    if !run.facts.contains_key(link::WIDTH.id) {
        // Another program spoilt the timings, but the copies have woken the link all the same.
        pcie::record(info, run);
    }
    run.record(health::MAX_GENERATION, info.record(Record::MaxGeneration).map(Answer::queried));
    run.record(health::MAX_WIDTH, info.record(Record::MaxWidth).map(Answer::queried));
    let replays = before.and_then(|before| Ok((info.record(Record::Replays)? - before).max(0.0)));
    run.record(health::REPLAYS, replays.map(Answer::queried));
    if let Some(replays) = run.value(health::REPLAYS).filter(|&replays| replays > MOST_REPLAYS) {
        let message = format!("The link sent {replays} packets again while it was measured.");
        checkup.find("link_replays", health::REPLAYS, message, RESEAT);
    }
    judge_link(checkup);
    measured
}

fn judge_link(checkup: &mut Checkup) {
    let rates = [(link::TO_GPU, "to"), (link::FROM_GPU, "from")];
    let rates =
        Vec::from_iter(rates.iter().filter_map(|&(fact, way)| Some((fact, way, best(&checkup.run, fact)?))));
    let allowed = match pcie::signalling_rate(&checkup.run) {
        None => Err("its generation and width are not known"),
        // As on Grace Hopper, whose copies take another way.
        Some(allowed) if rates.iter().any(|&(.., rate)| rate > allowed) => {
            Err("copies are faster than the PCIe link that NVML describes")
        }
        Some(allowed) => Ok(allowed),
    };
    let allowed = match allowed {
        Ok(allowed) => allowed,
        Err(reason) => {
            return checkup.remark(
                "not_checked",
                link::TO_GPU,
                format!("The host link was not judged: {reason}."),
            );
        }
    };
    // An idle link drops to a lower generation, so that counts only straight after copies that were timed.
    let generation = (!rates.is_empty()).then_some((link::GENERATION, health::MAX_GENERATION, "generation "));
    for (now, most, prefix) in generation.into_iter().chain([(link::WIDTH, health::MAX_WIDTH, "x")]) {
        if let Some((is, could)) =
            checkup.run.value(now).zip(checkup.run.value(most)).filter(|(is, could)| is < could)
        {
            let message =
                format!("The link has trained to {prefix}{is}, and both its ends support {prefix}{could}.");
            checkup.find("link_trained_down", now, message, RESEAT);
        }
    }
    for (fact, way, rate) in rates.into_iter().filter(|&(.., rate)| rate < LEAST_OF_LINK * allowed) {
        let message =
            format!("Copies {way} the GPU reach {rate:.1} GB/s, on a link that signals {allowed:.1}.");
        if checkup.info.is(Environment::Mig) {
            checkup.remark("note", fact, message + " The card's other slices share that link.");
        } else {
            let remedy = "Look for a slower link on the way to the CPU with `lspci -vv`, and for other work on the host.";
            checkup.find("slow_link", fact, message, remedy);
        }
    }
}
