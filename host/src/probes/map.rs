//! The default command: a little of everything.

use super::{Progress, SILENT, chase, constant, transform};
use crate::Result;
use crate::analysis::Center;
use crate::experiment::Experiment;
use crate::gpu::{Chaser, Gpu};
use crate::report::Run;
use crate::units::{KIB, MIB};

/// Runs a latency sweep, the constant sweep and the transform.
pub fn map(gpu: &Gpu, center: Center, run: &mut Run, progress: Progress) -> Result<()> {
    let mut chaser = Chaser::new(gpu)?;
    progress(0, 3, "latency");
    let at = |footprint| Experiment { footprint, loads: 4096, ..Experiment::default() };
    let sweep: Vec<_> = chase::geometric(16 * KIB, 256 * MIB, 1, 128)?.into_iter().map(at).collect();
    let points = chase::measure(&mut chaser, &sweep, SILENT)?;
    run.add_series("latency", chase::curve("Global memory: latency by footprint", &points, center));

    progress(1, 3, "constant");
    let sweep: Vec<_> = chase::geometric(KIB, 64 * KIB, 1, 256)?
        .into_iter()
        .map(|size| constant::experiment(size, 256, 3))
        .collect();
    let points = chase::measure(&mut chaser, &sweep, SILENT)?;
    run.add_series(
        "constant.latency",
        chase::curve("Constant memory: latency by footprint", &points, center),
    );

    progress(2, 3, "transform");
    transform::on_gpu(gpu, &transform::Request { center, ..transform::Request::default() }, run)
}
