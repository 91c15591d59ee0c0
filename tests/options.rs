//! No option is accepted in silence where it does nothing.

#[expect(dead_code, reason = "no report is read here")]
mod common;

use std::fs;

use common::{assert_fails, command, stdout};

const CHASE: &str = "chase --device model --footprint 4KiB --loads 50";
const ON_CPU: &str = "transform --device cpu --vertices 100";

/// The options that a command warns of, given that it succeeds.
fn warned(args: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let output = command(args).current_dir(&folder).output().unwrap();
    assert!(output.status.success() && !output.stdout.is_empty(), "{args}: {output:?}");
    let option = |line: &str| Some(line.strip_prefix("warning: --")?.split_once(" does nothing ")?.0.into());
    let lines = String::from_utf8(output.stderr).unwrap();
    let mut options: Vec<String> = lines.lines().map(|line| option(line).expect(line)).collect();
    options.sort();
    options
}

#[test]
fn an_option_that_does_nothing_is_named_and_the_command_still_succeeds() {
    for (args, options) in [
        ("report h100 --mean --ptx sm_70 --thorough -v", "mean ptx thorough verbose"),
        ("--mean -q report h100", "mean quiet"),
        ("report h100 --full --json -", "full"),
        ("compare h100 h200 --full --mean", "full mean"),
        ("generate schema --device 0 --anonymize --check --tolerance 2", "anonymize check device tolerance"),
        ("copy --list -b 8 -s --device all", "buffer device skip-verification"),
        ("copy --device model -i 9 -t device_local_copy", "samples"),
        ("bandwidth --device model --only l2 --thorough", "only thorough"),
        ("constant bandwidth --device model --mean --full", "full mean"),
        ("constant latency --device model --preset mid --stride 64 --from 64 --to 128", "preset"),
        ("--device model --only shared --ptx sm_70", "ptx"),
        (
            &format!("{CHASE} --seed 2 --thorough --no-barriers --links index"),
            "links no-barriers seed thorough",
        ),
        (&format!("{ON_CPU} --ptx sm_70 --variant fused"), "ptx variant"),
        (&format!("{ON_CPU} --output q.npy --mean"), "mean"),
    ] {
        assert_eq!(warned(args).join(" "), options, "{args}");
    }
}

#[test]
fn an_option_that_does_something_gets_no_warning() {
    for args in [
        "report h100 --full --anonymize --check --tolerance 2 --json run.json",
        "--device model --only shared --mean --thorough --full -q",
        "--thorough constant latency --device model --preset l1 --to 2KiB --mean",
        &format!("{CHASE} --order random --seed 2 --mean"),
        &format!("{ON_CPU} --mean --seed 2"),
    ] {
        assert_eq!(warned(args), [""; 0], "{args}");
    }
}

#[test]
fn a_file_that_would_not_be_written_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for args in [
        "generate schema --json x",
        "--html x generate man",
        "copy --list --csv x",
        "copy --list --nvbandwidth-json x",
        "compare h100 h200 --prometheus x",
    ] {
        assert_fails(command(args).current_dir(&folder), 2, "its file would not be written");
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn help_and_the_man_page_show_only_the_common_options_that_a_command_takes() {
    const REPORT: &str = "json csv html prometheus anonymize check tolerance expect-gpus";
    let measuring = |more| format!("{REPORT} device ptx timeout verbose quiet {more}");
    let man = stdout("generate man").replace("\\-", "-");
    for (name, expected) in [
        ("map", measuring("mean thorough full")),
        ("devices", measuring("")),
        ("chase", measuring("mean")),
        ("constant sharing", measuring("mean thorough")),
        ("bandwidth", measuring("mean")),
        ("copy", measuring("mean")),
        ("transform", measuring("mean")),
        ("report", format!("{REPORT} full")),
        ("compare", "json html check tolerance expect-gpus".into()),
        ("generate schema", String::new()),
    ] {
        let mut expected: Vec<&str> = expected.split_whitespace().collect();
        expected.sort();
        let help = stdout(&format!("{name} -h"));
        let lines = help.split("Common options:").skip(1).flat_map(str::lines);
        // An option starts its line, and its description is indented further.
        let options = lines.filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let mut in_help: Vec<_> =
            options.filter_map(|line| line.split("--").nth(1)?.split(' ').next()).collect();
        in_help.sort();
        assert_eq!(in_help, expected, "{help}");

        let heading = format!("\"WARPSCOPE {}\"", name.to_uppercase());
        let section = man.split(".SH ").find(|section| section.starts_with(&heading)).unwrap();
        let list = section.lines().find_map(|line| line.strip_prefix("Common options: --"));
        let mut in_man: Vec<_> = list.into_iter().flat_map(|list| list.split(", --")).collect();
        in_man.sort();
        assert_eq!(in_man, expected, "{section}");
    }
}

#[test]
fn a_count_or_a_size_is_a_whole_number() {
    for args in [
        "bandwidth --samples 0.5",
        "copy --copies 2.5",
        "constant latency --samples 15e-1",
        "transform --vertices 99.9",
        "chase --stride 127.9",
        "chase --sweep 4096.5..8KiB",
    ] {
        assert_fails(&mut command(args), 2, "not a whole number");
    }
    stdout("chase --device model --footprint 1.5KiB --loads 1.5e2 --samples 2.0");
}
