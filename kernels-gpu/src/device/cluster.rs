//! Thread-block clusters: blocks that run together in one GPC and can read each other's shared memory.

use core::arch::asm;

use super::special_register;

/// This block's index in its cluster.
#[inline(always)]
pub fn rank() -> u32 {
    special_register!(reg32, "mov.u32 {}, %cluster_ctarank;", pure, nomem, nostack)
}

/// Where this block's shared `address` is in the block of that `rank`.
#[inline(always)]
pub fn map_shared(address: u32, rank: u32) -> u32 {
    let mapped;
    // SAFETY: converting an address changes nothing.
    unsafe {
        asm!("mapa.shared::cluster.u32 {}, {}, {};", out(reg32) mapped, in(reg32) address, in(reg32) rank, options(pure, nomem, nostack));
    }
    mapped
}

/// Waits for every thread of the cluster, and makes their earlier stores visible.
#[inline(always)]
pub fn sync() {
    // SAFETY: a barrier touches no memory.
    unsafe { asm!("barrier.cluster.arrive;", "barrier.cluster.wait;", options(nostack)) }
}
