//! Build tasks, run as `cargo xtask`.

mod codegen;
mod dist;
mod ptx;
mod sass;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use cargo_warpscope::tools::Tools;
use clap::Parser;
use xshell::{Shell, cmd};

/// warpscope's build tasks. None needs a GPU or the CUDA toolkit.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the kernels to the PTX modules that are committed
    BuildKernels {
        /// Change nothing, and fail if a module is stale
        #[arg(long)]
        check: bool,
    },
    /// Assemble every module with ptxas, check the SASS, and leave it in target/sass
    Assemble,
    /// Show a kernel's Rust, PTX and SASS, or list the kernels
    Codegen(codegen::Args),
    /// Run rustfmt's check, and clippy for the host and the GPU
    Lint,
    /// Make an archive and a wheel in target/dist, for machines that have no Rust
    Dist(dist::Args),
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    match Task::parse() {
        Task::BuildKernels { check } => ptx::build_all(&sh, check),
        Task::Assemble => sass::check_all(),
        Task::Codegen(args) => args.run(&sh),
        Task::Lint => lint(&sh),
        Task::Dist(args) => args.run(&sh),
    }
}

fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets --locked -- -D warnings").run()?;
    ptx::lint_all()
}

/// The workspace's folder.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// The programs that are fetched at their first use.
fn tools() -> Tools {
    Tools::in_folder(scratch("tools"))
}

/// A folder for what the tasks make.
fn scratch(name: &str) -> PathBuf {
    root().join("target").join(name)
}
