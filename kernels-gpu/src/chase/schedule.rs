//! Gets each job a block on its SM, and keeps neighbours busy for just as long as they are needed.
//!
//! Every wait here is bounded, so a block that never comes costs time and does not hang the GPU.

use super::{ChaseParams, JOBS_PER_SM, Job, Slot, flag};
use crate::device::load::{self, Load};
use crate::device::{atomic, clock, thread};
use crate::harness::ARRIVAL_LIMIT;

/// How long a neighbour works at most, and is waited for, in nanoseconds.
const COMPANY_LIMIT: u64 = 400_000_000;

/// This block's job: the next of the first `JOBS` of the SM that it landed on. The whole block calls it.
///
/// Nothing chooses a block's SM. So the grid fills the GPU, and no block makes room for another
/// until every job is taken. That also starts all the jobs together.
#[inline(always)]
pub unsafe fn claim<const JOBS: u32>(params: ChaseParams) -> Option<(*mut Slot, Job)> {
    let index = thread::sm_id() * JOBS_PER_SM;
    if index >= params.slot_count {
        return None;
    }
    let (slots, mut turn) = (params.slots.skip(index.into()).ptr(), JOBS);
    // SAFETY: the SM's slots are in the table, and counters are changed only atomically.
    unsafe {
        if thread::thread_idx_x() == 0 {
            let claimed = &raw mut (*params.counters.ptr()).claimed;
            turn = atomic::fetch_add(&raw mut (*slots).outcome.claims, 1);
            if turn < JOBS && (&raw const (*slots.add(turn as usize)).job.walkers).read_volatile() != 0 {
                atomic::fetch_add(claimed, 1);
            } else {
                turn = JOBS;
            }
            clock::wait_until(ARRIVAL_LIMIT, || claimed.read_volatile() == params.job_count);
        }
        let taken = thread::sync_threads_or(turn < JOBS);
        let slot = slots.add((JOBS > 1 && thread::sync_threads_or(turn == 1)).into());
        taken.then(|| (slot, read_job(slot)))
    }
}

/// Reads a job so that it is the first thing to leave L1.
///
/// ptxas must know that every lane gets the same job, which it does not of a generic, volatile or
/// `cg` load. It would then guard the timed loop with a `YIELD` that costs 26 cycles a round.
#[inline(always)]
pub unsafe fn read_job(slot: *const Slot) -> Job {
    // SAFETY: the caller vouches for the slot, which starts with the job.
    let word = |index: usize| unsafe { load::Cs.word(slot.cast::<u32>().add(index) as u64) };
    bytemuck::cast::<[u32; size_of::<Job>() / 4], _>(core::array::from_fn(word))
}

/// Waits until every neighbour has been round once, unless this job is one. False if they never are.
#[inline(always)]
pub unsafe fn await_neighbours(params: ChaseParams, job: &Job) -> bool {
    // SAFETY: the counter is changed only atomically.
    let ready =
        || unsafe { (&raw const (*params.counters.ptr()).ready).read_volatile() } == params.neighbour_count;
    job.flags & flag::NEIGHBOUR != 0 || clock::wait_until(COMPANY_LIMIT, ready)
}

/// Runs `round` once, or for a neighbour again and again until every other job has finished.
#[inline(always)]
pub unsafe fn in_company(params: ChaseParams, job: &Job, round: impl Fn() -> u32) -> u32 {
    let (counters, start) = (params.counters.ptr(), clock::nanoseconds());
    let is_neighbour = job.flags & flag::NEIGHBOUR != 0;
    let mut announced = thread::thread_idx_x() != 0;
    loop {
        let end = round();
        // SAFETY: the counters are changed only atomically.
        unsafe {
            let finished = &raw mut (*counters).finished;
            if !announced {
                atomic::fetch_add(if is_neighbour { &raw mut (*counters).ready } else { finished }, 1);
                announced = true;
            }
            if !is_neighbour
                || finished.read_volatile() == params.job_count - params.neighbour_count
                || clock::nanoseconds().wrapping_sub(start) > COMPANY_LIMIT
            {
                return end;
            }
        }
    }
}
