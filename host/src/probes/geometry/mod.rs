//! The size, line, fetch granularity and ways of any cache that a chain can overflow.
//!
//! docs/methods.md says why each step is valid.

mod behind;
mod census;
mod edge;
mod level;
mod line;
mod outline;

pub use edge::Edge;
pub use level::Level;
pub use outline::Outline;

use self::line::Line;
use super::Scope;
use crate::catalogue::{CacheFacts, Declaration};
use crate::error::doubt_unless;
use crate::experiment::Load;
use crate::report::Answer;
use crate::{Error, Result};

/// The series of a level, from the last step of the search back to the first.
const STEPS: [&str; 6] = ["census", "edge", "strides", "search", "cold", "hits"];

/// What was found about a level. Each part may be unknown on its own.
pub struct Geometry {
    pub fetch: Result<u64>,
    pub line: Result<u64>,
    pub edge: Result<Edge>,
    /// The line as the share of misses showed it, which counts only once a size bears it out.
    pub likely_line: Result<u64>,
}

impl Geometry {
    /// Nothing, for this reason.
    pub fn unknown(doubt: Error) -> Self {
        let unknown = Err(doubt.clone());
        Self { fetch: unknown.clone(), line: unknown.clone(), likely_line: unknown, edge: Err(doubt) }
    }
}

impl Level {
    /// Finds the geometry.
    pub fn measure(&mut self, scope: &mut Scope) -> Geometry {
        let outline = self.outline(scope);
        self.measure_from(scope, outline)
    }

    /// The same, after the first look.
    pub fn measure_from(&self, scope: &mut Scope, Outline { fetch, rough }: Outline) -> Geometry {
        let rough = rough.and_then(|rough| rough.ok_or_else(|| self.beyond_reach(scope)));
        let (bytes, rough) = match fetch.clone().and_then(|fetch| Ok((fetch, rough?))) {
            Ok(found) => found,
            Err(doubt) => return Geometry { fetch, ..Geometry::unknown(doubt) },
        };
        // Here every set overflows, and would not with half as many lines.
        let line = self.line(scope, bytes, (rough * 19 / 10).min(self.reach(scope)));
        let mut sized = line.clone().and_then(|line| self.size(scope, bytes, line, rough));
        if self.nearer.is_some() && matches!(sized, Err(Error::Inconclusive(_))) {
            // The nearer level can make the line seem too small, but never too large.
            let least_line = line.clone().and_then(Line::certain).unwrap_or(bytes);
            sized = self
                .behind_nearer(scope, bytes)
                .ok()
                .filter(|(line, _)| *line >= least_line)
                .map_or(sized, Ok);
        }
        // The plot is evidence for the size, or for why there is none. The size stands without it.
        _ = match &sized {
            Ok((line, edge)) => self.plot_edge(scope, edge.size, *line),
            Err(_) => self.plot_edge(scope, rough, line.as_ref().map_or(bytes, |line| line.bytes)),
        };
        Geometry {
            fetch,
            line: sized.clone().map(|(line, _)| line),
            edge: sized.map(|(_, edge)| edge),
            likely_line: line.and_then(Line::certain),
        }
    }

    /// The line and the size. Neither is reported without the other, and unless LRU's pattern of misses
    /// proves the line outright, its own test must have left no doubt.
    fn size(&self, scope: &mut Scope, fetch: u64, line: Line, rough: u64) -> Result<(u64, Edge)> {
        let is_short = scope.backend.limits().lap.is_none_or(|most| rough.div_ceil(line.bytes) <= most);
        let traced = is_short.then(|| self.exact_edge(scope, fetch, line.bytes, rough));
        let edge = match traced {
            // An L2 that is hashed unevenly, or lies behind a small TLB, has no sharp edge.
            Some(Err(Error::Inconclusive(_))) if self.chain.load == Load::Cg => None,
            traced => traced.transpose()?,
        };
        match edge {
            Some(edge) if edge.ways.is_ok() => Ok((line.bytes, edge)),
            Some(edge) if self.chain.load != Load::Cg => Ok((line.certain()?, edge)),
            traced => {
                let line = line.certain()?;
                doubt_unless!(
                    self.threshold.repeats == 1,
                    "the next level is too nearly as fast to tell them apart"
                );
                let census = self.census(scope, line, fetch, rough)?;
                // Where L2's sides share out the sets, some can overflow while others have room. So a trace
                // proves only the least that it holds.
                Ok((
                    line,
                    match traced.filter(|traced| census.allows(traced.size)) {
                        Some(traced) => Edge { high: census.high.max(traced.high), ..traced },
                        None => census,
                    },
                ))
            }
        }
    }

    /// Records the geometry and the latency.
    pub fn record(
        &self,
        scope: &mut Scope,
        cache: &CacheFacts,
        Geometry { fetch, line, edge, .. }: Geometry,
    ) {
        let latency = self.record_hits(scope.run);
        let ways = edge.clone().and_then(|edge| edge.ways).map(Answer::exact);
        let facts = [
            (edge.map(|edge| edge.answer()), "census"),
            (line.map(Answer::exact), "strides"),
            (fetch.map(Answer::exact), "cold"),
            (ways, "edge"),
            (Ok(latency), "hits"),
        ];
        for (fact, (answer, step)) in cache.facts().into_iter().zip(facts) {
            self.record_fact(scope, fact, answer, step);
        }
    }

    /// Records a fact. Unless it names a series, it gets that of this step or else of the last one
    /// before it, so that an unknown fact has its samples too.
    pub fn record_fact(
        &self,
        scope: &mut Scope,
        fact: &'static Declaration,
        answer: Result<Answer>,
        step: &str,
    ) {
        let steps = STEPS.iter().skip_while(|&&other| other != step);
        let series =
            steps.map(|step| format!("{}.{step}", self.id)).find(|id| scope.run.series.contains_key(id));
        scope.run.record(fact, Answer::from(answer).or_from_series(series));
    }
}
