//! The backend that runs experiments on silicon.

mod launch;
mod overhead;
mod pace;
mod plan;
mod table;
mod verify;

use std::collections::HashMap;

use kernels_gpu::chase::{Encoding, LOG_BYTES, Record};

use self::overhead::Overhead;
use self::plan::Plan;
use self::table::Table;
use super::buffer::Pinned;
use super::list::Regions;
use super::{Buffer, Gpu, Scrubber};
use crate::Result;
use crate::analysis::median;
use crate::experiment::{Backend, Experiment, Limits, List, Load, Sample, Space, require_sm};

/// Runs experiments on a GPU, and checks each against the CPU's walk of the same chain.
#[derive(Debug)]
pub struct Chaser {
    sms: Vec<u32>,
    limits: Limits,
    /// The last clock rate that was measured, for experiments too short to have their own.
    clock_mhz: f64,
    /// What a load of the last job took, with its share of the work of recording.
    cycles_per_load: f64,
    overheads: HashMap<(Space, Load, Encoding), Overhead>,
    /// Chains in global memory. A lone chain always starts at its start.
    arena: Buffer<u8>,
    /// Chains in host memory.
    pinned: Pinned<u8>,
    /// What is read to empty L2.
    scrubber: Scrubber,
    /// The memory of lists.
    regions: Regions,
    table: Table,
    records: Buffer<Record>,
    /// The host's copy of those. Fresh pages for each launch would cost more than the copy does.
    fetched: Vec<Record>,
    gpu: Gpu,
}

impl Chaser {
    /// Warms the GPU up and finds its SMs.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let shared = gpu.info().block_shared_limit - LOG_BYTES;
        let limits = Limits::of_card(gpu.spare_memory()?, shared.into(), gpu.info().l2);
        Ok(Self {
            clock_mhz: gpu.warm_up()?,
            sms: gpu.sm_ids()?,
            limits,
            cycles_per_load: 0.0,
            overheads: HashMap::new(),
            arena: Buffer::zeroed(gpu, 0)?,
            pinned: Pinned::zeroed(gpu, 0)?,
            scrubber: Scrubber::new(gpu)?,
            regions: Regions::new(gpu, limits)?,
            table: Table::new(gpu)?,
            records: Buffer::zeroed(gpu, 0)?,
            fetched: Vec::new(),
            gpu: gpu.clone(),
        })
    }

    /// Measures the timer's cost in the very code that `experiment` will run, whatever the driver's
    /// compiler made of it.
    fn overhead(&mut self, experiment: &Experiment) -> Result<Overhead> {
        if experiment.space == Space::Code {
            return Ok(Overhead::default());
        }
        // Host memory is read by the same code as global memory, and is noisier.
        let space = if experiment.space == Space::Host { Space::Global } else { experiment.space };
        let Experiment { load, links, .. } = *experiment;
        let key = (space, load, experiment.encoding());
        if let Some(&known) = self.overheads.get(&key) {
            return Ok(known);
        }
        let overhead = Overhead::measure(|loads: u32| -> Result<f64> {
            let one_link =
                Experiment { space, load, links, footprint: 8, loads, windows: 64, ..Experiment::default() };
            let plan = Plan::first_of(&[one_link], &self.sms, self.limits)?;
            Ok(median(&self.launch(&plan)?[0].cycles) * f64::from(loads))
        })?;
        self.overheads.insert(key, overhead);
        Ok(overhead)
    }
}

impl Backend for Chaser {
    fn sms(&self) -> &[u32] {
        &self.sms
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn clusters(&mut self, size: u32) -> Result<Vec<Vec<u32>>> {
        self.gpu.clusters(size)
    }

    fn copies_ran(&mut self) -> bool {
        self.gpu.copies_ran()
    }

    fn run_lists(&mut self, lists: &[List]) -> Result<Vec<Vec<f64>>> {
        lists.iter().try_for_each(|list| require_sm(&self.sms, list.sm))?;
        if self.regions.is_empty() && self.gpu.spare_memory()? < self.limits.pool() {
            self.release()?;
        }
        self.regions.run(lists)
    }

    fn release(&mut self) -> Result<()> {
        self.regions.release();
        (self.arena, self.scrubber) = (Buffer::zeroed(&self.gpu, 0)?, Scrubber::new(&self.gpu)?);
        Ok(())
    }

    fn run_batch(&mut self, batch: &[Experiment]) -> Result<Vec<Sample>> {
        let mut samples = Vec::with_capacity(batch.len());
        while samples.len() < batch.len() {
            let plan = Plan::first_of(&batch[samples.len()..], &self.sms, self.limits)?;
            for (placed, mut sample) in plan.jobs.iter().zip(self.launch_briefly(&plan)?) {
                let (overhead, loads) = (self.overhead(&placed.experiment)?, placed.experiment.loads);
                sample.overhead = overhead.of(loads);
                let of_each_load = sample.overhead / f64::from(loads);
                sample.cycles.iter_mut().for_each(|cycles| *cycles -= of_each_load);
                samples.push(sample);
            }
        }
        Ok(samples)
    }
}
