//! The smallest whole kernel here, and the one to copy: a block passes a count from thread to thread.

use bytemuck::{Pod, Zeroable};

use crate::Address;
#[cfg(target_arch = "nvptx64")]
use crate::device::{clock, shared, thread};

/// How a relay ended.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Finish {
    /// Cycles for all the rounds.
    pub cycles: u64,
    /// The count, which is the number of rounds unless a thread missed another's write.
    pub count: u64,
}

/// Parameters of [`RELAY`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RelayParams {
    /// Room for one.
    pub finish: Address<Finish>,
    /// The number of rounds.
    pub rounds: u32,
}

kernel! {
    /// In each round the next thread adds 1 to a count in shared memory, and all meet at a barrier.
    /// Launch one block, of a power of two of threads, with 4 bytes of dynamic shared memory.
    RELAY = fn relay(params: RelayParams) {
        let (count, me) = (shared::to_pointer::<u32>(shared::dynamic()), thread::thread_idx_x());
        let start = clock::cycles();
        for round in 0..params.rounds {
            if me == round & (thread::block_dim_x() - 1) {
                count.write(if round == 0 { 1 } else { count.read() + 1 });
            }
            thread::sync_threads();
        }
        if me == 0 {
            let cycles = clock::cycles().wrapping_sub(start);
            params.finish.ptr().write(Finish { cycles, count: count.read().into() });
        }
    }
}
