//! Seeded input for the transform.

use std::convert::Infallible;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use kernels_gpu::hash;
use multiversion::multiversion;
use rayon::prelude::*;

use super::{Bypass, Vertex, allocate, scalar};
use crate::Result;

/// Vertices that a core makes or checks in one task.
pub(super) const TASK: usize = 1 << 13;
/// Vertices that are made at a time to be used at once, which stay in the core's first cache.
const RUN: usize = 256;

/// A matrix and vertices, all random between -1 and 1. Any part can be made again from the seed, so
/// a check needs no copy of the input.
#[derive(Clone, Copy, Debug)]
pub struct Workload<V: Vertex> {
    /// M.
    pub matrix: V::Matrix,
    /// The number of vertices.
    pub count: usize,
    seed: u64,
}

impl<V: Vertex> Workload<V> {
    /// The workload of `count` vertices that `seed` names.
    pub fn new(count: usize, seed: u64) -> Self {
        let rows = [0, 1, 2, 3].map(|row| random_parts(hash::random(seed, 0), row));
        Self { matrix: V::matrix(bytemuck::cast(rows)), count, seed: hash::random(seed, 1) }
    }

    /// Fills `vertices` with those from index `first` on.
    pub fn fill(&self, first: usize, vertices: &mut [V]) {
        let tasks = vertices.par_chunks_mut(TASK).enumerate();
        tasks.for_each(|(task, vertices)| generate(self.seed, first + task * TASK, vertices));
    }

    /// The same for memory that a copy engine will read, which is slow to fetch lines from the cores' caches.
    pub(crate) fn fill_past_caches(&self, first: usize, vertices: &mut [V]) {
        vertices.par_chunks_mut(TASK).enumerate().for_each(|(task, vertices)| {
            let start = first + task * TASK;
            let (part, mut stores) = (start..start + vertices.len(), Bypass::new(cast_slice_mut(vertices)));
            let Ok(()) = self.try_each_run(part, |_, run| {
                stores.push(cast_slice(run));
                Ok::<_, Infallible>(())
            });
        });
    }

    /// Makes a part on this thread, and calls `visit` with each run of it and that run's first index.
    pub(super) fn try_each_run<E>(
        &self,
        part: Range<usize>,
        mut visit: impl FnMut(usize, &[V]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut room = [V::zeroed(); RUN];
        part.clone().step_by(RUN).try_for_each(|first| {
            let run = &mut room[..RUN.min(part.end - first)];
            generate(self.seed, first, run);
            visit(first, run)
        })
    }

    /// All the vertices, if the host has room for them.
    pub fn vertices(&self) -> Result<Vec<V>> {
        let mut vertices = allocate(self.count as u64)?;
        self.fill(0, &mut vertices);
        Ok(vertices)
    }
}

/// The compiler vectorises this across vertices, as widely as this processor allows.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn generate<V: Vertex>(seed: u64, first: usize, vertices: &mut [V]) {
    for (pair, parts) in cast_slice_mut::<V, [V::Scalar; 2]>(vertices).iter_mut().enumerate() {
        let [a, b] = random_pair(seed, 2 * first + pair);
        *parts = [scalar::<V>(a), scalar::<V>(b)];
    }
}

fn random_parts(seed: u64, index: usize) -> [f64; 4] {
    bytemuck::cast([0, 1].map(|half| random_pair(seed, 2 * index + half)))
}

#[inline(always)]
fn random_pair(seed: u64, position: usize) -> [f64; 2] {
    let (word, scale) = (hash::random(seed, position as u64), f64::from(1u32 << 31));
    [f64::from(word as i32) / scale, f64::from((word >> 32) as i32) / scale]
}

#[cfg(test)]
mod tests {
    use glam::{DVec4, Vec4};

    use super::*;

    #[test]
    fn every_way_to_make_a_part_gives_the_same_vertices() {
        fn same<V: Vertex>() {
            let (workload, first) = (Workload::<V>::new(2 * TASK + RUN + 10, 5), 7);
            let plain = |index| V::from(random_parts(workload.seed, index).map(scalar::<V>));
            let expected = Vec::from_iter((0..workload.count).map(plain));
            let mut part = vec![V::zeroed(); workload.count - first];
            workload.fill_past_caches(first, &mut part);
            assert!(workload.vertices().unwrap() == expected && part == expected[first..]);
        }
        same::<Vec4>();
        same::<DVec4>();
    }
}
