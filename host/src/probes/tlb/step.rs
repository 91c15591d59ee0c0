//! A TLB with one set, from the length at which a chain's mean latency steps up. Means can show a miss that
//! costs less than the noise in a single load.

use super::ruler::Ruler;
use super::{NOTICEABLE, STRIDES, Tlb};
use crate::analysis::{Stats, search};
use crate::probes::Scope;
use crate::report::{Series, Unit};
use crate::{Error, Result};

/// A rise of more than this many cycles is not noise, but a level too faint to measure.
const FAINT: f64 = 1.5;
/// One level costs the same at every stride, to within this many cycles.
const UNEVEN: f64 = 2.0;
/// The share of links that pay may be this far from a half, and still be neither all nor none.
const HALVED_ERROR: f64 = 0.2;

impl Ruler {
    /// The level that `links` at `stride` overflow, and half as many do not, if one link too many makes
    /// every link miss.
    pub fn level_by_step(
        &self,
        scope: &mut Scope,
        mut stride: u64,
        links: u64,
        cost: f64,
    ) -> Result<Option<Tlb>> {
        let widest = stride;
        let fits = |links: &[u64]| Ok(vec![self.excess(scope, stride, links[0])? < cost / 2.0]);
        let entries = search::last_passing::<Error>((links / 2, links), 1, 1, fits)?;
        // Below the page, links share entries. The timed links alone may then fit a nearer level, so
        // from here on the shorter chain is one that nearly fills this level.
        while stride > self.least_page && self.rise(scope, stride / 2, entries, entries + 1)? > cost / 2.0 {
            stride /= 2;
        }
        // If that still leaves a rise, a level of smaller pages overflows at this length too.
        if stride > self.least_page && self.rise(scope, stride / 2, entries, entries + 1)? > UNEVEN {
            return Ok(None);
        }
        // With the first links already slower, two levels overflow between these lengths.
        if 2 * entries * stride > self.longest || self.excess(scope, widest, entries)? > FAINT {
            return Ok(None);
        }
        let all = Self { timed: entries, ..*self };
        let strides = (1..=7)
            .map(|pages| pages * stride)
            .filter(|stride| 2 * entries * stride <= self.longest && STRIDES.contains(stride));
        let cost_at = |stride| Ok([stride as f64, all.excess(scope, stride, 2 * entries)?]);
        let costs = strides.map(cost_at).collect::<Result<Vec<_>>>()?;
        let by_stride = Stats::of(&costs.iter().map(|[_, cost]| *cost).collect::<Vec<_>>())
            .expect("the page is a stride");
        let miss_cost = by_stride.median;
        let title = format!("TLB: the cost of overflowing {entries} entries, by stride");
        scope.run.add_series(
            "tlb.strides",
            Series::new(title, [("stride", Unit::Bytes), ("cost", Unit::Cycles)], costs),
        );
        // At half the page, just every other link pays. Were they only sharing a set, all would.
        let halved = self.rise(scope, stride / 2, 2 * entries - 2, 4 * entries)?;
        // If one link too many costs less than that, a second level overflows soon after.
        let step = self.rise(scope, widest, entries, entries + 1)?;
        // If links a page apart cost less than distant ones, those overflow a level of larger pages too.
        let behaves = by_stride.max.max(step) - by_stride.min <= UNEVEN
            && [cost, miss_cost].iter().all(|whole| (whole - step).abs() <= NOTICEABLE)
            && (halved / cost - 0.5).abs() < HALVED_ERROR;
        Ok(behaves.then_some(Tlb { page: stride, entries, overflowed_by: links }))
    }
}
