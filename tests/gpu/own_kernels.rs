//! The library on kernels that are not its own: loading, launching and timing.

use device_tour as tour;
use warpscope::bench::{GpuTime, L2};
use warpscope::criterion::measurement::Measurement;
use warpscope::cust::stream::{Stream, StreamFlags};
use warpscope::glam::{Mat4, Vec4};
use warpscope::gpu::{Address, Buffer, Entry, Gpu, Grid, Module, Shape, Timer, Transformer};
use warpscope::transform::Operands;

/// Waits for so many nanoseconds.
const WAIT: &str = ".version 7.0\n.target sm_70\n.address_size 64
.visible .entry wait(.param .u64 time) {
    .reg .u64 end, now; .reg .pred early;
    ld.param.u64 end, [time]; mov.u64 now, %globaltimer; add.u64 end, end, now;
again:
    mov.u64 now, %globaltimer; setp.lt.u64 early, now, end; @early bra again;
    ret;
}";

fn tour() -> (Gpu, Module) {
    let gpu = Gpu::open(0).unwrap();
    let module = Module::load(&gpu, include_str!("tour/tour.ptx")).unwrap();
    (gpu, module)
}

/// Launches one block. The callers' buffers have the sizes that the tour's kernels document.
fn run<P>(module: &Module, entry: &Entry<P>, threads: u32, params: P) {
    // SAFETY: as above.
    unsafe { module.kernel(entry).unwrap().launch(Shape { blocks: 1, threads }, params).unwrap() }
}

fn poisoned<T: bytemuck::Pod>(gpu: &Gpu, len: usize) -> Buffer<T> {
    let mut buffer = Buffer::zeroed(gpu, len).unwrap();
    buffer.poison(len).unwrap();
    buffer
}

#[test]
#[ignore = "needs a GPU"]
fn arguments_and_a_grid_arrive() {
    let (gpu, module) = tour();
    let out = poisoned(&gpu, 4);
    run(&module, &tour::ARGUMENTS, 1, (200, out.address(), 60_000, 1.5, u64::MAX - 1));
    assert_eq!(out.to_vec(4).unwrap(), [200, 60_000, 1.5f32.to_bits().into(), u64::MAX - 1]);

    let (out, grid) = (poisoned(&gpu, 8 * 15 * 6), Grid { blocks: [2, 3, 2], threads: [4, 5, 3] });
    // SAFETY: there is an element for each thread.
    unsafe { module.kernel(&tour::COORDINATES).unwrap().launch(grid, out.address()).unwrap() };
    let expected = Vec::from_iter((0..8 * 15 * 6).map(|index| [index % 8, index / 8 % 15, index / 120]));
    assert_eq!(out.to_vec(out.len()).unwrap(), expected);
}

#[test]
#[ignore = "needs a GPU"]
fn each_kind_of_memory_holds_what_was_put_there() {
    let (gpu, module) = tour();
    let bytes = Vec::from_iter(150..214u8);
    let (to, from) = (poisoned(&gpu, 64), Buffer::from_slice(&gpu, &bytes).unwrap());
    run(&module, &tour::PIECES, 1, (to.address(), from.address()));
    assert_eq!(to.to_vec(64).unwrap(), bytes);

    let len = gpu.info().block_shared_limit / 4;
    let words = Buffer::from_slice(&gpu, &Vec::from_iter(0..len)).unwrap();
    let reverse = module.kernel(&tour::REVERSE).unwrap().with_shared(4 * len).unwrap();
    // SAFETY: both arrays have `len` words.
    unsafe { reverse.launch(Shape { blocks: 1, threads: 256 }, (words.address(), len)).unwrap() };
    assert!(words.to_vec(words.len()).unwrap().into_iter().eq((0..len).rev()));

    let (values, weights) = ([0.1, 2.0, 1e9], [0.3f64, 4.0, 7.0]);
    module.set_constant(tour::WEIGHTS.name, &weights).unwrap();
    let results = Buffer::from_slice(&gpu, &values).unwrap();
    run(&module, &tour::WEIGH, 3, results.address());
    assert_eq!(results.to_vec(3).unwrap(), [0, 1, 2].map(|at| values[at].mul_add(weights[at], 1.0).sqrt()));
}

