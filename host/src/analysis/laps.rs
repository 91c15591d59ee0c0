//! Reads traces: which loads missed, and whether the same ones miss on every lap.

use super::stats::quantile_in_place;
use super::{Stats, median};

/// A trace of whole laps round a chain.
#[derive(Clone, Debug)]
pub struct Laps {
    cycles: Vec<f64>,
    links: usize,
}

impl Laps {
    /// Takes a trace of one or more laps that starts `first_step` links into the chain.
    pub fn new(mut cycles: Vec<f64>, links: usize, first_step: usize) -> Self {
        cycles.chunks_exact_mut(links).for_each(|lap| lap.rotate_right(first_step));
        Self { cycles, links }
    }

    /// Makes the loads up to `floor` endlessly slow, so that they count as no hits.
    pub fn without(mut self, floor: f64) -> Self {
        self.cycles.iter_mut().filter(|cycles| **cycles <= floor).for_each(|cycles| *cycles = f64::MAX);
        self
    }

    /// Every latency.
    pub fn cycles(&self) -> &[f64] {
        &self.cycles
    }

    fn link(&self, link: usize) -> impl Iterator<Item = f64> {
        self.cycles[link..].iter().step_by(self.links).copied()
    }

    /// The median latency of one link.
    pub fn latency(&self, link: usize) -> f64 {
        quantile_in_place(&mut self.link(link).collect::<Vec<_>>(), 0.5)
    }

    /// The mean of one link's loads that are within `distance` of its median.
    pub(crate) fn mean_near_median(&self, link: usize, distance: f64) -> f64 {
        let median = self.latency(link);
        let near: Vec<f64> = self.link(link).filter(|cycles| (cycles - median).abs() <= distance).collect();
        Stats::of(&near).map_or(median, |near| near.mean)
    }

    /// The median latency of each link. An outlier moves none of them.
    pub fn latencies(&self) -> Vec<f64> {
        (0..self.links).map(|link| self.latency(link)).collect()
    }

    /// The least latency of each link.
    pub fn fastest(&self) -> Vec<f64> {
        (0..self.links).map(|link| self.link(link).fold(f64::INFINITY, f64::min)).collect()
    }

    /// The median of the loads above `floor`, for each link that is above it on most laps.
    pub(crate) fn latencies_above(&self, floor: f64) -> Vec<f64> {
        let above = |link| self.link(link).filter(|&cycles| cycles > floor).collect::<Vec<_>>();
        let laps = self.cycles.len() / self.links;
        (0..self.links)
            .map(above)
            .filter(|above| 2 * above.len() > laps)
            .map(|above| median(&above))
            .collect()
    }

    /// One lap, of each link's median.
    pub fn medians(&self) -> Self {
        Self { cycles: self.latencies(), links: self.links }
    }

    /// The standard deviation of a link's latency from lap to lap, outliers and loads up to `floor` aside.
    pub fn jitter(&self, floor: f64) -> f64 {
        // The median distance between two draws from a normal distribution, in standard deviations.
        const MEDIAN_DISTANCE: f64 = 0.954;
        let pairs = self.cycles.iter().zip(&self.cycles[self.links..]).filter(|(a, b)| a.min(**b) > floor);
        let distances: Vec<f64> = pairs.map(|(a, b)| (a - b).abs()).collect();
        if distances.is_empty() { 0.0 } else { median(&distances) / MEDIAN_DISTANCE }
    }

    /// The loads above `ceiling` in the lap that has fewest.
    ///
    /// A cache of n lines serves at most n loads of a lap, whatever its policy. So zero proves that
    /// the chain fits, and noise can only hide that proof, never forge it.
    pub fn fewest_misses(&self, ceiling: f64) -> usize {
        let misses = |lap: &[f64]| lap.iter().filter(|&&cycles| cycles > ceiling).count();
        self.cycles.chunks_exact(self.links).map(misses).min().unwrap_or(0)
    }

    /// The loads above `ceiling` in the average lap.
    pub(crate) fn mean_misses(&self, ceiling: f64) -> f64 {
        share_above(&self.cycles, ceiling) * self.links as f64
    }

    /// The share of laps that have no load above `ceiling`.
    pub(crate) fn clean_share(&self, ceiling: f64) -> f64 {
        let laps = self.cycles.chunks_exact(self.links);
        laps.clone().filter(|lap| lap.iter().all(|&cycles| cycles <= ceiling)).count() as f64
            / laps.len() as f64
    }

    /// The links that are above `ceiling` on every lap, as under LRU, and not by chance.
    pub fn steady_misses(&self, ceiling: f64) -> Vec<usize> {
        (0..self.links).filter(|&link| self.link(link).all(|cycles| cycles > ceiling)).collect()
    }

    /// The links that are above `ceiling` on most laps.
    pub fn usual_misses(&self, ceiling: f64) -> usize {
        let laps = self.cycles.len() / self.links;
        (0..self.links)
            .filter(|&link| 2 * self.link(link).filter(|&cycles| cycles > ceiling).count() >= laps)
            .count()
    }
}

/// The share of `cycles` that is above `ceiling`.
pub fn share_above(cycles: &[f64], ceiling: f64) -> f64 {
    cycles.iter().filter(|&&cycles| cycles > ceiling).count() as f64 / cycles.len().max(1) as f64
}

/// The means of runs of loads. Their median is the mean latency, less the rare outliers.
///
/// The median of single loads would not do: DRAM's have several modes and a tail that is real.
pub fn typical(cycles: &[f64]) -> Option<Stats> {
    const RUN: usize = 64;
    let means: Vec<f64> =
        cycles.as_chunks::<RUN>().0.iter().map(|run| run.iter().sum::<f64>() / RUN as f64).collect();
    Stats::of(&means)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_is_no_steady_miss_and_moves_no_latency() {
        // Three laps of four links, starting at link 3. Link 1 always misses.
        let laps = Laps::new(vec![30., 30., 200., 30., 900., 30., 200., 30., 30., 30., 200., 30.], 4, 3);
        assert_eq!(laps.latencies(), [30., 200., 30., 30.]);
        assert_eq!(
            (laps.fewest_misses(50.), laps.steady_misses(50.), laps.usual_misses(50.)),
            (1, vec![1], 1)
        );
        assert_eq!(laps.jitter(0.0), 0.0);
    }

    #[test]
    fn laps_are_counted_whole_and_a_nearer_levels_loads_are_left_out() {
        // Four laps of two links. A nearer level serves the first link on half of them.
        let laps = Laps::new(vec![10., 30., 10., 32., 30., 37., 30., 200.], 2, 0);
        assert_eq!((laps.clean_share(37.), laps.mean_misses(37.), laps.fewest_misses(30.)), (0.75, 0.25, 0));
        assert_eq!((laps.latencies_above(10.), laps.latencies_above(9.)), (vec![34.5], vec![20., 34.5]));
        assert_eq!((laps.steady_misses(30.), laps.usual_misses(30.)), (vec![], 1));
        assert_eq!(laps.mean_near_median(1, 4.5), 33.0);
        assert_eq!(laps.without(10.).fewest_misses(37.), 0);
    }
}
