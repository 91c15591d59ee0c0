//! Runs our kernels beside the baselines, and prints the tables of docs/performance.md and docs/tuning.md.

mod programs;
mod tuning;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use programs::Programs;
use warpscope::analysis::median;
use warpscope::experiment::{Backend, Experiment, Load, Space};
use warpscope::glam::Vec4;
use warpscope::gpu::{Buffer, Chaser, Gpu, Pipeline, Transformer};
use warpscope::measure::{Sampling, Target};
use warpscope::probes::SILENT;
use warpscope::probes::transform::{self, Precision, Request, wall_time};
use warpscope::report::Run;
use warpscope::transform::{Operands, Workload, allocate, check};
use warpscope::units::{GIB, KIB, MIB};

const SIZES: [(&str, usize); 5] = [
    ("1 Mi", 1 << 20),
    ("3,000,001", 3_000_001),
    ("16 Mi", 1 << 24),
    ("50,000,017", 50_000_017),
    ("128 Mi", 1 << 27),
];
/// The vertices in the tables of host memory.
const HOST_VERTICES: usize = GIB as usize / size_of::<Vec4>();

/// Compares warpscope with CUDA C++, CUB, cuBLAS and PyTorch on GPU 0
#[derive(Parser)]
struct Args {
    /// The tables to print [default: all]
    tables: Vec<Table>,
    /// Leave PyTorch out
    #[arg(long)]
    no_pytorch: bool,
    /// Take the CUDA programs from this folder, and do not run nvcc
    #[arg(long, value_name = "FOLDER")]
    built: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Transform,
    Latency,
    Host,
    Primitives,
    Tuning,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (gpu, programs) = (Gpu::open(0)?, Programs::new(args.built)?);
    println!("{}, CUDA {}", gpu.info().name, gpu.info().cuda_version);
    for table in if args.tables.is_empty() { Table::value_variants() } else { &args.tables } {
        match table {
            Table::Transform => transform_table(&gpu, &programs, !args.no_pytorch)?,
            Table::Latency => latency_table(&gpu, &programs)?,
            Table::Host => host_table(&gpu)?,
            Table::Primitives => primitives_table(&programs)?,
            Table::Tuning => {
                tuning::tables(&mapped(&["shared", "l2", "waits", "fetches", "bandwidth"])?, &programs)?
            }
        }
    }
    Ok(())
}

