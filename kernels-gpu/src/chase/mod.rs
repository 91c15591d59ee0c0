//! The pointer chase: dependent loads between clock reads.
//!
//! A launch runs a [`Job`] or two on each of some SMs. A job times `windows` runs of `loads` loads each.
//! One load a window is the fine-grained chase, and many is the classic one.

mod chain;
pub mod code;
#[cfg(all(target_arch = "nvptx64", feature = "filler"))]
mod filler;
#[cfg(target_arch = "nvptx64")]
mod job;
pub mod list;
pub mod log;
#[cfg(target_arch = "nvptx64")]
mod path;
#[cfg(target_arch = "nvptx64")]
mod schedule;
#[cfg(target_arch = "nvptx64")]
mod walk;

use bytemuck::{Pod, Zeroable};
pub use chain::{Chain, Encoding};

use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::load;
use crate::harness::Span;
use crate::listen::LinkWatch;

/// The size of `CONSTANT_TABLE`, which is all of the constant memory that a module may have.
pub const CONSTANT_BYTES: usize = 64 << 10;

crate::device::constant! {
    /// What the kernels that read constant memory read.
    pub CONSTANT_TABLE: [u32; CONSTANT_BYTES / 4]
}
/// Slots that each SM has in the table of a launch.
pub const JOBS_PER_SM: u32 = 2;
/// Records that wait in shared memory before they are written out together.
pub const LOG_RECORDS: u32 = 512;
/// The shared memory that those take. A chain in shared memory comes after them.
pub const LOG_BYTES: u32 = LOG_RECORDS * size_of::<Record>() as u32;
/// Loads in a round of each of the classic chase's loops, which run one after another.
pub const UNROLL: [u32; 3] = [16, 4, 1];

/// The rounds of each loop in a window of `loads` loads. The first load comes before them all.
pub const fn rounds(loads: u32) -> [u32; 3] {
    let ([long, short, _], rest) = (UNROLL, loads - 1);
    [rest / long, rest % long / short, rest % short]
}

/// One timed window.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Record {
    /// The low 32 bits of the last value loaded.
    pub link: u32,
    /// Cycles between the two clock reads, or `u32::MAX` if they were more than that.
    pub cycles: u32,
}

/// Bits of [`Job::flags`].
pub mod flag {
    /// The walkers wait until every thread has finished warming.
    pub const BARRIERS: u32 = 1;
    /// The chain is in shared memory, and the block builds it there first.
    pub const IN_SHARED: u32 = 2;
    /// The job is there to disturb the others: it starts before them, and repeats until they end.
    pub const NEIGHBOUR: u32 = 4;
    /// Warming goes by rising address, whatever the order of the chain.
    pub const WARM_BY_ADDRESS: u32 = 8;
    /// The job's code is a rival: it runs before each lap of the chain, whose every load is timed.
    pub const CODE_IS_RIVAL: u32 = 16;
    /// The chain may fill L1, so records are written out in the slow way that takes none of it.
    pub const SPARE_L1: u32 = 32;
}

/// Values of [`Job::rival_path`].
pub mod rival {
    /// `ld.global.ca`.
    pub const GLOBAL: u32 = 0;
    /// `ld.global.nc`.
    pub const READ_ONLY: u32 = 1;
    /// The texture, over the same memory.
    pub const TEXTURE: u32 = 2;
}

/// What one SM is to do.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    /// The chain, which is already built unless it is in shared memory.
    pub chain: Chain,
    /// The address that the chain's offsets count from, as the load instruction understands it.
    pub base: u64,
    /// Room for `windows` records.
    pub records: Address<Record>,
    /// Threads that follow the chain; thread 0 is the one timed. Zero leaves the SM idle.
    pub walkers: u32,
    /// Loads in a window; at least 1.
    pub loads: u32,
    /// Windows to time.
    pub windows: u32,
    /// Links that the whole block reads beforehand, from the first step on.
    pub warm_links: u32,
    /// See [`flag`].
    pub flags: u32,
    /// How the rival bytes are read: see [`rival`].
    pub rival_path: u32,
    /// Where in the arena the bytes start that are read between warming and timing.
    pub rival_start: u32,
    /// How many there are. Reading them evicts the chain if both go through one cache.
    pub rival_bytes: u32,
    /// For [`CHASE_CODE`](code::CHASE_CODE): if not zero, a "load" is a lap of so many segments of code.
    pub code_segments: u32,
    /// How far round the chain warming and the first walker start.
    pub first_step: u32,
}

