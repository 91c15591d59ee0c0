//! Fills constant memory, and reads it as fast as it goes.

use kernels_gpu::chase::{CONSTANT_BYTES, CONSTANT_TABLE};
use kernels_gpu::constant::{BandwidthParams, BlockResult, CONSTANT_BANDWIDTH, Pattern, ROUND_LOADS};
use kernels_gpu::harness::Span;
use kernels_gpu::{Entry, hash};

use super::module::set_symbol;
use super::{Buffer, Gpu, Shape};
use crate::error::require;
use crate::{Error, Result};

type Table = [u32; CONSTANT_BYTES / 4];

impl Gpu {
    /// Sets the constant table that `entry` reads.
    pub(super) fn fill_constants<P>(&self, entry: &Entry<P>, table: &Table) -> Result<()> {
        set_symbol(self.module(entry.module, entry.name)?, CONSTANT_TABLE.name, table)
    }
}

/// Runs the kernel that measures the bandwidth of constant memory.
#[derive(Debug)]
pub struct ConstantReader {
    table: Box<Table>,
    arrived: Buffer<u32>,
    results: Buffer<BlockResult>,
    gpu: Gpu,
}

impl ConstantReader {
    /// Warms the GPU up.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.warm_up()?;
        Ok(Self {
            table: Box::new(std::array::from_fn(|word| hash::random(0, word as u64) as u32)),
            arrived: Buffer::zeroed(gpu, 1)?,
            results: Buffer::zeroed(gpu, gpu.info().sms as usize)?,
            gpu: gpu.clone(),
        })
    }

    /// Has every block read `pattern`, checks their sums, and returns when and where each ran.
    pub fn read(&mut self, shape: Shape, pattern: Pattern) -> Result<Vec<Span>> {
        let Pattern { lane_distance, warp_distance, step, footprint, rounds, .. } = pattern;
        require!(
            [lane_distance, warp_distance, step, footprint]
                .iter()
                .all(|bytes| bytes % 4 == 0 && *bytes as usize <= CONSTANT_BYTES)
                && footprint.is_power_of_two()
                && (2..=1 << 12).contains(&rounds),
            "{pattern:?} is not a pattern of words in constant memory"
        );
        let (kernel, blocks) = (self.gpu.kernel(&CONSTANT_BANDWIDTH)?, shape.blocks as usize);
        kernel.check(shape)?;
        self.gpu.fill_constants(&CONSTANT_BANDWIDTH, &self.table)?;
        self.results.reserve(blocks)?;
        self.results.write(0, &vec![bytemuck::Zeroable::zeroed(); blocks])?;
        self.arrived.write(0, &[0])?;
        let params =
            BandwidthParams { arrived: self.arrived.address(), results: self.results.address(), pattern };
        // SAFETY: the counter and the sums are zero, each block has a result, and offsets are in the table.
        unsafe { kernel.launch(shape, params)? };

        let readers = (0..shape.threads)
            .filter(|thread| thread % 32 < pattern.lanes)
            .map(|thread| pattern.first(thread));
        let offsets =
            readers.flat_map(|first| (0..rounds * ROUND_LOADS).map(move |load| pattern.offset(first, load)));
        let expected = offsets.map(|offset| self.table[offset as usize / 4]).fold(0, u32::wrapping_add);
        let results = self.results.to_vec(blocks)?;
        self.gpu.note_timing()?;
        match results.iter().position(|result| result.sum != expected) {
            Some(block) => {
                Err(Error::Verification(format!("block {block} read other constants than the CPU did")))
            }
            None => Ok(results.iter().map(|result| result.span).collect()),
        }
    }
}
