//! Seeded input for the transform, and the check of what comes back.

use glam::{Mat4, Vec4};
use kernels_gpu::hash;
use rayon::prelude::*;

use super::Minimum;
use crate::{Error, Result};

/// A matrix and vertices, all random in [-1, 1). Any part can be made again from the seed, so a
/// check needs no copy of the input.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// M.
    pub matrix: Mat4,
    /// The number of vertices.
    pub count: usize,
    seed: u64,
}

impl Workload {
    /// The workload of `count` vertices that `seed` names.
    pub fn new(count: usize, seed: u64) -> Self {
        let column = |index| random_vector(hash::random(seed, 0), index);
        let matrix = Mat4::from_cols(column(0), column(1), column(2), column(3));
        Self { matrix, count, seed: hash::random(seed, 1) }
    }

    /// Fills `vertices` with those from index `first` on.
    pub fn fill(&self, first: usize, vertices: &mut [Vec4]) {
        let numbered = vertices.par_iter_mut().enumerate();
        numbered.for_each(|(index, vertex)| *vertex = random_vector(self.seed, first + index));
    }

    /// Checks each bit of the outputs from index `first` on, and returns their minimum.
    ///
    /// It shares no code with the kernels: the product is written out, and ranks are not used.
    pub fn check(&self, first: usize, outputs: &[Vec4]) -> Result<Option<Minimum>> {
        let rows = self.matrix.transpose().to_cols_array_2d();
        let check = |(offset, found): (usize, &Vec4)| {
            let index = first + offset;
            let p = random_vector(self.seed, index);
            let q = rows.map(|row| row[0] * p.x + row[1] * p.y + row[2] * p.z + row[3] * p.w);
            if q.map(f32::to_bits) != found.to_array().map(f32::to_bits) {
                return Err(Error::Verification(format!(
                    "vertex {index} is {found}, where the CPU finds {q:?}"
                )));
            }
            let square = (q[0] * q[0] + q[1] * q[1]) + (q[2] * q[2] + q[3] * q[3]);
            Ok(Some(Minimum { index: index as u64, magnitude: f64::from(square).sqrt() }))
        };
        outputs.par_iter().enumerate().map(check).try_reduce(|| None, |a, b| Ok(Minimum::lesser(a, b)))
    }
}

fn random_vector(seed: u64, index: usize) -> Vec4 {
    let halves = [0, 1].map(|half| hash::random(seed, 2 * index as u64 + half));
    // The top 24 bits of a word are exact in an `f32`.
    Vec4::from_array(bytemuck::cast::<_, [i32; 4]>(halves).map(|word| (word >> 8) as f32 / (1 << 23) as f32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transform::cpu;

    #[test]
    fn the_check_agrees_with_the_transform_and_sees_one_wrong_bit() {
        let workload = Workload::new(50_001, 7);
        let (mut input, mut output) = (vec![Vec4::ZERO; workload.count], vec![Vec4::NAN; workload.count]);
        workload.fill(0, &mut input);
        let minimum = cpu::transform(workload.matrix, &input, &mut output);
        assert!(minimum.is_some());
        assert_eq!(workload.check(0, &output).unwrap(), minimum);

        output[40_000].z = output[40_000].z.next_up();
        let error = workload.check(30_000, &output[30_000..]).unwrap_err();
        assert!(error.to_string().contains("vertex 40000"), "{error}");
    }
}
