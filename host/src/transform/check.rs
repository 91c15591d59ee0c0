//! Checks a transform the slow way: one vertex at a time with glam, and each is ranked.

use std::ops::Range;

use bytemuck::bytes_of;
use num_traits::Float;
use rayon::prelude::*;

use super::workload::TASK;
use super::{Least, Minimum, Vertex, Workload};
use crate::{Error, Result};

/// Checks each bit of `output`, if there is one, and that `found` is the minimum.
pub fn all<V: Vertex>(
    matrix: V::Matrix,
    input: &[V],
    output: Option<&[V]>,
    found: Option<Minimum>,
) -> Result<()> {
    let task = |part: Range<usize>| {
        run(matrix, part.start, &input[part.clone()], output.map(|output| &output[part]))
    };
    minimum::<V>(found, in_tasks(0..input.len(), task)?)
}

/// Checks the `output` of a part of a workload, whose input it makes again, and returns the part's least.
pub(crate) fn of_workload<V: Vertex>(
    workload: &Workload<V>,
    part: Range<usize>,
    output: Option<&[V]>,
) -> Result<Least> {
    in_tasks(part.clone(), |task| {
        let mut least = Least::NONE;
        workload.try_each_run(task, |first, input| {
            let output = output.map(|output| &output[first - part.start..][..input.len()]);
            run(workload.matrix, first, input, output).map(|own| least = least.min(own))
        })?;
        Ok(least)
    })
}

/// Shares a part out among the cores, and returns the least that `check` finds.
fn in_tasks(part: Range<usize>, check: impl Fn(Range<usize>) -> Result<Least> + Sync) -> Result<Least> {
    let tasks = part.clone().into_par_iter().step_by(TASK);
    tasks
        .map(|first| check(first..part.end.min(first + TASK)))
        .try_reduce(|| Least::NONE, |a, b| Ok(a.min(b)))
}

/// Checks the outputs of the run that starts at index `first`, and returns its least.
fn run<V: Vertex>(matrix: V::Matrix, first: usize, input: &[V], output: Option<&[V]>) -> Result<Least> {
    let mut least = Least::NONE;
    for (offset, &p) in input.iter().enumerate() {
        let q = matrix * p;
        if let Some(found) = output.map(|output| &output[offset])
            && bytes_of(found) != bytes_of(&q)
        {
            allow_other_nan(first + offset, *found, q)?;
        }
        let own = Least::of(q, first + offset);
        if own.size < least.size {
            least = own;
        }
    }
    Ok(least)
}

/// Fails unless two vertices differ only in a NaN's payload, which depends on the processor.
#[cold]
fn allow_other_nan<V: Vertex>(index: usize, found: V, expected: V) -> Result<()> {
    let (found, expected): ([V::Scalar; 4], [V::Scalar; 4]) = (found.into(), expected.into());
    let same = |(a, b): (V::Scalar, V::Scalar)| bytes_of(&a) == bytes_of(&b) || (a.is_nan() && b.is_nan());
    let wrong =
        || Error::Verification(format!("vertex {index} is {found:?}, where the CPU finds {expected:?}"));
    found.into_iter().zip(expected).all(same).then_some(()).ok_or_else(wrong)
}

/// Checks that `found` is the least of all the parts.
pub(crate) fn minimum<V: Vertex>(found: Option<Minimum>, least: Least) -> Result<()> {
    let expected = least.minimum::<V>();
    let wrong = || Error::Verification(format!("the minimum is {found:?}, where the CPU finds {expected:?}"));
    (found == expected).then_some(()).ok_or_else(wrong)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use glam::Vec4;

    use super::*;
    use crate::transform::{Operands, cpu};

    #[test]
    fn it_agrees_with_the_transform_and_sees_one_wrong_bit_or_a_wrong_index() {
        let workload = Workload::<Vec4>::new(50_001, 7);
        let (input, mut output) = (workload.vertices().unwrap(), vec![Vec4::NAN; workload.count]);
        let found = cpu::transform(workload.matrix, Operands::OutOfPlace(&input[..], &mut output)).unwrap();
        all(workload.matrix, &input, Some(&output), found).unwrap();

        let other = found.map(|minimum| Minimum { index: minimum.index + 1, ..minimum });
        assert_matches!(all(workload.matrix, &input, None, other), Err(Error::Verification(_)));
        output[40_000].z = output[40_000].z.next_up();
        let error = all(workload.matrix, &input, Some(&output), found).unwrap_err();
        assert!(error.to_string().contains("vertex 40000"), "{error}");

        let of_part = |part: Range<usize>| of_workload(&workload, part.clone(), Some(&output[part]));
        assert!(of_part(30_001..50_001).unwrap_err().to_string().contains("vertex 40000"));
        let alone = Least::of(workload.matrix * input[40_000], 40_000);
        minimum::<Vec4>(found, of_part(0..40_000).unwrap().min(alone).min(of_part(40_001..50_001).unwrap()))
            .unwrap();
    }
}
