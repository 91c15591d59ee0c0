//! Checks a transform the slow way: one vertex at a time with glam, and each is ranked.

use num_traits::Float;
use rayon::prelude::*;

use super::{Least, Minimum, Vertex};
use crate::{Error, Result};

/// Checks each bit of `output`, if there is one, and that `found` is the minimum.
pub fn all<V: Vertex>(
    matrix: V::Matrix,
    input: &[V],
    output: Option<&[V]>,
    found: Option<Minimum>,
) -> Result<()> {
    minimum::<V>(found, part(matrix, 0, input, output)?)
}

/// Checks the outputs of the part that starts at index `first`, and returns its least.
pub(crate) fn part<V: Vertex>(
    matrix: V::Matrix,
    first: usize,
    input: &[V],
    output: Option<&[V]>,
) -> Result<Least> {
    // A NaN's payload depends on the processor.
    let same = |(a, b): (V::Scalar, V::Scalar)| {
        bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b) || (a.is_nan() && b.is_nan())
    };
    let check = |(offset, &p): (usize, &V)| {
        let q: [V::Scalar; 4] = (matrix * p).into();
        match output.map(|output| output[offset].into()) {
            Some(found) if !found.into_iter().zip(q).all(same) => Err(Error::Verification(format!(
                "vertex {} is {found:?}, where the CPU finds {q:?}",
                first + offset
            ))),
            _ => Ok(Least::of(V::from(q), first + offset)),
        }
    };
    input.par_iter().enumerate().map(check).try_reduce(|| Least::NONE, |a, b| Ok(a.min(b)))
}

/// Checks that `found` is the least of all the parts.
pub(crate) fn minimum<V: Vertex>(found: Option<Minimum>, least: Least) -> Result<()> {
    let expected = least.minimum::<V>();
    let wrong = || Error::Verification(format!("the minimum is {found:?}, where the CPU finds {expected:?}"));
    (found == expected).then_some(()).ok_or_else(wrong)
}

#[cfg(test)]
mod tests {
    use glam::Vec4;

    use super::*;
    use crate::transform::{Operands, Workload, cpu};

    #[test]
    fn it_agrees_with_the_transform_and_sees_one_wrong_bit_or_a_wrong_index() {
        let workload = Workload::<Vec4>::new(50_001, 7);
        let (input, mut output) = (workload.vertices().unwrap(), vec![Vec4::NAN; workload.count]);
        let found = cpu::transform(workload.matrix, Operands::OutOfPlace(&input[..], &mut output)).unwrap();
        all(workload.matrix, &input, Some(&output), found).unwrap();

        let other = found.map(|minimum| Minimum { index: minimum.index + 1, ..minimum });
        assert!(matches!(all(workload.matrix, &input, None, other), Err(Error::Verification(_))));
        output[40_000].z = output[40_000].z.next_up();
        let error = all(workload.matrix, &input, Some(&output), found).unwrap_err();
        assert!(error.to_string().contains("vertex 40000"), "{error}");
    }
}
