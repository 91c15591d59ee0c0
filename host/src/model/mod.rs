//! A simulated GPU whose hierarchy is known, so that the searches can be tested where there is no card.
//!
//! It is there to defeat the probes, and so shares no arithmetic with the analysis.

mod cache;
mod layout;
mod list;
mod memory;
mod profiles;
mod spec;
mod validate;
mod warm;

use std::collections::{HashMap, HashSet};

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
pub use spec::{
    CacheSpec, Clock, CodeCache, Constant, Dram, Hash, Host, Icache, Neighbour, Replacement, Shared, Spec,
    Tlb, Tlbs,
};

use self::layout::Sm;
use self::list::Floods;
use self::memory::Memory;
use crate::experiment::{
    Backend, CONSTANT_HALF, Experiment, Limits, List, Load, MAX_CONSTANT, Sample, Space, Warm, require_sm,
};
use crate::report::{Device, Run};
use crate::units::GIB;
use crate::{Error, Result};

/// Threads that load together.
const WARP: u32 = 32;
/// Cycles that each bank conflict adds.
const CONFLICT: f64 = 2.0;
/// Cycles that an outlier adds.
const OUTLIER: std::ops::Range<f64> = 100.0..2000.0;
/// The free memory of a model that has a card's limits and names none.
const MEMORY: u64 = 16 * GIB;
/// Beside another program's copies, a load from the host waits up to this many times its own latency.
const LINK_QUEUE: f64 = 5.0;

/// The backend that answers experiments from a [`Spec`]. Each chase starts with empty caches.
#[derive(Clone, Debug)]
pub struct Model {
    spec: Spec,
    ids: Vec<u32>,
    sms: Vec<Sm>,
    memory: Memory,
    floods: Floods,
    random: Pcg64Mcg,
    /// The clock as it was last measured, for experiments too short to have their own.
    clock_mhz: Option<f64>,
}

fn lacks(what: &str) -> Error {
    Error::Unsupported(format!("this model has no {what}"))
}

impl Model {
    /// Builds the hierarchy.
    pub fn new(spec: Spec) -> Result<Self> {
        spec.validate()?;
        let sms = layout::sms(&spec);
        Ok(Self {
            ids: sms.iter().map(|sm| sm.id).collect(),
            sms,
            memory: Memory::new(&spec),
            floods: Floods::default(),
            random: Pcg64Mcg::seed_from_u64(spec.seed),
            clock_mhz: spec.clock.map(|clock| clock.mhz),
            spec,
        })
    }

    /// What a report says about it.
    pub fn device(&self) -> Device {
        Device { name: self.spec.name.clone(), simulated: true, ..Device::default() }
    }

    /// A run with no results yet, which says where the model's figures come from.
    pub(crate) fn new_run(&self) -> Run {
        let mut run = Run::new(self.device());
        for (name, text) in [("published", &self.spec.published), ("assumed", &self.spec.assumed)] {
            text.iter().for_each(|text| run.add_setting(name, text));
        }
        run
    }

    fn sm(&self, id: u32) -> Result<Sm> {
        require_sm(&self.ids, id).map(|()| self.sms[self.ids.partition_point(|&other| other < id)])
    }

