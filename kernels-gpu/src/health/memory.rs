//! Fills memory with a pattern that depends on the address, and counts what reads back wrong.

use bytemuck::{Pod, Zeroable};

#[cfg(all(target_arch = "nvptx64", feature = "health"))]
use crate::device::{atomic, stream, thread};
use crate::{Address, hash};

/// How many wrong cells a [`Tally`] describes.
pub const DESCRIBED: usize = 4;

/// What one access moves.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Cell(pub [u64; 2]);

/// What every cell should hold. No two cells hold the same, so a write that goes astray shows too.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pattern {
    /// Names the pattern.
    pub seed: u64,
    /// The bits to invert: none or all. Between them, the two put a 0 and a 1 into every bit.
    pub inverted: u64,
}

impl Pattern {
    /// The cell at this position in the tested memory.
    #[inline(always)]
    pub fn at(self, position: u64) -> Cell {
        let word = hash::random(self.seed, position) ^ self.inverted;
        Cell([word, word.rotate_left(32)])
    }
}

/// A cell that read back wrong.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WrongCell {
    /// Its position in the tested memory.
    pub position: u64,
    /// The wrong bits of each word.
    pub bits: [u64; 2],
}

/// What the launches of [`MEMORY_CHECK`] have found. It starts as zeros.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The blocks that ran to their end.
    pub blocks: u64,
    /// The reads that were wrong.
    pub wrong: u64,
    /// The threads that met one.
    pub witnesses: u64,
    /// The first wrong cell of each of the first such threads.
    pub first: [WrongCell; DESCRIBED],
}

/// Parameters of [`MEMORY_FILL`] and [`MEMORY_CHECK`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MemoryParams {
    /// A piece of the tested memory.
    pub cells: Address<Cell>,
    /// The cells in it.
    pub count: u64,
    /// The position of its first cell.
    pub start: u64,
    /// What they are to hold.
    pub pattern: Pattern,
    /// Where a check adds what it finds.
    pub tally: Address<Tally>,
}

kernel! {
    /// Writes the pattern. Launch any shape.
    MEMORY_FILL in Health = fn memory_fill(params: MemoryParams) {
        let mut index = thread::index_1d();
        while index < params.count {
            params.cells.write(index, params.pattern.at(params.start + index));
            index += thread::grid_threads();
        }
    }
}

kernel! {
    /// Compares every cell with the pattern. Launch any shape.
    MEMORY_CHECK in Health = fn memory_check(params: MemoryParams) {
        let (tally, mut index, mut wrong) = (params.tally.ptr(), thread::index_1d(), 0);
        while index < params.count {
            let position = params.start + index;
            let (Cell(found), Cell(due)) = (stream::load(params.cells.skip(index).ptr()), params.pattern.at(position));
            let bits = [found[0] ^ due[0], found[1] ^ due[1]];
            if bits[0] | bits[1] != 0 {
                // An atomic for every wrong cell would take minutes on a card where all are wrong.
                if wrong == 0 {
                    let turn = atomic::fetch_add(&raw mut (*tally).witnesses, 1) as usize;
                    if turn < DESCRIBED {
                        (*tally).first[turn] = WrongCell { position, bits };
                    }
                }
                wrong += 1;
            }
            index += thread::grid_threads();
        }
        if wrong > 0 {
            atomic::add(&raw mut (*tally).wrong, wrong);
        }
        if thread::thread_idx_x() == 0 {
            atomic::add(&raw mut (*tally).blocks, 1);
        }
    }
}
