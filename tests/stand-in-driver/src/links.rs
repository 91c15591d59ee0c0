//! Which GPU holds what, and the copies and loads that cross a link.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use kernels_gpu::bandwidth::{EXCHANGE, ExchangeParams, WALK, WalkParams, Walked, pattern};
use kernels_gpu::harness::Span;

use super::kernels::at;
use super::{clock, is, numbers};

/// The number that stands for the host among those of the GPUs.
pub const HOST: u32 = 9;

thread_local! {
    /// The GPU whose context is current.
    pub static CURRENT: Cell<u32> = const { Cell::new(0) };
}

/// Whose memory starts at each address.
pub static OWNERS: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

fn owner(address: u64) -> u32 {
    OWNERS.lock().unwrap().get(&address).copied().unwrap_or(HOST)
}

/// Whether the kernels that only links use work.
pub fn are_on() -> bool {
    std::env::var_os("STAND_IN_LINKS").is_some()
}

/// The GB/s of a copy. A `telling` rate has four digits: 1, the mover, the source and the target.
pub fn rate(source: u64, target: u64) -> f64 {
    if is("STAND_IN_LINKS", "telling") {
        (1000 + 100 * CURRENT.get() + 10 * owner(source) + owner(target)).into()
    } else {
        numbers("STAND_IN_LINKS", "50").first().map_or(50.0, |&rate| rate.into())
    }
}

/// Runs the kernel of this name, if it is one of these and `STAND_IN_LINKS` is set. Says whether it did.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, threads: u32, params: *const c_void) -> bool {
    if !are_on() {
        return false;
    }
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        if name == EXCHANGE.name {
            let (ExchangeParams { there, back }, quads) = (*params.cast(), threads / 2);
            for [source, target] in [there, back] {
                at(target, 0).copy_from(at(source, 0), quads as usize);
            }
            clock::work(16.0 * f64::from(quads) / rate(there[0].get(), there[1].get()) / 1e3);
        } else if name == WALK.name {
            let WalkParams { source, walked, count, salt, lead_in, steps } = *params.cast();
            let step =
                |index, step| pattern::next_index((*at(source, index)).x, salt.wrapping_add(step), count);
            // The nanoseconds of a load are the KiB of the buffer. A `telling` one adds who loaded from whom.
            let who = 1000 * CURRENT.get() + 100 * owner(source.get());
            let each = count / 64 + if is("STAND_IN_LINKS", "telling") { who } else { 0 };
            let span = Span { start: 0, nanoseconds: (each * steps).into(), cycles: 1, sm: 0 };
            *at(walked, 0) = Walked { span, end: (0..lead_in + steps).fold(0, step).into() };
        }
    }
    [EXCHANGE.name, WALK.name].contains(&name)
}
