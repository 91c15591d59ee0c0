//! The limits of a model: what can be simulated, and what a hierarchy must be like to be one.

use super::memory::PAGE;
use super::spec::{CacheSpec, Clock, Constant, Icache, Replacement, Shared, Spec, Tlb};
use crate::Result;
use crate::error::require;
use crate::experiment::CODE_STEP;
use crate::units::{Bytes, KIB, MIB};

const MAX_SMS: u32 = 512;
const MAX_LINES: u64 = 1 << 21;
const MAX_WAYS: u64 = 2048;
/// Pseudo-LRU keeps a set's bits in one word.
const MAX_TREE_WAYS: u64 = 64;
const MAX_CYCLES: f64 = 1e6;
/// Slow loads that are more common than this are part of the latency, and no outliers.
const MAX_OUTLIERS: f64 = 0.02;

/// Refuses a number that is not from `least` to [`MAX_CYCLES`].
fn require_from(least: f64, key: &str, value: f64) -> Result<()> {
    require!((least..=MAX_CYCLES).contains(&value), "{key} must be {least} to {MAX_CYCLES}");
    Ok(())
}

impl Spec {
    /// Checks that it describes a hierarchy that can be simulated.
    pub fn validate(&self) -> Result<()> {
        require_from(0.0, "jitter", self.jitter)?;
        require!(
            (0.0..=MAX_OUTLIERS).contains(&self.outliers),
            "outliers is a share of the loads, from 0 to {MAX_OUTLIERS}"
        );
        self.validate_layout()?;
        self.validate_data_path()?;
        self.validate_constants_and_code()?;
        self.validate_shared()?;
        self.validate_surroundings()?;
        for Tlb { page, reach, ways, miss_cost, far_miss_cost } in
            [self.tlb.l1, self.tlb.l2].into_iter().flatten()
        {
            require!(
                page.is_power_of_two() && page >= 4 * KIB,
                "a tlb's page must be a power of two from 4 KiB"
            );
            require!(
                reach.is_multiple_of(page) && (1..=MAX_WAYS).contains(&(reach / page)),
                "a tlb's reach must be 1 to {MAX_WAYS} pages"
            );
            require!(
                ways.is_none_or(|ways| ways > 0 && (reach / page).is_multiple_of(ways)),
                "a tlb's ways must divide its pages"
            );
            require_from(1.0, "a tlb's miss_cost", miss_cost)?;
            require_from(miss_cost, "a tlb's far_miss_cost", far_miss_cost.unwrap_or(miss_cost))?;
        }
        Ok(())
    }

    fn validate_layout(&self) -> Result<()> {
        let (sms, gpcs, per_tpc) = (self.sms, &self.gpcs, self.sms_per_tpc.unwrap_or(1));
        require!((1..=MAX_SMS).contains(&sms), "sms must be 1 to {MAX_SMS}");
        require!(
            gpcs.iter().chain([&sms]).all(|&sms| sms > 0 && sms.is_multiple_of(per_tpc)),
            "sms and each of gpcs must be a positive multiple of sms_per_tpc"
        );
        require!(
            gpcs.is_empty() || gpcs.iter().map(|&sms| u64::from(sms)).sum::<u64>() == u64::from(sms),
            "gpcs lists the SMs of each GPC, which must add up to sms"
        );
        require!(
            !gpcs.is_empty() || self.l2.partitions.unwrap_or(1) == 1 || per_tpc == 1,
            "sms_per_tpc with l2.partitions needs gpcs, so that a TPC is in one partition"
        );
        let per_gpc = self.constant.is_some_and(|Constant { l1, l15 }| l1.per_gpc || l15.per_gpc);
        require!(
            !gpcs.is_empty() || (self.largest_cluster.is_none() && !per_gpc),
            "largest_cluster and per_gpc need gpcs"
        );
        require!(self.missing_ids.len() <= MAX_SMS as usize, "missing_ids has at most {MAX_SMS} ids");
        Ok(())
    }

    fn validate_data_path(&self) -> Result<()> {
        let Self { l1, l2, dram, .. } = *self;
        l1.validate("l1", l2.latency)?;
        l2.validate("l2", dram.latency)?;
        require_from(1.0, "dram.latency", dram.latency)?;
        require!(
            (l2.partitions > Some(1)) == l2.far_latency.is_some(),
            "l2.far_latency goes with l2.partitions above 1"
        );
        require!(
            l2.far_latency.is_none_or(|far| l2.latency < far && far < dram.latency),
            "l2.far_latency must be above l2.latency, and below dram.latency"
        );
        require!(
            dram.near_latency
                .is_none_or(|near| l2.partitions > Some(1) && l2.latency < near && near <= dram.latency),
            "dram.near_latency needs l2.partitions, and must be above l2.latency and at most dram.latency"
        );
        Ok(())
    }

