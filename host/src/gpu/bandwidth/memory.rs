//! Memory on either side of the link, which can be filled with a pattern and checked against one.

use bytemuck::{cast, cast_slice_mut};
use glam::UVec4;
use kernels_gpu::bandwidth::{CHECK, CheckParams, Pattern, Verdict, WRITE, WriteParams};
use kernels_gpu::{Address, Entry};
use rayon::prelude::*;

use super::{Operation, QUAD, Sweep, noise};
use crate::error::require;
use crate::gpu::buffer::Pinned;
use crate::gpu::{Buffer, Gpu};
use crate::transform::Bypass;
use crate::units::{Bytes, GIB};
use crate::{Error, Result};

/// What a target holds before the work that should overwrite it. No source ever holds it.
pub const POISON: Pattern = Pattern(0xdead_beef);
/// Kernels index quads with 32 bits.
const MOST_BYTES: u64 = 32 * GIB;
/// Sizes are multiples of this.
pub const PAGE: u64 = 4096;

/// An array of quads. Its methods wait for the GPU's stream, but not for that of a fork.
#[derive(Debug)]
pub enum Memory {
    Device { quads: Buffer<UVec4>, verdict: Buffer<Verdict>, gpu: Gpu },
    Pinned { quads: Pinned<UVec4>, gpu: Gpu },
    Pageable(Vec<UVec4>),
}

impl Memory {
    pub fn device(gpu: &Gpu, bytes: u64) -> Result<Self> {
        let quads = Buffer::unfilled(gpu, quads(bytes)?)?;
        Ok(Self::Device { quads, verdict: Buffer::zeroed(gpu, 1)?, gpu: gpu.clone() })
    }

    pub fn pinned(gpu: &Gpu, bytes: u64) -> Result<Self> {
        Ok(Self::Pinned { quads: Pinned::unfilled(gpu, quads(bytes)?)?, gpu: gpu.clone() })
    }

    /// Ordinary host memory, whose pages so many `threads` touch first.
    pub fn pageable(bytes: u64, threads: usize) -> Result<Self> {
        // New threads may run only where this one may, so the pages that they touch come from its NUMA node.
        let threads = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let threads =
            threads.map_err(|error| Error::Unsupported(format!("cannot start a thread: {error}")))?;
        let count = quads(bytes)?;
        Ok(Self::Pageable(threads.install(|| rayon::iter::repeat_n(UVec4::ONE, count).collect())))
    }

    /// Where it is. Only the driver can follow the address of pageable memory.
    pub fn address(&mut self) -> Address<UVec4> {
        match self {
            Self::Device { quads, .. } => quads.address(),
            Self::Pinned { quads, .. } => quads.address(),
            Self::Pageable(quads) => Address::new(quads.as_mut_ptr() as u64),
        }
    }

    /// Fills the first `bytes`, rounded up to a page.
    ///
    /// The GPU fills pinned memory too. The CPU would leave its lines dirty in the cores' caches, and
    /// a copy engine that has to fetch them from there can run at a fifth of the link's rate.
    pub fn fill(&mut self, bytes: u64, pattern: Pattern) -> Result<()> {
        let (bytes, target) = (bytes.next_multiple_of(PAGE), self.address());
        let (gpu, quads) = match self {
            Self::Device { quads, gpu, .. } => (gpu, quads.len()),
            Self::Pinned { quads, gpu } => (gpu, quads.len()),
            Self::Pageable(quads) => {
                let indexed = quads[..(bytes / QUAD) as usize].par_iter_mut().enumerate();
                indexed.for_each(|(index, quad)| *quad = pattern.at(index as u32));
                return Ok(());
            }
        };
        let sweep = Sweep { depth: 1, ..Sweep::new(Operation::Write, bytes) };
        // SAFETY: the target holds that many quads, and a write has no sources.
        unsafe { launch_writer(gpu, &WRITE, &sweep, quads as u64 * QUAD, [target; 3], pattern)? };
        gpu.synchronize()
    }

    /// Pinned memory that holds `pattern` in the host's DRAM, and in none of its caches.
    ///
    /// What the CPU or a GPU has just written stays in the host's last cache until other work pushes it
    /// out. A load that finds it there is up to a tenth faster.
    pub fn pinned_in_dram(gpu: &Gpu, bytes: u64, pattern: Pattern) -> Result<Self> {
        let mut quads = Pinned::<UVec4>::unfilled(gpu, self::quads(bytes)?)?;
        let (count, mut stores) = (quads.len() as u32, Bypass::new(cast_slice_mut(quads.as_mut_slice())));
        (0..count).for_each(|index| stores.push(&[cast(pattern.at(index))]));
        drop(stores);
        Ok(Self::Pinned { quads, gpu: gpu.clone() })
    }

