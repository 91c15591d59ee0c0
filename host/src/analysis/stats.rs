//! The one summary of a set of samples.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which figure stands for a set of samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Center {
    /// The median, which an interruption does not move.
    #[default]
    Median,
    /// The mean.
    Mean,
}

/// A summary of one or more samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    /// How many there are.
    pub count: usize,
    /// Their sum.
    pub sum: f64,
    /// Their mean.
    pub mean: f64,
    /// The sample variance, with `count - 1` as the divisor. Zero for one sample.
    pub variance: f64,
    /// The square root of that.
    pub std_dev: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The middle one, or the mean of the middle two.
    pub median: f64,
}

impl Stats {
    /// Summarises `samples`, unless there are none.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let min = samples.iter().copied().reduce(f64::min)?;
        let max = samples.iter().copied().reduce(f64::max)?;
        let (count, sum) = (samples.len(), samples.iter().sum::<f64>());
        let mean = (sum / count as f64).clamp(min, max);
        let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
        let variance = squares / (count - 1).max(1) as f64;
        Some(Self { count, sum, mean, variance, std_dev: variance.sqrt(), min, max, median: median(samples) })
    }

    /// The figure to report.
    pub fn center(&self, center: Center) -> f64 {
        match center {
            Center::Median => self.median,
            Center::Mean => self.mean,
        }
    }

    /// The summary of the same samples, each multiplied by a positive `factor`.
    pub fn scaled(&self, factor: f64) -> Self {
        Self {
            count: self.count,
            sum: self.sum * factor,
            mean: self.mean * factor,
            variance: self.variance * factor * factor,
            std_dev: self.std_dev * factor,
            min: self.min * factor,
            max: self.max * factor,
            median: self.median * factor,
        }
    }
}

/// The value that the `share` of `samples` lies below, interpolated between neighbours.
///
/// # Panics
/// If there are no samples.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    quantile_in_place(&mut samples.to_vec(), share)
}

/// The same, leaving `samples` in another order.
pub(super) fn quantile_in_place(samples: &mut [f64], share: f64) -> f64 {
    let position = share * (samples.len() - 1) as f64;
    let (_, &mut below, rest) = samples.select_nth_unstable_by(position as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * position.fract()
}

/// The middle of `samples`.
///
/// # Panics
/// If there are no samples.
pub fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

/// The mean of `samples` without the least sixteenth and the greatest.
pub fn trimmed_mean(samples: &[f64]) -> f64 {
    let (mut sorted, tail) = (samples.to_vec(), samples.len() / 16);
    sorted.sort_by(f64::total_cmp);
    sorted[tail..samples.len() - tail].iter().sum::<f64>() / (samples.len() - 2 * tail) as f64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_worked_example() {
        let stats = Stats::of(&[9.0, 2.0, 4.0, 4.0, 5.0, 4.0, 7.0, 5.0]).unwrap();
        assert_eq!((stats.count, stats.sum, stats.mean), (8, 40.0, 5.0));
        assert_eq!((stats.min, stats.median, stats.max), (2.0, 4.5, 9.0));
        assert_eq!(stats.variance, 32.0 / 7.0);
        assert_eq!((stats.center(Center::Median), stats.center(Center::Mean)), (4.5, 5.0));
    }

    #[test]
    fn trimming_drops_one_sample_in_sixteen_at_each_end() {
        let samples: Vec<f64> = [900.0, -50.0].into_iter().chain([2.0, 4.0].repeat(7)).collect();
        assert_eq!([trimmed_mean(&samples), trimmed_mean(&samples[1..])], [3.0, -8.0 / 15.0]);
    }

    #[test]
    fn none_and_one() {
        assert_eq!(Stats::of(&[]), None);
        let one = Stats::of(&[3.0]).unwrap();
        assert_eq!((one.median, one.variance), (3.0, 0.0));
    }

    #[test]
    fn a_large_offset_does_not_swamp_the_variance() {
        assert_eq!(Stats::of(&[1e12 + 1.0, 1e12 + 2.0, 1e12 + 3.0]).unwrap().variance, 1.0);
    }

    proptest! {
        #[test]
        fn scaling_a_summary_is_summarising_scaled_samples(samples in prop::collection::vec(0.0..1e3, 1..50)) {
            let doubled: Vec<f64> = samples.iter().map(|sample: &f64| sample * 2.0).collect();
            prop_assert_eq!(Stats::of(&samples).unwrap().scaled(2.0), Stats::of(&doubled).unwrap());
        }
    }
}
