//! `warpscope health` passes a sound card, and names each fault that the stand-in is given.

use warpscope::report::{Check, Finding, Run, Status};

use crate::common::assert_fails;
use crate::{command, report};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// DRAM at 94% of its pins, and PCIe 5 at its usual rate. The memory is just enough for the copies.
pub const SOUND: Variables = &[
    ("STAND_IN_RATES", "60,100"),
    ("STAND_IN_LINKS", "55"),
    ("STAND_IN_THROTTLE", "0"),
    ("STAND_IN_MEMORY", "80,80"),
];
/// Two rounds of load, which is the least.
pub const HEALTH: &str = "health --for 1ns";

/// The runs of a sound machine that has these faults. The exit code must agree with their verdicts.
fn runs(options: &str, faults: Variables) -> Vec<Run> {
    let (code, report) = report(&format!("{HEALTH} {options}"), &[SOUND, faults].concat());
    let passed = report.runs.iter().all(|run| run.verdict.as_ref().is_some_and(|it| it.passed));
    assert_eq!(code, Some(i32::from(!passed)), "{report:?}");
    report.runs
}

fn check(run: &Run) -> &Check {
    &run.verdict.as_ref().unwrap().checks["health"]
}

fn lines(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|it| format!("{}: {}", it.kind, it.message)).collect()
}

/// Asserts that these faults fail the card with this finding alone.
fn assert_finds(faults: Variables, expected: &str) {
    let run = runs("", faults).remove(0);
    let findings = &check(&run).findings;
    assert_eq!(lines(findings), [expected], "{faults:?}");
    assert!(!run.verdict.as_ref().unwrap().passed && findings[0].remedy.is_some());
    assert!(run.facts.contains_key(findings[0].fact.as_ref().unwrap()), "{findings:?}");
}

/// Asserts that the card passes, and returns the remarks.
fn remarks(conditions: Variables) -> String {
    let run = runs("", conditions).remove(0);
    assert!(run.verdict.as_ref().unwrap().passed, "{conditions:?}: {:?}", check(&run));
    lines(&check(&run).remarks).join("\n")
}

fn records(text: &str) -> [(&str, &str); 1] {
    [("STAND_IN_RECORDS", text)]
}

#[test]
fn a_sound_card_passes_with_everything_checked() {
    let run = runs("", &[]).remove(0);
    assert_eq!(*check(&run), Check::default());
    let values =
        ["memory.tested", "sms.tested", "load.lowest_clock", "load.highest_temperature", "power.limit"];
    // Nine tenths of 80 MiB, less a page.
    assert_eq!(values.map(|id| run.value(id).unwrap()), [f64::from(70 << 20), 4.0, 1000.0, 61.0, 700.0]);
    assert_fails(&mut command("health --device model", &[]), 2, "needs a GPU");
    assert_fails(&mut command("health --ptx sm_90", &[]), 2, "too new");
    assert_fails(&mut command("health --for 5m --timeout 2m", &[]), 2, "cannot end within");
}

#[test]
fn the_load_lasts_as_long_as_it_is_asked_to() {
    let (code, report) = report("health --for 3s", SOUND);
    let run = &report.runs[0];
    // The stand-in grows a degree hotter with each round.
    let has_more_rounds = run.value("load.highest_temperature") > Some(61.0);
    assert!(code == Some(0) && has_more_rounds && run.timings["health.memory"] >= 3.0, "{run:?}");
}

#[test]
fn a_stuck_bit_shows_in_a_pattern_or_in_its_inverse() {
    assert_finds(
        &[("STAND_IN_STUCK_BIT", "4105")],
        "memory_errors: 3 reads of memory were wrong in 6 passes. The first addresses in the tested 70 MiB: 0x1008 (bits 0x100).",
    );
}

