//! The size of a cache that is too large to trace: overfill it, and sample how much of the chain stayed.
//!
//! That is its capacity whatever the hash and the policy, so two footprints must give the same answer.

use super::edge::Edge;
use super::level::{Level, SAMPLED};
use crate::analysis::census::{Judge, Share};
use crate::error::doubt_unless;
use crate::experiment::{Experiment, Order, Warm};
use crate::probes::Scope;
use crate::report::Unit;
use crate::{Error, Result};

/// Two footprints, as multiples of the size. The first gives the value, and the second checks it.
/// The less a chain overfills the cache, the more precise the answer.
const EVEN: [f64; 2] = [1.25, 1.75];
/// The same where sets fill unevenly, so that it takes more to fill them all.
const UNEVEN: [f64; 2] = [2.0, 2.6];
/// Their samples, of [`SAMPLED`] loads each.
const MAIN_SAMPLES: u32 = 15;
const CHECK_SAMPLES: u32 = 5;
/// A chain that is shorter than the size by this share loses less than this share of its lines, if
/// sets fill evenly.
const SHORTFALL: f64 = 0.03;
/// A chain overfills the cache if less than this share of it stays.
const OVERFILLED: f64 = 0.9;
/// The two must agree to within this share.
const AGREEMENT: f64 = 0.05;
/// A size whose range would reach further than this share to either side is no answer.
const WIDEST_ERROR: f64 = 0.1;
/// Above this contrast, hardly any load is mistaken.
const CLEAR: f64 = 0.98;
/// Above this, the misses of both sides of L2 show.
const BOTH_SIDES: f64 = 0.8;
/// A walk's own misses evict too, so it reads no more than one line in so many.
const WALK_SHARE: u64 = 64;

/// A census in progress.
struct Census<'a> {
    level: &'a Level,
    stride: u64,
    /// The loads of one walk.
    loads: u32,
    /// Counts the walks, each of which takes another way through the chain.
    walks: u32,
    /// Each footprint that was tried, and the bytes that stayed with their error.
    rows: Vec<[f64; 3]>,
}

impl Level {
    /// Estimates a size that is no less than two thirds of `rough`. The stride is the line, or else the fetch.
    pub fn census(&self, scope: &mut Scope, stride: u64, fetch: u64, rough: u64) -> Result<Edge> {
        let loads = (rough / stride / WALK_SHARE).clamp(1, SAMPLED.into()) as u32;
        let mut census = Census { level: self, stride, loads, walks: 0, rows: Vec::new() };
        let edge = census.size(scope, fetch, rough);
        let columns = [("footprint", Unit::Bytes), ("kept", Unit::Bytes), ("error", Unit::Bytes)];
        self.plot(scope, "census", "what stays of a chain that overfills it", columns, census.rows);
        edge
    }
}

