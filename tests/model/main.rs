//! Mapping a model gives the model back.

mod many;
mod profiles;
mod random;
mod truth;

use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use warpscope::experiment::{Backend, Experiment, Limits, Load, Sample};
use warpscope::model::{Model, Neighbour, Spec, Tlb, Tlbs};
use warpscope::probes::{SILENT, Scope, map};
use warpscope::report::{Run, Status};
use warpscope::units::{KIB, MIB};
use warpscope::{Error, Result};

use self::profiles::profile;
use self::random::Kind;
use self::truth::{faults, inexact, mapped};

const CACHES: [&str; 4] = ["l1", "l2", "dram", "const"];

/// Maps a model, and checks that it gives these facts and none that is wrong.
fn assert_gives(spec: &Spec, only: &[&str], ids: &[&str]) -> Run {
    let run = mapped(spec, only);
    assert_eq!(faults(spec, &run), [""; 0], "{}", spec.name);
    ids.iter().for_each(|id| assert!(run.value(id).is_some(), "{}: {id}: {:?}", spec.name, run.facts[*id]));
    run
}

#[test]
fn awkward_files_give_the_right_values() {
    let constants =
        ["const.l1.size", "const.l1.fetch", "const.l1.ways", "const.l15.size", "const.l15.latency"];
    let cases: [(&str, &[&str]); 8] = [
        ("const-levels-2-cycles-apart", &constants),
        ("const-fetch-in-noise", &constants),
        ("random-const-l1-in-noise", &["const.l1.size", "const.l1.fetch"]),
        ("const-line-seems-double", &["const.l1.fetch", "const.l1.latency"]),
        ("three-uneven-sets", &["const.l1.fetch", "const.l1.latency"]),
        ("partitions-in-noise", &["l2.size", "l2.partitions", "l2.far_latency"]),
        ("second-tlb-with-outliers", &["l1.ways", "tlb.l1.reach", "tlb.l2.page", "tlb.l2.reach"]),
        ("l15-of-64-kib", &["const.l15.size", "const.l15.line", "const.l15.count"]),
    ];
    cases.into_par_iter().for_each(|(name, ids)| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/model/cases/{name}.toml"));
        assert_gives(&Spec::load(&path).unwrap(), &[], ids);
    });
}

#[test]
fn a_tlb_that_reaches_less_far_than_l2_does_not_spoil_its_size() {
    for (card_limits, miss_cost) in [(false, 60.0), (true, 60.0), (false, 400.0), (true, 400.0)] {
        let tlb = Tlbs {
            l1: Some(Tlb { page: 64 * KIB, reach: MIB, ways: None, far_miss_cost: None, miss_cost }),
            l2: None,
        };
        let ids: &[&str] = if miss_cost < 100.0 { &["l2.size", "l2.size_per_sm"] } else { &["l2.latency"] };
        assert_gives(&Spec { card_limits, tlb, ..Spec::built_in() }, &["l2"], ids);
    }
}

#[test]
fn the_curve_and_the_samples_outlive_an_unknown_size() {
    let spec = Spec { memory: Some(2 * MIB), ..Spec::built_in() };
    let run = assert_gives(&spec, &["sweep"], &["l2.latency"]);
    assert_eq!(run.facts["l2.size"].status, Status::Unknown);
    assert_eq!(run.facts["l2.size"].series.as_deref(), Some("l2.atomic.census"));
    assert_eq!(run.series["latency.sweep"].numbers("footprint").unwrap().last(), Some(&2_097_152.0));
}

