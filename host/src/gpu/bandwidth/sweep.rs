//! One launch of a bandwidth kernel, as plain data.

use kernels_gpu::bandwidth::{DEEP, DEPTHS, Tiles};

use super::QUAD;
use crate::Result;
use crate::error::require;
use crate::gpu::Shape;
use crate::units::Bytes;

/// What a sweep does with each quad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Reads it with L1 bypassed.
    Read,
    /// The same, and each block records its SM and its time if their number is limited.
    ReadWatched,
    /// Reads it through L1, and records the same.
    ReadL1,
    /// Reads a copy of it in shared memory, and records the same.
    ReadShared,
    /// Writes it.
    Write,
    /// Reads it and writes it elsewhere.
    Copy,
    /// Reads it and another, and writes a weighted sum.
    Triad,
}

impl Operation {
    /// The arrays that it reads or writes.
    pub fn arrays(self) -> u64 {
        match self {
            Self::Copy => 2,
            Self::Triad => 3,
            _ => 1,
        }
    }

    /// Whether it writes.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Copy | Self::Triad)
    }

    fn can_keep_spans(self) -> bool {
        matches!(self, Self::ReadWatched | Self::ReadL1 | Self::ReadShared)
    }
}

/// Passes over a footprint, in one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sweep {
    /// What is done.
    pub operation: Operation,
    /// The bytes of each array that a pass spans. What does not fill a tile is left out.
    pub footprint: u64,
    /// How many times it is gone over.
    pub passes: u32,
    /// Threads in a block, in whole warps.
    pub threads: u32,
    /// Accesses that a thread has in flight: one of [`Self::DEPTHS`].
    pub depth: u32,
    /// The most blocks that share the work. With `None`, each visit to a tile is a block.
    pub blocks: Option<u32>,
    /// Bytes from one 16-byte access to the next. Only [`Operation::Read`] can leave gaps.
    pub stride: u32,
    /// Whether each SM is kept half empty, if the operation writes. With fewer accesses in flight,
    /// DRAM can serve a mix of reads and writes faster.
    pub half_full: bool,
}

impl Sweep {
    /// The depths that there are kernels for. Those that record spans have only the greatest.
    pub const DEPTHS: [u32; 2] = DEPTHS;

    /// One dense pass, in a shape that is good for most purposes.
    pub fn new(operation: Operation, footprint: u64) -> Self {
        Self {
            operation,
            footprint,
            passes: 1,
            threads: 256,
            depth: DEEP,
            blocks: None,
            stride: QUAD as u32,
            half_full: false,
        }
    }

    /// The same, with enough passes to move `bytes`.
    pub fn moving(self, bytes: u64) -> Self {
        let pass = Self { passes: 1, ..self }.bytes().max(1);
        Self { passes: bytes.div_ceil(pass).min(u32::MAX.into()) as u32, ..self }
    }

    /// The bytes that its threads read and write.
    pub fn bytes(&self) -> u64 {
        self.quads() * QUAD * u64::from(self.passes) * self.operation.arrays()
    }

    /// The bytes that a tile spans.
    pub(crate) fn tile_span(&self) -> u64 {
        self.tile_quads() * u64::from(self.stride)
    }

    pub(super) fn tile_quads(&self) -> u64 {
        u64::from(self.threads) * u64::from(self.depth)
    }

    /// The quads of one array that a pass touches.
    pub(super) fn quads(&self) -> u64 {
        self.footprint.checked_div(self.tile_span()).unwrap_or(0) * self.tile_quads()
    }

    /// Blocks that make one visit are too many and too brief to be worth a record each.
    pub(super) fn keeps_spans(&self) -> bool {
        self.operation.can_keep_spans() && self.blocks.is_some()
    }

    /// The place of its kernel among those of its operation.
    pub(super) fn depth_index(&self) -> usize {
        usize::from(self.depth == DEEP)
    }

    /// The kernel's view of it, if it is sound for arrays of `capacity` bytes.
    pub(super) fn plan(&self, capacity: u64) -> Result<(Shape, Tiles)> {
        let Self { operation, footprint, threads, depth, stride, .. } = *self;
        require!(threads > 0 && threads.is_multiple_of(32), "a block is whole warps, not {threads} threads");
        require!(
            depth == DEEP || (DEPTHS.contains(&depth) && !operation.can_keep_spans()),
            "there is no {operation:?} kernel of depth {depth}"
        );
        require!(
            u64::from(stride) == QUAD
                || (operation == Operation::Read && u64::from(stride).is_multiple_of(QUAD)),
            "a {operation:?} sweep cannot have a stride of {stride} B"
        );
        require!(footprint <= capacity, "{} do not fit in arrays of {}", Bytes(footprint), Bytes(capacity));
        let count = self.quads() / self.tile_quads();
        let visits = count * u64::from(self.passes);
        require!(
            (1..=Shape::MAX_BLOCKS.into()).contains(&visits),
            "a sweep visits 1 to {} tiles of {}, not {visits}",
            Shape::MAX_BLOCKS,
            Bytes(self.tile_span())
        );
        let (count, visits) = (count as u32, visits as u32);
        let blocks = self.blocks.map_or(visits, |blocks| blocks.clamp(1, visits));
        Ok((Shape { blocks, threads }, Tiles { count, visits, step: blocks % count }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{GIB, KIB, MIB};

    #[test]
    fn only_the_bytes_that_threads_touch_are_counted() {
        let ragged = Sweep { passes: 5, ..Sweep::new(Operation::Triad, 40 * KIB) };
        assert_eq!(ragged.bytes(), 32 * KIB * 5 * 3);
        assert_eq!(Sweep { stride: 128, ..Sweep::new(Operation::Read, MIB) }.bytes(), MIB / 8);
        assert_eq!(Sweep::new(Operation::Copy, MIB).moving(GIB).passes, 512);
    }

    #[test]
    fn a_sweep_that_would_leave_its_arrays_or_do_nothing_is_refused() {
        let sound = Sweep::new(Operation::Write, MIB);
        assert!(sound.plan(MIB).is_ok());
        for sweep in [
            Sweep { footprint: MIB + 1, ..sound },
            Sweep { footprint: KIB, ..sound },
            Sweep { passes: 0, ..sound },
            Sweep { passes: u32::MAX, ..sound },
            Sweep { threads: 48, ..sound },
            Sweep { depth: 3, ..sound },
            Sweep { stride: 32, ..sound },
            Sweep { operation: Operation::Read, stride: 0, ..sound },
            Sweep { operation: Operation::ReadL1, depth: 1, ..sound },
        ] {
            assert!(sweep.plan(MIB).is_err(), "{sweep:?}");
        }
    }
}
