//! How fetches change with tile, depth, row, table and width, and signals with the pair of SMs.

use std::collections::BTreeSet;

use super::fetches::{Fetcher, ROWS};
use super::{RATE, summarise};
use crate::Result;
use crate::analysis::Center;
use crate::catalogue::constant::GPCS;
use crate::gpu::{Chaser, Gpu, Ring, Rows, Table};
use crate::probes::{SILENT, Scope, map, waits};
use crate::report::{Run, Series, Unit};
use crate::units::{Bytes, GIB, KIB, MIB};

/// Gathers or scatters.
pub(super) type Access = fn(&mut Table, &Rows, u32) -> Result<Vec<f64>>;

impl Fetcher<'_> {
    /// A sweep of depths for each size of tile.
    pub(super) fn bulk_by_depth(&mut self) -> Result<Series> {
        let tiles = [KIB / 2, 2 * KIB, 4 * KIB, 8 * KIB, 16 * KIB, 32 * KIB];
        let rings = tiles
            .into_iter()
            .flat_map(|tile| [1, 2, 3, 4, 6, 8, 12].map(|depth| Ring { tile: tile as u32, depth }));
        let rates = self.rates_of_rings(rings, self.samples)?;
        let rows = rates.into_iter().map(|(ring, rate)| [ring.depth.into(), rate, ring.tile.into()]);
        let columns = [("depth", Unit::None), ("bandwidth", RATE), ("tile", Unit::Bytes)];
        Ok(Series::new("Bulk reads by tile and depth", columns, rows))
    }

    pub(super) fn scatter_by_row(&mut self) -> Result<Series> {
        let point = |(row, _)| {
            let rates = self.table.time_scatter(&self.distinct(row)?, self.samples)?;
            Ok([row.into(), self.of_dram(&rates)?.center(self.center)])
        };
        let points = ROWS.into_iter().map(point).collect::<Result<Vec<_>>>()?;
        let title = format!("Random rows to {}", Bytes(self.table.bytes()));
        Ok(Series::new(title, [("row", Unit::Bytes), ("bandwidth", RATE)], points))
    }

    /// A sweep of tables for each row. Rows are picked with replacement, so L2 serves its share of them.
    /// The last steps are short, since the reach of the last TLB may be most of the card.
    pub(super) fn by_table(&mut self, title: &str, access: Access) -> Result<Series> {
        let info = self.dram_footprint().map(|_| self.gpu.info())?;
        let (smallest, largest) = ((info.l2 / 8).next_power_of_two().max(MIB), self.table.span());
        let doubling = (smallest.ilog2()..=largest.ilog2()).map(|power| 1 << power);
        let top = 1u64 << largest.ilog2();
        let last_steps = [top + top / 8, top + top / 4, top + top / 2].map(|table| table.min(largest));
        let tables = BTreeSet::from_iter(doubling.chain(last_steps).chain([largest]));
        let mut points = Vec::new();
        for row in [32, 64, 128, 512] {
            for &table in &tables {
                let rates = access(&mut self.table, &Rows::new(row, table, info.l2), self.samples)?;
                points.push([table as f64, summarise(&rates, info)?.center(self.center), row.into()]);
            }
        }
        Ok(Series::new(title, [("table", Unit::Bytes), ("bandwidth", RATE), ("row", Unit::Bytes)], points))
    }

    /// The same accesses a thread at each width, so narrow ones also have fewer bytes in flight.
    pub(super) fn by_width(&mut self) -> Result<Series> {
        let (info, footprint) = (self.gpu.info(), self.dram_footprint()?);
        let in_l2 = info.l2 / 3;
        let point = |width| {
            let dram = self.table.time_reads(width, footprint, 1, self.samples)?;
            let l2 = self.table.time_reads(width, in_l2, (4 * GIB / in_l2) as u32, self.samples)?;
            Ok([
                width.into(),
                self.of_dram(&dram)?.center(self.center),
                summarise(&l2, info)?.center(self.center),
            ])
        };
        let points = [4, 8, 16].into_iter().map(point).collect::<Result<Vec<_>>>()?;
        Ok(Series::new(
            "Reads by the width of an access",
            [("width", Unit::Bytes), ("dram", RATE), ("l2", RATE)],
            points,
        ))
    }
}

/// Records the latency of a signal, and returns every pair's.
pub(super) fn signal_by_pair(gpu: &Gpu, trips: u32, center: Center, run: &mut Run) -> Result<Series> {
    let signals = waits::signals(gpu, trips, center, run)?;
    let rows = signals.iter().map(|signal| [signal.sms[0].into(), signal.cycles, signal.sms[1].into()]);
    let columns = [("sm", Unit::None), ("latency", Unit::Cycles), ("other_sm", Unit::None)];
    Ok(Series::new("A signal between each two SMs", columns, rows).in_background())
}

/// Gives the run the GPCs, if the map can find them. They only order the pairs, so their evidence is left out.
pub(super) fn find_gpcs(gpu: &Gpu, run: &mut Run) -> Result<()> {
    let (id, mut mapped) = (GPCS.groups.expect("it counts groups"), Run::default());
    if !run.groups.contains_key(id) {
        map::map(&mut Scope::new(&mut Chaser::new(gpu)?, Some(gpu), &mut mapped), &["topology"], SILENT)?;
        run.groups.extend(mapped.groups.swap_remove_entry(id));
    }
    Ok(())
}