#[test]
fn a_neighbour_that_copies_costs_just_the_facts_that_it_can_touch() {
    let spec = Spec { neighbour: Some(Neighbour { traffic: 0.2 }), ..profile("t4") };
    let run = assert_gives(&spec, &[], &["l1.size", "shared.banks", "const.l15.size", "icache.l15.size"]);
    for id in ["l2.size", "l2.latency", "dram.latency", "l1.miss_penalty"] {
        assert!(run.facts[id].reason.as_ref().unwrap().contains("another program"), "{id}");
    }
    assert!(run.warnings[0].message.contains("copying"));

    // Unnoticed, its lines would pass for a smaller L2.
    let mut model = Model::new(spec.clone()).unwrap();
    let fitting =
        Experiment { load: Load::Cg, footprint: 7 * spec.l2.size / 8, loads: 4096, ..Experiment::default() };
    let quiet = Model::new(profile("t4")).unwrap().run(fitting).unwrap().cycles[0];
    assert!(model.run(fitting).unwrap().cycles[0] > 1.1 * quiet);
}

#[test]
fn a_coarse_wall_clock_is_read_only_over_long_spans() {
    let mut model = Model::new(profile("t4")).unwrap();
    for loads in [100, 20_000] {
        let clock = model.run(Experiment { loads, ..Experiment::default() }).unwrap().clock_mhz.unwrap();
        assert!((clock / 1590.0 - 1.0).abs() < 0.005 && (clock == 1590.0) == (loads == 100), "{clock}");
    }
}

#[test]
fn a_lone_step_in_the_code_sweep_is_named_for_the_cache_that_it_is() {
    for (hidden, shown) in [("icache.l1.size", "icache.l15.size"), ("icache.l15.size", "icache.l1.size")] {
        let mut spec = Spec::built_in();
        let icache = spec.icache.as_mut().unwrap();
        match hidden {
            "icache.l1.size" => icache.issue_floor = Some(2.0),
            _ => icache.l15.miss_cost = 0.1,
        }
        assert_eq!(assert_gives(&spec, &["icache"], &[shown]).facts[hidden].status, Status::Unknown);
    }
}

#[test]
fn clusters_show_the_gpcs_beside_an_l15_for_each_sm_or_tpc() {
    for sharers in [1, 2] {
        let mut spec = Spec { sms: 28, gpcs: vec![6, 10, 12], ..profile("mig") };
        let l15 = &mut spec.constant.as_mut().unwrap().l15;
        (l15.per_gpc, l15.shared_by) = (false, Some(sharers));
        let run = assert_gives(&spec, &["topology"], &["const.l15.count", "tpc.count", "gpc.count"]);
        assert_eq!(run.groups["gpc"][0], [0, 1, 8, 9, 16, 17]);
    }
}

#[test]
fn with_no_clusters_an_l15_is_a_gpcs_only_if_it_is_laid_out_as_one() {
    for sharers in [None, Some(4), Some(28)] {
        let mut spec = Spec { sms: 28, gpcs: vec![6, 10, 12], largest_cluster: None, ..profile("mig") };
        let l15 = &mut spec.constant.as_mut().unwrap().l15;
        (l15.per_gpc, l15.shared_by) = (sharers.is_none(), sharers);
        let run = assert_gives(&spec, &["topology"], &["const.l15.count", "tpc.count"]);
        assert_eq!(run.value("gpc.count"), sharers.is_none().then_some(3.0));
    }
}

#[test]
fn the_built_in_model_comes_back_whole() {
    let spec = Spec::built_in();
    let run = assert_gives(&spec, &[], &["const.l15.count"]);
    assert_eq!(inexact(&spec, &run), [""; 0]);
    let (shared, icache, tlb) = (spec.shared.unwrap(), spec.icache.unwrap(), spec.tlb.l1.unwrap());
    for (id, truth) in [
        ("l1.miss_penalty", spec.l2.latency - spec.l1.latency),
        ("l2.size_per_sm", spec.l2.size as f64 / 2.0),
        ("l2.far_latency", spec.l2.far_latency.unwrap()),
        ("texture.size", spec.l1.size as f64),
        ("shared.latency", shared.latency),
        ("icache.l1.size", icache.l1.size as f64),
        ("icache.l15.size", icache.l15.size as f64),
        ("tlb.l1.page", tlb.page as f64),
        ("tlb.l1.reach", tlb.reach as f64),
    ] {
        assert!(run.value(id).is_some_and(|value| (value - truth).abs() <= 1.0), "{id}: {:?}", run.facts[id]);
    }
    let exact =
        ["shared.banks", "shared.bank_width", "texture.is_l1", "const.l1.is_l1"].map(|id| run.value(id));
    assert_eq!(exact, [32.0, 4.0, 1.0, 0.0].map(Some));
    assert_eq!(run.groups["l2.partition"][1][..3], [1, 3, 5]);
    assert_eq!(run.facts["transform.time"].status, Status::Skipped);
}

