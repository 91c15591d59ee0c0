//! The phases of a job: claim an SM, build, warm, time.

use super::walk::walk;
use super::{BuildParams, Chain, ChaseParams, Encoding, Job, LOG_BYTES, Slot, digest, flag, rival};
use crate::device::load::{self, Load};
use crate::device::{atomic, clock, shared, thread};
use crate::harness::{ARRIVAL_LIMIT, Span};

/// Runs the job of the SM that this block landed on, unless another block got there first.
#[inline(always)]
pub unsafe fn run<L: Load>(params: ChaseParams, load: L) {
    let sm = thread::sm_id();
    if sm >= params.slot_count {
        return;
    }
    let slot = params.slots.skip(sm.into()).ptr();
    // SAFETY: the slot is in the table, and the host vouches for what its job points to.
    unsafe {
        if !claim(params, slot) {
            return;
        }
        let mut job = read_job(slot);
        if job.flags & flag::IN_SHARED != 0 {
            job.base = match size_of::<L::Pointer>() {
                4 => shared_chain().into(),
                _ => shared::to_pointer::<u8>(shared_chain()) as u64,
            };
            build_in_shared(&job.chain, job.base);
            thread::sync_threads();
        }
        warm(&job, load);
        if job.rival_bytes != 0 {
            thread::sync_threads();
            read_rival(params, &job);
        }
        if job.flags & flag::BARRIERS != 0 {
            thread::sync_threads();
        }
        time(slot, &job, load);
    }
}

/// Runs slot 0's job in the cluster's first block, on a chain in the second block's shared memory.
#[cfg(target_feature = "sm_90")]
#[inline(always)]
pub unsafe fn run_remote(params: ChaseParams) {
    use crate::device::cluster;

    let slot = params.slots.skip(cluster::rank().into()).ptr();
    // SAFETY: the table has two slots, and the second block stays until the first has finished.
    unsafe {
        let mut job = read_job(params.slots.ptr());
        job.base = cluster::map_shared(shared_chain(), 1).into();
        build_in_shared(&job.chain, job.base);
        cluster::sync();
        if cluster::rank() == 0 {
            time(slot, &job, load::Remote);
        } else if thread::thread_idx_x() == 0 {
            (*slot).outcome.span = Span::of(|| ());
        }
        cluster::sync();
    }
}

/// Whether this block is the first on an SM that has a job.
///
/// Nothing chooses a block's SM. So the grid fills the GPU, and no block makes room for another
/// until every job is taken. That also starts all the jobs together.
#[inline(always)]
unsafe fn claim(params: ChaseParams, slot: *mut Slot) -> bool {
    let mut first = false;
    if thread::thread_idx_x() == 0 {
        let claimed = params.claimed.ptr();
        // SAFETY: the slot and the counter are global memory, and are changed only atomically.
        unsafe {
            first = (&raw const (*slot).job.walkers).read_volatile() != 0
                && atomic::fetch_add(&raw mut (*slot).outcome.claims, 1) == 0;
            if first {
                atomic::fetch_add(claimed, 1);
            }
            clock::wait_until(ARRIVAL_LIMIT, || claimed.read_volatile() == params.job_count);
        }
    }
    thread::sync_threads_or(first)
}

/// Reads a job so that it is the first thing to leave L1.
///
/// ptxas must know that every lane gets the same job, which it does not of a generic, volatile or
/// `cg` load. It would then guard the timed loop with a `YIELD` that costs 26 cycles a round.
#[inline(always)]
unsafe fn read_job(slot: *const Slot) -> Job {
    // SAFETY: the caller vouches for the slot, which starts with the job.
    let word = |index: usize| unsafe { load::Cs.word(slot.cast::<u32>().add(index) as u64) };
    bytemuck::cast::<[u32; size_of::<Job>() / 4], _>(core::array::from_fn(word))
}

/// Calls `visit` with this thread's share of `0..count`, in rising order.
#[inline(always)]
fn share_in_block(count: u32, mut visit: impl FnMut(u32)) {
    let mut item = thread::thread_idx_x();
    while item < count {
        visit(item);
        item += thread::block_dim_x();
    }
}

/// Where a chain starts in the shared window.
#[inline(always)]
fn shared_chain() -> u32 {
    shared::dynamic() + LOG_BYTES
}

#[inline(always)]
unsafe fn build_in_shared(chain: &Chain, base: u64) {
    let memory = shared::to_pointer(shared_chain());
    // SAFETY: the launch asked for room for the chain, and each link has one writer.
    share_in_block(chain.links, |step| unsafe { chain.write(step, memory, base) });
}

/// Reads every link in the order that the walk will, with all the threads of the block. One thread
/// would take a third of a second over a chain that overflows L2.
#[inline(always)]
unsafe fn warm(job: &Job, load: impl Load) {
    let mut chain = job.chain;
    if job.flags & flag::WARM_BY_ADDRESS != 0 {
        chain.shuffle = 0;
    }
    for _ in 0..job.warm_passes {
        share_in_block(chain.links, |step| {
            // SAFETY: every link is in the chain's memory.
            thread::consume(unsafe { load.word(job.base + chain.offset(step)) });
        });
    }
}

#[inline(always)]
unsafe fn read_rival(params: ChaseParams, job: &Job) {
    const SECTOR: u32 = 32;
    share_in_block(job.rival_bytes / SECTOR, |sector| {
        let offset = u64::from(job.rival_start + sector * SECTOR);
        let address = params.arena.skip(offset).get();
        // SAFETY: the rival bytes are in the arena, which the texture covers.
        thread::consume(unsafe {
            match job.rival_path {
                rival::GLOBAL => load::Ca.word(address),
                rival::READ_ONLY => load::Nc.word(address),
                _ => load::Texture(params.texture).word(offset),
            }
        });
    });
}

/// Sends the walkers round the chain, and records where they end.
#[inline(always)]
unsafe fn time(slot: *mut Slot, job: &Job, load: impl Load) {
    let walker = thread::thread_idx_x();
    if walker >= job.walkers {
        return;
    }
    let (chain, base) = (job.chain, job.base);
    // Starting from the thread's index also keeps ptxas from turning `LDC` into the uniform `ULDC`.
    let mut link = chain.link_to(chain.first_step(walker, job.walkers), base);
    // SAFETY: each link leads to another, and thread 0 alone writes the records and the span.
    unsafe {
        let span = Span::of(|| {
            link = match chain.encoding() {
                Encoding::Index => walk(job, link as u32, |index| load.element(base, index)).into(),
                Encoding::Address32 | Encoding::Address64 => {
                    walk(job, link.try_into().unwrap_or_default(), |address| load.pointer(address)).into()
                }
            }
        });
        let outcome = &raw mut (*slot).outcome;
        atomic::fetch_add(&raw mut (*outcome).ends, digest(link));
        if walker == 0 {
            (*outcome).span = span;
            (*outcome).base = base;
        }
    }
}

/// Writes the chain of every job in the table, with all the threads of the grid.
#[inline(always)]
pub unsafe fn build_chains(params: BuildParams) {
    for sm in 0..params.slot_count {
        // SAFETY: the slot is in the table, the memory holds its chain, and each link has one writer.
        unsafe {
            let job = &(*params.slots.skip(sm).ptr()).job;
            let (chain, base) = (job.chain, job.base);
            let mut step = thread::index_1d();
            while step < chain.links.into() {
                chain.write(step as u32, params.memory.ptr(), base);
                step += thread::grid_threads();
            }
        }
    }
}
