//! Measures what translation adds to loads that hit in L2.

use crate::Result;
use crate::analysis::{Laps, OUTLYING, trimmed_mean};
use crate::experiment::{Experiment, List, Load, MAX_LIST_LOADS, Region};
use crate::probes::Scope;

/// The standard deviation that a mean latency is left with, in cycles.
const PRECISION: f64 = 0.25;
/// The timed loads that a short chain makes, and the least that a long one does.
const LOADS: (u64, u64) = (512, 64);
/// The loads in all that make a chain a long one.
const LONG: u64 = 4096;
const MOST_LAPS: u64 = 255;
/// Where a load falls between the SM's clock and L2's moves it by less than this many cycles.
const BEAT: f64 = 16.0;

/// Chains with one link in each of some pages. They are lists, so that pages can share their memory.
#[derive(Clone, Copy)]
pub struct Ruler {
    pub region: Region,
    /// The most that a chain may span.
    pub longest: u64,
    pub sm: u32,
    pub line: u64,
    /// The standard deviation of a hit in L2.
    pub jitter: f64,
    /// The links that are timed. They overflow every level that is known, and no other.
    pub timed: u64,
    /// The page of the last level that is known. A later level's is no smaller.
    pub least_page: u64,
    /// What a load pays for missing all of those levels.
    pub known_cost: f64,
}

impl Ruler {
    /// A list of no addresses yet.
    pub fn list(&self) -> List {
        List::new(self.region, Load::Cg, self.sm)
    }

    /// One address in each of so many cells of `stride` bytes. Scattering them spreads them over L2's sets.
    pub fn links(&self, stride: u64, links: u64) -> Vec<u64> {
        let scatter = self.line.max(self.list().unit()) as u32;
        let chain = Experiment { stride, footprint: stride * links, scatter, ..Experiment::default() };
        (0..links).map(|link| chain.offset(link)).collect()
    }

    /// How far a single load strays from its mean, outliers aside.
    pub fn noise(&self) -> f64 {
        BEAT + OUTLYING * self.jitter
    }

    /// The mean latency of the first links. A mean cancels the beat between the SM's clock and L2's, so
    /// each link's is taken, of the loads that are near its median.
    fn latency(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<f64> {
        let steady = (self.jitter / PRECISION).powi(2) as u64;
        let loads = LOADS.0.min(LONG * self.timed / links).max(LOADS.1).max(steady);
        // It takes three for a link's median to pass over an outlier.
        let laps = loads.div_ceil(self.timed).clamp(3, MOST_LAPS) * u64::from(scope.effort);
        let mut timed = self.links(stride, links);
        let touched = timed.split_off(self.timed as usize);
        // The first lap fills the caches.
        let laps = (laps + 1).min(MAX_LIST_LOADS / links) as u32;
        let mut cycles = scope.backend.run_list(List { timed, touched, laps, ..self.list() })?;
        let laps = Laps::new(cycles.split_off(self.timed as usize), self.timed as usize, 0);
        let means = (0..self.timed as usize).map(|link| laps.mean_near_median(link, self.noise()));
        // A few links may share a set of L2, and miss it.
        Ok(trimmed_mean(&means.collect::<Vec<_>>()))
    }

    /// What the first links take in a chain of `longer` links, beyond what they do in one of `shorter`.
    pub fn rise(&self, scope: &mut Scope, stride: u64, shorter: u64, longer: u64) -> Result<f64> {
        Ok(self.latency(scope, stride, longer)? - self.latency(scope, stride, shorter)?)
    }

    /// The same, beyond what they do alone.
    pub fn excess(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<f64> {
        self.rise(scope, stride, self.timed, links)
    }
}
