//! What runs experiments, and what it gives back.

use serde::{Deserialize, Serialize};

use super::crowding::{TELLING_SHARE, slow_share};
use super::{Experiment, List, Space};
use crate::error::require;
use crate::units::{Bytes, GIB, MIB};
use crate::{Error, Result};

/// What an experiment found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Cycles a load in each window, less the timer's own cost.
    pub cycles: Vec<f64>,
    /// How far round the chain the first window started.
    pub first_step: u32,
    /// The timer's own cost in cycles a window.
    pub overhead: f64,
    /// The SM that ran it.
    pub sm: u32,
    /// The SM that held the memory, for [`Space::Remote`].
    pub peer_sm: Option<u32>,
    /// The SM's clock meanwhile, if it has one.
    pub clock_mhz: Option<f64>,
}

/// What bounds a search. These never stand in for its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The largest chain in global memory.
    pub memory: Option<u64>,
    /// The largest chain in shared memory, and the most that can be reserved.
    pub shared: Option<u64>,
    /// The longest chain, in links, whose every load can be timed many times in a quick search.
    pub lap: Option<u64>,
    /// The size of L2, as the driver gives it.
    pub l2: Option<u64>,
}

impl Limits {
    /// Those of a card with so much free memory, shared memory for a chain, and L2.
    pub(crate) fn of_card(memory: u64, shared: u64, l2: u64) -> Self {
        // Every L1 has fewer lines than this, and every L2 more.
        const QUICK_LAP: u64 = 1 << 12;
        Self { memory: Some(memory), shared: Some(shared), lap: Some(QUICK_LAP), l2: Some(l2) }
    }

    /// The size of [`Region::Pool`](super::Region::Pool): a power of two, and at most half of the memory.
    pub fn pool(&self) -> u64 {
        /// It holds four times the largest L2, and twice what the first TLB of any card covers.
        const LARGEST: u64 = 512 * MIB;
        1 << self.memory.map_or(LARGEST, |memory| (memory / 2).clamp(4, LARGEST)).ilog2()
    }

    /// The size of the block that [`Region::Repeated`](super::Region::Repeated) repeats.
    pub fn block(&self) -> u64 {
        // Mapping takes its time for each copy, so where memory is plentiful there are fewer and larger ones.
        if self.memory.is_some_and(|memory| memory >= 8 * GIB) { self.pool() } else { self.pool() / 2 }
    }

    /// Says that there is no room for an experiment, unless there is.
    pub(crate) fn admit(&self, experiment: &Experiment) -> Result<()> {
        // The most host memory that a chain may pin.
        const HOST_BYTES: u64 = 8 * GIB;
        let chain_limit = match experiment.space {
            Space::Global => self.memory,
            Space::Host => Some(HOST_BYTES),
            Space::Constant | Space::Code => None,
            Space::Shared | Space::Remote => self.shared,
        };
        for (bytes, limit) in
            [(experiment.span(), chain_limit), (experiment.reserved_shared.into(), self.shared)]
        {
            if let Some(limit) = limit.filter(|&limit| bytes > limit) {
                let (bytes, limit) = (Bytes(bytes).exact(), Bytes(limit));
                return Err(Error::Unsupported(format!(
                    "the chase needs {bytes}, and that space has room for {limit}"
                )));
            }
        }
        Ok(())
    }
}

/// A span this long gives the clock to 0.5%, even if the wall clock ticks once a microsecond.
pub(crate) const CLOCK_SPAN: u64 = 200_000;

/// The rate of a clock that made so many `cycles` in so many `nanoseconds`, if that is long enough to tell.
pub(crate) fn clock_mhz(cycles: u64, nanoseconds: u64) -> Option<f64> {
    (nanoseconds >= CLOCK_SPAN).then(|| cycles as f64 * 1e3 / nanoseconds as f64)
}

/// Something that runs experiments.
pub trait Backend {
    /// The ids of the SMs, rising.
    fn sms(&self) -> &[u32];

    /// What bounds a search.
    fn limits(&self) -> Limits;

    /// The SMs of each thread-block cluster of `size` blocks, in a launch that fills the device.
    fn clusters(&mut self, size: u32) -> Result<Vec<Vec<u32>>>;

    /// Runs a batch, and returns a sample for each experiment. They may run at the same time on
    /// different SMs, so experiments that would disturb each other go in separate batches. Warm ones that
    /// differ only in the SM that they name read the same addresses.
    fn run_batch(&mut self, batch: &[Experiment]) -> Result<Vec<Sample>>;

    /// Runs lists, and returns the cycles of each one's timed loads, lap after lap. On a card they include
    /// the timer's own cost, so compare them with each other. Lists on different SMs may run at the same time.
    fn run_lists(&mut self, _lists: &[List]) -> Result<Vec<Vec<f64>>> {
        Err(Error::Unsupported("this backend runs no lists of addresses".into()))
    }

    /// Gives back the memory that it keeps between experiments.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether another program's copies may have touched an experiment since the last call.
    ///
    /// The default looks at this moment alone, by loads from host memory. A device with no host has
    /// no such neighbour.
    fn copies_ran(&mut self) -> bool {
        self.run(Experiment::host_loads()).is_ok_and(|sample| slow_share(&sample.cycles) > TELLING_SHARE)
    }

    /// Runs one experiment with the device to itself.
    fn run(&mut self, experiment: Experiment) -> Result<Sample> {
        Ok(self.run_batch(&[experiment])?.swap_remove(0))
    }

    /// The same for one list.
    fn run_list(&mut self, list: List) -> Result<Vec<f64>> {
        Ok(self.run_lists(&[list])?.swap_remove(0))
    }
}

/// Says that there is no such SM, unless `sms` has it.
pub(crate) fn require_sm(sms: &[u32], sm: u32) -> Result<()> {
    let (count, last) = (sms.len(), sms.last().unwrap_or(&0));
    require!(sms.contains(&sm), "there is no SM {sm}: this device has {count}, with ids up to {last}");
    Ok(())
}
