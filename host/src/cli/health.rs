//! `warpscope health`.

use std::time::Duration;

use warpscope::gpu::Info;
use warpscope::probes::Progress;
use warpscope::probes::health::Request;
use warpscope::report::{Report, Warning};
use warpscope::{Error, Result};

use super::{Common, duration};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the arithmetic units and DRAM loaded and checked for this long, such as 60s or 2h [default: 1s]
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    load: Option<Duration>,
}

impl Args {
    pub fn run(&self, common: &Common, progress: Progress) -> Result<Report> {
        let mut request = Request::default();
        request.load = self.load.unwrap_or(request.load);
        if let Some((load, limit)) = self.load.zip(common.timeout).filter(|(load, limit)| load >= limit) {
            return Err(Error::Input(format!(
                "a load of {load:?} cannot end within a --timeout of {limit:?}"
            )));
        }
        let gpus = if common.device.is_none() { Info::count()? } else { 1 };
        let mut report = common.target().health(request, progress)?;
        // A pass is easily taken for the whole machine's.
        report.runs[0].warnings.extend((gpus > 1).then(|| Warning {
            message: format!("Only the first of this machine's {gpus} GPUs was tested."),
            remedy: "Give --device all to test them all.".into(),
        }));
        Ok(report)
    }
}
