//! The map and the constant experiments, on a GPU. They assert what holds for any card.

use warpscope::report::{Run, Status};

use crate::common::report;

fn run(args: &str) -> Run {
    report(args).runs.remove(0)
}

#[test]
#[ignore = "needs a GPU"]
fn two_maps_agree_with_each_other_and_with_the_driver() {
    let (first, second, driver) = (run("--ptx sm_70"), run(""), run("devices"));
    for level in ["l1", "l2", "const.l1", "const.l15"] {
        for (name, tolerance) in [("line", 0.0), ("fetch", 0.0), ("size", 0.02), ("latency", 0.02)] {
            let id = format!("{level}.{name}");
            let [a, b] = [&first, &second]
                .map(|run| run.value(&id).unwrap_or_else(|| panic!("{id}: {:?}", run.facts[&id])));
            assert!((a / b - 1.0).abs() <= tolerance, "{id}: {a} and {b}");
        }
    }
    let ways = ["l1", "readonly", "texture", "l2", "const.l1"].map(|cache| format!("{cache}.ways"));
    let others = ["l1.is_lru", "l2.is_lru", "const.l1.is_lru", "tlb.l1.page", "tlb.l1.reach"];
    for id in ways.iter().map(String::as_str).chain(others) {
        assert!(
            first.value(id).is_some() && first.value(id) == second.value(id),
            "{id}: {:?}",
            first.facts[id]
        );
    }
    for id in ["l2.side_mask", "const.l15.ways", "tlb.l2.page", "tlb.l2.reach"] {
        assert_eq!(first.value(id), second.value(id), "{id}");
    }
    let [near, mean] = ["dram.near_latency", "dram.latency"].map(|id| second.value(id).unwrap());
    assert!(near <= mean && second.value("dram.far_latency").is_none_or(|far| far > near));
    assert!((second.value("l2.size").unwrap() / driver.value("device.l2").unwrap() - 1.0).abs() < 0.1);
    for id in ["l2.partition", "const.l15"] {
        assert_eq!(first.groups[id], second.groups[id]);
        assert_eq!(Some(second.groups[id].concat().len() as f64), driver.value("device.sms"));
    }
    assert!(second.facts.values().all(|fact| fact.status != Status::Failed));
}

#[test]
#[ignore = "needs a GPU"]
fn an_sm_shares_both_constant_levels_with_itself() {
    let sharing = run("constant sharing");
    assert_eq!(
        ["same_sm.shares_const.l1", "same_sm.shares_const.l15"].map(|id| sharing.value(id)),
        [Some(1.0); 2]
    );
    let total = |column| sharing.series["constant.sharing"].numbers(column).unwrap().iter().sum::<f64>();
    assert!(total("same_sm") > total("alone"));
}

#[test]
#[ignore = "needs a GPU"]
fn code_evicts_from_the_second_constant_level_alone() {
    let icache = run("constant icache");
    assert_eq!(
        ["const.l1.holds_code", "const.l15.holds_code"].map(|id| icache.value(id)),
        [Some(0.0), Some(1.0)]
    );
}

#[test]
#[ignore = "needs a GPU"]
fn each_different_address_in_a_warp_costs_more() {
    let times = run("constant bandwidth").series["const.divergence"].numbers("time").unwrap();
    assert!(times.len() == 32 && times.is_sorted(), "{times:?}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs a GPU"]
fn a_hundred_maps_leak_nothing() {
    use warpscope::gpu::{Chaser, Gpu};
    use warpscope::probes::{SILENT, Scope, map};
    use warpscope::units::MIB;

    let gpu = Gpu::open(0).unwrap();
    let after_maps = |count| {
        for _ in 0..count {
            let (mut chaser, mut run) = (Chaser::new(&gpu).unwrap(), Run::default());
            map::map(&mut Scope::new(&mut chaser, Some(&gpu), &mut run), &[], SILENT).unwrap();
            let doubts: Vec<_> = run.facts.iter().filter(|(_, fact)| fact.value.is_none()).collect();
            println!("{doubts:?} {:?}", run.warnings);
            assert!(run.facts.values().all(|fact| fact.status != Status::Failed));
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        (gpu.spare_memory().unwrap(), resident.unwrap() << 10)
    };
    // The driver and the allocator fill their own pools during the first few.
    let ((spare_before, resident_before), (spare, resident)) = (after_maps(10), after_maps(90));
    println!("device: {spare_before} to {spare} B spare. Host: {resident_before} to {resident} B resident.");
    assert!(spare >= spare_before && resident <= resident_before + 32 * MIB);
}
