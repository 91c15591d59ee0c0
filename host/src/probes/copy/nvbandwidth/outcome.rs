//! How one test ended, with its figures in nvbandwidth's rows and columns.

use crate::gpu::Engine;
use crate::probes::copy::{Kind, Route, Test};
use crate::report::text::PARTIAL;
use crate::report::{Fact, Run, Status};

#[derive(Clone, Debug)]
pub enum Outcome {
    Passed(Vec<Matrix>),
    /// It needs two GPUs that can reach each other, and there are none.
    Waived,
    /// A figure is missing for any other reason, which is given.
    Error(String),
    /// The name is no test's.
    NotFound,
}

#[derive(Clone, Debug)]
pub struct Matrix {
    /// The name on its `SUM` line.
    pub key: String,
    /// The line above it. Parsers take the names of the rows and columns, and the unit, from this.
    pub heading: String,
    pub is_latency: bool,
    pub rows: Vec<Vec<Option<f64>>>,
}

impl Matrix {
    fn cells(&self) -> impl Iterator<Item = Option<f64>> {
        self.rows.iter().flatten().copied()
    }

    pub fn sum(&self) -> f64 {
        self.cells().flatten().sum()
    }

    /// The least, the greatest and the mean. For nvbandwidth's least, an empty cell is a zero.
    pub fn summary(&self) -> [f64; 3] {
        let all = || self.cells().map(Option::unwrap_or_default);
        let mean = self.sum() / self.cells().flatten().count() as f64;
        [all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max), mean]
    }
}

/// Every fact of a test, in all the runs.
pub fn facts<'a>(test: &Test, runs: &'a [Run]) -> impl Iterator<Item = &'a Fact> {
    let of_peer = |peer| [test.id(peer)].into_iter().chain(test.back_id(peer));
    let ids = (0..runs.len()).flat_map(of_peer).chain([test.lone_id()]);
    ids.flat_map(|id| runs.iter().filter_map(move |run| run.facts.get(id.as_ref())))
}

impl Outcome {
    pub fn of(test: &Test, runs: &[Run]) -> Self {
        // Only a lack of peer access may leave a cell empty. Anything else must not pass for that.
        let is_excused = |fact: &Fact| fact.status == Status::Skipped && test.needs_several_gpus();
        let gaps = || facts(test, runs).filter(|fact| fact.value.is_none());
        if let Some(gap) = gaps().find(|fact| !is_excused(fact)) {
            Self::Error(gap.reason.clone().unwrap_or_default())
        } else if runs.iter().any(|run| run.partial) && gaps().next().is_some() {
            Self::Error(PARTIAL.into())
        } else if facts(test, runs).any(|fact| fact.value.is_some()) {
            Self::Passed(matrices(test, runs))
        } else if gaps().next().is_some() {
            Self::Waived
        } else {
            Self::Error("it was not measured".into())
        }
    }
}

/// One row with a column for each GPU, or a row and a column for each. Where pairs copy both ways there
/// are three matrices: each way, and their total.
fn matrices(test: &Test, runs: &[Run]) -> Vec<Matrix> {
    let matrix = |part: &str, rows| Matrix {
        key: if part.is_empty() {
            test.name.clone()
        } else {
            format!("{}_{}", test.name, part.to_lowercase())
        },
        heading: heading(test.kind, part),
        is_latency: matches!(test.kind, Kind::HostLatency | Kind::PeerLatency),
        rows,
    };
    if !test.is_pairwise() {
        return vec![matrix("", vec![runs.iter().map(|run| run.value(&test.name)).collect()])];
    }
    let pairs = |part, cell: &dyn Fn(&Run, usize) -> Option<f64>| {
        matrix(part, runs.iter().map(|run| (0..runs.len()).map(|peer| cell(run, peer)).collect()).collect())
    };
    let by_row = |run: &Run, peer| run.value(test.id(peer));
    let by_column = |run: &Run, peer| run.value(test.back_id(peer)?);
    let total = || pairs("Total", &|run, peer| Some(by_row(run, peer)? + by_column(run, peer)?));
    // The first matrix is always of the bytes that reach the row's GPU, whichever GPU moves them.
    match test.kind {
        Kind::Copies(Route::Peer { both_ways: true, inward: true }, _) => {
            vec![pairs("Read1", &by_row), pairs("Read2", &by_column), total()]
        }
        Kind::Copies(Route::Peer { both_ways: true, inward: false }, _) => {
            vec![pairs("Write1", &by_column), pairs("Write2", &by_row), total()]
        }
        _ => vec![pairs("", &by_row)],
    }
}

fn heading(kind: Kind, part: &str) -> String {
    let (route, engine) = match kind {
        Kind::Copies(Route::Local, _) => return "memcpy local GPU(column) bandwidth (GB/s)".into(),
        Kind::Copies(route, engine) => (route, engine),
        Kind::PeerLatency => return "Device to Device Latency SM GPU(row) <-> GPU(column) (ns)".into(),
        Kind::HostLatency | Kind::SizeSweep => {
            return "memory latency SM CPU(row) <-> GPU(column) (ns)".into();
        }
    };
    // Between GPUs, these arrows do not always follow the bytes. They are part of the format all the same.
    let (row, points_right) = match route {
        Route::Peer { inward, .. } => ("GPU", inward),
        Route::Star { inward, by_the_one } => ("GPU", inward != by_the_one),
        _ => ("CPU", matches!(route, Route::Host { inward: true, .. })),
    };
    let arrow = match (route.both_ways(), points_right) {
        (true, _) => "<->",
        (false, true) => "->",
        (false, false) => "<-",
    };
    let engine = if engine == Engine::Kernel { "SM" } else { "CE" };
    let column = format!("GPU(column) {part}");
    format!("memcpy {engine} {row}(row) {arrow} {} bandwidth (GB/s)", column.trim_end())
}
