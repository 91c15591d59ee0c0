//! What a model's file says, and how a map of it compares.

use warpscope::model::{CacheSpec, Constant, Model, Replacement, Spec};
use warpscope::probes::{SILENT, Scope, map};
use warpscope::report::{Run, Status};

/// The map of a model, or of some of its groups.
pub fn mapped(spec: &Spec, only: &[&str]) -> Run {
    let (mut model, mut run) = (Model::new(spec.clone()).unwrap(), Run::default());
    map::map(&mut Scope::new(&mut model, None, &mut run), only, SILENT).unwrap();
    run
}

fn of_cache(id: &str, cache: CacheSpec) -> Vec<(String, f64)> {
    let counts = [("size", cache.size), ("line", cache.line), ("fetch", cache.fetch), ("ways", cache.ways)];
    let values =
        counts.map(|(name, value)| (name, value as f64)).into_iter().chain([("latency", cache.latency)]);
    values.map(|(name, value)| (format!("{id}.{name}"), value)).collect()
}

/// The sizes, lines, fetches, ways, latencies and partitions that the file declares for its caches.
pub fn declared(spec: &Spec) -> Vec<(String, f64)> {
    let constant =
        spec.constant.iter().flat_map(|levels| [("const.l1", levels.l1), ("const.l15", levels.l15)]);
    let caches = [("l1", spec.l1), ("l2", spec.l2)].into_iter().chain(constant);
    let rest =
        [("dram.latency", spec.dram.latency), ("l2.partitions", spec.l2.partitions.unwrap_or(1) as f64)];
    caches
        .flat_map(|(id, cache)| of_cache(id, cache))
        .chain(rest.map(|(id, value)| (id.into(), value)))
        .collect()
}

/// With few enough ways, other policies choose as LRU does.
fn is_lru(cache: CacheSpec) -> bool {
    match cache.replacement {
        None if !cache.random_replacement => true,
        Some(Replacement::Lru) => true,
        Some(Replacement::PseudoLru) => cache.ways <= 2,
        _ => cache.ways == 1,
    }
}

/// Every other fact that the file settles. One that must have no value is NaN.
pub fn implied(spec: &Spec) -> Vec<(String, f64)> {
    let Spec { l1, l2, .. } = *spec;
    let mut facts = [of_cache("readonly", l1), of_cache("texture", l1)].concat();
    let mut add = |id: &str, value: Option<f64>| facts.push((id.into(), value.unwrap_or(f64::NAN)));
    for path in ["l1", "readonly", "texture"] {
        add(&format!("{path}.miss_penalty"), Some(l2.latency - l1.latency));
    }
    for (id, value) in [("readonly.is_l1", 1.0), ("texture.is_l1", 1.0), ("const.l1.is_l1", 0.0)] {
        add(id, Some(value));
    }
    add("l2.size_per_sm", Some((l2.size / l2.partitions.unwrap_or(1)) as f64));
    add("l2.atomic_latency", Some(l2.latency));
    add("l2.far_latency", l2.far_latency);
    for (id, cache) in
        [("l1", Some(l1)), ("l2", Some(l2)), ("const.l1", spec.constant.map(|levels| levels.l1))]
    {
        add(&format!("{id}.is_lru"), cache.map(|cache| is_lru(cache).into()));
    }
    // Without a mask, partitions take turns in a way that a parity may happen to describe.
    if l2.side_mask.is_some() || l2.partitions != Some(2) {
        add("l2.side_mask", l2.side_mask.map(|mask| mask as f64));
    }
    let (near, others) =
        (spec.dram.near_latency.unwrap_or(spec.dram.latency), l2.partitions.unwrap_or(1) - 1);
    add("dram.near_latency", Some(near));
    add(
        "dram.far_latency",
        (others > 0).then(|| spec.dram.latency + (spec.dram.latency - near) / others as f64),
    );
    add("shared.latency", spec.shared.map(|shared| shared.latency));
    add("shared.banks", spec.shared.map(|shared| shared.banks as f64));
    add("shared.bank_width", spec.shared.map(|shared| shared.bank_width as f64));
    add("icache.l1.size", spec.icache.map(|icache| icache.l1.size as f64));
    add("icache.l15.size", spec.icache.map(|icache| icache.l15.size as f64));
    add("tpc.count", spec.sms_per_tpc.map(|sms| (spec.sms / sms).into()));
    add("gpc.count", (!spec.gpcs.is_empty()).then_some(spec.gpcs.len() as f64));
    let l15s = |Constant { l15, .. }| match l15.per_gpc {
        true => spec.gpcs.len() as f64,
        false => spec.sms.div_ceil(l15.shared_by.unwrap_or(1)).into(),
    };
    add("const.l15.count", spec.constant.map(l15s));
    add("l1.carve_outs", Some(spec.carve_outs.len() as f64));
    add("l1.smallest_size", spec.carve_outs.last().map(|last| (l1.size + spec.carve_outs[0] - last) as f64));
    let mut tlbs = spec.tlb.l1.into_iter().chain(spec.tlb.l2);
    for level in 1..=3 {
        let tlb = tlbs.next();
        add(&format!("tlb.l{level}.page"), tlb.map(|tlb| tlb.page as f64));
        add(&format!("tlb.l{level}.reach"), tlb.map(|tlb| tlb.reach as f64));
        add(&format!("tlb.l{level}.miss_cost"), tlb.map(|tlb| tlb.miss_cost));
        add(&format!("tlb.l{level}.far_miss_cost"), tlb.and_then(|tlb| tlb.far_miss_cost));
    }
    facts
}

/// The facts that failed, that have the truth outside their range, or that are unknown with no samples
/// to show why. A latency may be outside by a cycle or by 5%.
pub fn faults(spec: &Spec, run: &Run) -> Vec<String> {
    let wrong = |(id, truth): (String, f64)| {
        let (fact, value) = (run.facts.get(&id)?, run.value(&id)?);
        let [low, high] = [fact.low, fact.high].map(|end| end.map_or(value, |end| end.0));
        let is_time = ["latency", "penalty", "cost"].iter().any(|ending| id.ends_with(ending));
        let slack = if is_time { (0.05 * truth).max(1.0) } else { 0.0 };
        let is_right = (low - slack..=high + slack).contains(&truth);
        (!is_right).then(|| format!("{id} is {value} ({low} to {high}), not {truth}"))
    };
    let has_samples = |series: &Option<String>| series.as_ref().is_some_and(|id| run.series.contains_key(id));
    let is_excused = |reason: &str| reason.starts_with("it needs") || spec.neighbour.is_some();
    let broken = run.facts.iter().filter(|(_, fact)| match fact.status {
        Status::Unknown => !has_samples(&fact.series) && !is_excused(fact.reason.as_ref().unwrap()),
        status => status == Status::Failed,
    });
    let broken = broken.map(|(id, fact)| format!("{id}: {fact:?}"));
    [declared(spec), implied(spec)].concat().into_iter().filter_map(wrong).chain(broken).collect()
}

/// The declared facts that a map does not give to the byte or the cycle, each with the reason.
pub fn inexact(spec: &Spec, run: &Run) -> Vec<String> {
    let describe = |(id, truth): (String, f64)| {
        let tolerance = if id.ends_with("latency") { 1.0 } else { 0.0 };
        let is_exact = run.value(&id).is_some_and(|value| (value - truth).abs() <= tolerance);
        (!is_exact).then(|| format!("{}: {id} should be {truth}: {:?}", spec.name, run.facts[&id]))
    };
    declared(spec).into_iter().filter_map(describe).collect()
}
