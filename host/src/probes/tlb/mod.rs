//! How far do the TLBs reach, in what pages, and what does a miss cost?
//!
//! A chain of few links stays in L2 however far it spans. Lengthening it leaves its first links
//! where they were, so any change in their latency is the cost of translating their addresses.

mod count;
mod ruler;
mod step;

use self::ruler::Ruler;
use super::Scope;
use super::scope::by_sm;
use crate::analysis::{Stats, groups};
use crate::catalogue::{self, Id};
use crate::error::doubt_unless;
use crate::experiment::{Experiment, List, Load, MAX_ADDRESSES, REPEATED_SPAN, Region};
use crate::report::{Answer, Fact, Series, Unit};
use crate::units::{Bytes, GIB, KIB, MIB};
use crate::{Error, Result};

/// The main facts of [`probe`].
pub const FACTS: &[&catalogue::Declaration] = {
    use catalogue::dram::*;
    &[TLB_PAGE, TLB_REACH, TLB_MISS_COST]
};

const CURVE: &str = "tlb.entries";
/// The most links in a chain. A TLB can be seen if it has up to two thirds as many entries.
const MOST_LINKS: u64 = 4096;
/// The fewest entries that a TLB can have and be seen.
const FEWEST_LINKS: u64 = 4;
const STRIDES: std::ops::RangeInclusive<u64> = 4 * KIB..=2 * GIB;
/// The largest page that any TLB is known to have.
const LARGEST_PAGE: u64 = 32 * MIB;
/// The least cost of a miss that can be told from noise, in cycles.
const NOTICEABLE: f64 = 4.0;
/// SMs that the cost of a miss is the median of.
const SMS: usize = 13;

/// A level that showed.
#[derive(Clone, Copy)]
struct Tlb {
    page: u64,
    entries: u64,
    /// The most pages of a chain that was seen to miss it on every load, and no later level.
    overflowed_by: u64,
}

/// The page, the reach and the cost of a miss of the TLB at this level, from 1.
fn facts_of(level: usize) -> [Id; 3] {
    use catalogue::dram::{
        LATER_TLB_MISS_COST, LATER_TLB_PAGE, LATER_TLB_REACH, TLB_MISS_COST, TLB_PAGE, TLB_REACH,
    };
    match level {
        1 => [TLB_PAGE, TLB_REACH, TLB_MISS_COST].map(Id::from),
        _ => [LATER_TLB_PAGE, LATER_TLB_REACH, LATER_TLB_MISS_COST].map(|family| family.member(&[&level])),
    }
}

/// A ruler that knows of no level, the most links that L2 can hold for it, and why it spans only the pool if it does.
fn first_ruler(scope: &mut Scope) -> Result<(Ruler, u64, Option<Error>)> {
    let size = scope.l2_bound(catalogue::l2::SIZE_PER_SM)?;
    let line = scope.known_size(catalogue::l2::LINE).unwrap_or(Experiment::default().stride);
    let jitter = super::l2::level(scope)?.hits.jitter;
    doubt_unless!(
        size / line / 8 >= 8 * FEWEST_LINKS,
        "L2 has too few lines to hold a chain over many pages"
    );
    let most_links: u64 = 1 << (size / line / 8).min(MOST_LINKS).ilog2();

    // Nothing else is held meanwhile.
    scope.backend.release()?;
    let sm = scope.backend.sms()[0];
    let (region, span, lack) =
        match scope.backend.run_list(List { timed: vec![0], ..List::new(Region::Repeated, Load::Cg, sm) }) {
            Ok(_) => (Region::Repeated, REPEATED_SPAN, None),
            Err(lack @ Error::Unsupported(_)) => (Region::Pool, scope.backend.limits().pool(), Some(lack)),
            Err(error) => return Err(error),
        };
    let (longest, least_page) = (span.min(most_links * STRIDES.end()), *STRIDES.start());
    Ok((
        Ruler { region, longest, sm, line, jitter, timed: FEWEST_LINKS, least_page, known_cost: 0.0 },
        most_links,
        lack,
    ))
}

