//! The calls of NVML.

use std::ffi::{CStr, c_char};

use super::{UNKNOWN_ERROR, fails, is, numbers};

const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
/// The handle of a MIG slice. Those of whole cards are their indices.
const SLICE: u64 = 100;

fn is_divided() -> bool {
    is("STAND_IN_KIND", "slice") || is("STAND_IN_KIND", "unnamed-slice")
}

// GPU 0 is too hot, and GPU 1 at its power cap. A divided card's other slices have clients of MPS, and copy.
calls! {
    nvmlInit_v2 | nvmlShutdown: () {}
    nvmlDeviceGetHandleByPciBusId_v2: (address: *const c_char, device: *mut u64) {
        *device = CStr::from_ptr(address).to_str().unwrap().split(':').nth(1).unwrap().parse().unwrap()
    }
    nvmlDeviceGetHandleByUUID: (uuid: *const c_char, device: *mut u64) {
        if !(is_divided() && CStr::from_ptr(uuid).to_bytes().starts_with(b"MIG-a")) { return NOT_FOUND }
        *device = SLICE
    }
    nvmlDeviceGetMigMode: (_device: u64, current: *mut u32) { *current = is_divided().into() }
    nvmlSystemGetConfComputeSettings: (settings: *mut [u32; 5]) { (*settings)[2] = is("STAND_IN_KIND", "confidential").into() }
    nvmlDeviceGetClockInfo: (_device: u64, _clock: u32, mhz: *mut u32) { *mhz = numbers("STAND_IN_MEMORY_CLOCK", "1000")[0] }
    nvmlDeviceGetPcieThroughput: (device: u64, _way: u32, kilobytes: *mut u32) {
        if device == SLICE { return NOT_SUPPORTED }
        *kilobytes = if is_divided() || is("STAND_IN_COPIER", "small") { 20_000_000 } else { 500 }
    }
    nvmlDeviceGetMPSComputeRunningProcesses_v3: (device: u64, count: *mut u32, processes: *mut [u64; 3]) {
        let on_other_slices = if is_divided() && device != SLICE { 3 } else { 0 };
        let room = count.replace(numbers("STAND_IN_MPS", "0")[0] + on_other_slices);
        if room < *count { return INSUFFICIENT_SIZE }
        (0..*count).for_each(|process| *processes.add(process as usize) = [process.into(), 0, 0])
    }
    nvmlDeviceGetCurrentClocksThrottleReasons: (device: u64, reasons: *mut u64) {
        *reasons = numbers("STAND_IN_THROTTLE", ["65", "4"].get(device as usize).unwrap_or(&"0"))[0].into()
    }
    nvmlSystemGetDriverVersion: (text: *mut [u8; 7]) { *text = *b"580.01\0" }
    nvmlDeviceGetVbiosVersion: (_device: u64, text: *mut [u8; 6]) { *text = *b"96.00\0" }
    nvmlDeviceGetCurrPcieLinkGeneration: (_device: u64, generation: *mut u32) { *generation = numbers("STAND_IN_PCIE", "5,16")[0] }
    nvmlDeviceGetCurrPcieLinkWidth: (_device: u64, width: *mut u32) { *width = numbers("STAND_IN_PCIE", "5,16")[1] }
}
