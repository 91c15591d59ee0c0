//! Ends one run early, from a signal handler or another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::journal::Journal;
use crate::report::Report;
use crate::{Error, Result};

scoped_tls::scoped_thread_local! {
    /// The interrupt that watches what this thread is doing.
    static WATCHING: Interrupt
}

/// Cancels the work that it [watches](Self::watch), and nothing else in the process. Clones are one
/// interrupt.
///
/// ```
/// use warpscope::measure::{DeviceChoice, Sampling, Target};
/// use warpscope::probes::SILENT;
/// use warpscope::{Error, Interrupt};
///
/// let model = Target::new(DeviceChoice::Model(None));
/// let map = || model.map(&["shared"], Sampling::default(), SILENT);
/// let interrupt = Interrupt::new();
/// interrupt.trigger(); // Usually from another thread, while the map runs.
/// assert!(matches!(interrupt.watch(map), Err(Error::Interrupted)));
/// assert!(map().is_ok());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    triggered: Arc<AtomicBool>,
    journal: Arc<Mutex<Journal>>,
}

impl Interrupt {
    /// An interrupt that has not been triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `work`. Once this is triggered, the launches and simulations that `work` asks for on this
    /// thread fail with [`Error::Interrupted`]. Of nested calls, the innermost counts.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        WATCHING.set(self, work)
    }

    /// Stops the work that it watches, now or later. A new run takes a new interrupt.
    pub fn trigger(&self) {
        self.triggered.store(true, Ordering::Relaxed);
    }

    /// Whether [`trigger`](Self::trigger) has been called.
    pub fn is_triggered(&self) -> bool {
        self.triggered.load(Ordering::Relaxed)
    }

    /// What the watched [`measure`](crate::measure) call had at the end of its last probe, as partial runs.
    /// A call into the driver cannot be interrupted, so this is all that there is if one never returns.
    pub fn report_so_far(&self) -> Report {
        self.journal().report()
    }

    /// Gives the failed fact `device.timeout` to the runs of the devices that it was measuring last.
    pub fn record_timeout(&self, report: &mut Report, reason: &str) {
        self.journal().record_timeout(report, reason);
    }

    /// The function of the driver that was called last in this process, if that call has not returned.
    pub fn driver_call() -> Option<&'static str> {
        libcuda::call_in_progress()
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Writes in the journal of the interrupt that watches this thread, if one does.
pub(crate) fn in_journal(write: impl FnOnce(&mut Journal)) {
    if WATCHING.is_set() {
        WATCHING.with(|interrupt| write(&mut interrupt.journal()));
    }
}

/// Whether the work on this thread has been told to stop.
pub(crate) fn is_interrupted() -> bool {
    WATCHING.is_set() && WATCHING.with(Interrupt::is_triggered)
}

pub(crate) fn check() -> Result<()> {
    if is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
}

/// Wraps `work` for another thread, so that what stops this thread stops that one too.
pub(crate) fn inherited<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let interrupt = if WATCHING.is_set() { WATCHING.with(Interrupt::clone) } else { Interrupt::new() };
    move || interrupt.watch(work)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn only_a_thread_that_inherits_the_interrupt_is_stopped() {
        let interrupt = Interrupt::new();
        interrupt.trigger();
        let (heir, stranger) =
            interrupt.watch(|| (thread::spawn(inherited(is_interrupted)), thread::spawn(is_interrupted)));
        assert_eq!([heir.join().unwrap(), stranger.join().unwrap(), is_interrupted()], [true, false, false]);
    }
}
