//! Just enough of the kernels for the host to get past its first checks. All others do nothing.

use std::ffi::c_void;
use std::sync::atomic::AtomicU8;

use kernels_gpu::chase::{self, CONSTANT_BYTES, ChaseParams, JOBS_PER_SM, Record, Slot};
use kernels_gpu::harness::{LISTEN, ListenParams, SURVEY, Span, SurveyParams};

/// The cycles of every load.
const LATENCY: u32 = 50;

/// The address and the size of the constant table.
pub fn constant_table() -> (*mut u8, usize) {
    static TABLE: [AtomicU8; CONSTANT_BYTES] = [const { AtomicU8::new(0) }; CONSTANT_BYTES];
    (TABLE.as_ptr().cast_mut().cast(), CONSTANT_BYTES)
}

/// Runs the kernel of this name.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, blocks: u32, params: *const c_void) {
    let span = |sm: u32, nanoseconds| Span { start: 0, nanoseconds, cycles: nanoseconds, sm: sm.into() };
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        if name == SURVEY.name {
            let SurveyParams { spans, stay, .. } = *params.cast();
            for (block, sm) in (0..blocks).zip(super::sms().into_iter().cycle()) {
                *(spans.skip(block.into()).get() as *mut Span) = span(sm, stay);
            }
        } else if name == LISTEN.name {
            *((*params.cast::<ListenParams>()).longest_pause.get() as *mut u32) = 0;
        } else if name == chase::CHASE_CA.name {
            let ChaseParams { slots, slot_count, .. } = *params.cast();
            for sm in super::sms().into_iter().filter(|sm| sm * JOBS_PER_SM < slot_count) {
                chase(&mut *(slots.skip((sm * JOBS_PER_SM).into()).get() as *mut Slot), span(sm, 1));
            }
        }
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
