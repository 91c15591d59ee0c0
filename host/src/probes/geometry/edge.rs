//! The size of a cache to the line, and its ways, from timing every load of chains that nearly fit.

use super::level::Level;
use crate::analysis::{Laps, search};
use crate::error::doubt_unless;
use crate::experiment::{Experiment, MAX_LOADS, Order};
use crate::probes::Scope;
use crate::report::{Answer, Unit};
use crate::{Error, Result};

/// Laps that each footprint is timed for, where single loads can be told apart.
const LAPS: u32 = 6;
/// The most loads that are spent on one footprint, where they cannot.
const MOST_REPEATED: u64 = 1 << 21;
/// With fewer lines, a random half of them may well overflow a cache as all of them do.
const FEWEST_LINES: u64 = 32;
/// A cache of fewer lines may have only a few sets.
const FEW_SETS_LINES: u64 = 256;
/// The same where each set has many ways, and loses them all when it overflows.
const FEW_WIDE_SETS_LINES: u64 = 1024;
/// Times that a search starts again, from a footprint that overflowed and then turned out to fit.
const RETRIES: usize = 8;
const NOT_LRU: &str = "misses past its size do not follow LRU's pattern, and no eviction set was found";

/// Where a cache is full.
#[derive(Clone, Debug)]
pub struct Edge {
    pub size: u64,
    pub(super) low: u64,
    pub(super) high: u64,
    pub ways: Result<u64>,
    /// The id of the series that shows it.
    pub(super) series: String,
}

impl Edge {
    /// The size, with its range.
    pub fn answer(&self) -> Answer {
        let fact = Answer::measured(self.size as f64);
        fact.between(self.low as f64, self.high as f64).from_series(&self.series)
    }

    /// Whether its range holds `size`.
    pub fn allows(&self, size: u64) -> bool {
        (self.low..=self.high).contains(&size)
    }

    /// Whether it is known to the line.
    pub fn is_exact(&self, line: u64) -> bool {
        self.high - self.low <= line
    }
}

impl Level {
    /// The edge of a cache of so many lines.
    pub(super) fn edge_at(&self, lines: u64, line: u64, ways: Result<u64>) -> Edge {
        let size = lines * line;
        Edge { size, low: size, high: size + line, ways, series: format!("{}.edge", self.id) }
    }

    /// Records the share of misses around `size`, as the evidence for it.
    pub(super) fn plot_edge(&self, scope: &mut Scope, size: u64, stride: u64) -> Result<()> {
        let links = size / stride;
        let mut counts = [-25, -10, -4, -2, 0, 1, 2, 4, 7, 12, 25, 50]
            .map(|percent| (links as i64 * (100 + percent) / 100) as u64)
            .to_vec();
        counts.retain(|&count| count > 0 && count * stride <= self.reach(scope));
        counts.dedup();
        let chains = counts
            .iter()
            .map(|count| Experiment { order: Order::Random, ..self.spanning(count * stride, stride) });
        let shares = self.miss_shares(scope, chains)?;
        let rows = counts.iter().zip(shares).map(|(count, share)| [(count * stride) as f64, 100.0 * share]);
        let columns = [("footprint", Unit::Bytes), ("misses", Unit::Percent)];
        self.plot(scope, "edge", "misses by footprint", columns, rows);
        Ok(())
    }

    /// The loads of one link that it takes to tell which level serves it.
    fn repeats(&self) -> u32 {
        self.nearer.map_or(1, |nearer| nearer.repeats).max(self.threshold.repeats)
    }

    /// Every load of some laps round chains of so many links. Where noise blurs single loads, there is
    /// one lap, of each link's median. A load that a nearer level served counts as a miss, since it
    /// shows nothing of this level.
    pub(super) fn trace(&self, scope: &mut Scope, stride: u64, counts: &[u64]) -> Result<Vec<Laps>> {
        let (longest, repeats) = (counts.iter().copied().fold(1, u64::max), self.repeats());
        doubt_unless!(longest * stride <= self.reach(scope), "a chain cannot span enough beyond it");
        doubt_unless!(
            repeats == 1 || longest * u64::from(repeats) <= MOST_REPEATED,
            "the next level is too nearly as fast to tell them apart"
        );
        let laps = (repeats.max(LAPS) * scope.effort).min((MAX_LOADS / longest) as u32);
        let mut traces = Vec::new();
        for together in counts.chunks(self.fan_out) {
            let chains = together.iter().map(|count| self.spanning(count * stride, stride));
            traces.extend(scope.laps_of(chains, laps)?);
        }
        let floor = self.nearer.map_or(f64::MIN, |nearer| nearer.ceiling);
        let read = |laps: Laps| if repeats == 1 { laps } else { laps.medians() }.without(floor);
        Ok(traces.into_iter().map(read).collect())
    }

