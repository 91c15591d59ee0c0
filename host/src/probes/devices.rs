//! What does the driver say about a GPU, and about our kernels on it?

use kernels_gpu::transform::TRANSFORM;

use crate::catalogue;
use crate::experiment::name;
use crate::gpu::{Gpu, Info};
use crate::report::{Answer, Device, Report, Run, Series, Unit};
use crate::{Error, Result};

impl From<&Gpu> for Device {
    fn from(gpu: &Gpu) -> Self {
        Self { ptx: Some(name(gpu.ptx())), ..gpu.info().into() }
    }
}

impl From<&Info> for Device {
    fn from(info: &Info) -> Self {
        Self {
            name: info.name.clone(),
            simulated: false,
            index: Some(info.index),
            uuid: Some(info.uuid.clone()),
            pci_address: Some(info.pci_address.clone()),
            vbios: info.vbios().ok(),
            driver_version: info.driver_version().ok(),
            compute_capability: Some(format!("{}.{}", info.capability.0, info.capability.1)),
            cuda_version: Some(info.cuda_version.clone()),
            ptx: None,
            environment: info.environment.iter().map(ToString::to_string).collect(),
        }
    }
}

/// Records the GPU's attributes and each kernel's resources.
pub fn describe(gpu: &Gpu, run: &mut Run) -> Result<()> {
    let info = gpu.info();
    for (id, value) in [
        (catalogue::device::CLOCK, info.clock_mhz),
        (catalogue::device::MEMORY, info.memory as f64),
        (catalogue::device::SMS, info.sms.into()),
        (catalogue::device::WARP_SIZE, info.warp_size.into()),
        (catalogue::device::BLOCK_THREADS, info.block_threads.into()),
        (catalogue::device::BLOCK_REGISTERS, info.block_registers.into()),
        (catalogue::device::BLOCK_SHARED, info.block_shared.into()),
        (catalogue::device::BLOCK_SHARED_OPT_IN, info.block_shared_limit.into()),
        (catalogue::device::SM_SHARED, info.sm_shared.into()),
        (catalogue::device::CONSTANT_MEMORY, info.constant.into()),
        (catalogue::device::L2, info.l2 as f64),
        (catalogue::device::WORKERS, gpu.resources(TRANSFORM.name)?.suggested.workers() as f64),
    ] {
        run.record(id, Answer::queried(value));
    }

    let row = |name| {
        let used = gpu.resources(name)?;
        let shape = used.suggested;
        Ok([
            used.shared,
            used.constant,
            used.local,
            used.registers,
            used.max_threads,
            shape.blocks,
            shape.threads,
        ]
        .map(f64::from))
    };
    // A driver can be too old for some of the kernels that its GPU could run.
    let is_supported = |name: &&str| !matches!(gpu.resources(name), Err(Error::Unsupported(_)));
    let all = Vec::from_iter(gpu.ptx().kernels());
    let names = gpu.compiling_ahead(&all, || Vec::from_iter(all.iter().copied().filter(is_supported)));
    let rows = names.iter().copied().map(row).collect::<Result<Vec<_>>>()?;
    let columns = [
        ("shared", Unit::Bytes),
        ("constant", Unit::Bytes),
        ("local", Unit::Bytes),
        ("registers", Unit::None),
        ("threads", Unit::None),
        ("grid", Unit::None),
        ("block", Unit::None),
    ];
    let title = "Kernels: resources, most threads a block, and the suggested grid and block";
    run.add_series("kernels", Series::new(title, columns, rows).labelled("kernel", names));
    Ok(())
}

/// Adds up the workers of the GPUs that [`describe`] recorded.
pub fn add_totals(report: &mut Report) {
    let workers = report.runs.iter().filter_map(|run| run.value(catalogue::device::WORKERS)).sum();
    report.totals.extend([Answer::queried(workers).named(catalogue::device::ALL_WORKERS)]);
}
