//! SMs that are far slower than the others of their own card, which a median over SMs hides.

use super::entry::shared;
use crate::analysis::median;
use crate::catalogue::{self, topics};
use crate::report::{Column, Run, Series, Unit};

/// How many percent above its card's median an SM's latency may be, beyond the tolerance. Where an SM
/// sits on the chip moves it: on a healthy H100 by up to 8% for L2, and 17% for the constant L1.5.
pub const ALLOWANCE: f64 = 45.0;
/// It must also be this many cycles above. Some series are of small differences, which vary by more percent.
const LEAST_EXCESS: f64 = 40.0;

/// An SM that is beyond the [`ALLOWANCE`].
#[derive(Clone, Copy, Debug)]
pub struct SlowSm {
    /// The fact that is the median over SMs.
    pub fact: &'static str,
    /// The column of that fact's series in which the SM stands out most.
    pub measure: &'static str,
    pub sm: u32,
    pub cycles: f64,
    pub median: f64,
}

impl SlowSm {
    /// How many percent it is above the median.
    pub fn excess(&self) -> f64 {
        100.0 * (self.cycles / self.median - 1.0)
    }
}

/// Those of a run. The series `ID_by_sm` has the SMs' ids, and then their figures.
pub fn find(run: &Run) -> Vec<SlowSm> {
    let by_sm = run.series.iter().filter_map(|(id, series)| Some((id.strip_suffix("_by_sm")?, series)));
    // A TLB's misses can cost a whole side of a healthy chip 70% more than the other.
    let is_even = |(fact, _): &(&str, _)| catalogue::find(fact).is_none_or(|fact| fact.topic != topics::TLB);
    by_sm.filter(is_even).flat_map(|(fact, series)| in_series(fact, series)).collect()
}

fn in_series(fact: &str, series: &Series) -> Vec<SlowSm> {
    let Some(sms) = series.numbers("sm").filter(|sms| !sms.is_empty()) else { return Vec::new() };
    let mut slow = Vec::new();
    for column @ Column { name, .. } in series.columns.iter().filter(|column| column.unit == Unit::Cycles) {
        let Some(times) = column.numbers().filter(|times| !times.is_empty()) else { continue };
        let median = median(&times);
        let limit = (median * (1.0 + ALLOWANCE / 100.0)).max(median + LEAST_EXCESS);
        for (&sm, cycles) in sms.iter().zip(times).filter(|&(_, cycles)| median > 0.0 && cycles > limit) {
            slow.push(SlowSm { fact: shared(fact), measure: shared(name), sm: sm as u32, cycles, median });
        }
    }
    slow.sort_by(|a, b| a.sm.cmp(&b.sm).then(b.excess().total_cmp(&a.excess())));
    slow.dedup_by_key(|slow| slow.sm);
    slow
}
