//! How fast are the links to the host and between GPUs?

mod cases;
pub mod nvbandwidth;
pub(super) mod pcie;

use std::slice;
use std::time::{Duration, Instant};

pub use cases::{Kind, Route, Test};

use super::bandwidth::summarise;
use super::{Progress, SILENT, Scope, chase};
use crate::Result;
use crate::analysis::{Center, Stats};
use crate::catalogue::{Declaration, link};
use crate::gpu::{self, Affinity, Copier, CopyPlan, Engine, Environment, Gpu, Transfer};
use crate::report::{Answer, Fact, Run, Series, Status, Unit, Warning};
use crate::units::{Bytes, MIB};

/// The facts that [`headline`] records.
pub const HEADLINE: &[&Declaration] =
    &[link::TO_GPU, link::FROM_GPU, link::LATENCY, link::GENERATION, link::WIDTH];
/// The tests that the first three come from.
const HEADLINE_TESTS: [&str; 3] =
    ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce", "host_device_latency_sm"];
/// Copies in a sample of those. More would not steady a figure, since the host moves it over seconds.
const HEADLINE_COPIES: u32 = 3;
/// Walks through host memory for each sample that is asked for. One is brief, and the host moves it by 1%.
const HOST_WALKS: u32 = 3;
/// Copies on a quiet host reach more than this share of what the link signals: 0.87 on PCIe 5.
const SOUND_SHARE: f64 = 0.7;
/// The waits before the link is measured again, while it stays under that.
const BUSY_HOST_PAUSES: [Duration; 3] = [Duration::from_millis(250); 3];
const RATE: Unit = Unit::GigabytesPerSecond;

/// What to measure, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The tests, in order.
    pub tests: Vec<Test>,
    /// How each is sampled.
    pub plan: CopyPlan,
    /// Whether host memory is allocated, and copied by the CPU, on the CPUs nearest each GPU.
    pub affinity: bool,
    /// Which figure stands for the samples.
    pub center: Center,
}

impl Default for Request {
    fn default() -> Self {
        let plan = CopyPlan { bytes: 64 * MIB, copies: 16, samples: 3, verify: true };
        Self { tests: Test::all(), plan, affinity: true, center: Center::Median }
    }
}

/// Runs the tests, and records each GPU's figures in its run. A test that fails is recorded, and
/// the others go on.
///
/// # Panics
/// Unless there is a run for each GPU.
pub fn measure(gpus: &[Gpu], request: &Request, runs: &mut [Run], progress: Progress) -> Result<()> {
    assert_eq!(gpus.len(), runs.len(), "each GPU has a run");
    request.plan.validate()?;
    let placed: Vec<_> =
        gpus.iter().zip(&mut *runs).map(|(gpu, run)| (gpu.clone(), prepare(gpu, request, run))).collect();
    let mut bench = Bench { copier: Copier::new(placed.clone(), request.plan.bytes), gpus: &placed, request };
    for (done, test) in request.tests.iter().enumerate() {
        progress(done, request.tests.len(), &test.name);
        for (gpu, run) in runs.iter_mut().enumerate() {
            let start = Instant::now();
            bench.record(test, gpu, run);
            run.timings.insert(test.name.clone(), start.elapsed().as_secs_f64());
            if matches!(test.kind, Kind::Copies(Route::Host { .. }, _)) && run.value(link::WIDTH).is_none() {
                pcie::record(gpus[gpu].info(), run);
            }
        }
    }
    if let [run] = runs
        && request.tests.iter().any(Test::needs_several_gpus)
        && gpu::devices()?.len() > 1
    {
        let message = "Tests between GPUs were skipped, though there are several.".into();
        run.warnings.push(Warning { message, remedy: "Pass --device all.".into() });
    }
    Ok(())
}

/// Records the [`HEADLINE`] facts alone, and the NUMA node that they were measured from.
pub fn headline(scope: &mut Scope) -> Result<()> {
    let (default, tests) = (Request::default(), Test::select(&HEADLINE_TESTS.map(String::from), &[])?);
    scope.gpu()?.info().require_link()?;
    let plan =
        CopyPlan { copies: HEADLINE_COPIES, samples: default.plan.samples * scope.effort, ..default.plan };
    let request = Request { tests, plan, center: scope.center, ..default };
    let mut full = outlast_a_busy_host(scope.gpu()?, &request)?;
    let run = &mut *scope.run;
    for (&id, source) in
        HEADLINE.iter().zip(HEADLINE_TESTS.into_iter().chain([link::GENERATION.id, link::WIDTH.id]))
    {
        run.record(id, full.facts[source].clone());
    }
    run.settings.extend(full.settings.swap_remove_entry("numa_node"));
    run.warnings.append(&mut full.warnings);
    Ok(())
}

/// Runs the headline's tests, and again while a rate is far below what the link allows. A busy host
/// passes, and a bad link stays. Each rate is from the try with its best sample.
fn outlast_a_busy_host(gpu: &Gpu, request: &Request) -> Result<Run> {
    let once = || {
        let mut run = Run::default();
        measure(slice::from_ref(gpu), request, slice::from_mut(&mut run), SILENT).map(|()| run)
    };
    let (rates, mut kept) = (&HEADLINE_TESTS[..2], once()?);
    let best = |run: &Run, test: &str| run.facts[test].high.map(|high| high.0);
    for pause in BUSY_HOST_PAUSES {
        let sound = SOUND_SHARE * pcie::signalling_rate(&kept).unwrap_or(0.0);
        if crate::is_interrupted()
            || !rates.iter().filter_map(|test| best(&kept, test)).any(|rate| rate < sound)
        {
            break;
        }
        std::thread::sleep(pause);
        let again = once()?;
        for &test in rates {
            let has_failed = |run: &Run| run.facts[test].status == Status::Failed;
            if has_failed(&again) || (best(&again, test) > best(&kept, test) && !has_failed(&kept)) {
                kept.facts[test] = again.facts[test].clone();
            }
        }
    }
    Ok(kept)
}

