//! Reads a working set again and again, with each block keeping to its own share of the chunks.
//!
//! Nothing chooses a block's SM, so a block finds its share once it is running: it asks which side of
//! L2 its SM is on, and takes the next share of that side's chunks.

use bytemuck::{Pod, Zeroable};
use glam::UVec4;

use crate::Address;

/// The bytes of a chunk.
pub const CHUNK_BYTES: u32 = 4096;
/// The threads that read a chunk together, 16 bytes each.
pub const CHUNK_THREADS: u32 = CHUNK_BYTES / size_of::<UVec4>() as u32;

/// The chunks that the SMs of one side read.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Pile {
    /// Where they start in [`SharesParams::chunks`].
    pub first: u32,
    /// How many there are.
    pub count: u32,
    /// The shares that they are divided into, one for each block.
    pub shares: u32,
}

/// Parameters of [`READ_SHARES`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SharesParams {
    /// The working set.
    pub source: Address<UVec4>,
    /// The numbers of its chunks, pile after pile.
    pub chunks: Address<u32>,
    /// The side of each SM id: 0 or 1.
    pub sm_sides: Address<u32>,
    /// The pile of each side.
    pub piles: Address<Pile>,
    /// For each side, a counter of the shares that are taken, and then one of the blocks that have chosen.
    /// They start at zero, and the last block to choose leaves them so.
    pub taken: Address<u32>,
    /// A word that grows by every word that is read.
    pub sum: Address<u32>,
    /// Times that each chunk is read.
    pub passes: u32,
}

kernel! {
    /// Launch a block for each share, of a multiple of [`CHUNK_THREADS`], with 8 bytes of dynamic shared memory.
    READ_SHARES = fn read_shares(params: SharesParams) {
        use crate::bandwidth::pattern;
        use crate::device::{atomic, load, shared, thread, warp};

        /// Loads that a thread has in flight.
        const DEPTH: usize = 4;
        let (share, me) = (shared::dynamic_shared_mem::<[u32; 2]>(), thread::thread_idx_x());
        if me == 0 {
            let take = |side: u32| {
                (params.piles.read(side.into()), atomic::fetch_add(params.taken.skip(side.into()).ptr(), 1))
            };
            let side = params.sm_sides.read(thread::sm_id().into());
            let (mut pile, mut turn) = take(side);
            // If more blocks land on one side than it has shares, the other has as many left over.
            if turn >= pile.shares {
                (pile, turn) = take(1 - side);
            }
            thread::device_fence();
            if atomic::fetch_add(params.taken.skip(2).ptr(), 1) + 1 == thread::grid_dim_x() {
                params.taken.cast::<[u32; 3]>().write(0, [0; 3]);
            }
            let start_of = |turn: u32| pile.first + pile.count * turn / pile.shares.max(1);
            share.write(0, [start_of(turn), start_of(turn + 1)]);
        }
        thread::sync_threads();

        let ([first, end], teams) = (share.read(0), thread::block_dim_x() / CHUNK_THREADS);
        let (source, mut sum) = (params.source.skip((me % CHUNK_THREADS).into()), 0u32);
        for _ in 0..params.passes {
            let mut next = first + me / CHUNK_THREADS;
            while next < end {
                let quads: [UVec4; DEPTH] = core::array::from_fn(|turn| match next + turn as u32 * teams {
                    index if index < end => {
                        let chunk = params.chunks.read_with(load::Nc, index.into());
                        source.read_with(load::Cg, (chunk * CHUNK_THREADS).into())
                    }
                    _ => UVec4::ZERO,
                });
                #[expect(clippy::needless_range_loop, reason = "iterator adaptors leave the array in local memory")]
                for turn in 0..DEPTH {
                    sum = sum.wrapping_add(pattern::sum(quads[turn]));
                }
                next += DEPTH as u32 * teams;
            }
        }
        let sum = warp::sum(sum);
        if warp::lane_id() == 0 {
            atomic::add(params.sum.ptr(), sum);
        }
    }
}
