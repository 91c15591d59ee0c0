//! How fast is the transform, beside a plain copy of the same bytes, and is it right?

mod cpu;
mod gpu;

use std::time::{Duration, Instant};

pub use cpu::on_cpu;
pub use gpu::{Bench, on_gpu};

use crate::analysis::{Center, Stats};
use crate::error::require;
use crate::gpu::Variant;
use crate::report::{Fact, Run, Unit};
use crate::transform::{BYTES_PER_VERTEX, FLOPS_PER_VERTEX, Minimum};
use crate::units::MIB;
use crate::{Error, Result};

/// The most samples.
const MAX_SAMPLES: u32 = 10_000;
/// Sampling stops early, after at least one sample, once it has taken this long.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// What to run.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The number of vertices.
    pub vertices: u64,
    /// Chooses the matrix and the vertices.
    pub seed: u64,
    /// The kernel.
    pub variant: Variant,
    /// Blocks in the grid, or `None` to have them chosen.
    pub blocks: Option<u32>,
    /// Threads in a block, or `None` to have them chosen.
    pub threads: Option<u32>,
    /// Samples of each time.
    pub samples: u32,
    /// Which figure stands for them.
    pub center: Center,
}

impl Default for Request {
    fn default() -> Self {
        let (variant, center) = (Variant::default(), Center::default());
        Self { vertices: MIB, seed: 1, variant, blocks: None, threads: None, samples: 15, center }
    }
}

impl Request {
    /// Checks everything that does not depend on the device.
    pub fn validate(&self) -> Result<()> {
        require!(self.vertices > 0, "there must be at least 1 vertex");
        require!(
            self.blocks != Some(0) && self.threads != Some(0),
            "a launch needs at least 1 block and 1 thread"
        );
        require!(
            (1..=MAX_SAMPLES).contains(&self.samples),
            "there are 1 to {MAX_SAMPLES} samples, not {}",
            self.samples
        );
        Ok(())
    }

    /// Counts the samples off.
    fn rounds(&self) -> impl Iterator<Item = u32> {
        let start = Instant::now();
        (0..self.samples).take_while(move |&round| round == 0 || start.elapsed() < TIME_LIMIT)
    }
}

/// Samples, in microseconds.
#[derive(Default)]
struct Times {
    /// The transform, on the device.
    transform: Vec<f64>,
    /// A copy of the input to the output, timed the same way.
    copy: Vec<f64>,
    /// From the call until the host has the minimum.
    answer: Vec<f64>,
}

/// The wall time of `work`, in microseconds.
fn wall_time(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e6)
}

/// The minimum that was found, if it is the one that the CPU's check expects.
fn agree(found: Option<Minimum>, expected: Option<Minimum>) -> Result<Minimum> {
    found.filter(|_| found == expected).ok_or_else(|| {
        Error::Verification(format!("the minimum is {found:?}, where the CPU finds {expected:?}"))
    })
}

/// Records the results. A transform that failed its check gets no speed.
fn record(run: &mut Run, request: &Request, times: &Times, checked: Result<Minimum>) -> Result<()> {
    const VERDICT: &str = "transform.outputs_verified";
    let minimum = match checked {
        Err(error @ Error::Verification(_)) => {
            run.add_fact(VERDICT, Fact::failed(error));
            return Ok(());
        }
        checked => checked?,
    };
    let (vertices, center) = (request.vertices as f64, request.center);
    run.add_fact("transform.index", Fact::measured(minimum.index as f64, Unit::None));
    run.add_fact("transform.magnitude", Fact::measured(minimum.magnitude, Unit::None));

    let [transform, copy, answer] =
        [&times.transform, &times.copy, &times.answer].map(|times| Stats::of(times));
    let time = |stats: Stats| Fact::sampled(stats, center, Unit::Microseconds);
    let rate = |amount: f64, unit| {
        move |time: Stats| {
            Fact::measured(amount / time.center(center), unit).between(amount / time.max, amount / time.min)
        }
    };
    let share =
        |(transform, copy): (Stats, Stats)| rate(100.0 * copy.center(center), Unit::Percent)(transform);
    for (id, fact) in [
        ("time", transform.map(time)),
        ("gflops", transform.map(rate(vertices * FLOPS_PER_VERTEX / 1e3, Unit::Gigaflops))),
        ("bandwidth", transform.map(rate(vertices * BYTES_PER_VERTEX / 1e3, Unit::GigabytesPerSecond))),
        ("copy_time", copy.map(time)),
        ("share_of_copy", transform.zip(copy).map(share)),
        ("answer_time", answer.map(time)),
    ] {
        let untimed = || Fact::unknown("launches did not queue, as happens under a profiler");
        run.add_fact(format!("transform.{id}"), fact.unwrap_or_else(untimed));
    }
    run.add_fact(VERDICT, Fact::measured(vertices, Unit::None));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Status;

    const MINIMUM: Minimum = Minimum { index: 3, magnitude: 0.5 };

    fn recorded(found: Minimum) -> Run {
        let times = Times { transform: vec![10.0, 20.0, 90.0], copy: vec![15.0], answer: vec![30.0] };
        let request = Request { vertices: 1_000_000, ..Request::default() };
        let mut run = Run::default();
        record(&mut run, &request, &times, agree(Some(found), Some(MINIMUM))).unwrap();
        run
    }

    #[test]
    fn rates_follow_from_the_median_time() {
        let run = recorded(MINIMUM);
        let values =
            ["time", "gflops", "bandwidth", "share_of_copy"].map(|id| run.value(&format!("transform.{id}")));
        assert_eq!(values, [20.0, 1400.0, 1600.0, 75.0].map(Some));
    }

    #[test]
    fn a_wrong_minimum_fails_and_gets_no_speed() {
        let run = recorded(Minimum { index: 4, ..MINIMUM });
        assert_eq!(run.facts.values().map(|fact| fact.status).collect::<Vec<_>>(), [Status::Failed]);
    }
}
