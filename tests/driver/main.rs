//! The binary, against a stand-in for the driver: odd machines, and an error from each call in turn.

#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "every command here needs the stand-in")]
#[path = "../common/mod.rs"]
mod common;
mod conditions;
mod declared;
mod errors;
mod health;
mod nvbandwidth;
mod operators;
mod own_kernels;
mod primitives;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::assert_fails;
use warpscope::report::{Report, Status, Values};

const CHASE: &str = "chase --footprint 1KiB --loads 100";

/// A folder that holds the stand-in under the driver's names.
static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--package", "stand-in-driver", "--target-dir"]).arg(&folder);
    assert!(build.status().unwrap().success());
    for name in ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"] {
        fs::copy(folder.join("debug/libstand_in_driver.so"), folder.join(name)).unwrap();
    }
    folder
});

fn command(args: &str, variables: &[(&str, &str)]) -> Command {
    let mut command = common::command(args);
    command
        .env("LD_LIBRARY_PATH", &*DRIVER)
        .env_remove("CUDA_VISIBLE_DEVICES")
        .envs(variables.iter().copied());
    command
}

/// The exit code and the report.
fn report(args: &str, variables: &[(&str, &str)]) -> (Option<i32>, Report) {
    let output = command(&format!("{args} --json -"), variables).output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

/// How often a command makes each call.
fn calls(args: &str, variables: &[(&str, &str)]) -> BTreeMap<String, u32> {
    let log = tempfile::NamedTempFile::new().unwrap();
    command(args, variables).env("STAND_IN_LOG", log.path()).output().unwrap();
    let mut counts = BTreeMap::new();
    fs::read_to_string(log).unwrap().lines().for_each(|call| *counts.entry(call.into()).or_default() += 1);
    counts
}

#[test]
fn one_sm_and_sparse_ids_work() {
    for (sms, last) in [("5", "5"), ("2,3,40,41,200", "200")] {
        let (_, report) = report(&format!("{CHASE} --sm {last}"), &[("STAND_IN_SMS", sms)]);
        assert_eq!(
            (report.runs[0].value("chase.latency"), report.runs[0].settings["sm"].as_str()),
            (Some(50.0), last)
        );
        assert_fails(&mut command(&format!("{CHASE} --sm 4"), &[("STAND_IN_SMS", sms)]), 2, "no SM 4");
    }
}

#[test]
fn a_gpu_or_a_driver_older_than_the_ptx_exits_3() {
    assert_fails(&mut command("", &[("STAND_IN_CAPABILITY", "6")]), 3, "7.0 or later");
    assert_fails(&mut command("", &[("STAND_IN_VERSION", "10010")]), 3, "older than CUDA 11.4");
    let refused = [("STAND_IN_FAIL", "cuModuleLoadDataEx,1")];
    assert_fails(&mut command("", &refused), 3, "cannot compile the kernels: the stand-in refuses");
    assert_fails(&mut command("--ptx sm_90", &[]), 2, "too new");
}

#[test]
fn a_gpu_lists_the_kernels_of_its_generation() {
    for (capability, option, ptx) in [
        ("7", "", "sm_70"),
        ("8", "", "sm_80"),
        ("9", "", "sm_90"),
        ("10", "", "sm_90"),
        ("9", "--ptx sm_80", "sm_80"),
    ] {
        let (code, report) = report(&format!("devices {option}"), &[("STAND_IN_CAPABILITY", capability)]);
        let run = &report.runs[0];
        assert_eq!((code, run.device.ptx.as_deref()), (Some(0), Some(ptx)));
        let Values::Text(kernels) = &run.series["kernels"].columns[0].values else { panic!("{run:?}") };
        assert_eq!(kernels.contains(&"chase_remote".into()), ptx == "sm_90");
    }
}

#[test]
fn a_command_compiles_only_its_own_kernels_and_a_refusal_has_the_drivers_words() {
    let refusing = |from| [("STAND_IN_CAPABILITY", "9"), ("STAND_IN_FAIL", from)];
    assert_eq!(report(CHASE, &refusing("cuModuleLoadDataEx,5")).0, Some(0));
    for from in ["cuModuleLoadDataEx,1", "cuModuleLoadDataEx,2"] {
        assert_fails(
            &mut command(CHASE, &refusing(from)),
            3,
            "cannot compile the kernels: the stand-in refuses",
        );
    }
}

#[test]
fn the_map_compiles_ahead_on_spare_cores_and_frees_all_that_it_compiled() {
    let counts = calls("", &[("STAND_IN_LIBRARIES", "1")]);
    let count = |call: &str| counts.get(call).copied().unwrap_or(0);
    let has_spare_cores = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(count("cuLibraryGetModule") > 0, has_spare_cores);
    assert_eq!(count("cuLibraryUnload"), count("cuLibraryLoadData"));
    assert_eq!(count("cuModuleUnload"), count("cuModuleLoadDataEx"));
}

#[test]
fn indices_follow_the_visible_devices_and_uuids_do_not() {
    assert_fails(&mut command("", &[("CUDA_VISIBLE_DEVICES", "")]), 3, "CUDA_VISIBLE_DEVICES");
    let reordered = [("CUDA_VISIBLE_DEVICES", "1,0")];
    let (_, listed) = report("devices", &reordered);
    assert!(listed.runs[0].device.uuid.as_ref().unwrap().starts_with("GPU-a1a1"));
    assert_eq!(listed.totals["workers"].value.unwrap().0, 2.0 * 4.0 * 1024.0);
    assert_eq!(report("devices --device GPU-a0", &reordered).1.runs[0].device.index, Some(1));
    assert_eq!(report("devices --limit 1", &reordered).1.runs.len(), 1);
}

#[test]
fn kernels_that_do_nothing_give_failed_facts_and_no_numbers() {
    let (code, report) = report("", &[]);
    assert_eq!(code, Some(1));
    for id in ["shared.latency", "l2.latency", "const.l1.size", "transform.outputs_verified"] {
        assert_eq!(report.runs[0].facts[id].status, Status::Failed, "{id}");
    }
    assert!(!report.runs[0].facts.iter().any(|(id, fact)| id.contains("bandwidth") && fact.value.is_some()));
}

#[test]
fn a_copy_that_does_not_arrive_fails_with_its_offset_and_the_other_tests_go_on() {
    let (code, report) = report("copy -b 4KiB --device all -p device_to_host_m one_to_all_read", &[]);
    assert_eq!((code, report.runs.len()), (Some(1), 2));
    for run in &report.runs {
        assert_eq!(run.facts.values().filter(|fact| fact.status == Status::Failed).count(), 4, "{run:?}");
        assert!(run.facts["device_to_host_memcpy_ce"].reason.as_ref().unwrap().contains("offset 0"));
    }
}

#[test]
fn the_map_releases_all_that_it_takes() {
    let calls = calls("", &[]);
    for (take, release) in [
        ("cuMemAlloc_v2", "cuMemFree_v2"),
        ("cuMemAllocHost_v2", "cuMemFreeHost"),
        ("cuEventCreate", "cuEventDestroy_v2"),
        ("cuTexObjectCreate", "cuTexObjectDestroy"),
        ("cuStreamCreateWithPriority", "cuStreamDestroy_v2"),
        ("cuModuleLoadDataEx", "cuModuleUnload"),
        ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2"),
    ] {
        assert_eq!(calls[take], calls[release], "{take}");
    }
}

#[test]
fn every_gpu_of_a_host_gets_a_report_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let mut all = command(&format!("{CHASE} --device all --json {{host}}/{{uuid}}.json"), &[]);
    assert!(all.current_dir(&folder).output().unwrap().status.success());
    let host = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let files: Vec<PathBuf> = fs::read_dir(host).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 2);
    for file in files {
        let runs = warpscope::report::json::read(&file).unwrap().runs;
        assert_eq!((runs.len(), runs[0].device.uuid.as_deref()), (1, file.file_stem().unwrap().to_str()));
    }
}

#[test]
fn a_path_that_one_gpus_uuid_would_share_is_refused_before_any_gpu_is_opened() {
    let uuid = report("devices", &[]).1.runs.remove(1).device.uuid.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let args = format!("{CHASE} --device all --json {} --csv {}", path("{uuid}"), path(&uuid));
    assert_fails(&mut command(&args, &[]), 2, "cannot both go to");
    let calls = calls(&args, &[]);
    assert!(calls.contains_key("cuInit") && !calls.contains_key("cuDevicePrimaryCtxRetain"), "{calls:?}");
}

#[test]
fn a_gpu_that_cannot_be_opened_costs_the_others_nothing() {
    let (code, report) =
        report(&format!("{CHASE} --device all"), &[("STAND_IN_FAIL", "cuDevicePrimaryCtxRetain,2")]);
    let [good, bad] = report.runs.as_slice() else { panic!("{report:?}") };
    assert_eq!((code, good.value("chase.latency")), (Some(1), Some(50.0)));
    assert_eq!((bad.device.index, bad.facts["device.probe"].status), (Some(1), Status::Failed));
}
