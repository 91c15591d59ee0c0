//! A cache level: what its hits look like, and the share of a chain's loads that miss it.

use crate::analysis::{Hits, Stats, Threshold, median, share_above};
use crate::catalogue::Declaration;
use crate::error::doubt_unless;
use crate::experiment::{Experiment, MAX_CONSTANT, Space};
use crate::probes::{Scope, chase};
use crate::report::{Answer, Run};
use crate::units::GIB;
use crate::{Error, Result};

/// Loads that a share of misses is taken from, where there is little noise.
pub const SAMPLED: u32 = 2048;
/// The most loads that are spent on averaging the noise out of one figure.
const MOST_SAMPLED: usize = 1 << 17;

/// A cache, as one kind of load sees it.
#[derive(Clone, Debug)]
pub struct Level {
    /// The start of the ids of its facts and series.
    pub id: String,
    /// A chain that it holds. Other experiments are variations on this one.
    pub chain: Experiment,
    /// The loads of that chain.
    pub hits: Hits,
    /// The latency of its fastest kind of miss, as far as that is known.
    pub miss: f64,
    /// Tells those from its hits.
    pub threshold: Threshold,
    /// The same for the level before it, if there is one.
    pub nearer: Option<Threshold>,
    /// How many of its experiments can run at once without disturbing each other.
    pub fan_out: usize,
    /// The size to try first. It is tested like any other, and saves a search if it is right.
    pub likely_size: Option<u64>,
}

/// Single loads up to this latency were served by the nearer level. Where noise is too large to tell,
/// none counts as such: that level is then known to be LRU, and keeps nothing of a chain twice its size.
fn floor(nearer: Option<Threshold>) -> f64 {
    nearer.filter(|nearer| nearer.repeats == 1).map_or(f64::MIN, |nearer| nearer.ceiling)
}

impl Level {
    /// Learns what a hit looks like from a `chain` that the level holds. A hit at another address may
    /// be slower than any of the chain's by the share `elsewhere`.
    pub fn new(
        scope: &mut Scope,
        id: &str,
        chain: Experiment,
        nearer: Option<Threshold>,
        elsewhere: f64,
    ) -> Result<Self> {
        const FEWEST_LAPS: u32 = 7;
        let mut sample = |loads: u32| {
            let laps = scope.laps(chain, (loads / chain.link_count()).max(FEWEST_LAPS) * scope.effort)?;
            Hits::of(&laps, floor(nearer), elsewhere)
                .ok_or_else(|| Error::Inconclusive("a nearer level served every load".into()))
        };
        let mut hits = sample(SAMPLED)?;
        // Everything else is compared with these, so they get more than the loads of one comparison.
        if let loads @ 1.. = (4 * hits.loads_needed().min(MOST_SAMPLED / 4)).saturating_sub(SAMPLED as usize)
        {
            hits = sample(SAMPLED + loads as u32)?;
        }
        let (miss, threshold) = (f64::INFINITY, hits.against(f64::INFINITY));
        let level =
            Self { id: id.into(), chain, hits, miss, threshold, nearer, fan_out: 1, likely_size: None };
        if level.hits.loads_needed() > MOST_SAMPLED / 2 {
            level.record_hits(scope.run);
            return Err(Error::Inconclusive("noise hides the latency of a hit".into()));
        }
        Ok(level)
    }

    /// The first level that loads like those of `chain` meet.
    pub fn first(scope: &mut Scope, id: &str, chain: Experiment) -> Result<Self> {
        Self::new(scope, id, Experiment { footprint: 8, stride: 8, ..chain }, None, 0.0)
    }

    /// Notes that a miss can take as little as `latency`.
    pub fn expect_miss(&mut self, latency: f64) {
        self.miss = self.miss.min(latency);
        self.threshold = self.hits.against(self.miss);
    }

    /// Records the hits, and returns their latency: the mean over addresses of each one's median.
    pub fn record_hits(&self, run: &mut Run) -> Answer {
        let (id, Stats { mean, min, max, .. }) = (format!("{}.hits", self.id), self.hits.latency);
        run.add_series(&id, chase::histogram(&format!("{}: hits by latency", self.id), &self.hits.cycles));
        Answer::measured(mean)
            .between(min.min(mean - self.hits.error), max.max(mean + self.hits.error))
            .from_series(id)
    }

    /// The latency of a hit as the median over SMs, for a level that is nearer to some than to others.
    pub fn latency_over_sms(&self, scope: &mut Scope, fact: &Declaration) -> Result<Answer> {
        // Every fourth SM of a large card.
        const SMS: usize = 33;
        let loads = self.hits.loads_needed().max(SAMPLED as usize / 8) as u32 * scope.effort;
        let (stats, answer) = scope.median_over_sms(fact, SMS, |scope, sm| {
            let own = self.own_loads(scope, Experiment { sm: Some(sm), ..self.chain }, loads)?;
            doubt_unless!(
                2 * own.len() > loads as usize,
                "from SM {sm}, a nearer level holds most of the chain"
            );
            Ok(median(&own))
        })?;
        // Each SM has a quarter of the loads that the error is for.
        Ok(answer.between(stats.min - 2.0 * self.hits.error, stats.max + 2.0 * self.hits.error))
    }

    /// The largest footprint to try.
    pub fn reach(&self, scope: &Scope) -> u64 {
        match self.chain.space {
            Space::Constant => MAX_CONSTANT,
            _ => scope.backend.limits().memory.unwrap_or(u64::MAX).min(GIB),
        }
    }

    /// A chain with a link at the start of each `stride` of `footprint`.
    pub fn spanning(&self, footprint: u64, stride: u64) -> Experiment {
        Experiment { footprint, stride, scatter: 0, ..self.chain }
    }

    /// Times so many single loads of a chain, and returns those that no nearer level served.
    pub(super) fn own_loads(&self, scope: &mut Scope, chain: Experiment, windows: u32) -> Result<Vec<f64>> {
        let mut cycles = scope.backend.run(Experiment { loads: 1, windows, ..chain })?.cycles;
        cycles.retain(|&cycles| cycles > floor(self.nearer));
        Ok(cycles)
    }

    /// The share of a sample of each chain's loads that miss.
    pub fn miss_shares(
        &self,
        scope: &mut Scope,
        chains: impl IntoIterator<Item = Experiment>,
    ) -> Result<Vec<f64>> {
        // With so many times the loads that judge one link, a share is good to a percent or two.
        const PER_REPEAT: u32 = 64;
        const ARRIVING: f64 = 0.85;
        let windows = self.threshold.repeats.saturating_mul(PER_REPEAT).max(SAMPLED);
        doubt_unless!(
            windows as usize <= 4 * MOST_SAMPLED,
            "the next level is too nearly as fast to tell them apart"
        );
        let windows = windows * scope.effort;
        let batch: Vec<_> =
            chains.into_iter().map(|chain| Experiment { loads: 1, windows, ..chain }).collect();
        let mut shares = Vec::new();
        for together in batch.chunks(self.fan_out) {
            for mut sample in scope.backend.run_batch(together)? {
                doubt_unless!(
                    share_above(&sample.cycles, floor(self.nearer)) > ARRIVING,
                    "a nearer level holds part of it"
                );
                sample.cycles.retain(|&cycles| cycles > floor(self.nearer));
                shares.push(self.threshold.miss_share(&sample.cycles));
            }
        }
        Ok(shares)
    }

    /// The same for one chain.
    pub fn miss_share(&self, scope: &mut Scope, chain: Experiment) -> Result<f64> {
        Ok(self.miss_shares(scope, [chain])?[0])
    }
}
