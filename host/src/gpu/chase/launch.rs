//! Carries out a plan: builds its chains, launches its kernel, and reads its records back.

use std::time::Duration;

use bytemuck::Zeroable;
use kernels_gpu::chase::{
    self, BuildParams, CONSTANT_BYTES, ChaseParams, Counters, JOBS_PER_SM, LOG_BYTES, Record, Slot, code,
};
use kernels_gpu::listen::LinkWatch;
use kernels_gpu::{Address, Entry};

use super::Chaser;
use super::plan::{Placed, Plan};
use super::verify::{verify, verify_overlap};
use crate::error::require;
use crate::experiment::{Experiment, Load, Sample, Space, Warm};
use crate::gpu::Shape;
use crate::gpu::company::Reach;
use crate::gpu::survey::{clock_mhz, in_clusters};
use crate::gpu::texture::Texture;
use crate::{Error, Result};

/// Times that a launch is tried while other programs keep interrupting it.
const TRIES: usize = 8;
/// A chain with a link for every so many bytes of L2 fills a quarter of it, in lines of 128 B. A shorter
/// one loses no lines to copies.
const L2_BYTES_A_LINK: u64 = 512;
/// The idle blocks that a launch needs in order to watch for other programs itself.
const WATCHERS: u32 = 2;
/// The blocks of a chase in another SM's shared memory: one walks, and one holds the chain.
const REMOTE_CLUSTER: u32 = 2;

fn entry(plan: &Plan) -> Entry<ChaseParams> {
    match (plan.leader().space, plan.leader().load) {
        _ if plan
            .everything()
            .any(|placed| placed.code_segments() != 0 || placed.experiment.rival_code != 0) =>
        {
            code::CHASE_CODE
        }
        (_, Load::Uniform) => chase::CHASE_UNIFORM,
        (_, Load::Plain) => chase::CHASE_PLAIN,
        (Space::Shared, _) => chase::CHASE_SHARED,
        (Space::Remote, _) => chase::CHASE_REMOTE,
        (Space::Constant | Space::Code, _) => chase::CHASE_CONSTANT,
        (_, Load::Ca) => chase::CHASE_CA,
        (_, Load::Cg) => chase::CHASE_CG,
        (_, Load::Cv) => chase::CHASE_CV,
        (_, Load::Nc) => chase::CHASE_NC,
        (_, Load::Atomic) => chase::CHASE_ATOMIC,
        (_, Load::Texture) => chase::CHASE_TEXTURE,
    }
}

impl Chaser {
    /// Runs and verifies a plan, again if another program gets in its way. The samples still include
    /// the timer's cost.
    pub(super) fn launch(&mut self, plan: &Plan) -> Result<Vec<Sample>> {
        let mut outcomes = (1..=TRIES).map(|tries| self.try_launch(plan, tries == TRIES));
        outcomes.find_map(Result::transpose).unwrap_or(Err(Error::Disturbed))
    }

    /// The watch on the link that a plan needs. Copies cannot touch one that stays on its SMs.
    fn link_watch(&self, plan: &Plan) -> Result<LinkWatch> {
        if plan.jobs.iter().all(|placed| placed.experiment.stays_on_the_sm()) {
            return Ok(LinkWatch::zeroed());
        }
        if plan.leader().space == Space::Host {
            self.gpu.info().require_host_memory()?;
            self.gpu.expose(Reach::Link);
        }
        self.gpu.expose(Reach::Memory);
        self.gpu.link_watch()
    }

