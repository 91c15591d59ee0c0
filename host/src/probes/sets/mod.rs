//! How many lines does a set hold, and which of them leaves first?

mod search;
mod subject;

use self::search::{Group, Search};
use self::subject::Subject;
use super::Scope;
use crate::analysis::reuse::{self, Tally};
use crate::catalogue::{CacheFacts, Declaration, constant, l1, l2};
use crate::error::doubt_unless;
use crate::experiment::{Flood, List, Load, Region};
use crate::report::{Answer, Series, Unit};
use crate::{Error, Result};

/// The sets that must agree.
const AGREEING: usize = 3;
/// The searches that may fail, or find a set that another line has a way of.
const SPARE_SEARCHES: usize = 7;

/// The lines of some groups that are worth trying before any search.
type Hints = Vec<Vec<u64>>;

/// L1, as `load` sees it.
fn through_l1(scope: &mut Scope, facts: &CacheFacts, load: Load) -> Result<Subject> {
    // Not from `l1.miss_penalty`, which another program's copies leave unknown.
    let step = super::l2::level(scope)?.hits.latency.mean - scope.known(l1::LATENCY)?;
    Subject::new(scope, Region::Pool, load, scope.size_and_line(facts).ok())?.before_next_level(step)
}

/// L2, as atomics see it. Its size and its line only bound the search, so it can do without them.
fn by_atomics(scope: &mut Scope) -> Result<Subject> {
    let size = scope.l2_bound(l2::SIZE)?;
    let line = scope.known_size(l2::LINE);
    let stride = line.clone().or_else(|_| scope.known_size(l2::FETCH))?;
    let mut cache = Subject::new(scope, Region::Pool, Load::Atomic, line.ok().map(|line| (size, line)))?;
    cache.flood = Some(Flood { lines: 2 * size / stride, stride });
    Ok(cache)
}

fn constant_l1(scope: &mut Scope) -> Result<Subject> {
    let (shape, step) = (
        scope.size_and_line(constant::L1)?,
        scope.known(constant::L15_LATENCY)? - scope.known(constant::L1_LATENCY)?,
    );
    Subject::new(scope, Region::Constant, Load::Ca, Some(shape))?.before_next_level(step)
}

/// Records L1's ways and policy.
pub fn of_l1(scope: &mut Scope) -> Result<()> {
    let cache = through_l1(scope, l1::CACHE, Load::Ca);
    record(scope, l1::CACHE, Some(l1::IS_LRU), cache, Hints::new());
    Ok(())
}

/// Records the ways of the read-only and texture paths. L1's own groups are tried first.
pub fn of_paths(scope: &mut Scope) -> Result<()> {
    for (facts, load) in [(l1::READ_ONLY_CACHE, Load::Nc), (l1::TEXTURE_CACHE, Load::Texture)] {
        let cache = through_l1(scope, facts, load);
        record(scope, facts, None, cache, recorded_groups(scope, l1::CACHE).unwrap_or_default());
    }
    Ok(())
}

/// Records L2's ways and policy. It uses atomics, which keep a line in one partition.
pub fn of_l2(scope: &mut Scope) -> Result<()> {
    let cache = by_atomics(scope);
    record(scope, l2::CACHE, Some(l2::IS_LRU), cache, Hints::new());
    Ok(())
}

/// Records the constant L1's ways and policy.
pub fn of_constant_l1(scope: &mut Scope) -> Result<()> {
    let cache = constant_l1(scope);
    record(scope, constant::L1, Some(constant::L1_IS_LRU), cache, Hints::new());
    Ok(())
}

/// Records the ways, and the policy if there is a fact for it.
///
/// The search for the size has given the ways already if misses followed LRU's pattern. That stands where
/// this search finds nothing, and must agree with it otherwise.
fn record(
    scope: &mut Scope,
    facts: &CacheFacts,
    is_lru: Option<&'static Declaration>,
    cache: Result<Subject>,
    hints: Hints,
) {
    let (id, from_pattern) = (facts.topic.prefix, scope.run.value(facts.ways));
    let found = cache.map(Search::new).and_then(|mut search| {
        let groups = agreeing_groups(scope, id, &mut search, hints)?;
        Ok((search.cache, groups))
    });
    let ways = found.as_ref().map(|(_, groups)| groups[0].lines.len() as u64 - 1).map_err(Error::clone);
    match (ways, from_pattern) {
        (
            Err(Error::Inconclusive(_) | Error::Unsupported(_) | Error::Disturbed | Error::Interrupted),
            Some(_),
        ) => (),
        (Ok(ways), Some(other)) if ways as f64 != other => {
            let doubt = format!("a set holds {ways} lines, but misses at the cache's edge say {other}");
            scope.record_from(facts.ways, Err(Error::Inconclusive(doubt)), &groups_id(id));
        }
        (ways, _) => scope.record_from(facts.ways, ways.map(Answer::exact), &groups_id(id)),
    }
    if let Some(fact) = is_lru {
        let evidence = format!("{id}.replacement");
        let verdict = found.and_then(|(mut cache, groups)| policy(scope, &evidence, &mut cache, &groups));
        scope.record_from(fact, verdict, &evidence);
    }
}

