//! What becomes of the driver's errors, and of codes and values that are newer than the bindings.

use std::assert_matches;
use std::env;
use std::mem::MaybeUninit;
use std::process::Command;
use std::ptr::null_mut;

use warpscope::cust::context::CurrentContext;
use warpscope::cust::error::CudaError;
use warpscope::cust::sys;
use warpscope::report::{Report, Status};

use crate::common::assert_fails;
use crate::{CHASE, DRIVER, calls, command};

const COMMANDS: [&str; 8] = [
    "devices --limit 1",
    CHASE,
    "constant latency --preset l1",
    "transform --vertices 100",
    "transform --vertices 100 --type f64 --output /dev/null",
    "--only shared,link",
    "bandwidth --only shared --samples 1",
    "copy -b 4KiB -d -t host_to_device_bidirectional_memcpy_ce",
];

/// Whether no result depends on a call: it releases something, waits in order to do so, compiles
/// ahead, or is NVML's.
fn is_optional(call: &str) -> bool {
    ["Free", "Destroy", "Release", "Unload", "CtxSynchronize", "Library", "nvml"]
        .iter()
        .any(|word| call.contains(word))
}

/// How a command ended.
#[derive(Debug, PartialEq)]
struct Ending {
    code: Option<i32>,
    stderr: String,
    /// Each fact's id, status and reason.
    facts: Vec<(String, Status, Option<String>)>,
}

