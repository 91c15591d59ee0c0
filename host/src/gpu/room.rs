//! How much of the GPU's memory may be taken.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::Gpu;
use super::driver::During;
use crate::units::{Bytes, GIB};
use crate::{Error, Result};

/// The most that a [`Restraint`] lets us hold where another program is on the card.
const BESIDE_OTHERS: u64 = 2 * GIB;
/// The driver and our own context take less than this. On an H100 they take about half of it.
const OWN_OVERHEAD: u64 = GIB;

/// What is known of the memory of one GPU.
#[derive(Debug, Default)]
pub(super) struct Room {
    left_to_others: OnceLock<u64>,
    /// The bytes of our buffers.
    held: AtomicU64,
    restraints: AtomicU32,
    /// Whether NVML listed another program when the last restraint began.
    others_listed: AtomicBool,
}

/// Bytes that count as held until it is dropped.
#[derive(Debug)]
pub(super) struct Claim {
    bytes: u64,
    gpu: Gpu,
}

/// While it lasts, buffers take at most [`BESIDE_OTHERS`] in all if another program is on the card. That
/// program may be about to need what is free now. It is for work whose size we choose, and not the user.
#[derive(Debug)]
pub(crate) struct Restraint(Gpu);

impl Gpu {
    /// The bytes that may still be allocated. A tenth of what was free at first is left to others.
    pub fn spare_memory(&self) -> Result<u64> {
        let (free, _total) = self.free_and_total()?;
        Ok(free.saturating_sub(*self.0.room.left_to_others.get_or_init(|| free / 10)))
    }

    /// Begins a [`Restraint`].
    pub(crate) fn restrain(&self) -> Restraint {
        let listed = self.info().ask_nvml(|device| {
            Ok(device.running_compute_processes()?.len() + device.running_graphics_processes()?.len())
        });
        self.0.room.others_listed.store(listed.is_ok_and(|programs| programs > 1), Relaxed);
        self.0.room.restraints.fetch_add(1, Relaxed);
        Restraint(self.clone())
    }

    /// The bytes that a [`Restraint`] still allows, if one holds us back.
    ///
    /// In a container NVML may not list other programs, so their memory and their kernels count too.
    pub(crate) fn allowance(&self) -> Result<Option<u64>> {
        let Room { held, restraints, others_listed, .. } = &self.0.room;
        if restraints.load(Relaxed) == 0 {
            return Ok(None);
        }
        let ((free, total), held) = (self.free_and_total()?, held.load(Relaxed));
        let has_company =
            others_listed.load(Relaxed) || self.disturbances() > 0 || free + held + OWN_OVERHEAD < total;
        Ok(has_company.then(|| BESIDE_OTHERS.saturating_sub(held)))
    }

    fn free_and_total(&self) -> Result<(u64, u64)> {
        self.bind()?;
        let (free, total) = cust::memory::mem_get_info().during("say how much memory is free")?;
        Ok((free as u64, total as u64))
    }
}

impl Claim {
    /// Fails if there is no room for so many more bytes.
    pub fn new(gpu: &Gpu, bytes: u64) -> Result<Self> {
        let (size, spare) = (Bytes(bytes), gpu.spare_memory()?);
        if bytes > spare {
            let spare = Bytes(spare);
            return Err(Error::Unsupported(format!(
                "this needs {size} more of the GPU's memory, which has {spare} to spare"
            )));
        }
        // Small buffers keep no one from working, and a guard against neighbours may need one.
        if bytes > crate::units::MIB && gpu.allowance()?.is_some_and(|allowed| bytes > allowed) {
            let most = Bytes(BESIDE_OTHERS);
            return Err(Error::Unsupported(format!(
                "this needs {size} more of the GPU's memory, and beside another program we hold at most {most}"
            )));
        }
        gpu.0.room.held.fetch_add(bytes, Relaxed);
        Ok(Self { bytes, gpu: gpu.clone() })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.gpu.0.room.held.fetch_sub(self.bytes, Relaxed);
    }
}

impl Drop for Restraint {
    fn drop(&mut self) {
        self.0.0.room.restraints.fetch_sub(1, Relaxed);
    }
}
