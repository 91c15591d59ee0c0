//! Which kernel transforms, and in what shape.

use kernels_gpu::transform::{INDEX_LIMIT, Rank, SHORT_BLOCK, WIDE_BLOCK_LIMIT, in_flight};

use super::RING;
use crate::Result;
use crate::error::require;
use crate::gpu::Shape;
use crate::transform::Vertex;

/// Threads in a block with several vertices a thread, and with one.
pub(super) const SMALL_BLOCK: u32 = 256;
const LARGE_BLOCK: u32 = 512;
/// The most vertices that one thread takes, and the most blocks. Both keep a transform to seconds.
const MAX_RUN: u64 = 1 << 20;
const MAX_BLOCKS: u64 = 1 << 24;
/// The most vertices that a thread, and that an SM, takes in one launch of a shape that the caller
/// chose. However poor the shape, the launch then ends well within a second.
const THREAD_SHARE: u64 = 1 << 17;
const SM_SHARE: u64 = 1 << 22;
/// Blocks that any SM holds at once, if they are small enough for a thread's share to matter.
const SM_BLOCKS: u64 = 16;
/// The most threads of the blocked kernel, each of which leaves a rank for the host.
const MAX_BLOCKED_WORKERS: u64 = 1 << 27;

/// Which kernel does the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// Coalesced accesses, and the minimum found on the GPU in the same launch
    #[default]
    Fused,
    /// The textbook kernel: a contiguous run for each thread, and minima finished on the host
    Blocked,
}

/// How to launch the transform. The default is the fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The kernel.
    pub variant: Variant,
    /// Blocks in the grid, or `None` to have them chosen.
    pub blocks: Option<u32>,
    /// Threads in a block, or `None` to have them chosen.
    pub threads: Option<u32>,
}

/// What a [`Launch`] comes to for some vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub kind: Kind,
    pub shape: Shape,
    /// The vertices of each launch but the last. A rank has room for 31 bits of index.
    pub share: u64,
    pub launches: usize,
    /// The ranks that each launch leaves for the host.
    pub ranks: usize,
}

/// What a plan needs to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub sms: u64,
    /// The threads of the short kernel that it runs at once.
    pub resident: u64,
}

/// One of a vertex type's [`Kernels`](kernels_gpu::transform::Kernels).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Fused,
    Short,
    Minimum,
    Blocked,
}

impl Launch {
    /// Checks everything that depends on neither the device nor the vertices.
    pub fn validate(self, stores: bool) -> Result<()> {
        require!(stores || self.variant == Variant::Fused, "the blocked kernel cannot find the minimum only");
        require!(
            self.blocks != Some(0) && self.threads != Some(0),
            "a launch needs at least 1 block and 1 thread"
        );
        Ok(())
    }

    /// Plans for `count` vertices.
    ///
    /// Unless told otherwise, each block takes one tile and ends. The GPU's accesses then stay in a
    /// narrow moving window, which DRAM serves faster than it does a grid that strides. The window
    /// is narrowest with one vertex a thread, but a short input is done sooner if all blocks start
    /// at once.
    pub(super) fn plan<V: Vertex>(self, count: usize, stores: bool, gpu: Capacity) -> Result<Plan> {
        self.validate(stores)?;
        let Capacity { sms, resident } = gpu;
        let (count, several) = (count as u64, in_flight::<V>() as u64);
        let is_short = (resident + 1..=resident * several).contains(&count)
            && self.threads.is_none_or(|threads| threads == SHORT_BLOCK)
            && self
                .blocks
                .is_none_or(|blocks| count.div_ceil(u64::from(SHORT_BLOCK) * several) == u64::from(blocks));
        let (kind, threads, each) = match self.variant {
            Variant::Blocked => (Kind::Blocked, LARGE_BLOCK, 1),
            Variant::Fused if !stores => (Kind::Minimum, SMALL_BLOCK, several),
            Variant::Fused if is_short => (Kind::Short, SHORT_BLOCK, several),
            Variant::Fused => (Kind::Fused, LARGE_BLOCK, 1),
        };
        let threads = self.threads.unwrap_or(threads);
        let tile = u64::from(threads) * each;
        let most = match kind {
            Kind::Blocked => MAX_BLOCKED_WORKERS / tile,
            _ if V::Rank::WIDE => u64::from(WIDE_BLOCK_LIMIT) / count.div_ceil(INDEX_LIMIT).max(1),
            _ => u64::MAX,
        };
        let most = most.min(MAX_BLOCKS).min(INDEX_LIMIT / tile).max(1);
        let running = |each_sm: u64| self.blocks.map_or(u64::MAX, u64::from).min(sms * each_sm);
        let brief =
            (running(SM_BLOCKS) * u64::from(threads)).saturating_mul(THREAD_SHARE).min(running(1) * SM_SHARE);
        let share = if self == Self::default() { INDEX_LIMIT } else { brief.min(INDEX_LIMIT) };
        let blocks = self.blocks.unwrap_or(count.min(share).div_ceil(tile).clamp(1, most) as u32);
        require!(u64::from(blocks) <= most, "this kernel takes at most {most} blocks of {threads} threads");
        let shape = Shape { blocks, threads };
        require!(
            count.div_ceil(shape.workers()) <= MAX_RUN,
            "a thread takes at most {MAX_RUN} vertices: use more blocks or threads"
        );
        let ranks = match kind {
            Kind::Blocked => shape.workers() as usize,
            _ if V::Rank::WIDE => blocks as usize,
            _ => 0,
        };
        let launches = count.div_ceil(share) as usize;
        require!(launches < RING, "this shape would take {launches} launches: use more blocks or threads");
        Ok(Plan { kind, shape, share, launches, ranks })
    }
}