#[test]
fn a_wrong_or_slow_sm_is_named_by_its_id() {
    let sparse = ("STAND_IN_SMS", "2,3,40,41");
    for (work, name) in ["integer", "f32", "f64"].iter().enumerate() {
        let expected = format!("wrong_sm: SM 40 gave wrong results in {name} arithmetic.");
        assert_finds(&[sparse, ("STAND_IN_WRONG_SM", &format!("40,{work}"))], &expected);
    }
    let expected = "slow_sm: SM 41 took up to 15% longer than the median over f32 arithmetic.";
    assert_finds(&[sparse, ("STAND_IN_SLOW_SM", "41,1,15")], expected);
    assert_eq!(remarks(&[("STAND_IN_SLOW_SM", "1,1,5")]), "");
}

#[test]
fn dram_is_held_to_four_fifths_of_its_pins() {
    let expected = "slow_dram: DRAM reads at 50 GB/s, which is 78% of the 64 that its pins allow.";
    assert_finds(&[("STAND_IN_RATES", "50,100")], expected);
    assert_eq!(remarks(&[("STAND_IN_RATES", "52,100")]), "");
}

#[test]
fn a_link_at_half_is_a_finding_and_a_busy_host_or_a_lesser_slot_is_not() {
    let half = ("STAND_IN_LINKS", "27");
    for (pcie, is, could) in [("5,8", "x8", "x16"), ("4,16", "generation 4", "generation 5")] {
        let expected =
            format!("link_trained_down: The link has trained to {is}, and both its ends support {could}.");
        assert_finds(&[half, ("STAND_IN_PCIE", pcie)], &expected);
    }
    let slow = |way| format!("slow_link: Copies {way} the GPU reach 27.0 GB/s, on a link that signals 63.0.");
    assert_eq!(lines(&check(&runs("", &[half])[0]).findings), ["to", "from"].map(slow));
    assert_eq!(remarks(&[("STAND_IN_LINKS", "41")]), "");
    assert_eq!(remarks(&[half, ("STAND_IN_PCIE", "5,8"), records("width=8")[0]]), "");
    assert!(remarks(&[("STAND_IN_PCIE", "4,1")]).contains("copies are faster than the PCIe link"));
    assert!(remarks(&[half, ("STAND_IN_KIND", "slice")]).contains("other slices share that link"));
}

#[test]
fn each_bad_record_is_a_finding() {
    for (record, expected) in [
        ("replays=9", "link_replays: The link sent 9 packets again while it was measured."),
        ("uncorrected=2", "ecc_errors: Errors that ECC could not correct since the driver was loaded: 2."),
        ("field144=1", "repair_pending: A bad row of DRAM waits to be remapped."),
        ("field145=1", "beyond_repair: A bad row of DRAM could not be remapped."),
        ("nvlinks=11", "nvlink_down: Only 11 of the card's 12 NVLinks are up."),
        ("xid=79", "xid: The driver reported Xid 79 during the run."),
    ] {
        assert_finds(&records(record), expected);
    }
    for (record, expected) in [
        ("field31=1", "repair_pending: A bad page of DRAM waits to be retired."),
        ("field29=50 field30=10", "beyond_repair: 60 pages of DRAM are retired, and few more can be."),
    ] {
        assert_finds(&[records(record)[0], ("STAND_IN_CAPABILITY", "7")], expected);
    }
    let expected = "throttled: Under load the clock was held down by HW_THERMAL_SLOWDOWN.";
    assert_finds(&[("STAND_IN_THROTTLE", "68")], expected);
}

#[test]
fn policy_and_mended_faults_fail_nothing() {
    let mended = records("corrected=5 field142=3 watts=500 nvlinks=0 xid=31 replays=1");
    let remarks = remarks(&[mended[0], ("STAND_IN_THROTTLE", "4")]);
    for words in ["ECC corrected", "500 W", "No NVLink is up", "Xid 31"] {
        assert!(remarks.contains(words), "{remarks}");
    }
}

