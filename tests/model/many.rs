//! Random models. `WARPSCOPE_SEEDS=0..2000` tries more of them than the quick share.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use warpscope::model::Spec;

use crate::CACHES;
use crate::random::{self, Kind};
use crate::truth::{declared, faults, implied, inexact, mapped};

fn seeds(quick: u64) -> Range<u64> {
    let Ok(seeds) = std::env::var("WARPSCOPE_SEEDS") else { return 0..quick };
    let (first, end) = seeds.split_once("..").expect("WARPSCOPE_SEEDS is like 0..2000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn plain_models_come_back_exactly() {
    let one = |seed| {
        let spec = Spec::parse(&random::file(Kind::Plain, seed)).unwrap();
        let run = mapped(&spec, &CACHES);
        assert_eq!(faults(&spec, &run), [""; 0], "{spec:?}");
        Some(inexact(&spec, &run)).filter(|facts| !facts.is_empty())
    };
    let inexact: Vec<_> = seeds(200).into_par_iter().filter_map(one).collect();
    println!("{} plain models are not exact: {inexact:#?}", inexact.len());
    assert!(100 * inexact.len() <= seeds(200).count());
}

#[test]
fn hashed_models_give_their_ways_policies_sides_and_tlbs() {
    const FACTS: [&str; 9] = [
        "l1.ways",
        "l2.ways",
        "l1.is_lru",
        "l2.is_lru",
        "l2.side_mask",
        "tlb.l1.page",
        "tlb.l1.reach",
        "tlb.l2.page",
        "tlb.l2.reach",
    ];
    let one = |seed| {
        let file = format!("card_limits = true\n{}", random::file(Kind::Hashed, seed));
        let spec = Spec::parse(&file).unwrap();
        let (run, truths) = (mapped(&spec, &["l1", "l2", "tlb"]), [declared(&spec), implied(&spec)].concat());
        assert_eq!(faults(&spec, &run), [""; 0], "{file}");
        FACTS.map(|id| {
            let truth = truths.iter().find(|(other, _)| other == id).map(|(_, truth)| *truth);
            let is_exact = run.value(id) == Some(truth.filter(|truth| !truth.is_nan())?);
            if !is_exact {
                println!("{seed}: {id} is {:?}", run.facts.get(id).map(|fact| &fact.reason));
            }
            Some(is_exact)
        })
    };
    let models: Vec<_> = seeds(40).into_par_iter().map(one).collect();
    for (column, id) in FACTS.iter().enumerate() {
        let answers: Vec<bool> = models.iter().filter_map(|model| model[column]).collect();
        let exact = answers.iter().filter(|&&is_exact| is_exact).count();
        println!("{id}: exact in {exact} of {}", answers.len());
        assert!(exact > 0 && 100 * exact >= 95 * answers.len(), "{id}");
    }
}

/// Maps models of a kind whole, checks that no fact is wrong, and returns the share of the declared
/// facts that were measured.
fn measured_share(kind: Kind, card_limits: bool, quick: u64) -> f64 {
    let one = |seed| {
        let file = format!("card_limits = {card_limits}\n{}", random::file(kind, seed));
        let spec = Spec::parse(&file).unwrap_or_else(|error| panic!("{error}\n{file}"));
        let run = mapped(&spec, &[]);
        let faults = faults(&spec, &run);
        if !faults.is_empty() {
            println!("{kind:?} {seed} has faults: {faults:?}\n{file}");
        }
        let gap =
            |(id, _): (String, f64)| run.facts[&id].reason.as_ref().map(|reason| format!("{id}: {reason}"));
        (faults.len(), declared(&spec).into_iter().map(gap).collect::<Vec<_>>())
    };
    let (faults, facts): (Vec<usize>, Vec<_>) = seeds(quick).into_par_iter().map(one).unzip();
    let (facts, mut gaps) = (facts.concat(), BTreeMap::new());
    facts.iter().flatten().for_each(|gap| *gaps.entry(gap).or_insert(0) += 1);
    let share = 1.0 - gaps.values().sum::<usize>() as f64 / facts.len() as f64;
    println!("{kind:?}, card_limits = {card_limits}: {:.1}% measured. The rest: {gaps:#?}", 100.0 * share);
    assert_eq!(faults.iter().sum::<usize>(), 0);
    share
}

#[test]
fn harsh_models_are_never_wrong_and_mostly_measured() {
    assert!(measured_share(Kind::Harsh, false, 100) >= 0.7);
}

#[test]
fn harsh_models_are_never_wrong_within_the_limits_of_a_card() {
    assert!(measured_share(Kind::Harsh, true, 50) >= 0.6);
}

/// Each of these defeats one of the checks if that is left out.
#[test]
fn awkward_seeds_give_nothing_wrong() {
    let harsh = [8, 129, 238, 335, 1655, 1961].map(|seed| (Kind::Harsh, seed));
    let hostile = [3, 29, 108, 115, 141, 148, 177, 258, 295, 352].map(|seed| (Kind::Hostile, seed));
    [&harsh[..], &hostile, &[(Kind::Hashed, 208)]].concat().into_par_iter().for_each(|(kind, seed)| {
        let spec =
            Spec { card_limits: kind == Kind::Hashed, ..Spec::parse(&random::file(kind, seed)).unwrap() };
        assert_eq!(faults(&spec, &mapped(&spec, &[])), [""; 0], "{kind:?} {seed}");
    });
}

#[test]
fn hostile_models_are_never_wrong() {
    assert!([false, true].iter().all(|&card_limits| measured_share(Kind::Hostile, card_limits, 30) >= 0.5));
}
