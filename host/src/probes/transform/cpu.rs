//! The transform's speed on the CPU.

use glam::Vec4;
use rayon::prelude::*;

use super::{Request, Times, agree, record, wall_time};
use crate::Result;
use crate::error::require;
use crate::gpu::Variant;
use crate::report::Run;
use crate::transform::{BYTES_PER_VERTEX, Workload, cpu};
use crate::units::Bytes;

/// Times the transform on rayon's threads, beside a copy on the same threads, and checks it.
pub fn on_cpu(request: &Request, run: &mut Run) -> Result<()> {
    request.validate()?;
    require!(
        request.blocks.is_none() && request.threads.is_none() && request.variant == Variant::Fused,
        "blocks, threads and the variant describe a GPU's launch. On the CPU, RAYON_NUM_THREADS sets the threads"
    );
    let (needed, spare) = (request.vertices.saturating_mul(BYTES_PER_VERTEX as u64), spare_memory());
    require!(
        needed <= spare,
        "these vertices need {} of memory, and {} is available",
        Bytes(needed),
        Bytes(spare)
    );

    let workload = Workload::new(request.vertices as usize, request.seed);
    let (mut input, mut output) = (vec![Vec4::ZERO; workload.count], vec![Vec4::NAN; workload.count]);
    workload.fill(0, &mut input);
    let share = workload.count.div_ceil(rayon::current_num_threads());
    let (mut times, mut found) = (Times::default(), None);
    for _ in request.rounds() {
        times.copy.push(wall_time(|| {
            output
                .par_chunks_mut(share)
                .zip(input.par_chunks(share))
                .for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        })?);
        times.transform.push(wall_time(|| {
            found = cpu::transform(workload.matrix, &input, &mut output);
            Ok(())
        })?);
    }
    times.answer.clone_from(&times.transform);
    run.add_setting("vertices", request.vertices);
    run.add_setting("seed", request.seed);
    record(run, request, &times, workload.check(0, &output).and_then(|expected| agree(found, expected)))
}

/// The host's available memory, within the limit of this process's container.
fn spare_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return isize::MAX as u64 };
    system.refresh_memory();
    system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
}
