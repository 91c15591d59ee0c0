//! How far do the TLBs reach, in what pages, and what does a miss cost?
//!
//! A chain of few links stays in L2 however far it spans. Its first link is the first in its page,
//! so on every lap that link alone shows whether the page's translation survived the lap.

use super::Scope;
use crate::analysis::search;
use crate::error::settled;
use crate::experiment::{Experiment, Load};
use crate::report::{Fact, Series, Unit};
use crate::units::{Bytes, GIB, KIB};
use crate::{Error, Result};

const CURVE: &str = "tlb.span";
/// The most links in a chain, and so the most entries that a TLB can have and be seen.
const MOST_LINKS: u64 = 4096;
const LONGEST_SPAN: u64 = 256 * GIB;

/// Times the first link of chains that stay in L2.
struct Ruler {
    line: u64,
    /// What DRAM adds to a load.
    dram: f64,
    /// The least difference in cycles that is not noise.
    noticeable: f64,
}

impl Ruler {
    fn chain(&self, stride: u64, links: u64) -> Experiment {
        // Scattering spreads the links over L2's sets, and puts the first where it is for any length.
        Experiment {
            load: Load::Cg,
            stride,
            footprint: stride * links,
            scatter: self.line as u32,
            ..Experiment::default()
        }
    }

    /// What the other links add to the first one's latency.
    fn excess(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<f64> {
        let laps = (MOST_LINKS / links).clamp(5, 31) as u32 * scope.effort;
        let alone = scope.laps(self.chain(stride, 1), 63)?.latency(0);
        Ok(scope.laps(self.chain(stride, links), laps)?.latency(0) - alone)
    }

    /// Whether an excess is just what losing the line from L2 would give.
    fn left_l2(&self, excess: f64, before: f64) -> bool {
        (excess - before - self.dram).abs() < self.noticeable.max(self.dram / 20.0)
    }

    /// The page and the entries of the level that first overflows at `span`, taking the excess from
    /// `before` to `after`.
    fn level(
        &self,
        scope: &mut Scope,
        (span, links): (u64, u64),
        (before, after): (f64, f64),
    ) -> Result<(u64, u64, f64)> {
        let missed = before.midpoint(after);
        // Up to the page, a longer stride still touches every page. At twice the page, half of them fit.
        let mut page = span / links;
        while page < span / 2 && self.excess(scope, 2 * page, span / page / 2)? > missed {
            page *= 2;
        }
        settled!(page > span / links, "it has more entries than a chain that stays in L2 has links");
        let pages = span / page;
        let fits = |links: &[u64]| Ok(vec![self.excess(scope, page, links[0])? < missed]);
        let entries = search::last_passing::<Error>((pages / 2, pages), 1, 1, fits)?;
        let cost = self.excess(scope, page, entries + 1)? - self.excess(scope, page, entries)?;
        settled!(
            (cost - (after - before)).abs() < self.noticeable.max(cost / 4.0),
            "no one page more tips it over"
        );
        Ok((page, entries, cost))
    }
}

/// Records each level that shows, and how far beyond them none does.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (size, line) = (scope.known_size("l2.size_per_sm")?, scope.known_size("l2.line")?);
    let mut ruler =
        Ruler { line, dram: scope.known("dram.latency")? - scope.known("l2.latency")?, noticeable: 0.0 };
    ruler.noticeable = (4.0 * scope.laps(ruler.chain(line, 1), 255)?.jitter()).max(5.0);
    let most_links = 1 << (size / line / 8).min(MOST_LINKS).ilog2();
    let longest =
        scope.backend.limits().memory.unwrap_or(u64::MAX).min(LONGEST_SPAN).min(most_links * 2 * GIB);

    // The longest goes first, so that memory is allocated once.
    let mut curve = Vec::new();
    for span in (14..=longest.ilog2()).rev().map(|power| 1 << power) {
        let links = most_links.min(span / (2 * KIB));
        curve.insert(0, (span, links, ruler.excess(scope, span / links, links)?));
    }
    let rows = curve.iter().map(|&(span, _, excess)| [span as f64, excess]);
    let title = "TLB: what a page's first load takes beyond an L2 hit";
    scope.run.add_series(CURVE, Series::new(title, [("span", Unit::Bytes), ("excess", Unit::Cycles)], rows));

    let (mut levels, mut before) = (0, 0.0);
    for (point, &(span, links, excess)) in curve.iter().enumerate() {
        let lasts = curve[point..].iter().all(|&(.., later)| later > before + ruler.noticeable);
        if lasts && !ruler.left_l2(excess, before) {
            levels += 1;
            let level = ruler.level(scope, (span, links), (before, excess));
            let fact = |fact: &dyn Fn((u64, u64, f64)) -> Fact| {
                level.clone().map(|level| fact(level).from_series(CURVE))
            };
            let noise = ruler.noticeable / 2.0;
            for (name, fact) in [
                ("page", fact(&|(page, ..)| Fact::exact(page, Unit::Bytes))),
                ("reach", fact(&|(page, entries, _)| Fact::exact(page * entries, Unit::Bytes))),
                (
                    "miss_cost",
                    fact(&|(.., cost)| {
                        Fact::measured(cost, Unit::Cycles).between(cost - noise, cost + noise)
                    }),
                ),
            ] {
                scope.run.add_fact(format!("tlb.l{levels}.{name}"), fact);
            }
            before = excess;
        }
    }
    let searched = curve.last().map_or(0, |&(span, ..)| span);
    scope.run.add_fact("tlb.next_reach_at_least", Fact::exact(searched, Unit::Bytes).from_series(CURVE));
    settled!(levels > 0, "no TLB miss shows within {}", Bytes(searched));
    Ok(())
}
