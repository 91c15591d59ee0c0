//! `warpscope transform`.

use warpscope::Result;
use warpscope::gpu::Variant;
use warpscope::probes::transform::{self, Request};
use warpscope::report::{Device, Report, Run};

use super::device::DeviceChoice;
use super::{Common, count};

#[derive(clap::Args)]
pub struct Args {
    /// How many random vertices, such as 1000, 16Mi or 0.5Mi
    #[arg(long, value_name = "N", default_value = "1Mi", value_parser = count::<u64>)]
    vertices: u64,
    /// Chooses the matrix and the vertices
    #[arg(long, value_name = "N", default_value_t = Request::default().seed)]
    seed: u64,
    /// The kernel
    #[arg(long, default_value = "fused")]
    variant: Variant,
    /// Blocks in the grid [default: chosen to suit]
    #[arg(long, value_name = "N", value_parser = count::<u32>)]
    blocks: Option<u32>,
    /// Threads in a block [default: chosen to suit]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// Samples of each time
    #[arg(long, value_name = "N", default_value_t = Request::default().samples)]
    samples: u32,
}

impl Args {
    pub fn run(&self, common: &Common) -> Result<Report> {
        let Self { vertices, seed, variant, blocks, threads, samples } = *self;
        let request = Request { vertices, seed, variant, blocks, threads, samples, center: common.center() };
        request.validate()?;
        if common.device != Some(DeviceChoice::Cpu) {
            return common.on_gpus(|gpu, run| transform::on_gpu(gpu, &request, run));
        }
        let name = format!("CPU ({} threads)", rayon::current_num_threads());
        let mut run = Run::new(Device { name, ..Device::default() });
        transform::on_cpu(&request, &mut run)?;
        Ok(Report::new(vec![run]))
    }
}