#[test]
fn code_sizes_a_constant_cache_that_no_chain_can_fill() {
    // Code comes in steps of 2 KiB, so it shows only a way that is a multiple of that.
    for (size, ways) in [(64, Some(8.0)), (66, None), (72, None), (96, Some(8.0)), (120, None)] {
        let size = size * KIB;
        let mut spec = Spec::built_in();
        (spec.constant.as_mut().unwrap().l15.size, spec.icache.as_mut().unwrap().l15.size) = (size, size);
        let run = mapped(&spec, &["const"]);
        let found = ["size", "line", "ways", "count"].map(|name| run.value(format!("const.l15.{name}")));
        assert_eq!(found, [Some(size as f64), Some(256.0), ways, Some(3.0)]);
    }
}

#[test]
fn a_cache_too_large_to_trace_gets_a_range_that_holds_its_size() {
    (0..8).into_par_iter().for_each(|seed| {
        let mut spec = Spec { card_limits: true, ..Spec::parse(&random::file(Kind::Plain, seed)).unwrap() };
        (spec.l2.size, spec.l2.hashed, spec.l2.random_replacement) =
            (8 * spec.l2.size, seed % 2 == 1, seed >= 4);
        let run = assert_gives(&spec, &["l2"], &["l2.size"]);
        assert!((run.value("l2.size").unwrap() / spec.l2.size as f64 - 1.0).abs() < 0.025, "{spec:?}");
    });
}

#[test]
fn each_tlb_that_is_reported_is_real_and_the_bound_holds() {
    let reported = |seed| {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let mut tlb = |page: u64, entries: std::ops::Range<u64>, miss_cost| Tlb {
            ways: None,
            far_miss_cost: None,
            page,
            reach: page * random.random_range(entries),
            miss_cost,
        };
        let costs = [(15.0, 60.0), (20.0, 7.0), (40.0, 20.0), (6.0, 300.0), (100.0, 9.0)][seed as usize % 5];
        let first = tlb((64 * KIB) << (seed % 7), 8..64, costs.0);
        let second = tlb(
            first.page << (seed % 3),
            first.reach / first.page + 1..if seed % 2 == 0 { 128 } else { 1000 },
            costs.1,
        );
        let spec = Spec { tlb: Tlbs { l1: Some(first), l2: Some(second) }, ..Spec::built_in() };
        let run = mapped(&spec, &["tlb"]);
        let found = |level: usize| {
            let [page, reach, cost] =
                ["page", "reach", "miss_cost"].map(|name| run.value(format!("tlb.l{level}.{name}")));
            Some(Tlb {
                page: page? as u64,
                reach: reach? as u64,
                ways: None,
                far_miss_cost: None,
                miss_cost: cost?,
            })
        };
        let found: Vec<_> = (1..).map_while(found).collect();
        let is_right = |(found, real): (&Tlb, Tlb)| {
            (found.page, found.reach) == (real.page, real.reach)
                && (found.miss_cost - real.miss_cost).abs() <= 1.0
        };
        assert!(
            found.len() <= 2 && found.iter().zip([first, second]).all(is_right),
            "{found:?} for {first:?} and {second:?}"
        );
        let next = [first, second].get(found.len()).map_or(u64::MAX, |tlb| tlb.reach);
        assert!(run.value("tlb.next_reach_at_least").unwrap() as u64 <= next, "{first:?} and {second:?}");
        found.len()
    };
    let levels: usize = (0..30).into_par_iter().map(reported).sum();
    assert!(levels >= 45, "only {levels} of 60 levels were found");
}