/// What became of a job. It starts as zeros.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Outcome {
    /// When and where the timed windows ran.
    pub span: Span,
    /// The base that was used, which only the block knows for shared memory.
    pub base: u64,
    /// In an SM's first slot, the blocks that landed there. They take its jobs in turn.
    pub claims: u32,
    /// The wrapping sum of [`digest`] of the link that each walker ended on.
    pub ends: u32,
}

/// A link's contribution to [`Outcome::ends`].
pub const fn digest(link: u64) -> u32 {
    crate::hash::random(0, link) as u32
}

/// An entry in the table of a launch.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    /// Written by the host.
    pub job: Job,
    /// Written by the GPU.
    pub outcome: Outcome,
}

/// How the blocks of a launch find each other. It starts as zeros, but for the link's watch.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Counters {
    /// Jobs that have a block.
    pub claimed: u32,
    /// Neighbours that have been round once.
    pub ready: u32,
    /// Other jobs that have ended.
    pub finished: u32,
    /// Blocks on an SM with no job. The first of them watches the clock, and the second the link.
    pub idle: u32,
    /// The nanoseconds that the first was kept from running.
    pub paused: u32,
    /// Padding.
    pub unused: u32,
    /// What the second saw.
    pub link: LinkWatch,
}

/// Parameters of the chase kernels. Launch enough blocks to fill the GPU, each with [`LOG_BYTES`]
/// of dynamic shared memory, and more for a chain that lives there.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChaseParams {
    /// The table, with [`JOBS_PER_SM`] slots for each SM id.
    pub slots: Address<Slot>,
    /// The launch's counters.
    pub counters: Address<Counters>,
    /// The global memory that rival bytes are in.
    pub arena: Address<u8>,
    /// A texture object over the arena, if any job uses it.
    pub texture: u64,
    /// The length of the table.
    pub slot_count: u32,
    /// How many slots have walkers.
    pub job_count: u32,
    /// How many of those are neighbours. Only the kernels for constant memory allow any.
    pub neighbour_count: u32,
    /// Where [`CHASE_UNIFORM`] starts. ptxas keeps a value in a uniform register only if it came from one.
    pub first_link: u32,
}

/// Parameters of [`BUILD_CHAINS`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BuildParams {
    /// Some slots of the table of the launch to come.
    pub slots: Address<Slot>,
    /// The memory that holds every chain.
    pub memory: Address<u8>,
    /// How many.
    pub slot_count: u64,
}

kernel! {
    /// Writes the chain of each of those jobs. Any shape works.
    BUILD_CHAINS = fn build_chains(params: BuildParams) { job::build_chains(params) }
}

macro_rules! chase_kernels {
    ($($(#[$doc:meta])* $entry:ident = fn $name:ident($params:ident) $load:expr;)*) => {$(
        kernel! {
            $(#[$doc])*
            $entry = fn $name($params: ChaseParams) { job::run($params, $load) }
        }
    )*};
}

chase_kernels! {
    /// The chase by `ld.global.ca`.
    CHASE_CA = fn chase_ca(params) load::Ca;
    /// The chase by `ld.global.cg`.
    CHASE_CG = fn chase_cg(params) load::Cg;
    /// The chase by `ld.global.cv`.
    CHASE_CV = fn chase_cv(params) load::Cv;
    /// The chase by `ld.global.nc`.
    CHASE_NC = fn chase_nc(params) load::Nc;
    /// The chase by a plain Rust dereference.
    CHASE_PLAIN = fn chase_plain(params) path::Plain;
    /// The chase by atomics.
    CHASE_ATOMIC = fn chase_atomic(params) path::Atomic;
    /// The chase by texture fetches.
    CHASE_TEXTURE = fn chase_texture(params) path::Texture(params.texture);
    /// The chase by `ld.shared`.
    CHASE_SHARED = fn chase_shared(params) load::Shared;
}

kernel! {
    /// The chase by `ld.const` through `CONSTANT_TABLE`, on the indexed path.
    CHASE_CONSTANT = fn chase_constant(params: ChaseParams) {
        job::run_constant(params, |job| job::follow(job, path::Constant))
    }
}

kernel! {
    /// The same on the uniform path. Blocks have 32 threads, and jobs have one walker and pointers.
    CHASE_UNIFORM = fn chase_uniform(params: ChaseParams) { job::run_uniform(params) }
}

kernel! {
    /// The chase through another SM's shared memory, in the sm_90 module only. Launch clusters of
    /// two blocks, of which only the last works. The job is slot 0; slot 1's outcome says where the memory was.
    CHASE_REMOTE in Clusters = fn chase_remote(params: ChaseParams) {
        job::run_remote(params)
    }
}
