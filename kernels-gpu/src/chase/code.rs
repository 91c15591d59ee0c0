//! A chase through instructions: laps of a long body of straight-line code.

use super::ChaseParams;

/// Bytes of machine code in a segment: 128 instructions of 16 bytes, on Volta and later.
pub const SEGMENT_BYTES: u32 = 2048;
/// Instructions in a segment.
pub const SEGMENT_INSTRUCTIONS: u32 = 128;
/// The additions among them. The other two decide whether the lap ends there.
pub const SEGMENT_ADDITIONS: u32 = 126;
/// Segments in the body.
pub const SEGMENTS: u32 = 128;
/// The most laps in a window, below which an `f32` counts the additions exactly.
pub const MAX_LAPS: u32 = 2048;

kernel! {
    /// [`CHASE_CONSTANT`](super::CHASE_CONSTANT), and jobs that run code. The "link" of such a job
    /// is the number of additions that it has made.
    CHASE_CODE in Filler = fn chase_code(params: ChaseParams) {
        use super::{Job, digest, flag, job, path, walk};

        job::run_constant(params, |job| {
            let (is_rival, mut end) = (job.flags & flag::CODE_IS_RIVAL != 0, 0);
            if job.code_segments != 0 {
                // A rival goes through the timed loop too, since a second copy of the code would double the module.
                let code = if is_rival { Job { loads: 1, windows: 1, ..*job } } else { *job };
                let window = |count: u32| count.wrapping_add(super::filler::run(code.code_segments, code.loads));
                end = digest(walk::record(&code, 0, 0, window).into());
            }
            if job.code_segments == 0 || is_rival { job::follow(job, path::Constant) } else { end }
        })
    }
}
