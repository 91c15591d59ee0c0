//! The transform on the GPU, against the CPU.

use std::assert_matches;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use warpscope::Error;
use warpscope::cust::memory::DeviceBuffer;
use warpscope::cust::stream::{Stream, StreamFlags};
use warpscope::glam::{DMat4, DVec4, Mat4, Vec4};
use warpscope::gpu::{Buffer, Gpu, Launch, Pipeline, Transformer, Variant};
use warpscope::transform::{Minimum, Operands, Vertex, Workload, check, cpu};

use crate::each_module;

const SHAPES: [(u32, u32); 4] = [(1, 1), (3, 33), (50, 256), (2, 512)];

/// Runs every kernel in every shape and mode, checks each against the CPU, and returns the minimum.
fn agreed_minimum<V: Vertex>(gpu: &Gpu, matrix: V::Matrix, vertices: &[V]) -> Option<Minimum> {
    let (count, minimum) = (vertices.len(), cpu::transform(matrix, Operands::MinimumOnly(vertices)).unwrap());
    let mut transformer = Transformer::new(gpu).unwrap();
    let (input, mut output) =
        (Buffer::from_slice(gpu, vertices).unwrap(), Buffer::zeroed(gpu, count).unwrap());
    let shapes = SHAPES.map(|(blocks, threads)| (Some(blocks), Some(threads)));
    // The small grids would take long over a large input.
    let shapes = shapes.into_iter().skip(if count > 10_000 { 2 } else { 0 });
    for (blocks, threads) in shapes.chain([(None, None)]) {
        for (variant, in_place) in
            [(Variant::Blocked, false), (Variant::Fused, false), (Variant::Fused, true)]
        {
            transformer.launch = Launch { variant, blocks, threads };
            output.write(0, &if in_place { vertices.to_vec() } else { vec![V::zeroed(); count] }).unwrap();
            let operands = if in_place {
                Operands::InPlace(&mut output)
            } else {
                Operands::OutOfPlace(&input, &mut output)
            };
            assert_eq!(transformer.run(matrix, operands).unwrap(), minimum, "{:?}", transformer.launch);
            check::all(matrix, vertices, Some(&output.to_vec(count).unwrap()), minimum).unwrap();
        }
        assert_eq!(transformer.run(matrix, Operands::MinimumOnly(&input)).unwrap(), minimum);
    }
    minimum
}

