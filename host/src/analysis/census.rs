//! How much of a chain a cache kept, from a sample of its links.
//!
//! Each load is judged against a hit at its own address. One threshold for all would not do: a hit in
//! the far partition of L2 can take longer than a miss behind the near one.

use super::hits::SURE;
use super::{quantile, share_above};

/// A share, and how far the truth can be from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    /// From 0 to 1.
    pub value: f64,
    /// The truth is within this of it.
    pub error: f64,
}

/// Reads delays: the cycles that loads took beyond a hit at the same address.
#[derive(Clone, Copy, Debug)]
pub struct Judge {
    /// Loads that are delayed by more than this look like misses.
    margin: f64,
    /// The share of hits that look so, and of misses.
    slow_hits: f64,
    slow_misses: f64,
    /// The loads of each kind that those shares come from.
    loads: usize,
}

impl Judge {
    /// Learns from the delays of loads that all hit, and of as many that all missed. Other misses may
    /// cost as little as `least_cost`.
    pub fn new(hits: &[f64], misses: &[f64], least_cost: f64) -> Self {
        // The cost of a miss differs between the sides of L2, and the quartiles are one side's each. If
        // the cheaper side's is lost in the noise of hits, only the other side is counted.
        const ABOVE_NOISE: f64 = 8.0;
        let [cheaper, dearer] = [0.25, 0.75].map(|share| quantile(misses, share));
        let is_clear = cheaper > ABOVE_NOISE * quantile(hits, 0.9).max(1.0);
        let margin = if is_clear { cheaper } else { dearer }.min(least_cost) / 2.0;
        let [slow_hits, slow_misses] = [hits, misses].map(|delays| share_above(delays, margin));
        Self { margin, slow_hits, slow_misses, loads: hits.len() }
    }

    /// Notes that those loads had only so many different addresses. Reading one again tells nothing more of
    /// how the addresses divide between the sides.
    pub fn over(self, addresses: usize) -> Self {
        Self { loads: self.loads.min(addresses), ..self }
    }

    /// The share of misses that look so, less that of hits. It is 1 if no load is ever mistaken.
    pub fn contrast(&self) -> f64 {
        self.slow_misses - self.slow_hits
    }

    /// The share of the loads with these delays that hit.
    pub fn hit_share(&self, delays: &[f64]) -> Share {
        let variance = |share: f64, loads: usize| share * (1.0 - share) / loads as f64;
        let slow = share_above(delays, self.margin);
        let value = ((self.slow_misses - slow) / self.contrast()).clamp(0.0, 1.0);
        let variance = variance(slow, delays.len())
            + value.powi(2) * variance(self.slow_hits, self.loads)
            + (1.0 - value).powi(2) * variance(self.slow_misses, self.loads);
        Share { value, error: SURE * variance.sqrt() / self.contrast() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_that_cost_nothing_on_one_side_are_counted_from_the_other() {
        let judge = Judge::new(&[0.0; 1000], &[200.0, 3.0].repeat(500), f64::INFINITY);
        let share = judge.hit_share(&[200.0, 3.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0].repeat(500));
        assert_eq!((judge.contrast(), share.value), (0.5, 0.75));
        assert!((share.error - 0.0721).abs() < 1e-4, "{share:?}");
    }

    #[test]
    fn a_near_miss_that_is_faster_than_a_far_hit_still_counts() {
        let judge = Judge::new(&[-2.0, 2.0].repeat(50), &[90.0, 480.0].repeat(50), f64::INFINITY);
        assert_eq!((judge.contrast(), judge.hit_share(&[90.0, 480.0, 2.0, -1.0]).value), (1.0, 0.5));
    }

    #[test]
    fn a_miss_that_is_cheaper_than_a_first_read_counts_if_its_cost_is_known() {
        let share =
            |least_cost| Judge::new(&[0.0; 8], &[460.0; 8], least_cost).hit_share(&[0.0, 200.0]).value;
        assert_eq!([share(200.0), share(f64::INFINITY)], [0.5, 1.0]);
    }

    #[test]
    fn hits_that_look_like_misses_are_allowed_for() {
        let hits = [vec![0.0; 15], vec![400.0]].concat().repeat(64);
        let judge = Judge::new(&hits, &[200.0; 1024], f64::INFINITY);
        let share = judge.hit_share(&hits);
        assert_eq!((judge.contrast(), share.value), (15.0 / 16.0, 1.0));
        assert!((share.error - 0.0628).abs() < 1e-4, "{share:?}");
    }
}