#[test]
fn the_tlbs_need_little_memory_and_the_second_needs_virtual_memory() {
    let tlbs = ["tlb.l1.reach", "tlb.l2.page", "tlb.l2.reach", "tlb.l2.miss_cost"];
    assert_gives(&Spec { memory: Some(700 * MIB), ..profile("h100") }, &["tlb"], &tlbs);
    let run = assert_gives(&Spec { virtual_memory: Some(false), ..profile("h100") }, &["tlb"], &tlbs[..1]);
    assert!(tlbs[1..].iter().all(|id| run.facts[*id].status == Status::Skipped));
}

#[test]
fn a_tlb_is_not_taken_for_a_set_of_l2() {
    let mut spec = Spec { card_limits: true, ..Spec::built_in() };
    spec.tlb.l1 =
        Some(Tlb { page: 64 * KIB, reach: 6 * 64 * KIB, ways: None, far_miss_cost: None, miss_cost: 400.0 });
    assert_ne!(assert_gives(&spec, &["l2"], &[]).value("l2.ways"), Some(6.0));
}

#[test]
fn sides_that_no_parity_explains_leave_the_mask_unknown_and_keep_their_series() {
    let run = assert_gives(&profile("b200"), &["dram"], &["dram.near_latency", "dram.far_latency"]);
    let mask = &run.facts["l2.side_mask"];
    assert_eq!((mask.status, run.series[mask.series.as_ref().unwrap()].rows()), (Status::Unknown, 512));
}

#[test]
fn a_level_nearly_as_slow_as_the_next_does_not_take_its_geometry() {
    let mut spec = Spec::built_in();
    spec.l1.latency = spec.l2.latency - 20.0;
    assert_gives(&spec, &["l1"], &["l1.size", "l1.ways"]);
    spec.l1.latency = spec.l2.latency - 1.0;
    assert_eq!(assert_gives(&spec, &["l1"], &["l1.latency"]).facts["l1.size"].status, Status::Unknown);
}

/// A model on which loads that pass L1 by go wrong.
struct Broken(Model);

impl Backend for Broken {
    fn sms(&self) -> &[u32] {
        self.0.sms()
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    fn clusters(&mut self, size: u32) -> Result<Vec<Vec<u32>>> {
        self.0.clusters(size)
    }

    fn run_batch(&mut self, batch: &[Experiment]) -> Result<Vec<Sample>> {
        match batch.iter().any(|experiment| experiment.load == Load::Cg) {
            true => Err(Error::Verification("the chase went astray".into())),
            false => self.0.run_batch(batch),
        }
    }
}

#[test]
fn a_failed_probe_leaves_the_others_standing() {
    let (mut broken, mut run) = (Broken(Model::new(Spec::built_in()).unwrap()), Run::default());
    map::map(&mut Scope::new(&mut broken, None, &mut run), &CACHES, SILENT).unwrap();
    let statuses = ["l1.size", "l2.size", "dram.latency", "const.l1.size"].map(|id| run.facts[id].status);
    assert_eq!(statuses, [Status::Measured, Status::Failed, Status::Failed, Status::Measured]);
}

#[test]
fn noise_widens_the_range_of_a_latency_and_then_hides_it() {
    let latency = |jitter| {
        let spec = Spec { jitter, ..Spec::built_in() };
        mapped(&spec, &["shared"]).facts["shared.latency"].clone()
    };
    let (fact, truth) = (latency(6.0), Spec::built_in().shared.unwrap().latency);
    assert!((fact.low.unwrap().0..=fact.high.unwrap().0).contains(&truth), "{fact:?}");
    assert_eq!([50.0, 1e6].map(|jitter| latency(jitter).status), [Status::Unknown; 2]);
}
