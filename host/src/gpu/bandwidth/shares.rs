//! Times reads of a working set that is shared out among the SMs.

use glam::UVec4;
use kernels_gpu::bandwidth::{Pattern, WRITE};
use kernels_gpu::shares::{CHUNK_BYTES, CHUNK_THREADS, Pile, READ_SHARES, SharesParams};

use super::memory::launch_writer;
use super::noise::{NoiseSums, check_sums};
use super::streamer::{rate, sample};
use super::{Operation, Sweep};
use crate::Result;
use crate::error::require;
use crate::gpu::{Buffer, Gpu, Shape, Timer};
use crate::units::{Bytes, GIB};

/// What the working set holds.
const PATTERN: Pattern = Pattern(9);
/// The bytes that a launch reads. Its first pass, which fills the cache, is then a small part of it.
const LAUNCH_BYTES: u64 = 8 * GIB;

/// A working set, and the kernel that has each block read its own share of it again and again.
#[derive(Debug)]
pub struct ShareReader {
    data: Buffer<UVec4>,
    noise: NoiseSums,
    timer: Timer,
}

impl ShareReader {
    /// The bytes of a chunk, which is the least that a share can hold.
    pub const CHUNK: u64 = CHUNK_BYTES as u64;
    /// The largest working set.
    const MOST_BYTES: u64 = GIB;

    /// Allocates a working set of whole chunks, and fills it with noise.
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        require!(
            (1..=Self::MOST_BYTES).contains(&bytes) && bytes.is_multiple_of(Self::CHUNK),
            "a working set is a multiple of {}, up to {}",
            Bytes(Self::CHUNK),
            Bytes(Self::MOST_BYTES)
        );
        let data = Buffer::unfilled(gpu, bytes as usize / size_of::<UVec4>())?;
        let fill = Sweep { depth: 1, ..Sweep::new(Operation::Write, bytes) };
        // SAFETY: the buffer has that many bytes, and waits for the stream when it is freed.
        unsafe { launch_writer(gpu, &WRITE, &fill, bytes, [data.address(); 3], PATTERN)? };
        Ok(Self { data, noise: NoiseSums::default(), timer: Timer::new(gpu)? })
    }

    /// The working set.
    pub fn buffer(&self) -> &Buffer<UVec4> {
        &self.data
    }

    /// Samples of GB/s, with each block given a run of the first `chunks` chunks.
    pub fn time_contiguous(&mut self, chunks: usize, samples: u32) -> Result<Vec<f64>> {
        self.time_by_side(&vec![0; chunks], |_| 0, samples)
    }

    /// Samples of GB/s, with each block given only chunks of its SM's side. The first chunks are read, one
    /// for each of `chunk_sides`. A side is 0 or 1.
    pub fn time_by_side(
        &mut self,
        chunk_sides: &[usize],
        side_of_sm: impl Fn(u32) -> usize,
        samples: u32,
    ) -> Result<Vec<f64>> {
        let (gpu, bytes) = (self.timer.gpu().clone(), chunk_sides.len() as u64 * Self::CHUNK);
        let quads = bytes / size_of::<UVec4>() as u64;
        require!(
            (1..=self.data.len() as u64).contains(&quads),
            "the working set has no such number of chunks"
        );
        let (sms, kernel) = (gpu.sm_ids()?, gpu.kernel(&READ_SHARES)?.with_shared(8)?.with_largest_l1()?);
        let shape = Shape {
            blocks: sms.len() as u32,
            threads: kernel.max_threads()? / CHUNK_THREADS * CHUNK_THREADS,
        };

        let mut sm_sides = vec![0; sms.last().map_or(0, |&last| last as usize + 1)];
        sms.iter().for_each(|&sm| sm_sides[sm as usize] = side_of_sm(sm).min(2) as u32);
        let (mut chunks, mut piles) = (Vec::new(), [Pile::default(); 2]);
        for (side, pile) in piles.iter_mut().enumerate() {
            let first = chunks.len() as u32;
            chunks.extend((0..).zip(chunk_sides).filter(|(_, own)| **own == side).map(|(chunk, _)| chunk));
            let shares = sms.iter().filter(|&&sm| sm_sides[sm as usize] as usize == side).count() as u32;
            *pile = Pile { first, count: chunks.len() as u32 - first, shares };
        }
        require!(
            chunks.len() == chunk_sides.len()
                && piles[0].shares + piles[1].shares == shape.blocks
                && piles.iter().all(|pile| pile.count == 0 || pile.shares > 0),
            "every chunk and every SM must be on side 0 or 1, and a side with chunks needs an SM"
        );

        let (chunks, sm_sides) =
            (Buffer::<u32>::from_slice(&gpu, &chunks)?, Buffer::from_slice(&gpu, &sm_sides)?);
        let (piles, sum) = (Buffer::from_slice(&gpu, &piles)?, Buffer::zeroed(&gpu, 1)?);
        let (taken, passes) = (Buffer::zeroed(&gpu, 3)?, LAUNCH_BYTES.div_ceil(bytes).min(1 << 12) as u32);
        let params = SharesParams {
            source: self.data.address(),
            chunks: chunks.address(),
            sm_sides: sm_sides.address(),
            piles: piles.address(),
            taken: taken.address(),
            sum: sum.address(),
            passes,
        };
        // SAFETY: every chunk is in the working set, every SM has a side, and there is a block for each share.
        let launch = || unsafe { kernel.launch(shape, params) };
        let (kept, launches) = sample(&mut self.timer, samples, launch, || Ok(()))?;
        let expected = self.noise.of(PATTERN, quads, 1).wrapping_mul(passes).wrapping_mul(launches);
        check_sums(&sum.to_vec(1)?, expected)?;
        Ok(kept.iter().map(|&(time, ())| rate(bytes * u64::from(passes), time)).collect())
    }
}
