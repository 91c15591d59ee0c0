//! The shipped profiles, at full size.

use std::path::Path;

use rayon::prelude::*;
use warpscope::model::Spec;
use warpscope::report::Status;

use crate::truth::{declared, faults, implied, mapped};

pub fn profile(name: &str) -> Spec {
    Spec::find(Path::new(name)).unwrap()
}

/// Whether a fact that a profile only implies must be measured too.
fn is_headline((id, truth): &(String, f64)) -> bool {
    let ends = [
        ".ways",
        ".is_lru",
        ".side_mask",
        ".page",
        ".reach",
        ".far_miss_cost",
        "dram.near_latency",
        "dram.far_latency",
    ];
    ends.iter().any(|end| id.ends_with(end)) && !truth.is_nan()
}

#[test]
fn every_profile_gives_its_headline_facts_and_nothing_wrong() {
    Spec::profiles().into_par_iter().for_each(|name| {
        let spec = profile(name);
        assert!(spec.card_limits && spec.published.is_some() && spec.assumed.is_some(), "{name}");
        let run = mapped(&spec, &[]);
        assert_eq!(faults(&spec, &run), [""; 0], "{name}");
        for (id, truth) in declared(&spec).into_iter().chain(implied(&spec).into_iter().filter(is_headline)) {
            let is_near = run.value(&id).is_some_and(|value| (value - truth).abs() <= 0.03 * truth);
            assert!(is_near, "{name}: {id} should be {truth}: {:?}", run.facts.get(&id));
        }
        for id in ["tpc.count", "const.l15.count", "icache.l15.size", "l2.size_per_sm", "l1.carve_outs"] {
            assert_eq!(run.facts[id].status, Status::Measured, "{name}: {id}: {:?}", run.facts[id]);
        }
        // Where L1.5 is no GPC's and there are no clusters, nothing shows the GPCs.
        let shows_gpcs = spec.constant.unwrap().l15.per_gpc;
        assert_eq!(run.value("gpc.count").is_some(), shows_gpcs, "{name}: {:?}", run.facts["gpc.count"]);
        let hides_first = spec.icache.unwrap().issue_floor.is_some();
        assert_eq!(run.value("icache.l1.size").is_none(), hides_first, "{name}");
        assert!(run.series["latency.sweep"].rows() > 30 && run.warnings.is_empty(), "{name}");
    });
}
