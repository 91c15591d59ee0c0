//! The binary, as it behaves on a machine with no GPU.

mod common;

use std::fs;
use std::process::{Command, Stdio};

use common::{assert_fails, command, report, stdout};

const ON_CPU: &str = "transform --device cpu --vertices 1000";

#[test]
fn with_no_gpu_every_command_exits_3_and_says_what_works() {
    for args in ["", "devices", "chase", "constant latency", "bandwidth", "copy", "transform"] {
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
        ("chase --trace --loads 4e9 --samples 2", "a trace of 8000000000 loads"),
        ("chase --threads 0", "at least 1 thread"),
        ("chase --space shared --load cg", "cg loads cannot read shared"),
        ("chase --device cpu", "only `warpscope transform`"),
        ("constant latency --to 65KiB", "64 KiB"),
        ("constant latency --stride 6", "multiple of the 4 B"),
        ("constant latency --step 0", "step"),
        ("bandwidth --only l3", "possible values"),
        ("bandwidth --samples 0", "1 to 1000 samples"),
        ("copy -t host_to_device_memcpy_se", "the nearest is host_to_device_memcpy_ce"),
        ("copy -p gpu", "no test starts with `gpu`"),
        ("copy -b 2049", "not 2148532224 B"),
        ("copy -b 0", "multiple of 4 KiB"),
        ("copy -b 5KiB", "multiple of 4 KiB"),
        ("copy -b 4096", "up to 2 GiB, not 4 GiB"),
        ("copy -i 0", "samples"),
        ("copy --copies 1000", "1 to 256 copies"),
        ("copy --nvbandwidth-json - --json -", "both"),
        ("devices --limit 0", "--limit"),
        ("transform --matrix 1,2,3", "16 numbers, row by row, not 3"),
        ("transform --input in.npy --vertices 5", "cannot be used with"),
        ("transform --minimum-only --variant blocked", "minimum only"),
        ("transform --output /no/such/folder/q.npy", "/no/such/folder/q.npy"),
        ("transform --output q.npy --json q.npy", "both"),
        ("transform --output - --json -", "--output and --json cannot both go to -"),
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
fn the_copy_tests_are_listed_without_a_gpu() {
    let listed = stdout("copy -l");
    for name in ["host_to_device_memcpy_ce", "device_local_copy", "one_to_all_write_sm"] {
        assert!(listed.lines().any(|line| line == name), "{listed}");
    }
}

#[test]
fn a_model_skips_every_bandwidth() {
    for (args, id) in [
        ("bandwidth", "dram.read_bandwidth"),
        ("constant bandwidth", "const.bandwidth_1.all_sms"),
        ("copy -p host_to_device", "host_to_device_memcpy_ce"),
        ("map --only bandwidth,link", "link.h2d_bandwidth"),
    ] {
        let run = report(&format!("{args} --device model")).runs.remove(0);
        assert!(run.facts.contains_key(id), "{args}");
        assert!(run.facts.values().all(|fact| fact.status == warpscope::report::Status::Skipped), "{args}");
    }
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
fn a_chase_has_one_latency_whether_or_not_it_is_traced() {
    let run = |args: String| report(&format!("chase --loads 4000 {args}")).runs.remove(0);
    // Most of these loads hit in L1, so the median load is far faster than the mean one.
    const MIXED: &str = "--device model --footprint 104KiB";
    let near = |traced: f64, whole: f64| (traced / whole - 1.0).abs() < 0.02;
    let (whole, traced) = (run(MIXED.into()), run(format!("{MIXED} --trace")));
    assert!(near(traced.value("chase.latency").unwrap(), whole.value("chase.latency").unwrap()));
    assert_eq!(traced.series["chase.trace"].numbers("latency").unwrap().len(), 4000);

    let thrice = run(format!("{MIXED} --trace --samples 3"));
    let loads = thrice.series["chase.trace"].numbers("latency").unwrap();
    let mut means: Vec<f64> = loads.chunks(4000).map(|run| run.iter().sum::<f64>() / 4000.0).collect();
    means.sort_by(f64::total_cmp);
    let stats = thrice.facts["chase.latency"].stats.unwrap();
    assert_eq!(means, [stats.min, thrice.value("chase.latency").unwrap(), stats.max]);

    // This model has a clock, and so times in nanoseconds.
    let [whole, traced] = ["", "--trace"].map(|trace| {
        run(format!("--device model:t4 --sweep 32KiB..128KiB --steps 16 {trace}")).series["chase.sweep"]
            .clone()
    });
    for column in ["latency", "time"] {
        let (whole, traced) = (whole.numbers(column).unwrap(), traced.numbers(column).unwrap());
        assert!(traced.iter().zip(&whole).all(|(a, b)| (a / b - 1.0).abs() < 0.1), "{traced:?} {whole:?}");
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
    let formats = ["", "--json -", "--csv -", "--html -", "--prometheus -"]
        .map(|format| format!("report h100 {format}"));
    for args in
        formats.iter().map(String::as_str).chain([ON_CPU, "copy -l", "generate man", "compare h100 h200"])
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_model_file_is_mapped_and_says_that_it_is_simulated() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Model.toml");
    let model = r#"
        name = "example"
        sms = 24
        seed = 1
        jitter = 2.0
        l1 = { size = 98304, line = 128, fetch = 32, ways = 4, latency = 30 }
        l2 = { size = "3MiB", line = 128, fetch = 32, ways = 16, latency = 210 }
        dram = { latency = 520 }
        const.l1 = { size = 2048, line = 64, fetch = 64, ways = 4, latency = 26 }
        const.l15 = { size = 32768, line = 256, fetch = 256, ways = 8, latency = 90, shared_by = 8 }
    "#;
    fs::write(&file, model).unwrap();
    let device = format!("--device model:{}", file.display());
    let run = report(&device).runs.remove(0);
    assert!(run.device.simulated);
    let found = ["l1.size", "l2.size", "l2.ways", "const.l15.size", "const.l15.ways"].map(|id| run.value(id));
    assert_eq!(found, [98304.0, 3_145_728.0, 16.0, 32768.0, 8.0].map(Some));
    assert_eq!(run.groups["const.l15"][2], (16..24).collect::<Vec<_>>());
    assert!(stdout(&format!("{device} --only l1")).contains("simulated"));

    fs::write(
        &file,
        format!("\u{feff}{model}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    )
    .unwrap();
    assert_eq!(report(&format!("{device} --only l1")).runs[0].value("l1.size"), Some(98304.0));

    fs::write(&file, model.replace("ways = 16", "wyas = 16")).unwrap();
    assert_fails(&mut command(&device), 2, "wyas");
}

#[test]
fn only_runs_the_groups_named_and_what_they_need() {
    let run = report("map --device model --only tlb").runs.remove(0);
    assert_eq!(run.timings.keys().collect::<Vec<_>>(), ["l2", "tlb"]);
    assert_fails(&mut command("--device model --only l3"), 2, "possible values");
}

#[test]
fn placements_in_a_model_share_what_its_file_says() {
    let run = report("constant sharing --device model --pair 0,7 --pair 7,8").runs.remove(0);
    let shared = ["0_7.shares_const.l1", "0_7.shares_const.l15", "7_8.shares_const.l15"]
        .map(|id| run.value(format!("sm_{id}")));
    assert_eq!(shared, [0.0, 1.0, 0.0].map(Some));
    let run = report("constant icache --device model").runs.remove(0);
    assert_eq!(
        ["const.l1.holds_code", "const.l15.holds_code"].map(|id| run.value(id)),
        [Some(0.0), Some(1.0)]
    );
    assert_fails(&mut command("constant sharing --device model --pair 0,99"), 2, "no SM 99");
}

#[cfg(unix)]
fn interrupt(child: std::process::Child) -> std::process::Output {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    child.wait_with_output().unwrap()
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_wait_for_input_and_leaves_the_old_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("old.json"), "earlier").unwrap();
    assert!(Command::new("mkfifo").arg(path("in.npy")).status().unwrap().success());
    let child = command("transform --device cpu --input in.npy --json old.json").current_dir(&folder).spawn();
    // This returns once the command has opened its end.
    let _silent = fs::File::create(path("in.npy")).unwrap();
    assert_eq!(interrupt(child.unwrap()).status.code(), Some(130));
    assert_eq!(fs::read_to_string(path("old.json")).unwrap(), "earlier");
}

/// The binary under a `ulimit`.
#[cfg(unix)]
fn limited(limit: &str, args: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" {args} >/dev/null")]);
    shell.arg(command("").get_program()).env("RAYON_NUM_THREADS", "2");
    shell
}

#[cfg(target_os = "linux")]
#[test]
fn work_beyond_a_cap_on_memory_is_refused() {
    for args in [
        "transform --device cpu --vertices 128Mi",
        "chase --device model --footprint 1KiB --trace --loads 33e6",
    ] {
        assert_fails(&mut limited("-v 1000000", args), 2, "of memory");
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_file_whole() {
    for args in
        ["report h100 --json", "report h100 --html", "transform --device cpu --vertices 1000 --output"]
    {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("old"), "earlier").unwrap();
        assert_fails(limited("-f 4", &format!("{args} old")).current_dir(&folder), 2, "cannot write old");
        assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), "earlier");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_what_was_measured_as_partial() {
    use std::io::BufRead;

    let mut child = command("--device model --thorough -v --json -")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|step| step.unwrap().ends_with("l2")));
    let output = interrupt(child);
    assert_eq!(output.status.code(), Some(130));
    let run = serde_json::from_slice::<warpscope::report::Report>(&output.stdout).unwrap().runs.remove(0);
    assert!(run.partial && run.value("l1.size").is_some() && run.value("tlb.l1.page").is_none());
}

#[test]
fn any_number_for_any_option_gives_a_result_or_a_clear_refusal() {
    for (base, options) in [
        ("chase --device model --footprint 4KiB --loads 50", "stride seed sm threads samples"),
        ("chase --device model --space shared", "footprint loads steps"),
        ("constant latency --device model --preset l1", "stride from to step samples sm"),
        ("transform --device cpu --vertices 100", "seed samples blocks threads"),
        ("transform --device cpu --samples 1", "vertices"),
        ("bandwidth --device model", "samples"),
        ("copy --device model", "copies"),
    ] {
        for option in options.split(' ') {
            for number in ["0", "1", "7", "-1", "4294967295", "18446744073709551615", "1e30", "nan"] {
                let args = format!("{base} --{option}={number} --json -");
                let output = command(&args).output().unwrap();
                match output.status.code() {
                    Some(0) => {
                        assert!(!String::from_utf8_lossy(&output.stdout).contains("null"), "{args}: a NaN")
                    }
                    code => assert!(
                        code == Some(2) && output.stderr.starts_with(b"error: "),
                        "{args}: {output:?}"
                    ),
                }
            }
        }
    }
}