impl Census<'_> {
    fn size(&mut self, scope: &mut Scope, fetch: u64, rough: u64) -> Result<Edge> {
        let mut footprint = rough as f64 * EVEN[0];
        let judge = self.judge(scope, rough)?;
        let first_guess = loop {
            let (kept, error) = self.kept(scope, &judge, footprint, 1)?;
            if kept + error < OVERFILLED * footprint {
                break kept;
            }
            footprint *= 2.0;
        };
        doubt_unless!(
            2.0 * first_guess > rough as f64,
            "it keeps far less than a chain that went round without a miss"
        );
        let (mut size, mut error) = self.kept(scope, &judge, first_guess * EVEN[0], MAIN_SAMPLES)?;
        // If a chain that is a little shorter loses lines, some sets overflow while others have room.
        // In doubt, that is assumed.
        let (kept, kept_error) = self.kept(scope, &judge, size * (1.0 - SHORTFALL), 1)?;
        let is_uneven = kept - kept_error / 4.0 < size * (1.0 - 2.0 * SHORTFALL);
        // The sides need not then be even either, so one cannot stand for both.
        doubt_unless!(
            !is_uneven || judge.contrast() > BOTH_SIDES,
            "its sets fill unevenly, and not all its misses show"
        );
        let mut footprints = EVEN.map(|times| times * first_guess);
        // The first estimate was then too low, and so were its footprints.
        for _ in 0..if is_uneven { 2 } else { 0 } {
            footprints = UNEVEN.map(|times| times * size);
            (size, error) = self.kept(scope, &judge, footprints[0], MAIN_SAMPLES)?;
        }
        let (check, check_error) = self.kept(scope, &judge, footprints[1], CHECK_SAMPLES)?;
        doubt_unless!(error < WIDEST_ERROR * size, "noise hides how much of the chain it keeps");
        let agreement = (AGREEMENT * size).min(error + check_error);
        doubt_unless!(
            (check - size).abs() < agreement && size < OVERFILLED * footprints[0],
            "what it keeps depends on how much it is offered"
        );

        if fetch < self.stride {
            // Were the line half of the stride, twice the links would need twice the room.
            let mut dense = Census { stride: self.stride / 2, rows: Vec::new(), ..*self };
            let (kept, _) = dense.kept(scope, &judge, footprints[0], 1)?;
            doubt_unless!(kept > 0.75 * size, "it keeps less of a denser chain, so its line is in doubt");
        }

        let unexplained = self.slowed_without_missing(scope, &judge, footprints[0])?;
        doubt_unless!(unexplained < AGREEMENT * size, "misses of a TLB look like its own");
        // Some sets may have room even so, and the larger footprint says how many at most.
        let most = if is_uneven { (check + check_error).max(size + error) } else { size + error };
        let ways =
            Err(Error::Inconclusive("it has too many lines to watch, and no eviction set was found".into()));
        let [size, low, high] =
            [size, size - error, most + unexplained].map(|bytes| bytes as u64 / self.stride * self.stride);
        Ok(Edge { size, low, high, ways, series: format!("{}.census", self.level.id) })
    }

    /// Learns how hits and misses differ, on a chain that surely fits. Its walks are long, so that few of their
    /// loads are the first in a page. If some loads are mistaken, it takes more of them.
    fn judge(&mut self, scope: &mut Scope, rough: u64) -> Result<Judge> {
        const LEAST_CONTRAST: f64 = 0.25;
        let least_cost = self.level.miss - self.level.hits.latency.mean;
        // Spreading its links gives it the same mix of near and far addresses as a long chain has.
        let chain = Experiment {
            scatter: self.stride as u32,
            ..self.level.spanning(rough.div_ceil(2), 4 * self.stride)
        };
        let chain = Experiment { windows: chain.link_count().min(SAMPLED), ..chain };
        let mut learn = |samples| {
            let [hits, misses] = [Warm::Walked, Warm::Cold]
                .map(|warm| self.delays(scope, Experiment { warm, ..chain }, samples));
            Ok::<_, Error>(Judge::new(&hits?, &misses?, least_cost).over(chain.link_count() as usize))
        };
        let first = learn(2)?;
        doubt_unless!(first.contrast() > LEAST_CONTRAST, "its misses take too nearly as long as its hits");
        if first.contrast() > CLEAR { Ok(first) } else { learn(MAIN_SAMPLES) }
    }

    /// The bytes that stay of a chain that is read by rising address, and their error.
    fn kept(&mut self, scope: &mut Scope, judge: &Judge, footprint: f64, samples: u32) -> Result<(f64, f64)> {
        let chain = Experiment {
            warm: Warm::Filled,
            windows: self.loads,
            ..self.level.spanning(footprint as u64, self.stride)
        };
        let Share { value, error } = judge.hit_share(&self.delays(scope, chain, samples)?);
        self.rows.push([1.0, value, error].map(|share| (share * footprint).round()));
        Ok((value * footprint, error * footprint))
    }

    /// The bytes that would seem lost from a chain that surely fits, since it has few links, but that
    /// spans as many pages.
    fn slowed_without_missing(&mut self, scope: &mut Scope, judge: &Judge, footprint: f64) -> Result<f64> {
        let sparse = self.level.spanning(footprint as u64, WALK_SHARE * self.stride);
        let chain =
            Experiment { warm: Warm::Filled, windows: self.loads, scatter: self.stride as u32, ..sparse };
        Ok((1.0 - judge.hit_share(&self.delays(scope, chain, 2)?).value) * footprint)
    }

    /// What the loads of random walks through `chain` take, beyond hits on the same walks.
    fn delays(&mut self, scope: &mut Scope, chain: Experiment, samples: u32) -> Result<Vec<f64>> {
        doubt_unless!(
            chain.footprint <= self.level.reach(scope),
            "there is too little memory to overfill it"
        );
        let mut delays = Vec::new();
        while delays.len() < (samples * scope.effort * SAMPLED) as usize {
            self.walks += 1;
            let walk = Experiment { order: Order::Random, seed: self.walks, loads: 1, ..chain };
            let timed = scope.backend.run(walk)?.cycles;
            let hits = scope.backend.run(Experiment { warm: Warm::Walked, ..walk })?.cycles;
            delays.extend(timed.iter().zip(hits).map(|(timed, hit)| timed - hit));
        }
        Ok(delays)
    }
}
