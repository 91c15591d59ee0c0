//! Loads from a list of addresses, one at a time. A chain cannot say "these 17 lines"; a list can.
//!
//! The loads do not follow the data, so lists may share addresses and repeat them. Each word of the
//! memory holds its own index, which tells the CPU what the loads must add up to.

use bytemuck::{Pod, Zeroable};

use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::{atomic, clock, load, shared, thread, warp};

/// Values of [`ListParams::path`].
pub mod path {
    /// `ld.global.ca`.
    pub const CA: u32 = 0;
    /// `ld.global.cg`.
    pub const CG: u32 = 1;
    /// `ld.global.nc`.
    pub const NC: u32 = 2;
    /// An atomic that changes nothing.
    pub const ATOMIC: u32 = 3;
    /// A texture fetch.
    pub const TEXTURE: u32 = 4;
    /// `ld.const` from the constant table.
    pub const CONSTANT: u32 = 5;
}

/// What one SM is to do, and what became of it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ListJob {
    /// The addresses, in units of [`ListParams::unit`] from [`ListParams::base`].
    pub places: Address<u32>,
    /// Room for the cycles of the timed loads, two in each word.
    pub cycles: Address<u64>,
    /// The number of addresses. Zero leaves the SM idle.
    pub count: u32,
    /// How many of the first of them have their times kept.
    pub timed: u32,
    /// The loads to make, going round and round the addresses.
    pub length: u32,
    /// Starts at zero, and counts the blocks that landed on the SM. The first does the job.
    pub claims: u32,
    /// Becomes the wrapping sum of the words that were loaded.
    pub sum: u32,
    /// Becomes the number of loads.
    pub loads: u32,
}

/// Parameters of [`TIME_LIST`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ListParams {
    /// A job for each SM id.
    pub jobs: Address<ListJob>,
    /// Starts at zero, and counts the jobs that have a block.
    pub claimed: Address<u32>,
    /// The address of the memory, as the load instruction understands it.
    pub base: u64,
    /// A texture object over the memory, if the path needs one.
    pub texture: u64,
    /// The length of the table.
    pub job_slots: u32,
    /// How many of those have addresses.
    pub job_count: u32,
    /// The bytes from one place to the next.
    pub unit: u32,
    /// See [`path`].
    pub path: u32,
    /// How many times wait in shared memory before they are written out. It is even.
    pub log: u32,
}

/// The dynamic shared memory that a block needs: its log, a word to wait on, and its addresses.
pub const fn shared_bytes(log: u32, count: u32) -> u32 {
    4 * (log + 1 + count)
}

kernel! {
    /// Runs each SM's list. Launch enough blocks to fill the GPU, each with [`shared_bytes`].
    TIME_LIST = fn time_list(params: ListParams) {
        use super::path::{Atomic, Constant, Path, Texture};

        let Some(slot) = claim(params) else { return };
        // As in the chase, the job is read so that ptxas knows it to be the same in every lane.
        let job: ListJob = Address::new(slot as u64).read_with(load::Cs, 0);
        let places = shared::dynamic_shared_mem::<u32>().skip(params.log + 1);
        let mut index = thread::thread_idx_x();
        while index < job.count {
            places.write(index, job.places.read_with(load::NoAllocate, index.into()));
            index += thread::block_dim_x();
        }
        thread::sync_threads();
        if thread::thread_idx_x() == 0 {
            (*slot).sum = match params.path {
                path::CA => run(params, &job, |address| load::Ca.word(address)),
                path::CG => run(params, &job, |address| load::Cg.word(address)),
                path::NC => run(params, &job, |address| load::Nc.word(address)),
                path::ATOMIC => run(params, &job, |address| Atomic.word(address)),
                path::TEXTURE => run(params, &job, |address| Texture(params.texture).word(address)),
                _ => run(params, &job, |address| Constant.word(address)),
            };
            (*slot).loads = job.length;
        }
    }
}

