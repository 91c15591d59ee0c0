//! The transform on the CPU, with rayon.

use glam::{Mat4, Vec4};
use kernels_gpu::transform::Rank;
use rayon::prelude::*;

use super::Minimum;

/// Vertices in one task.
const CHUNK: usize = 1 << 14;

/// Transforms `input` into `output`, and returns the minimum.
///
/// # Panics
/// If their lengths differ.
pub fn transform(matrix: Mat4, input: &[Vec4], output: &mut [Vec4]) -> Option<Minimum> {
    assert_eq!(input.len(), output.len(), "the input and the output differ in length");
    let chunks = input.par_chunks(CHUNK).zip(output.par_chunks_mut(CHUNK)).enumerate();
    let minima = chunks.map(|(chunk, (input, output))| {
        let mut least = Rank::NONE;
        for (index, (&p, q)) in (0..).zip(input.iter().zip(output)) {
            *q = matrix * p;
            least = least.min(Rank::of(*q, index));
        }
        Minimum::from_rank(least, (chunk * CHUNK) as u64)
    });
    minima.reduce(|| None, Minimum::lesser)
}

/// The least of the ranks that the GPU's threads left.
pub(crate) fn least(ranks: &[Rank]) -> Rank {
    // Waking the other cores costs as much as reading this many.
    const ALONE: usize = 1 << 17;
    let least = |ranks: &[Rank]| ranks.iter().copied().fold(Rank::NONE, Rank::min);
    if ranks.len() <= ALONE {
        least(ranks)
    } else {
        ranks.par_chunks(ALONE).map(least).reduce(|| Rank::NONE, Rank::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minimum_of(input: &[Vec4]) -> Option<Minimum> {
        transform(Mat4::IDENTITY, input, &mut vec![Vec4::ZERO; input.len()])
    }

    #[test]
    fn a_worked_example() {
        let rows = [1.0, 2.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0, 0.0, 4.0];
        let input = [Vec4::new(1.0, 2.0, 3.0, 4.0), Vec4::new(0.0, 0.0, 1.0, 1.0)];
        let mut output = [Vec4::NAN; 2];
        let minimum = transform(Mat4::from_cols_array(&rows).transpose(), &input, &mut output);
        assert_eq!(output, [Vec4::new(5.0, 2.0, 9.0, 16.0), Vec4::new(0.0, 0.0, 3.0, 4.0)]);
        assert_eq!(minimum, Some(Minimum { index: 1, magnitude: 5.0 }));
    }

    #[test]
    fn a_tie_across_tasks_goes_to_the_lowest_index_and_nan_never_wins() {
        let mut input = vec![Vec4::ONE; 3 * CHUNK + 5];
        input[0] = Vec4::NAN;
        input[CHUNK + 7] = Vec4::X;
        input[3 * CHUNK + 1] = Vec4::Y;
        assert_eq!(minimum_of(&input), Some(Minimum { index: CHUNK as u64 + 7, magnitude: 1.0 }));
    }

    #[test]
    fn nothing_or_only_nan_has_no_minimum() {
        assert_eq!(minimum_of(&[]), None);
        assert_eq!(minimum_of(&[Vec4::NAN; 3]), None);
    }
}
