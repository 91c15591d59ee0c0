//! A copy of the results so far, for when the thread that has them is stuck inside the driver.

use crate::catalogue::device;
use crate::report::{Device, Fact, Report, Run};

/// A series of more rows than this is a trace, which there may be no memory to keep twice.
const MOST_ROWS: usize = 1 << 16;

#[derive(Debug, Default)]
pub struct Journal {
    runs: Vec<Run>,
    /// The indices of the devices that are being measured.
    current: Vec<Option<u32>>,
    /// Where devices are measured side by side, those that are at work. They count in place of `current`.
    busy: Vec<Option<u32>>,
}

impl Journal {
    /// Lists the devices that are to be measured.
    pub fn expect(&mut self, devices: impl Iterator<Item = Device>) {
        self.runs = devices.map(|device| Run { partial: true, ..Run::new(device) }).collect();
    }

    /// Notes that these runs' devices are being measured, and keeps what they have.
    pub fn save(&mut self, runs: &mut [Run], is_finished: bool) {
        self.current = runs.iter().map(|run| run.device.index).collect();
        for run in runs {
            // Set aside, so that the clone leaves them out.
            let all = std::mem::take(&mut run.series);
            let series = all.iter().filter(|(_, series)| series.rows() <= MOST_ROWS);
            let series = series.map(|(id, series)| (id.clone(), series.clone())).collect();
            let copy = Run { series, partial: run.partial || !is_finished, ..run.clone() };
            run.series = all;
            match self.runs.iter_mut().find(|kept| kept.device.index == copy.device.index) {
                Some(kept) => *kept = copy,
                None => self.runs.push(copy),
            }
        }
    }

    /// Notes that a thread has begun or ended some work on the device with this index.
    pub fn set_busy(&mut self, index: u32, is_busy: bool) {
        self.busy.retain(|&other| other != Some(index));
        self.busy.extend(is_busy.then_some(Some(index)));
    }

    pub fn report(&self) -> Report {
        let nameless = || Run { partial: true, ..Run::new(Device::unknown()) };
        Report::new(if self.runs.is_empty() { vec![nameless()] } else { self.runs.clone() })
    }

    /// Fails the runs of the devices that were being measured. The others are not to blame.
    pub fn record_timeout(&self, report: &mut Report, reason: &str) {
        let current = if self.busy.is_empty() { &self.current } else { &self.busy };
        let is_current = |run: &&mut Run| current.is_empty() || current.contains(&run.device.index);
        for run in report.runs.iter_mut().filter(is_current) {
            run.partial = true;
            run.record(device::TIMEOUT, Fact::failed(reason));
        }
    }
}
