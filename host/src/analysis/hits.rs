//! What a cache's hits look like, and so how to tell its misses from them.

use super::{Laps, Stats, median, quantile, share_above};

/// A median of normal noise varies this many times as much as its mean does.
pub const MEDIAN_NOISE: f64 = 1.25;
/// Noise goes beyond this many standard deviations once in 50 million times.
pub const SURE: f64 = 5.5;
/// A load that is this many standard deviations from its like is an outlier, and not noise.
pub const OUTLYING: f64 = 5.0;
/// A card's hits differ by a cycle, or by this share of their latency, for no reason that matters.
/// Levels that are closer than that count as one.
const ALIKE: f64 = 0.025;
const ALIKE_CYCLES: f64 = 1.25;
/// A chain plainly overflows when over a third of its loads miss, which moves this quantile. It is
/// not the median, because a miss in a near partition can be as fast as a hit in a far one.
const TELLING: f64 = 0.65;
/// That quantile of normal noise, in standard deviations.
const TELLING_NOISE: f64 = 0.385;

/// The loads of a chain that a cache holds.
#[derive(Clone, Debug)]
pub struct Hits {
    /// The median latency of each link.
    pub latency: Stats,
    /// The standard deviation of one link's latency.
    pub jitter: f64,
    /// How far noise may have moved the mean of the links.
    pub error: f64,
    /// Every load.
    pub cycles: Vec<f64>,
    /// The latency of the slowest link, less what noise can explain.
    slowest: f64,
    /// Noise aside, loads that are up to this much slower than the mean are hits.
    allowance: f64,
}

/// How to tell a miss from a hit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    /// Latencies above this are misses.
    pub ceiling: f64,
    /// That is sure of the median of so many loads of one link. It is 1 unless noise is as large as
    /// the step from a hit to a miss.
    pub repeats: u32,
    /// The share of single loads that noise puts on the wrong side.
    confusion: f64,
}

impl Hits {
    /// Reads laps of hits. Loads up to `floor` were served by a nearer level, and are left out. A hit
    /// at another address may be slower than any of these by the share `elsewhere`.
    pub fn of(laps: &Laps, floor: f64, elsewhere: f64) -> Option<Self> {
        let (latency, jitter) = (Stats::of(&laps.latencies_above(floor))?, laps.jitter(floor));
        let cycles: Vec<f64> = laps.cycles().iter().copied().filter(|&cycles| cycles > floor).collect();
        let noise_of = |loads: usize| SURE * MEDIAN_NOISE * jitter / (loads as f64).sqrt();
        let slowest = (latency.max - noise_of(cycles.len() / latency.count)).max(latency.mean);
        let alike = (ALIKE.max(elsewhere) * slowest).max(ALIKE_CYCLES);
        let (error, allowance) = (noise_of(cycles.len()), slowest - latency.mean + alike);
        Some(Self { latency, jitter, error, cycles, slowest, allowance })
    }

    /// How many loads leave their median so steady that noise fills only half of the allowance.
    pub(crate) fn loads_needed(&self) -> usize {
        (2.0 * SURE * MEDIAN_NOISE * self.jitter / self.allowance).powi(2).ceil() as usize
    }

    /// Whether a latency that is free of noise is more than a hit's.
    pub fn is_slower(&self, latency: f64) -> bool {
        latency > self.latency.mean + self.allowance
    }

    /// Whether every link has the same latency, as far as can be told.
    pub(crate) fn are_alike(&self, share: f64) -> bool {
        self.slowest <= self.latency.mean * (1.0 + share)
    }

    /// The latency, less noise, that a third of these loads reach. It is a miss's if their chain
    /// plainly overflows, and a hit's if it fits.
    pub fn upper_latency(&self, cycles: &[f64]) -> f64 {
        quantile(cycles, TELLING) - TELLING_NOISE * self.jitter
    }

    /// The threshold against misses that take at least `miss` cycles, which may be infinity.
    pub fn against(&self, miss: f64) -> Threshold {
        // Single misses vary, and the fastest come well before the typical one.
        const MARGIN: f64 = 0.15;
        const LEAST_MARGIN: f64 = 4.0;
        // With fewer, a few outliers together could move a median.
        const FEWEST_REPEATS: u32 = 9;
        let (step, halfway) = (miss - self.slowest, self.slowest.midpoint(miss));
        if step >= 2.0 * SURE * self.jitter {
            let margin = (MARGIN * self.slowest).max(SURE * self.jitter).max(LEAST_MARGIN);
            return Threshold { ceiling: halfway.min(self.latency.max + margin), repeats: 1, confusion: 0.0 };
        }
        let repeats = (2.0 * SURE * MEDIAN_NOISE * self.jitter / step.max(0.0)).powi(2).ceil() as u32;
        let confusion = share_above(&self.cycles, halfway);
        Threshold { ceiling: halfway, repeats: repeats.max(FEWEST_REPEATS), confusion }
    }

