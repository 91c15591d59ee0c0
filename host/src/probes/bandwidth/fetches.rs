//! How fast do kernels fetch in the ways that they are built from: with so many bytes in flight, by bulk
//! copies, by random rows, and from another block's shared memory?

use std::collections::BTreeMap;

use super::{LEAST_DRAM_FACTOR, RATE, dram_limit, from_dram, peaks, summarise};
use crate::analysis::search::last_passing;
use crate::analysis::{Center, Stats};
use crate::catalogue::Declaration;
use crate::catalogue::fetches::{self, BULK_BANDWIDTH, BYTES_IN_FLIGHT, GATHER_BY_ROW, REMOTE_BANDWIDTH};
use crate::gpu::{Gpu, Ring, Rows, Table};
use crate::probes::Scope;
use crate::report::{Answer, Run, Series, Unit};
use crate::units::{Bytes, GIB, MIB};
use crate::{Error, Result};

/// The facts of [`probe`].
pub const FACTS: &[&Declaration] = &[
    REMOTE_BANDWIDTH,
    BYTES_IN_FLIGHT,
    BULK_BANDWIDTH,
    fetches::GATHER_32,
    fetches::GATHER_64,
    fetches::GATHER_128,
    fetches::GATHER_256,
    fetches::GATHER_512,
];
/// The rows of a gather, in bytes, each with its fact.
pub(super) const ROWS: [(u32, &Declaration); 5] = [
    (32, fetches::GATHER_32),
    (64, fetches::GATHER_64),
    (128, fetches::GATHER_128),
    (256, fetches::GATHER_256),
    (512, fetches::GATHER_512),
];

/// The largest table. A pass over it lasts long enough that the launch costs under 1%.
const LARGEST_TABLE: u64 = 2 * GIB;
/// The share of the read rate that counts as reaching it.
const NEARLY_ALL: f64 = 0.95;

/// A table, and how to sample the ways of fetching from it.
pub(super) struct Fetcher<'a> {
    pub table: Table,
    pub gpu: &'a Gpu,
    pub samples: u32,
    pub center: Center,
}

/// Records the [`FACTS`]. One that the GPU lacks, or that fails, costs the others nothing.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let mut fetcher = Fetcher::new(scope.gpu()?, 3 * scope.effort, scope.center)?;
    fetcher.remote(scope.run);
    fetcher.bytes_in_flight(scope.run);
    fetcher.bulk(scope.run);
    fetcher.gathers(scope.run);
    Ok(())
}

impl<'a> Fetcher<'a> {
    pub fn new(gpu: &'a Gpu, samples: u32, center: Center) -> Result<Self> {
        Ok(Self { table: Table::new(gpu, table_size(gpu)?)?, gpu, samples, center })
    }

    /// The same, with the table mapped over as many addresses as the card has memory, if the driver can do that.
    pub fn spanning(gpu: &'a Gpu, samples: u32, center: Center) -> Result<Self> {
        let bytes = table_size(gpu)?;
        match Table::repeated(gpu, bytes, gpu.info().memory.clamp(bytes, Table::MOST_SPAN) / bytes * bytes) {
            Err(Error::Unsupported(_)) => Self::new(gpu, samples, center),
            table => Ok(Self { table: table?, gpu, samples, center }),
        }
    }

    /// The table's size, if reads of it must come from DRAM.
    pub fn dram_footprint(&self) -> Result<u64> {
        from_dram(self.table.bytes(), self.gpu.info().l2, "a table")
    }

    /// Fewer samples, for the points of a search. Two are needed to notice that a burst has fallen into one.
    fn samples_of_a_search(&self) -> u32 {
        self.samples.div_ceil(3).max(2)
    }

    /// The summary of some rates that DRAM must have served.
    pub fn of_dram(&self, rates: &[f64]) -> Result<Stats> {
        peaks::within(summarise(rates, self.gpu.info())?, dram_limit(self.gpu.info()), RATE)
    }

