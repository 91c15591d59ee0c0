//! Times the ways that kernels fetch from one large array, and checks each one.

use std::collections::HashSet;
use std::fmt::Debug;

use glam::UVec4;
use kernels_gpu::Address;
use kernels_gpu::bandwidth::rows::{GATHER, RowParams, SCATTER};
use kernels_gpu::bandwidth::staged::{BulkParams, READ_BULK, READ_REMOTE, REMOTE_DEPTH, sampled_word};
use kernels_gpu::bandwidth::{self as kernels, DEEP, Pattern, ReadParams, SUMS, Tiles, WriteParams};
use kernels_gpu::harness::Span;
use rayon::prelude::*;

use super::memory::{PAGE, launch_writer};
use super::noise::{NoiseSums, check_sums};
use super::streamer::{rate, sample, sample_at_once};
use super::{Operation, QUAD, Rows, Sweep};
use crate::error::{doubt_unless, require};
use crate::gpu::repeated::Repeated;
use crate::gpu::survey::in_clusters;
use crate::gpu::{Buffer, Gpu, Shape, Timer};
use crate::units::{Bytes, GIB};
use crate::{Error, Result};

/// What the table holds, and what a scatter writes.
const HELD: Pattern = Pattern(3);
const SCATTERED: Pattern = Pattern(7);

/// Bulk copies by one thread on each SM, through a ring of stages in its shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ring {
    /// The bytes of a tile, which are a multiple of 16.
    pub tile: u32,
    /// The tiles that each SM keeps in flight.
    pub depth: u32,
}

impl Ring {
    /// The bytes that each SM keeps in flight.
    pub fn in_flight(self) -> u64 {
        u64::from(self.tile) * u64::from(self.depth)
    }

    /// The shared memory that it takes.
    pub(crate) fn shared_bytes(self) -> u64 {
        BulkParams::shared_bytes(self.tile.into(), self.depth)
    }
}

/// An array of noise on a GPU. Each method returns the GB/s of launches whose results were right, without
/// those that another program disturbed. If there are none, [`why_untimed`](crate::gpu::Info::why_untimed).
#[derive(Debug)]
pub struct Table {
    /// Kept for its addresses.
    _memory: Box<dyn Debug>,
    start: Address<UVec4>,
    bytes: u64,
    span: u64,
    /// Two sets, because the blocks of a cluster keep theirs apart.
    sums: Buffer<u32>,
    noise: NoiseSums,
    /// The kernel that ran last, if it gains nothing from what L2 holds.
    last_streaming: Option<&'static str>,
    timer: Timer,
    gpu: Gpu,
}

impl Table {
    /// The bytes that each warp of [`time_warps`](Self::time_warps) asks for at a time.
    pub(crate) const WARP_BYTES: u64 = 32 * DEEP as u64 * QUAD;

    /// The bytes of a tile of [`time_remote`](Self::time_remote) for each thread.
    pub(crate) const REMOTE_THREAD_BYTES: u64 = REMOTE_DEPTH as u64 * QUAD;

    /// The most bytes of memory. Kernels number quads with 32 bits.
    const MOST_BYTES: u64 = 32 * GIB;
    /// The most bytes of addresses. Kernels number rows of 32 B with 32 bits.
    pub(crate) const MOST_SPAN: u64 = 128 * GIB - 1;