    fn validate_constants_and_code(&self) -> Result<()> {
        if let Some(Constant { l1, l15 }) = self.constant {
            l1.validate("const.l1", l15.latency)?;
            l15.validate("const.l15", self.l2.latency)?;
            require!(l15.size > l1.size, "const.l15.size must be above const.l1.size");
            require!(l15.fetch >= l1.fetch, "const.l15.fetch must be at least const.l1.fetch");
        }
        let Some(Icache { l1, l15, issue_floor }) = self.icache else { return Ok(()) };
        require!(
            self.constant.map(|constant| constant.l15.size) == Some(l15.size),
            "icache.l15.size must be const.l15.size"
        );
        require!(
            [l1.size, l15.size].iter().all(|size| *size > 0 && size.is_multiple_of(CODE_STEP))
                && l1.size < l15.size,
            "icache sizes must be multiples of {}, and the first the smaller",
            Bytes(CODE_STEP)
        );
        require_from(1.0, "icache.issue_floor", issue_floor.unwrap_or(1.0))?;
        [l1, l15].iter().try_for_each(|cache| require_from(0.0, "each icache miss_cost", cache.miss_cost))
    }

    fn validate_shared(&self) -> Result<()> {
        if let Some(Shared { latency, banks, bank_width }) = self.shared {
            require_from(1.0, "shared.latency", latency)?;
            require!((1..=256).contains(&banks), "shared.banks must be 1 to 256");
            require!([4, 8, 16, 32].contains(&bank_width), "shared.bank_width must be 4, 8, 16 or 32");
        }
        let (carve_outs, set) = (&self.carve_outs, self.l1.line * self.l1.ways);
        let leaves_sets = |carve_out| carve_out < self.l1.size && u64::is_multiple_of(carve_out, set);
        require!(
            carve_outs.is_sorted_by(|a, b| a < b)
                && carve_outs
                    .iter()
                    .all(|carve_out| *carve_out <= MIB && leaves_sets(carve_out - carve_outs[0])),
            "carve_outs must rise to at most 1 MiB, and each must leave L1 a whole number of sets"
        );
        Ok(())
    }

    fn validate_surroundings(&self) -> Result<()> {
        if let Some(Clock { mhz, tick }) = self.clock {
            require_from(1.0, "clock.mhz", mhz)?;
            require_from(1.0, "clock.tick", tick as f64)?;
        }
        self.host.iter().try_for_each(|host| require_from(1.0, "host.latency", host.latency))?;
        require!(
            self.neighbour
                .is_none_or(|neighbour| self.host.is_some() && (0.0..=1.0).contains(&neighbour.traffic)),
            "a neighbour needs a host to copy from, and its traffic must be 0 to 1"
        );
        require!(self.memory.is_none_or(|memory| memory >= MIB), "memory must be at least 1 MiB");
        Ok(())
    }
}

impl CacheSpec {
    fn validate(&self, id: &str, next_latency: f64) -> Result<()> {
        let Self { size, line, fetch, ways, latency, .. } = *self;
        require!(
            line.is_power_of_two() && (16..=KIB).contains(&line),
            "{id}.line must be a power of two from 16 to 1024"
        );
        require!(
            fetch.is_power_of_two() && (16..=line).contains(&fetch),
            "{id}.fetch must be a power of two from 16 to {id}.line"
        );
        require!((1..=MAX_WAYS).contains(&ways), "{id}.ways must be 1 to {MAX_WAYS}");
        require!(
            self.partitions.is_none_or(|count| id == "l2" && (1..=8).contains(&count)),
            "only l2 has partitions, from 1 to 8"
        );
        require!(id == "l2" || self.far_latency.is_none(), "only l2 has a far_latency");
        require!(
            self.side_mask.is_none_or(|mask| self.partitions == Some(2)
                && (1..PAGE).contains(&mask)
                && mask.is_multiple_of(line)),
            "a side_mask needs l2.partitions = 2, and has bits from l2.line up to 1 MiB"
        );
        require!(
            self.shared_by.is_none_or(|sms| id.starts_with("const") && sms > 0),
            "only a constant cache has shared_by, which is at least 1"
        );
        require!(
            !self.per_gpc || (id.starts_with("const") && self.shared_by.is_none()),
            "only a constant cache has per_gpc, and then no shared_by"
        );
        require!(
            !self.random_replacement || self.replacement.is_none(),
            "{id} has both replacement and random_replacement"
        );
        require!(
            self.replacement != Some(Replacement::PseudoLru) || ways <= MAX_TREE_WAYS,
            "pseudo_lru takes at most {MAX_TREE_WAYS} ways"
        );
        let set = line * ways * self.partitions.unwrap_or(1);
        require!(
            size > 0 && size.is_multiple_of(set),
            "{id}.size is {size} B, but must be a whole number of sets, of {set} B each"
        );
        require!(
            size / line <= MAX_LINES && size <= 256 * MIB,
            "{id}.size must be at most {MAX_LINES} lines and 256 MiB"
        );
        require!(
            1.0 <= latency && latency < next_latency,
            "{id}.latency must be at least 1 and below the next level's"
        );
        let spreads = [(self.sm_spread, id == "l2" || id == "const.l15"), (self.address_spread, id == "l2")];
        require!(
            spreads
                .iter()
                .all(|&(spread, allowed)| spread == 0.0
                    || (allowed && (0.0..=latency / 2.0).contains(&spread))),
            "l2 and const.l15 can have an sm_spread, and l2 an address_spread, of up to half their latency"
        );
        Ok(())
    }
}
