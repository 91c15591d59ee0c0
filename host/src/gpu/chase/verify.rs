//! Checks a finished job against the CPU's walk of the same chain.

use kernels_gpu::chase::code::SEGMENT_ADDITIONS;
use kernels_gpu::chase::{Outcome, Record, digest};
use kernels_gpu::harness::Span;

use super::plan::Placed;
use crate::{Error, Result};

/// Checks the link that ended every window, and where every walker stopped.
pub fn verify(placed: &Placed, outcome: &Outcome, records: &[Record]) -> Result<()> {
    let Placed { chain, experiment, sm, .. } = placed;
    // The link that a walker has after so many windows, which have taken it to `step`.
    let link_after = |windows: u64, step: u32| match placed.code_segments() {
        0 => chain.link_to(step, outcome.base),
        segments => u64::from((windows * u64::from(segments * SEGMENT_ADDITIONS * experiment.loads)) as u32),
    };
    let fail = |what: String| Err(Error::Verification(format!("the chase on SM {sm} {what}")));

    if outcome.span.cycles == 0 {
        return fail("never ran".into());
    }
    // After as many windows as the chain has links, the walk repeats itself. A chase through code never does.
    let period = if placed.code_segments() == 0 { chain.links as usize } else { records.len() };
    let (mut step, window_steps) = (placed.first_step, experiment.loads % chain.links);
    let next_link = |window: usize| {
        step = chain.advance(step, window_steps);
        link_after(window as u64, step) as u32
    };
    let expected: Vec<u32> = (1..=period.min(records.len())).map(next_link).collect();
    for (round, records) in records.chunks(period).enumerate() {
        if let Some(at) = records.iter().zip(&expected).position(|(record, &link)| record.link != link) {
            let (loaded, window, link) = (records[at].link, round * period + at + 1, expected[at]);
            return fail(format!("loaded {loaded:#x} in window {window}, where the CPU finds {link:#x}"));
        }
    }
    let step = placed.step_after(records.len() as u32);
    let ends = (0..experiment.threads)
        .map(|walker| chain.advance(step, chain.first_step(walker, experiment.threads)))
        .map(|step| digest(link_after(records.len() as u64, step)))
        .fold(0, u32::wrapping_add);
    if ends != outcome.ends {
        return fail("has a thread that did not end where the CPU's walk ends".into());
    }
    // Over millions of records, a maximum is faster than a search that can stop early.
    if records.iter().map(|record| record.cycles).fold(0, u32::max) == u32::MAX {
        return Err(Error::Input(
            "a sample took more than 2^32 cycles: take more samples of fewer loads".into(),
        ));
    }
    Ok(())
}

/// Checks that the neighbour ran from before a job started until after it ended.
pub fn verify_overlap(job: &Span, neighbour: &Span) -> Result<()> {
    // Some chips advance their wall clock in steps this long.
    const TICK: u64 = 1024;
    let end = |span: &Span| span.start + span.nanoseconds;
    if neighbour.start > job.start + TICK || end(job) > end(neighbour) + TICK {
        let (sm, other) = (job.sm, neighbour.sm);
        return Err(Error::Verification(format!(
            "the chase on SM {sm} did not overlap its neighbour on SM {other}"
        )));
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
    fn a_neighbour_must_span_the_job() {
        let span = |start, nanoseconds| Span { start, nanoseconds, ..Span::default() };
        verify_overlap(&span(10_000, 50_000), &span(5000, 60_000)).unwrap();
        assert!(verify_overlap(&span(10_000, 50_000), &span(20_000, 60_000)).is_err());
        assert!(verify_overlap(&span(10_000, 50_000), &span(5000, 30_000)).is_err());
    }

    #[test]
    fn a_later_lap_is_checked_like_the_first() {
        let (placed, outcome, _) = finished_job();
        let mut records =
            [0x1180, 0x1100, 0x1080, 0x1000, 0x1180, 0x1100].map(|link| Record { link, cycles: 100 });
        verify(&placed, &outcome, &records).unwrap();
        records[4].link = 0x1000;
        assert!(verify(&placed, &outcome, &records).unwrap_err().to_string().contains("window 5"));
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
