//! Notices other programs. The GPU runs one program at a time, so their work is a pause in ours.

use std::sync::atomic::Ordering;

use kernels_gpu::harness::{LISTEN, ListenParams};

use super::{Buffer, Gpu, Shape};
use crate::{Error, Result};

/// A pause longer than this, in nanoseconds, is a switch to another program and back.
const PAUSE: u32 = 40_000;
/// How long to listen, in nanoseconds. A busy program gets a turn every two milliseconds or so.
const STAY: u64 = 5_000_000;

impl Gpu {
    /// How many times so far another program has been seen to take the GPU.
    pub fn disturbances(&self) -> u32 {
        self.0.disturbances.load(Ordering::Relaxed)
    }

    /// Whether a kernel that was kept from running for `nanoseconds` was left alone.
    pub(super) fn was_left_alone(&self, nanoseconds: u32) -> bool {
        self.0.disturbances.fetch_add((nanoseconds > PAUSE).into(), Ordering::Relaxed);
        nanoseconds <= PAUSE
    }

    /// Whether no other program takes the GPU in the next few milliseconds.
    pub fn is_quiet(&self) -> Result<bool> {
        let mut pause = Buffer::zeroed(self, 1)?;
        pause.poison(1)?;
        let params = ListenParams { longest_pause: pause.address(), stay: STAY };
        // SAFETY: the buffer holds the one word.
        unsafe { self.kernel(&LISTEN)?.launch(Shape { blocks: 1, threads: 1 }, params)? };
        match pause.to_vec(1)?[0] {
            u32::MAX => {
                Err(Error::Verification("the kernel that listens for other programs left no record".into()))
            }
            longest => Ok(self.was_left_alone(longest)),
        }
    }
}
