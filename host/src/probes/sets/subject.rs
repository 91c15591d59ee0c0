//! A cache whose sets are searched for, and the test of whether some lines fit in it together.

use std::collections::HashMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use crate::Result;
use crate::analysis::{Hits, Laps};
use crate::error::doubt_unless;
use crate::experiment::{Flood, List, Load, Region};
use crate::probes::Scope;

/// Orders in a quick test, which nearly any lines that fit pass.
const QUICK_ORDERS: usize = 6;
/// Orders and laps in a long one. That lets any policy push out the lines that the set held before.
const LONG: (usize, u32) = (32, 4);
/// A load is surely a miss if it is slower than a hit by this many margins.
const SURE_MARGINS: f64 = 2.0;

/// Addresses this far apart are in different lines of any cache.
const LARGEST_LINE: u64 = 1024;

/// Whether some lines can be in the cache together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Once, each was read in turn with no miss. No cache can do that unless it holds them all.
    Fits,
    /// In every order, one of them missed.
    Overflows,
    /// Some loads were neither hits nor misses.
    Unclear,
}

/// A cache, as one kind of load sees it.
pub struct Subject {
    /// The list that all others are variations on.
    pub base: List,
    /// Its line, or a multiple of that.
    pub line: u64,
    /// The lines that it holds in all, if that is known.
    pub lines: Option<u64>,
    /// A load that is slower than a hit at its address by more than this is no hit.
    pub margin: f64,
    /// The least that noise allows it to be.
    pub least_margin: f64,
    /// The SMs that can test at once without disturbing each other. The first is the base's.
    pub sms: Vec<u32>,
    /// For L2, a flood of twice its size. Its lines are too many for a list.
    pub flood: Option<Flood>,
    pub random: Pcg64Mcg,
    /// The time of a hit in a cache of the SM.
    hit: f64,
    /// That at each address so far, in L2.
    hits_in_l2: HashMap<u64, f64>,
}

impl Subject {
    /// Learns what a hit looks like. The `shape` is the size and the line.
    pub fn new(scope: &mut Scope, region: Region, load: Load, shape: Option<(u64, u64)>) -> Result<Self> {
        // Each SM has an L1 of its own.
        const FAN_OUT: usize = 8;
        const LOADS: u32 = 256;
        let sms = scope.some_sms(if region == Region::Pool && load != Load::Atomic { FAN_OUT } else { 1 });
        let base = List::new(region, load, sms[0]);
        let cycles = scope.backend.run_list(List { timed: vec![0], laps: LOADS, ..base.clone() })?;
        let hits = Hits::of(&Laps::new(cycles, 1, 0), f64::MIN, 0.0).expect("no nearer level takes any load");
        let hit = hits.latency.mean;
        let margin = hits.against(f64::INFINITY).ceiling - hit;
        Ok(Self {
            base,
            line: shape.map_or(LARGEST_LINE, |(_, line)| line),
            lines: shape.map(|(size, line)| size / line),
            margin,
            least_margin: margin,
            sms,
            flood: None,
            random: Pcg64Mcg::seed_from_u64(0),
            hit,
            hits_in_l2: HashMap::new(),
        })
    }

    /// Checks that the next level, which is `step` cycles slower, will not pass for this one. The search would
    /// then find the sets of that.
    pub fn before_next_level(self, step: f64) -> Result<Self> {
        doubt_unless!(
            step > (SURE_MARGINS + 1.0) * self.margin,
            "the next level is too nearly as fast to tell single loads apart"
        );
        Ok(self)
    }

    /// Whether it is L2, where some lines are nearer than others.
    pub fn is_l2(&self) -> bool {
        self.base.load == Load::Atomic
    }

    /// A line in the same page as `address`, and in another set unless there is only one.
    pub fn beside(&self, address: u64) -> u64 {
        address ^ self.line
    }

    /// Runs lists, each on the next of the SMs. Returns what each timed load took beyond a hit.
    pub fn delays(
        &mut self,
        scope: &mut Scope,
        lists: impl IntoIterator<Item = List>,
    ) -> Result<Vec<Vec<f64>>> {
        let lists: Vec<List> =
            lists.into_iter().zip(self.sms.iter().cycle()).map(|(list, &sm)| List { sm, ..list }).collect();
        if self.is_l2() {
            let mut new: Vec<u64> = lists.iter().flat_map(|list| list.timed.iter().copied()).collect();
            new.retain(|address| !self.hits_in_l2.contains_key(address));
            new.sort_unstable();
            new.dedup();
            if !new.is_empty() {
                let hits = scope.hits_at(&self.base, new.iter().copied())?;
                self.hits_in_l2.extend(new.into_iter().zip(hits));
            }
        }
        let mut delays = scope.backend.run_lists(&lists)?;
        for (cycles, list) in delays.iter_mut().zip(&lists) {
            for (cycles, address) in cycles.iter_mut().zip(list.timed.iter().cycle()) {
                *cycles -= self.hits_in_l2.get(address).unwrap_or(&self.hit);
            }
        }
        Ok(delays)
    }

    /// Whether the lines of each group fit together.
    pub fn fit(&mut self, scope: &mut Scope, groups: &[Vec<u64>]) -> Result<Vec<Fit>> {
        let mut fits = vec![Fit::Unclear; groups.len()];
        for (orders, laps) in [(QUICK_ORDERS, 1), LONG] {
            let open: Vec<usize> = (0..groups.len()).filter(|&group| fits[group] != Fit::Fits).collect();
            let lists: Vec<List> =
                open.iter().map(|&group| self.shuffled(&groups[group], orders, laps)).collect();
            for (group, delays) in open.into_iter().zip(self.delays(scope, lists)?) {
                let slowest = |order: &[f64]| order.iter().copied().fold(f64::MIN, f64::max);
                let best = delays.chunks_exact(groups[group].len()).map(slowest).fold(f64::MAX, f64::min);
                fits[group] = match best / self.margin {
                    ..=1.0 => Fit::Fits,
                    SURE_MARGINS.. => Fit::Overflows,
                    _ => Fit::Unclear,
                };
            }
        }
        Ok(fits)
    }

    /// Reads `lines` in one random order after another. In a fixed order, pseudo-LRU can keep a line
    /// that nobody reads for ever.
    fn shuffled(&mut self, lines: &[u64], orders: usize, laps: u32) -> List {
        let mut timed = lines.repeat(orders);
        timed.chunks_exact_mut(lines.len()).for_each(|order| order.shuffle(&mut self.random));
        List { timed, laps, ..self.base.clone() }
    }
}
