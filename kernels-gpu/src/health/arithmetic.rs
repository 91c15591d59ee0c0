//! The same long calculation on every SM, whose result the CPU knows to the last bit.

// The host's fused multiply-add is in `std`.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

use bytemuck::{Pod, Zeroable};

use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::GpuFloat;
#[cfg(all(target_arch = "nvptx64", feature = "health"))]
use crate::device::{clock, thread};
use crate::harness::Span;

/// A round is this many turns of a loop. It takes over 100 µs, so a clock that ticks each µs can time it.
const TURNS: u32 = 1024;
/// The steps of each chain in a turn. They are unrolled, so that the loop itself costs little.
const STEPS: u32 = 8;
/// With this constant, x² + c is chaotic and stays within ±2. A wrong bit grows until the result is another.
const CHAOTIC: f32 = -1.9;

/// Which of an SM's units does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Work {
    /// Multiplications, additions, shifts and logic on 32 bits.
    Integer,
    /// Fused multiply-adds in single precision.
    F32,
    /// The same in double precision.
    F64,
}

impl Work {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Integer, Self::F32, Self::F64];

    /// One round of one thread's work.
    #[inline(always)]
    pub fn result(self, seed: u32) -> u64 {
        let fraction = |start: u32| start as f32 / u32::MAX as f32;
        match self {
            Self::Integer => chains(seed, |start| start, scramble, u64::from),
            Self::F32 => chains(seed, fraction, |x| x.mul_add(x, CHAOTIC), |x| x.to_bits().into()),
            Self::F64 => chains(
                seed,
                |start| fraction(start).into(),
                |x: f64| x.mul_add(x, CHAOTIC.into()),
                f64::to_bits,
            ),
        }
    }
}

/// A bijection, so that no wrong value comes right again.
#[inline(always)]
fn scramble(word: u32) -> u32 {
    (word ^ (word >> 15)).wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05)
}

/// Steps four values side by side, which keeps a pipeline full, and folds their bits into one word.
#[inline(always)]
fn chains<T: Copy>(
    seed: u32,
    start: impl Fn(u32) -> T,
    step: impl Fn(T) -> T,
    bits: impl Fn(T) -> u64,
) -> u64 {
    let [mut a, mut b, mut c, mut d] = [0, 8, 16, 24].map(|turn| start(seed.rotate_left(turn)));
    for _ in 0..TURNS {
        for _ in 0..STEPS {
            (a, b, c, d) = (step(a), step(b), step(c), step(d));
        }
    }
    bits(a) ^ bits(b).rotate_left(16) ^ bits(c).rotate_left(32) ^ bits(d).rotate_left(48)
}

/// One lane's work.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Problem {
    /// Its low half is the argument of [`Work::result`].
    pub seed: u64,
    /// The CPU's result.
    pub result: u64,
}

/// How one block did.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Score {
    /// All its rounds.
    pub span: Span,
    /// The nanoseconds of its fastest round.
    pub fastest: u64,
    /// How many of its threads' results were wrong.
    pub wrong: u64,
}

/// Parameters of [`CALCULATE`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CalculateParams {
    /// One for each lane of a warp.
    pub problems: Address<Problem>,
    /// One for each block.
    pub scores: Address<Score>,
    /// For how many nanoseconds new rounds begin.
    pub stay: u64,
    /// What to calculate.
    pub work: Work,
}

kernel! {
    /// Every thread solves its lane's problem, round after round. Launch any shape.
    CALCULATE in Health = fn calculate(params: CalculateParams) {
        let problem = params.problems.skip((thread::thread_idx_x() % thread::WARP_SIZE).into()).ptr();
        let (mut fastest, mut wrong) = (u64::MAX, 0);
        let span = Span::of(|| {
            let first = clock::nanoseconds();
            loop {
                let start = clock::nanoseconds();
                // The load is volatile, so that no compiler keeps the last round's result.
                let seed = (&raw const (*problem).seed).read_volatile() as u32;
                wrong += u64::from(thread::sync_threads_count(params.work.result(seed) != (*problem).result));
                let end = clock::nanoseconds();
                fastest = fastest.min(end.wrapping_sub(start));
                if thread::sync_threads_or(end.wrapping_sub(first) >= params.stay) {
                    break;
                }
            }
        });
        if thread::thread_idx_x() == 0 {
            params.scores.skip(thread::block_idx_x().into()).ptr().write(Score { span, fastest, wrong });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_bit_at_the_start_changes_the_result() {
        const SEED: u32 = 0x9e37_79b9;
        for work in Work::ALL {
            assert!((0..32).all(|bit| work.result(SEED ^ (1 << bit)) != work.result(SEED)), "{work:?}");
        }
    }
}
