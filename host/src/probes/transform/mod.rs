//! How fast is the transform, beside a plain copy of the same bytes, and is it right?

mod cpu;
mod data;
mod gpu;

use std::time::{Duration, Instant};

pub(crate) use cpu::device as cpu_device;
pub use cpu::{on_cpu, threaded_copy};
pub(crate) use data::on_data;
pub use gpu::{Bench, on_gpu};

use super::Progress;
use crate::analysis::{Center, Stats};
use crate::catalogue::transform as facts;
use crate::error::require_count;
use crate::experiment::name;
use crate::gpu::Launch;
use crate::report::{Answer, Fact, Run};
use crate::transform::{FLOPS_PER_VERTEX, Minimum, Vertex, Workload, bytes_per_vertex};
use crate::units::MIB;
use crate::{Error, Result};

/// Samples of each time in the map. Those on the GPU differ by under 1%.
pub(super) const HEADLINE_SAMPLES: u32 = 7;
/// The most samples.
const MAX_SAMPLES: u32 = 10_000;
/// Sampling stops early, after at least one sample, once it has taken this long.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The scalar type of random vertices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Precision {
    /// 16 bytes a vertex
    #[default]
    F32,
    /// 32 bytes a vertex
    F64,
}

/// What to run.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The number of vertices.
    pub vertices: u64,
    /// Their scalar type.
    pub precision: Precision,
    /// Chooses the vertices, and the matrix unless one is given.
    pub seed: u64,
    /// The matrix, row by row.
    pub matrix: Option<[f64; 16]>,
    /// Whether the products are stored, or only their minimum is found.
    pub stores: bool,
    /// The kernel and its shape.
    pub launch: Launch,
    /// Samples of each time.
    pub samples: u32,
    /// Which figure stands for them.
    pub center: Center,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            vertices: MIB,
            precision: Precision::default(),
            seed: 1,
            matrix: None,
            stores: true,
            launch: Launch::default(),
            samples: 15,
            center: Center::default(),
        }
    }
}

impl Request {
    /// Checks everything that does not depend on the device.
    pub fn validate(&self) -> Result<()> {
        self.launch.validate(self.stores)?;
        require_count("samples", self.samples, MAX_SAMPLES)
    }

    /// The matrix and the random vertices.
    pub fn workload<V: Vertex>(&self) -> Result<Workload<V>> {
        let mut workload = Workload::new(self.vertices as usize, self.seed);
        if let Some(rows) = self.matrix {
            workload.matrix = finite_matrix::<V>(rows)?;
        }
        Ok(workload)
    }

    /// Counts the samples off. No vertices take none.
    fn rounds(&self, progress: Progress) -> impl Iterator<Item = u32> {
        let (start, samples) = (Instant::now(), if self.vertices == 0 { 0 } else { self.samples });
        let has_time = move || start.elapsed() < TIME_LIMIT && !crate::is_interrupted();
        (0..samples)
            .inspect(move |&round| progress(round as usize, samples as usize, "sample"))
            .take_while(move |&round| round == 0 || has_time())
    }

    /// Records the settings and the results. A transform that failed its check gets no speed.
    fn record<V: Vertex>(
        &self,
        run: &mut Run,
        times: &Times,
        checked: Result<Option<Minimum>>,
    ) -> Result<()> {
        run.add_setting("vertices", self.vertices);
        run.add_setting("type", name(self.precision));
        run.add_setting("seed", self.seed);
        run.add_setting("stores", if self.stores { "every product" } else { "nothing" });
        let checked = match checked {
            Err(error @ Error::Verification(_)) => {
                run.record(facts::VERIFIED, Fact::failed(error));
                return Ok(());
            }
            checked => checked?,
        };
        record_minimum(run, checked);
        if self.vertices > 0 {
            times.record::<V>(run, self.vertices, self.stores, self.center);
        }
        run.record(facts::VERIFIED, Answer::measured(self.vertices as f64));
        Ok(())
    }
}

/// The matrix with these rows, unless an element is not finite as a scalar of `V`.
pub(crate) fn finite_matrix<V: Vertex>(rows: [f64; 16]) -> Result<V::Matrix> {
    let largest: f64 = <V::Scalar as num_traits::Float>::max_value().into();
    match rows.into_iter().find(|element| element.is_nan() || element.abs() > largest) {
        Some(element) => Err(Error::Input(format!(
            "the matrix holds {element:e}, which is not a finite {}",
            std::any::type_name::<V::Scalar>()
        ))),
        None => Ok(V::matrix(rows)),
    }
}

