//! Judges what NVML has on record. It is read last, so that it includes what the test itself provoked.

use std::collections::BTreeSet;

use super::Checkup;
use crate::catalogue::{Declaration, health};
use crate::gpu::Record;
use crate::report::Answer;

type Records = &'static [(&'static Declaration, Record)];

const OF_ANY_CARD: Records = &[
    (health::CORRECTED, Record::Corrected),
    (health::UNCORRECTED, Record::Uncorrected),
    (health::NVLINKS_UP, Record::NvlinksUp),
    (health::NVLINKS_DOWN, Record::NvlinksDown),
    (health::POWER_LIMIT, Record::PowerLimit),
    (health::DEFAULT_POWER_LIMIT, Record::DefaultPowerLimit),
];
const OF_ROWS: Records = &[
    (health::REMAPPED_ROWS, Record::RemappedRows),
    (health::PENDING_ROWS, Record::PendingRows),
    (health::FAILED_ROWS, Record::FailedRows),
];
const OF_PAGES: Records =
    &[(health::RETIRED_PAGES, Record::RetiredPages), (health::PENDING_PAGES, Record::PendingPages)];

/// Cards replace rows from this compute capability on. Older ones retire pages.
const FIRST_WITH_SPARE_ROWS: (u32, u32) = (8, 0);
/// A card can retire about 64 pages, so with this many it is about to run out.
const TOO_MANY_PAGES: f64 = 60.0;
/// The Xids that a faulty program causes on a sound card. If ours met one, its launch has failed too.
const XIDS_OF_PROGRAMS: [u64; 4] = [13, 31, 43, 45];
const RESET: &str = "Drain the GPU, and reset it with `nvidia-smi -r`.";
const REPLACE: &str = "Replace the card.";

/// Counts that are a finding from some value on: the fact, that value, the kind, the words with `#` for the
/// count, and the remedy.
const LIMITS: [(&Declaration, f64, &str, &str, &str); 5] = [
    (
        health::UNCORRECTED,
        1.0,
        "ecc_errors",
        "Errors that ECC could not correct since the driver was loaded: #.",
        RESET,
    ),
    (health::PENDING_ROWS, 1.0, "repair_pending", "A bad row of DRAM waits to be remapped.", RESET),
    (health::PENDING_PAGES, 1.0, "repair_pending", "A bad page of DRAM waits to be retired.", RESET),
    (health::FAILED_ROWS, 1.0, "beyond_repair", "A bad row of DRAM could not be remapped.", REPLACE),
    (
        health::RETIRED_PAGES,
        TOO_MANY_PAGES,
        "beyond_repair",
        "# pages of DRAM are retired, and few more can be.",
        REPLACE,
    ),
];

pub fn read(checkup: &mut Checkup) {
    let repairs = if checkup.info.capability >= FIRST_WITH_SPARE_ROWS { OF_ROWS } else { OF_PAGES };
    for &(fact, record) in repairs.iter().chain(OF_ANY_CARD) {
        checkup.run.record(fact, checkup.info.record(record).map(Answer::queried));
    }
    for (fact, least, kind, words, remedy) in LIMITS {
        if let Some(count) = checkup.run.value(fact).filter(|&count| count >= least) {
            checkup.find(kind, fact, words.replace('#', &count.to_string()), remedy);
        }
    }
    if let Some(count) = checkup.run.value(health::CORRECTED).filter(|&count| count > 0.0) {
        checkup.remark(
            "note",
            health::CORRECTED,
            format!("Errors that ECC corrected since the driver was loaded: {count}."),
        );
    }
    let limits = checkup.run.value(health::POWER_LIMIT).zip(checkup.run.value(health::DEFAULT_POWER_LIMIT));
    if let Some((limit, default)) = limits.filter(|(limit, default)| limit < default) {
        let message = format!("The power limit is {limit:.0} W, below the default of {default:.0}.");
        checkup.remark("note", health::POWER_LIMIT, message);
    }
    nvlinks(checkup);
    xids(checkup);
}

fn nvlinks(checkup: &mut Checkup) {
    let links = checkup.run.value(health::NVLINKS_UP).zip(checkup.run.value(health::NVLINKS_DOWN));
    match links.filter(|&(_, down)| down > 0.0) {
        Some((0.0, _)) => {
            let message =
                "No NVLink is up. That is right only for a card with no bridge or switch, or under MIG.";
            checkup.remark("note", health::NVLINKS_UP, message.into());
        }
        Some((up, down)) => checkup.find(
            "nvlink_down",
            health::NVLINKS_DOWN,
            format!("Only {up} of the card's {} NVLinks are up.", up + down),
            "See which with `nvidia-smi nvlink -s`. Reset the GPU, and reseat any bridge.",
        ),
        None => (),
    }
}

fn xids(checkup: &mut Checkup) {
    let xids = checkup.xids.as_ref().map_err(Clone::clone).and_then(|watch| watch.take());
    checkup.run.record(health::XIDS, xids.clone().map(|xids| Answer::queried(xids.len() as f64)));
    for xid in BTreeSet::from_iter(xids.unwrap_or_default()) {
        let message = format!("The driver reported Xid {xid} during the run.");
        if XIDS_OF_PROGRAMS.contains(&xid) {
            checkup.remark("note", health::XIDS, message + " A faulty program causes that one.");
        } else {
            let remedy = "Read its line in the kernel's log, and look it up in NVIDIA's catalogue of Xids.";
            checkup.find("xid", health::XIDS, message, remedy);
        }
    }
}
