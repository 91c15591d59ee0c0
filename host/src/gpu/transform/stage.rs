//! Fills and reads a buffer a part at a time, through pinned memory.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use glam::Vec4;
use rayon::prelude::*;

use crate::Result;
use crate::gpu::buffer::Pinned;
use crate::gpu::{Buffer, Gpu};
use crate::transform::{Bypass, Vertex};

/// A buffer goes in so many parts, if they are of these sizes. Larger parts hide the driver's calls and the
/// waking of the cores better, and take longer to pin.
const PARTS: usize = 16;
const PART_BYTES: [usize; 2] = [2 << 20, 16 << 20];

/// Two blocks of pinned memory. While one is on the link, the cores work on the other.
///
/// A copy engine is five times as slow on lines that are in the cores' caches, so none is left there.
pub(crate) struct Stage<V> {
    blocks: [Pinned<V>; 2],
    gpu: Gpu,
}

impl<V: Vertex> Stage<V> {
    /// A stage for buffers of `count` vertices.
    pub fn new(gpu: &Gpu, count: usize) -> Result<Self> {
        let [least, most] = PART_BYTES.map(|bytes| bytes / size_of::<V>());
        let block = || Pinned::unfilled(gpu, (count / PARTS).clamp(least, most).min(count));
        Ok(Self { blocks: [block()?, block()?], gpu: gpu.clone() })
    }

    /// Fills `buffer`. `fill` gets each part's first index, and should store past the caches.
    pub fn write(&mut self, buffer: &mut Buffer<V>, fill: impl Fn(usize, &mut [V]) + Sync) -> Result<()> {
        let (mut filled, parts) = (None, self.parts(buffer.len()));
        let [mut ours, mut theirs] = self.blocks.each_mut();
        for part in parts {
            let (vertices, stream) = (ours.as_mut_slice(), self.gpu.stream()?);
            side_by_side(
                || filled.take().map_or(Ok(()), |part| buffer.send(part, theirs, stream)),
                || part.iter().for_each(|part| fill(part.start, &mut vertices[..part.len()])),
            )?;
            (filled, ours, theirs) = (part, theirs, ours);
        }
        Ok(())
    }

    /// Calls `visit` with each part of `buffer` in turn, and its indices.
    pub fn read(
        &mut self,
        buffer: &Buffer<V>,
        mut visit: impl FnMut(Range<usize>, &[V]) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut fetched, parts) = (None::<Range<usize>>, self.parts(buffer.len()));
        let [mut ours, mut theirs] = self.blocks.each_mut();
        for part in parts {
            let (vertices, stream) = (ours.as_mut_slice(), self.gpu.stream()?);
            side_by_side(
                || part.clone().map_or(Ok(()), |part| buffer.fetch(part, theirs, stream).map(drop)),
                || {
                    let Some(part) = fetched.take() else { return Ok(()) };
                    let vertices = &mut vertices[..part.len()];
                    visit(part, vertices).map(|()| evict(cast_slice_mut(vertices)))
                },
            )??;
            (fetched, ours, theirs) = (part, theirs, ours);
        }
        Ok(())
    }

    /// The parts of `count` vertices, and then `None` for the round in which the last one is finished.
    fn parts(&self, count: usize) -> impl Iterator<Item = Option<Range<usize>>> + use<V> {
        let step = self.blocks[0].len();
        (0..count).step_by(step).map(move |first| Some(first..count.min(first + step))).chain([None])
    }
}

/// Makes a `copy` on this thread, while rayon's threads do `work`.
fn side_by_side<T: Send>(copy: impl FnOnce() -> Result<()>, work: impl FnOnce() -> T + Send) -> Result<T> {
    crate::interrupt::check()?;
    let mut outcome = None;
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| outcome = Some(work()));
        copy()
    })?;
    Ok(outcome.expect("a scope waits for its work"))
}

/// Takes memory out of the caches by overwriting it.
fn evict(memory: &mut [Vec4]) {
    const TASK: usize = 1 << 13;
    memory.par_chunks_mut(TASK).for_each(|chunk| {
        let (count, mut stores) = (chunk.len(), Bypass::new(chunk));
        (0..count).for_each(|_| stores.push(&[Vec4::NAN]));
    });
}
