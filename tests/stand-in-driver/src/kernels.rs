//! Just enough of the kernels for the host to get past its first checks. All others do nothing.

mod fetches;
mod health;
mod waits;

use std::ffi::c_void;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use kernels_gpu::Address;
use kernels_gpu::chase::{self, CONSTANT_BYTES, ChaseParams, JOBS_PER_SM, Record, Slot};
use kernels_gpu::harness::{GATE, GateParams, SURVEY, SURVEY_CLUSTERS, Span, SurveyParams};
use kernels_gpu::listen::{LISTEN, LinkWatch, ListenParams};
use kernels_gpu::waits::CLUSTER_BARRIER;

use super::{bandwidth, clock, is, links, numbers, sms};

/// The cycles of every load.
const LATENCY: u32 = 50;
const INVALID_CLUSTER_SIZE: u32 = 912;

static CLUSTER_WIDTH: AtomicU32 = AtomicU32::new(1);

/// The address and the size of the constant table.
pub fn constant_table() -> (*mut u8, usize) {
    static TABLE: [AtomicU8; CONSTANT_BYTES] = [const { AtomicU8::new(0) }; CONSTANT_BYTES];
    (TABLE.as_ptr().cast_mut().cast(), CONSTANT_BYTES)
}

/// Sets the `CUfunction_attribute` with this number, for every kernel.
pub fn set_attribute(number: u32, value: u32) {
    if number == 11 {
        CLUSTER_WIDTH.store(value, Ordering::Relaxed);
    }
}

/// The element at `index` of an array in the host's memory.
pub fn at<T>(array: Address<T>, index: u32) -> *mut T {
    array.skip(index.into()).get() as *mut T
}

fn span(sm: u32, nanoseconds: u64) -> Span {
    Span { start: 0, nanoseconds, cycles: nanoseconds, sm: sm.into() }
}

/// Runs the kernel of this name, or returns the driver's code for why not.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, blocks: u32, threads: u32, params: *const c_void) -> Result<(), u32> {
    let in_clusters = [SURVEY_CLUSTERS.name, chase::CHASE_REMOTE.name, CLUSTER_BARRIER.name].contains(&name);
    if in_clusters && CLUSTER_WIDTH.load(Ordering::Relaxed) > numbers("STAND_IN_CLUSTER", "8")[0] {
        return Err(INVALID_CLUSTER_SIZE);
    }
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        if [SURVEY.name, SURVEY_CLUSTERS.name].contains(&name) {
            let SurveyParams { spans, stay, .. } = *params.cast();
            // Beside another client of MPS, a grid that fills the GPU has to wait for room.
            let start = if blocks > 1 && numbers("STAND_IN_MPS", "0")[0] > 1 { 1_000_000 } else { 0 };
            for (block, sm) in (0..blocks).zip(sms().into_iter().cycle()) {
                *at(spans, block) = Span { start, ..span(sm, stay) };
            }
        } else if name == GATE.name {
            let is_blocking = is("CUDA_LAUNCH_BLOCKING", "1") || is("STAND_IN_KIND", "profiled");
            *at((*params.cast::<GateParams>()).expired, 0) = is_blocking.into();
        } else if name == LISTEN.name {
            let ListenParams { heard, stay } = *params.cast();
            (*at(heard, 0)).ended = 1;
            watch_link(&mut (*at(heard, 0)).link, stay);
        } else if name == chase::CHASE_CA.name || (name == chase::CHASE_CV.name && links::are_on()) {
            let ChaseParams { slots, slot_count, counters, .. } = *params.cast();
            for sm in sms().into_iter().filter(|sm| sm * JOBS_PER_SM < slot_count) {
                chase(
                    &mut *at(slots, sm * JOBS_PER_SM),
                    span(sm, if name == chase::CHASE_CV.name { 1_000_000 } else { 1 }),
                );
            }
            watch_link(&mut (*at(counters, 0)).link, 1_000_000);
        } else if name.starts_with("wait") {
            waits::run(name, blocks, params);
        } else {
            let time =
                bandwidth::run(name, blocks, threads, params).or_else(|| health::run(name, blocks, params));
            clock::work(time.or_else(|| fetches::run(name, blocks, threads, params)).unwrap_or(1000.0));
        }
    }
    Ok(())
}

/// Large copies slow few loads here, so that only the copy engine can prove them.
fn watch_link(watch: &mut LinkWatch, nanoseconds: u64) {
    let slow = [("large", nanoseconds / 15), ("small", nanoseconds / 2), ("host", nanoseconds / 2)];
    let slow = slow.into_iter().find(|(cause, _)| is("STAND_IN_COPIER", cause)).map_or(0, |(_, slow)| slow);
    if watch.word.get() != 0 {
        (watch.least, watch.slow, watch.span) = (1000, slow, span(0, nanoseconds));
    }
}

/// A chase by one walker.
unsafe fn chase(Slot { job, outcome }: &mut Slot, span: Span) {
    let mut step = job.first_step;
    for window in 0..job.windows {
        step = (step + job.loads) % job.chain.links;
        let link = job.chain.link_to(step, job.base);
        // SAFETY: the job has a record for each window.
        unsafe {
            *(job.records.skip(window.into()).get() as *mut Record) =
                Record { link: link as u32, cycles: LATENCY * job.loads }
        };
        (outcome.span, outcome.base, outcome.ends) = (span, job.base, chase::digest(link));
    }
}
