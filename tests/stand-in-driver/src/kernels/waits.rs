//! The kernels that wait. Every wait takes 100 cycles, and 10 more for each number of its SM.

use std::ffi::c_void;

use kernels_gpu::waits::signals::{self, Rally, SIGNALS, SignalParams};
use kernels_gpu::waits::{self, BLOCK_BARRIER, CLUSTER_BARRIER, STEP_WORDS, WaitParams, Waited, token};

use super::at;
use crate::sms;

/// What reading the clock adds to each window.
const EMPTY_WINDOW: u32 = 7;

fn cycles(sm: u32) -> u32 {
    100 + 10 * sm
}

/// Runs the kernel of this name, which starts with `wait`.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, blocks: u32, params: *const c_void) {
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        if name == SIGNALS.name {
            play(blocks, *params.cast())
        } else {
            take_turns(name, blocks, *params.cast())
        }
    }
}

unsafe fn take_turns(name: &str, blocks: u32, WaitParams { words, waited, steps, laps, .. }: WaitParams) {
    let (team, in_a_window) = match name {
        _ if name == BLOCK_BARRIER.name => (1, waits::BLOCK_BARRIERS),
        _ if name == CLUSTER_BARRIER.name => (2, waits::CLUSTER_BARRIERS),
        _ => (1, 1),
    };
    let tokens = (0..steps).map(token).fold(0, u32::wrapping_add).wrapping_mul(laps);
    // SAFETY: each step has its words, and each team its record.
    unsafe {
        (0..steps).for_each(|step| *at(words, step * STEP_WORDS) = token(step));
        for (place, sm) in (0..blocks / team).zip(sms().into_iter().step_by(team as usize)) {
            let cycles = (steps * (in_a_window * cycles(sm) + EMPTY_WINDOW)).into();
            *at(waited, place) =
                Waited { cycles, empty_window: EMPTY_WINDOW.into(), tokens, sm, had_turn: 1, unused: 0 };
        }
    }
}

/// A signal takes as long as its server's waits.
unsafe fn play(blocks: u32, SignalParams { rallies, sms: found, rooms, trips, .. }: SignalParams) {
    let rounds = signals::rounds(blocks);
    for (block, sm) in (0..blocks).zip(sms()) {
        let rally = |round| {
            let serves = u64::from(block < signals::partner(block, round, blocks));
            let cycles = u64::from(2 * rooms * trips * cycles(sm));
            Rally { cycles: serves * cycles, count: serves * u64::from(signals::last_count(round, trips)) }
        };
        // SAFETY: each block has a place for its SM, and a rally for each round.
        unsafe {
            *at(found, block) = sm;
            (0..rounds).for_each(|round| *at(rallies, block * rounds + round) = rally(round));
        }
    }
}