    /// Allocates and fills `bytes`, which are a multiple of 4 KiB.
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        require!(
            (1..=Self::MOST_BYTES).contains(&bytes) && bytes.is_multiple_of(PAGE),
            "a table is a multiple of 4 KiB, up to {}",
            Bytes(Self::MOST_BYTES)
        );
        let memory = Buffer::<UVec4>::unfilled(gpu, (bytes / QUAD) as usize)?;
        Self::over(gpu, memory.address(), Box::new(memory), bytes, bytes)
    }

    /// A table of `bytes`, a power of two, that follows itself again and again over `span` bytes of addresses.
    /// Rows can be picked from all of those. To the TLBs that is a table of the span, and to L2 one of `bytes`.
    pub fn repeated(gpu: &Gpu, bytes: u64, span: u64) -> Result<Self> {
        require!(
            bytes.is_power_of_two()
                && (PAGE..=Self::MOST_BYTES).contains(&bytes)
                && (bytes..=Self::MOST_SPAN).contains(&span)
                && span.is_multiple_of(bytes),
            "a repeated table is a power of two up to {}, and spans a multiple of that below 128 GiB",
            Bytes(Self::MOST_BYTES)
        );
        let memory = Repeated::new(gpu, bytes, span.next_power_of_two())?;
        Self::over(gpu, memory.address().cast(), Box::new(memory), bytes, span)
    }

    fn over(gpu: &Gpu, start: Address<UVec4>, memory: Box<dyn Debug>, bytes: u64, span: u64) -> Result<Self> {
        let (sums, timer) = (Buffer::zeroed(gpu, 2 * SUMS as usize)?, Timer::new(gpu)?);
        let table = Self {
            _memory: memory,
            start,
            bytes,
            span,
            sums,
            noise: NoiseSums::default(),
            last_streaming: None,
            timer,
            gpu: gpu.clone(),
        };
        table.fill().map(|()| table)
    }

    fn fill(&self) -> Result<()> {
        let sweep = Sweep { depth: 1, ..Sweep::new(Operation::Write, self.bytes) };
        // SAFETY: the memory has that many bytes, and waits for the stream when it is freed.
        unsafe { launch_writer(&self.gpu, &kernels::WRITE, &sweep, self.bytes, [self.start; 3], HELD) }
    }

    /// The bytes of its memory.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The bytes of its addresses.
    pub fn span(&self) -> u64 {
        self.span
    }

    /// Times passes over its first `footprint` bytes, with accesses of 4, 8 or 16 bytes that bypass L1.
    pub fn time_reads(&mut self, width: u32, footprint: u64, passes: u32, samples: u32) -> Result<Vec<f64>> {
        let entry = match width {
            4 => &kernels::READ_WORDS,
            8 => &kernels::READ_PAIRS,
            16 => &kernels::READ[1],
            _ => return Err(Error::Input(format!("an access is 4, 8 or 16 B wide, not {width}"))),
        };
        self.require_room(footprint)?;
        // The plan counts a quad for each access, and a thread numbers its accesses with 32 bits.
        let scale = QUAD / u64::from(width);
        let sweep = Sweep { passes, ..Sweep::new(Operation::Read, footprint * scale) };
        let (shape, tiles) = sweep.plan(QUAD << u32::BITS)?;
        let sum = self.noise.of(HELD, sweep.quads() / scale, 1).wrapping_mul(passes);
        let (gpu, params) = (self.gpu.clone(), self.read_params(tiles, Address::new(0)));
        let kernel = gpu.kernel(entry)?;
        // SAFETY: the tiles are within the footprint.
        self.time_sums(sweep.bytes() / scale, [sum, 0], samples, None, || unsafe {
            kernel.launch(shape, params)
        })
    }

    /// The most warps that [`time_warps`](Self::time_warps) can keep on an SM.
    pub(crate) fn most_warps(&self) -> Result<u32> {
        let (kernel, info) = (self.gpu.kernel(&kernels::READ_WATCHED)?, self.gpu.info());
        // Blocks of 16 warps fill the SM of every GPU so far.
        let threads = kernel.filling(16 * info.warp_size)?.workers() / u64::from(info.sms);
        Ok((threads as u32).max(kernel.max_threads()?) / info.warp_size)
    }

    /// Times one pass by so many `warps` on each SM. A warp asks for 2 KiB, and waits for them before it
    /// asks for more. Beyond what a block holds, they must be an even number.
    pub fn time_warps(&mut self, warps: u32, samples: u32) -> Result<Vec<f64>> {
        let gpu = self.gpu.clone();
        let (info, most) = (gpu.info(), self.most_warps()?);
        let each = warps.div_ceil(info.block_threads / info.warp_size);
        require!(
            (1..=most).contains(&warps) && warps.is_multiple_of(each),
            "an SM cannot hold {warps} warps in equal blocks"
        );
        let (threads, blocks) = (warps / each * info.warp_size, Some(each * info.sms));
        let sweep = Sweep { threads, blocks, ..Sweep::new(Operation::ReadWatched, self.bytes) };
        let (shape, tiles) = sweep.plan(self.bytes)?;
        let spans = Buffer::zeroed(&gpu, shape.blocks as usize)?;
        let (kernel, params) =
            (gpu.kernel(&kernels::READ_WATCHED)?, self.read_params(tiles, spans.address()));
        let sum = self.noise.of(HELD, sweep.quads(), 1);
        // SAFETY: the plan keeps the tiles within the table, and each block has a span.
        let launch = || unsafe { kernel.launch(shape, params) };
        let rates =
            self.time_sums(sweep.bytes(), [sum, 0], samples, Some(kernels::READ_WATCHED.name), launch)?;
        let used = sms_of(&spans)?;
        doubt_unless!(used == info.sms, "the blocks ran on {used} of the {} SMs", info.sms);
        Ok(rates)
    }

    /// Times one pass of bulk copies over its first `footprint` bytes. It needs sm_90.
    pub fn time_bulk(&mut self, ring: Ring, footprint: u64, samples: u32) -> Result<Vec<f64>> {
        let (gpu, Ring { tile, depth }) = (self.gpu.clone(), ring);
        require!(
            tile > 0 && u64::from(tile).is_multiple_of(QUAD) && depth > 0,
            "a ring has a stage or more, of a multiple of 16 B"
        );
        self.require_room(footprint)?;
        let kernel =
            gpu.kernel(&READ_BULK)?.alone_on_its_sm(ring.shared_bytes().min(i32::MAX as u64) as u32)?;
        let (tiles, tile_quads) = ((footprint / u64::from(tile)) as u32, tile / QUAD as u32);
        require!(tiles > 0, "{} do not fill a tile of {}", Bytes(footprint), Bytes(tile.into()));
        let sampled = |tile: u32| {
            let word = sampled_word(tile, tile_quads);
            HELD.at(tile * tile_quads + word / 4)[word as usize % 4]
        };
        let sum = (0..tiles).into_par_iter().map(sampled).reduce(|| 0, u32::wrapping_add);
        let params = BulkParams { source: self.start, sums: self.sums.address(), tiles, tile_quads, depth };
        // SAFETY: the tiles are within the table, and the ring within the shared memory.
        let launch = || unsafe { kernel.launch(Shape { blocks: gpu.info().sms, threads: 1 }, params) };
        self.time_sums(u64::from(tiles) * u64::from(tile), [sum, 0], samples, Some(READ_BULK.name), launch)
    }

    /// Times reads of the other block's shared memory in clusters of two, with a block of `threads` on each
    /// SM. Each reads its tile so many `times`. It needs sm_90.
    pub fn time_remote(&mut self, threads: u32, times: u16, samples: u32) -> Result<Vec<f64>> {
        let gpu = self.gpu.clone();
        let (kernel, info) = (gpu.kernel(&READ_REMOTE)?, gpu.info());
        kernel.check(Shape { blocks: 2, threads })?;
        require!(
            threads.is_multiple_of(info.warp_size) && times > 0,
            "a block is whole warps, and reads once or more"
        );
        let tile_quads = u64::from(threads * REMOTE_DEPTH);
        self.require_room(2 * tile_quads * QUAD)?;
        let kernel =
            in_clusters(2, || kernel.alone_on_its_sm((tile_quads * QUAD) as u32)?.in_clusters_of(2))?;
        let first = self.noise.of(HELD, tile_quads, 1);
        let second = self.noise.of(HELD, 2 * tile_quads, 1).wrapping_sub(first);

        let mut blocks = (info.sms / 2).max(1) * 2;
        loop {
            let (spans, visits) = (Buffer::zeroed(&gpu, blocks as usize)?, blocks * u32::from(times));
            let params = self.read_params(Tiles { count: 2, visits, step: 0 }, spans.address());
            // SAFETY: the table holds both tiles, each block has room for one, and each has a span.
            let launch = || in_clusters(2, || unsafe { kernel.launch(Shape { blocks, threads }, params) });
            let sums = [second, first].map(|tile| tile.wrapping_mul(visits / 2));
            let rates = self.time_sums(u64::from(visits) * tile_quads * QUAD, sums, samples, None, launch)?;
            // Clusters may not reach every SM. One that had to wait for room has doubled the time.
            match sms_of(&spans)? {
                used if used == blocks => return Ok(rates),
                used => blocks = used / 2 * 2,
            }
            doubt_unless!(blocks > 0, "the GPU put both blocks of a cluster on one SM");
        }
    }

    /// Times reads of some rows, with L1 bypassed.
    pub fn time_gather(&mut self, rows: &Rows, samples: u32) -> Result<Vec<f64>> {
        self.gather(rows, HELD, samples)
    }

    /// Times writes of some rows. A gather then checks them.
    pub fn time_scatter(&mut self, rows: &Rows, samples: u32) -> Result<Vec<f64>> {
        let (picks, (shape, tiles)) = (rows.picks(self.span, self.bytes)?, rows.sweep(1).plan(u64::MAX)?);
        let sweep = WriteParams { target: self.start, sources: [self.start; 2], tiles, pattern: SCATTERED };
        let gpu = self.gpu.clone();
        let kernel = gpu.kernel(&SCATTER)?;
        // SAFETY: the picks are within the table.
        let launch = || unsafe { kernel.launch(shape, RowParams { sweep, picks }) };
        let timed = sample(&mut self.timer, samples, launch, || Ok(()));
        let checked =
            timed.and_then(|timed| self.gather(&Rows { passes: 1, ..*rows }, SCATTERED, 0).map(|_| timed));
        self.last_streaming = None;
        self.fill()?;
        Ok(checked?.0.iter().map(|&(time, ())| rate(rows.bytes(), time)).collect())
    }

    fn gather(&mut self, rows: &Rows, held: Pattern, samples: u32) -> Result<Vec<f64>> {
        let (picks, (shape, tiles)) = (rows.picks(self.span, self.bytes)?, rows.sweep(DEEP).plan(u64::MAX)?);
        let params = RowParams { sweep: self.read_params(tiles, Address::new(0)), picks };
        let (gpu, sum) = (self.gpu.clone(), rows.sum(picks, held).wrapping_mul(rows.passes));
        let kernel = gpu.kernel(&GATHER)?;
        let streaming = (rows.distinct && rows.table == self.bytes).then_some(GATHER.name);
        // SAFETY: the picks are within the table.
        self.time_sums(rows.bytes(), [sum, 0], samples, streaming, || unsafe { kernel.launch(shape, params) })
    }

    fn read_params(&self, tiles: Tiles, spans: Address<Span>) -> ReadParams {
        ReadParams { source: self.start, sums: self.sums.address(), spans, tiles, stride: 1 }
    }

    fn require_room(&self, bytes: u64) -> Result<()> {
        require!(bytes <= self.bytes, "{} do not fit in a table of {}", Bytes(bytes), Bytes(self.bytes));
        Ok(())
    }

    /// Times a launch that reads `bytes`, and checks that each adds what is `expected` to each set of sums.
    ///
    /// `streaming` names the kernel if it gains nothing from what L2 holds. Straight after another such launch
    /// of that kernel, no untimed one is needed.
    fn time_sums(
        &mut self,
        bytes: u64,
        expected: [u32; 2],
        samples: u32,
        streaming: Option<&'static str>,
        launch: impl Fn() -> Result<()>,
    ) -> Result<Vec<f64>> {
        self.sums.write(0, &vec![0; self.sums.len()])?;
        let follows_its_like =
            std::mem::replace(&mut self.last_streaming, streaming) == streaming && streaming.is_some();
        let sample = if follows_its_like { sample_at_once } else { sample };
        let (kept, launches) = sample(&mut self.timer, samples, launch, || Ok(()))?;
        for (sums, each) in self.sums.to_vec(self.sums.len())?.chunks(SUMS as usize).zip(expected) {
            check_sums(sums, each.wrapping_mul(launches))?;
        }
        Ok(kept.iter().map(|&(time, ())| rate(bytes, time)).collect())
    }
}

impl Drop for Table {
    /// Once the array is freed, a listen would have to wait until the driver has cleared it.
    fn drop(&mut self) {
        self.gpu.finish_listening();
    }
}

/// How many SMs the blocks of a launch ran on.
fn sms_of(spans: &Buffer<Span>) -> Result<u32> {
    Ok(HashSet::<u64>::from_iter(spans.to_vec(spans.len())?.iter().map(|span| span.sm)).len() as u32)
}