/// Records the settings, and finds the CPUs nearest the GPU if that is wanted and possible.
fn prepare(gpu: &Gpu, request: &Request, run: &mut Run) -> Option<Affinity> {
    let CopyPlan { bytes, copies, samples, verify } = request.plan;
    run.add_setting("buffer", Bytes(bytes));
    run.add_setting("copies", copies);
    run.add_setting("samples", samples);
    run.add_setting("verified", verify);
    // WSL2 hides where the GPU is in the machine, and an integrated GPU is equally near all memory.
    let has_a_place = !(gpu.info().is(Environment::Wsl2) || gpu.info().is(Environment::Integrated));
    let affinity = (request.affinity && has_a_place)
        .then(|| Affinity::of(gpu.info()))
        .transpose()
        .unwrap_or_else(|error| {
            run.warnings.push(Warning {
                message: format!("Host memory may be far from the GPU: {error}."),
                remedy: "If the machine has several NUMA nodes, choose one with numactl.".into(),
            });
            None
        });
    let node =
        affinity.as_ref().map(|affinity| affinity.node.map_or("unknown".into(), |node| node.to_string()));
    run.add_setting("numa_node", node.unwrap_or("any".into()));
    affinity
}

struct Bench<'a> {
    copier: Copier,
    gpus: &'a [(Gpu, Option<Affinity>)],
    request: &'a Request,
}

impl Bench<'_> {
    /// Records one GPU's row of a test.
    fn record(&mut self, test: &Test, gpu: usize, run: &mut Run) {
        if test.needs_several_gpus() && self.gpus.len() == 1 {
            run.record(test.lone_id(), Fact::skipped("needs two GPUs"));
            return;
        }
        for peer in (0..self.gpus.len()).filter(|&peer| (peer != gpu) == test.is_pairwise()) {
            if let Err(error) = self.record_cell(test, gpu, peer, run) {
                run.record(test.id(peer), error);
            }
        }
    }

    fn record_cell(&mut self, test: &Test, gpu: usize, peer: usize, run: &mut Run) -> Result<()> {
        crate::interrupt::check()?;
        let Request { plan, center, .. } = *self.request;
        let (figure, back) = match test.kind {
            Kind::Copies(route, engine) => {
                self.rates(gpu, route, route.transfers(engine, gpu, peer, self.gpus.len()))?
            }
            Kind::HostLatency => {
                let latencies = self.copier.host_latency(gpu, plan.samples * HOST_WALKS)?;
                (summarise(&latencies, self.gpus[gpu].0.info())?, None)
            }
            Kind::PeerLatency => {
                let latencies = self.copier.peer_latency(gpu, peer, plan.samples)?;
                (summarise(&latencies, self.gpus[gpu].0.info())?, None)
            }
            Kind::SizeSweep => {
                run.add_series(&test.name, self.size_sweep(gpu)?);
                return Ok(());
            }
        };
        run.record(test.id(peer), Answer::sampled(figure, center));
        if let Some((id, back)) = test.back_id(peer).zip(back) {
            run.record(id, Answer::sampled(back, center));
        }
        Ok(())
    }

    /// The route's figure, and the rate of its second copy if that has one of its own.
    fn rates(
        &mut self,
        gpu: usize,
        route: Route,
        mut transfers: Vec<Transfer>,
    ) -> Result<(Stats, Option<Stats>)> {
        let (plan, info) = (&self.request.plan, self.gpus[gpu].0.info());
        if !matches!(route, Route::Star { .. }) {
            let rates = self.copier.time_each(&transfers, plan)?;
            return Ok((summarise(&rates[0], info)?, rates.get(1).and_then(|rates| Stats::of(rates))));
        }
        // A total is over the peers that can be reached. If none can, the copier says so below.
        let reachable = |transfer: &Transfer| self.copier.admit(transfer).is_ok();
        if transfers.iter().any(reachable) {
            transfers.retain(reachable);
        }
        Ok((summarise(&self.copier.time_total(&transfers, plan)?, info)?, None))
    }

    fn size_sweep(&mut self, gpu: usize) -> Result<Series> {
        let Request { plan, center, .. } = *self.request;
        let row = |bytes: u64| {
            let mut row = [bytes as f64; 5];
            let routes = [Engine::Driver, Engine::Kernel]
                .into_iter()
                .flat_map(|engine| [(engine, true), (engine, false)]);
            for (cell, (engine, inward)) in row[1..].iter_mut().zip(routes) {
                let route = Route::Host { inward, both_ways: false, crowded: false };
                let transfers = route.transfers(engine, gpu, gpu, self.gpus.len());
                let rates = self.copier.time_total(&transfers, &CopyPlan { bytes, ..plan })?;
                *cell = summarise(&rates, self.gpus[gpu].0.info())?.center(center);
            }
            Ok(row)
        };
        let sizes = chase::geometric(CopyPlan::GRAIN, plan.bytes, 1, CopyPlan::GRAIN)?;
        let rows = sizes.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        let columns =
            [("size", Unit::Bytes), ("h2d_ce", RATE), ("d2h_ce", RATE), ("h2d_sm", RATE), ("d2h_sm", RATE)];
        Ok(Series::new("Pinned copies by size, by copy engine (ce) and by kernel (sm)", columns, rows))
    }
}
