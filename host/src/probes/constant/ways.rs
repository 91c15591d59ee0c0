//! How many ways has L1.5, where it is too large for constant memory to overflow a set?
//!
//! Code shares it. So code fills a constant line's set to the brim, and then the chain grows until it has
//! one more line in that set. The distance between the two lines is the size of a way.

use std::collections::hash_map::{Entry, HashMap};

use super::caches;
use crate::analysis::search;
use crate::catalogue::constant as facts;
use crate::error::doubt_unless;
use crate::experiment::{CODE_STEP, Experiment, MAX_CODE, MAX_CONSTANT};
use crate::probes::Scope;
use crate::probes::geometry::Level;
use crate::report::{Answer, Series, Unit};
use crate::{Error, Result};

const SERIES: &str = "const.l15.sets";
/// The most lines that are tried, and how many must give a distance. All those must agree.
/// The kernel's own code takes a way of some sets.
const TARGETS: u64 = 8;
const AGREEING: usize = 3;

/// Laps of code and chain. The first half of them push out what the cache held before.
const LAPS: u32 = 6;

/// Tests which lines of a chain are still in L1.5 after some code has run.
struct Bench {
    level: Level,
    line: u64,
    /// The cycles of the chain's loads, for each count of steps of code and of lines in the chain.
    seen: HashMap<(u64, u64), Vec<f64>>,
}

impl Bench {
    /// The lines of the shortest chain that the first level does not hold.
    fn least_lines(&self) -> u64 {
        self.level.chain.footprint / self.line
    }

    fn stays(&mut self, scope: &mut Scope, target: u64, steps: u64, lines: u64) -> Result<bool> {
        let chain =
            Experiment { rival_code: steps * CODE_STEP, footprint: lines * self.line, ..self.level.chain };
        let cycles = match self.seen.entry((steps, lines)) {
            Entry::Occupied(seen) => seen.into_mut(),
            Entry::Vacant(new) => new.insert(scope.backend.run(chain.traced(LAPS))?.cycles),
        };
        let (links, link) = (chain.link_count() as usize, (target * self.line / chain.stride) as usize);
        let settled = cycles[link..].iter().step_by(links).skip(LAPS as usize / 2);
        // One slow load may be an outlier.
        Ok(settled.filter(|&&cycles| cycles > self.level.threshold.ceiling).count() < 2)
    }

    /// The most code that a line stays beside, in steps, and the distance to the next line of its set.
    fn way(&mut self, scope: &mut Scope, target: u64) -> Result<(u64, u64)> {
        let (least, most) = (self.least_lines(), MAX_CONSTANT / 2 / self.line + target);
        let beside_code = |steps: &[u64]| Ok(vec![self.stays(scope, target, steps[0], least)?]);
        let brim = search::last_passing::<Error>((0, MAX_CODE / CODE_STEP), 1, 1, beside_code)?;
        let beside_lines = |lines: &[u64]| Ok(vec![self.stays(scope, target, brim, lines[0])?]);
        let next = search::last_passing::<Error>((least, most + 1), 1, 1, beside_lines)?;
        let way = (next - target) * self.line;
        doubt_unless!(
            way.is_multiple_of(CODE_STEP) && 2 * way + (target + 1) * self.line <= MAX_CONSTANT,
            "constant memory does not have three lines of a set at even distances"
        );
        // Each line of the set that the chain gains must cost the code exactly one way.
        for others in 1..=2 {
            let (steps, lines) =
                (brim.saturating_sub(others * way / CODE_STEP), target + others * way / self.line + 1);
            doubt_unless!(
                steps > 0
                    && self.stays(scope, target, steps, lines)?
                    && !self.stays(scope, target, steps + 1, lines)?,
                "a line of constants does not take the place of a line of code"
            );
        }
        Ok((brim, way))
    }
}

/// Records the ways of L1.5, unless the search for its size has.
pub fn probe(scope: &mut Scope) -> Result<()> {
    if scope.run.value(facts::L15_WAYS).is_none()
        && scope.known_size(facts::L15_SIZE).is_ok_and(|size| size >= MAX_CONSTANT)
    {
        match ways(scope) {
            // With no code to run, the reason that the chase alone gave stands.
            Err(Error::Unsupported(_)) => (),
            ways => scope.record_from(facts::L15_WAYS, ways.map(Answer::exact), SERIES),
        }
    }
    Ok(())
}

fn ways(scope: &mut Scope) -> Result<u64> {
    let (size, line) = (scope.known_size(facts::L15_SIZE)?, scope.known_size(facts::L15_LINE)?);
    let mut first = caches::l1(scope)?;
    first.expect_miss(scope.known(facts::L15_LATENCY)?);
    let mut level = caches::l15(scope, &first)?;
    level.fetch(scope)?;
    doubt_unless!(level.threshold.repeats == 1, "noise hides single misses");

    let mut bench = Bench { level, line, seen: HashMap::new() };
    // The first loads wait for the timed loop's own code, which has been evicted too.
    let targets = (bench.least_lines() / 2..bench.least_lines()).rev().take(TARGETS as usize);
    let (mut rows, mut doubt) = (Vec::new(), Error::Inconclusive("its sets do not agree".into()));
    for target in targets {
        if rows.len() == AGREEING {
            break;
        }
        match bench.way(scope, target) {
            Ok((brim, way)) => rows.push([target * line, way, brim * CODE_STEP]),
            Err(Error::Inconclusive(cause)) => doubt = Error::Inconclusive(cause),
            Err(error) => return Err(error),
        }
    }
    let Some(&[_, way, _]) = rows.first() else { return Err(doubt) };
    let columns =
        [("line", Unit::Bytes), ("next in its set", Unit::Bytes), ("code that fills it", Unit::Bytes)];
    let title = "const.l15: what shares a set with each of some constant lines";
    scope.run.add_series(
        SERIES,
        Series::new(title, columns, rows.iter().map(|row| row.map(|bytes| bytes as f64))),
    );
    if rows.len() < AGREEING || rows.iter().any(|row| row[1] != way) {
        return Err(doubt);
    }
    doubt_unless!(
        size.is_multiple_of(way),
        "the distance between the lines of a set does not divide its size"
    );
    Ok(size / way)
}
