//! Tells true LRU from other policies, by how far back each load's line was last read.
//!
//! A load's reuse distance is the number of other lines of its set that were read since. Under LRU, and
//! under no other policy, a load misses exactly when that is at least the ways.

use rand::{Rng, RngExt};

/// Reads of `ways + 1` lines at random distances. Each is a line's number, and its distance. The lines are
/// taken to have just been read in order.
pub fn reads(ways: usize, count: usize, random: &mut impl Rng) -> Vec<(usize, usize)> {
    /// The share of the reads that LRU misses. Those are what tell policies apart.
    const MISSING: f64 = 1.0 / 3.0;
    let mut latest_first: Vec<usize> = (0..=ways).rev().collect();
    let read = |_| {
        let distance = if random.random_bool(MISSING) { ways } else { random.random_range(0..ways) };
        latest_first[..=distance].rotate_right(1);
        (latest_first[0], distance)
    };
    (0..count).map(read).collect()
}

/// The loads and the misses at each distance, from none to the ways.
#[derive(Clone, Debug)]
pub struct Tally(Vec<[u32; 2]>);

impl Tally {
    /// No loads yet.
    pub fn new(ways: usize) -> Self {
        Self(vec![[0; 2]; ways + 1])
    }

    /// Counts a load.
    pub fn add(&mut self, distance: usize, missed: bool) {
        let [loads, misses] = &mut self.0[distance];
        (*loads, *misses) = (*loads + 1, *misses + u32::from(missed));
    }

    /// The share of the loads at each distance that missed.
    pub fn miss_shares(&self) -> Vec<f64> {
        self.0.iter().map(|&[loads, misses]| f64::from(misses) / f64::from(loads.max(1))).collect()
    }

    /// Whether the policy is LRU, unless the loads leave that in doubt.
    ///
    /// Noise can make a hit look like a miss, but not a miss like a hit. So it is the hits where LRU would
    /// miss that prove another policy.
    pub fn is_lru(&self) -> Option<bool> {
        const TELLING_HITS: f64 = 0.01;
        const STRAY_MISSES: f64 = 0.03;
        let ([loads, misses], nearer) = self.0.split_last()?;
        let [near_loads, near_misses] =
            [0, 1].map(|part| nearer.iter().map(|counts| counts[part]).sum::<u32>());
        match loads - misses {
            0 => (f64::from(near_misses) < STRAY_MISSES * f64::from(near_loads)).then_some(true),
            hits => (f64::from(hits) > TELLING_HITS * f64::from(*loads)).then_some(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn each_distance_counts_the_other_lines_since_the_last_read() {
        let reads = reads(5, 300, &mut rand_pcg::Pcg64Mcg::seed_from_u64(1));
        let mut history: Vec<usize> = (0..=5).collect();
        for (line, distance) in reads {
            let since: std::collections::HashSet<_> =
                history.iter().rev().take_while(|&&other| other != line).collect();
            assert_eq!(since.len(), distance);
            history.push(line);
        }
    }

    #[test]
    fn only_hits_beyond_the_ways_prove_another_policy() {
        let verdict = |early_misses, late_hits: u32| {
            Tally(vec![[1000, early_misses], [1000, 1000 - late_hits]]).is_lru()
        };
        assert_eq!([verdict(0, 0), verdict(20, 0), verdict(0, 50)], [Some(true), Some(true), Some(false)]);
        assert_eq!([verdict(200, 0), verdict(0, 3)], [None, None]);
    }
}
