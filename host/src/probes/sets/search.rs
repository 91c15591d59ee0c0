//! Finds a smallest group of lines that do not fit in a cache together: one set's ways, and one more.
//!
//! It starts from a target line and many others that evict it. Bisection finds the last of the others
//! that is needed, which must be in the target's set, and so on until those few overflow by themselves.
//! That only proposes lines. What counts is the test at the end, which assumes no hash and no policy.

use rand::RngExt;
use rand::seq::index;

use super::subject::{Fit, Subject};
use crate::analysis::{median, search};
use crate::error::doubt_unless;
use crate::experiment::{Flood, List, MAX_CONSTANT, Region};
use crate::probes::Scope;
use crate::units::MIB;
use crate::{Error, Result};

/// The most lines that are gathered, which is more than any cache is known to have in a set.
const MOST_GATHERED: usize = 40;
/// The most lines that a target is looked for among.
const MOST_LISTED: u64 = 3072;
/// The memory that those are drawn from.
const DRAWN_FROM: u64 = 16 * MIB;

/// How a trial decides that the target is evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Patience {
    /// The laps in which the set sheds the lines that it held before. The first always is one.
    settling: u32,
    /// The laps after those.
    laps: u32,
    /// The target must miss in so many of them.
    misses: usize,
}

/// A flood takes long, and an outlier does no harm that the next step does not mend.
const ONE_LOOK: Patience = Patience { settling: 1, laps: 1, misses: 1 };
const A_FEW_LOOKS: Patience = Patience { settling: 1, laps: 5, misses: 3 };
/// Under random replacement, a set of 20 ways takes dozens of laps to settle, and with one line too many
/// it loses the target only every tenth lap.
const MANY_LOOKS: Patience = Patience { settling: 70, laps: 90, misses: 3 };

/// Lines of one set, one more than it holds.
#[derive(Clone)]
pub struct Group {
    pub lines: Vec<u64>,
    /// What tells their misses from their hits. In L2 that depends on their side.
    pub margin: f64,
}

/// A search, which learns about the cache from one group to the next.
pub struct Search {
    pub cache: Subject,
    failures: u32,
    /// How many random lines it takes for some set to overflow.
    crowd: u64,
}

/// A line, and others that evict it.
struct Crowd {
    target: u64,
    others: Others,
    /// How many of the first of them are still in use.
    count: u64,
    /// Those that were found to be needed.
    kept: Vec<u64>,
}

enum Others {
    Listed(Vec<u64>),
    Flooded { stride: u64 },
}

impl Search {
    pub fn new(cache: Subject) -> Self {
        Self { failures: 0, crowd: cache.lines.map_or(32, |lines| (lines / 4).max(2)), cache }
    }

    /// Finds a group, in a set that it picks at random. After a failure, it looks harder.
    pub fn find(&mut self, scope: &mut Scope) -> Result<Group> {
        let mut crowd = match self.cache.flood {
            Some(flood) => self.flooded(scope, flood)?,
            None => self.listed(scope)?,
        };
        let mut false_steps = 0;
        while crowd.count > 0 && crowd.kept.len() < MOST_GATHERED && false_steps <= crowd.kept.len() / 2 + 1 {
            if !self.keep_one_more(scope, &mut crowd)? {
                false_steps += 1;
                continue;
            }
            let lines = [&[crowd.target], crowd.kept.as_slice()].concat();
            if self.cache.fit(scope, std::slice::from_ref(&lines))? != [Fit::Fits] {
                match self.prune(scope, lines) {
                    // They were only slow to push out the set's old lines.
                    Err(Error::Inconclusive(_)) => (),
                    outcome => return outcome,
                }
            }
        }
        // One failure may be chance, and many looks take a hundred times as long.
        self.failures += 1;
        // The target may have missed only because its set was slow to settle.
        self.crowd += self.crowd.div_ceil(4);
        Err(Error::Inconclusive(format!("no {MOST_GATHERED} lines were found that do not fit together")))
    }

    fn patience(&self) -> Patience {
        match (self.failures > 1, self.cache.is_l2()) {
            (true, _) => MANY_LOOKS,
            (false, true) => ONE_LOOK,
            (false, false) => A_FEW_LOOKS,
        }
    }

    /// Drops lines until the rest overflow the cache, and would fit if any one were another line of its page.
    /// A TLB would not notice that change, so this cannot take its entries for ways.
    pub fn prune(&mut self, scope: &mut Scope, mut lines: Vec<u64>) -> Result<Group> {
        loop {
            doubt_unless!(
                lines.len() > 1 && self.cache.fit(scope, std::slice::from_ref(&lines))? == [Fit::Overflows],
                "the lines that seemed to share a set do not clearly overflow it"
            );
            let with_one_moved = |moved: usize| {
                let mut lines = lines.clone();
                lines[moved] = self.cache.beside(lines[moved]);
                lines
            };
            let groups: Vec<Vec<u64>> = (0..lines.len()).map(with_one_moved).collect();
            match self.cache.fit(scope, &groups)?.iter().position(|&fit| fit != Fit::Fits) {
                Some(needless) => _ = lines.remove(needless),
                None => return Ok(Group { lines, margin: self.cache.margin }),
            }
        }
    }

