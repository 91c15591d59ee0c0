//! Seeded input for the transform.

use kernels_gpu::hash;
use rayon::prelude::*;

use super::{Vertex, allocate, scalar};
use crate::Result;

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
        let vertex = |index| V::from(random_parts(self.seed, first + index).map(scalar::<V>));
        vertices.par_iter_mut().enumerate().for_each(|(index, slot)| *slot = vertex(index));
    }

    /// All the vertices, if the host has room for them.
    pub fn vertices(&self) -> Result<Vec<V>> {
        let mut vertices = allocate(self.count as u64)?;
        self.fill(0, &mut vertices);
        Ok(vertices)
    }
}

fn random_parts(seed: u64, index: usize) -> [f64; 4] {
    let halves = [0, 1].map(|half| hash::random(seed, 2 * index as u64 + half));
    bytemuck::cast::<_, [i32; 4]>(halves).map(|word| f64::from(word) / f64::from(1u32 << 31))
}
