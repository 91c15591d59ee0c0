//! Reads that pass through shared memory: by bulk copies into it, and from that of another block.

use glam::UVec4;

use super::ReadParams;
use crate::Address;

/// Parameters of [`READ_BULK`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BulkParams {
    /// The tiles, side by side.
    pub source: Address<UVec4>,
    /// [`SUMS`](super::SUMS) words, whose total grows by the [`sampled_word`] of every tile.
    pub sums: Address<u32>,
    /// How many tiles there are. Tile `t` is read by block `t % blocks`.
    pub tiles: u32,
    /// Quads in a tile.
    pub tile_quads: u32,
    /// Tiles that a block keeps in flight.
    pub depth: u32,
}

impl BulkParams {
    /// The dynamic shared memory of a block: a tile and a barrier for each stage.
    pub const fn shared_bytes(tile_bytes: u64, depth: u32) -> u64 {
        (tile_bytes + size_of::<u64>() as u64) * depth as u64
    }
}

/// The word of a tile that is added up, which is elsewhere in each. One thread could not add up them all
/// in time, and the barrier has counted the bytes of the others.
#[inline(always)]
pub const fn sampled_word(tile: u32, tile_quads: u32) -> u32 {
    ((tile.wrapping_mul(0x9e37_79b5) as u64 * (4 * tile_quads) as u64) >> 32) as u32
}

kernel! {
    /// Reads tiles through a ring of stages in shared memory. As soon as a tile has landed, its stage
    /// takes another. Launch blocks of one thread, and no more of them than there are sums.
    READ_BULK in Bulk = fn read_bulk(params: BulkParams) { read_bulk(params) }
}

#[cfg(all(target_arch = "nvptx64", feature = "bulk"))]
#[inline(always)]
unsafe fn read_bulk(BulkParams { source, sums, tiles, tile_quads, depth }: BulkParams) {
    use crate::device::bulk::{self, Barrier};
    use crate::device::{atomic, shared, thread};

    let (me, blocks) = (thread::block_idx_x(), thread::grid_dim_x());
    let room = |stage: u32| shared::dynamic_shared_mem::<UVec4>().skip(stage * tile_quads);
    let barrier = |stage| Barrier::at(room(depth).cast().skip(stage));
    // SAFETY: the source holds every tile, and a stage takes its next one only after its last was read.
    unsafe {
        let fetch = |stage, tile: u32| {
            if tile < tiles {
                let start = source.skip(u64::from(tile) * u64::from(tile_quads));
                bulk::load(room(stage), start, tile_quads, barrier(stage));
            }
        };
        for stage in 0..depth {
            barrier(stage).init(1);
            fetch(stage, me + stage * blocks);
        }
        let (mut tile, mut stage, mut phase, mut sum) = (me, 0, 0, 0u32);
        while tile < tiles && barrier(stage).wait(phase, crate::waits::WAIT_LIMIT) {
            let word = room(stage).cast::<u32>().read(sampled_word(tile, tile_quads));
            fetch(stage, tile + depth * blocks);
            sum = sum.wrapping_add(word);
            tile += blocks;
            (stage, phase) = if stage + 1 == depth { (0, phase + 1) } else { (stage + 1, phase) };
        }
        atomic::add(sums.skip(me.into()), sum);
    }
}

/// The quads that each thread of [`READ_REMOTE`] has in a tile, and in flight.
pub const REMOTE_DEPTH: u32 = 8;

kernel! {
    /// Each block copies its tile to dynamic shared memory, and adds up the other block's again and again.
    /// Launch clusters of two. The first of each holds tile 0 and the second tile 1, and the tiles to visit
    /// are 2. The second has sums of its own, after the first's. It keeps spans.
    READ_REMOTE in Clusters = fn read_remote(params: ReadParams) {
        use crate::device::load::{Cg, Load, Remote};
        use crate::device::{cluster, shared, thread};

        let (rank, tile) = (cluster::rank(), REMOTE_DEPTH * thread::block_dim_x());
        let own = shared::dynamic_shared_mem::<UVec4>();
        for row in 0..REMOTE_DEPTH {
            let index = row * thread::block_dim_x() + thread::thread_idx_x();
            own.write(index, params.source.read_with(Cg, (rank * tile + index).into()));
        }
        cluster::sync();
        // With an even grid, a block's visits are all to the tile with the number of its rank.
        let theirs = cluster::map_shared(own.get(), rank ^ 1).wrapping_sub(rank * tile * 16);
        let params = ReadParams { sums: params.sums.skip((rank * super::SUMS).into()), ..params };
        super::kernels::add_up_watched::<{ REMOTE_DEPTH as usize }>(params, |index| Remote.load(theirs.wrapping_add(index * 16).into()));
        // Its shared memory must outlast the other block's reads.
        cluster::sync();
    }
}
