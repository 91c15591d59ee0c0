//! The calls of NVML that tell of a card's health.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::{UNKNOWN_ERROR, fails};

const INVALID_ARGUMENT: u32 = 2;
const TIMEOUT: u32 = 10;
const UNSIGNED_INT: u32 = 1;
const XID_EVENT: u64 = 8;

/// The value of `name` in `STAND_IN_RECORDS`, which reads like `uncorrected=1 field144=1`.
fn record(name: &str) -> Option<u32> {
    let all = std::env::var("STAND_IN_RECORDS").ok()?;
    all.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

/// `nvmlFieldValue_t`.
#[repr(C)]
struct Field {
    id: u32,
    scope: u32,
    times: [i64; 2],
    kind: u32,
    code: u32,
    value: u64,
}

static REPLAYS: AtomicU32 = AtomicU32::new(1000);
static HAS_TOLD_XID: AtomicBool = AtomicBool::new(false);
/// The temperature rises by a degree each time that it is read.
static TEMPERATURE: AtomicU32 = AtomicU32::new(60);

calls! {
    nvmlDeviceGetMaxPcieLinkGeneration: (_device: u64, generation: *mut u32) { *generation = record("generation").unwrap_or(5) }
    nvmlDeviceGetMaxPcieLinkWidth: (_device: u64, width: *mut u32) { *width = record("width").unwrap_or(16) }
    nvmlDeviceGetPcieReplayCounter: (_device: u64, count: *mut u32) {
        *count = REPLAYS.fetch_add(record("replays").unwrap_or(0), Ordering::Relaxed)
    }
    nvmlDeviceGetTotalEccErrors: (_device: u64, kind: u32, _counter: u32, count: *mut u64) {
        *count = record(["corrected", "uncorrected"][kind as usize]).unwrap_or(0).into()
    }
    nvmlDeviceGetFieldValues: (_device: u64, _count: u32, field: *mut Field) {
        let value = record(&format!("field{}", (*field).id)).unwrap_or(0);
        ((*field).kind, (*field).code, (*field).value) = (UNSIGNED_INT, 0, value.into())
    }
    nvmlDeviceGetNvLinkState: (_device: u64, link: u32, is_up: *mut u32) {
        if link >= 12 { return INVALID_ARGUMENT }
        *is_up = (link < record("nvlinks").unwrap_or(12)).into()
    }
    nvmlDeviceGetEnforcedPowerLimit: (_device: u64, limit: *mut u32) { *limit = 1000 * record("watts").unwrap_or(700) }
    nvmlDeviceGetPowerManagementDefaultLimit | nvmlDeviceGetPowerUsage: (_device: u64, milliwatts: *mut u32) { *milliwatts = 700_000 }
    nvmlDeviceGetTemperature: (_device: u64, _sensor: u32, degrees: *mut u32) { *degrees = TEMPERATURE.fetch_add(1, Ordering::Relaxed) }
    nvmlEventSetCreate: (set: *mut u64) { *set = 1 }
    nvmlDeviceRegisterEvents | nvmlEventSetFree: () {}
    nvmlEventSetWait_v2: (_set: u64, event: *mut [u64; 3]) {
        let Some(xid) = record("xid").filter(|_| !HAS_TOLD_XID.swap(true, Ordering::Relaxed)) else { return TIMEOUT };
        *event = [0, XID_EVENT, xid.into()]
    }
}
