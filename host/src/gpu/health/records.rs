//! What NVML has on record about a card's health. For a MIG slice, it is about the whole card.

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{Clock, EccCounter, MemoryError, TemperatureSensor};
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id;

use crate::Result;
use crate::gpu::Info;

/// `NVML_NVLINK_MAX_LINKS`.
const MOST_NVLINKS: u32 = 18;

/// A number that NVML keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record {
    /// The newest PCIe generation that both ends of the link support.
    MaxGeneration,
    /// The most lanes that both ends have.
    MaxWidth,
    /// The packets that the link has had to send again.
    Replays,
    /// The errors that ECC has corrected since the driver was loaded.
    Corrected,
    /// Those that it could not correct.
    Uncorrected,
    /// The rows of DRAM that spares have replaced.
    RemappedRows,
    /// Not 0 if a row waits for a reset to be replaced.
    PendingRows,
    /// Not 0 if a row could not be replaced.
    FailedRows,
    /// The pages that a card with no spare rows has stopped using.
    RetiredPages,
    /// Not 0 if a page waits to be retired.
    PendingPages,
    /// The NVLinks that are active.
    NvlinksUp,
    /// Those that are not.
    NvlinksDown,
    /// The power limit in force, in watts.
    PowerLimit,
    /// The one that the card starts with.
    DefaultPowerLimit,
    /// The watts that it draws.
    Power,
    /// The chip's temperature, in °C.
    Temperature,
    /// The SMs' clock, in MHz.
    Clock,
}

impl Info {
    /// What NVML says at this moment.
    pub fn record(&self, record: Record) -> Result<f64> {
        let watts = |milliwatts: u32| f64::from(milliwatts) / 1e3;
        self.ask_nvml(|device| {
            let ecc = |kind| device.total_ecc_errors(kind, EccCounter::Volatile).map(|count| count as f64);
            let field = |id| field(&device, id);
            Ok(match record {
                Record::MaxGeneration => device.max_pcie_link_gen()?.into(),
                Record::MaxWidth => device.max_pcie_link_width()?.into(),
                Record::Replays => device.pcie_replay_counter()?.into(),
                Record::Corrected => ecc(MemoryError::Corrected)?,
                Record::Uncorrected => ecc(MemoryError::Uncorrected)?,
                Record::RemappedRows => {
                    field(field_id::NVML_FI_DEV_REMAPPED_COR)? + field(field_id::NVML_FI_DEV_REMAPPED_UNC)?
                }
                Record::PendingRows => field(field_id::NVML_FI_DEV_REMAPPED_PENDING)?,
                Record::FailedRows => field(field_id::NVML_FI_DEV_REMAPPED_FAILURE)?,
                Record::RetiredPages => {
                    field(field_id::NVML_FI_DEV_RETIRED_SBE)? + field(field_id::NVML_FI_DEV_RETIRED_DBE)?
                }
                Record::PendingPages => field(field_id::NVML_FI_DEV_RETIRED_PENDING)?,
                Record::NvlinksUp => nvlinks(&device, true)?,
                Record::NvlinksDown => nvlinks(&device, false)?,
                Record::PowerLimit => watts(device.enforced_power_limit()?),
                Record::DefaultPowerLimit => watts(device.power_management_limit_default()?),
                Record::Power => watts(device.power_usage()?),
                Record::Temperature => device.temperature(TemperatureSensor::Gpu)?.into(),
                Record::Clock => device.clock_info(Clock::SM)?.into(),
            })
        })
    }
}

fn field(device: &Device, id: u32) -> Result<f64, NvmlError> {
    Ok(match device.field_values_for(&[FieldId(id)])?.remove(0)?.value? {
        SampleValue::F64(value) => value,
        SampleValue::U32(value) => value.into(),
        SampleValue::U64(value) => value as f64,
        SampleValue::I64(value) => value as f64,
    })
}

/// How many links are `active`, or are not. NVML refuses the number of a link that the card lacks.
fn nvlinks(device: &Device, active: bool) -> Result<f64, NvmlError> {
    let states = Vec::from_iter((0..MOST_NVLINKS).flat_map(|link| device.link_wrapper_for(link).is_active()));
    if states.is_empty() {
        return Err(NvmlError::NotSupported);
    }
    Ok(states.iter().filter(|&&state| state == active).count() as f64)
}

/// Collects the Xids, the driver's reports of errors, that a card has from now on.
#[derive(Debug)]
pub struct XidWatch(#[cfg(target_os = "linux")] nvml_wrapper::EventSet<'static>);

#[cfg(target_os = "linux")]
impl XidWatch {
    /// Starts to watch.
    pub fn new(gpu: &Info) -> Result<Self> {
        use nvml_wrapper::bitmasks::event::EventTypes;
        gpu.ask_nvml(|device| {
            let events = device.nvml().create_event_set()?;
            device.register_events(EventTypes::CRITICAL_XID_ERROR, events).map(Self).map_err(|it| it.error)
        })
    }

    /// The numbers of those since the last call. One that NVML does not know is 0.
    pub fn take(&self) -> Result<Vec<u64>> {
        use nvml_wrapper::enums::event::XidError;
        /// A dying card can report without end.
        const MOST: usize = 100;
        let mut xids = Vec::new();
        while xids.len() < MOST {
            match self.0.wait(0).map(|event| event.event_data) {
                Ok(Some(XidError::Value(xid))) => xids.push(xid),
                Ok(_) => xids.push(0),
                Err(NvmlError::Timeout) => break,
                Err(error) if xids.is_empty() => return Err(crate::gpu::nvml::unknown(&error)),
                Err(_) => break,
            }
        }
        Ok(xids)
    }
}

#[cfg(not(target_os = "linux"))]
impl XidWatch {
    /// Fails: NVML has events only on Linux.
    pub fn new(_: &Info) -> Result<Self> {
        Self().take().map(|_| Self())
    }

    /// Fails likewise.
    pub fn take(&self) -> Result<Vec<u64>> {
        Err(crate::gpu::nvml::unknown(&NvmlError::NotSupported))
    }
}
