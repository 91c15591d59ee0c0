//! Has every SM do the same arithmetic, and compares its results with the CPU's.

use std::time::Duration;

use kernels_gpu::device::thread::WARP_SIZE;
use kernels_gpu::hash;
use kernels_gpu::health::arithmetic::{CALCULATE, CalculateParams, Problem, Score, Work};

use crate::gpu::{Buffer, Gpu, Shape};
use crate::{Error, Result};

/// Four warps for each scheduler of an SM fill its pipelines, and leave room for another kernel.
const THREADS: u32 = 512;

/// How one SM did at one kind of work.
#[derive(Clone, Copy, Debug)]
pub struct SmScore {
    /// The SM's id.
    pub sm: u32,
    /// What it calculated.
    pub work: Work,
    /// Its fastest round.
    pub nanoseconds: u64,
    /// How many of its results differ from the CPU's.
    pub wrong: u64,
}

/// The problems of each kind of [`Work`], and a stream of its own to solve them on.
#[derive(Debug)]
pub struct Calculator {
    /// A warp's for each kind.
    problems: Buffer<Problem>,
    /// A grid's for each kind.
    scores: Buffer<Score>,
    gpu: Gpu,
}

impl Calculator {
    /// Solves the problems on the CPU.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let problem = |work: Work, lane: u32| {
            let seed = hash::random(0, lane.into());
            Problem { seed, result: work.result(seed as u32) }
        };
        let problems =
            Work::ALL.into_iter().flat_map(|work| (0..WARP_SIZE).map(move |lane| problem(work, lane)));
        Ok(Self {
            problems: Buffer::from_slice(gpu, &Vec::from_iter(problems))?,
            scores: Buffer::zeroed(gpu, Work::ALL.len() * gpu.info().sms as usize)?,
            gpu: gpu.fork()?,
        })
    }

    /// Spoils the CPU's result for one lane, as if that lane of every SM calculated wrongly. It tests the test.
    pub fn corrupt(&mut self, work: Work) -> Result<()> {
        let (place, mut problem) = (work as usize * WARP_SIZE as usize, [Problem { seed: 0, result: 0 }]);
        self.problems.read(place, &mut problem)?;
        problem[0].result ^= 1;
        self.problems.write(place, &problem)
    }

    /// Runs each kind for `stay`, with one block alone on each SM, so that their times can be compared.
    pub fn time(&mut self, stay: Duration) -> Result<Vec<SmScore>> {
        self.launch(stay, true)?;
        let scores = self.finish()?;
        match self.gpu.note_timing() {
            // The GPU's next verdict on other programs withdraws the times. The results stand.
            Ok(()) | Err(Error::Disturbed) => Ok(scores),
            Err(error) => Err(error),
        }
    }

    /// Queues each kind for `stay`, beside whatever the GPU's own stream runs.
    pub fn start(&mut self, stay: Duration) -> Result<()> {
        self.launch(stay, false)
    }

    fn launch(&mut self, stay: Duration, alone: bool) -> Result<()> {
        self.scores.poison(self.scores.len())?;
        let (kernel, blocks) = (self.gpu.kernel(&CALCULATE)?, self.gpu.info().sms);
        let kernel = if alone { kernel.alone_on_its_sm(0)? } else { kernel };
        for (kind, work) in (0..).zip(Work::ALL) {
            let params = CalculateParams {
                problems: self.problems.address().skip(kind * u64::from(WARP_SIZE)),
                scores: self.scores.address().skip(kind * u64::from(blocks)),
                stay: stay.as_nanos() as u64,
                work,
            };
            // SAFETY: each kind has a problem for each lane, and a score for each block.
            unsafe { kernel.launch(Shape { blocks, threads: THREADS }, params)? };
        }
        Ok(())
    }

    /// Waits for what was [started](Self::start).
    pub fn finish(&self) -> Result<Vec<SmScore>> {
        let scores = self.scores.to_vec(self.scores.len())?;
        let read = |(work, score): (Work, &Score)| {
            let sm = u32::try_from(score.span.sm)
                .map_err(|_| Error::Verification("a block of the arithmetic test left no record".into()))?;
            Ok(SmScore { sm, work, nanoseconds: score.fastest, wrong: score.wrong })
        };
        let grids = Work::ALL.into_iter().zip(scores.chunks(self.gpu.info().sms as usize));
        grids.flat_map(|(work, grid)| grid.iter().map(move |score| (work, score))).map(read).collect()
    }
}
