//! `warpscope health`.

use std::time::Duration;

use warpscope::Result;
use warpscope::probes::Progress;
use warpscope::probes::health::Request;
use warpscope::report::Report;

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
        common.target().health(request, progress)
    }
}
