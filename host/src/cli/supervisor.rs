//! Measures on a thread of its own, so that a run ends in a report even if that thread never returns.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use warpscope::probes::Progress;
use warpscope::report::Report;
use warpscope::{Error, Interrupt, Result};

use super::progress::Display;
use super::{Common, signals};

/// How often the time and the interrupt are looked at.
const POLL: Duration = Duration::from_millis(20);
/// How long a command gets to stop by itself after a signal, if it has measured nothing. What comes before
/// measuring, such as reading a large file, has no points to stop at, and no results to lose either.
const IDLE_GRACE: Duration = Duration::from_millis(400);
/// The same in any other case. No launch takes a second, so a thread that takes this long is stuck.
const GRACE: Duration = Duration::from_secs(3);
/// What a main thread gets.
const STACK_BYTES: usize = 8 << 20;

static HAS_ABANDONED: AtomicBool = AtomicBool::new(false);

/// Whether the measuring thread is stuck, so that the process must not wait for the driver as it exits.
pub fn has_abandoned() -> bool {
    HAS_ABANDONED.load(Ordering::Relaxed)
}

/// Runs `measure` until it returns, or until a signal or `--timeout` has stopped it.
pub fn run(
    common: &Common,
    measure: impl FnOnce(Progress) -> Result<Report> + Send + 'static,
) -> Result<Report> {
    let (start, interrupt, display) = (Instant::now(), Interrupt::new(), Display::new(common));
    signals::handle(interrupt.clone());
    let (sender, receiver) = mpsc::channel();
    let work = {
        let (interrupt, display) = (interrupt.clone(), display.clone());
        move || {
            _ = sender.send(interrupt.watch(|| measure(&|done, steps, next| display.show(done, steps, next))))
        }
    };
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    let worker = worker.map_err(|error| Error::Input(format!("cannot start a thread: {error}")))?;

    // When it was told to stop, and the reason if that was the time.
    let (mut stopped, mut timeout) = (None, None);
    let outcome = loop {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => break Some(outcome),
            Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(worker.join().unwrap_err()),
            Err(RecvTimeoutError::Timeout) => (),
        }
        if let Some(limit) =
            common.timeout.filter(|&limit| start.elapsed() > limit && !interrupt.is_triggered())
        {
            timeout = Some(format!("the time limit of {limit:?} passed {}", display.step()));
            interrupt.trigger();
        }
        let grace = if timeout.is_some() || display.has_results() { GRACE } else { IDLE_GRACE };
        if interrupt.is_triggered() && stopped.get_or_insert_with(Instant::now).elapsed() > grace {
            break None;
        }
    };
    display.clear();
    HAS_ABANDONED.store(outcome.is_none(), Ordering::Relaxed);
    let (mut report, reason) = match (outcome, timeout) {
        (None, None) if !display.has_results() => return Err(Error::Interrupted),
        (None, timeout) => {
            let cause = timeout.unwrap_or_else(|| format!("a signal came {}", display.step()));
            let stuck = match Interrupt::driver_call() {
                Some(call) => format!("the driver's {call} did not return"),
                None => "the run did not stop".into(),
            };
            (interrupt.report_so_far(), format!("{cause}, and {stuck}"))
        }
        (Some(Err(Error::Interrupted)), Some(reason)) => (interrupt.report_so_far(), reason),
        (Some(Ok(report)), Some(reason)) if report.runs.iter().any(|run| run.partial) => (report, reason),
        (Some(outcome), _) => return outcome,
    };
    interrupt.record_timeout(&mut report, &reason);
    Ok(report)
}