    fn simulate(&mut self, experiment: &Experiment) -> Result<Sample> {
        experiment.validate()?;
        self.limits().admit(experiment)?;
        let sm = self.sm(experiment.sm.unwrap_or(self.ids[0]))?;
        let cycles = match experiment.space {
            Space::Shared => {
                let latency =
                    shared_latency(self.spec.shared.ok_or_else(|| lacks("shared memory"))?, experiment);
                self.windows(experiment, |_, _| latency)
            }
            _ if experiment.threads > 1 => {
                return Err(lacks("threads beside the timed one, outside shared memory"));
            }
            _ if experiment.load == Load::Uniform => return Err(lacks("uniform path")),
            Space::Code => {
                let Icache { l1, l15, issue_floor } = self.icache()?;
                let missed = [l1, l15].into_iter().filter(|cache| experiment.footprint > cache.size);
                let cycles = missed.fold(1.0, |cycles, cache| cycles + cache.miss_cost);
                vec![cycles.max(issue_floor.unwrap_or(1.0)); experiment.windows as usize]
            }
            Space::Constant if self.spec.constant.is_none() => return Err(lacks("constant caches")),
            Space::Global | Space::Constant => self.chase(experiment, sm)?,
            Space::Host => {
                let Host { latency } = self.spec.host.ok_or_else(|| lacks("host"))?;
                let queue = if self.spec.neighbour.is_some() { LINK_QUEUE } else { 0.0 };
                self.windows(experiment, |_, random| latency * (1.0 + queue * random.random::<f64>()))
            }
            Space::Remote => return Err(lacks("shared memory that other SMs can read")),
        };
        crate::interrupt::check()?;
        let clock_mhz = self.read_clock(cycles.iter().sum::<f64>() * f64::from(experiment.loads));
        Ok(Sample { cycles, first_step: 0, overhead: 0.0, sm: sm.id, peer_sm: None, clock_mhz })
    }

    fn icache(&self) -> Result<Icache> {
        self.spec.icache.ok_or_else(|| lacks("instruction caches"))
    }

    /// The SM's clock, measured over so many cycles against a wall clock that moves in ticks.
    fn read_clock(&mut self, cycles: f64) -> Option<f64> {
        let Clock { mhz, tick } = self.spec.clock?;
        let ticks = (cycles * 1e3 / mhz / tick as f64 + self.random.random::<f64>()) as u64;
        self.clock_mhz = crate::experiment::clock_mhz(cycles as u64, ticks * tick).or(self.clock_mhz);
        self.clock_mhz
    }

    fn chase(&mut self, experiment: &Experiment, sm: Sm) -> Result<Vec<f64>> {
        let Experiment { space, load, .. } = *experiment;
        self.memory.start(sm, self.spec.l1_size(experiment.reserved_shared.into()));
        let chain = experiment.chain(0);
        // The other block goes round at least once in each lap of the chase.
        let mut other = self.other_block(experiment)?.map(|(sm, space, addresses)| {
            let pace = addresses.len().div_ceil(chain.links as usize);
            (sm, space, addresses.into_iter().cycle(), pace)
        });
        let mut read = |memory: &mut Memory, address| {
            if let Some((sm, space, addresses, pace)) = &mut other {
                addresses.take(*pace).for_each(|address| memory.disturb(sm, *space, address));
            }
            memory.load(space, load, address)
        };

        let pass = warm::pass(experiment, &self.spec.l1, self.memory.l2());
        for _ in 0..if experiment.warm == Warm::Steady { 2 } else { 1 } {
            until_interrupted(pass.len() as u32)
                .for_each(|step| _ = read(&mut self.memory, pass[step as usize]));
        }
        if let Some(rival) = experiment.rival {
            let addresses = (experiment.span()..).step_by(32).take(rival.bytes as usize / 32);
            addresses.for_each(|address| _ = self.memory.load(Space::Global, rival.load, address));
        }
        let code = self.rival_code(experiment)?;
        let mut steps = (0..chain.links).cycle();
        Ok(self.windows(experiment, |memory, _| {
            let step = steps.next().unwrap_or(0);
            if step == 0 {
                code.iter().for_each(|&address| memory.disturb(&sm, Space::Code, address));
            }
            read(memory, chain.offset(step))
        }))
    }

    /// The addresses of the code that runs before each lap, if it leaves the SM.
    fn rival_code(&self, experiment: &Experiment) -> Result<Vec<u64>> {
        let bytes = experiment.rival_code;
        let Some(constant) = self.spec.constant.filter(|_| bytes > 0) else { return Ok(Vec::new()) };
        let leaving = if bytes > self.icache()?.l1.size { bytes } else { 0 };
        Ok((MAX_CONSTANT..MAX_CONSTANT + leaving).step_by(constant.l15.fetch as usize).collect())
    }

