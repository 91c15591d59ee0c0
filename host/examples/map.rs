//! Maps L1 and L2 of the first GPU, or with the argument `model`, of a simulated one.

use warpscope::gpu::{Chaser, Gpu};
use warpscope::model::{Model, Spec};
use warpscope::probes::map::map;
use warpscope::probes::{SILENT, Scope};
use warpscope::report::Run;

fn main() -> anyhow::Result<()> {
    let (mut run, groups) = (Run::default(), ["l1", "l2"]);
    if std::env::args().any(|arg| arg == "model") {
        let mut model = Model::new(Spec::built_in())?;
        run.device = model.device();
        map(&mut Scope::new(&mut model, None, &mut run), &groups, SILENT)?;
    } else {
        let gpu = Gpu::open(0)?;
        run.device = (&gpu).into();
        map(&mut Scope::new(&mut Chaser::new(&gpu)?, Some(&gpu), &mut run), &groups, SILENT)?;
    }
    println!("{} (simulated: {})", run.device.name, run.device.simulated);
    for id in ["l1.size", "l1.latency", "l2.size", "l2.latency"] {
        println!("{id}: {:?}", run.value(id));
    }
    Ok(())
}