    /// The loads from one miss to the next when an empty cache is read in order, and a miss's latency.
    ///
    /// Every second load, every fourth and so on are each judged by their median, so that noise
    /// averages out. `reads` gives one more trace whenever those so far have too few loads for that.
    pub fn first_reads<E>(
        &self,
        mut reads: impl FnMut() -> Result<Vec<f64>, E>,
    ) -> Result<Option<(usize, f64)>, E> {
        const FEWEST_MISSES: usize = 8;
        let mut traces = vec![reads()?];
        let length = traces[0].len();
        let odd_multiples = |traces: &[Vec<f64>], period: usize| {
            let loads = traces.iter().flat_map(|trace| trace[period..].iter().step_by(2 * period));
            median(&loads.copied().collect::<Vec<_>>())
        };
        let mut periods = (0..).map(|power| 1 << power).take_while(|period| period * FEWEST_MISSES <= length);
        let mut before = f64::INFINITY;
        while let Some(period) = periods.next() {
            while traces.len() * length / (2 * period) < self.loads_needed() {
                traces.push(reads()?);
            }
            let latency = odd_multiples(&traces, period);
            if self.is_slower(latency) {
                // The loads between these must be hits, and not misses that only just passed for hits.
                let steady = before < latency.midpoint(self.latency.mean)
                    && periods.take(1).all(|next| self.is_slower(odd_multiples(&traces, next)));
                return Ok(steady.then_some((period, latency)));
            }
            before = latency;
        }
        Ok(None)
    }
}

impl Threshold {
    /// The share of these loads that missed, allowing for those that noise put on the wrong side.
    pub fn miss_share(&self, cycles: &[f64]) -> f64 {
        ((share_above(cycles, self.ceiling) - self.confusion) / (1.0 - 2.0 * self.confusion)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads of 30 cycles, with noise of about this standard deviation.
    fn noisy(jitter: f64, loads: u64) -> Vec<f64> {
        let draw =
            |position| (kernels_gpu::hash::random(7, position) >> 40) as f64 / f64::from(1 << 24) - 0.5;
        (0..loads)
            .map(|load| 30.0 + jitter * (0..12).map(|part| draw(12 * load + part)).sum::<f64>())
            .collect()
    }

    fn hits(jitter: f64) -> Hits {
        Hits::of(&Laps::new(noisy(jitter, 20_000), 1, 0), f64::MIN, 0.0).unwrap()
    }

    #[test]
    fn a_threshold_stays_near_the_hits_and_never_passes_halfway() {
        let ceilings = [f64::INFINITY, 200.0, 32.0].map(|miss| hits(0.0).against(miss));
        assert_eq!(
            ceilings.map(|threshold| (threshold.ceiling, threshold.repeats)),
            [(34.5, 1), (34.5, 1), (31.0, 1)]
        );
        assert!(!hits(0.0).is_slower(31.0) && hits(0.0).is_slower(32.0));
    }

    #[test]
    fn a_step_as_large_as_the_noise_takes_many_loads_and_still_gives_its_share() {
        let (hits, mut cycles) = (hits(4.0), noisy(4.0, 50_000));
        let threshold = hits.against(34.0);
        assert!((175..205).contains(&threshold.repeats), "{threshold:?}");
        cycles.iter_mut().step_by(4).for_each(|cycles| *cycles += 4.0);
        assert!((threshold.miss_share(&cycles) - 0.25).abs() < 0.02);
        assert!((hits.upper_latency(&hits.cycles) - 30.0).abs() < 0.15 && hits.error < 0.25);
    }

    #[test]
    fn first_reads_give_the_period_of_the_nearest_level_if_it_has_one() {
        let period = |miss: fn(usize) -> f64| {
            let trace = || Ok::<_, ()>((0..256).map(|load| 30.0 + miss(load)).collect());
            hits(0.0).first_reads(trace).unwrap()
        };
        assert_eq!(period(|load| if load % 16 == 0 { 170.0 } else { 0.0 }), Some((16, 200.0)));
        assert_eq!(period(|load| [170.0, 0.0, 2.0, 0.0][load % 4]), Some((2, 32.0)));
        assert_eq!(period(|load| if load % 3 == 0 { 170.0 } else { 0.0 }), None);
        assert_eq!(period(|load| if load % 4 == 2 { 170.0 } else { 0.0 }), None);
        assert_eq!(period(|load| [1.3, 0.0, 1.2, 0.0][load % 4]), None);
        assert_eq!(period(|_| 170.0), None);
    }

    #[test]
    fn noise_sets_the_error_and_the_loads_that_a_comparison_takes() {
        // 4 cycles over 20,000 loads, against an allowance of 1.25.
        assert!((0.185..0.205).contains(&hits(4.0).error), "{}", hits(4.0).error);
        assert!((1800..2100).contains(&hits(4.0).loads_needed()), "{}", hits(4.0).loads_needed());
        let mut traces = 0;
        let found = hits(4.0).first_reads(|| {
            traces += 1;
            Ok::<_, ()>((0..256).map(|load| if load % 4 == 0 { 200.0 } else { 30.0 }).collect())
        });
        // Each trace has 32 loads at odd multiples of four.
        assert_eq!((found, traces), (Ok(Some((4, 200.0))), hits(4.0).loads_needed().div_ceil(32)));
    }

    #[test]
    fn links_that_two_levels_serve_are_not_alike() {
        let hits = |slow| Hits::of(&Laps::new([100.0, slow].repeat(8), 2, 0), f64::MIN, 0.0).unwrap();
        assert!(hits(120.0).are_alike(0.1) && !hits(125.0).are_alike(0.1));
    }
}