/// Samples, in microseconds.
#[derive(Default)]
struct Times {
    /// The transform, on the device.
    transform: Vec<f64>,
    /// A copy of the input to an output, timed the same way.
    copy: Vec<f64>,
    /// From the call until the host has the minimum.
    answer: Vec<f64>,
    /// Why there may be no samples of one of them.
    obstacle: Option<Error>,
}

impl Times {
    fn record<V: Vertex>(&self, run: &mut Run, vertices: u64, stores: bool, center: Center) {
        let [transform, copy, answer] =
            [&self.transform, &self.copy, &self.answer].map(|times| Stats::of(times));
        let [bytes, copied] = [stores, true].map(|stores| (vertices * bytes_per_vertex::<V>(stores)) as f64);
        let time = |stats: Stats| Answer::sampled(stats, center);
        let rate = |amount: f64| {
            move |time: Stats| {
                Answer::measured(amount / time.center(center)).between(amount / time.max, amount / time.min)
            }
        };
        let share =
            |(transform, copy): (Stats, Stats)| rate(100.0 * copy.center(center) * bytes / copied)(transform);
        for (id, fact) in [
            (facts::TIME, transform.map(time)),
            (facts::GFLOPS, transform.map(rate(vertices as f64 * FLOPS_PER_VERTEX / 1e3))),
            (facts::BANDWIDTH, transform.map(rate(bytes / 1e3))),
            (facts::COPY_TIME, copy.map(time)),
            (facts::SHARE_OF_COPY, transform.zip(copy).map(share)),
            (facts::ANSWER_TIME, answer.map(time)),
        ] {
            let untimed = || self.obstacle.clone().unwrap_or(Error::Interrupted).into();
            run.record(id, fact.unwrap_or_else(untimed));
        }
    }
}

/// What `work` returns, and its wall time in microseconds.
pub fn wall_time<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e6)
}

fn record_minimum(run: &mut Run, minimum: Option<Minimum>) {
    let none = || Fact::unknown("no minimum: there are no vertices, or every product holds a NaN").into();
    let magnitude = |minimum: Minimum| match minimum.magnitude {
        // JSON has no infinity.
        f64::INFINITY => Fact::unknown("the least magnitude is infinite, or too large for an f64").into(),
        magnitude => Answer::measured(magnitude),
    };
    run.record(facts::INDEX, minimum.map_or_else(none, |found| Answer::measured(found.index as f64)));
    run.record(facts::MAGNITUDE, minimum.map_or_else(none, magnitude));
}

#[cfg(test)]
mod tests {
    use glam::{DVec4, Vec4};

    use super::*;
    use crate::report::Status;

    const FOUND: Result<Option<Minimum>> = Ok(Some(Minimum { index: 3, magnitude: 0.5 }));

    fn recorded<V: Vertex>(stores: bool, checked: Result<Option<Minimum>>) -> Run {
        let times =
            Times { transform: vec![10.0, 20.0, 90.0], copy: vec![15.0], answer: vec![30.0], obstacle: None };
        let (request, mut run) =
            (Request { vertices: 1_000_000, stores, ..Request::default() }, Run::default());
        request.record::<V>(&mut run, &times, checked).unwrap();
        run
    }

    #[test]
    fn rates_follow_from_the_median_time_and_the_bytes_that_move() {
        let values = |run: Run| {
            ["time", "gflops", "bandwidth", "share_of_copy"]
                .map(|id| run.value(format!("transform.{id}")).unwrap())
        };
        assert_eq!(values(recorded::<Vec4>(true, FOUND)), [20.0, 1400.0, 1600.0, 75.0]);
        assert_eq!(values(recorded::<DVec4>(true, FOUND)), [20.0, 1400.0, 3200.0, 75.0]);
        assert_eq!(values(recorded::<Vec4>(false, FOUND)), [20.0, 1400.0, 800.0, 37.5]);
    }

    #[test]
    fn a_failed_check_gets_no_speed() {
        let run = recorded::<Vec4>(true, Err(Error::Verification("wrong".into())));
        assert_eq!(run.facts.values().map(|fact| fact.status).collect::<Vec<_>>(), [Status::Failed]);
    }
}