fn header(corner: &str, columns: &[&str]) {
    println!("\n| {corner} | {} |\n|---{}|", columns.join(" | "), "|--:".repeat(columns.len()));
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

fn fact(run: &Run, name: &str) -> Result<f64> {
    run.value(&format!("transform.{name}")).with_context(|| format!("no {name} among {:?}", run.facts))
}

/// A fact of our transform at each size.
fn facts(runs: &[Run], name: &str) -> Result<Vec<f64>> {
    runs.iter().map(|run| fact(run, name)).collect()
}

fn transform_table(gpu: &Gpu, programs: &Programs, pytorch: bool) -> Result<()> {
    let ours = |request: Request| -> Result<Vec<Run>> {
        let at = |&(_, count): &(_, usize)| {
            let mut run = Run::default();
            transform::on_gpu(gpu, &Request { vertices: count as u64, ..request }, &mut run, SILENT)?;
            Ok(run)
        };
        SIZES.iter().map(at).collect()
    };
    let storing = ours(Request::default())?;
    let minimum_only = ours(Request { stores: false, ..Request::default() })?;
    let wide = ours(Request { precision: Precision::F64, ..Request::default() })?;

    let counts = SIZES.map(|(_, count)| count.to_string());
    let mut figures = programs.cuda("transform", &counts)?;
    if pytorch {
        figures.extend(programs.python("transform", &counts).context("--no-pytorch leaves PyTorch out")?);
    }
    let mut baselines =
        indexmap::IndexMap::from([("The driver's copy".to_owned(), facts(&storing, "copy_time")?)]);
    for figure in figures {
        let size = SIZES.iter().position(|&(_, count)| count == figure.size).context("an unknown size")?;
        let index = fact(&storing[size], "index")? as u64;
        ensure!(
            figure.index == Some(index),
            "{} found vertex {:?}, and we found {index}",
            figure.name,
            figure.index
        );
        baselines.entry(figure.name).or_default().push(figure.value);
    }

    let labels = SIZES.map(|(label, _)| label);
    header("f32: µs (over warpscope's)", &labels);
    for (name, runs, only) in
        [("**warpscope**", &storing, false), ("**warpscope, minimum only**", &minimum_only, true)]
    {
        let own = facts(runs, "time")?;
        row(name, own.iter().map(|time| format!("{time:.1}")));
        for (name, times) in baselines.iter().filter(|(name, _)| name.ends_with("minimum only") == only) {
            row(name, times.iter().zip(&own).map(|(time, own)| format!("{time:.1} ({:.3})", time / own)));
        }
    }
    header("warpscope: GB/s", &labels);
    for (name, runs) in [("f32", &storing), ("f64", &wide)] {
        row(name, facts(runs, "bandwidth")?.iter().map(|rate| format!("{rate:.0}")));
    }
    Ok(())
}

fn latency_table(gpu: &Gpu, programs: &Programs) -> Result<()> {
    const LOADS: u32 = 1 << 15;
    let mut chaser = Chaser::new(gpu)?;
    let sm = chaser.sms()[0];
    let chases = [
        ("chase_shared", "Shared memory", Space::Shared, Load::Ca, KIB),
        ("chase_constant", "Constant L1", Space::Constant, Load::Ca, KIB),
        ("chase_ca", "L1", Space::Global, Load::Ca, KIB),
        ("chase_nc", "L1", Space::Global, Load::Nc, KIB),
        ("chase_plain", "L1", Space::Global, Load::Plain, KIB),
        // Each line of L2 has its own latency, so both sides average over many.
        ("chase_cg", "L2", Space::Global, Load::Cg, 4 * MIB),
        ("chase_cv", "L2", Space::Global, Load::Cv, 4 * MIB),
    ];
    let args = chases
        .iter()
        .flat_map(|(kernel, .., bytes)| [kernel.to_string(), bytes.to_string(), LOADS.to_string()]);
    let twins = programs.cuda("chase", [sm.to_string()].into_iter().chain(args))?;

    header("Cycles a load", &["Served by", "Rust", "CUDA C++"]);
    for ((kernel, level, space, load, footprint), twin) in chases.into_iter().zip(twins) {
        let experiment =
            Experiment { space, load, footprint, loads: LOADS, sm: Some(sm), ..Experiment::default() };
        let cycles = median(&chaser.run(experiment)?.cycles);
        row(&format!("`{kernel}`"), [level.into(), format!("{cycles:.2}"), format!("{:.2}", twin.value)]);
    }
    Ok(())
}

/// These groups of the map of GPU 0.
fn mapped(groups: &[&str]) -> Result<Run> {
    Ok(Target::default().map(groups, Sampling::default(), SILENT)?.runs.remove(0))
}

/// The baselines name each figure as its fact is named.
fn primitives_table(programs: &Programs) -> Result<()> {
    let run = mapped(&["waits", "fetches"])?;
    header("Fact", &["warpscope", "CUDA C++", "Ratio"]);
    for figure in programs.cuda("waits", [""; 0])?.into_iter().chain(programs.cuda("fetches", [""; 0])?) {
        let ours =
            run.value(&figure.name).with_context(|| format!("no {} among {:?}", figure.name, run.facts))?;
        let cells =
            [format!("{ours:.1}"), format!("{:.1}", figure.value), format!("{:.3}", ours / figure.value)];
        row(&format!("`{}`", figure.name), cells);
    }
    Ok(())
}

fn host_table(gpu: &Gpu) -> Result<()> {
    let workload = Workload::<Vec4>::new(HOST_VERTICES, 1);
    let (matrix, input, mut output) =
        (workload.matrix, workload.vertices()?, allocate(HOST_VERTICES as u64)?);
    let mut milliseconds = |work: &mut dyn FnMut(&mut [Vec4]) -> warpscope::Result<_>| -> Result<f64> {
        output.fill(Vec4::NAN);
        let found = work(&mut output)?;
        check::all(matrix, &input, Some(&output), found)?;
        let sample = |_| {
            let (found, time) = wall_time(|| work(&mut output));
            found.map(|_| time / 1e3)
        };
        Ok(median(&(0..5).map(sample).collect::<Result<Vec<_>, _>>()?))
    };

    let gpus = std::slice::from_ref(gpu);
    let mut pipeline = Pipeline::new(gpus)?;
    let piped = milliseconds(&mut |output| pipeline.run(matrix, Operands::OutOfPlace(&input, output)))?;
    let fresh =
        milliseconds(&mut |output| Pipeline::new(gpus)?.run(matrix, Operands::OutOfPlace(&input, output)))?;
    let (mut buffer, mut transformer) = (Buffer::zeroed(gpu, HOST_VERTICES)?, Transformer::new(gpu)?);
    let serial = milliseconds(&mut |output| {
        buffer.write(0, &input)?;
        let found = transformer.run(matrix, Operands::InPlace(&mut buffer))?;
        buffer.read(0, output).map(|()| found)
    })?;
    let on_cpu =
        transform::on_cpu(&Request { vertices: HOST_VERTICES as u64, ..Request::default() }, SILENT)?;
    let (cpu, copy) = (fact(&on_cpu, "time")? / 1e3, fact(&on_cpu, "copy_time")? / 1e3);

    header("1 GiB of f32 in pageable memory", &["ms", "Over the first of its kind"]);
    for (name, time, first) in [
        ("GPU: `Pipeline::run`", piped, piped),
        ("GPU: the same with `Pipeline::new`", fresh, piped),
        ("GPU: copy in, run, copy out", serial, piped),
        (&format!("{}: `cpu::transform`", on_cpu.device.name), cpu, cpu),
        (&format!("{}: `memcpy`", on_cpu.device.name), copy, cpu),
    ] {
        row(name, [format!("{time:.1}"), format!("{:.2}", time / first)]);
    }
    Ok(())
}