/// The job of this block's SM, if the block is the first there. No block makes room for another until
/// every job is taken, so the grid meets every SM. The whole block calls it.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn claim(params: ListParams) -> Option<*mut ListJob> {
    let (slot, mut is_first) = (params.jobs.skip(thread::sm_id().into()).ptr(), false);
    if thread::thread_idx_x() == 0 {
        // SAFETY: the slot is used only if it is in the table, and counters are changed only atomically.
        unsafe {
            is_first = thread::sm_id() < params.job_slots
                && (&raw const (*slot).count).read_volatile() != 0
                && atomic::fetch_add(&raw mut (*slot).claims, 1) == 0;
            if is_first {
                atomic::add(params.claimed.ptr(), 1);
            }
            let all_taken = || params.claimed.ptr().read_volatile() == params.job_count;
            clock::wait_until(crate::harness::ARRIVAL_LIMIT, all_taken);
        }
    }
    thread::sync_threads_or(is_first).then_some(slot)
}

/// Makes the job's loads, and returns their sum.
///
/// The addresses and the times are in shared memory, so only the list itself passes through the caches
/// and the TLBs.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn run(params: ListParams, job: &ListJob, load: impl Fn(u64) -> u32) -> u32 {
    let log = shared::dynamic_shared_mem::<u32>();
    let (waited_on, places) = (log.skip(params.log), log.skip(params.log + 1));
    let (mut sum, mut index, mut left, mut target) = (0u32, 0, job.length, job.cycles);
    let uses_l1 = matches!(params.path, path::CA | path::NC | path::TEXTURE);
    // SAFETY: the launch made room in shared memory, and the host vouches for the addresses and the target.
    unsafe {
        while left > 0 {
            let mut logged = 0;
            while left > 0 && logged < params.log {
                let address = params.base + u64::from(places.read(index)) * u64::from(params.unit);
                thread::consume(address as u32);
                let start = clock::cycles();
                let word = load(address);
                // A clock read does not wait for a load, but this store does, and comes before it.
                shared::store_if(true, waited_on.get(), word);
                let cycles = clock::cycles().wrapping_sub(start).min(u32::MAX.into()) as u32;
                shared::store_if(index < job.timed, log.skip(logged).get(), cycles);
                logged += u32::from(index < job.timed);
                index = if index + 1 == job.count { 0 } else { index + 1 };
                (sum, left) = (sum.wrapping_add(word), left - 1);
            }
            if let pairs @ 1.. = logged.div_ceil(2) {
                super::log::write_out(log.cast(), target, pairs, uses_l1);
                target = target.skip(pairs.into());
            }
        }
    }
    sum
}

/// Parameters of [`NUMBER_WORDS`] and [`FLOOD`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WordsParams {
    /// The first word.
    pub words: Address<u32>,
    /// For [`FLOOD`], a word that grows by every word that is touched.
    pub sum: Address<u32>,
    /// How many words there are.
    pub count: u32,
    /// For [`FLOOD`], the distance between them, in words.
    pub stride: u32,
}

kernel! {
    /// Writes each word's index to it. Any shape works.
    NUMBER_WORDS = fn number_words(params: WordsParams) {
        let mut index = thread::index_1d();
        while index < params.count.into() {
            params.words.write(index, index as u32);
            index += thread::grid_threads();
        }
    }
}

kernel! {
    /// Touches each word by an atomic that changes nothing, which leaves its line in its home partition
    /// of L2 and in no other. Blocks are whole warps.
    FLOOD = fn flood(params: WordsParams) {
        let (mut index, mut sum) = (thread::index_1d(), 0u32);
        while index < params.count.into() {
            sum = sum.wrapping_add(atomic::fetch_or(params.words.skip(index * u64::from(params.stride)).ptr(), 0));
            index += thread::grid_threads();
        }
        let sum = warp::sum(sum);
        if warp::lane_id() == 0 && sum != 0 {
            atomic::add(params.sum.ptr(), sum);
        }
    }
}
