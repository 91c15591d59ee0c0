//! The binary, on a GPU.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use warpscope::report::{Report, Status};

use crate::common::{assert_fails, command, report, stdout};

#[test]
#[ignore = "needs a GPU"]
fn the_default_command_prints_one_page() {
    let page = stdout("");
    assert!(page.contains("Transform:") && !page.contains("failed:"), "{page}");
    assert!(page.lines().all(|line| line.chars().count() <= 80), "{page}");
}

#[test]
#[ignore = "needs a GPU"]
fn devices_lists_kernels_that_use_no_local_memory_and_a_uuid_that_selects_the_gpu() {
    let listed = report("devices --limit 1");
    let [run] = listed.runs.as_slice() else { panic!("--limit 1 gave {} GPUs", listed.runs.len()) };
    let local = run.series["kernels"].numbers("local").unwrap();
    assert!(!local.is_empty() && local.iter().all(|&bytes| bytes == 0.0), "{local:?}");
    assert_eq!(listed.totals["workers"].value, run.facts["device.workers"].value);
    let by_uuid = report(&format!("devices --device {}", run.device.uuid.as_ref().unwrap()));
    assert_eq!(by_uuid.runs[0].device, run.device);
}

#[test]
#[ignore = "needs a GPU"]
fn a_trace_lists_each_load_in_the_order_of_the_chain() {
    let run = report("chase --trace --footprint 1KiB --loads 1000").runs.remove(0);
    let expected: Vec<f64> = (0..1000).map(|load| f64::from(load % 8)).collect();
    assert_eq!(run.series["chase.trace"].numbers("index").unwrap(), expected);
    assert!(run.value("chase.timer_overhead").unwrap() >= 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn a_trace_too_long_for_one_launch_is_one_walk() {
    let run = report("chase --trace --space host --load cv --footprint 896 --loads 700000").runs.remove(0);
    let indices = run.series["chase.trace"].numbers("index").unwrap();
    assert!(indices.into_iter().eq((0..700_000).map(|load| f64::from(load % 7))));
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_and_the_cpu_find_the_same_minimum() {
    let minimum = |options: &str| {
        let run =
            report(&format!("transform --vertices 100003 --seed 9 --samples 1 {options}")).runs.remove(0);
        ["transform.index", "transform.magnitude"].map(|id| run.value(id).unwrap())
    };
    assert_eq!(minimum(""), minimum("--device cpu"));
    assert_eq!(minimum("--variant blocked"), minimum("--device cpu"));
    assert_eq!(minimum("--type f64 --minimum-only"), minimum("--type f64 --device cpu"));
}

#[test]
#[ignore = "needs a GPU"]
fn all_gpus_and_the_cpu_write_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    stdout(&format!("transform --device cpu --vertices 500001 --output {}", path("in.npy")));
    let [gpus, cpu] = ["all", "cpu"].map(|device| {
        let (input, output) = (path("in.npy"), path(device));
        let options = format!("--input {input} --output {output} --matrix {}", ["0.1,-2,3,7"; 4].join(","));
        let index =
            report(&format!("transform --device {device} {options}")).runs[0].value("transform.index");
        (index.unwrap(), std::fs::read(output).unwrap())
    });
    assert!(gpus == cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn what_the_gpu_cannot_do_exits_2() {
    for (args, cause) in [
        ("chase --sm 9999", "no SM 9999"),
        ("chase --space shared --footprint 1MiB", "room for"),
        ("chase --threads 5000 --footprint 1KiB", "threads"),
        ("chase --footprint 1GiB --loads 4Mi", "too long"),
        ("transform --threads 5000", "threads"),
        ("transform --vertices 1Ti", "memory"),
        ("--device 999", "no GPU 999"),
    ] {
        assert_fails(&mut command(args), 2, cause);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn sigterm_saves_what_the_map_has_measured() {
    let mut map =
        command("--thorough -v --json -").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(map.stderr.take().unwrap()).lines();
    log.find(|line| line.as_ref().unwrap().ends_with("] l2")).unwrap().unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", map.id())]).status().unwrap().success());
    let output = map.wait_with_output().unwrap();
    let run = serde_json::from_slice::<Report>(&output.stdout).unwrap().runs.remove(0);
    assert_eq!((output.status.code(), run.partial), (Some(143), true));
    assert!(run.value("l1.size").is_some() && run.value("link.latency").is_none());
    assert!(run.warnings.is_empty(), "no probe adds to the warning that it is partial: {:?}", run.warnings);
}

#[test]
#[ignore = "needs a GPU"]
fn a_time_limit_ends_a_long_load_in_a_report_that_names_the_step() {
    let output = command("health --for 4900ms --timeout 5s --json -").output().unwrap();
    let run = serde_json::from_slice::<Report>(&output.stdout).unwrap().runs.remove(0);
    let timeout = &run.facts["device.timeout"];
    assert_eq!((output.status.code(), timeout.status), (Some(1), Status::Failed));
    assert_eq!(timeout.reason.as_deref(), Some("the time limit of 5s passed in the step `memory`"));
    assert!(run.value("dram.read_bandwidth").is_some());
}
