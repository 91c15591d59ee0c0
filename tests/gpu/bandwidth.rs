//! The bandwidth kernels, each of whose launches is checked against the CPU, and their command.

use warpscope::gpu::{Operation, Streamer, Sweep};
use warpscope::probes::bandwidth::HEADLINE;
use warpscope::probes::copy;
use warpscope::report::{Fact, Status};
use warpscope::units::{KIB, MIB};

use crate::common::report;
use crate::each_module;

#[test]
#[ignore = "needs a GPU"]
fn kernels_are_right_in_every_shape() {
    use Operation::{Copy, Read, ReadL1, ReadShared, ReadWatched, Triad, Write};
    for gpu in each_module() {
        let mut streamer = Streamer::new(&gpu, MIB).unwrap();
        let mut sweeps = vec![
            Sweep { stride: 48, ..Sweep::new(Read, MIB) },
            Sweep { half_full: true, ..Sweep::new(Triad, MIB) },
        ];
        for (threads, blocks) in [(32, Some(7)), (96, None), (1024, Some(3))] {
            let shaped =
                |operation, depth| Sweep { threads, blocks, depth, passes: 2, ..Sweep::new(operation, MIB) };
            sweeps.extend(
                [Read, Write, Copy, Triad]
                    .iter()
                    .flat_map(|&each| Sweep::DEPTHS.map(|depth| shaped(each, depth))),
            );
            sweeps.extend([shaped(ReadWatched, 4), shaped(ReadL1, 4)]);
            sweeps.push(Sweep { footprint: 64 * KIB, ..shaped(ReadShared, 4) });
        }
        for sweep in sweeps {
            let timing = streamer.time(&sweep, 1).unwrap_or_else(|error| panic!("{sweep:?}: {error}"));
            let watched =
                matches!(sweep.operation, ReadWatched | ReadL1 | ReadShared) && sweep.blocks.is_some();
            assert_eq!(timing.sms > 0, watched, "{sweep:?}");
        }
        streamer.time_beside_walk(&Sweep { blocks: Some(2), ..Sweep::new(ReadWatched, MIB) }, 2).unwrap();
        for counters in [1, 64, 1024] {
            streamer.time_atomics(counters, 1024, 3, 1).unwrap();
        }
        assert!(streamer.time(&Sweep::new(Write, 2 * MIB), 1).is_err());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_command_measures_every_level_and_curve() {
    let run = report("bandwidth --samples 1").runs.remove(0);
    let needs_hopper = |fact: &Fact| fact.reason.as_ref().is_some_and(|reason| reason.contains("sm_90"));
    let is_hopper = run.device.ptx.as_deref() == Some("sm_90");
    for (id, fact) in run.facts.iter().filter(|(_, fact)| is_hopper || !needs_hopper(fact)) {
        assert!(fact.value.is_some_and(|value| value.0 > 0.0), "{id}: {fact:?}");
    }
    assert!(HEADLINE.iter().all(|fact| run.facts.contains_key(fact.id)));
    let curves = ["by_footprint", "by_sms", "by_stride", "loaded_latency", "by_width", "signal_by_pair"];
    for curve in curves.into_iter().chain(["gather_by_table", "scatter_by_row", "scatter_by_table"]) {
        assert!(run.series[&format!("bandwidth.{curve}")].rows() > 2, "{curve}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_map_gets_the_headline_facts_and_their_evidence_alone() {
    let mut run = report("map --only bandwidth,link").runs.remove(0);
    run.facts.shift_remove("device.clock");
    assert!(run.facts.keys().eq(HEADLINE.iter().chain(copy::HEADLINE).map(|fact| fact.id)));
    assert!(
        run.facts.iter().all(|(id, fact)| fact.status
            == if id.starts_with("pcie.") { Status::Queried } else { Status::Measured }),
        "{:?}",
        run.facts
    );
    assert!(run.series.keys().eq(run.facts.values().filter_map(|fact| fact.series.as_ref())));
}
