//! Lists of addresses, and the sides of L2. Every launch checks its own loads against the CPU.

use std::assert_matches;

use warpscope::Error;
use warpscope::analysis::median;
use warpscope::experiment::{Backend, Experiment, Flood, List, Load, REPEATED_SPAN, Region, Space};
use warpscope::gpu::{Buffer, Chaser, Gpu, ShareReader};
use warpscope::probes::sides::Sides;
use warpscope::units::{KIB, MIB};

use crate::each_module;

#[test]
#[ignore = "needs a GPU"]
fn kernels_time_each_path_on_several_sms_at_once() {
    let in_pool =
        [Load::Ca, Load::Cg, Load::Nc, Load::Atomic, Load::Texture].map(|load| (Region::Pool, load));
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        let sms = [chaser.sms()[0], *chaser.sms().last().unwrap()];
        for (region, load) in
            in_pool.into_iter().chain([(Region::Constant, Load::Ca), (Region::Repeated, Load::Cg)])
        {
            let last = if region == Region::Repeated { REPEATED_SPAN - 64 } else { 65_532 };
            // An odd number of times, and more than the log holds for a path through L1.
            let list = |sm| List {
                timed: vec![64, last, 64],
                touched: vec![4096],
                laps: 101,
                ..List::new(region, load, sm)
            };
            for cycles in chaser.run_lists(&sms.map(list)).unwrap() {
                assert_eq!(cycles.len(), 303);
                assert!(
                    gpu.is_instrumented() || (20.0..1000.0).contains(&median(&cycles)),
                    "{load:?}: {cycles:?}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_evict_a_line_by_a_flood_and_constants_by_code() {
    for gpu in each_module() {
        let mut chaser = Chaser::new(&gpu).unwrap();
        let (target, base) =
            (chaser.limits().pool() - 128, List::new(Region::Pool, Load::Atomic, chaser.sms()[0]));
        let [kept, evicted] = [0, 2 * gpu.info().l2 / 128].map(|lines| {
            let flood = Some(Flood { lines, stride: 128 });
            median(
                &chaser.run_list(List { timed: vec![target], flood, laps: 4, ..base.clone() }).unwrap()[1..],
            )
        });
        assert!(gpu.is_instrumented() || evicted > 1.2 * kept, "{kept} and {evicted} cycles");

        let chain =
            Experiment { space: Space::Constant, footprint: 8 * KIB, stride: 256, ..Experiment::default() };
        let [kept, evicted] = [2 * KIB, 256 * KIB].map(|rival_code| {
            median(&chaser.run(Experiment { rival_code, ..chain.traced(3) }).unwrap().cycles)
        });
        assert!(gpu.is_instrumented() || evicted > 1.5 * kept, "{kept} and {evicted} cycles");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_read_every_chunk_however_the_shares_fall() {
    for gpu in each_module() {
        let mut reader = ShareReader::new(&gpu, 8 * MIB).unwrap();
        let uneven: Vec<usize> = (0..2047).map(|chunk| usize::from(chunk % 3 == 0)).collect();
        let by_parity = |sm| sm as usize % 2;
        let count = if gpu.is_instrumented() { 5 } else { uneven.len() };
        let rates = reader.time_by_side(&uneven[..count], by_parity, 1).unwrap();
        assert!(gpu.is_instrumented() || rates.len() == 1);
        for refused in [
            reader.time_by_side(&uneven, |_| 0, 1),
            reader.time_by_side(&[2], by_parity, 1),
            reader.time_contiguous(2049, 1),
        ] {
            assert_matches!(refused, Err(Error::Input(_)));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_sides_of_sms_and_chunks_are_those_of_the_map() {
    let (gpu, map) = (Gpu::open(0).unwrap(), crate::common::report("--only l2").runs.remove(0));
    let (sides, partitions) = (Sides::find(&gpu), &map.groups["l2.partition"]);
    if partitions.len() != 2 {
        return assert_matches!(sides, Err(Error::Unsupported(_)));
    }
    let (sides, mask) = (sides.unwrap(), map.value("l2.side_mask").unwrap() as u64);
    for (side, sms) in partitions.iter().enumerate() {
        assert!(sms.iter().all(|&sm| sides.of_sm(sm) == Some(side)));
    }
    assert_eq!((sides.of_sm(100_000), sides.chunk()), (None, 1 << mask.trailing_zeros()));

    let data: Vec<u32> = (0..(6 * MIB as u32 + 100) / 4).collect();
    let buffer = Buffer::from_slice(&gpu, &data).unwrap();
    let chunks = sides.of_chunks(&buffer).unwrap();
    assert_eq!(chunks.len() as u64, 6 * MIB / sides.chunk() + 1);
    for page in chunks.chunks((2 * MIB / sides.chunk()) as usize) {
        let by_mask = |chunk: u64| (page[0] + ((chunk * sides.chunk()) & mask).count_ones() as usize) % 2;
        assert!((0..page.len() as u64).map(by_mask).eq(page.iter().copied()));
    }
    assert_eq!(buffer.to_vec(data.len()).unwrap(), data);
}
