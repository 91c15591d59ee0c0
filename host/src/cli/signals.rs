//! Ctrl-C and SIGTERM end the measuring, so that what there is can be saved.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use warpscope::Interrupt;

/// How often the signals are looked for. A handler itself may do next to nothing.
const POLL: Duration = Duration::from_millis(10);
/// A signal within this time of the first is the same request: `timeout` sends two at once.
const SAME_REQUEST: Duration = Duration::from_secs(1);

/// When the first signal came, and its exit code.
static FIRST: OnceLock<(Instant, u8)> = OnceLock::new();

/// Makes the signals trigger `interrupt` from now on. A second request ends the process at once.
pub fn handle(interrupt: Interrupt) {
    let pending = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        // A shell gives this code to a command that the signal ended.
        _ = signal_hook::flag::register_usize(signal, pending.clone(), 128 + signal as usize);
    }
    thread::spawn(move || {
        loop {
            thread::sleep(POLL);
            if let code @ 1.. = pending.swap(0, Ordering::Relaxed) as u8 {
                if FIRST.get_or_init(|| (Instant::now(), code)).0.elapsed() >= SAME_REQUEST {
                    exit_at_once(code);
                }
                interrupt.trigger();
            }
        }
    });
}

/// The exit code for the signal that has come, if one has.
pub fn exit_code() -> Option<u8> {
    FIRST.get().map(|&(_, code)| code)
}

/// Exits without the driver's own clean-up, which may wait for a call that never returns.
pub fn exit_at_once(code: u8) -> ! {
    signal_hook::low_level::exit(code.into())
}