    /// Checks that the first `bytes` hold `pattern`, and names the first offset that does not.
    pub fn check(&mut self, bytes: u64, pattern: Pattern) -> Result<()> {
        let count = (bytes / QUAD) as usize;
        let on_host = |quads: &[UVec4]| noise::first_wrong(&quads[..count], pattern);
        let first_wrong = match self {
            Self::Device { quads, verdict, gpu } => check_on_device(gpu, quads, verdict, count, pattern)?,
            Self::Pinned { quads, .. } => on_host(quads.as_mut_slice()),
            Self::Pageable(quads) => on_host(quads),
        };
        first_wrong.map_or(Ok(()), |index| {
            Err(Error::Verification(format!("the 16 bytes at offset {} are wrong", index as u64 * QUAD)))
        })
    }
}

fn quads(bytes: u64) -> Result<usize> {
    require!(bytes <= MOST_BYTES, "an array holds at most {}, not {}", Bytes(MOST_BYTES), Bytes(bytes));
    Ok((bytes.next_multiple_of(PAGE) / QUAD) as usize)
}

/// Queues the one of `entries` that has the sweep's depth. The target is first among the arrays.
///
/// # Safety
/// `gpu` can reach the arrays that the kernel uses, which have `capacity` bytes and outlast it.
pub unsafe fn launch_writer(
    gpu: &Gpu,
    entries: &[Entry<WriteParams>; 2],
    sweep: &Sweep,
    capacity: u64,
    [target, sources @ ..]: [Address<UVec4>; 3],
    pattern: Pattern,
) -> Result<()> {
    let (shape, tiles) = sweep.plan(capacity)?;
    let mut kernel = gpu.kernel(&entries[sweep.depth_index()])?;
    if sweep.half_full {
        // Each block holds shared memory that it never uses, and so leaves no room for one more.
        let resident = (kernel.filling(shape.threads)?.blocks / gpu.info().sms).div_ceil(2);
        kernel = kernel.with_shared(gpu.info().sm_shared / (resident + 1) + 1)?;
    }
    // SAFETY: the plan keeps the tiles within the capacity.
    unsafe { kernel.launch(shape, WriteParams { target, sources, tiles, pattern }) }
}

/// Gigabytes would take seconds to reach the CPU, so a kernel compares them where they are. It also
/// counts what it compared, so that it cannot pass by doing nothing.
fn check_on_device(
    gpu: &Gpu,
    quads: &Buffer<UVec4>,
    verdict: &mut Buffer<Verdict>,
    count: usize,
    pattern: Pattern,
) -> Result<Option<usize>> {
    assert!(count <= quads.len(), "a check stays within its memory");
    verdict.write(0, &[Verdict { first_wrong: u64::MAX, compared: 0, unused: 0 }])?;
    let kernel = gpu.kernel(&CHECK)?;
    let params =
        CheckParams { source: quads.address(), verdict: verdict.address(), count: count as u32, pattern };
    // SAFETY: the buffer holds `count` quads, and the verdict starts as it should.
    unsafe { kernel.launch(kernel.filling(256)?, params)? };
    let Verdict { first_wrong, compared, .. } = verdict.to_vec(1)?[0];
    if compared as usize != count {
        return Err(Error::Verification(format!("the check compared {compared} of {count} quads")));
    }
    Ok((first_wrong != u64::MAX).then_some(first_wrong as usize))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn assert_names_the_first_wrong_offset(mut memory: Memory) {
        memory.fill(4 * PAGE, POISON).unwrap();
        memory.fill(PAGE, Pattern(3)).unwrap();
        memory.check(PAGE, Pattern(3)).unwrap();
        let error = memory.check(4 * PAGE, Pattern(3)).unwrap_err();
        assert_matches!(&error, Error::Verification(cause) if cause.contains("offset 4096"));
    }

    #[test]
    fn the_cpu_catches_a_copy_that_stopped_short() {
        assert_names_the_first_wrong_offset(Memory::pageable(4 * PAGE, 2).unwrap());
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn so_does_the_gpu_and_both_compute_the_same_pattern() {
        let gpu = Gpu::open(0).unwrap();
        assert_names_the_first_wrong_offset(Memory::device(&gpu, 4 * PAGE).unwrap());
        assert_names_the_first_wrong_offset(Memory::pinned(&gpu, 4 * PAGE).unwrap());
    }
}
