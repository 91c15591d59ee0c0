//! The kernels that fetch and those that wait, each of whose launches is checked against the CPU.

use std::collections::BTreeSet;

use warpscope::gpu::{Gpu, Ptx, Ring, Rows, Table, Wait};
use warpscope::report::Status;
use warpscope::units::{KIB, MIB};
use warpscope::{Error, Result};

use crate::common::report;
use crate::each_module;

/// The result, if the GPU's module is this new. An older one must refuse.
fn since<T>(gpu: &Gpu, oldest: Ptx, outcome: Result<T>) -> Option<T> {
    if gpu.ptx() >= oldest {
        return Some(outcome.unwrap());
    }
    assert!(matches!(outcome, Err(Error::Unsupported(_))), "{:?} did not refuse", gpu.ptx());
    None
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_that_wait_pass_their_words_on_every_sm() {
    for gpu in each_module() {
        let sms = gpu.sm_ids().unwrap();
        for (wait, oldest) in [
            (Wait::AsyncCopy, Ptx::Sm80),
            (Wait::BulkCopy, Ptx::Sm90),
            (Wait::Fence, Ptx::Sm70),
            (Wait::BlockBarrier(96), Ptx::Sm70),
            (Wait::ClusterBarrier, Ptx::Sm90),
        ] {
            let Some(means) = since(&gpu, oldest, gpu.time_wait(wait, 3)) else { continue };
            assert!(
                means.iter().all(|(sm, cycles)| sms.contains(sm) && *cycles > 0.0),
                "{wait:?}: {means:?}"
            );
            assert!(wait == Wait::ClusterBarrier || means.iter().map(|(sm, _)| sm).eq(&sms), "{wait:?}");
        }
        let pairs = BTreeSet::from_iter(gpu.time_signals(1).unwrap().iter().map(|signal| signal.sms));
        assert_eq!(pairs.len(), sms.len() * (sms.len() - 1) / 2);
        assert!(gpu.is_instrumented() || gpu.time_launches(1).unwrap()[0] > 0.0);
        assert!(gpu.time_wait(Wait::BlockBarrier(0), 1).is_err() && gpu.time_wait(Wait::Fence, 0).is_err());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_that_fetch_are_right_in_every_shape() {
    for gpu in each_module() {
        let mut table = Table::new(&gpu, 2 * MIB).unwrap();
        for width in [4, 8, 16] {
            table.time_reads(width, 100 * KIB, 3, 1).unwrap();
        }
        table.time_warps(3, 1).unwrap();
        for (row, bytes, distinct) in [(16, MIB, true), (64, 1_000_000, false), (16 << 10, 2 * MIB, true)] {
            let rows = Rows { row, table: bytes, pass: 80 * KIB, passes: 2, distinct };
            table.time_scatter(&rows, 1).unwrap();
            table.time_gather(&rows, 1).unwrap();
        }
        let mut repeated = Table::repeated(&gpu, 2 * MIB, 14 * MIB).unwrap();
        let rows = Rows { row: 128, table: 13 * MIB, pass: 80 * KIB, passes: 1, distinct: false };
        repeated.time_scatter(&rows, 1).unwrap();
        repeated.time_gather(&rows, 1).unwrap();
        // The last has more stages than there are tiles for.
        for (tile, depth, bytes) in [(16, 1, 9 * KIB), (1200, 3, 2 * MIB), (32 << 10, 2, MIB)] {
            since(&gpu, Ptx::Sm90, table.time_bulk(Ring { tile, depth }, bytes, 1));
        }
        for threads in [32, 512] {
            since(&gpu, Ptx::Sm90, table.time_remote(threads, 3, 1));
        }
        assert!(table.time_reads(16, 4 * MIB, 1, 1).is_err() && table.time_warps(1000, 1).is_err());
        assert!(table.time_bulk(Ring { tile: 24, depth: 1 }, MIB, 1).is_err());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_map_has_every_wait_and_fetch_in_the_order_that_physics_gives() {
    let run = report("map --only l2,dram,waits,fetches --ptx sm_80").runs.remove(0);
    let value = |id| run.value(id).unwrap_or_else(|| panic!("{id}: {:?}", run.facts[id]));
    for id in
        ["bulk.latency", "bulk.read_bandwidth", "barrier.cluster_latency", "shared.remote_read_bandwidth"]
    {
        assert!(
            run.facts[id].status == Status::Skipped
                && run.facts[id].reason.as_ref().unwrap().contains("sm_90")
        );
    }
    assert!((0.9..1.2).contains(&(value("async.latency") / value("l2.latency"))));
    assert!(value("barrier.block_latency") < value("l2.latency"));
    assert!(
        value("fence.gpu_latency") > value("l2.latency") && value("signal.latency") > value("l2.latency")
    );
    assert!(value("dram.bytes_in_flight") > 0.0 && value("launch.latency") > 0.0);
    let rates = run.series["gather.by_row"].numbers("bandwidth").unwrap();
    assert!(rates.len() == 5 && rates[0] < rates[2] && rates[2] < 1.05 * rates[4], "{rates:?}");
}
