//! `warpscope constant`.

use warpscope::Result;
use warpscope::experiment::Experiment;
use warpscope::probes::constant::{Preset, Sweep};
use warpscope::probes::{Progress, chase};
use warpscope::report::Report;
use warpscope::units::Bytes;

use super::Common;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Cycles a read against footprint, by a dependent chase through a 64 KiB constant array
    Latency(Latency),
}

#[derive(clap::Args)]
pub struct Latency {
    /// The stride and range, where no option below gives them
    #[arg(long, default_value = "full")]
    preset: Preset,
    /// The distance between reads
    #[arg(long, value_name = "SIZE")]
    stride: Option<Bytes>,
    /// The first footprint
    #[arg(long, value_name = "SIZE")]
    from: Option<Bytes>,
    /// The last footprint
    #[arg(long, value_name = "SIZE")]
    to: Option<Bytes>,
    /// The distance between footprints [default: the stride]
    #[arg(long, value_name = "SIZE")]
    step: Option<Bytes>,
    /// Samples at each footprint
    #[arg(long, value_name = "N", default_value_t = 5)]
    samples: u32,
    /// The id of the SM to run on [default: the lowest]
    #[arg(long, value_name = "ID")]
    sm: Option<u32>,
}

impl Command {
    pub fn run(&self, common: &Common, progress: Progress) -> Result<Report> {
        match self {
            Self::Latency(latency) => latency.run(common, progress),
        }
    }
}

impl Latency {
    fn run(&self, common: &Common, progress: Progress) -> Result<Report> {
        let preset = Sweep::from(self.preset);
        let or = |given: Option<Bytes>, default| given.map_or(default, |Bytes(bytes)| bytes);
        let stride = or(self.stride, preset.stride);
        let sweep = Sweep {
            stride,
            from: or(self.from, preset.from),
            to: or(self.to, preset.to),
            step: or(self.step, stride),
        };
        let on_sm = |experiment| Experiment { sm: self.sm, ..experiment };
        let experiments: Vec<_> = sweep.experiments(self.samples)?.into_iter().map(on_sm).collect();
        chase::check(&experiments)?;
        common.on_backends(|backend, run| {
            let points = chase::measure(backend, &experiments, progress)?;
            run.add_setting("stride", stride);
            chase::record_conditions(run, "constant", &points[0]);
            run.add_series(
                "constant.latency",
                chase::curve("Constant memory: latency by footprint", &points, common.center()),
            );
            Ok(())
        })
    }
}
