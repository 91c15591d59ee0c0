//! `warpscope explain`, and the same words on the web page and in the manual.

use std::collections::HashSet;

use warpscope::catalogue::{self, InSummary};

use crate::Folder;

#[test]
fn every_fact_has_words_of_its_own_and_its_own_place() {
    let (mut labels, mut cells) = (HashSet::new(), HashSet::new());
    for fact in catalogue::all() {
        for (heading, text) in fact.explanation() {
            assert!(text.ends_with('.'), "{}: {heading}: {text:?}", fact.id);
        }
        assert!(!fact.label.is_empty() && labels.insert((fact.topic.name, fact.label)), "{}", fact.id);
        if let InSummary::Cell(column) = fact.summary {
            assert!(cells.insert((fact.topic.name, column as u8)), "{}", fact.id);
        }
        for id in fact.ids().iter().map(|id| id.replace("{N}", "7").replace("{GROUP}", "l1")) {
            assert_eq!(catalogue::find(&id).map(|found| found.id), Some(fact.id));
        }
    }
}

#[test]
fn a_fact_is_explained_by_any_id_that_a_report_or_the_list_shows() {
    let folder = Folder::with(&[]);
    let headings = ["What it is", "How it is measured", "In a kernel", "In a check", "If it is unknown"];
    for id in [
        "l2.size_per_sm",
        "L2.Size",
        "tlb.l2.reach",
        "tlb.l{N}.reach",
        "device_to_device_memcpy_read_ce.gpu3",
    ] {
        folder.says(&format!("explain {id}"), 0, &headings);
    }
    let list = folder.run("explain", 0);
    assert!(catalogue::all().flat_map(|fact| fact.ids()).all(|id| list.contains(&id)), "{list}");
    assert!(list.lines().all(|line| line.chars().count() <= 80), "{list}");
}

#[test]
fn series_groups_and_the_starts_of_ids_are_explained() {
    let folder = Folder::with(&[]);
    for (id, phrases) in [
        ("bulk.by_bytes_in_flight", ["in_flight (B)", "bulk.read_bandwidth"]),
        ("l2.sides", ["offset (B)", "l2.side_mask"]),
        ("l1.replacement", ["lines since", "l1.is_lru"]),
        ("chase.trace", ["A series", "every load"]),
        ("l2.partition", ["groups of SMs", "l2.partitions"]),
        ("const.uniform", ["const.uniform.size", "const.uniform.latency"]),
    ] {
        folder.says(&format!("explain {id}"), 0, &phrases);
    }
    folder.refuses("explain l2.sidez", "the nearest are l2.sides,");
}

#[test]
fn a_mistyped_id_gets_the_nearest() {
    let folder = Folder::with(&[]);
    folder.refuses("explain l2.szie", "the nearest are l2.size,");
    folder.refuses("explain size_per", "the nearest are l2.size_per_sm,");
}

#[test]
fn the_page_explains_each_fact_and_the_summary_says_what_one_sm_keeps() {
    let folder = Folder::with(&[]);
    folder.says("report h100 --html page.html", 0, &["one SM keeps 2"]);
    assert!(folder.read("page.html").contains(catalogue::l2::SIZE_PER_SM.advice));
}

#[test]
fn the_manuals_page_of_facts_is_current() {
    let is_current = Folder::with(&[]).run("generate facts", 0) == include_str!("../../docs/facts.md");
    assert!(is_current, "run `warpscope generate facts > docs/facts.md`");
}