#[test]
#[ignore = "needs a GPU"]
fn barriers_warps_and_atomics_do_what_they_say() {
    let (gpu, module) = tour();
    let out = poisoned(&gpu, 64);
    run(&module, &tour::TOGETHER, 64, out.address());
    for (me, found) in (0u32..).zip(out.to_vec(64).unwrap()) {
        let (lane, first) = (me % 32, me / 32 * 32);
        let (up, down) = (if lane < 2 { me } else { me - 2 }, if lane < 30 { me + 2 } else { me });
        let (votes, sum) = (if first == 0 { 2 } else { 1 }, (first..first + 32).sum());
        assert_eq!(found, [1063 - me, 63 - me, 13, 2, 1, first + 7, up, down, 3 * (me ^ 3), 0xf, votes, sum]);
    }

    let words = Buffer::from_slice(&gpu, &[0, 0, 0, 0xff, 0x30, 0, 0, 7, 0]).unwrap();
    let float = Buffer::zeroed(&gpu, 1).unwrap();
    run(&module, &tour::ATOMICS, 100, (words.address(), float.address()));
    assert_eq!(words.to_vec(9).unwrap(), [4950, -94i32 as u32, 99, 0xf0, 0x3f, 100, 9, 100, 1]);
    assert_eq!(float.to_vec(1).unwrap(), [50.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_bad_module_entry_or_shape_is_an_error_that_says_why() {
    let (gpu, module) = tour();
    let refusal = Module::load(&gpu, &WAIT.replace("add.u64", "sum.u64")).unwrap_err().to_string();
    assert!(refusal.contains("line 6") && refusal.contains("sum"), "{refusal}");
    let kernel = module.kernel(&tour::COORDINATES).unwrap();
    // SAFETY: the driver refuses this shape.
    let too_tall =
        unsafe { kernel.launch(Grid { blocks: [1, 70_000, 1], threads: [1; 3] }, Address::new(0)) };
    for (error, cause) in [
        (
            module.kernel(&Entry::<(u64, u64)>::new("reverse")).err(),
            "[8, 4] bytes, and would be given [8, 8]",
        ),
        (module.kernel(&Entry::<u64>::single("reverse")).err(), "would be given [8]"),
        (module.kernel(&Entry::<()>::new("revers")).err(), "\"reverse\""),
        (module.set_constant("WEIGHTS", &0u32).err(), "has 24 bytes"),
        (Module::load(&gpu, "kernels.ptx").err(), "not the text"),
        (too_tall.err(), "65535"),
        (kernel.with_shared(gpu.info().block_shared_limit + 1).err(), "has room for"),
    ] {
        assert!(error.as_ref().unwrap().to_string().contains(cause), "{error:?}");
    }
    gpu.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn the_callers_stream_is_timed_or_refused() {
    let gpu = Gpu::open(0).unwrap();
    let (module, stream) =
        (Module::load(&gpu, WAIT).unwrap(), Stream::new(StreamFlags::DEFAULT, None).unwrap());
    let (wait, mut timer) = (module.kernel(&Entry::single("wait")).unwrap(), Timer::new(&gpu).unwrap());
    // SAFETY: the kernel touches no memory.
    let enqueue = || unsafe { wait.launch_on(&stream, Shape { blocks: 1, threads: 1 }, 500_000u64) };
    enqueue().unwrap();
    let time = timer.time_on(&stream, enqueue).unwrap().unwrap();
    assert!(gpu.is_instrumented() || (499.0..520.0).contains(&time), "{time}");

    let mut vertices = Buffer::from_slice(&gpu, &[Vec4::ONE]).unwrap();
    let mut transformer = Transformer::on_stream(&gpu, &stream).unwrap();
    let mut transform = || transformer.enqueue(Mat4::IDENTITY, Operands::InPlace(&mut vertices));
    transform().unwrap();
    let through_cust = || {
        stream.add_callback(Box::new(|| ())).unwrap();
        Ok(())
    };
    for refused in [timer.time(enqueue), timer.time(transform), timer.time(through_cust)] {
        assert!(refused.unwrap_err().to_string().contains("time_on"));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn criterion_gets_the_time_on_the_gpu_with_l2_as_it_was_asked_for() {
    let gpu = Gpu::open(0).unwrap();
    let [cold, warm] = [L2::Cold, L2::Warm].map(|l2| GpuTime::new(&gpu, l2).unwrap());
    let module = Module::load(&gpu, WAIT).unwrap();
    let wait = module.kernel(&Entry::single("wait")).unwrap();
    // SAFETY: the kernel touches no memory.
    let enqueue = || unsafe { wait.launch(Shape { blocks: 1, threads: 1 }, 500_000u64) };
    let apart = [&cold, &warm].map(|time| time.total(10, enqueue));
    warm.start();
    (0..10).for_each(|_| enqueue().unwrap());
    for total in [apart[0], apart[1], warm.end(())] {
        assert!((4.99e6..5.2e6).contains(&total), "{total} ns");
    }

    let bytes = gpu.info().l2 as usize / 6;
    let (source, mut target) = (poisoned::<u8>(&gpu, bytes), poisoned(&gpu, bytes));
    let [slow, fast] = [&cold, &warm].map(|time| time.total(50, || target.enqueue_copy_from(&source)));
    assert!(slow > 1.1 * fast, "{slow} ns cold, and {fast} ns warm");
    let ceilings = [cold.ceiling(1), warm.ceiling(1), warm.ceiling(1 << 32)];
    assert_eq!(ceilings.map(|ceiling| ceiling.level), ["DRAM", "L2", "DRAM"]);
    let [dram, l2, _] = ceilings.map(|ceiling| ceiling.rate.clone().unwrap());
    assert!(l2 > dram && dram > 100.0 * bytes as f64 / slow, "{l2} and {dram} GB/s");
}
