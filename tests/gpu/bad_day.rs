//! On a card that is busy or short of memory, every fact is right or is not `measured`.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use warpscope::analysis::Stats;
use warpscope::experiment::{Backend, Experiment, Load, MAX_WINDOW_LOADS};
use warpscope::gpu::{Buffer, Chaser, Gpu};
use warpscope::report::{Report, Run, Status};
use warpscope::units::GIB;

use crate::common::{command, report};
use crate::neighbours::{Neighbour, Work};

/// What no copy can touch, one fact of each kind.
const ON_THE_SMS: [&str; 8] = [
    "l1.size",
    "l1.carve_outs",
    "l1.latency",
    "texture.size",
    "shared.latency",
    "const.l1.size",
    "const.l15.latency",
    "icache.l1.size",
];

fn run(args: &str) -> Run {
    report(args).runs.remove(0)
}

fn run_of(mut command: Command) -> Run {
    let output = command.args(["--json", "-"]).output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    serde_json::from_slice::<Report>(&output.stdout).unwrap().runs.remove(0)
}

fn map() -> Run {
    run("")
}

/// A map for which NVML's library is an empty file.
fn map_without_nvml() -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libnvidia-ml.so.1"), "").unwrap();
    let usual = env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let mut command = command("");
    command.env("LD_LIBRARY_PATH", format!("{}:{usual}", folder.path().display()));
    let run = run_of(command);
    assert!(run.warnings.iter().any(|warning| warning.message.contains("NVML says")), "NVML was found");
    run
}

/// A map of the card alone. Call it before any neighbour starts.
fn quiet() -> &'static Run {
    static QUIET: LazyLock<Run> = LazyLock::new(map);
    assert!(!blames_a_program(&QUIET), "{:?}", QUIET.warnings);
    &QUIET
}

fn blames_a_program(run: &Run) -> bool {
    run.warnings.iter().any(|warning| warning.message.contains("Another program"))
}

/// The facts that `quiet` has measured and `run` has not.
fn lost<'a>(run: &Run, quiet: &'a Run) -> Vec<&'a str> {
    let is_lost = |id: &&str| quiet.facts[*id].status == Status::Measured && run.value(id).is_none();
    quiet.facts.keys().map(String::as_str).filter(is_lost).collect()
}

fn tolerance(id: &str) -> f64 {
    match id {
        _ if id.ends_with("_at_least") => f64::INFINITY,
        // It is found in steps of 2 KiB, on a curve that is nearly flat.
        "dram.bytes_in_flight" => 0.15,
        _ if ["link.", "host_", "answer_time", "launch."].iter().any(|word| id.contains(word)) => 0.25,
        _ if id.starts_with("transform.") => 0.10,
        _ => 0.05,
    }
}

/// Checks that nothing failed, that every value is right, and that at least the share `kept` of the
/// quiet run's values is there.
#[track_caller]
fn assert_right(run: &Run, quiet: &Run, kept: f64) {
    let mut wrong = Vec::new();
    for (id, fact) in &run.facts {
        let is_off = |(found, expected): (f64, f64)| (found - expected).abs() > tolerance(id) * expected;
        if fact.status == Status::Failed || run.value(id).zip(quiet.value(id)).is_some_and(is_off) {
            wrong.push(format!(
                "{id}: {:?} {:?}, and {:?} when alone",
                fact.value,
                fact.reason,
                quiet.value(id)
            ));
        }
    }
    let (lost, all) = (lost(run, quiet), quiet.facts.values().filter(|fact| fact.value.is_some()).count());
    let seconds: f64 = run.timings.values().sum();
    println!("{} of {all} values kept in {seconds:.1} s, with {:?}", all - lost.len(), run.warnings);
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!((all - lost.len()) as f64 >= kept * all as f64, "lost {lost:?}");
}

