//! Bulk copies: one thread has the SM's copy engine, which NVIDIA calls TMA, bring a tile into shared memory.
//!
//! They need a module for sm_90 or later, in PTX ISA 8.0 or later: `--arch sm_90 --isa 8.0`.
//!
//! ```
//! use warpscope_device::bulk::{self, Barrier};
//! use warpscope_device::{Address, kernel, shared_array, thread};
//!
//! kernel! {
//!     /// Launch one block of 256 threads.
//!     REVERSE = fn reverse(values: Address<u32>) {
//!         let (tile, me) = (shared_array![u32; 256], thread::thread_idx_x());
//!         let arrived = Barrier::at(shared_array![u64; 1]);
//!         if me == 0 {
//!             arrived.init(1);
//!             bulk::load(tile, values, 256, arrived);
//!         }
//!         thread::sync_threads();
//!         assert!(arrived.wait(0, 1_000_000_000));
//!         values.write(me.into(), tile.read(255 - me));
//!     }
//! }
//! ```

use crate::{Address, Shared, clock};

/// An `mbarrier`: 8 bytes of shared memory that count arrivals, and the bytes of copies.
///
/// A phase ends when all its arrivals have come and all their bytes have landed. The next one then begins.
/// Phases are numbered from 0.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "nvptx64"), expect(dead_code, reason = "only PTX uses the word"))]
pub struct Barrier(Shared<u64>);

impl Barrier {
    /// The barrier in this word.
    #[inline(always)]
    pub const fn at(word: Shared<u64>) -> Self {
        Self(word)
    }

    /// Begins phase 0. Each phase takes so many `arrivals`, and each [`load`] is one.
    ///
    /// # Safety
    /// The word has no other use. One thread calls this, once, and the others use the barrier only after
    /// they have synchronized with that one.
    #[inline(always)]
    pub unsafe fn init(self, arrivals: u32) {
        // SAFETY: the caller vouches for the word. The fence shows it to the copy engine.
        unsafe {
            ptx!(
                "mbarrier.init.shared::cta.b64 [{}], {};",
                "fence.proxy.async.shared::cta;",
                in(reg32) self.0.get(), in(reg32) arrivals,
                options(nostack),
            );
        }
    }

    /// Whether `phase` has ended, in which case this thread sees what was copied in it. The hardware may
    /// wait a little before it says no.
    ///
    /// # Safety
    /// The barrier is initialised, and `phase` is its present one or the one before.
    #[inline(always)]
    pub unsafe fn try_wait(self, phase: u32) -> bool {
        let has_ended: u32;
        // SAFETY: the caller vouches for the barrier.
        unsafe {
            ptx!(
                "{{ .reg .pred ended;",
                "mbarrier.try_wait.parity.shared::cta.b64 ended, [{}], {};",
                "selp.u32 {}, 1, 0, ended; }}",
                in(reg32) self.0.get(), in(reg32) phase % 2, out(reg32) has_ended,
                options(nostack),
            );
        }
        has_ended != 0
    }

    /// Waits until `phase` has ended or `limit` nanoseconds have passed, and says whether it has ended.
    ///
    /// # Safety
    /// As for [`try_wait`](Self::try_wait).
    #[inline(always)]
    #[must_use]
    pub unsafe fn wait(self, phase: u32, limit: u64) -> bool {
        // SAFETY: the caller vouches for the barrier.
        let has_ended = || unsafe { self.try_wait(phase) };
        // The wall clock is slow to read, and the first try is usually the last.
        has_ended() || clock::wait_until(limit, has_ended)
    }
}

/// Arrives at `barrier`, and starts to copy `count` values. The barrier's phase lasts until they have landed.
///
/// # Safety
/// The barrier is initialised. Both addresses and the bytes are multiples of 16, and a phase has under
/// 1 MiB. Until it ends, the block stays, and nothing writes the source or uses the target.
#[inline(always)]
pub unsafe fn load<T>(target: Shared<T>, source: Address<T>, count: u32, barrier: Barrier) {
    // SAFETY: the caller vouches for the addresses.
    unsafe {
        ptx!(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{barrier}], {bytes};",
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{target}], [{source}], {bytes}, [{barrier}];",
            target = in(reg32) target.get(),
            source = in(reg64) source.get(),
            bytes = in(reg32) count * size_of::<T>() as u32,
            barrier = in(reg32) barrier.0.get(),
            options(nostack),
        );
    }
}