    /// The fastest of some sizes of block.
    pub fn remote(&mut self, run: &mut Run) {
        /// With so much for each block a launch lasts a millisecond, of which filling the tiles is under 1%.
        const BYTES: u64 = 32 * MIB;
        let (info, center) = (self.gpu.info(), self.center);
        let tile = |threads: u32| u64::from(threads) * Table::REMOTE_THREAD_BYTES;
        let mut time = |threads, bytes: u64, samples| {
            let rates = self.table.time_remote(threads, (bytes / tile(threads)) as u16, samples)?;
            summarise(&rates, info)
        };
        let sizes =
            [256, 512, 1024].into_iter().filter(|&threads| tile(threads) <= info.block_shared_limit.into());
        let tried = sizes.map(|threads| Ok((threads, time(threads, BYTES / 4, 1)?.max)));
        let best =
            tried.collect::<Result<Vec<_>>>().map(|tried| fastest(&tried).expect("32 KiB fit in any block"));
        let rates = best.and_then(|threads| time(threads, BYTES, self.samples));
        run.record(REMOTE_BANDWIDTH, rates.map(|rates| Answer::sampled(rates, center)));
    }

    /// Each SM gets more and more warps, each of which keeps the same bytes in flight.
    pub fn bytes_in_flight(&mut self, run: &mut Run) {
        const CURVE: &str = "dram.by_bytes_in_flight";
        let mut rates = BTreeMap::new();
        let warps = self.least_warps(&mut rates);
        let bytes = |warps: u32| (u64::from(warps) * Table::WARP_BYTES) as f64;
        let answer = Answer::from(
            warps.map(|[fewer, enough]| Answer::measured(bytes(enough)).between(bytes(fewer), bytes(enough))),
        );
        if rates.is_empty() {
            return run.record(BYTES_IN_FLIGHT, answer);
        }
        let rows = rates.iter().map(|(&warps, &rate)| [bytes(warps), rate]);
        let columns = [("in_flight", Unit::Bytes), ("bandwidth", RATE)];
        run.add_series(CURVE, Series::new("DRAM reads by bytes in flight on each SM", columns, rows));
        run.record(BYTES_IN_FLIGHT, answer.from_series(CURVE));
    }

    /// The most warps on each SM that fell short, and the fewest that did not. `rates` gets all that were tried.
    fn least_warps(&mut self, rates: &mut BTreeMap<u32, f64>) -> Result<[u32; 2]> {
        const LADDER: [u32; 9] = [2, 4, 8, 12, 16, 24, 32, 48, 64];
        let (footprint, most) = (self.dram_footprint()?, self.table.most_warps()?);
        let unlimited = self.table.time_reads(16, footprint, 1, self.samples)?;
        let unlimited = self.of_dram(&unlimited)?.center(self.center);
        for warps in LADDER.into_iter().filter(|&warps| warps <= most) {
            rates.insert(warps, self.rate_of_warps(warps, self.samples_of_a_search())?);
        }
        let goal = NEARLY_ALL * rates.values().copied().fold(unlimited, f64::max);
        let enough = rates.iter().find(|(_, rate)| **rate >= goal).map(|(&warps, _)| warps);
        let enough = enough.ok_or_else(|| {
            Error::Inconclusive(
                "with all the warps that an SM holds, reads stay below 95% of their rate".into(),
            )
        })?;
        let fewer = rates.range(..enough).next_back().map_or(0, |(&warps, _)| warps);
        // Beyond one block on each SM, warps come in twos.
        let info = self.gpu.info();
        let step = enough.div_ceil(info.block_threads / info.warp_size);
        let short = last_passing(((fewer / step).into(), (enough / step).into()), 1, 1, |steps| {
            let (warps, samples) = (steps[0] as u32 * step, self.samples);
            let rate = self.rate_of_warps(warps, samples)?;
            rates.insert(warps, rate);
            Ok::<_, Error>(vec![rate < goal])
        })? as u32;
        Ok([short * step, (short + 1) * step])
    }

    fn rate_of_warps(&mut self, warps: u32, samples: u32) -> Result<f64> {
        let rates = self.table.time_warps(warps, samples)?;
        Ok(self.of_dram(&rates)?.center(self.center))
    }

    pub fn bulk(&mut self, run: &mut Run) {
        let answer = self.fastest_ring(run);
        run.record(BULK_BANDWIDTH, answer);
    }