impl Ending {
    fn of(args: &str, variables: &[(&str, &str)]) -> Self {
        let output = command(&format!("{args} --json -"), variables).output().unwrap();
        let runs = match output.stdout.as_slice() {
            [] => Vec::new(),
            json => serde_json::from_slice::<Report>(json).unwrap().runs,
        };
        // These only repeat what NVML says.
        let facts = runs.into_iter().flat_map(|run| run.facts).filter(|(id, _)| !id.starts_with("pcie."));
        Self {
            code: output.status.code(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            facts: facts.map(|(id, fact)| (id, fact.status, fact.reason)).collect(),
        }
    }

    /// Whether it failed, and gave `words` in its error or as the reason of a failed fact.
    fn blames(&self, words: &str) -> bool {
        let failed = self.facts.iter().filter(|(_, status, _)| *status == Status::Failed);
        let mut reasons = failed.filter_map(|(.., reason)| reason.as_ref()).chain([&self.stderr]);
        matches!(self.code, Some(1 | 3)) && reasons.any(|reason| reason.contains(words))
    }
}

/// Fails each call of each command, from its first use and from halfway, and returns what `is_right` rejects.
fn wrong_endings(optional: bool, is_right: impl Fn(&Ending, &Ending, &str) -> bool) -> Vec<String> {
    // cust has a name for 2 and 700. The rest are real too, and newer than it.
    let mut codes = ["46", "226", "2", "810", "912", "700", "999"].into_iter().cycle();
    let mut wrong = Vec::new();
    for args in COMMANDS {
        let usual = Ending::of(args, &[]);
        for (call, count) in calls(args, &[]).into_iter().filter(|(call, _)| is_optional(call) == optional) {
            for (from, code) in [1, count.div_ceil(2)].into_iter().zip(&mut codes) {
                let fail = format!("{call},{from}");
                let ending = Ending::of(args, &[("STAND_IN_FAIL", &fail), ("STAND_IN_CODE", code)]);
                if !is_right(&ending, &usual, code) {
                    wrong.push(format!("`{args}` with {fail} giving {code}: {ending:?}"));
                }
            }
        }
    }
    wrong
}

#[test]
fn an_error_from_any_needed_call_is_reported_in_the_drivers_words() {
    let wrong = wrong_endings(false, |ending, _, code| {
        ending.blames(&format!("the stand-in refuses with {code} (CUDA error {code})"))
    });
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_error_from_an_optional_call_changes_nothing() {
    let wrong = wrong_endings(true, |ending, usual, _| ending == usual);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_mapping_that_fails_at_any_step_is_reported_and_undone() {
    const GATHER: &str = "bandwidth --only gather --samples 1";
    // What has been taken by then: ranges of addresses, blocks, and copies of a block.
    for (step, taken) in [
        ("cuMemGetAllocationGranularity,1", [0, 0, 0]),
        ("cuMemAddressReserve,1", [0, 0, 0]),
        ("cuMemCreate,1", [1, 0, 0]),
        ("cuMemMap,3", [1, 1, 2]),
        ("cuMemSetAccess,1", [1, 1, 4]),
    ] {
        let variables = [("STAND_IN_MAPS", "1"), ("STAND_IN_FAIL", step)];
        let ending = Ending::of(GATHER, &variables);
        assert!(ending.blames("at many addresses: the stand-in refuses with 999"), "{step}: {ending:?}");
        let calls = calls(GATHER, &variables);
        let released = ["cuMemAddressFree", "cuMemRelease", "cuMemUnmap"];
        assert_eq!(released.map(|call| calls.get(call).copied().unwrap_or(0)), taken, "{step}");
    }
}

#[test]
fn a_limit_on_addresses_leaves_a_plain_table() {
    let limited = [
        ("STAND_IN_MAPS", "1"),
        ("STAND_IN_FAIL", "cuMemAddressReserve,1"),
        ("STAND_IN_CODE", "2"),
        ("STAND_IN_RATES", "50,100"),
    ];
    let (code, report) = crate::report("bandwidth --only gather --samples 1", &limited);
    assert_eq!((code, report.runs[0].value("gather.row64_bandwidth").map(f64::round)), (Some(0), Some(50.0)));
}

#[test]
fn a_code_that_the_driver_has_no_words_for_is_given_by_number() {
    // The first call is made directly, and the second through cust.
    for (call, exit) in [("cuInit,1", 3), ("cuLaunchKernel,1", 1)] {
        let variables = [("STAND_IN_FAIL", call), ("STAND_IN_CODE", "4000000000")];
        assert_fails(&mut command(CHASE, &variables), exit, ": CUDA error 4000000000");
    }
}

#[test]
fn the_toolkits_stub_is_named() {
    for call in ["cuDriverGetVersion,1", "cuInit,1"] {
        assert_fails(&mut command("", &[("STAND_IN_FAIL", call), ("STAND_IN_CODE", "34")]), 3, "stubs");
    }
}

#[cfg(target_env = "gnu")]
#[test]
fn the_driver_is_opened_once_and_by_one_name() {
    let output = command(CHASE, &[("LD_DEBUG", "files")]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let opened =
        Vec::from_iter(log.lines().filter(|line| line.contains("opening file=") && line.contains("libcuda")));
    assert_matches!(opened.as_slice(), [only] if only.contains("libcuda.so.1 "));
}

/// The stand-in can only be chosen as a process starts, so this test runs itself again.
#[test]
fn an_answer_that_an_enum_lacks_is_an_error() {
    let Ok(value) = env::var("STAND_IN_ENUM") else {
        for value in ["2", "77"] {
            let mut again = Command::new(env::current_exe().unwrap());
            again.args(["--exact", "errors::an_answer_that_an_enum_lacks_is_an_error"]);
            let output = again.env("LD_LIBRARY_PATH", &*DRIVER).env("STAND_IN_ENUM", value).output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        }
        return;
    };
    // SAFETY: the stand-in ignores the array, and fills the description.
    let format = unsafe {
        let mut description = MaybeUninit::uninit();
        (sys::cuArray3DGetDescriptor_v2(description.as_mut_ptr(), null_mut()) == sys::CUresult::CUDA_SUCCESS)
            .then(|| description.assume_init().Format as u32)
    };
    let answers = [
        CurrentContext::get_cache_config().map(|config| config as u32),
        CurrentContext::get_shared_memory_config().map(|config| config as u32),
        format.ok_or(CudaError::UnknownError),
    ];
    assert_eq!(answers, [if value == "2" { Ok(2) } else { Err(CudaError::UnknownError) }; 3]);
}
