//! Cards that are slow, shared or not whole.

use std::assert_matches;
use std::env;
use std::process::Command;

use warpscope::Error;
use warpscope::gpu::Gpu;
use warpscope::probes::SILENT;
use warpscope::probes::bandwidth::{self, Part, Request};
use warpscope::report::{Run, Status};

use crate::common::assert_fails;
use crate::{CHASE, DRIVER, command, report};

const NO_NVML: (&str, &str) = ("STAND_IN_FAIL", "nvmlInit_v2,1");
/// DRAM at 60 of its 64 GB/s, and SMs that read 120 B a cycle.
const RATES: (&str, &str) = ("STAND_IN_RATES", "60,120");
const BANDWIDTH: &str = "bandwidth --only l1,dram --samples 2";
const BEYOND_L1: &str = "chase --footprint 1MiB --loads 100";
const COPY: &str = "copy -b 4KiB -t host_to_device_memcpy_ce";

/// The run of a command that succeeds.
fn run(args: &str, variables: &[(&str, &str)]) -> Run {
    let (code, mut report) = report(args, variables);
    assert_eq!(code, Some(0), "{args} with {variables:?}: {:?}", report.runs[0].facts);
    report.runs.remove(0)
}

/// Values to one decimal place.
fn values<const N: usize>(run: &Run, ids: [&str; N]) -> [Option<f64>; N] {
    ids.map(|id| run.value(id).map(|value| (value * 10.0).round() / 10.0))
}

fn blames_copies(run: &Run) -> bool {
    run.warnings.iter().any(|warning| warning.message.contains("Another program was copying"))
}

#[track_caller]
fn assert_skipped(run: &Run, id: &str, cause: &str) {
    let fact = &run.facts[id];
    assert!(
        fact.status == Status::Skipped && fact.reason.as_ref().unwrap().contains(cause),
        "{id}: {fact:?}"
    );
}

