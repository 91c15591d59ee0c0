//! A probe of one's own, on the kernel in kernels-gpu/src/relay.rs. It needs a GPU.

use warpscope::gpu::{Chaser, Gpu};
use warpscope::probes::Scope;
use warpscope::report::{Fact, Report, Run, Unit, terminal};

/// How long does it take to hand a value to another thread, through shared memory and a barrier?
fn probe(scope: &mut Scope) -> warpscope::Result<()> {
    const ROUNDS: u16 = 4096;
    for threads in [32, 256, 1024] {
        // The difference between two runs leaves out the timer and the start.
        let once = scope.gpu()?.time_relay(threads, ROUNDS)? as f64;
        let twice = scope.gpu()?.time_relay(threads, 2 * ROUNDS)? as f64;
        let fact = Fact::measured((twice - once) / f64::from(ROUNDS), Unit::Cycles);
        scope.run.add_fact(format!("relay.round_of_{threads}"), fact);
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let gpu = Gpu::open(0)?;
    let mut run = Run::new((&gpu).into());
    probe(&mut Scope::new(&mut Chaser::new(&gpu)?, Some(&gpu), &mut run))?;
    Ok(terminal::write(&Report::new(vec![run]), std::io::stdout())?)
}