    /// The SM of the block that runs beside the chase, its space, and the addresses that leave its SM
    /// in one lap. There are none unless it can disturb the chase.
    fn other_block(&self, experiment: &Experiment) -> Result<Option<(Sm, Space, Vec<u64>)>> {
        let Some(Experiment { sm: Some(id), space, footprint, stride, .. }) =
            experiment.neighbour_experiment()
        else {
            return Ok(None);
        };
        let (sm, constant) = (self.sm(id)?, self.spec.constant.ok_or_else(|| lacks("constant caches"))?);
        let (start, stride) = match space {
            Space::Code if footprint <= self.icache()?.l1.size => return Ok(None),
            Space::Code => (MAX_CONSTANT, constant.l15.fetch),
            _ => (CONSTANT_HALF, stride),
        };
        let addresses = || (start..start + footprint).step_by(stride as usize).collect();
        Ok(self.memory.is_within_reach_of(&sm).then(|| (sm, space, addresses())))
    }

    /// Times the windows, adding noise to each load.
    fn windows(
        &mut self,
        experiment: &Experiment,
        mut latency: impl FnMut(&mut Memory, &mut Pcg64Mcg) -> f64,
    ) -> Vec<f64> {
        let Self { spec, memory, random, .. } = self;
        let mut load = || latency(memory, random) + noise(spec, random);
        let window = |_| {
            until_interrupted(experiment.loads).map(|_| load()).sum::<f64>() / f64::from(experiment.loads)
        };
        until_interrupted(experiment.windows).map(window).collect()
    }
}

/// What chance adds to one load.
fn noise(spec: &Spec, random: &mut Pcg64Mcg) -> f64 {
    let outlier = if random.random::<f64>() < spec.outliers { random.random_range(OUTLIER) } else { 0.0 };
    outlier + spec.jitter * random.sample::<f64, _>(StandardNormal)
}

/// The latency of the first warp's load. A bank serves one row at a time, and the busiest decides.
fn shared_latency(Shared { latency, banks, bank_width }: Shared, experiment: &Experiment) -> f64 {
    let (chain, threads) = (experiment.chain(0), experiment.threads);
    let mut rows: HashMap<u64, HashSet<u64>> = HashMap::new();
    for lane in 0..threads.min(WARP) {
        let (address, row) = (chain.offset(chain.first_step(lane, threads)), banks * bank_width);
        rows.entry(address % row / bank_width).or_default().insert(address / row);
    }
    latency + CONFLICT * rows.values().map(|rows| rows.len() - 1).fold(0, usize::max) as f64
}

/// Counts steps off. The largest experiments take seconds, which Ctrl-C should not wait for.
fn until_interrupted(steps: u32) -> impl Iterator<Item = u32> {
    (0..steps).take_while(|_| !crate::is_interrupted())
}

impl Backend for Model {
    fn sms(&self) -> &[u32] {
        &self.ids
    }

    fn limits(&self) -> Limits {
        let Spec { card_limits, memory, ref carve_outs, l2, .. } = self.spec;
        let shared = carve_outs.last().copied();
        match card_limits {
            true => Limits { shared, ..Limits::of_card(memory.unwrap_or(MEMORY), 0, l2.size) },
            false => Limits { memory, shared, lap: None, l2: Some(l2.size) },
        }
    }

    fn clusters(&mut self, size: u32) -> Result<Vec<Vec<u32>>> {
        let most = self.spec.largest_cluster.ok_or_else(|| lacks("clusters"))?;
        let clusters = layout::clusters(&self.sms, size.max(1) as usize);
        (size <= most && !clusters.is_empty())
            .then_some(clusters)
            .ok_or_else(|| lacks(&format!("clusters of {size}")))
    }

    fn run_batch(&mut self, batch: &[Experiment]) -> Result<Vec<Sample>> {
        batch.iter().map(|experiment| self.simulate(experiment)).collect()
    }

    fn run_lists(&mut self, lists: &[List]) -> Result<Vec<Vec<f64>>> {
        lists.iter().map(|list| self.simulate_list(list)).collect()
    }
}
