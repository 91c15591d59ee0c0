//! A TLB with many sets, from which single loads hit.
//!
//! Its sets overflow one after another, so there is no step. But overfill it, and read the pages back in
//! the opposite order: each entry is then hit once before a miss can evict it, whatever the hash.

use super::ruler::Ruler;
use super::{MOST_LINKS, Tlb};
use crate::Result;
use crate::analysis::{Laps, median};
use crate::catalogue::l2;
use crate::experiment::List;
use crate::probes::Scope;
use crate::report::{Series, Unit};

/// Laps after the first. A load counts as its fastest, since a disturbance only slows it.
const LAPS: u32 = 2;
/// The least and the most pages that each distance is tried in.
const PAGES_TRIED: (usize, usize) = (3, 15);
/// The first links of a chain, which those pages are looked for among.
const LINKS_SEARCHED: usize = 512;
/// Within a chain, a level's cost is the same to within this share of it, or this many cycles.
const EVEN: (f64, f64) = (0.05, 4.0);
/// The hits must be the pages that were read last, up to this share. That rules out random replacement,
/// under which misses would evict entries before they are counted.
const NEWEST_KEPT: f64 = 0.9;
/// With fewer ways of L2 than the first, links often evict each other, and with fewer than the second they
/// sometimes do. Those misses would be counted too.
const L2_WAYS: (u64, u64) = (3, 8);
/// The most rows of the series.
const ROWS: usize = 128;

fn has_fewer_ways(scope: &Scope, ways: u64) -> bool {
    scope.known_size(l2::WAYS).is_ok_and(|own| own < ways)
}

impl Ruler {
    /// The level that `links` at `stride` overflow, if its misses show in single loads.
    pub fn level_by_count(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<Option<Tlb>> {
        if has_fewer_ways(scope, L2_WAYS.0) {
            return Ok(None);
        }
        let Some((page, cost)) = self.page(scope, stride, links)? else { return Ok(None) };
        // While some sets have room, chains of two lengths count different numbers.
        let (mut pages, mut longest, mut last) = (links, 0, None);
        for _ in 0..MOST_LINKS.ilog2() {
            if pages > MOST_LINKS || pages * page > self.longest {
                break;
            }
            let Some(entries) = self.entries(scope, page, pages, cost)? else { break };
            longest = longest.max(pages);
            if last.replace(entries) == Some(entries) {
                return Ok(Some(Tlb { page, entries, overflowed_by: longest }));
            }
            // The pages that a nearer level holds never reach this one, so they do not help to overfill it.
            let extra = (entries / 2).max(self.timed);
            pages = entries + if 2 * pages > 2 * entries + 3 * extra { extra } else { 2 * extra };
        }
        Ok(None)
    }

    /// What each timed load takes beyond a hit at its address and the misses of the known levels.
    fn delays(&self, scope: &mut Scope, timed: Vec<u64>, touched: Vec<u64>) -> Result<Vec<f64>> {
        let (count, hits) = (timed.len(), scope.hits_at(&self.list(), timed.iter().copied())?);
        let mut cycles = scope.backend.run_list(List { timed, touched, laps: LAPS + 1, ..self.list() })?;
        let fastest = Laps::new(cycles.split_off(count), count, 0).fastest();
        Ok(fastest.iter().zip(hits).map(|(load, hit)| load - hit - self.known_cost).collect())
    }

    /// The page, and roughly the cost of a miss. Links that miss stop doing so if another address of their
    /// page is read just before, so the page is the least distance at which that does not help.
    fn page(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<Option<(u64, f64)>> {
        let chain = self.links(stride, links);
        let (first, rest) = chain.split_at(chain.len().min(LINKS_SEARCHED));
        let delays = self.delays(scope, first.to_vec(), rest.to_vec())?;
        // Of two links side by side only one is taken, so that the widest distance leads to a link that is not.
        let is_miss = |&link: &usize| delays[link] > 2.0 * self.noise();
        let tried: Vec<usize> = (0..first.len()).step_by(2).filter(is_miss).take(PAGES_TRIED.1).collect();
        if tried.len() < PAGES_TRIED.0 {
            return Ok(None);
        }
        let cost = median(&tried.iter().map(|&link| delays[link]).collect::<Vec<_>>());
        let others: Vec<u64> =
            (0..chain.len()).filter(|link| !tried.contains(link)).map(|link| chain[link]).collect();
        let mut distance = self.least_page;
        while distance <= stride {
            let timed = tried.iter().flat_map(|&link| [chain[link] ^ distance, chain[link]]).collect();
            let delays = self.delays(scope, timed, others.clone())?;
            match median(&delays.into_iter().skip(1).step_by(2).collect::<Vec<_>>()) {
                delay if delay > cost - self.noise() => return Ok(Some((distance, cost))),
                // A part of the cost means that two levels overflow here, with pages of two sizes.
                delay if delay > self.noise() => break,
                _ => distance *= 2,
            }
        }
        Ok(None)
    }

    /// The hits among so many pages that are read back, if the loads are plainly hits and misses of one level.
    fn entries(&self, scope: &mut Scope, page: u64, pages: u64, cost: f64) -> Result<Option<u64>> {
        let forward = self.links(page, pages);
        let delays = self.delays(scope, forward.iter().rev().copied().collect(), forward)?;
        let run = delays.len().div_ceil(ROWS);
        let rows = (0..).step_by(run).zip(delays.chunks(run)).map(|(first, run)| [first.into(), median(run)]);
        let title = format!("TLB: what a load takes beyond a hit, reading {pages} pages back from the last");
        let columns = [("pages back", Unit::None), ("excess", Unit::Cycles)];
        scope.run.add_series("tlb.read_back", Series::new(title, columns, rows));

        // At a wider stride a second level may have added to the cost, so these misses have their say.
        let slow = Vec::from_iter(delays.iter().copied().filter(|&delay| delay >= cost / 2.0));
        let cost = if slow.is_empty() { cost } else { cost.min(median(&slow)) };
        let is_hit = |delay: &&f64| **delay < cost / 2.0;
        let (hits, misses): (Vec<f64>, Vec<f64>) = delays.iter().partition(is_hit);
        let newest_kept = delays[..hits.len()].iter().filter(is_hit).count();
        // With another level's edge among them, the hits or the misses would get slower on the way. The
        // first hits are those of the known levels, and count for nothing.
        let is_even = |delays: &[f64]| {
            let eighth = delays.len().div_ceil(8);
            delays.is_empty()
                || (median(&delays[..eighth]) - median(&delays[delays.len() - eighth..])).abs()
                    <= (EVEN.0 * cost).max(EVEN.1)
        };
        let is_one_level = is_even(&hits[(self.timed as usize).min(hits.len())..]) && is_even(&misses);
        let is_clear =
            !hits.is_empty() && newest_kept as f64 >= NEWEST_KEPT * hits.len() as f64 && is_one_level;
        // A miss of L2 can fall anywhere, but one of the TLB only near the end of its entries.
        let may_be_l2 = has_fewer_ways(scope, L2_WAYS.1)
            && !delays[..hits.len() * 7 / 8].iter().all(|delay| is_hit(&delay));
        Ok((is_clear && !may_be_l2).then_some(hits.len() as u64))
    }
}
