//! The best rate of each level.

use super::{Bench, Part, summarise, within_peak};
use crate::analysis::Stats;
use crate::experiment::name;
use crate::gpu::{Operation, Sweep};
use crate::report::{Fact, Run, Series, Unit};
use crate::units::{GIB, KIB, MIB};
use crate::{Error, Result};

const RATE: Unit = Unit::GigabytesPerSecond;
/// The block sizes that a search tries, at each depth.
const THREADS: [u32; 5] = [128, 256, 512, 768, 1024];
/// Shared memory has a bank for each lane of a warp, and a bank delivers 4 bytes a cycle. L1 is
/// the same array.
const BANK_BYTES: f64 = 4.0;

impl Bench<'_> {
    /// Shared memory or L1, whose rate goes with the SM's clock.
    pub(super) fn on_the_sm(&mut self, part: Part, run: &mut Run) {
        const TILE: u64 = 32 * KIB;
        let (level, sms) = (name(part), self.info.sms);
        let sweep = match part {
            Part::Shared => Sweep::new(Operation::ReadShared, TILE),
            _ => Sweep::new(Operation::ReadL1, (self.l1 / 4).max(TILE)),
        };
        // Blocks stay for milliseconds, so that filling the cache does not count and the clock shows.
        let sweep = Sweep { threads: 512, blocks: Some(2 * sms), ..sweep }.moving(u64::from(sms) * 512 * MIB);
        let peak = f64::from(self.info.warp_size) * BANK_BYTES;
        // Each sample has its own clock, which a power limit can move from one to the next.
        let sample = |_| {
            let timing = self.streamer.time(&sweep, 1)?;
            let rate = summarise(&timing.rates)?.median;
            let clock =
                timing.clock_mhz.ok_or_else(|| Error::Inconclusive("no block timed the clock".into()))?;
            Ok((rate, rate * 1e3 / clock / timing.sms as f64))
        };
        let samples: Result<(Vec<f64>, Vec<f64>)> = (0..self.samples).map(sample).collect();
        let measured = samples.and_then(|(rates, per_cycle)| {
            Ok((summarise(&rates)?, within_peak(summarise(&per_cycle)?, peak, Unit::BytesPerCycle)?))
        });
        let id = format!("{level}.read_bandwidth");
        match measured {
            Ok((rates, per_cycle)) => {
                run.add_fact(id, Fact::sampled(rates, self.center, RATE));
                let each_cycle = Fact::sampled(per_cycle, self.center, Unit::BytesPerCycle);
                run.add_fact(format!("{level}.read_per_sm"), each_cycle);
                run.add_fact(format!("{level}.read_share_of_peak"), self.share(per_cycle, peak));
            }
            Err(error) => run.add_fact(id, error),
        }
    }

    /// A third of L2 fits even where each half of the cache keeps its own copy of a line.
    ///
    /// A block makes one visit and ends, so the blocks that run together read different tiles. That
    /// matters: SMs that ask for a line at the same moment can share one answer on its way from L2.
    pub(super) fn l2(&mut self, run: &mut Run) {
        for (action, operation) in [("read", Operation::Read), ("write", Operation::Write)] {
            let sweep = Sweep::new(operation, self.l2 / 3).moving(8 * GIB);
            let sweep = self.fits(sweep);
            self.record_best(run, &format!("l2.{action}"), sweep, 0.0);
        }
    }

    pub(super) fn dram(&mut self, run: &mut Run) {
        let peak = self.info.memory_bandwidth;
        for (action, operation) in [
            ("read", Operation::Read),
            ("write", Operation::Write),
            ("copy", Operation::Copy),
            ("triad", Operation::Triad),
        ] {
            let sweep = self.dram_footprint().map(|footprint| Sweep::new(operation, footprint));
            self.record_best(run, &format!("dram.{action}"), sweep, peak);
        }
        let unknown = || Fact::unknown("the driver gives no memory clock or bus width");
        run.add_fact("dram.peak_bandwidth", if peak > 0.0 { Fact::queried(peak, RATE) } else { unknown() });
    }

    /// Additions to words that L2 holds: first with a word for each lane, then all to one word.
    pub(super) fn atomics(&mut self, run: &mut Run) {
        for (id, counters, threads, adds) in
            [("atomic.spread_rate", 1 << 18, 1 << 24, 64), ("atomic.one_word_rate", 1, 1 << 18, 16)]
        {
            let timing = self.streamer.time_atomics(counters, threads, adds, self.samples);
            let rates = timing.and_then(|timing| summarise(&timing.rates));
            run.add_fact(id, rates.map(|rates| Fact::sampled(rates, self.center, Unit::Gigaops)));
        }
    }

    fn fits(&self, sweep: Sweep) -> Result<Sweep> {
        let no_room = || Error::Unsupported("too little memory is free".into());
        (sweep.footprint <= self.streamer.capacity()).then_some(sweep).ok_or_else(no_room)
    }

    /// Records `<prefix>_bandwidth` in the best shape, and its share of `peak` unless that is zero.
    fn record_best(&mut self, run: &mut Run, prefix: &str, sweep: Result<Sweep>, peak: f64) {
        let (id, evidence) = (format!("{prefix}_bandwidth"), format!("{prefix}_shapes"));
        let measured = sweep.and_then(|sweep| {
            let (best, shapes) = self.search(sweep)?;
            // Fresh samples, because the winner of a search has had luck on its side.
            let rates = summarise(&self.streamer.time(&best, self.samples)?.rates)?;
            Ok((within_peak(rates, peak, RATE)?, shapes))
        });
        match measured {
            Ok((rates, shapes)) => {
                run.add_fact(id, Fact::sampled(rates, self.center, RATE).from_series(&evidence));
                run.add_series(evidence, shapes.in_background());
                if peak > 0.0 {
                    run.add_fact(format!("{prefix}_share_of_peak"), self.share(rates, peak));
                }
            }
            Err(error) => run.add_fact(id, error),
        }
    }

    /// The sweep in its fastest shape, and the rate of every shape.
    fn search(&mut self, sweep: Sweep) -> Result<(Sweep, Series)> {
        let (mut best, mut rows) = ((0.0, sweep), Vec::new());
        let full = Sweep::DEPTHS
            .into_iter()
            .flat_map(|depth| THREADS.map(|threads| Sweep { threads, depth, ..sweep }));
        let half_full =
            THREADS[..2].iter().map(|&threads| Sweep { threads, depth: 1, half_full: true, ..sweep });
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
        Ok((best.1, Series::new("Bandwidth by launch shape", columns, rows)))
    }

    fn share(&self, rates: Stats, peak: f64) -> Fact {
        Fact::measured(100.0 * rates.center(self.center) / peak, Unit::Percent)
    }
}