    fn try_launch(&mut self, plan: &Plan, is_last_try: bool) -> Result<Option<Vec<Sample>>> {
        let remote = plan.leader().space == Space::Remote;
        if remote {
            self.gpu.require_clusters()?;
        }
        let link = self.link_watch(plan)?;
        let last_slot = plan.everything().map(|placed| placed.slot).fold(0, usize::max);
        let mut slots = vec![Slot::zeroed(); (last_slot + 1).next_multiple_of(JOBS_PER_SM as usize)];
        self.allocate(plan)?;
        let memory =
            if plan.leader().space == Space::Host { self.pinned.address() } else { self.arena.address() };
        let by_offset = plan.leader().space == Space::Constant || plan.leader().load == Load::Texture;
        for placed in plan.everything() {
            slots[placed.slot].job =
                placed.job(if by_offset { 0 } else { memory.get() }, self.records.address());
        }
        self.table.write(Counters { link, ..Counters::zeroed() }, &slots)?;
        self.records.poison(plan.records)?;

        self.build_chains(plan, memory)?;
        if plan.jobs.iter().any(|placed| placed.experiment.warm == Warm::Cold) {
            self.scrubber.enqueue()?;
        }
        let mut chase = || self.chase(plan);
        if remote { in_clusters(REMOTE_CLUSTER, chase) } else { chase() }?;

        // A job can miss its SM too, if the GPU turns away while the blocks arrive.
        let (Counters { claimed, idle, paused, link, .. }, slots) = self.table.read()?;
        let missed = claimed != 0 && claimed as usize != plan.everything().count();
        if !self.gpu.was_left_alone(if missed { u32::MAX } else { paused }) {
            log::info!("a launch was paused for {paused} ns, with {claimed} of its jobs placed");
            return Ok(None);
        }
        let fills_l2 =
            |placed: &Placed| u64::from(placed.chain.links) * L2_BYTES_A_LINK >= self.gpu.info().l2;
        if self.gpu.met_passing_copies(&link, is_last_try)?
            || (plan.jobs.iter().any(fills_l2) && self.gpu.may_have_lost_lines(is_last_try)?)
        {
            return Ok(None);
        }
        if idle < WATCHERS {
            self.gpu.require_room_for(Duration::ZERO)?;
        }
        self.fetched.resize(self.fetched.len().max(plan.records), Record::zeroed());
        self.records.read(0, &mut self.fetched[..plan.records])?;
        for placed in plan.everything() {
            chase::log::fill_in(&mut self.fetched[placed.first_record..][..placed.windows() as usize]);
        }
        let verified = |placed: &Placed| {
            let records = &self.fetched[placed.first_record..][..placed.windows() as usize];
            verify(placed, &slots[placed.slot].outcome, records)
                .map(|()| (slots[placed.slot].outcome, records))
        };
        let neighbour = plan.neighbour.as_ref().map(verified).transpose()?;
        let sample = |placed: &Placed| {
            let (outcome, records) = verified(placed)?;
            neighbour.map_or(Ok(()), |(neighbour, _)| verify_overlap(&outcome.span, &neighbour.span))?;
            self.clock_mhz = clock_mhz(&outcome.span).unwrap_or(self.clock_mhz);
            let loads = placed.experiment.loads;
            self.cycles_per_load = outcome.span.cycles as f64 / (f64::from(loads) * records.len() as f64);
            let each =
                f64::from(loads) * f64::from((placed.code_segments() * code::SEGMENT_INSTRUCTIONS).max(1));
            let timed = &records[placed.lead_in as usize..];
            Ok(Sample {
                cycles: timed.iter().map(|record| f64::from(record.cycles) / each).collect(),
                first_step: placed.step_after(placed.lead_in),
                overhead: 0.0,
                sm: outcome.span.sm as u32,
                peer_sm: remote.then_some(slots[1].outcome.span.sm as u32),
                clock_mhz: Some(self.clock_mhz),
            })
        };
        plan.jobs.iter().map(sample).collect::<Result<_>>().map(Some)
    }

    fn allocate(&mut self, plan: &Plan) -> Result<()> {
        // Growing by powers of two keeps a rising sweep from allocating at every step.
        let roomy = plan.arena_bytes.next_power_of_two().min(self.limits.memory.unwrap_or(0) / 4);
        if plan.arena_bytes > self.arena.len() as u64 {
            self.arena.reserve(plan.arena_bytes.max(roomy) as usize)?;
        }
        self.pinned.reserve(plan.host_bytes as usize)?;
        self.records.reserve(plan.records.next_power_of_two())
    }

