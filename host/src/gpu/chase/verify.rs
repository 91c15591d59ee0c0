//! Checks a finished job against the CPU's walk of the same chain.

use kernels_gpu::chase::{Outcome, Record, digest};

use super::plan::Placed;
use crate::{Error, Result};

/// Checks the link that ended every window, and where every walker stopped.
pub fn verify(placed: &Placed, outcome: &Outcome, records: &[Record]) -> Result<()> {
    let Placed { chain, experiment, sm, .. } = placed;
    let link_after = |first: u32, windows: u64| {
        let step = (u64::from(first) + windows * u64::from(experiment.loads)) % u64::from(chain.links);
        chain.link_to(step as u32, outcome.base)
    };
    let fail = |what: String| Err(Error::Verification(format!("the chase on SM {sm} {what}")));

    if outcome.span.cycles == 0 {
        return fail("never ran".into());
    }
    for (window, record) in (1..).zip(records) {
        let expected = link_after(0, window) as u32;
        if record.link != expected {
            return fail(format!(
                "loaded {:#x} in window {window}, where the CPU finds {expected:#x}",
                record.link
            ));
        }
    }
    let ends = (0..experiment.threads)
        .map(|walker| digest(link_after(chain.first_step(walker, experiment.threads), records.len() as u64)))
        .fold(0, u32::wrapping_add);
    if ends != outcome.ends {
        return fail("has a thread that did not end where the CPU's walk ends".into());
    }
    if records.iter().any(|record| record.cycles == u32::MAX) {
        return Err(Error::Input(
            "a sample took more than 2^32 cycles: take more samples of fewer loads".into(),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::super::plan::Plan;
    use super::*;
    use crate::experiment::{Experiment, Limits, Warm};

    /// Two windows of 3 loads round 4 links at address 0x1000, worked by hand.
    fn finished_job() -> (Placed, Outcome, [Record; 2]) {
        let experiment =
            Experiment { footprint: 512, loads: 3, windows: 2, warm: Warm::Cold, ..Experiment::default() };
        let placed = Plan::first_of(&[experiment], &[0], Limits::default()).unwrap().jobs[0];
        let mut outcome = Outcome { base: 0x1000, ends: digest(0x1100), ..Outcome::zeroed() };
        outcome.span.cycles = 200;
        (placed, outcome, [0x1180, 0x1100].map(|link| Record { link, cycles: 100 }))
    }

    #[test]
    fn a_true_walk_passes_and_every_kind_of_false_one_fails() {
        let (placed, outcome, records) = finished_job();
        verify(&placed, &outcome, &records).unwrap();

        let poisoned = [Record { link: u32::MAX, cycles: u32::MAX }; 2];
        let cases = [
            (Outcome::zeroed(), poisoned, "never ran"),
            (outcome, [records[0], poisoned[1]], "window 2"),
            (Outcome { ends: digest(0x1180), ..outcome }, records, "did not end"),
            (outcome, [records[0], Record { cycles: u32::MAX, ..records[1] }], "2^32"),
        ];
        for (outcome, records, cause) in cases {
            assert!(verify(&placed, &outcome, &records).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
