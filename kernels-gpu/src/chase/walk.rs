//! The timed loop.

use super::log::write_out;
use super::{Job, LOG_RECORDS, Record, UNROLL, flag, rounds};
use crate::device::{clock, shared, thread};

/// Times the job's windows from `link` on, and returns the last link. `follow` is one load.
///
/// `bias` is added to each link that is recorded, and is zero in the thread that records.
#[inline(always)]
pub unsafe fn walk<L: Copy + Into<u64>>(job: &Job, link: L, bias: u32, follow: impl Fn(L) -> L) -> L {
    // SAFETY: the caller vouches for the job.
    unsafe {
        if job.loads == 1 {
            return record(job, link, bias, follow);
        }
        let [long, short, single] = rounds(job.loads);
        record(job, link, bias, |link| {
            // With one load in flight first, every branch that follows can hide behind a load.
            let link = follow(link);
            let link = repeat::<{ UNROLL[0] }, L>(long, link, &follow);
            let link = repeat::<{ UNROLL[1] }, L>(short, link, &follow);
            repeat::<{ UNROLL[2] }, L>(single, link, &follow)
        })
    }
}

#[inline(always)]
fn repeat<const LOADS: u32, L>(rounds: u32, mut link: L, follow: impl Fn(L) -> L) -> L {
    for _ in 0..rounds {
        for _ in 0..LOADS {
            link = follow(link);
        }
    }
    link
}

/// Runs `window` between two clock reads, once for each record of the job.
///
/// Thread 0 keeps the records in a log in shared memory, and writes that out whenever it is full.
#[inline(always)]
pub unsafe fn record<L: Copy + Into<u64>>(job: &Job, mut link: L, bias: u32, window: impl Fn(L) -> L) -> L {
    const RECORD_BYTES: u32 = size_of::<Record>() as u32;
    let (log, timed) = (shared::dynamic(), thread::thread_idx_x() == 0);
    let (spare_l1, mut written) = (job.flags & flag::SPARE_L1 != 0, 0);
    while written < job.windows {
        let chunk = (job.windows - written).min(LOG_RECORDS);
        for index in 0..chunk {
            let entry = log + index * RECORD_BYTES;
            let start = clock::cycles();
            link = window(link);
            // A clock read does not wait for a load, but this store does, and comes before it.
            // SAFETY: `index` is below `LOG_RECORDS`, and only thread 0 uses the log.
            unsafe { shared::store_if(timed, entry, link.into() as u32 + bias) };
            let cycles = clock::cycles().wrapping_sub(start);
            // SAFETY: as above.
            unsafe { shared::store_if(timed, entry + 4, cycles.min(u32::MAX.into()) as u32) };
        }
        if timed {
            // SAFETY: `written + chunk` is at most `windows`, which is how many records there are.
            unsafe {
                write_out(
                    shared::dynamic_shared_mem(),
                    job.records.skip(written.into()).cast(),
                    chunk,
                    spare_l1,
                )
            };
        }
        written += chunk;
    }
    link
}
