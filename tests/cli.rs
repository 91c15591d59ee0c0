//! The binary, as it behaves on a machine with no GPU.

mod common;

use std::fs;
use std::process::Stdio;

use common::{assert_fails, command, report, stdout};

const ON_CPU: &str = "transform --device cpu --vertices 1000";

#[test]
fn with_no_gpu_every_command_exits_3_and_says_what_works() {
    for args in ["", "devices", "chase", "constant latency", "transform"] {
        assert_fails(command(args).env("CUDA_VISIBLE_DEVICES", ""), 3, "--device cpu");
    }
}

#[test]
fn bad_options_exit_2_before_a_gpu_is_needed() {
    for (args, cause) in [
        ("chase --stride 0", "stride"),
        ("chase --stride 12", "multiple of the 8 B"),
        ("chase --footprint 0", "footprint"),
        ("chase --footprint 1EiB", "limit"),
        ("chase --footprint lots", "64KiB"),
        ("chase --sweep 2MiB..1MiB", "empty"),
        ("chase --loads 0", "at least 1 load"),
        ("chase --loads 1e9", "limit"),
        ("chase --threads 0", "at least 1 thread"),
        ("chase --space shared --load cg", "cg loads cannot read shared"),
        ("chase --device cpu", "only `warpscope transform`"),
        ("constant latency --to 65KiB", "64 KiB"),
        ("constant latency --stride 6", "multiple of the 4 B"),
        ("constant latency --step 0", "step"),
        ("devices --limit 0", "--limit"),
        ("transform --vertices 0", "at least 1 vertex"),
        ("transform --blocks 0", "at least 1 block"),
        ("transform --device cpu --threads 64", "RAYON_NUM_THREADS"),
        ("transform --device cpu --vertices 1Pi", "memory"),
        ("--device gpu0", "index"),
        ("--json - --csv -", "both"),
        ("--json /no/such/folder/run.json", "/no/such/folder/run.json"),
    ] {
        assert_fails(&mut command(args), 2, cause);
    }
}

#[test]
fn the_cpu_transform_is_verified_and_depends_on_the_seed_alone() {
    let run =
        |seed: u32| report(&format!("transform --device cpu --vertices 0.1Mi --seed {seed}")).runs.remove(0);
    let (first, again, other) = (run(1), run(1), run(2));
    assert_eq!(first.value("transform.outputs_verified"), Some(104_858.0));
    assert_eq!(first.facts["transform.index"], again.facts["transform.index"]);
    assert_ne!(first.facts["transform.magnitude"], other.facts["transform.magnitude"]);
}

#[test]
fn the_mean_is_reported_on_request() {
    for (flag, use_mean) in [("", false), ("--mean", true)] {
        let run = report(&format!("{ON_CPU} {flag}")).runs.remove(0);
        let stats = run.facts["transform.time"].stats.unwrap();
        assert_eq!(run.value("transform.time"), Some(if use_mean { stats.mean } else { stats.median }));
    }
}

#[test]
fn files_are_written_beside_the_summary() {
    let folder = tempfile::tempdir().unwrap();
    let (json, csv) = (folder.path().join("run.json"), folder.path().join("run.csv"));
    let summary = stdout(&format!("{ON_CPU} --json {} --csv {}", json.display(), csv.display()));
    for text in [summary, fs::read_to_string(json).unwrap(), fs::read_to_string(csv).unwrap()] {
        assert!(text.contains("transform.bandwidth"), "{text}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_failed_run_leaves_an_existing_file_as_it_was() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "earlier").unwrap();
    assert_fails(command("--json").arg(file.path()).env("CUDA_VISIBLE_DEVICES", ""), 3, "no usable GPU");
    assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");
}

#[test]
fn a_closed_pipe_is_quiet() {
    for format in ["", "--json -", "--csv -"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            command(&format!("{ON_CPU} {format}")).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