fn any_count_matches<V: Vertex>(gpu: &Gpu) {
    for count in [0, 1, 31, 513, 5_003] {
        let workload = Workload::<V>::new(count, count as u64);
        assert_eq!(agreed_minimum(gpu, workload.matrix, &workload.vertices().unwrap()).is_some(), count > 0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn any_count_in_any_shape_matches_the_cpu() {
    for gpu in each_module() {
        any_count_matches::<Vec4>(&gpu);
        any_count_matches::<DVec4>(&gpu);
    }
}

/// Odd counts of vertices drawn from a few, so that ties abound. Their parts are near one scale, at
/// which squares may overflow or underflow and parts may be denormal, or else are not finite.
fn hard_vertices(scales: &'static [f64]) -> impl Strategy<Value = Vec<DVec4>> {
    let part = prop_oneof![
        12 => -4.0..4.0,
        12 => (0..4u8).prop_map(|steps| 1.0 + f64::from(steps) * f64::EPSILON),
        1 => prop::sample::select(vec![0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]),
    ];
    let pool = prop::collection::vec(prop::array::uniform4(part), 1..300);
    let picks =
        (0..700usize).prop_flat_map(|half| prop::collection::vec(any::<prop::sample::Index>(), 2 * half + 1));
    (prop::sample::select(scales), pool, picks).prop_map(|(scale, pool, picks)| {
        picks.iter().map(|pick| DVec4::from(*pick.get(&pool)) * scale).collect()
    })
}

#[test]
#[ignore = "needs a GPU"]
fn property_the_gpu_and_the_cpu_agree_on_hard_vertices() {
    let matrices =
        || prop_oneof![Just(DMat4::IDENTITY), prop::array::uniform16(-2.0..2.0).prop_map(DVec4::matrix)];
    let runner = || TestRunner::new(Config { cases: 64, failure_persistence: None, ..Config::default() });
    for gpu in each_module() {
        let narrow = (matrices(), hard_vertices(&[1e-44, 1e-39, 1e-22, 5e-15, 1.0, 1e19, 8e37]));
        let test = |(matrix, vertices): (DMat4, Vec<DVec4>)| {
            agreed_minimum(
                &gpu,
                matrix.as_mat4(),
                &vertices.iter().copied().map(DVec4::as_vec4).collect::<Vec<_>>(),
            );
            Ok(())
        };
        runner().run(&narrow, test).unwrap();
        let wide = (matrices(), hard_vertices(&[1e-322, 1e-309, 1e-160, 3e-116, 1.0, 1e154, 4e307]));
        let test = |(matrix, vertices): (DMat4, Vec<DVec4>)| {
            agreed_minimum(&gpu, matrix, &vertices);
            Ok(())
        };
        runner().run(&wide, test).unwrap();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn ties_go_to_the_lowest_index_and_nan_never_wins() {
    for gpu in each_module() {
        let index = |vertices: &[Vec4]| {
            let wide: Vec<_> = vertices.iter().copied().map(Vec4::as_dvec4).collect();
            let minimum = agreed_minimum(&gpu, Mat4::IDENTITY, vertices);
            assert_eq!(agreed_minimum(&gpu, DMat4::IDENTITY, &wide), minimum);
            minimum.map(|minimum| minimum.index)
        };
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
fn a_shape_that_takes_several_launches_matches_the_cpu() {
    fn matches<V: Vertex>(gpu: &Gpu, variant: Variant) {
        let workload = Workload::<V>::new(300_001, 11);
        let (matrix, mut vertices) = (workload.matrix, workload.vertices().unwrap());
        vertices[290_000] = V::zeroed();
        let mut transformer = Transformer::new(gpu).unwrap();
        transformer.launch = Launch { variant, blocks: Some(1), threads: Some(1) };
        let mut buffer = Buffer::from_slice(gpu, &vertices).unwrap();
        let found = transformer.run(matrix, Operands::InPlace(&mut buffer)).unwrap();
        check::all(matrix, &vertices, Some(&buffer.to_vec(vertices.len()).unwrap()), found).unwrap();
    }
    let gpu = Gpu::open(0).unwrap();
    for variant in [Variant::Fused, Variant::Blocked] {
        matches::<Vec4>(&gpu, variant);
        matches::<DVec4>(&gpu, variant);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_input_for_the_short_kernel_matches_the_cpu() {
    for gpu in each_module() {
        let count = 2 * gpu.resources("transform_short").unwrap().suggested.workers() as usize + 77;
        assert!(Transformer::<Vec4>::new(&gpu).unwrap().shape(count, true).unwrap().workers() < count as u64);
        let mut vertices = Workload::<Vec4>::new(count, 5).vertices().unwrap();
        // In place, the threads past the end may load this one after it has shrunk.
        vertices[count - 1] = Vec4::X * 1e-6;
        // With the smaller factor every square underflows.
        for factor in [0.5, 1e-25] {
            let minimum = agreed_minimum(&gpu, Mat4::IDENTITY * factor, &vertices).unwrap();
            assert_eq!(minimum.index, count as u64 - 1);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_last_bit_of_an_f64_decides_among_many_blocks() {
    for gpu in each_module() {
        let mut vertices = vec![DVec4::X * 1f64.next_up(); 40_000];
        vertices[33_333] = DVec4::X;
        let mut transformer = Transformer::new(&gpu).unwrap();
        transformer.launch.threads = Some(1);
        let mut buffer = Buffer::from_slice(&gpu, &vertices).unwrap();
        let minimum = transformer.run(DMat4::IDENTITY, Operands::InPlace(&mut buffer)).unwrap();
        assert_eq!(minimum, Some(Minimum { index: 33_333, magnitude: 1.0 }));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_earlier_minimum_never_leaks_into_a_later_one() {
    for gpu in each_module() {
        let (mut transformer, input) =
            (Transformer::new(&gpu).unwrap(), Buffer::from_slice(&gpu, &[Vec4::X]).unwrap());
        for size in 1..600u16 {
            let minimum = transformer.run(Mat4::IDENTITY * f32::from(size), Operands::MinimumOnly(&input));
            assert_eq!(minimum.unwrap(), Some(Minimum { index: 0, magnitude: size.into() }));
        }
    }
}

/// Puts a lesser vertex ever further into a buffer of NaN.
fn finds_each_of<V: Vertex>(indices: &[usize], vertex: impl Fn(f64) -> V) {
    let (gpu, matrix) = (Gpu::open(0).unwrap(), V::matrix(DMat4::IDENTITY.to_cols_array()));
    let count = indices.last().unwrap() + 2;
    let (mut transformer, mut buffer) =
        (Transformer::new(&gpu).unwrap(), Buffer::zeroed(&gpu, count).unwrap());
    buffer.poison(count).unwrap();
    for (&index, magnitude) in indices.iter().zip([4.0, 2.0, 1.0]) {
        buffer.write(index, &[vertex(magnitude); 2]).unwrap();
        let expected = Some(Minimum { index: index as u64, magnitude });
        assert_eq!(transformer.run(matrix, Operands::MinimumOnly(&buffer)).unwrap(), expected);
        assert_eq!(transformer.run(matrix, Operands::InPlace(&mut buffer)).unwrap(), expected);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn with_72_gib_of_memory_indices_go_past_32_bits() {
    finds_each_of(&[(1 << 31) - 1, 3 << 30, (1 << 32) + 5], |size| Vec4::X * size as f32);
    finds_each_of(&[1 << 30, (1 << 31) + 5], |size| DVec4::X * size);
}

#[test]
#[ignore = "needs a GPU"]
fn cust_buffers_work_on_the_callers_stream_and_misfits_are_refused() {
    let gpu = Gpu::open(0).unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    let mut transformer = Transformer::<Vec4>::on_stream(&gpu, &stream).unwrap();
    let mut scalars =
        DeviceBuffer::from_slice(&[3f32, 0.0, 4.0, 0.0, 0.0, 1.0, 0.0, 0.0, 9.0, 9.0, 9.0, 9.0]).unwrap();
    // SAFETY: the buffer outlives the call to `minimum`.
    unsafe { transformer.enqueue_unchecked(Mat4::IDENTITY * 2.0, Operands::InPlace(&mut scalars)).unwrap() };
    assert_eq!(transformer.minimum().unwrap(), Some(Minimum { index: 1, magnitude: 2.0 }));
    assert_eq!(scalars.as_host_vec().unwrap()[..3], [6.0, 0.0, 8.0]);

    for (from, to, cause) in [
        (0..3, 4..7, "3 scalars"),
        (1..5, 8..12, "16 bytes"),
        (0..8, 4..12, "overlap"),
        (0..4, 4..12, "output 2"),
    ] {
        let (from, mut to) = (scalars.index(from), scalars.index(to));
        // SAFETY: both are parts of `scalars`.
        let error =
            unsafe { transformer.run_unchecked(Mat4::IDENTITY, Operands::OutOfPlace(&from, &mut to)) };
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
    let other = gpu.in_new_context().unwrap();
    let (foreign, custs) =
        (Buffer::from_slice(&other, &[Vec4::X]).unwrap(), DeviceBuffer::from_slice(&[1f32; 4]).unwrap());
    assert_matches!(transformer.run(Mat4::IDENTITY, Operands::MinimumOnly(&custs)), Err(Error::Input(_)));
    assert!(transformer.run(Mat4::IDENTITY, Operands::MinimumOnly(&foreign)).is_err());
}

fn streams_through<V: Vertex>(gpus: &[Gpu]) {
    let mut pipeline = Pipeline::<V>::new(gpus).unwrap();
    for count in [0, 1, 700_001] {
        let workload = Workload::<V>::new(count, 3);
        let (matrix, mut input, mut output) =
            (workload.matrix, workload.vertices().unwrap(), vec![V::zeroed(); count]);
        let found = pipeline.run(matrix, Operands::OutOfPlace(&input, &mut output)).unwrap();
        check::all(matrix, &input, Some(&output), found).unwrap();
        assert_eq!(pipeline.run(matrix, Operands::InPlace(&mut input)).unwrap(), found);
        assert!(input == output);

        // A zero in the last share wins, until the first share ties with it.
        for index in [count.wrapping_sub(1), count / 3].into_iter().filter(|&index| index < count) {
            input[index] = V::zeroed();
            let found = pipeline.run(matrix, Operands::MinimumOnly(&input)).unwrap();
            assert_eq!(found, Some(Minimum { index: index as u64, magnitude: 0.0 }));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn host_slices_stream_through_one_context_and_through_two() {
    for gpu in each_module() {
        let gpus = [gpu.clone(), gpu.in_new_context().unwrap()];
        assert_eq!(Pipeline::<Vec4>::new(&gpus).unwrap().shares(1001), [500, 501]);
        for gpus in [&gpus[..1], &gpus] {
            streams_through::<Vec4>(gpus);
            streams_through::<DVec4>(gpus);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_call_on_device_buffers_allocates_nothing() {
    let gpu = Gpu::open(0).unwrap();
    let (mut transformer, mut buffer) =
        (Transformer::<DVec4>::new(&gpu).unwrap(), Buffer::zeroed(&gpu, 1 << 24).unwrap());
    let spare = gpu.spare_memory().unwrap();
    let mut call =
        || assert!(transformer.run(DMat4::IDENTITY, Operands::InPlace(&mut buffer)).unwrap().is_some());
    // The bindings allocate once for each driver function, to look it up.
    call();
    assert_eq!(allocation_counter::measure(call).count_total, 0);
    assert_eq!(gpu.spare_memory().unwrap(), spare);
}