/// Records each level that shows, and how far beyond them none does.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (mut ruler, most_links, lack) = first_ruler(scope)?;
    // Whatever a chain of up to `explained` links pays is known.
    let (mut explained, mut links, mut widest) = (FEWEST_LINKS, 2 * FEWEST_LINKS, *STRIDES.end());
    let (mut curve, mut steps, mut levels) = (Vec::new(), Vec::new(), 0);
    // Once links share pages, more of them touch no more pages.
    while links <= most_links.min(ruler.longest / ruler.least_page) {
        let stride = (ruler.longest / links).min(widest);
        let excess = ruler.excess(scope, stride, links)?;
        curve.push([links as f64, ruler.known_cost + excess, stride as f64]);
        if excess > NOTICEABLE {
            match level(scope, &ruler, stride, links, excess)? {
                Some(level) => {
                    levels += 1;
                    steps.extend(around_reach(scope, &ruler, level)?);
                    let known_cost = ruler.known_cost + record(scope, ruler, levels, level)?;
                    links = level.overflowed_by;
                    ruler = Ruler { timed: links, least_page: level.page, known_cost, ..ruler };
                }
                // A wide stride may crowd the links into a few sets of some level, long before it is full.
                None if stride > LARGEST_PAGE => {
                    widest = (stride / 4).max(LARGEST_PAGE);
                    curve.pop();
                    continue;
                }
                None => {
                    let [_, reach, _] = facts_of(levels + 1);
                    let doubt = format!(
                        "loads slow down at {links} pages, but with no clean step, and no count of entries holds"
                    );
                    scope.run.record(reach, Fact::unknown(doubt));
                    break;
                }
            }
        }
        (explained, links) = (links, (links + 1).next_power_of_two());
    }
    let title = |by| format!("TLB: what a load takes beyond an L2 hit, by {by}");
    let columns = [("pages", Unit::None), ("excess", Unit::Cycles), ("stride", Unit::Bytes)];
    scope.run.add_series(CURVE, Series::new(title("pages touched"), columns, curve));
    if levels > 0 {
        steps.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let columns = [("footprint", Unit::Bytes), ("excess", Unit::Cycles)];
        scope.run.add_series("tlb.sweep", Series::new(title("footprint"), columns, steps));
    }

    let span = (explained * ruler.least_page).min(ruler.longest);
    scope.run.record(catalogue::dram::NEXT_REACH, Answer::exact(span).from_series(CURVE));
    if let Some(lack) = lack.filter(|_| levels < 2) {
        facts_of(2).into_iter().for_each(|fact| scope.run.record(fact, lack.clone()));
    }
    doubt_unless!(levels > 0, "no TLB shows a clean step within {}", Bytes(ruler.longest));
    Ok(())
}

/// The level that `links` at `stride` overflow, for a mean `excess`, and that half as many do not.
fn level(scope: &mut Scope, ruler: &Ruler, stride: u64, links: u64, excess: f64) -> Result<Option<Tlb>> {
    let counted = ruler.level_by_count(scope, stride, links)?;
    // The step's own checks take chains of up to four times the entries.
    if 4 * links > MAX_ADDRESSES as u64 {
        return Ok(counted);
    }
    // Where there is a step, those checks are better: they notice a second level that is close behind.
    if let Some(Tlb { page, entries, .. }) = counted
        && (Ruler { timed: entries, ..*ruler }).excess(scope, page, entries + 1)? < NOTICEABLE
    {
        return Ok(counted);
    }
    ruler.level_by_step(scope, stride, links, excess)
}

/// The memory that chains span on both sides of a level's reach, and what translation then costs.
fn around_reach(scope: &mut Scope, ruler: &Ruler, Tlb { page, entries, .. }: Tlb) -> Result<Vec<[f64; 2]>> {
    // Where a TLB has sets, they overflow one by one just past its reach.
    let lengths = [8, 16, 17, 18, 24].map(|sixteenths| (entries * sixteenths).div_ceil(16).max(ruler.timed));
    let row = |links: u64| Ok([(links * page) as f64, ruler.known_cost + ruler.excess(scope, page, links)?]);
    lengths.into_iter().map(row).collect()
}

/// Records the level with this number, and returns the cost of a miss from the ruler's own SM.
fn record(scope: &mut Scope, ruler: Ruler, number: usize, Tlb { page, entries, .. }: Tlb) -> Result<f64> {
    /// Links that give the cost to well within a cycle.
    const ENOUGH: u64 = 64;
    let [page_id, reach_id, cost_id] = facts_of(number);
    scope.run.record(page_id, Answer::exact(page).from_series(CURVE));
    scope.run.record(reach_id, Answer::exact(page * entries).from_series(CURVE));

    let timed = entries.min(ENOUGH).max(ruler.timed);
    let costs = scope.on_some_sms(cost_id.as_ref(), SMS, |scope, sm| {
        Ruler { sm, timed, ..ruler }.excess(scope, page, entries + entries.div_ceil(2))
    })?;
    // What serves the misses may be on one side of the chip. A median over both sides would then be that of
    // whichever has more SMs.
    let is_apart = |limit: &f64| costs.iter().all(|cost| (cost - limit).abs() > NOTICEABLE);
    let limit = groups::divide(&costs).filter(is_apart).unwrap_or(f64::INFINITY);
    let (near, far): (Vec<f64>, Vec<f64>) = costs.iter().partition(|&&cost| cost < limit);
    let evidence = by_sm(&cost_id);
    for (id, costs) in [(cost_id, near), (catalogue::dram::TLB_FAR_MISS_COST.member(&[&number]), far)] {
        let Some(costs) = Stats::of(&costs) else { continue };
        // A difference of two long latencies is good to no better than a cycle.
        let cost = Answer::sampled(costs, scope.center).between(costs.min - 1.0, costs.max + 1.0);
        scope.run.record(id, cost.from_series(&evidence));
    }
    Ok(costs[0])
}
