//! What only NVML knows. It is optional: without it, these answers are missing and nothing else is.

use std::sync::LazyLock;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, PcieUtilCounter};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::{Environment, Info};
use crate::{Error, Result};

static NVML: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);

/// Why an answer is missing.
pub(super) fn unknown(error: &NvmlError) -> Error {
    Error::Unsupported(format!("NVML says: {error}"))
}

fn ask<T>(question: impl FnOnce(&'static Nvml) -> Result<T, NvmlError>) -> Result<T> {
    question(NVML.as_ref().map_err(unknown)?).map_err(|error| unknown(&error))
}

impl Info {
    /// Asks NVML about the whole card, which it finds by PCI address: its indices are not CUDA's.
    /// The clocks and the place in the machine are a slice's too, but counts and lists are not.
    pub(super) fn ask_nvml<T>(
        &self,
        question: impl FnOnce(Device<'static>) -> Result<T, NvmlError>,
    ) -> Result<T> {
        ask(|nvml| question(nvml.device_by_pci_bus_id(self.pci_address.as_str())?))
    }

    /// Asks NVML about this GPU alone, which for a MIG slice has a handle of its own.
    fn ask_of_own_part<T>(&self, question: impl FnOnce(Device) -> Result<T, NvmlError>) -> Result<T> {
        if !self.is(Environment::Mig) {
            return self.ask_nvml(question);
        }
        ask(|nvml| question(nvml.device_by_uuid(self.uuid.replacen("GPU-", "MIG-", 1))?))
    }

    /// NVML's names for what is holding the clock down at this moment, idleness aside.
    pub fn throttle_reasons(&self) -> Result<Vec<&'static str>> {
        let reasons = self.ask_nvml(|device| device.current_throttle_reasons())? - ThrottleReasons::GPU_IDLE;
        Ok(reasons.iter_names().map(|(name, _)| name).collect())
    }

    /// The release of its driver.
    pub fn driver_version(&self) -> Result<String> {
        ask(Nvml::sys_driver_version)
    }

    /// The version of its VBIOS.
    pub fn vbios(&self) -> Result<String> {
        self.ask_nvml(|device| device.vbios_version())
    }

    /// The generation that its PCIe link runs at. That of an idle link may be lower.
    pub(crate) fn pcie_generation(&self) -> Result<u32> {
        self.ask_nvml(|device| device.current_pcie_link_gen())
    }

    /// The lanes that its PCIe link has at this moment.
    pub(crate) fn pcie_width(&self) -> Result<u32> {
        self.ask_nvml(|device| device.current_pcie_link_width())
    }

    /// The programs that share it through MPS, this one included. None do if MPS is off.
    pub(super) fn mps_clients(&self) -> Result<usize> {
        self.ask_of_own_part(|device| device.mps_running_compute_processes()).map(|clients| clients.len())
    }

    /// The GB/s that cross its PCIe link, both ways together. NVML counts for 20 ms each way.
    pub(super) fn link_traffic(&self) -> Result<f64> {
        self.ask_of_own_part(|device| {
            let kilobytes = |way| device.pcie_throughput(way).map(f64::from);
            Ok((kilobytes(PcieUtilCounter::Receive)? + kilobytes(PcieUtilCounter::Send)?) / 1e6)
        })
    }

    /// The memory's clock at this moment, in MHz.
    pub(super) fn memory_clock_now(&self) -> Result<f64> {
        self.ask_nvml(|device| device.clock_info(Clock::Memory)).map(f64::from)
    }

    /// Whether the card is divided. CUDA then shows only slices of it.
    pub(super) fn is_in_mig_mode(&self) -> Result<bool> {
        self.ask_nvml(|device| device.mig_mode()).map(|mode| mode.current != 0)
    }

    /// Whether confidential computing is on, in its mode for one GPU or that for several.
    pub(super) fn is_confidential(&self) -> Result<bool> {
        self.ask_nvml(|device| Ok(device.is_cc_enabled()? || device.is_multi_gpu_protected_pcie_enabled()?))
    }
}
