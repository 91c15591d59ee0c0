//! Writes patterns all over the GPU's spare memory, and reads them back.

use bytemuck::Zeroable;
use kernels_gpu::Entry;
use kernels_gpu::hash;
use kernels_gpu::health::memory::{Cell, MEMORY_CHECK, MEMORY_FILL, MemoryParams, Pattern, Tally};

use crate::gpu::{Buffer, Gpu, Shape};
use crate::units::{GIB, MIB};
use crate::{Error, Result};

const CELL: u64 = size_of::<Cell>() as u64;
/// The memory is taken in pieces of this size, so that it need not be free in one stretch.
const PIECE: u64 = GIB;
/// The driver hands out memory in pages of this size.
const PAGE: u64 = 2 * MIB;

/// What one pass found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryFaults {
    /// The reads of 16 bytes that were wrong.
    pub count: u64,
    /// The first words of 8 bytes that were met: each one's address, counted from the start of the tested
    /// memory, and its wrong bits.
    pub first: Vec<(u64, u64)>,
}

/// The memory under test.
#[derive(Debug)]
pub struct MemoryTest {
    pieces: Vec<Buffer<Cell>>,
    tally: Buffer<Tally>,
    gpu: Gpu,
}

impl MemoryTest {
    /// Takes `bytes`, less a page for the small buffers of other work, and rounded down to pages.
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        let (tally, mut pieces) = (Buffer::zeroed(gpu, 1)?, Vec::new());
        let mut left = (bytes / PAGE).saturating_sub(1) * PAGE;
        while left > 0 {
            crate::interrupt::check()?;
            let size = left.min(PIECE);
            match Buffer::zeroed(gpu, (size / CELL) as usize) {
                Ok(piece) => pieces.push(piece),
                // Another program has taken some meanwhile.
                Err(Error::Unsupported(_)) => break,
                Err(error) => return Err(error),
            }
            left -= size;
        }
        if pieces.is_empty() {
            return Err(Error::Unsupported("too little memory is free".into()));
        }
        Ok(Self { pieces, tally, gpu: gpu.clone() })
    }

    /// How much it holds.
    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len() as u64 * CELL).sum()
    }

    /// Queues the writes of a pass. Each odd pass has the inverse of the pattern before it.
    pub fn fill(&mut self, pass: u64) -> Result<()> {
        self.launch(&MEMORY_FILL, pass)
    }

    /// Queues its reads. All is written before any is read, so that L2 cannot answer for DRAM.
    pub fn check(&mut self, pass: u64) -> Result<()> {
        self.launch(&MEMORY_CHECK, pass)
    }

    /// Flips bits of the word of 8 bytes at this address, as a fault would. It tests the test.
    ///
    /// # Panics
    /// If the address is beyond the tested memory.
    pub fn corrupt(&mut self, address: u64, bits: u64) -> Result<()> {
        let (piece, index) =
            (&mut self.pieces[(address / PIECE) as usize], (address % PIECE / CELL) as usize);
        let mut cell = [Cell::zeroed()];
        piece.read(index, &mut cell)?;
        cell[0].0[(address % CELL / 8) as usize] ^= bits;
        piece.write(index, &cell)
    }

    /// Waits for one [`check`](Self::check), and says what it found.
    pub fn finish(&mut self) -> Result<MemoryFaults> {
        let Tally { blocks, wrong, witnesses, first } = self.tally.to_vec(1)?[0];
        self.tally.write(0, &[Tally::zeroed()])?;
        let launched = u64::from(self.shape().blocks) * self.pieces.len() as u64;
        if blocks != launched {
            return Err(Error::Verification(format!("{blocks} of the memory test's {launched} blocks ran")));
        }
        let words = first
            .iter()
            .take(witnesses as usize)
            .flat_map(|cell| [0, 1].map(|word| (cell.position * CELL + 8 * word as u64, cell.bits[word])));
        let mut first: Vec<_> = words.filter(|&(_, bits)| bits != 0).collect();
        first.sort_unstable();
        Ok(MemoryFaults { count: wrong, first })
    }

    /// Several times the blocks that fit, so that they share the SMs evenly beside another kernel.
    fn shape(&self) -> Shape {
        Shape { blocks: 32 * self.gpu.info().sms, threads: 256 }
    }

    fn launch(&self, entry: &Entry<MemoryParams>, pass: u64) -> Result<()> {
        let pattern = Pattern { seed: hash::random(0, pass / 2), inverted: pass % 2 * u64::MAX };
        let (kernel, tally) = (self.gpu.kernel(entry)?, self.tally.address());
        for (before, piece) in (0..).zip(&self.pieces) {
            let (cells, count, start) = (piece.address(), piece.len() as u64, before * PIECE / CELL);
            // SAFETY: the piece has `count` cells, and the tally is changed only atomically.
            unsafe { kernel.launch(self.shape(), MemoryParams { cells, count, start, pattern, tally })? };
        }
        Ok(())
    }
}
