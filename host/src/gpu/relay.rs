//! The smallest whole launcher here, and the one to copy: safe to call, and checked.

use kernels_gpu::relay::{RELAY, RelayParams};

use super::{Buffer, Gpu, Shape};
use crate::error::require;
use crate::{Error, Result};

impl Gpu {
    /// The cycles that a block of `threads` takes to pass a count on `rounds` times.
    pub fn time_relay(&self, threads: u32, rounds: u16) -> Result<u64> {
        require!(
            threads.is_power_of_two() && rounds > 0,
            "a relay needs a round, and a power of two of threads"
        );
        let (kernel, shape) = (self.kernel(&RELAY)?.with_shared(4)?, Shape { blocks: 1, threads });
        kernel.check(shape)?;
        let mut finish = Buffer::zeroed(self, 1)?;
        finish.poison(1)?;
        // SAFETY: there is room for the result, and a buffer waits for the kernel before it is freed.
        unsafe { kernel.launch(shape, RelayParams { finish: finish.address(), rounds: rounds.into() })? };

        let finish = finish.to_vec(1)?[0];
        if finish.count != u64::from(rounds) {
            return Err(Error::Verification(format!("a relay of {rounds} rounds counted {}", finish.count)));
        }
        Ok(finish.cycles)
    }
}
