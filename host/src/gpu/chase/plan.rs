//! Lays experiments out for one launch: an SM, memory and records for each. No driver call is made.

use kernels_gpu::Address;
use kernels_gpu::chase::{Chain, JOBS_PER_SM, Job, Record, flag, rival};

use crate::Result;
use crate::error::require;
use crate::experiment::{CODE_STEP, CONSTANT_HALF, Experiment, Limits, Load, Rival, Space, Warm, require_sm};
use crate::units::{Bytes, KIB, MIB};

/// Chains that run together start a page apart, so that each maps to cache sets as a lone one does.
const ALIGNMENT: u64 = 2 * MIB;
/// Experiments share a launch only while they fit in this much memory.
const BATCH_BYTES: u64 = 512 * MIB;
/// The most links in host memory, which one launch can still warm.
const HOST_LINKS: u64 = 1 << 23;
/// A chain this short is walked once before timing, and a window this short is run once.
const SHORT: u32 = 4096;

/// An experiment's place in a launch.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub experiment: Experiment,
    pub sm: u32,
    pub chain: Chain,
    /// Windows that are run first and dropped.
    pub lead_in: u32,
    /// Where the first of those starts.
    pub first_step: u32,
    pub first_record: usize,
    /// Its place in the table.
    pub slot: usize,
    pub is_neighbour: bool,
    rival_start: u64,
}

/// Experiments that one launch runs together. They share a kernel.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub jobs: Vec<Placed>,
    /// The neighbour that they all have.
    pub neighbour: Option<Placed>,
    /// Global memory, for chains and rivals.
    pub arena_bytes: u64,
    /// Host memory, for chains.
    pub host_bytes: u64,
    /// Shared memory of each block, beyond the log.
    pub shared_bytes: u64,
    pub records: usize,
}

impl Plan {
    /// Plans as many experiments from the front of `batch` as can run together, and at least one.
    pub fn first_of(batch: &[Experiment], sms: &[u32], limits: Limits) -> Result<Self> {
        let budget = limits.memory.unwrap_or(u64::MAX).min(BATCH_BYTES);
        let mut plan = Self::default();
        for experiment in batch {
            check(experiment, sms, limits)?;
            let is_free = |sm: &u32| plan.jobs.iter().all(|job| job.sm != *sm);
            let Some(sm) =
                experiment.sm.as_ref().map_or(sms, std::slice::from_ref).iter().copied().find(is_free)
            else {
                break;
            };
            // One SM is left for the watcher, and one for a neighbour.
            if !plan.jobs.is_empty()
                && (plan.jobs.len() + 2 >= sms.len() || !plan.has_room_for(experiment, budget))
            {
                break;
            }
            let placed = plan.place(*experiment, sm, false);
            plan.jobs.push(placed);
        }
        if let Some(neighbour) = plan.leader().neighbour_experiment() {
            check(&neighbour, sms, limits)?;
            plan.neighbour = neighbour.sm.map(|sm| plan.place(neighbour, sm, true));
        }
        Ok(plan)
    }

    /// The experiment that stands for all in the choice of kernel.
    pub fn leader(&self) -> &Experiment {
        &self.jobs[0].experiment
    }

    /// The jobs and their neighbour.
    pub fn everything(&self) -> impl Iterator<Item = &Placed> {
        self.jobs.iter().chain(&self.neighbour)
    }

    fn has_room_for(&self, next: &Experiment, budget: u64) -> bool {
        let (leader, kind) = (self.leader(), |of: &Experiment| (of.space, of.load, of.reserved_shared));
        match next.space {
            Space::Global if self.shares_chain_with(next) => true,
            Space::Global | Space::Shared => {
                kind(leader) == kind(next) && self.arena_bytes + next.span() + 2 * ALIGNMENT <= budget
            }
            // There is one table, so SMs can go round it together only if they want the same chain.
            Space::Constant => *next == Experiment { sm: next.sm, ..*leader },
            Space::Host | Space::Remote | Space::Code => false,
        }
    }

    /// Whether `next` is the leader's experiment on another SM of the caller's choice. It then goes round
    /// the very same chain, so that both are timed on the same addresses.
    fn shares_chain_with(&self, next: &Experiment) -> bool {
        let is_warm = next.warm == Warm::Steady && next.rival.is_none();
        let is_same = |leader: &Placed| *next == Experiment { sm: next.sm, ..leader.experiment };
        next.space == Space::Global && next.sm.is_some() && is_warm && self.jobs.first().is_some_and(is_same)
    }

