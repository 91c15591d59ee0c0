//! How far do the TLBs reach, in what pages, and what does a miss cost?
//!
//! A chain of few links stays in L2 however far it spans. Lengthening it leaves its first links
//! where they were, so any change in their latency is the cost of translating their addresses.

mod count;
mod ruler;
mod step;

use self::ruler::Ruler;
use super::Scope;
use crate::catalogue::{self, Id};
use crate::error::doubt_unless;
use crate::experiment::{List, Load, MAX_ADDRESSES, REPEATED_SPAN, Region};
use crate::report::{Answer, Fact, Series, Unit};
use crate::units::{Bytes, GIB, KIB};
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
/// The least cost of a miss that can be told from noise, in cycles.
const NOTICEABLE: f64 = 4.0;
/// SMs that the cost of a miss is the median of.
const SMS: usize = 33;

/// A level that showed.
struct Tlb {
    page: u64,
    entries: u64,
    /// The most pages of a chain that was seen to miss it on every load, and no later level.
    overflowed_by: u64,
}

/// The page, the reach and the cost of a miss of the TLB at this level, from 1.
fn facts_of(level: u32) -> [Id; 3] {
    use catalogue::dram::{
        LATER_TLB_MISS_COST, LATER_TLB_PAGE, LATER_TLB_REACH, SECOND_TLB_REACH, TLB_MISS_COST, TLB_PAGE,
        TLB_REACH,
    };
    match level {
        1 => [TLB_PAGE, TLB_REACH, TLB_MISS_COST].map(Id::from),
        2 => {
            [LATER_TLB_PAGE.member(&[&level]), SECOND_TLB_REACH.into(), LATER_TLB_MISS_COST.member(&[&level])]
        }
        _ => [LATER_TLB_PAGE, LATER_TLB_REACH, LATER_TLB_MISS_COST].map(|family| family.member(&[&level])),
    }
}

/// The memory to span, and why it is not the repeated block if it is not.
fn region(scope: &mut Scope) -> Result<(Region, u64, Option<Error>)> {
    let list = List { timed: vec![0], ..List::new(Region::Repeated, Load::Cg, scope.backend.sms()[0]) };
    match scope.backend.run_list(list) {
        Ok(_) => Ok((Region::Repeated, REPEATED_SPAN, None)),
        Err(lack @ Error::Unsupported(_)) => Ok((Region::Pool, scope.backend.limits().pool(), Some(lack))),
        Err(error) => Err(error),
    }
}

/// Records each level that shows, and how far beyond them none does.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (size, line) = scope.size_and_line(catalogue::l2::CACHE)?;
    let jitter = super::l2::level(scope)?.hits.jitter;
    doubt_unless!(
        size / line / 8 >= 8 * FEWEST_LINKS,
        "L2 has too few lines to hold a chain over many pages"
    );
    let most_links: u64 = 1 << (size / line / 8).min(MOST_LINKS).ilog2();
    // Nothing else is held meanwhile.
    scope.backend.release()?;
    let (region, span, lack) = region(scope)?;
    let (sm, longest, least_page) =
        (scope.backend.sms()[0], span.min(most_links * STRIDES.end()), *STRIDES.start());
    let mut ruler =
        Ruler { region, longest, sm, line, jitter, timed: FEWEST_LINKS, least_page, known_cost: 0.0 };

    // Whatever a chain of up to `explained` links pays is known.
    let (mut curve, mut levels, mut explained, mut links) = (Vec::new(), 0, FEWEST_LINKS, 2 * FEWEST_LINKS);
    // Once links share pages, more of them touch no more pages.
    while links <= most_links.min(longest / ruler.least_page) {
        let stride = (longest / links).min(*STRIDES.end());
        let excess = ruler.excess(scope, stride, links)?;
        curve.push([links as f64, ruler.known_cost + excess, stride as f64]);
        if excess > NOTICEABLE {
            let Some(level) = level(scope, &ruler, stride, links, excess)? else {
                let unclear = format!("loads slow down at {links} pages, but not as one TLB would make them");
                let [_, reach, _] = facts_of(levels + 1);
                scope.run.record(reach, Fact::unknown(unclear));
                break;
            };
            levels += 1;
            let known_cost = ruler.known_cost + record(scope, ruler, levels, &level)?;
            links = level.overflowed_by;
            ruler = Ruler { timed: links, least_page: level.page, known_cost, ..ruler };
        }
        (explained, links) = (links, (links + 1).next_power_of_two());
    }
    let columns = [("pages", Unit::None), ("excess", Unit::Cycles), ("stride", Unit::Bytes)];
    let title = "TLB: what a load takes beyond an L2 hit, by pages touched";
    scope.run.add_series(CURVE, Series::new(title, columns, curve));

    let span = (explained * ruler.least_page).min(longest);
    scope.run.record(catalogue::dram::NEXT_REACH, Answer::exact(span).from_series(CURVE));
    if let Some(lack) = lack.filter(|_| levels < 2) {
        facts_of(2).into_iter().for_each(|fact| scope.run.record(fact, lack.clone()));
    }
    doubt_unless!(levels > 0, "no TLB shows a clean step within {}", Bytes(longest));
    Ok(())
}

/// The level that `links` at `stride` overflow, for a mean `excess`, and that half as many do not.
fn level(scope: &mut Scope, ruler: &Ruler, stride: u64, links: u64, excess: f64) -> Result<Option<Tlb>> {
    // The step's own checks take chains of up to four times the entries.
    if 4 * links > MAX_ADDRESSES as u64 {
        return ruler.level_by_count(scope, stride, links);
    }
    if let Some(level) = ruler.level_by_step(scope, stride, links, excess)? {
        return Ok(Some(level));
    }
    let Some(level @ Tlb { page, entries, .. }) = ruler.level_by_count(scope, stride, links)? else { return Ok(None) };
    // If it has a step after all, then those checks found a second level close behind, which a count would miss.
    let step = Ruler { timed: entries, ..*ruler }.excess(scope, page, entries + 1)?;
    Ok((step < ruler.noise()).then_some(level))
}

/// Records the level with this number, and returns the cost of a miss from the ruler's own SM.
fn record(scope: &mut Scope, ruler: Ruler, number: u32, &Tlb { page, entries, .. }: &Tlb) -> Result<f64> {
    /// Links that give the cost to well within a cycle.
    const ENOUGH: u64 = 64;
    let [page_id, reach_id, cost_id] = facts_of(number);
    scope.run.record(page_id, Answer::exact(page).from_series(CURVE));
    scope.run.record(reach_id, Answer::exact(page * entries).from_series(CURVE));
    let timed = entries.min(ENOUGH).max(ruler.timed);
    let cost_from = |scope: &mut Scope, sm| Ruler { sm, timed, ..ruler }.excess(scope, page, entries + entries.div_ceil(2));
    let (costs, cost) = scope.median_over_sms(&cost_id, SMS, cost_from)?;
    // A difference of two long latencies is good to no better than a cycle.
    scope.run.record(cost_id, cost.between(costs.min - 1.0, costs.max + 1.0));
    cost_from(scope, ruler.sm)
}