/// Checks a map beside a neighbour that copies.
#[track_caller]
fn assert_copier_noticed(run: &Run, quiet: &Run) {
    assert_right(run, quiet, 0.3);
    assert!(
        blames_a_program(run) && ON_THE_SMS.iter().all(|id| run.value(id).is_some()),
        "{:?}",
        lost(run, quiet)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn steady_copies_across_the_link_cost_what_they_touch_with_nvml_and_without() {
    let quiet = quiet();
    for (work, map) in [(Work::CopyToGpu, map as fn() -> Run), (Work::CopyFromGpu, map_without_nvml)] {
        let run = Neighbour::steady(work).beside(map);
        assert_copier_noticed(&run, quiet);
        for id in ["l2.size", "l1.miss_penalty", "dram.read_bandwidth", "link.latency"] {
            assert_eq!(run.facts[id].status, Status::Unknown, "{id} beside {work:?}");
        }
        assert!(run.value("shared.read_bandwidth").is_some());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn copies_within_the_gpu_spoil_no_figure() {
    let quiet = quiet();
    // The driver makes them by kernel. That empties L1 at every turn, so long chases there are lost too.
    let (map, copy) =
        Neighbour::steady(Work::CopyWithinGpu).beside(|| (map(), run("copy -t device_local_copy")));
    assert_right(&map, quiet, 0.3);
    for id in ["l1.latency", "shared.latency", "const.l1.size", "icache.l1.size", "transform.index"] {
        assert!(map.value(id).is_some(), "{id}: {:?}", map.facts[id]);
    }
    assert!(blames_a_program(&map) && blames_a_program(&copy));
    assert_eq!(copy.facts["device_local_copy"].status, Status::Unknown);
}

#[test]
#[ignore = "needs a GPU"]
fn a_data_loaders_bursts_are_waited_out() {
    let quiet = quiet();
    let run = Neighbour::in_bursts(Work::CopyToGpu, Duration::from_millis(20)).beside(map);
    assert_copier_noticed(&run, quiet);
    assert!(run.value("dram.read_bandwidth").is_some() && run.value("link.h2d_bandwidth").is_some());
}

#[test]
#[ignore = "needs a GPU"]
fn bursts_of_copies_from_the_gpu_do_not_shrink_l2() {
    let quiet = quiet();
    for rest in [1, 10].map(Duration::from_millis) {
        let run = Neighbour::in_bursts(Work::CopyFromGpu, rest).beside(|| run("--only l2"));
        assert_right(&run, quiet, 0.0);
        assert!(run.value("l2.size").is_some() || blames_a_program(&run), "{:?}", run.facts["l2.size"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn copies_that_start_during_a_map_cost_only_what_comes_later() {
    let quiet = quiet();
    let run =
        Neighbour { delay: Duration::from_millis(800), ..Neighbour::steady(Work::CopyToGpu) }.beside(map);
    assert_copier_noticed(&run, quiet);
    assert!(run.value("l1.miss_penalty").is_some() && run.value("link.latency").is_none());
}

#[test]
#[ignore = "needs a GPU"]
fn every_command_keeps_only_what_copies_cannot_touch() {
    Neighbour::steady(Work::CopyToGpu).beside(|| {
        for (args, kept, unknown) in [
            ("chase --footprint 40MiB --loads 1000", None, "chase.latency"),
            ("chase --sweep 4KiB..1MiB --loads 1000", Some("chase.loads_verified"), "chase.beyond_l1"),
            ("bandwidth --only l1,l2 --samples 1", Some("l1.read_bandwidth"), "l2.read_bandwidth"),
            ("copy -b 8 -t device_to_host_memcpy_ce", None, "device_to_host_memcpy_ce"),
            ("transform --samples 3", Some("transform.index"), "transform.copy_time"),
            ("transform --output /dev/null", Some("transform.index"), "transform.streamed.time"),
        ] {
            let run = run(args);
            assert!(
                blames_a_program(&run) && kept.is_none_or(|id| run.value(id).is_some()),
                "{args}: {run:?}"
            );
            assert_eq!(run.facts[unknown].status, Status::Unknown, "{args}");
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_desktops_frames_cost_no_facts() {
    let (quiet, frame) = (quiet(), Work::Kernel(Duration::from_micros(300)));
    assert_right(&Neighbour::in_bursts(frame, Duration::from_millis(16)).beside(map), quiet, 1.0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_busy_host_is_not_taken_for_a_neighbour() {
    let quiet = quiet();
    let run = Neighbour::steady(Work::HostOnly).beside(map_without_nvml);
    assert!(
        !blames_a_program(&run) && lost(&run, quiet).is_empty(),
        "{:?} {:?}",
        run.warnings,
        lost(&run, quiet)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn samples_that_another_programs_bursts_fell_into_are_taken_again() {
    let bursts = Neighbour::in_bursts(Work::Kernel(Duration::from_millis(3)), Duration::from_millis(9));
    for args in [
        "copy -t host_to_device_bidirectional_memcpy_sm device_local_copy",
        "bandwidth --only l1,dram",
        "transform",
    ] {
        let (alone, beside) = (run(args), bursts.beside(|| run(args)));
        assert_right(&beside, &alone, 1.0);
        // Not even the ends of a range show a burst, which would slow a sample by a quarter or more.
        for (id, fact) in &beside.facts {
            let is_wide = fact.low.zip(fact.high).is_some_and(|(low, high)| high.0 > 1.25 * low.0);
            assert!(!is_wide, "{id}: {fact:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_program_that_never_lets_go_leaves_only_what_fits_between_its_turns() {
    let quiet = quiet();
    let (run, streamed) = Neighbour::steady(Work::Kernel(Duration::from_millis(50)))
        .beside(|| (run("--only shared,transform"), run("transform --output /dev/null")));
    assert_right(&run, quiet, 0.0);
    assert!(blames_a_program(&run) && run.value("shared.latency").is_some());
    assert_eq!(run.facts["transform.time"].status, Status::Unknown);
    assert!(
        streamed.value("transform.index").is_some() && streamed.value("transform.streamed.time").is_none()
    );
}

#[test]
#[ignore = "needs a GPU, and nvidia-cuda-mps-control"]
fn nothing_is_measured_beside_another_client_of_mps() {
    let folder = tempfile::tempdir().unwrap();
    let variables = ["CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"].map(|name| (name, folder.path()));
    let shell = |line: &str| {
        assert!(Command::new("sh").args(["-c", line]).envs(variables).status().unwrap().success())
    };
    let client = |args: &str| {
        let mut command = command(args);
        command.envs(variables);
        command
    };
    shell("nvidia-cuda-mps-control -d");
    let runs = std::panic::catch_unwind(|| {
        let alone = run_of(client("--only shared"));
        let mut other = client("bandwidth --only dram --samples 1000").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_secs(1));
        let beside = std::panic::catch_unwind(|| run_of(client("--only shared")));
        other.kill().and(other.wait()).unwrap();
        (alone, beside.unwrap())
    });
    shell("echo quit | nvidia-cuda-mps-control");
    let (alone, beside) = runs.unwrap();
    assert!(!blames_a_program(&alone) && alone.value("shared.latency").is_some());
    assert!(blames_a_program(&beside) && beside.value("shared.latency").is_none());
}

#[test]
#[ignore = "needs a GPU"]
fn blocking_launches_change_nothing() {
    let mut blocking = command("");
    blocking.env("CUDA_LAUNCH_BLOCKING", "1");
    assert_right(&run_of(blocking), quiet(), 1.0);
}

#[test]
#[ignore = "needs a GPU"]
fn with_little_memory_free_the_map_shrinks_or_skips() {
    let quiet = quiet();
    // A `Gpu` leaves a tenth of what it first found free, so each new one can take more.
    let mut held = Vec::new();
    loop {
        let gpu = Gpu::open(0).unwrap();
        let Some(bytes @ 0x10_0000..) = gpu.spare_memory().unwrap().checked_sub(GIB) else { break };
        held.push(Buffer::<u8>::zeroed(&gpu, bytes as usize).unwrap());
    }
    let run = map();
    assert_right(&run, quiet, 0.0);
    let needs_memory = |id: &str| {
        let from_dram = ["dram.", "bulk.", "gather."].iter().any(|start| id.starts_with(start));
        from_dram && (id.ends_with("bandwidth") || id == "dram.bytes_in_flight")
    };
    assert!(
        !blames_a_program(&run) && lost(&run, quiet).into_iter().all(needs_memory),
        "{:?}",
        lost(&run, quiet)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn beside_a_program_that_only_holds_memory_the_map_takes_little_and_loses_nothing() {
    let (quiet, gpu) = (quiet(), Gpu::open(0).unwrap());
    let _held = Buffer::<u8>::zeroed(&gpu, GIB as usize).unwrap();
    // The most memory that a run takes, with its context.
    let watch = |work: fn() -> Run| {
        let (before, running) = (gpu.spare_memory().unwrap(), std::thread::spawn(work));
        let mut least = before;
        while !running.is_finished() {
            least = least.min(gpu.spare_memory().unwrap());
            std::thread::sleep(Duration::from_millis(2));
        }
        (before - least, running.join().unwrap())
    };
    let (context, _) = watch(|| run("--only shared"));
    for work in [map, map_without_nvml] {
        let (taken, run) = watch(work);
        println!("{} MiB beyond the context", (taken - context) >> 20);
        assert!(taken - context <= 2 * GIB, "{taken} B, of which the context has {context}");
        assert_right(&run, quiet, 0.0);
        assert_eq!(lost(&run, quiet), [""; 0]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_low_word_of_the_clock_wraps_within_a_sample_and_leaves_no_mark() {
    let mut chaser = Chaser::new(&Gpu::open(0).unwrap()).unwrap();
    let loads = MAX_WINDOW_LOADS / 16;
    let chain = Experiment { load: Load::Cg, loads, windows: 16, ..Experiment::default() };
    // The samples follow each other closely, and last through three wraps.
    let mut cycles = Vec::new();
    while cycles.iter().sum::<f64>() * f64::from(loads) < 3.0 * 2f64.powi(32) {
        cycles.extend(chaser.run(chain).unwrap().cycles);
    }
    let Stats { min, max, .. } = Stats::of(&cycles).unwrap();
    assert!(max < 1.05 * min, "{min} to {max} cycles");
}