    fn place(&mut self, experiment: Experiment, sm: u32, is_neighbour: bool) -> Placed {
        let take = |used: &mut u64, bytes: u64| {
            let start = used.next_multiple_of(ALIGNMENT);
            *used = start + bytes;
            start
        };
        let rival_start = experiment.rival.map_or(0, |rival| take(&mut self.arena_bytes, rival.bytes.into()));
        let is_shared = self.shares_chain_with(&experiment);
        // SMs on one chain start far apart, so that none waits for another at the same address.
        let head_start = if is_shared { (self.jobs.len() as u32).reverse_bits() } else { 0 };
        let start = match experiment.space {
            _ if is_shared => self.jobs[0].chain.start,
            Space::Global => take(&mut self.arena_bytes, experiment.span()),
            Space::Host => take(&mut self.host_bytes, experiment.span()),
            Space::Constant if is_neighbour => CONSTANT_HALF,
            Space::Shared | Space::Remote | Space::Constant | Space::Code => 0,
        };
        self.shared_bytes = self.shared_bytes.max(shared_bytes(&experiment));
        let slot = match experiment.space {
            Space::Remote => 0,
            _ => (sm * JOBS_PER_SM) as usize + self.jobs.iter().filter(|job| job.sm == sm).count(),
        };
        let lead_in = if is_neighbour { 0 } else { lead_in(&experiment) };
        let (chain, first_record) = (experiment.chain(start), self.records);
        self.records += (lead_in + experiment.windows) as usize;
        Placed {
            experiment,
            sm,
            chain,
            lead_in,
            first_step: ((u64::from(head_start) * u64::from(chain.links)) >> 32) as u32,
            first_record,
            slot,
            is_neighbour,
            rival_start,
        }
    }
}

fn shared_bytes(experiment: &Experiment) -> u64 {
    let chain = if matches!(experiment.space, Space::Shared | Space::Remote) { experiment.span() } else { 0 };
    chain.max(experiment.reserved_shared.into())
}

/// Warming by the whole block is not quite in order, and leaves the timed loop's own instructions
/// uncached. Dropping the first windows mends both, where they are short enough to matter.
fn lead_in(experiment: &Experiment) -> u32 {
    let links = experiment.link_count();
    match experiment.warm {
        _ if experiment.space == Space::Code => 1,
        Warm::Steady
            if experiment.rival.is_none() && experiment.rival_code == 0 && experiment.loads <= SHORT =>
        {
            if links <= SHORT {
                links.div_ceil(experiment.loads)
            } else {
                1
            }
        }
        _ => 0,
    }
}

/// Whether a few lines of L1 could decide if its loads hit: it goes through L1, and round more than once.
fn may_fill_l1(experiment: &Experiment) -> bool {
    /// A shorter chain leaves room in any L1, even beside the most shared memory.
    const LEAST_BYTES: u64 = 8 * KIB;
    let Experiment { space, load, footprint, loads, windows, .. } = *experiment;
    matches!(space, Space::Global | Space::Host)
        && matches!(load, Load::Ca | Load::Nc | Load::Texture | Load::Plain)
        && footprint >= LEAST_BYTES
        && u64::from(loads) * u64::from(windows) > experiment.link_count().into()
}

fn check(experiment: &Experiment, sms: &[u32], limits: Limits) -> Result<()> {
    experiment.validate()?;
    if let Some(sm) = experiment.sm {
        require!(experiment.space != Space::Remote, "the GPU chooses the SMs of a chase in remote memory");
        require_sm(sms, sm)?;
    }
    if let Some(Rival { load, bytes }) = experiment.rival {
        require!(
            matches!(load, Load::Ca | Load::Nc | Load::Texture),
            "a rival is read by ca, nc or texture loads"
        );
        require!(
            bytes % 32 == 0 && u64::from(bytes) <= BATCH_BYTES,
            "a rival is a multiple of 32 B, up to {}",
            Bytes(BATCH_BYTES)
        );
    }
    let links = u64::from(experiment.link_count());
    require!(
        experiment.space != Space::Host || links <= HOST_LINKS,
        "a chain in host memory has at most {HOST_LINKS} links"
    );
    limits.admit(experiment)
}

impl Placed {
    /// Windows that the kernel times.
    pub fn windows(&self) -> u32 {
        self.lead_in + self.experiment.windows
    }

    /// The step that is so many windows after the start.
    pub fn step_after(&self, windows: u32) -> u32 {
        ((u64::from(self.first_step) + u64::from(windows) * u64::from(self.experiment.loads))
            % u64::from(self.chain.links)) as u32
    }

    /// Makes the first window that is kept start at `step`.
    pub fn resume_at(&mut self, step: u32) {
        self.first_step = 0;
        self.first_step = self.chain.advance(step, self.chain.links - self.step_after(self.lead_in));
    }

    /// Segments in a lap, or zero if this is no chase through code.
    pub fn code_segments(&self) -> u32 {
        if self.experiment.space == Space::Code { (self.experiment.footprint / CODE_STEP) as u32 } else { 0 }
    }