    fn build_chains(&mut self, plan: &Plan, memory: Address<u8>) -> Result<()> {
        match plan.leader().space {
            Space::Global | Space::Host => {
                let kernel = self.gpu.kernel(&chase::BUILD_CHAINS)?;
                // Every thread reads every slot that it is given, so it gets only those with chains to build.
                let leader = &plan.jobs[0];
                let others = plan.everything().filter(|placed| placed.chain.start != leader.chain.start);
                let (first, last) = others.fold((leader.slot, leader.slot), |(first, last), placed| {
                    (first.min(placed.slot), last.max(placed.slot))
                });
                let (slots, slot_count) = (self.table.slots().skip(first as u64), (last + 1 - first) as u64);
                let params = BuildParams { slots, memory, slot_count };
                // SAFETY: the plan keeps the chains apart, and `allocate` made room for them.
                unsafe { kernel.launch(kernel.filling(256)?, params) }
            }
            Space::Constant => {
                let mut table = Box::new([0; CONSTANT_BYTES / 4]);
                let in_table =
                    plan.jobs[..1].iter().chain(&plan.neighbour).filter(|placed| placed.code_segments() == 0);
                for Placed { chain, .. } in in_table {
                    for step in 0..chain.links {
                        table[chain.offset(step) as usize / 4] = chain.link_at(step, 0) as u32;
                    }
                }
                self.gpu.fill_constants(&entry(plan), &table)
            }
            Space::Shared | Space::Remote | Space::Code => Ok(()),
        }
    }

    /// Runs the chase kernel to its end.
    fn chase(&mut self, plan: &Plan) -> Result<()> {
        let experiments = || plan.jobs.iter().map(|placed| placed.experiment);
        let uses_texture = |experiment: Experiment| {
            experiment.load == Load::Texture
                || experiment.rival.is_some_and(|rival| rival.load == Load::Texture)
        };
        let texture = experiments()
            .any(uses_texture)
            .then(|| Texture::over(&self.arena, plan.arena_bytes))
            .transpose()?;

        let leader = plan.leader();
        let mut kernel = self.gpu.kernel(&entry(plan))?.with_shared(LOG_BYTES + plan.shared_bytes as u32)?;
        let (most, walkers) =
            (kernel.max_threads()?, experiments().map(|experiment| experiment.threads).fold(1, u32::max));
        require!(walkers <= most, "a chase has at most {most} threads, not {walkers}");
        let shape = match leader.space {
            Space::Remote => {
                kernel = kernel.in_clusters_of(REMOTE_CLUSTER)?;
                Shape { blocks: (leader.cluster + 1) * REMOTE_CLUSTER, threads: most }
            }
            // There is little to warm, and a neighbour may need room on the same SM.
            Space::Constant | Space::Code => {
                kernel.filling(walkers.next_multiple_of(self.gpu.info().warp_size))?
            }
            Space::Global | Space::Shared | Space::Host => {
                kernel = kernel.with_largest_l1()?;
                kernel.filling(most)?
            }
        };
        let neighbour_count = u32::from(plan.neighbour.is_some());
        let params = ChaseParams {
            slots: self.table.slots(),
            counters: self.table.counters(),
            arena: self.arena.address(),
            texture: texture.as_ref().map_or(0, |texture| texture.0),
            slot_count: self.table.slot_count() as u32,
            job_count: plan.jobs.len() as u32 + neighbour_count,
            neighbour_count,
            first_link: plan.jobs[0].chain.link_to(plan.jobs[0].first_step, 0) as u32,
        };
        // SAFETY: the table was filled from the plan, whose chains are built and whose memory,
        // records and shared memory are allocated. The texture lasts until the wait below.
        unsafe { kernel.launch(shape, params)? };
        self.gpu.synchronize()
    }
}