    /// Reads more and more random lines, until one keeps missing. They are far fewer than the cache holds,
    /// so it misses because its own set is full.
    fn listed(&mut self, scope: &mut Scope) -> Result<Crowd> {
        const LAPS: usize = 8;
        let span = match self.cache.base.region {
            Region::Constant => MAX_CONSTANT,
            _ => scope.backend.limits().pool().min(DRAWN_FROM),
        };
        let (line, choices) = (self.cache.line, span / self.cache.line);
        let most = self.cache.lines.map_or(MOST_LISTED, |lines| (2 * lines).min(MOST_LISTED)).min(choices);
        loop {
            self.crowd = self.crowd.min(most);
            let drawn = index::sample(&mut self.cache.random, choices as usize, self.crowd as usize);
            let mut lines: Vec<u64> = drawn.into_iter().map(|index| index as u64 * line).collect();
            let list = List { timed: lines.clone(), laps: LAPS as u32 + 1, ..self.cache.base.clone() };
            let delays = self.cache.delays(scope, [list])?.swap_remove(0);
            let misses = |line: &usize| {
                let later_laps = delays[lines.len() + line..].iter().step_by(lines.len());
                later_laps.filter(|&&delay| delay > self.cache.margin).count()
            };
            if let Some(worst) = (0..lines.len()).max_by_key(misses).filter(|worst| 2 * misses(worst) >= LAPS)
            {
                lines.rotate_left(worst);
                let target = lines.remove(0);
                return Ok(Crowd {
                    target,
                    count: lines.len() as u64,
                    others: Others::Listed(lines),
                    kept: Vec::new(),
                });
            }
            doubt_unless!(self.crowd < most, "no line of {most} random ones keeps missing");
            self.crowd += self.crowd.div_ceil(4);
        }
    }

    /// Takes a line beyond the flood, and learns what its misses cost.
    fn flooded(&mut self, scope: &mut Scope, Flood { lines: count, stride }: Flood) -> Result<Crowd> {
        const LAPS: u32 = 9;
        /// The margin becomes this share of a miss, which leaves a TLB's cheaper misses under it.
        const SHARE_OF_MISS: f64 = 1.0 / 3.0;
        let line = self.cache.line;
        let beyond = (count * stride).div_ceil(line) + 1..scope.backend.limits().pool() / line;
        if beyond.is_empty() {
            return Err(Error::Unsupported("too little memory is free to flood L2".into()));
        }
        let target = self.cache.random.random_range(beyond) * line;
        let crowd = Crowd { target, others: Others::Flooded { stride }, count, kept: Vec::new() };
        let mut misses = self.trials(scope, &crowd, &[count], LAPS)?.swap_remove(0).split_off(1);
        misses.retain(|&delay| delay > self.cache.least_margin);
        doubt_unless!(misses.len() > 2, "a flood of twice its size does not evict a line");
        self.cache.margin = self.cache.least_margin.max(SHARE_OF_MISS * median(&misses));
        Ok(crowd)
    }

    /// Moves the last of the others that is needed to those that are kept. False if what it found was chance.
    fn keep_one_more(&mut self, scope: &mut Scope, crowd: &mut Crowd) -> Result<bool> {
        let fan_out = self.cache.sms.len();
        let stays = |counts: &[u64]| self.stays(scope, crowd, counts);
        let last = search::last_passing::<Error>((0, crowd.count), 1, fan_out, stays)?;
        if self.stays(scope, crowd, &[last, last + 1])? != [true, false] {
            return Ok(false);
        }
        let needed = match &crowd.others {
            Others::Listed(lines) => lines[last as usize],
            Others::Flooded { stride } => last * stride,
        };
        crowd.kept.insert(0, needed);
        crowd.count = last;
        Ok(true)
    }

    /// Whether the target stays in the cache beside the kept lines and each count of the others.
    fn stays(&mut self, scope: &mut Scope, crowd: &Crowd, counts: &[u64]) -> Result<Vec<bool>> {
        let (Patience { settling, laps, misses }, margin) = (self.patience(), self.cache.margin);
        let stays = |delays: &Vec<f64>| {
            delays[settling as usize..].iter().filter(|&&delay| delay > margin).count() < misses
        };
        Ok(self.trials(scope, crowd, counts, settling + laps)?.iter().map(stays).collect())
    }

    /// For each count of the others, what the target takes beyond a hit in each lap.
    fn trials(
        &mut self,
        scope: &mut Scope,
        crowd: &Crowd,
        counts: &[u64],
        laps: u32,
    ) -> Result<Vec<Vec<f64>>> {
        // Reading the line beside the target first brings their page into the TLBs.
        let timed = vec![self.cache.beside(crowd.target), crowd.target];
        let base = List { timed, touched: crowd.kept.clone(), laps, ..self.cache.base.clone() };
        let list = |&count: &u64| match &crowd.others {
            Others::Listed(lines) => {
                List { touched: [&lines[..count as usize], &crowd.kept].concat(), ..base.clone() }
            }
            &Others::Flooded { stride } => {
                List { flood: Some(Flood { lines: count, stride }), ..base.clone() }
            }
        };
        let of_target = |delays: Vec<f64>| delays.into_iter().skip(1).step_by(2).collect();
        Ok(self.cache.delays(scope, counts.iter().map(list))?.into_iter().map(of_target).collect())
    }
}
