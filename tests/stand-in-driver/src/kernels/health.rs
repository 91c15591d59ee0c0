//! The kernels of the health test, on a card that may have faults.

use std::ffi::c_void;

use kernels_gpu::harness::Span;
use kernels_gpu::health::arithmetic::{CALCULATE, CalculateParams, Score};
use kernels_gpu::health::memory::{DESCRIBED, MEMORY_CHECK, MEMORY_FILL, MemoryParams, WrongCell};

use super::at;
use crate::{links, numbers, sms};

/// Runs the kernel of this name, if it is one of these, and returns its microseconds.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, blocks: u32, params: *const c_void) -> Option<f64> {
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        if name == MEMORY_FILL.name {
            let MemoryParams { cells, count, start, pattern, .. } = *params.cast();
            (0..count).for_each(|index| *at(cells, index as u32) = pattern.at(start + index));
            for address in fault("STAND_IN_STUCK_BIT") {
                *at(cells.cast::<u8>(), address) |= 1;
            }
        } else if name == MEMORY_CHECK.name {
            check(*params.cast(), blocks);
        } else if name == CALCULATE.name {
            let CalculateParams { problems, scores, work, .. } = *params.cast();
            let problem = *at(problems, 0);
            let result = work.result(problem.seed as u32);
            let (wrong, slow) = (fault("STAND_IN_WRONG_SM"), fault("STAND_IN_SLOW_SM"));
            for (block, sm) in (0..blocks).zip(sms()) {
                let result = result ^ u64::from(wrong == [sm, work as u32]);
                let lag = if slow.starts_with(&[sm, work as u32]) { slow[2] } else { 0 };
                *at(scores, block) = Score {
                    span: Span { sm: sm.into(), ..Span::default() },
                    fastest: 1000 * u64::from(100 + lag),
                    wrong: (result != problem.result).into(),
                };
            }
        } else {
            return None;
        }
    }
    Some(1000.0)
}

/// The numbers of a fault, which only GPU 0 has.
fn fault(variable: &str) -> Vec<u32> {
    if links::CURRENT.get() == 0 { numbers(variable, "") } else { Vec::new() }
}

unsafe fn check(MemoryParams { cells, count, start, pattern, tally }: MemoryParams, blocks: u32) {
    // SAFETY: the caller vouches for the tally and the cells.
    let (tally, cells) =
        unsafe { (&mut *at(tally, 0), std::slice::from_raw_parts(at(cells, 0), count as usize)) };
    for (position, cell) in (start..).zip(cells) {
        let bits = [0, 1].map(|word| cell.0[word] ^ pattern.at(position).0[word]);
        if bits != [0, 0] {
            if (tally.witnesses as usize) < DESCRIBED {
                tally.first[tally.witnesses as usize] = WrongCell { position, bits };
            }
            (tally.wrong, tally.witnesses) = (tally.wrong + 1, tally.witnesses + 1);
        }
    }
    tally.blocks += u64::from(blocks);
}