/// The stand-in can only be chosen as a process starts, so a test of the library runs itself again.
/// This says whether the caller is that second run.
fn has_the_stand_in(test: &str, variables: &[(&str, &str)]) -> bool {
    if env::var_os(variables[0].0).is_some() {
        return true;
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", &format!("conditions::{test}")]).env("LD_LIBRARY_PATH", &*DRIVER);
    let output = again.env_remove("CUDA_VISIBLE_DEVICES").envs(variables.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    false
}

#[test]
fn a_low_clock_is_recorded_with_its_reason_for_the_right_gpu_or_without_nvml() {
    for (variable, reason) in [
        (("CUDA_VISIBLE_DEVICES", "0,1"), Some("HW_THERMAL_SLOWDOWN")),
        (("CUDA_VISIBLE_DEVICES", "1,0"), Some("SW_POWER_CAP")),
        (("STAND_IN_FAIL", "nvmlInit_v2,1"), None),
    ] {
        let (code, report) = report(CHASE, &[("STAND_IN_PEAK", "2000"), variable]);
        let run = &report.runs[0];
        assert_eq!((code, run.facts["chase.latency"].clock_mhz), (Some(0), Some(1000.0)));
        assert_eq!(run.settings.get("throttled_by").map(String::as_str), reason);
        assert!(run.warnings[0].message.contains("1000 MHz, of 2000"));
    }
}

#[test]
fn nothing_is_measured_beside_another_client_of_mps() {
    assert_eq!(report(CHASE, &[("STAND_IN_MPS", "1")]).1.runs[0].value("chase.latency"), Some(50.0));
    let shared = [("STAND_IN_MPS", "2")];
    assert_fails(&mut command(CHASE, &shared), 1, "another program");
    let run = report("--only l1", &shared).1.runs.remove(0);
    assert_eq!(run.facts["l1.latency"].status, Status::Unknown);
    let unheard = [("STAND_IN_MPS", "1"), ("STAND_IN_FAIL", "nvmlInit_v2,1")];
    assert_fails(&mut command(CHASE, &unheard), 3, "MPS is on");
    assert_eq!(report("devices", &shared).0, Some(0));
}

#[test]
fn a_client_of_mps_is_noticed_under_a_driver_that_does_not_say_with_nvml_and_without() {
    let old = ("STAND_IN_VERSION", "12020");
    for nvml in [("STAND_IN_FAIL", ""), NO_NVML] {
        assert_fails(&mut command(CHASE, &[old, nvml, ("STAND_IN_MPS", "2")]), 1, "another program");
        assert_eq!(run(CHASE, &[old, nvml, ("STAND_IN_MPS", "1")]).value("chase.latency"), Some(50.0));
    }
}

#[test]
fn copies_cost_every_command_what_they_touch_and_no_more_with_nvml_and_without() {
    for copier in ["large", "small"].map(|size| ("STAND_IN_COPIER", size)) {
        for nvml in [("STAND_IN_FAIL", ""), NO_NVML] {
            let beside = |args| run(args, &[copier, nvml, RATES]);
            let on_the_sm = beside(CHASE);
            assert!(on_the_sm.value("chase.latency") == Some(50.0) && on_the_sm.warnings.is_empty());
            let sweep = beside("chase --sweep 8KiB..128KiB --steps 1 --loads 100");
            assert_eq!(sweep.series["chase.sweep"].numbers("footprint").unwrap(), [8192.0, 16384.0, 32768.0]);
            let bandwidth = beside("bandwidth --only l1,l2 --samples 1");
            assert_eq!(values(&bandwidth, ["l1.read_bandwidth"]), [Some(480.0)]);
            for (run, id) in [
                (sweep, "chase.beyond_l1"),
                (bandwidth, "l2.read_bandwidth"),
                (beside(BEYOND_L1), "chase.latency"),
                (beside(COPY), "host_to_device_memcpy_ce"),
            ] {
                assert!(
                    run.facts[id].status == Status::Unknown && blames_copies(&run),
                    "{copier:?} {nvml:?}: {run:?}"
                );
            }
        }
    }
}

#[test]
fn copies_that_slow_no_load_show_by_the_copy_engine() {
    let run = run(BEYOND_L1, &[("STAND_IN_COPIER", "outward")]);
    assert!(run.facts["chase.latency"].status == Status::Unknown && blames_copies(&run), "{run:?}");
}

#[test]
fn a_map_beside_copies_keeps_the_rates_of_the_sms() {
    let run = run("--only bandwidth", &[("STAND_IN_COPIER", "small"), RATES]);
    assert_eq!(values(&run, ["shared.read_bandwidth", "dram.read_bandwidth"]), [Some(480.0), None]);
    assert!(blames_copies(&run));
}

#[test]
fn neither_a_slow_host_nor_the_drivers_clearing_of_memory_is_taken_for_copies() {
    for cause in ["host", "driver"] {
        for (args, id) in [(BEYOND_L1, "chase.latency"), (&format!("{COPY} -d"), "host_to_device_memcpy_ce")]
        {
            // A second try would hide an accusation, and only the log shows one.
            let mut command = command(&format!("{args} -v"), &[("STAND_IN_COPIER", cause), RATES]);
            assert!(
                !String::from_utf8(command.output().unwrap().stderr).unwrap().contains("measuring again")
            );
            let run = run(args, &[("STAND_IN_COPIER", cause), RATES]);
            assert!(values(&run, [id]) == [Some(50.0)] && run.warnings.is_empty(), "{cause}: {run:?}");
        }
    }
}

#[test]
fn a_sample_that_a_burst_fell_into_is_taken_again() {
    for (args, id, rate, every) in [
        ("bandwidth --only l1 --samples 4", "l1.read_bandwidth", 480.0, "2"),
        ("copy -b 4KiB --copies 1 -i 4 -t device_to_host_memcpy_ce", "device_to_host_memcpy_ce", 50.0, "3"),
    ] {
        let stats = run(args, &[RATES, ("STAND_IN_BURSTS", every)]).facts[id].stats.unwrap();
        assert_eq!((stats.count, stats.min.round(), stats.max.round()), (4, rate, rate), "{args}");
    }
}

#[test]
fn the_command_measures_as_usual_with_blocking_launches_and_names_a_profiler_only_if_they_persist() {
    let blocking = run(BANDWIDTH, &[RATES, ("CUDA_LAUNCH_BLOCKING", "1")]);
    assert_eq!(values(&blocking, ["l1.read_bandwidth", "dram.read_bandwidth"]), [Some(480.0), Some(60.0)]);
    assert_skipped(&run(BANDWIDTH, &[RATES, ("STAND_IN_KIND", "profiled")]), "l1.read_bandwidth", "profiler");
}

#[test]
fn the_library_names_the_variable_that_blocks_launches() {
    if has_the_stand_in(
        "the_library_names_the_variable_that_blocks_launches",
        &[RATES, ("CUDA_LAUNCH_BLOCKING", "1")],
    ) {
        let (request, mut run) =
            (Request { parts: vec![Part::L1], samples: 1, ..Request::default() }, Run::default());
        bandwidth::measure(&Gpu::open(0).unwrap(), &request, &mut run, SILENT).unwrap();
        assert_skipped(&run, "l1.read_bandwidth", "CUDA_LAUNCH_BLOCKING");
    }
}

#[test]
fn clusters_that_the_device_refuses_are_unsupported() {
    if has_the_stand_in(
        "clusters_that_the_device_refuses_are_unsupported",
        &[("STAND_IN_CLUSTER", "4"), ("STAND_IN_CAPABILITY", "9")],
    ) {
        let gpu = Gpu::open(0).unwrap();
        assert_matches!(gpu.clusters(8), Err(Error::Unsupported(_)));
        assert_eq!(gpu.clusters(4).unwrap()[0], [0, 1, 2, 3]);
    }
}

#[test]
fn the_peak_of_an_sm_is_the_width_of_its_own_path() {
    for (rates, share) in [("60,120", 93.8), ("60,58", 90.6)] {
        let run = run("bandwidth --only shared,l1", &[("STAND_IN_RATES", rates)]);
        assert_eq!(values(&run, ["shared.read_share_of_peak", "l1.read_share_of_peak"]), [Some(share); 2]);
    }
}

#[test]
fn overclocked_memory_is_measured_and_an_impossible_rate_fails() {
    let (ids, fast) = (["dram.read_bandwidth", "dram.read_share_of_peak"], ("STAND_IN_RATES", "72,120"));
    assert_eq!(
        values(&run(BANDWIDTH, &[fast, ("STAND_IN_MEMORY_CLOCK", "1250")]), ids),
        [Some(72.0), Some(90.0)]
    );
    assert_eq!(values(&run(BANDWIDTH, &[fast, NO_NVML]), ids), [Some(72.0), None]);
    let (code, report) = report(BANDWIDTH, &[("STAND_IN_RATES", "128,120")]);
    assert_eq!((code, report.runs[0].facts[ids[0]].status), (Some(1), Status::Failed));
}

#[test]
fn a_slice_is_held_to_no_peak_or_baseline_of_a_whole_card_and_minds_no_other_slice() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, part] =
        ["whole.json", "part.json"].map(|name| folder.path().join(name).display().to_string());
    assert!(command(&format!("{CHASE} --json {whole}"), &[]).output().unwrap().status.success());
    for (kind, nvml) in
        [("slice", ("STAND_IN_FAIL", "")), ("slice", NO_NVML), ("unnamed-slice", ("STAND_IN_FAIL", ""))]
    {
        let slice = [("STAND_IN_KIND", kind), nvml, ("STAND_IN_RATES", "8,120"), ("STAND_IN_COPIER", "host")];
        let run = run(BANDWIDTH, &slice);
        assert!(run.device.environment == ["mig"] && run.warnings.is_empty(), "{run:?}");
        assert_eq!(values(&run, ["dram.read_bandwidth"]), [Some(8.0)]);
        assert_skipped(&run, "dram.peak_bandwidth", "MIG");
        assert_skipped(&run, "dram.read_share_of_peak", "MIG");

        let check =
            |args: String, variables| command(&format!("{CHASE} {args}"), variables).output().unwrap();
        assert!(check(format!("--json {part}"), &slice).status.success());
        assert!(check(format!("--check {part}"), &slice).status.success());
        for refused in [
            check(format!("--check {whole}"), &slice),
            check("--check h100".into(), &slice),
            check(format!("--check {part}"), &[]),
        ] {
            assert!(
                refused.status.code() == Some(2)
                    && String::from_utf8_lossy(&refused.stderr).contains("MIG slice")
            );
        }
    }
    // The link is every slice's, so the others' copies do spoil its figures.
    assert!(blames_copies(&run(COPY, &[("STAND_IN_KIND", "slice"), RATES, ("STAND_IN_COPIER", "host")])));
}