#[cfg(test)]
mod tests {
    use glam::{DVec4, Vec4};

    use super::*;

    const GPU: Capacity = Capacity { sms: 100, resident: 1024 };

    #[test]
    fn the_short_kernel_is_for_inputs_that_only_it_loads_at_once() {
        let plan = |count| Launch::default().plan::<Vec4>(count, true, GPU).unwrap();
        assert_eq!(
            [1024, 1025, 4096, 4097].map(|count| plan(count).kind),
            [Kind::Fused, Kind::Short, Kind::Short, Kind::Fused]
        );
        assert_eq!(plan(4096).shape, Shape { blocks: 4, threads: 256 });
        assert_eq!(plan(4097).shape, Shape { blocks: 9, threads: 512 });
    }

    #[test]
    fn the_short_kernel_runs_only_in_its_own_shape() {
        let kind = |(blocks, threads)| {
            Launch { blocks, threads, ..Launch::default() }.plan::<Vec4>(4000, true, GPU).unwrap().kind
        };
        assert_eq!([(Some(4), Some(256)), (None, Some(256)), (Some(4), None)].map(kind), [Kind::Short; 3]);
        assert_eq!([(Some(3), Some(256)), (Some(5), None), (None, Some(128))].map(kind), [Kind::Fused; 3]);
    }

    #[test]
    fn the_blocks_of_all_launches_fit_the_slots_for_wide_ranks() {
        let plan = Launch::default().plan::<DVec4>(5 << 30, true, GPU).unwrap();
        assert!(plan.launches == 3 && plan.launches * plan.ranks <= WIDE_BLOCK_LIMIT as usize);
        let too_many = Launch { blocks: Some(WIDE_BLOCK_LIMIT + 1), ..Launch::default() };
        assert!(too_many.plan::<DVec4>(1, true, GPU).is_err() && too_many.plan::<Vec4>(1, true, GPU).is_ok());
    }

    #[test]
    fn a_poor_shape_is_split_into_short_launches_and_the_default_is_not() {
        let launches = |blocks, threads, count| {
            Launch { blocks, threads, ..Launch::default() }.plan::<Vec4>(count, true, GPU).unwrap().launches
        };
        assert_eq!(launches(None, None, 1 << 31), 1);
        assert_eq!(launches(Some(1), Some(1), 1 << 20), 8);
        assert_eq!(launches(Some(1), Some(1024), 1 << 30), 256);
        assert_eq!(launches(None, Some(1), 1 << 31), 11);
        let split =
            Launch { threads: Some(512), ..Launch::default() }.plan::<Vec4>(1 << 31, true, GPU).unwrap();
        assert_eq!(split.shape.workers(), split.share);
    }

    #[test]
    fn a_shape_that_would_run_for_seconds_or_overflow_an_index_is_refused() {
        let shaped =
            |blocks, threads| Launch { blocks: Some(blocks), threads: Some(threads), ..Launch::default() };
        for (launch, count) in [(shaped(1, 1), 1 << 24), (shaped(1 << 30, 1), 1), (shaped(1 << 22, 1024), 1)]
        {
            assert!(launch.plan::<Vec4>(count, true, GPU).is_err(), "{launch:?}");
        }
    }
}