#[test]
fn the_verdict_says_what_was_not_checked() {
    let without_nvml = remarks(&[("STAND_IN_FAIL", "nvmlInit_v2,1")]);
    for words in ["ecc.uncorrected", "rows.failed", "xid.events", "host link was not judged", "Throttling"] {
        assert!(without_nvml.contains(words), "{without_nvml}");
    }
    assert!(remarks(&[("STAND_IN_MEMORY", "80,4096")]).contains("Another program is on the GPU, so only"));
}

#[test]
fn the_summary_names_all_that_was_left_out() {
    let summary = |options| {
        let conditions = [SOUND, &[("STAND_IN_FAIL", "nvmlInit_v2,1")]].concat();
        String::from_utf8(command(&format!("{HEALTH} {options}"), &conditions).output().unwrap().stdout)
            .unwrap()
    };
    let (of_the_first, others) = (summary(""), "Only the first of this machine's 2 GPUs");
    let (before, verdict) = of_the_first.split_once("Check passed").unwrap();
    assert!(before.contains(others) && verdict.contains("xid.events"), "{of_the_first}");
    assert!(!summary("--device 0").contains(others));
}

#[test]
fn a_card_whose_memory_is_all_taken_does_not_pass() {
    assert_finds(
        &[("STAND_IN_MEMORY", "3,4096")],
        "too_little_evidence: None of the memory could be tested.",
    );
}

#[test]
fn the_only_card_cannot_be_opened_and_its_records_say_why() {
    let dead = ("STAND_IN_FAIL", "cuDevicePrimaryCtxRetain,1");
    assert_fails(&mut command(HEALTH, &[dead]), 3, "cannot be opened");
    let run = runs("", &[dead, records("field145=1")[0]]).remove(0);
    assert_eq!(Vec::from_iter(check(&run).findings.iter().map(|it| &it.kind)), ["beyond_repair", "failed"]);
}

#[test]
fn beside_another_program_a_slow_timing_is_no_finding_and_a_wrong_result_is() {
    let slow = [("STAND_IN_RATES", "30,100"), ("STAND_IN_LINKS", "20")];
    let copier = remarks(&[slow[0], slow[1], ("STAND_IN_COPIER", "large")]);
    assert!(
        copier.contains("dram.read_bandwidth: another") && copier.contains("link.h2d_bandwidth: another"),
        "{copier}"
    );
    let client = [slow[0], slow[1], ("STAND_IN_SLOW_SM", "1,1,50"), ("STAND_IN_MPS", "2")];
    assert!(remarks(&client).contains("sms.lag: another"));
    let wrong = [&client[..], &[("STAND_IN_WRONG_SM", "3,0")]].concat();
    assert_finds(&wrong, "wrong_sm: SM 3 gave wrong results in integer arithmetic.");
}

#[test]
fn each_gpu_has_a_verdict_of_its_own() {
    let passed = |options, faults| {
        Vec::from_iter(runs(options, faults).into_iter().map(|run| run.verdict.unwrap().passed))
    };
    assert_eq!(passed("--device all --expect-gpus 2", &[("STAND_IN_STUCK_BIT", "0")]), [false, true]);
    assert_eq!(passed("--device all --expect-gpus 3", &[]), [false, false]);
    let mut one_is_dead = passed("--device all", &[("STAND_IN_FAIL", "cuDevicePrimaryCtxRetain,2")]);
    one_is_dead.sort_unstable();
    assert_eq!(one_is_dead, [false, true]);
}

#[test]
fn a_card_that_fails_or_hangs_never_passes() {
    let run = runs("", &[("STAND_IN_FAIL", "cuLaunchKernel,1")]).remove(0);
    assert_eq!(run.facts["memory.errors"].status, Status::Failed);
    assert!(check(&run).findings.iter().any(|it| it.kind == "failed"), "{run:?}");
    for call in ["nvmlDeviceGetTemperature", "cuDevicePrimaryCtxRelease_v2"] {
        let run = runs("--timeout 8", &[("STAND_IN_HANG", &format!("{call},1"))]).remove(0);
        assert!(run.facts.contains_key("device.timeout") && run.value("sms.wrong").is_some(), "{run:?}");
    }
}