    /// Bisects for the most lines that fit, which span a little less than `rough`.
    ///
    /// With no noise, a chain fits if one lap has no miss, whatever the policy. With noise, the test
    /// is that no link misses on every lap, which finds the edge only of an LRU cache.
    pub(super) fn exact_edge(&self, scope: &mut Scope, fetch: u64, line: u64, rough: u64) -> Result<Edge> {
        const QUIET_LAPS: f64 = 0.75;
        let (ceiling, mut above) = (self.threshold.ceiling, rough.div_ceil(line));
        let mut lines = (above * 2 / 3).max(1);
        let baseline = self.trace(scope, line, &vec![lines; if self.repeats() == 1 { 4 } else { 1 }])?;
        let clean =
            baseline.iter().map(|laps| laps.clean_share(ceiling)).sum::<f64>() / baseline.len() as f64;
        let quiet = self.repeats() == 1 && clean >= QUIET_LAPS;
        let fits = |laps: &Laps| {
            if quiet { laps.fewest_misses(ceiling) == 0 } else { laps.steady_misses(ceiling).is_empty() }
        };
        doubt_unless!(
            baseline.iter().any(fits),
            "misses start long before it is full, as they do with uneven hashing"
        );

        if let Some(likely) = self.likely_size.map(|size| size / line)
            && quiet
            && (lines..above).contains(&likely)
            && self.trace(scope, line, &[likely, likely + 1])?.iter().map(fits).eq([true, false])
        {
            (lines, above) = (likely, likely + 1);
        }
        for _ in 0..if quiet { RETRIES } else { 1 } {
            let test = |counts: &[u64]| Ok(self.trace(scope, line, counts)?.iter().map(fits).collect());
            lines = search::last_passing::<Error>((lines, above.max(lines + 1)), 1, self.fan_out, test)?;
            let again =
                if quiet { vec![lines + 1, lines + 1, lines + 1, lines + 2] } else { vec![lines + 1] };
            match self.trace(scope, line, &again)?.iter().rposition(fits) {
                Some(fitted) => lines = again[fitted],
                None => return self.confirm(scope, fetch, line, lines, quiet),
            }
            // The first look can end a little short of the size. A chain that fits far beyond it has links in
            // only some of the lines, so the search does not follow it there.
            if lines >= above {
                above = (rough + rough / 16).min(self.reach(scope)) / line;
            }
        }
        Err(Error::Inconclusive("noise hides the footprint at which misses start".into()))
    }

    /// Checks that misses start beyond `lines` because the cache is full, and that these are its lines.
    fn confirm(&self, scope: &mut Scope, fetch: u64, line: u64, lines: u64, quiet: bool) -> Result<Edge> {
        self.check_held(scope, self.spanning(lines * line, line))?;
        let ways = self.ways(scope, line, lines).and_then(|ways| {
            // With a link in each sector, the same lines leave, and each of their sectors misses.
            let sectors = line / fetch;
            let evicted = self.steady_misses(scope, fetch, lines * sectors + 1)?.len() as u64;
            doubt_unless!(evicted == ways * sectors + 1, "{NOT_LRU}");
            Ok(ways)
        });
        match &ways {
            Ok(_) => (),
            Err(Error::Inconclusive(_)) => {
                doubt_unless!(quiet, "noise hides the first miss, and replacement is not LRU");
                doubt_unless!(
                    fetch == line || lines >= FEWEST_LINES,
                    "it has too few lines to be sure of their size"
                );
                self.check_full(scope, line, lines)?;
            }
            Err(error) => return Err(error.clone()),
        }
        Ok(self.edge_at(lines, line, ways))
    }

    /// Checks that a chain whose links all mostly hit does not miss now here and now there.
    pub(super) fn check_held(&self, scope: &mut Scope, chain: Experiment) -> Result<()> {
        const STRAY: f64 = 0.12;
        doubt_unless!(
            self.repeats() == 1 || self.miss_share(scope, chain)? < STRAY,
            "noise hides the first miss, and replacement is not LRU"
        );
        Ok(())
    }

    /// Checks that the cache is full at `lines`, and not just one of its sets: however many lines are
    /// added, no lap has more hits.
    fn check_full(&self, scope: &mut Scope, line: u64, lines: u64) -> Result<()> {
        let counts = [256, 64, 16, 4].map(|part| lines + lines.div_ceil(part));
        let counts: Vec<u64> = counts.into_iter().filter(|count| count * line <= self.reach(scope)).collect();
        let hits = |(laps, count): (&Laps, &u64)| count - laps.fewest_misses(self.threshold.ceiling) as u64;
        let mut full =
            self.trace(scope, line, &counts)?.iter().zip(&counts).map(hits).all(|hits| hits <= lines);
        // With few sets, one that loses many lines can outweigh the room in the others. So four lines too
        // many must cost more than one does, and four times as much if the same links miss on every lap.
        if lines < FEW_WIDE_SETS_LINES && (lines + 4) * line <= self.reach(scope) {
            let (traces, ceiling) =
                (self.trace(scope, line, &[lines + 1, lines + 4])?, self.threshold.ceiling);
            let [one, four] = [0, 1].map(|trace| traces[trace].mean_misses(ceiling));
            let (is_steady, is_small) = (traces[0].steady_misses(ceiling).len() > 2, lines < FEW_SETS_LINES);
            let growth = if is_steady { 3.5 } else { 2.0 };
            full &= !(is_steady || is_small) || four >= (growth * one).min(lines as f64);
            full = full && (!is_small || lines < FEWEST_LINES || self.each_line_costs(scope, line, lines)?);
        }
        doubt_unless!(full, "it keeps filling after misses start, as it does with uneven hashing");
        Ok(())
    }

