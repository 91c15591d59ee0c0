//! Transforms f64 vertices in host memory on the CPU, and then on every GPU.

use warpscope::glam::{DMat4, DVec3, DVec4};
use warpscope::gpu::{self, Gpu, Pipeline};
use warpscope::transform::{Operands, cpu};

fn main() -> anyhow::Result<()> {
    let matrix = DMat4::from_translation(DVec3::new(-750_000.0, 0.0, 0.0));
    let mut points: Vec<DVec4> = (0..1_000_000).map(|x| DVec4::new(x.into(), 0.0, 0.0, 1.0)).collect();
    println!("CPU: {:?}", cpu::transform(matrix, Operands::MinimumOnly(&points[..]))?);

    let gpus: Vec<Gpu> =
        gpu::devices()?.iter().map(|info| Gpu::open(info.index)).collect::<Result<_, _>>()?;
    let mut pipeline = Pipeline::new(&gpus)?;
    println!("GPUs: {:?}", pipeline.run(matrix, Operands::InPlace(&mut points[..]))?);
    println!("the first product is {}", points[0]);
    Ok(())
}
