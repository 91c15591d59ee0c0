//! Kernels that prepare for a measurement: they hold a stream, find the SMs, and empty L2.

use bytemuck::{Pod, Zeroable};

use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::{atomic, clock, load, thread};

/// How long a block waits for others to arrive, in nanoseconds.
pub const ARRIVAL_LIMIT: u64 = 2_000_000;

/// Parameters of [`GATE`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GateParams {
    /// A word of pinned host memory. The host opens the gate by making it non-zero.
    pub open: Address<u32>,
    /// A word of pinned host memory, set to 1 if the gate gave up waiting.
    pub expired: Address<u32>,
    /// How long to wait, in nanoseconds.
    pub limit: u64,
}

kernel! {
    /// Holds its stream while the host queues work behind it. Launch one thread.
    GATE = fn gate(params: GateParams) {
        if !clock::wait_until(params.limit, || params.open.ptr().read_volatile() != 0) {
            params.expired.ptr().write_volatile(1);
        }
    }
}

/// Where and when a block ran, by both clocks.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The wall clock at the start, in nanoseconds.
    pub start: u64,
    /// Nanoseconds from start to end.
    pub nanoseconds: u64,
    /// Cycles from start to end.
    pub cycles: u64,
    /// The SM's id.
    pub sm: u64,
}

#[cfg(target_arch = "nvptx64")]
impl Span {
    /// Runs `work` between reads of both clocks.
    #[inline(always)]
    pub fn of(work: impl FnOnce()) -> Self {
        let (start, first_cycle) = (clock::nanoseconds(), clock::cycles());
        work();
        Self {
            start,
            nanoseconds: clock::nanoseconds().wrapping_sub(start),
            cycles: clock::cycles().wrapping_sub(first_cycle),
            sm: thread::sm_id().into(),
        }
    }
}

/// Parameters of [`SURVEY`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SurveyParams {
    /// A counter that starts at zero.
    pub arrived: Address<u32>,
    /// One for each block.
    pub spans: Address<Span>,
    /// How long each block stays once all have arrived, in nanoseconds.
    pub stay: u64,
}

kernel! {
    /// Records each block's SM and its clock rate. No block leaves before all have arrived, so a
    /// grid that fills the GPU meets every SM.
    SURVEY = fn survey(params: SurveyParams) { record_span(params) }
}

kernel! {
    /// The same, in the sm_90 module only. A kernel that has been given a cluster size keeps it.
    SURVEY_CLUSTERS in Clusters = fn survey_clusters(params: SurveyParams) {
        record_span(params)
    }
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn record_span(params: SurveyParams) {
    if thread::thread_idx_x() == 0 {
        // SAFETY: the counter starts at zero, and there is a span for each block.
        unsafe {
            meet(params.arrived);
            let span = Span::of(|| _ = clock::wait_until(params.stay, || false));
            params.spans.skip(thread::block_idx_x().into()).ptr().write(span);
        }
    }
    thread::sync_threads();
}

/// Waits, for a while, until one thread of every block has called it, and says whether all did.
///
/// # Safety
/// `arrived` is a counter that starts at zero and has no other use.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub unsafe fn meet(arrived: Address<u32>) -> bool {
    // SAFETY: the counter is changed only atomically.
    unsafe {
        atomic::fetch_add(arrived.ptr(), 1);
        clock::wait_until(ARRIVAL_LIMIT, || arrived.ptr().read_volatile() == thread::grid_dim_x())
    }
}

/// Parameters of [`SCRUB`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ScrubParams {
    /// Memory that nothing else uses.
    pub start: Address<u8>,
    /// Its size.
    pub bytes: u64,
}

kernel! {
    /// Reads every sector of a buffer much larger than L2, which pushes out what was there.
    SCRUB = fn scrub(params: ScrubParams) {
        const SECTOR: u64 = 32;
        let mut sum = 0;
        let mut offset = thread::index_1d() * SECTOR;
        while offset < params.bytes {
            sum ^= params.start.skip(offset).cast::<u32>().read_with(load::Cg, 0);
            offset += thread::grid_threads() * SECTOR;
        }
        thread::consume(sum);
    }
}
