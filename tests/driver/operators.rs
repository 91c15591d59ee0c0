//! What a script on a node relies on: a report whatever happens, and what is in it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use warpscope::report::{Report, Run, Status};

use crate::common::assert_fails;
use crate::{CHASE, calls, command, report};

fn timeout(run: &Run) -> Option<&str> {
    run.facts.get("device.timeout").filter(|fact| fact.status == Status::Failed)?.reason.as_deref()
}

#[test]
fn a_report_says_when_and_where_it_was_made_unless_it_is_anonymized() {
    let details = |args: &str| {
        let (_, mut report) = report(&format!("{CHASE} --device 1 {args}"), &[]);
        let device = report.runs.remove(0).device;
        (
            report.time.is_some(),
            [device.pci_address, device.vbios, device.driver_version].map(Option::unwrap_or_default),
        )
    };
    assert_eq!(details(""), (true, ["00000000:01:00.0", "96.00", "580.01"].map(String::from)));
    assert_eq!(details("--anonymize"), (false, ["", "", "580.01"].map(String::from)));
}

#[test]
fn a_map_records_the_link_and_tries_again_only_while_it_is_far_too_slow() {
    let link = |pcie| {
        let variables = [("STAND_IN_RATES", "50,100"), ("STAND_IN_LINKS", "30"), ("STAND_IN_PCIE", pcie)];
        let log = tempfile::NamedTempFile::new().unwrap();
        let variables = [&variables[..], &[("STAND_IN_LOG", log.path().to_str().unwrap())]].concat();
        let run = report("--only link", &variables).1.runs.remove(0);
        let tries = std::fs::read_to_string(&log).unwrap().matches("CurrPcieLinkWidth").count();
        (
            ["pcie.generation", "pcie.width", "link.h2d_bandwidth"].map(|id| run.value(id).unwrap().round()),
            tries,
        )
    };
    assert_eq!([link("5,8"), link("5,16")], [([5.0, 8.0, 30.0], 1), ([5.0, 16.0, 30.0], 4)]);
}

#[test]
fn a_part_of_a_command_is_checked_against_the_whole_for_that_part_alone() {
    let (rates, whole) = ([("STAND_IN_RATES", "50,100")], tempfile::NamedTempFile::new().unwrap());
    let path = whole.path().display();
    for (all, part, asked) in [
        ("bandwidth --only l1,shared", "bandwidth --only l1", "bandwidth l1"),
        (
            "copy -b 1 -p host_to_device_m",
            "copy -b 1 -t host_to_device_memcpy_ce",
            "copy host_to_device_memcpy_ce",
        ),
    ] {
        assert!(command(&format!("{all} --json {path}"), &rates).output().unwrap().status.success());
        let (code, report) = report(&format!("{part} --check {path}"), &rates);
        assert_eq!((code, report.runs[0].asked.as_deref()), (Some(0), Some(asked)));
    }
}

#[test]
fn the_gpus_that_are_counted_are_the_drivers_and_not_those_that_are_measured() {
    for (expected, code) in [(2, 0), (3, 1)] {
        let (exit, report) = report(&format!("{CHASE} --expect-gpus {expected}"), &[]);
        assert_eq!(
            (exit, report.runs[0].verdict.as_ref().map(|it| it.passed)),
            (Some(code), Some(code == 0))
        );
    }
}

#[test]
fn a_call_that_hangs_ends_in_a_report_that_names_it_and_blames_no_other_gpu() {
    let hang = format!("cuLaunchKernel,{}", calls(CHASE, &[])["cuLaunchKernel"] * 2);
    let variables = [("STAND_IN_HANG", hang.as_str()), ("CUDA_VISIBLE_DEVICES", "0,1,2")];
    let (code, report) = report(&format!("{CHASE} --device all --timeout 2"), &variables);
    let [done, stuck, waiting] = report.runs.as_slice() else { panic!("{report:?}") };
    assert_eq!((code, done.value("chase.latency"), done.partial), (Some(1), Some(50.0), false));
    let reason =
        "the time limit of 2s passed in the step `1 KiB`, and the driver's cuLaunchKernel did not return";
    assert_eq!([done, stuck, waiting].map(timeout), [None, Some(reason), None]);
    assert!(stuck.partial && waiting.partial);
}

#[test]
fn so_does_a_driver_that_hangs_as_it_starts() {
    let folder = tempfile::tempdir().unwrap();
    let mut hung =
        command("--timeout 0.5s --expect-gpus 2 --json {uuid}.json", &[("STAND_IN_HANG", "cuInit,1")]);
    assert_eq!(hung.current_dir(&folder).output().unwrap().status.code(), Some(1));
    let report = warpscope::report::json::read(&folder.path().join("unknown.json")).unwrap();
    assert!(
        timeout(&report.runs[0])
            .unwrap()
            .ends_with("before the first step, and the driver's cuInit did not return")
    );
}

#[test]
fn a_machine_that_has_lost_its_gpus_keeps_its_report_but_not_its_good_metrics() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let run = |variables: &[_]| {
        let args = format!("{CHASE} --expect-gpus 1 --json run.json --prometheus run.prom");
        command(&args, variables).current_dir(&folder).output().unwrap().status.code()
    };
    for fault in [("CUDA_VISIBLE_DEVICES", ""), ("STAND_IN_FAIL", "cuInit,1")] {
        assert!(run(&[]) == Some(0) && read("run.prom").contains("warpscope_verdict_passed"));
        let good = read("run.json");
        assert_eq!((run(&[fault]), read("run.json")), (Some(3), good));
        let metrics = read("run.prom");
        let has_failed = |line: &str| line.starts_with("warpscope_run_failures{") && line.ends_with(" 1");
        assert!(metrics.lines().any(has_failed) && !metrics.contains("verdict_passed"), "{metrics}");
    }
}

#[test]
fn a_run_that_is_merely_too_long_stops_and_one_that_is_not_is_left_alone() {
    let (code, long) = report("--device model:b200 --thorough --timeout 10ms", &[]);
    assert!(code == Some(1) && timeout(&long.runs[0]).unwrap().starts_with("the time limit of 10ms passed"));
    assert_eq!(report(&format!("{CHASE} --timeout 1m"), &[]).0, Some(0));
    for time in ["0", "-1s", "soon"] {
        assert_fails(&mut command(&format!("--timeout={time}"), &[]), 2, "a time above zero");
    }
}

#[test]
fn sigterm_saves_the_run_even_if_the_driver_hangs() {
    const MAP: &str = "--only l1,bandwidth,link -v --json -";
    // The first of these calls is the link's.
    for (args, variables) in
        [(MAP, &[("STAND_IN_HANG", "cuMemcpyAsync,1")][..]), ("--device model -v --json -", &[])]
    {
        let mut child =
            command(args, variables).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        let step = if variables.is_empty() { "] shared" } else { "] link" };
        log.find(|line| line.as_ref().unwrap().ends_with(step)).unwrap().unwrap();
        // Time for the step to reach the call.
        std::thread::sleep(std::time::Duration::from_millis(if variables.is_empty() { 0 } else { 1000 }));
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        let output = child.wait_with_output().unwrap();
        let run = serde_json::from_slice::<Report>(&output.stdout).unwrap().runs.remove(0);
        assert_eq!((output.status.code(), run.partial), (Some(143), true));
        assert!(
            run.facts.contains_key("l1.latency") && timeout(&run).is_some() != variables.is_empty(),
            "{run:?}"
        );
    }
}