    /// The kernel's view of it. `base` is the address of the memory that holds the chain.
    pub fn job(&self, base: u64, records: Address<Record>) -> Job {
        let Experiment { space, warm, barriers, threads, loads, rival, rival_code, .. } = self.experiment;
        let flags = [
            (flag::BARRIERS, barriers),
            (flag::WARM_BY_ADDRESS, warm == Warm::Filled),
            (flag::NEIGHBOUR, self.is_neighbour),
            (flag::IN_SHARED, space == Space::Shared),
            (flag::CODE_IS_RIVAL, rival_code != 0),
            (flag::SPARE_L1, may_fill_l1(&self.experiment)),
        ];
        Job {
            chain: self.chain,
            base,
            records: records.skip(self.first_record as u64),
            walkers: threads,
            loads,
            windows: self.windows(),
            warm_links: self.experiment.warmed_links(),
            flags: flags.into_iter().filter(|&(_, set)| set).map(|(bit, _)| bit).sum(),
            rival_path: match rival.map(|rival| rival.load) {
                Some(Load::Nc) => rival::READ_ONLY,
                Some(Load::Texture) => rival::TEXTURE,
                _ => rival::GLOBAL,
            },
            first_step: self.first_step,
            code_segments: self.code_segments().max((rival_code / CODE_STEP) as u32),
            rival_start: self.rival_start as u32,
            rival_bytes: rival.map_or(0, |rival| rival.bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::GIB;

    const SMS: [u32; 5] = [0, 2, 7, 8, 11];
    const LIMITS: Limits = Limits { memory: Some(GIB), shared: Some(48 << 10), lap: None, l2: None };

    #[test]
    fn experiments_that_run_together_share_no_sm_memory_or_record() {
        let batch = [Experiment { footprint: 3 * MIB, loads: 1, windows: 700, ..Experiment::default() }; 5];
        let plan = Plan::first_of(&batch, &SMS, LIMITS).unwrap();
        assert_eq!(plan.jobs.iter().map(|job| job.sm).collect::<Vec<_>>(), SMS[..3]);
        for pair in plan.jobs.windows(2) {
            assert!(pair[0].chain.start + pair[0].experiment.span() <= pair[1].chain.start);
            assert_eq!(pair[0].first_record + pair[0].windows() as usize, pair[1].first_record);
        }
        assert_eq!(plan.arena_bytes, plan.jobs[2].chain.start + batch[2].span());
    }

    #[test]
    fn one_experiment_on_chosen_sms_has_one_chain_unless_it_starts_cold() {
        let on_three = |warm| {
            let chain = Experiment { footprint: 64 * 128, warm, ..Experiment::default() };
            let plan =
                Plan::first_of(&[2, 7, 8].map(|sm| Experiment { sm: Some(sm), ..chain }), &SMS, LIMITS);
            Vec::from_iter(plan.unwrap().jobs.iter().map(|job| (job.chain.start, job.first_step)))
        };
        assert_eq!(on_three(Warm::Steady), [(0, 0), (0, 32), (0, 16)]);
        assert_eq!(on_three(Warm::Cold), [(0, 0), (ALIGNMENT, 0), (2 * ALIGNMENT, 0)]);
    }

    #[test]
    fn only_laps_that_could_fill_l1_pay_for_sparing_it() {
        let spares = |load, footprint| {
            let laps = Experiment { load, footprint, ..Experiment::default() }.traced(2);
            let placed = Plan::first_of(&[laps], &SMS, LIMITS).unwrap().jobs[0];
            placed.job(0, Address::new(0)).flags & flag::SPARE_L1 != 0
        };
        assert!(spares(Load::Ca, 241 * KIB) && spares(Load::Texture, 21 * KIB));
        assert!(!spares(Load::Cg, 241 * KIB) && !spares(Load::Ca, KIB));
    }

    #[test]
    fn another_kernel_or_a_taken_sm_waits_for_the_next_launch() {
        let first = Experiment { sm: Some(2), ..Experiment::default() };
        for second in [first, Experiment { load: Load::Cg, ..Experiment::default() }] {
            assert_eq!(Plan::first_of(&[first, second], &SMS, LIMITS).unwrap().jobs.len(), 1);
        }
    }

    #[test]
    fn a_resumed_trace_goes_on_where_it_left_off() {
        for footprint in [128, 7 * 128, 5000 * 128] {
            let experiment = Experiment { footprint, loads: 3, ..Experiment::default() };
            let mut placed = Plan::first_of(&[experiment], &SMS, LIMITS).unwrap().jobs[0];
            let step = placed.step_after(12_345);
            placed.resume_at(step);
            assert_eq!(placed.step_after(placed.lead_in), step);
        }
    }

    #[test]
    fn what_the_device_lacks_is_named() {
        let error = |experiment| Plan::first_of(&[experiment], &SMS, LIMITS).unwrap_err().to_string();
        assert!(error(Experiment { sm: Some(1), ..Experiment::default() }).contains("no SM 1"));
        assert!(error(Experiment { footprint: 2 * GIB, ..Experiment::default() }).contains("room for 1 GiB"));
        assert!(
            error(Experiment { space: Space::Shared, footprint: MIB, ..Experiment::default() })
                .contains("48 KiB")
        );
    }
}
