//! How reads change with footprint, SMs, stride and load.

use super::{Bench, RATE, dram_limit, peaks, summarise};
use crate::analysis::Stats;
use crate::gpu::{Operation, Sweep, Timing};
use crate::probes::chase::geometric;
use crate::report::{Series, Unit};
use crate::units::{GIB, KIB};
use crate::{Error, Result};

impl Bench<'_> {
    /// Plain reads by the whole GPU, which go through every cache.
    pub(super) fn by_footprint(&mut self) -> Result<Series> {
        let tile = Sweep::new(Operation::ReadL1, 0).tile_span();
        let largest = self.dram_footprint()?.min(16 * self.l2);
        let row = |footprint| {
            // Brief blocks cannot fill L1's pipe, so there each goes round and round all the tiles.
            // Beyond L1, such blocks would fetch for each other.
            let tiles = (footprint / tile) as u32;
            let blocks =
                (footprint <= self.l1).then(|| (64 * self.gpu.info().sms).next_multiple_of(tiles) + 1);
            let bytes = if blocks.is_some() { 16 * GIB } else { 2 * GIB };
            let sweep = Sweep { blocks, ..Sweep::new(Operation::ReadL1, footprint) }.moving(bytes);
            let rates = summarise(&self.streamer.time(&sweep, self.samples)?.rates, self.gpu.info())?;
            Ok([footprint as f64, rates.center(self.center)])
        };
        let footprints = geometric(2 * tile, largest / tile * tile, 2, tile)?;
        let rows = footprints.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        Ok(Series::new("Reads by footprint", [("footprint", Unit::Bytes), ("bandwidth", RATE)], rows))
    }

    /// One full block on each SM in use. The SMs are counted from what the blocks recorded.
    pub(super) fn by_sms(&mut self) -> Result<Series> {
        let sms = self.gpu.info().sms;
        let mut counts: Vec<u32> =
            [1, 2, 4].into_iter().chain((1..=12).map(|step| sms * step / 12)).collect();
        counts.retain(|&count| (1..=sms).contains(&count));
        counts.sort_unstable();
        counts.dedup();
        let row = |blocks| {
            let sweep = self.watched(blocks, 1024)?;
            let timing = self.streamer.time(&sweep, self.samples)?;
            let (rate, sms) = (self.dram_rate(&timing)?, timing.sms as f64);
            Ok([sms, rate, rate / sms])
        };
        let rows = counts.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        let columns = [("sms", Unit::None), ("bandwidth", RATE), ("each", RATE)];
        Ok(Series::new("DRAM reads by SMs in use", columns, rows))
    }

    /// Only the bytes that were asked for count, so the fall shows how much more is fetched.
    pub(super) fn by_stride(&mut self) -> Result<Series> {
        const LINE: u64 = 128;
        let footprint = self.dram_footprint()?;
        // The lines that are touched must still be several times what L2 holds.
        let widest = (footprint / (4 * self.l2) * LINE).min(1024) as u32;
        let row = |stride: u32| {
            let sweep = Sweep { stride, ..Sweep::new(Operation::Read, footprint) }.moving(footprint / 8);
            let timing = self.streamer.time(&sweep, self.samples)?;
            Ok([stride.into(), self.dram_rate(&timing)?])
        };
        let strides = (4..).map(|power| 1 << power).take_while(|&stride| stride <= widest);
        let rows = strides.map(row).collect::<Result<Vec<_>>>()?;
        Ok(Series::new("DRAM reads of 16 B by stride", [("stride", Unit::Bytes), ("bandwidth", RATE)], rows))
    }

    /// One thread's dependent loads, while more and more warps on the other SMs read DRAM.
    pub(super) fn loaded_latency(&mut self) -> Result<Series> {
        let others = (self.gpu.info().sms - 1).max(1);
        let few_sms = [4, 2].map(|divisor| (others.div_ceil(divisor), 32));
        let all_sms = [32, 64, 96, 128, 160, 192, 256, 384, 512, 1024].map(|threads| (others, threads));
        let mut rows = Vec::new();
        for (blocks, threads) in few_sms.into_iter().chain(all_sms) {
            let sweep = self.watched(blocks, threads)?;
            let timing = self.streamer.time_beside_walk(&sweep, self.samples)?;
            let rate = self.dram_rate(&timing)?;
            let warps = f64::from(blocks * threads / self.gpu.info().warp_size);
            rows.extend(Stats::of(&timing.latencies).map(|cycles| [rate, cycles.center(self.center), warps]));
        }
        if rows.is_empty() {
            return Err(Error::Inconclusive("the GPU did not run the walk beside the traffic".into()));
        }
        let columns = [("load", RATE), ("latency", Unit::Cycles), ("warps", Unit::None)];
        Ok(Series::new("DRAM latency under load", columns, rows))
    }

    fn dram_rate(&self, timing: &Timing) -> Result<f64> {
        Ok(peaks::within(summarise(&timing.rates, self.gpu.info())?, dram_limit(self.gpu.info()), RATE)?
            .center(self.center))
    }

    /// One pass by so many blocks, so that none finds in L2 what another has fetched.
    fn watched(&self, blocks: u32, threads: u32) -> Result<Sweep> {
        /// A thread takes over a millisecond for so much, and few threads would take long over a whole array.
        const THREAD_BYTES: u64 = 256 * KIB;
        let footprint = self.dram_footprint_near(u64::from(blocks * threads) * THREAD_BYTES)?;
        Ok(Sweep { threads, blocks: Some(blocks), ..Sweep::new(Operation::ReadWatched, footprint) })
    }
}