    /// Whether each of a few lines beyond `lines` adds to the misses. One that finds room in a set adds none.
    fn each_line_costs(&self, scope: &mut Scope, line: u64, lines: u64) -> Result<bool> {
        // Where every set is full it adds a miss a lap or more, and sampling moves that by less than this.
        const LEAST_MISSES: f64 = 0.5;
        let counts = [1, 2, 3, 4].map(|extra| lines + extra);
        let shares = self.miss_shares(scope, counts.map(|count| self.spanning(count * line, line)))?;
        let misses: Vec<f64> = shares.iter().zip(counts).map(|(share, count)| share * count as f64).collect();
        Ok(misses.windows(2).all(|pair| pair[1] - pair[0] > LEAST_MISSES))
    }

    /// The links that miss on every lap, if no others tend to.
    pub(super) fn steady_misses(&self, scope: &mut Scope, stride: u64, links: u64) -> Result<Vec<usize>> {
        let mut look = || {
            let laps = self.trace(scope, stride, &[links])?.swap_remove(0);
            let steady = laps.steady_misses(self.threshold.ceiling);
            Ok::<_, Error>((laps.usual_misses(self.threshold.ceiling) - steady.len(), steady))
        };
        let (strays, steady) = match look()? {
            // Among many links, outliers fall on the same one now and then.
            (1, _) if links >= FEW_SETS_LINES => look()?,
            first => first,
        };
        doubt_unless!(!steady.is_empty() && strays == 0, "{NOT_LRU}");
        Ok(steady)
    }

    /// Under LRU, one line too many makes just one set miss: its ways, and the new line. A second line
    /// does the same to a second set, and one more for each set leaves no hit at all.
    fn ways(&self, scope: &mut Scope, line: u64, lines: u64) -> Result<u64> {
        let first = self.steady_misses(scope, line, lines + 1)?;
        let ways = first.len() as u64 - 1;
        doubt_unless!(first.contains(&(lines as usize)) && lines.is_multiple_of(ways), "{NOT_LRU}");
        let second = self.steady_misses(scope, line, lines + 2)?;
        let expected = if ways == lines { ways + 2 } else { 2 * (ways + 1) };
        doubt_unless!(
            second.len() as u64 == expected && first.iter().all(|link| second.contains(link)),
            "{NOT_LRU}"
        );
        self.check_each_set(scope, line, (lines, line), ways, 1).map(|()| ways)
    }

    /// Checks that every further line makes one more set miss whole, until no hit is left. The chain
    /// has links `stride` apart, of which so many `sectors` miss in each line.
    pub(super) fn check_each_set(
        &self,
        scope: &mut Scope,
        stride: u64,
        (lines, line): (u64, u64),
        ways: u64,
        sectors: u64,
    ) -> Result<()> {
        let sets = (lines / ways).min(self.reach(scope) / line - lines);
        let mut counts = [1, 2, 3, 4].map(|quarters| (sets * quarters).div_ceil(4)).to_vec();
        counts.dedup();
        for extra in counts {
            let misses = self.steady_misses(scope, stride, (lines + extra) * line / stride)?.len() as u64;
            doubt_unless!(misses == extra * (ways + 1) * sectors, "{NOT_LRU}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Model, Spec};
    use crate::units::KIB;

    /// The built-in model's L1, in lines of 128 B.
    const SIZE: u64 = 96 * KIB;

    fn size_of_l1(rough: u64, likely_size: Option<u64>) -> u64 {
        let mut model = Model::new(Spec::built_in()).unwrap();
        let mut run = model.new_run();
        let scope = &mut Scope::new(&mut model, None, &mut run);
        let mut level = Level { likely_size, ..Level::first(scope, "l1", Experiment::default()).unwrap() };
        let fetch = level.fetch(scope).unwrap();
        level.exact_edge(scope, fetch, 128, rough).unwrap().size
    }

    #[test]
    fn the_edge_is_found_beyond_a_first_look_that_fell_short() {
        assert_eq!(size_of_l1(SIZE - 4 * KIB, None), SIZE);
    }

    #[test]
    fn a_likely_size_is_never_taken_on_trust() {
        for likely in [128, SIZE - 8 * KIB, SIZE - 128, SIZE, SIZE + 128, 4 * SIZE] {
            assert_eq!(size_of_l1(SIZE + 3 * KIB, Some(likely)), SIZE, "{likely}");
        }
    }
}