#[test]
fn an_integrated_gpu_has_no_link_and_no_known_peak_and_its_cpus_are_no_neighbour() {
    let jetson = [("STAND_IN_KIND", "integrated"), NO_NVML, RATES, ("STAND_IN_COPIER", "host")];
    let map = run("--only bandwidth,link", &jetson);
    assert!(map.device.environment == ["integrated"] && map.warnings.is_empty(), "{map:?}");
    assert_eq!(values(&map, ["dram.read_bandwidth"]), [Some(60.0)]);
    assert_skipped(&map, "link.h2d_bandwidth", "integrated");
    assert_skipped(&run(BANDWIDTH, &jetson), "dram.peak_bandwidth", "integrated");
}

#[test]
fn confidential_computing_skips_what_needs_the_hosts_memory() {
    let confidential = [("STAND_IN_KIND", "confidential"), RATES, ("STAND_IN_COPIER", "large")];
    let map = run("--only bandwidth,link", &confidential);
    assert_eq!(map.device.environment, ["confidential"]);
    for id in ["dram.read_bandwidth", "link.h2d_bandwidth", "link.latency"] {
        assert_skipped(&map, id, "confidential computing");
    }
    assert_eq!(run(BEYOND_L1, &confidential).value("chase.latency"), Some(50.0));
    assert_fails(&mut command(&format!("{CHASE} --space host"), &confidential), 2, "confidential computing");
}

