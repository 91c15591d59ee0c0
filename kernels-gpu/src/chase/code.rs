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

        job::run_constant(params, |whole| {
            let (is_rival, mut end) = (whole.flags & flag::CODE_IS_RIVAL != 0, 0);
            let (windows, mut done) = (if is_rival { whole.chain.links } else { whole.windows }, 0);
            while done < whole.windows {
                let job = Job { windows, records: whole.records.skip(done.into()), ..*whole };
                if job.code_segments != 0 {
                    // A rival goes through the timed loop too, since a second copy would double the module.
                    let code = Job { windows: if is_rival { 1 } else { windows }, ..job };
                    let window = |count: u32| count.wrapping_add(super::filler::run(job.code_segments, job.loads));
                    end = digest(walk::record(&code, 0, 0, window).into());
                }
                if job.code_segments == 0 || is_rival {
                    end = job::follow(&job, path::Constant);
                }
                done += windows;
            }
            end
        })
    }
}
