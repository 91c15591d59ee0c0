//! Carries out a plan: builds its chains, launches its kernel, and reads its records back.

use bytemuck::Zeroable;
use cust::memory::CopyDestination;
use kernels_gpu::chase::{self, BuildParams, CONSTANT_BYTES, ChaseParams, LOG_BYTES, Slot};
use kernels_gpu::harness::{SCRUB, ScrubParams};
use kernels_gpu::{Address, Entry};

use super::Chaser;
use super::plan::{Placed, Plan};
use super::texture::Texture;
use super::verify::verify;
use crate::Result;
use crate::error::require;
use crate::experiment::{Experiment, Load, Sample, Space, Warm};
use crate::gpu::Shape;
use crate::gpu::driver::During;
use crate::gpu::survey::clock_mhz;

/// Reading this many times the size of L2 leaves nothing of what it held, under any replacement.
const SCRUB_FACTOR: u64 = 4;

fn entry(experiment: &Experiment) -> Entry<ChaseParams> {
    match (experiment.space, experiment.load) {
        (_, Load::Plain) => chase::CHASE_PLAIN,
        (Space::Shared, _) => chase::CHASE_SHARED,
        (Space::Remote, _) => chase::CHASE_REMOTE,
        (Space::Constant, _) => chase::CHASE_CONSTANT,
        (_, Load::Ca) => chase::CHASE_CA,
        (_, Load::Cg) => chase::CHASE_CG,
        (_, Load::Cv) => chase::CHASE_CV,
        (_, Load::Nc) => chase::CHASE_NC,
        (_, Load::Atomic) => chase::CHASE_ATOMIC,
        (_, Load::Texture) => chase::CHASE_TEXTURE,
    }
}

impl Chaser {
    /// Runs and verifies a plan. The samples still include the timer's cost.
    pub(super) fn launch(&mut self, plan: &Plan) -> Result<Vec<Sample>> {
        let remote = plan.leader().space == Space::Remote;
        if remote {
            self.gpu.require_clusters()?;
        }
        let slot_of = |placed: &Placed| if remote { 0 } else { placed.sm as usize };
        let mut slots = vec![Slot::zeroed(); plan.jobs.iter().map(slot_of).fold(1, usize::max) + 1];
        self.allocate(plan, slots.len())?;
        let memory =
            if plan.leader().space == Space::Host { self.pinned.address() } else { self.arena.address() };
        let by_offset = plan.leader().space == Space::Constant || plan.leader().load == Load::Texture;
        for placed in &plan.jobs {
            slots[slot_of(placed)].job =
                placed.job(if by_offset { 0 } else { memory.get() }, self.records.address());
        }
        self.slots.write(0, &slots)?;
        self.claimed.write(0, &[0])?;
        self.records.poison(plan.records)?;

        self.build_chains(plan, memory, slots.len())?;
        if plan.jobs.iter().any(|placed| placed.experiment.warm == Warm::Cold) {
            self.scrub()?;
        }
        self.chase(plan, slots.len())?;

        self.slots.read(0, &mut slots)?;
        let records = self.records.to_vec(plan.records)?;
        let sample = |placed: &Placed| {
            let outcome = slots[slot_of(placed)].outcome;
            let records = &records[placed.first_record..][..placed.windows() as usize];
            verify(placed, &outcome, records)?;
            self.clock_mhz = clock_mhz(&outcome.span).unwrap_or(self.clock_mhz);
            let loads = placed.experiment.loads;
            let timed = &records[placed.lead_in as usize..];
            Ok(Sample {
                cycles: timed.iter().map(|record| f64::from(record.cycles) / f64::from(loads)).collect(),
                first_step: placed.lead_in * loads % placed.chain.links,
                overhead: 0.0,
                sm: outcome.span.sm as u32,
                peer_sm: remote.then_some(slots[1].outcome.span.sm as u32),
                clock_mhz: Some(self.clock_mhz),
            })
        };
        plan.jobs.iter().map(sample).collect()
    }

    fn allocate(&mut self, plan: &Plan, slots: usize) -> Result<()> {
        // Growing by powers of two keeps a rising sweep from allocating at every step.
        let roomy = plan.arena_bytes.next_power_of_two().min(self.limits.memory.unwrap_or(0) / 4);
        if plan.arena_bytes > self.arena.len() as u64 {
            self.arena.reserve(plan.arena_bytes.max(roomy) as usize)?;
        }
        self.pinned.reserve(plan.host_bytes as usize)?;
        self.slots.reserve(slots.next_power_of_two())?;
        self.records.reserve(plan.records.next_power_of_two())
    }

    fn build_chains(&mut self, plan: &Plan, memory: Address<u8>, slots: usize) -> Result<()> {
        match plan.leader().space {
            Space::Global | Space::Host => {
                let kernel = self.gpu.kernel(&chase::BUILD_CHAINS)?;
                let params = BuildParams { slots: self.slots.address(), memory, slot_count: slots as u64 };
                // SAFETY: the plan keeps the chains apart, and `allocate` made room for them.
                unsafe { kernel.launch(kernel.filling(256)?, params) }
            }
            Space::Constant => {
                let mut table = Box::new([0u32; CONSTANT_BYTES / 4]);
                let chain = plan.jobs[0].chain;
                for step in 0..chain.links {
                    table[chain.offset(step) as usize / 4] = chain.link_at(step, 0) as u32;
                }
                let symbol = self.gpu.0.module.get_global(c"constant_table");
                symbol.and_then(|mut symbol| symbol.copy_from(&*table)).during("fill constant memory")
            }
            Space::Shared | Space::Remote => Ok(()),
        }
    }

    fn scrub(&mut self) -> Result<()> {
        let bytes = self.gpu.info().l2 * SCRUB_FACTOR;
        self.scrubber.reserve(bytes as usize)?;
        let kernel = self.gpu.kernel(&SCRUB)?;
        // SAFETY: the buffer has that many bytes.
        unsafe { kernel.launch(kernel.filling(256)?, ScrubParams { start: self.scrubber.address(), bytes }) }
    }

    /// Runs the chase kernel to its end.
    fn chase(&mut self, plan: &Plan, slots: usize) -> Result<()> {
        let experiments = || plan.jobs.iter().map(|placed| placed.experiment);
        let uses_texture = |experiment: Experiment| {
            experiment.load == Load::Texture
                || experiment.rival.is_some_and(|rival| rival.load == Load::Texture)
        };
        let texture = experiments()
            .any(uses_texture)
            .then(|| Texture::over(&self.arena, plan.arena_bytes))
            .transpose()?;

        let mut kernel =
            self.gpu.kernel(&entry(plan.leader()))?.with_shared(LOG_BYTES + plan.shared_bytes as u32)?;
        let threads = kernel.max_threads()?;
        for experiment in experiments() {
            require!(
                experiment.threads <= threads,
                "a chase has at most {threads} threads, not {}",
                experiment.threads
            );
        }
        let shape = if plan.leader().space == Space::Remote {
            kernel = kernel.in_clusters_of(2)?;
            Shape { blocks: 2, threads }
        } else {
            kernel.filling(threads)?
        };
        let params = ChaseParams {
            slots: self.slots.address(),
            claimed: self.claimed.address(),
            arena: self.arena.address(),
            texture: texture.as_ref().map_or(0, |texture| texture.0),
            slot_count: slots as u32,
            job_count: plan.jobs.len() as u32,
        };
        // SAFETY: the table was filled from the plan, whose chains are built and whose memory,
        // records and shared memory are allocated. The texture lasts until the wait below.
        unsafe { kernel.launch(shape, params)? };
        self.gpu.synchronize()
    }
}
