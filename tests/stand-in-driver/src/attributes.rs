//! What the stand-in says of its GPUs.

use super::{is, numbers, sms};

/// The GPUs' name, which ends in a zero.
pub fn name() -> &'static str {
    if is("STAND_IN_KIND", "slice") { "Stand-in MIG 1g.5gb\0" } else { "Stand-in\0" }
}

/// The value of the `CUdevice_attribute` with this number, if a driver of this version has it.
pub fn of(number: u32, device: u32) -> Option<u32> {
    Some(match number {
        1 => 1024,
        8 | 9 | 81 | 97 => 48 << 10,
        10 => 32,
        13 => 1000 * numbers("STAND_IN_PEAK", "1000")[0],
        33 => device,
        36 => 1_000_000,
        16 => sms().len() as u32,
        18 => is("STAND_IN_KIND", "integrated").into(),
        37 => 256,
        38 => 1 << 18,
        39 => 2048,
        75 => numbers("STAND_IN_CAPABILITY", "8")[0],
        102 => is("STAND_IN_MAPS", "1").into(),
        133 if numbers("STAND_IN_VERSION", "13000")[0] < 12_030 => return None,
        133 => numbers("STAND_IN_MPS", "0")[0].min(1),
        _ => 0,
    })
}
