//! The transform kernels, against the CPU.

use warpscope::glam::{Mat4, Vec4};
use warpscope::gpu::{Buffer, Gpu, Shape, Transformer, Variant};
use warpscope::transform::{Minimum, Workload, cpu};

use crate::each_module;

const SHAPES: [(u32, u32); 5] = [(1, 1), (3, 33), (7, 100), (50, 256), (2, 1024)];

/// Runs both kernels in every shape, checks them against the CPU, and returns the minimum.
fn agreed_minimum(gpu: &Gpu, matrix: Mat4, vertices: &[Vec4]) -> Option<Minimum> {
    let mut expected = vec![Vec4::ZERO; vertices.len()];
    let minimum = cpu::transform(matrix, vertices, &mut expected);
    // NaNs differ in their payloads.
    let bits = |vertices: &[Vec4]| -> Vec<_> {
        vertices
            .iter()
            .flat_map(Vec4::to_array)
            .map(|part| (!part.is_nan()).then(|| part.to_bits()))
            .collect()
    };
    let mut transformer = Transformer::new(gpu).unwrap();
    let (input, mut output) =
        (Buffer::from_slice(gpu, vertices).unwrap(), Buffer::zeroed(gpu, vertices.len()).unwrap());
    let shapes = SHAPES.map(|(blocks, threads)| Shape { blocks, threads });
    for shape in shapes.into_iter().chain([Transformer::shape(vertices.len(), None)]) {
        for variant in [Variant::Fused, Variant::Blocked] {
            output.write(0, &vec![Vec4::splat(-7.0); vertices.len()]).unwrap();
            transformer.enqueue(variant, shape, matrix, &input, &mut output).unwrap();
            assert_eq!(transformer.minimum().unwrap(), minimum, "{variant:?} in {shape:?}");
            assert!(
                bits(&output.to_vec(vertices.len()).unwrap()) == bits(&expected),
                "{variant:?} in {shape:?}"
            );
        }
    }
    minimum
}

#[test]
#[ignore = "needs a GPU"]
fn any_count_in_any_shape_matches_the_cpu() {
    for gpu in each_module() {
        for count in [0, 1, 31, 513, 20_011] {
            let (workload, mut vertices) = (Workload::new(count, count as u64), vec![Vec4::ZERO; count]);
            workload.fill(0, &mut vertices);
            assert_eq!(agreed_minimum(&gpu, workload.matrix, &vertices).is_some(), count > 0);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn ties_go_to_the_lowest_index_and_nan_never_wins() {
    for gpu in each_module() {
        let index =
            |vertices: &[Vec4]| agreed_minimum(&gpu, Mat4::IDENTITY, vertices).map(|minimum| minimum.index);
        let mut vertices = vec![Vec4::NAN; 3000];
        assert_eq!(index(&vertices), None);
        vertices[1234..].fill(Vec4::ONE);
        assert_eq!(index(&vertices), Some(1234));
        vertices[2999] = Vec4::X;
        assert_eq!(index(&vertices), Some(2999));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn squares_that_overflow_or_underflow_are_still_ordered() {
    for gpu in each_module() {
        for scale in [1e30, 1e-30, 1e-42] {
            let vertices = [3.0, 2.0, 1.0, 4.0].map(|size| Vec4::splat(size * scale));
            assert_eq!(agreed_minimum(&gpu, Mat4::IDENTITY, &vertices).unwrap().index, 2);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_earlier_minimum_never_leaks_into_a_later_one() {
    for gpu in each_module() {
        let mut transformer = Transformer::new(&gpu).unwrap();
        let (input, mut output) =
            (Buffer::from_slice(&gpu, &[Vec4::X]).unwrap(), Buffer::zeroed(&gpu, 1).unwrap());
        for size in 1..600u16 {
            let minimum = transformer.run(Mat4::IDENTITY * f32::from(size), &input, &mut output).unwrap();
            assert_eq!(minimum, Some(Minimum { index: 0, magnitude: size.into() }));
        }
    }
}
