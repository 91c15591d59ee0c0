//! What the driver says about each GPU.

use cust::device::{Device, DeviceAttribute};
use uuid::Uuid;

use super::driver::{Driver, During};
use super::{Environment, calls};
use crate::error::require;
use crate::{Error, Result};

/// Values of `CUdevice_attribute` that cust lacks.
const SHARED_PER_BLOCK_OPT_IN: i32 = 97;
const MPS_ENABLED: i32 = 133;

/// A GPU's attributes. Sizes are in bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// Its place among the GPUs that CUDA shows.
    pub index: u32,
    /// Its model.
    pub name: String,
    /// Its UUID. That of a MIG instance starts with `GPU-` too.
    pub uuid: String,
    /// The newest CUDA version that the driver supports.
    pub cuda_version: String,
    /// Its compute capability, major and minor.
    pub capability: (u32, u32),
    /// The SMs' rated clock. Some cards boost beyond it.
    pub clock_mhz: f64,
    /// Global memory.
    pub memory: u64,
    /// The number of SMs.
    pub sms: u32,
    /// Threads in a warp.
    pub warp_size: u32,
    /// The most threads in a block.
    pub block_threads: u32,
    /// The shared memory that a block gets without asking for more.
    pub block_shared: u32,
    /// The shared memory that a block can ask for.
    pub block_shared_limit: u32,
    /// The shared memory of an SM.
    pub sm_shared: u32,
    /// Constant memory.
    pub constant: u32,
    /// The most 32-bit registers that a block can use.
    pub block_registers: u32,
    /// L2.
    pub l2: u64,
    /// What the memory's pins allow in GB/s: two transfers a clock. Zero if the driver does not say, or
    /// if the GPU shares the host's memory, whose clock the driver does not know.
    pub memory_bandwidth: f64,
    /// Its PCI address, as domain:bus:device.function.
    pub pci_address: String,
    /// What sets it apart from a whole card in an ordinary machine.
    pub environment: Vec<Environment>,
    /// The memory's rated clock.
    pub(super) memory_clock_mhz: f64,
    /// Whether programs share it through MPS, if the driver says. Drivers do from CUDA 12.3 on.
    pub(super) mps: Option<bool>,
    pub(super) device: Device,
}

/// Every GPU that CUDA shows. There is at least one, or this fails.
pub fn devices() -> Result<Vec<Info>> {
    (0..Info::count()?).map(Info::query).collect()
}

impl Info {
    /// How many GPUs CUDA shows. There is at least one, or this fails.
    pub fn count() -> Result<u32> {
        Driver::get()?;
        match Device::num_devices().during("count the GPUs")? {
            0 => Err(Error::NoGpu("the driver shows none. Check nvidia-smi and CUDA_VISIBLE_DEVICES".into())),
            count => Ok(count),
        }
    }

    /// Asks the driver about the GPU with this index.
    pub fn query(index: u32) -> Result<Self> {
        const ACTION: &str = "describe the GPU";
        let count = Self::count()?;
        require!(index < count, "there is no GPU {index}: the indices are 0 to {}", count - 1);
        let device = Device::get_device(index).during(ACTION)?;
        let get = |attribute| device.get_attribute(attribute).during(ACTION).map(|value| value as u32);

        // Unlike cust's call, this one tells MIG instances apart.
        let mut uuid = [0; 16];
        // SAFETY: the pointer outlives the call.
        unsafe { calls::cuDeviceGetUuid_v2(&raw mut uuid, device.as_raw()) }.during(ACTION)?;
        let driver = Driver::get()?;
        let (version, newer) = (driver.version, |number| driver.device_attribute(device.as_raw(), number));
        let is_integrated = get(DeviceAttribute::Integrated)? != 0;
        let transfers = if is_integrated { 0.0 } else { 2.0 };
        let memory_clock_mhz = f64::from(get(DeviceAttribute::MemoryClockRate)?) / 1000.0;
        let mut info = Self {
            index,
            name: device.name().during(ACTION)?,
            uuid: format!("GPU-{}", Uuid::from_bytes(uuid)),
            cuda_version: format!("{}.{}", version / 1000, version % 1000 / 10),
            capability: (
                get(DeviceAttribute::ComputeCapabilityMajor)?,
                get(DeviceAttribute::ComputeCapabilityMinor)?,
            ),
            clock_mhz: f64::from(get(DeviceAttribute::ClockRate)?) / 1000.0,
            memory: device.total_memory().during(ACTION)? as u64,
            sms: get(DeviceAttribute::MultiprocessorCount)?,
            warp_size: get(DeviceAttribute::WarpSize)?,
            block_threads: get(DeviceAttribute::MaxThreadsPerBlock)?,
            block_shared: get(DeviceAttribute::MaxSharedMemoryPerBlock)?,
            block_shared_limit: newer(SHARED_PER_BLOCK_OPT_IN)? as u32,
            sm_shared: get(DeviceAttribute::MaxSharedMemoryPerMultiprocessor)?,
            constant: get(DeviceAttribute::TotalConstantMemory)?,
            block_registers: get(DeviceAttribute::MaxRegistersPerBlock)?,
            l2: get(DeviceAttribute::L2CacheSize)?.into(),
            memory_bandwidth: transfers
                * (memory_clock_mhz / 1000.0)
                * (f64::from(get(DeviceAttribute::GlobalMemoryBusWidth)?) / 8.0),
            pci_address: format!(
                "{:08x}:{:02x}:{:02x}.0",
                get(DeviceAttribute::PciDomainId)?,
                get(DeviceAttribute::PciBusId)?,
                get(DeviceAttribute::PciDeviceId)?
            ),
            environment: Vec::new(),
            memory_clock_mhz,
            mps: newer(MPS_ENABLED).ok().map(|enabled| enabled != 0),
            device,
        };
        info.recognise_environment(is_integrated);
        Ok(info)
    }
}
