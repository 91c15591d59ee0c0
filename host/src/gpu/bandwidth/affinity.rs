//! Keeps a thread on the CPUs nearest a GPU, so that the memory it touches first is near it too.

/// The CPUs and the memory nearest a GPU.
#[derive(Clone, Debug)]
pub struct Affinity {
    /// The NUMA node, if NVML names one.
    pub node: Option<usize>,
    /// The nearest CPUs that this process may use.
    pub cpus: Vec<usize>,
}

impl Affinity {
    /// As [`run`](Self::run), or where the thread is if there is no affinity.
    pub(super) fn run_if<T>(
        affinity: Option<&Self>,
        work: impl FnOnce() -> crate::Result<T>,
    ) -> crate::Result<T> {
        match affinity {
            Some(affinity) => affinity.run(work),
            None => work(),
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::c_ulong;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    use super::Affinity;
    use crate::gpu::Info;
    use crate::{Error, Result};

    const WORD: usize = c_ulong::BITS as usize;
    /// `NVML_AFFINITY_SCOPE_NODE`.
    const NODE_SCOPE: u32 = 0;

    fn set_bits(words: &[c_ulong]) -> impl Iterator<Item = usize> {
        (0..words.len() * WORD).filter(|bit| words[bit / WORD] >> (bit % WORD) & 1 == 1)
    }

    fn refused(error: rustix::io::Errno) -> Error {
        Error::Unsupported(format!("the thread cannot be moved between CPUs: {error}"))
    }

    impl Affinity {
        /// Asks NVML.
        pub fn of(gpu: &Info) -> Result<Self> {
            let words = CpuSet::MAX_CPU / WORD;
            let near = gpu.ask_nvml(|device| device.cpu_affinity(words))?;
            let allowed = sched_getaffinity(None).map_err(refused)?;
            let cpus: Vec<usize> = set_bits(&near).filter(|&cpu| allowed.is_set(cpu)).collect();
            if cpus.is_empty() {
                return Err(Error::Unsupported("this process may use none of the nearest CPUs".into()));
            }
            let nodes = gpu.ask_nvml(|device| device.memory_affinity(words, NODE_SCOPE)).unwrap_or_default();
            Ok(Self { node: set_bits(&nodes).next(), cpus })
        }

        /// Runs `work` on those CPUs, then puts the thread back.
        pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
            let (before, mut near) = (sched_getaffinity(None).map_err(refused)?, CpuSet::new());
            self.cpus.iter().for_each(|&cpu| near.set(cpu));
            sched_setaffinity(None, &near).map_err(refused)?;
            let result = work();
            sched_setaffinity(None, &before).map_err(refused).and(result)
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn masks_are_read_from_the_low_bit_of_the_first_word() {
            assert_eq!(set_bits(&[0b101, 0, 0b10]).collect::<Vec<_>>(), [0, 2, 2 * WORD + 1]);
        }

        #[test]
        fn work_runs_on_the_chosen_cpu_and_the_thread_goes_back() {
            let before = sched_getaffinity(None).unwrap();
            let cpu = (0..CpuSet::MAX_CPU).rfind(|&cpu| before.is_set(cpu)).unwrap();
            let during =
                Affinity { node: None, cpus: vec![cpu] }.run(|| Ok(sched_getaffinity(None).unwrap()));
            assert!(during.is_ok_and(|during| during.count() == 1 && during.is_set(cpu)));
            assert_eq!(sched_getaffinity(None).unwrap(), before);
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Affinity {
    /// Fails: NVML knows the nearest CPUs only on Linux.
    pub fn of(_: &crate::gpu::Info) -> crate::Result<Self> {
        Err(crate::Error::Unsupported("NVML knows them only on Linux".into()))
    }

    /// Runs `work` where the thread is.
    pub fn run<T>(&self, work: impl FnOnce() -> crate::Result<T>) -> crate::Result<T> {
        work()
    }
}
