//! `warpscope nvbandwidth`, on up to three GPUs whose rates tell who copied what.

use std::process::Command;

use serde_json::{Value, json};

use crate::{DRIVER, command};

const THREE_GPUS: [(&str, &str); 3] =
    [("CUDA_VISIBLE_DEVICES", "0,1,2"), ("STAND_IN_RATES", "50,100"), ("STAND_IN_LINKS", "telling")];
const ONE_GPU: (&str, &str) = ("CUDA_VISIBLE_DEVICES", "0");

/// What it prints, given that it exits with `code`.
fn text(args: &str, code: i32, variables: &[(&str, &str)]) -> String {
    let args = format!("nvbandwidth -d --loopCount 1 {args}");
    let output = command(&args, &[&THREE_GPUS, variables].concat()).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{args}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn json(args: &str, code: i32, variables: &[(&str, &str)]) -> Value {
    let printed = text(&format!("-j -b 1 -i 1 {args}"), code, variables);
    assert!(printed.starts_with("{\n") && printed.ends_with("\n}\n\n"), "{printed}");
    serde_json::from_str::<Value>(&printed).unwrap()["nvbandwidth"].take()
}

fn each(root: &Value, key: &str) -> Vec<String> {
    root["testcases"].as_array().unwrap().iter().map(|case| case[key].as_str().unwrap().into()).collect()
}

/// A test's rows, with `/` between them.
fn matrix(test: &str, variables: &[(&str, &str)]) -> String {
    let rows = json(&format!("-t {test}"), 0, variables)["testcases"][0]["bandwidth_matrix"].take();
    let rows: Vec<Vec<String>> = serde_json::from_value(rows).unwrap();
    rows.iter().map(|row| row.join(" ")).collect::<Vec<_>>().join(" / ")
}

#[test]
fn rows_and_columns_are_nvbandwidths() {
    // After the 1 come the mover, the source and the target. The host is 9.
    const ROW_READS: &str = "N/A 1010 1020 / 1101 N/A 1121 / 1202 1212 N/A";
    const ROW_WRITES: &str = "N/A 1001 1002 / 1110 N/A 1112 / 1220 1221 N/A";
    const COLUMN_READS: &str = "N/A 1101 1202 / 1010 N/A 1212 / 1020 1121 N/A";
    const COLUMN_WRITES: &str = "N/A 1110 1220 / 1001 N/A 1221 / 1002 1112 N/A";
    const TOTAL: &str = "N/A 2111 2222 / 2111 N/A 2333 / 2222 2333 N/A";
    for (test, expected) in [
        ("host_to_device_memcpy_ce", "1090 1191 1292"),
        ("all_to_host_memcpy_ce", "1009 1119 1229"),
        ("host_to_all_bidirectional_memcpy_ce", "1090 1191 1292"),
        ("device_local_copy", "1000 1111 1222"),
        ("device_to_device_memcpy_read_ce", ROW_READS),
        ("device_to_device_memcpy_write_ce", ROW_WRITES),
        ("device_to_device_bidirectional_memcpy_read_ce", &format!("{ROW_READS} / {COLUMN_READS} / {TOTAL}")),
        (
            "device_to_device_bidirectional_memcpy_write_ce",
            &format!("{COLUMN_WRITES} / {ROW_WRITES} / {TOTAL}"),
        ),
        // A total is twice the rate of the slower copy.
        ("all_to_one_write_ce", "2220 2002 2004"),
        ("all_to_one_read_ce", "2202 2020 2040"),
        ("one_to_all_write_ce", "2002 2220 2440"),
        ("one_to_all_read_ce", "2020 2202 2404"),
        // 2,048 KiB whatever the buffer's size, plus 1,000 times the loading GPU and 100 times the owner.
        ("device_to_device_latency_sm", "N/A 2148 2248 / 3048 N/A 3248 / 4048 4148 N/A"),
    ] {
        assert_eq!(matrix(test, &[]), expected, "{test}");
    }
}

#[test]
fn only_tests_that_have_no_pair_of_peers_are_waived() {
    // The stand-in cannot follow a chain through the host's memory, which is test 32.
    let copies = (0..35).filter(|&index| index != 32).map(|index| format!(" {index}")).collect::<String>();
    let statuses = |variables| each(&json(&format!("-t {copies}"), 0, variables), "status");
    assert_eq!(statuses(&[]), ["Passed"; 34]);
    let alone = [["Passed"; 4], ["Waived"; 4]].concat().repeat(4);
    assert_eq!(statuses(&[ONE_GPU]), [&alone[..], &["Waived", "Passed"]].concat());
    let apart = matrix("device_to_device_memcpy_read_ce", &[("STAND_IN_APART", "2")]);
    assert_eq!(apart, "N/A 1010 N/A / 1101 N/A N/A / N/A N/A N/A");
}

#[test]
fn a_test_that_was_disturbed_or_went_wrong_is_an_error() {
    for (variable, reason) in [
        (("STAND_IN_COPIER", "large"), "another program"),
        (("STAND_IN_MPS", "2"), "not measured"),
        (("STAND_IN_KIND", "profiled"), "profiler"),
        (("STAND_IN_FAIL", "cuMemcpyAsync,1"), "could not queue a copy"),
    ] {
        let root = json("-t 0", 1, &[ONE_GPU, variable]);
        assert_eq!(each(&root, "status"), ["Error"]);
        assert!(each(&root, "error")[0].contains(reason), "{root}");
    }
    assert!(
        json("", 1, &[("CUDA_VISIBLE_DEVICES", "")])["error"].as_str().unwrap().contains("no usable GPU")
    );
}

#[test]
fn the_json_has_what_dcgm_requires() {
    let root = json("-v -t 0", 0, &[]);
    assert_eq!((&root["CUDA Runtime Version"], &root["Driver Version"]), (&json!(13000), &json!("580.01")));
    assert!(root["git_version"].is_string() && root["version"] == "v0.8", "{root}");
    assert!(root["GPU Device list"][2].as_str().unwrap().starts_with("2: Stand-in (00000000:02:00): ("));
    let figure = |key| root["testcases"][0][key].as_f64().unwrap().round();
    assert_eq!(["sum", "min", "max", "average"].map(figure), [3573.0, 1090.0, 1292.0, 1191.0]);
    assert_eq!(json("-t 0", 0, &[("STAND_IN_FAIL", "nvmlInit_v2,1")])["Driver Version"], "unknown");
}

#[test]
fn the_text_is_laid_out_as_nvbandwidths() {
    let two = [("CUDA_VISIBLE_DEVICES", "0,1")];
    let printed = text("--bufferSize=1 --testSamples 1 --useMean --skip --testcase 5 nothing 35", 0, &two);
    let expected = "Device 1: Stand-in (00000000:01:00)

Running device_to_device_memcpy_write_ce.
memcpy CE GPU(row) <- GPU(column) bandwidth (GB/s)
           0         1
 0       N/A   1001.00
 1   1110.00       N/A

SUM device_to_device_memcpy_write_ce 2111.00

ERROR: Testcase nothing not found!
ERROR: Testcase index 35 out of bound!
";
    assert!(printed.starts_with("nvbandwidth Version: v0.8\n") && printed.ends_with(expected), "{printed}");
    let printed = text("-b1 -v --perfFormatter -p device_local all_to_one_read_ce", 0, &[ONE_GPU]);
    for part in [
        "\nWaived: \nRunning",
        "\n&&&& PERF device_local_copy 1000.00 +GB/s\nMIN device_local_copy 1000.00\n",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn bad_arguments_exit_1() {
    for args in
        ["--bogus", "-b", "-b x", "-b 0", "-b 99999999999999999", "-i 0", "-p nothing", "-t 0 -p host"]
    {
        assert!(!text(args, 1, &[]).contains("Running"));
    }
    assert!(text("--help", 0, &[]).contains("--bufferSize <MIB>"));
}

#[test]
fn called_by_that_name_it_lists_nvbandwidths_tests_at_their_indices() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("nvbandwidth");
    std::os::unix::fs::symlink(command("", &[]).get_program(), &link).unwrap();
    let output = Command::new(link).arg("--list").env("LD_LIBRARY_PATH", &*DRIVER).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let list = String::from_utf8(output.stdout).unwrap();
    for entry in [
        "0, host_to_device_memcpy_ce",
        "3, device_to_host_bidirectional_memcpy_ce",
        "6, device_to_device_bidirectional_memcpy_read_ce",
        "9, all_to_host_bidirectional_memcpy_ce",
        "13, all_to_one_read_ce",
        "26, host_to_all_memcpy_sm",
        "30, one_to_all_write_sm",
        "34, device_local_copy",
    ] {
        assert!(list.contains(&format!("\n{entry}:\n\t")), "{entry}");
    }
    assert!(!list.contains("\n35, "));
}
