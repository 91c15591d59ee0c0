//! What standard error shows while a command measures.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use log::LevelFilter;

use super::Common;

/// A progress bar or a log. Clones are one display.
#[derive(Clone)]
pub struct Display {
    bar: ProgressBar,
    has_results: Arc<AtomicBool>,
}

impl Display {
    /// Starts it. A process has only one.
    pub fn new(common: &Common) -> Self {
        let level = if common.verbose { LevelFilter::Info } else { LevelFilter::Off };
        env_logger::Builder::new()
            .filter_level(level)
            .format(|out, record| writeln!(out, "{}", record.args()))
            .init();
        // indicatif draws only on a terminal.
        let bar = if common.quiet || common.verbose { ProgressBar::hidden() } else { ProgressBar::new(0) };
        bar.set_style(
            ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}").expect("the template is valid"),
        );
        Self { bar, has_results: Arc::default() }
    }

    /// Shows that `done` of the `steps` are done.
    pub fn show(&self, done: usize, steps: usize, next: &str) {
        log::info!("[{}/{steps}] {next}", steps.min(done + 1));
        self.has_results.fetch_or(done > 0, Ordering::Relaxed);
        self.bar.set_length(steps as u64);
        self.bar.set_position(done as u64);
        self.bar.set_message(next.to_owned());
    }

    /// Whether a step has been done, so that there is something to save.
    pub fn has_results(&self) -> bool {
        self.has_results.load(Ordering::Relaxed)
    }

    /// Where the run is, such as "in the step `l2`".
    pub fn step(&self) -> String {
        match self.bar.message() {
            step if step.is_empty() => "before the first step".into(),
            step => format!("in the step `{step}`"),
        }
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
