//! The time that events see, which only kernels and queued copies advance.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{UNKNOWN_ERROR, fails, is, links, numbers};

/// For each GPU, the microseconds so far. GPUs that work side by side do not slow each other.
static NOW: Mutex<BTreeMap<u32, f64>> = Mutex::new(BTreeMap::new());
/// How many pieces of timed work there have been.
static PIECES: AtomicU32 = AtomicU32::new(0);

/// Moves the current GPU's time on, and returns it.
fn advance(microseconds: f64) -> f64 {
    *NOW.lock()
        .unwrap()
        .entry(links::CURRENT.get())
        .and_modify(|now| *now += microseconds)
        .or_insert(microseconds)
}

/// Lets the microseconds of some timed work pass, and those of any burst that falls into it.
pub fn work(microseconds: f64) {
    let count = PIECES.fetch_add(1, Ordering::Relaxed) + 1;
    let is_hit = numbers("STAND_IN_BURSTS", "").pop().is_some_and(|every| count.is_multiple_of(every));
    advance(microseconds * if is_hit { 3.0 } else { 1.0 });
}

/// Whether the driver's own work still holds the copy engine, which it does for so many copies.
fn is_clearing() -> bool {
    static COPIES: AtomicU32 = AtomicU32::new(0);
    is("STAND_IN_COPIER", "driver") && COPIES.fetch_add(1, Ordering::Relaxed) < 20
}

calls! {
    cuEventCreate: (event: *mut *mut f64) { *event = Box::into_raw(Box::new(0.0)) }
    cuEventRecord: (event: *mut f64) { *event = advance(0.0) }
    cuEventElapsedTime: (milliseconds: *mut f32, start: *const f64, stop: *const f64) {
        *milliseconds = ((*stop - *start) / 1e3) as f32
    }
    cuMemcpyDtoDAsync_v2 | cuMemcpyAsync: (to: *mut u8, from: *const u8, bytes: usize) {
        ptr::copy(from, to, bytes);
        work(bytes as f64 / links::rate(from as u64, to as u64) / 1e3)
    }
    cuMemcpyHtoDAsync_v2 | cuMemcpyDtoHAsync_v2: (to: *mut u8, from: *const u8, bytes: usize) {
        ptr::copy(from, to, bytes);
        let waits = is("STAND_IN_COPIER", "large") || is("STAND_IN_COPIER", "outward") || is_clearing();
        advance(if waits { 700.0 } else { 10.0 });
    }
}
