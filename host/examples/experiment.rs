//! Runs single pointer chases, with and without L1. It needs a GPU; a `Model` is a backend too.

use warpscope::analysis::median;
use warpscope::experiment::{Backend, Experiment, Load};
use warpscope::gpu::{Chaser, Gpu};
use warpscope::units::KIB;

fn main() -> anyhow::Result<()> {
    let mut backend = Chaser::new(&Gpu::open(0)?)?;
    for load in [Load::Ca, Load::Cg] {
        let sample = backend.run(Experiment { load, footprint: 16 * KIB, ..Experiment::default() })?;
        println!("{load:?} on SM {}: {:.1} cycles a load", sample.sm, median(&sample.cycles));
    }
    Ok(())
}