#[test]
fn under_wsl2_a_slow_copy_engine_accuses_no_one() {
    let run = run(COPY, &[("WSL_DISTRO_NAME", "Ubuntu"), RATES, ("STAND_IN_COPIER", "large")]);
    assert!(run.device.environment == ["wsl2"] && run.warnings.is_empty(), "{run:?}");
    assert_eq!(values(&run, ["host_to_device_memcpy_ce"]), [Some(50.0)]);
}

#[test]
fn a_gpu_works_again_after_an_interrupt_that_reached_every_thread() {
    use warpscope::glam::{Mat4, Vec4};
    use warpscope::gpu::Pipeline;
    use warpscope::transform::Operands;

    let name = "a_gpu_works_again_after_an_interrupt_that_reached_every_thread";
    if !has_the_stand_in(name, &[("STAND_IN_SMS", "0,1")]) {
        return;
    }
    let gpus = [warpscope::gpu::Gpu::open(0).unwrap()];
    let mut pipeline = Pipeline::new(&gpus).unwrap();
    let mut stream = || pipeline.run(Mat4::IDENTITY, Operands::MinimumOnly(&[Vec4::X; 9][..]));
    let interrupt = warpscope::Interrupt::new();
    interrupt.trigger();
    assert_matches!(interrupt.watch(&mut stream), Err(warpscope::Error::Interrupted));
    stream().unwrap();
}
