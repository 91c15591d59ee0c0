//! The health test finds a corrupted buffer, and nothing on a sound card.

use std::collections::BTreeSet;
use std::time::Duration;

use warpscope::gpu::{Buffer, Calculator, Gpu, MemoryFaults, MemoryTest, Work};
use warpscope::measure::Target;
use warpscope::probes::SILENT;
use warpscope::probes::health::{CHECK, Request};
use warpscope::units::{GIB, MIB};

/// What a check finds after these bits have been flipped behind the test's back.
fn faults_after(memory: &mut MemoryTest, pass: u64, flips: &[(u64, u64)]) -> MemoryFaults {
    memory.fill(pass).unwrap();
    flips.iter().for_each(|&(address, bits)| memory.corrupt(address, bits).unwrap());
    memory.check(pass).unwrap();
    memory.finish().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_find_each_flipped_bit_and_a_pattern_that_was_never_written() {
    let mut memory = MemoryTest::new(&Gpu::open(0).unwrap(), 6 * MIB).unwrap();
    let flips = [(0, 1), (0x1_2348, 1 << 63), (memory.bytes() - 8, 0xf0)];
    for pass in 0..2 {
        assert_eq!(faults_after(&mut memory, pass, &[]), MemoryFaults::default());
        assert_eq!(faults_after(&mut memory, pass, &flips), MemoryFaults { count: 3, first: flips.into() });
    }
    memory.check(0).unwrap();
    let inverse = memory.finish().unwrap();
    assert_eq!(inverse.count, memory.bytes() / 16);
    assert!(inverse.first.iter().any(|&(_, bits)| bits == u64::MAX), "{inverse:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_calculate_as_the_cpu_does_on_every_sm() {
    let gpu = Gpu::open(0).unwrap();
    let mut calculator = Calculator::new(&gpu).unwrap();
    let scores = calculator.time(Duration::from_millis(1)).unwrap();
    assert!(scores.iter().all(|score| score.wrong == 0 && score.nanoseconds > 0), "{scores:?}");
    assert!(BTreeSet::from_iter(scores.iter().map(|score| score.sm)).into_iter().eq(gpu.sm_ids().unwrap()));

    calculator.corrupt(Work::F32).unwrap();
    calculator.start(Duration::ZERO).unwrap();
    // One round, in which one lane of each of 16 warps is wrong.
    let wrong = |work| if work == Work::F32 { 16 } else { 0 };
    assert!(calculator.finish().unwrap().iter().all(|score| score.wrong == wrong(score.work)));
}

#[test]
#[ignore = "needs a GPU"]
fn an_address_beyond_four_gibibytes_is_named() {
    let mut memory = MemoryTest::new(&Gpu::open(0).unwrap(), 5 * GIB).unwrap();
    let flips = [(4 * GIB + 0x1008, 4)];
    assert_eq!(faults_after(&mut memory, 2, &flips), MemoryFaults { count: 1, first: flips.into() });
}

#[test]
#[ignore = "needs a GPU"]
fn a_sound_card_passes_and_memory_that_is_in_use_limits_the_test() {
    let gpu = Gpu::open(0).unwrap();
    let test = || {
        let run = Target::default().health(Request::default(), SILENT).unwrap().runs.remove(0);
        let verdict = run.verdict.clone().unwrap();
        assert!(verdict.passed, "{verdict:?}");
        assert_eq!(run.value("sms.tested"), Some(gpu.info().sms.into()));
        let says_so =
            verdict.checks[CHECK].remarks.iter().any(|it| it.message.starts_with("Another program"));
        (run.value("memory.tested").unwrap() as u64, says_so)
    };
    let (spare, (tested, says_so)) = (gpu.spare_memory().unwrap(), test());
    assert!(tested > spare / 100 * 98 && !says_so, "{tested} of {spare}");

    let _in_use = Buffer::<u8>::zeroed(&gpu, 2 * GIB as usize).unwrap();
    let (tested, says_so) = test();
    assert!((GIB..=2 * GIB).contains(&tested) && says_so, "{tested}");
}
