//! The catalogue declares exactly the facts that the commands record.

use std::collections::BTreeSet;

use rayon::prelude::*;
use warpscope::catalogue;
use warpscope::report::{Report, explain, references};

use crate::health::{HEALTH, SOUND};
use crate::report;

const RATES: (&str, &str) = ("STAND_IN_RATES", "50,100");
const COPIER: (&str, &str) = ("STAND_IN_COPIER", "large");

/// Each command, under the conditions in which it records something of its own.
const RUNS: &[(&str, &[(&str, &str)])] = &[
    ("--device model", &[]),
    ("constant latency --device model --preset l1", &[]),
    ("constant sharing --device model", &[]),
    ("constant sharing --device model --pair 0,1", &[]),
    ("constant icache --device model", &[]),
    ("constant bandwidth --device model", &[]),
    ("chase --device model --footprint 4KiB --loads 100", &[]),
    ("chase --sweep 1KiB..4MiB --loads 100", &[COPIER]),
    ("--only tlb --device model:h100", &[]),
    ("constant sharing --device model:../tests/model/cases/three-uneven-sets.toml", &[]),
    ("chase --device model:t4 --footprint 1KiB --loads 100000", &[]),
    ("constant latency --device model:t4 --preset l1 --step 512 --samples 200", &[]),
    ("transform --input ../tests/npy/empty.npy", &[]),
    ("devices", &[]),
    ("devices", &[("STAND_IN_FAIL", "cuDevicePrimaryCtxRetain,2")]),
    ("devices --timeout 0.1", &[("STAND_IN_HANG", "cuInit,1")]),
    (HEALTH, SOUND),
    (HEALTH, &[("STAND_IN_CAPABILITY", "7")]),
    ("bandwidth --samples 1", &[RATES]),
    ("bandwidth --samples 1", &[RATES, COPIER]),
    ("copy --device all -b 1 -i 1 --copies 1", &[]),
    ("copy -b 1 -i 1 --copies 1", &[]),
    ("copy -t size_sweep -b 1 -i 1 --copies 1", &[COPIER]),
    ("--only sweep", &[COPIER]),
    ("transform --device cpu --vertices 1000", &[]),
];

#[test]
fn every_recorded_fact_is_declared_and_every_declared_fact_is_recorded() {
    let mut reports: Vec<Report> =
        RUNS.par_iter().map(|(args, variables)| report(args, variables).1).collect();
    // The stand-in cannot show what only a card has, such as a uniform path.
    reports.extend(references::all());

    let mut recorded = BTreeSet::new();
    for report in &reports {
        for (id, fact) in report.runs.iter().flat_map(|run| &run.facts).chain(&report.totals) {
            let declared = catalogue::find(id).unwrap_or_else(|| panic!("{id} is not declared"));
            assert!(fact.unit.is_none_or(|unit| unit == declared.unit), "{id} is in {:?}", fact.unit);
            recorded.insert(declared.id);
        }
    }
    let runs = reports.iter().flat_map(|report| &report.runs);
    let others = BTreeSet::from_iter(runs.flat_map(|run| run.series.keys().chain(run.groups.keys())));
    let unexplained = Vec::from_iter(others.into_iter().filter(|id| explain::fact(id).is_err()));
    assert!(unexplained.is_empty(), "`warpscope explain` does not know {unexplained:?}");

    let unused: Vec<_> = catalogue::all().map(|fact| fact.id).filter(|id| !recorded.contains(id)).collect();
    assert!(unused.is_empty(), "never recorded: {unused:?}");
}
