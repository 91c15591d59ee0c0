//! Cards that are not whole, or not reached in the usual way, and what that rules out.

use std::fmt;

use super::Info;
use crate::report::names_a_slice;
use crate::{Error, Result};

/// Something about a GPU, or the way to it, that changes what can be measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Environment {
    /// A MIG slice: some of a card's SMs, with L2 and memory of their own.
    Mig,
    /// Confidential computing, where the driver encrypts all that crosses the link.
    Confidential,
    /// WSL2, where Windows schedules the GPU's engines.
    Wsl2,
    /// A GPU that shares the host's memory, as on a Jetson.
    Integrated,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mig => "mig",
            Self::Confidential => "confidential",
            Self::Wsl2 => "wsl2",
            Self::Integrated => "integrated",
        })
    }
}

/// WSL sets the variable for a user's programs, and a container in it has only the kernel's name.
fn is_in_wsl() -> bool {
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    cfg!(target_os = "linux")
        && (std::env::var_os("WSL_DISTRO_NAME").is_some() || kernel.to_lowercase().contains("microsoft"))
}

impl Info {
    /// Whether this applies to the GPU.
    pub fn is(&self, environment: Environment) -> bool {
        self.environment.contains(&environment)
    }

    /// Finds what applies. A slice gets a name of its own, since runs are compared by name.
    pub(super) fn recognise_environment(&mut self, is_integrated: bool) {
        if !names_a_slice(&self.name) && self.is_in_mig_mode().unwrap_or(false) {
            self.name += &format!(" MIG {} SMs", self.sms);
        }
        let found = [
            (Environment::Mig, names_a_slice(&self.name)),
            (Environment::Confidential, self.is_confidential().unwrap_or(false)),
            (Environment::Wsl2, is_in_wsl()),
            (Environment::Integrated, is_integrated),
        ];
        self.environment =
            found.into_iter().filter_map(|(which, applies)| applies.then_some(which)).collect();
    }

    /// Says why kernels cannot use the host's memory, if they cannot.
    pub(super) fn require_host_memory(&self) -> Result<()> {
        let reason = "under confidential computing, kernels cannot read the host's memory directly";
        self.refuse(Environment::Confidential, reason)
    }

    /// Says why there is no link to the host that can be measured, if there is none.
    pub(crate) fn require_link(&self) -> Result<()> {
        self.refuse(
            Environment::Integrated,
            "an integrated GPU shares the host's memory, and has no link to it",
        )?;
        self.require_host_memory()
    }

    /// What the memory's pins allow in GB/s, at the faster of its rated clock and its present one.
    pub fn memory_peak(&self) -> Result<f64> {
        self.refuse(
            Environment::Mig,
            "a MIG slice has only a part of the card's memory, and no peak of its own",
        )?;
        self.refuse(
            Environment::Integrated,
            "the driver does not know the clock of an integrated GPU's memory",
        )?;
        if self.memory_bandwidth <= 0.0 {
            return Err(Error::Inconclusive("the driver gives no memory clock or bus width".into()));
        }
        let overclock = self.memory_clock_now().map_or(1.0, |now| now / self.memory_clock_mhz);
        Ok(self.memory_bandwidth * overclock.max(1.0))
    }

    /// Whether a stream's copies go straight to the engines. Windows queues them itself, at its own pace.
    pub(super) fn has_plain_copy_engines(&self) -> bool {
        !cfg!(windows) && !self.is(Environment::Wsl2)
    }

    fn refuse(&self, environment: Environment, reason: &str) -> Result<()> {
        if self.is(environment) { Err(Error::Unsupported(reason.into())) } else { Ok(()) }
    }
}