    /// The fastest of some rings, with 8 to 128 KiB in flight. Their rates are recorded.
    fn fastest_ring(&mut self, run: &mut Run) -> Result<Answer> {
        const CURVE: &str = "bulk.by_bytes_in_flight";
        /// The KiB of a tile, and the depth.
        const RINGS: [(u32, u32); 8] = [(8, 1), (8, 2), (8, 3), (8, 4), (8, 6), (16, 4), (16, 6), (32, 4)];
        let rings = RINGS.map(|(kib, depth)| Ring { tile: kib << 10, depth });
        let tried = self.rates_of_rings(rings, self.samples_of_a_search())?;
        let best = fastest(&tried).ok_or_else(|| Error::Unsupported("shared memory holds no tile".into()))?;
        let rates = self.table.time_bulk(best, self.table.bytes(), self.samples)?;
        let answer = Answer::sampled(self.of_dram(&rates)?, self.center).from_series(CURVE);

        let rows = tried.iter().map(|&(ring, rate)| [ring.in_flight() as f64, rate, ring.tile.into()]);
        let columns = [("in_flight", Unit::Bytes), ("bandwidth", RATE), ("tile", Unit::Bytes)];
        let title = "Bulk reads by bytes in flight on each SM";
        run.add_series(CURVE, Series::new(title, columns, rows).in_background());
        Ok(answer)
    }

    /// The rate of each ring that fits in a block's shared memory.
    pub fn rates_of_rings(
        &mut self,
        rings: impl IntoIterator<Item = Ring>,
        samples: u32,
    ) -> Result<Vec<(Ring, f64)>> {
        /// A slow ring is refilled at most so often, which takes about a millisecond.
        const TURNS: u64 = 2048;
        self.gpu.require_bulk_copies()?;
        let (info, most) = (self.gpu.info(), self.dram_footprint()?);
        let fitting = rings.into_iter().filter(|ring| ring.shared_bytes() <= info.block_shared_limit.into());
        let rate = |ring: Ring| {
            let footprint =
                (TURNS * u64::from(info.sms) * ring.in_flight()).clamp(LEAST_DRAM_FACTOR * info.l2, most);
            let rates = self.table.time_bulk(ring, footprint, samples)?;
            Ok((ring, self.of_dram(&rates)?.center(self.center)))
        };
        fitting.map(rate).collect()
    }

    /// No row is picked again before four times the size of L2 has been, so L2 serves none.
    pub fn gathers(&mut self, run: &mut Run) {
        let mut points = Vec::new();
        for (row, fact) in ROWS {
            let rates = self.distinct(row).and_then(|rows| self.table.time_gather(&rows, self.samples));
            let rates = rates.and_then(|rates| self.of_dram(&rates));
            run.record(fact, rates.clone().map(|rates| Answer::sampled(rates, self.center)));
            points.push(rates.map(|rates| [row.into(), rates.center(self.center)]));
        }
        let title = format!("Random rows from {}", Bytes(self.table.bytes()));
        let columns = [("row", Unit::Bytes), ("bandwidth", RATE)];
        match points.into_iter().collect::<Result<Vec<_>>>() {
            Ok(points) => run.add_series(GATHER_BY_ROW.id, Series::new(title, columns, points)),
            Err(error) => run.record(GATHER_BY_ROW, error),
        }
    }

    /// Rows from all over the table, of which a pass picks none twice.
    pub fn distinct(&self, row: u32) -> Result<Rows> {
        Ok(Rows { distinct: true, ..Rows::new(row, self.dram_footprint()?, self.gpu.info().l2) })
    }
}

/// A power of two that takes at most half of the memory that is spare.
fn table_size(gpu: &Gpu) -> Result<u64> {
    let room = (gpu.spare_memory()? / 2).min(gpu.allowance()?.unwrap_or(u64::MAX));
    Ok(1 << room.clamp(MIB, LARGEST_TABLE).ilog2())
}

/// The shape with the highest rate. Sample it afresh: the winner of a search has had luck on its side.
fn fastest<T: Copy>(tried: &[(T, f64)]) -> Option<T> {
    tried.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(shape, _)| shape)
}
