//! The cycles of a window that are not its loads'.

use kernels_gpu::chase::{UNROLL, rounds};

use crate::Result;

/// A branch that is not hidden takes more cycles than this. A smaller estimate is noise.
const LEAST_BRANCH: f64 = 8.0;

/// What the timer and the loop cost in one kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overhead {
    /// In a window of one load.
    fine: f64,
    /// In a window of more.
    classic: f64,
    /// In each round of a loop. It is zero where the loop's instructions hide behind its loads.
    round: f64,
}

impl Overhead {
    /// Solves for the costs. `window` gives the cycles of a window of so many equal loads.
    ///
    /// Windows that differ by some rounds of one loop give the time of a round. Rounds of two
    /// lengths then separate the load from the loop, and what is left of a window is the timer.
    pub fn measure(mut window: impl FnMut(u32) -> Result<f64>) -> Result<Self> {
        let [long, short, _] = UNROLL;
        let base = 1 + long + short;
        let base_cycles = window(base)?;
        let long_round = (window(base + 4 * long)? - base_cycles) / 4.0;
        let short_round = (window(base + 2 * short)? - base_cycles) / 2.0;
        let (long, short) = (f64::from(long), f64::from(short));
        let round = (short_round * long - long_round * short) / (long - short);
        let round = if round >= LEAST_BRANCH { round } else { 0.0 };
        let load = (long_round - round) / long;
        Ok(Self {
            fine: window(1)? - load,
            classic: base_cycles - load * f64::from(base) - 2.0 * round,
            round,
        })
    }

    /// The cost in a window of `loads` loads.
    pub fn of(&self, loads: u32) -> f64 {
        match loads {
            1 => self.fine,
            _ => self.classic + self.round * f64::from(rounds(loads).iter().sum::<u32>()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_of_any_window_is_its_loads() {
        for round in [0, 26] {
            let window = |loads: u32| match loads {
                1 => 32.0 + 3.0,
                _ => f64::from(32 * loads + 20 + round * rounds(loads).iter().sum::<u32>()),
            };
            let overhead = Overhead::measure(|loads| Ok(window(loads))).unwrap();
            for loads in [1, 2, 7, 100, 100_000] {
                assert_eq!(window(loads) - overhead.of(loads), f64::from(32 * loads));
            }
        }
    }
}
