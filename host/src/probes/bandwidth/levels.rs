//! The best rate of each level.

use super::peaks::{self, BANK_BYTES};
use super::{Bench, Part, RATE, dram_limit, summarise};
use crate::analysis::Stats;
use crate::catalogue::{Declaration, dram, l1, l2, shared};
use crate::gpu::{Operation, Sweep};
use crate::report::{Answer, Run, Series, Unit};
use crate::units::{GIB, KIB, MIB};
use crate::{Error, Result};

/// The block sizes that a search tries, at each depth.
const THREADS: [u32; 5] = [128, 256, 512, 768, 1024];

/// A shape is tried on this share of the work. Its launch then costs it about 2% of its rate, as it does
/// every other shape.
const TRIAL_DIVISOR: u32 = 8;

impl Bench<'_> {
    /// Shared memory or L1, whose rate goes with the SM's clock.
    pub(super) fn on_the_sm(&mut self, part: Part, run: &mut Run) {
        const TILE: u64 = 32 * KIB;
        let sms = self.gpu.info().sms;
        let [id, per_sm, share_of_peak] = match part {
            Part::Shared => [shared::READ_BANDWIDTH, shared::READ_PER_SM, shared::READ_SHARE],
            _ => [l1::READ_BANDWIDTH, l1::READ_PER_SM, l1::READ_SHARE],
        };
        let sweep = match part {
            Part::Shared => Sweep::new(Operation::ReadShared, TILE),
            _ => Sweep::new(Operation::ReadL1, (self.l1 / 4).max(TILE)),
        };
        // Blocks stay for milliseconds, so that filling the cache does not count and the clock shows.
        let sweep = Sweep { threads: 512, blocks: Some(2 * sms), ..sweep }.moving(u64::from(sms) * 512 * MIB);
        let measured = self.streamer.time(&sweep, self.samples).and_then(|timing| {
            let rates = summarise(&timing.rates, self.gpu.info())?;
            // Each sample has its own clock, which a power limit can move from one to the next.
            let each_cycle = |(rate, clock): (&f64, &f64)| rate * 1e3 / clock / timing.sms as f64;
            let per_cycle: Vec<f64> = timing.rates.iter().zip(&timing.clocks).map(each_cycle).collect();
            let per_cycle = Stats::of(&per_cycle)
                .ok_or_else(|| Error::Inconclusive("no block timed the clock".into()))?;
            let all_banks = f64::from(self.gpu.info().warp_size) * BANK_BYTES;
            Ok((rates, peaks::within(per_cycle, Some(all_banks), Unit::BytesPerCycle)?))
        });
        match measured {
            Ok((rates, per_cycle)) => {
                run.record(id, Answer::sampled(rates, self.center));
                let each_cycle = Answer::sampled(per_cycle, self.center);
                run.record(per_sm, each_cycle);
                let rate = per_cycle.center(self.center);
                let share = peaks::path_width(rate).and_then(|width| peaks::share(rate, width));
                run.record(share_of_peak, share);
            }
            Err(error) => run.record(id, error),
        }
    }

    /// A third of L2 fits even where each half of the cache keeps its own copy of a line.
    ///
    /// A block makes one visit and ends, so the blocks that run together read different tiles. That
    /// matters: SMs that ask for a line at the same moment can share one answer on its way from L2.
    pub(super) fn l2(&mut self, run: &mut Run, operation: Operation) {
        let sweep = self.fits(Sweep::new(operation, self.l2 / 3).moving(8 * GIB));
        let (fact, action) =
            if operation.writes() { (l2::WRITE_BANDWIDTH, "write") } else { (l2::READ_BANDWIDTH, "read") };
        self.record_best(run, fact, action, sweep, None);
    }

    pub(super) fn dram(&mut self, run: &mut Run) {
        let peak = self.gpu.info().memory_peak();
        for (fact, action, operation) in [
            (dram::READ_BANDWIDTH, "read", Operation::Read),
            (dram::WRITE_BANDWIDTH, "write", Operation::Write),
            (dram::COPY_BANDWIDTH, "copy", Operation::Copy),
            (dram::TRIAD_BANDWIDTH, "triad", Operation::Triad),
        ] {
            let sweep = self.dram_footprint().map(|footprint| Sweep::new(operation, footprint));
            if let Some(rate) = self.record_best(run, fact, action, sweep, dram_limit(self.gpu.info())) {
                let share = peak.clone().and_then(|peak| peaks::share(rate, peak));
                run.record(dram::SHARE_OF_PEAK.member(&[&action]), share);
            }
        }
        run.record(dram::PEAK_BANDWIDTH, peak.map(Answer::queried));
    }

    /// Additions to words that L2 holds: first with a word for each lane, then all to one word.
    pub(super) fn atomics(&mut self, run: &mut Run) {
        for (id, counters, threads, adds) in
            [(dram::SPREAD_ATOMICS, 1 << 18, 1 << 24, 64), (dram::ONE_WORD_ATOMICS, 1, 1 << 18, 16)]
        {
            let timing = self.streamer.time_atomics(counters, threads, adds, self.samples);
            let rates = timing.and_then(|timing| summarise(&timing.rates, self.gpu.info()));
            run.record(id, rates.map(|rates| Answer::sampled(rates, self.center)));
        }
    }

    fn fits(&self, sweep: Sweep) -> Result<Sweep> {
        let no_room = || Error::Unsupported("too little memory is free".into());
        (sweep.footprint <= self.streamer.capacity()).then_some(sweep).ok_or_else(no_room)
    }

    /// Records a rate in the best shape, and returns it. `action` names the series of all the shapes.
    fn record_best(
        &mut self,
        run: &mut Run,
        id: &'static Declaration,
        action: &str,
        sweep: Result<Sweep>,
        limit: Option<f64>,
    ) -> Option<f64> {
        let evidence = format!("{}.{action}_shapes", id.topic.prefix);
        let measured = sweep.and_then(|sweep| {
            let (best, shapes) = self.search(sweep)?;
            // Fresh samples, because the winner of a search has had luck on its side.
            let rates = summarise(&self.streamer.time(&best, self.samples)?.rates, self.gpu.info())?;
            let fact = Answer::sampled(peaks::within(rates, limit, RATE)?, self.center);
            run.add_series(&evidence, shapes.in_background());
            Ok(fact.from_series(evidence))
        });
        run.record(id, measured);
        run.value(id)
    }

    /// The sweep in its fastest shape, and the rate of every shape in its trial.
    fn search(&mut self, sweep: Sweep) -> Result<(Sweep, Series)> {
        let trial = match sweep.passes {
            1 => Sweep {
                footprint: self.dram_footprint_near(sweep.footprint / u64::from(TRIAL_DIVISOR))?,
                ..sweep
            },
            passes => Sweep { passes: passes.div_ceil(TRIAL_DIVISOR), ..sweep },
        };
        let (mut best, mut rows) = ((0.0, trial), Vec::new());
        let full = Sweep::DEPTHS
            .into_iter()
            .flat_map(|depth| THREADS.map(|threads| Sweep { threads, depth, ..trial }));
        let half_full =
            THREADS[..2].iter().map(|&threads| Sweep { threads, depth: 1, half_full: true, ..trial });
        for shaped in full.chain(half_full.filter(|_| sweep.operation.writes())) {
            if shaped.tile_span() > shaped.footprint {
                continue;
            }
            for rate in self.streamer.time(&shaped, 1)?.rates {
                rows.push([shaped.threads.into(), rate, shaped.depth.into(), shaped.half_full.into()]);
                if rate > best.0 {
                    best = (rate, shaped);
                }
            }
        }
        let columns =
            [("threads", Unit::None), ("bandwidth", RATE), ("depth", Unit::None), ("half_full", Unit::None)];
        let best = Sweep { footprint: sweep.footprint, passes: sweep.passes, ..best.1 };
        Ok((best, Series::new("Bandwidth by launch shape", columns, rows)))
    }
}