fn groups_id(cache: &str) -> String {
    format!("{cache}.sets")
}

/// The groups that an earlier probe found in a cache.
fn recorded_groups(scope: &Scope, cache: &CacheFacts) -> Option<Hints> {
    let series = scope.run.series.get(&groups_id(cache.topic.prefix))?;
    let rows: Vec<(f64, f64)> = series.numbers("set")?.into_iter().zip(series.numbers("offset")?).collect();
    Some(rows.chunk_by(|a, b| a.0 == b.0).map(|rows| rows.iter().map(|row| row.1 as u64).collect()).collect())
}

/// Searches until several groups have the same size, and none is larger. One may be smaller: a line that
/// the GPU keeps for itself can take a way, but nothing adds one.
fn agreeing_groups(scope: &mut Scope, id: &str, search: &mut Search, hints: Hints) -> Result<Vec<Group>> {
    let (mut groups, mut hints) = (Vec::new(), hints.into_iter());
    let mut doubt = Error::Inconclusive("its sets do not all hold the same number of lines".into());
    let largest = |groups: &[Group]| {
        let most = groups.iter().map(|group| group.lines.len()).max();
        groups.iter().filter(|group| Some(group.lines.len()) == most).cloned().collect::<Vec<_>>()
    };
    for _ in 0..AGREEING + SPARE_SEARCHES {
        if largest(&groups).len() == AGREEING {
            break;
        }
        let hinted = hints.next().and_then(|lines| search.prune(scope, lines).ok());
        match hinted.map_or_else(|| search.find(scope), Ok) {
            Ok(group) => groups.push(group),
            Err(Error::Inconclusive(cause)) => {
                log::info!("{id}: a search for a set failed: {cause}");
                doubt = Error::Inconclusive(cause);
            }
            Err(error) => return Err(error),
        }
    }
    let rows = (1..)
        .zip(&groups)
        .flat_map(|(set, group)| group.lines.iter().map(move |&line| [line as f64, set.into()]));
    let title = format!("{id}: smallest groups of lines that do not fit together");
    if !groups.is_empty() {
        let columns = [("offset", Unit::Bytes), ("set", Unit::None)];
        scope.run.add_series(groups_id(id), Series::new(title, columns, rows));
    }
    let agreeing = largest(&groups);
    if agreeing.len() == AGREEING && groups.len() <= AGREEING + 1 { Ok(agreeing) } else { Err(doubt) }
}

/// Whether the policy is LRU, from reads of each group's lines in a random order.
fn policy(scope: &mut Scope, evidence: &str, cache: &mut Subject, groups: &[Group]) -> Result<Answer> {
    const READS: usize = 1024;
    let ways = groups[0].lines.len() - 1;
    let mut tally = Tally::new(ways);
    for Group { lines, margin } in groups {
        let reads = reuse::reads(ways, READS, &mut cache.random);
        let timed = lines.iter().copied().chain(reads.iter().map(|&(line, _)| lines[line])).collect();
        let delays = cache.delays(scope, [List { timed, ..cache.base.clone() }])?.swap_remove(0);
        for (&(_, distance), &delay) in reads.iter().zip(&delays[lines.len()..]) {
            tally.add(distance, delay > *margin);
        }
    }
    let rows = (0..)
        .zip(tally.miss_shares())
        .map(|(distance, share)| [distance as f64, 100.0 * share, if distance < ways { 0.0 } else { 100.0 }]);
    let columns = [("lines since", Unit::None), ("misses", Unit::Percent), ("under LRU", Unit::Percent)];
    let title = format!("{evidence}: misses, by the other lines of the set that were read since");
    scope.run.add_series(evidence, Series::new(title, columns, rows));
    let verdict = tally.is_lru();
    doubt_unless!(verdict.is_some(), "its misses are nearly those of LRU, but not quite");
    Ok(Answer::exact((verdict == Some(true)).into()))
}
