//! The PTX modules that this repository's kernels are compiled to.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cargo_warpscope::{Arch, PtxBuilder};
use xshell::Shell;

use crate::{root, scratch, tools};

/// A loop with a constant count is unrolled in full, or the arrays that it indexes would end up in
/// local memory. No other loop is unrolled, which would triple the size of a module.
const UNROLLING: &str =
    "-Cllvm-args=-unroll-threshold=4000 -unroll-runtime=false -unroll-allow-partial=false";

/// A PTX module.
pub struct Module {
    /// The oldest GPU that runs it.
    pub arch: Arch,
    /// The file's name, without `.ptx`.
    pub name: &'static str,
    /// The PTX ISA, if it needs a newer one than its architecture does.
    isa: Option<u32>,
    /// The crate's folder, and the features that it is built with.
    source: &'static str,
    features: &'static str,
    /// The folder that it is committed in.
    folder: &'static str,
}

/// The main module twice: the baseline, and with `redux.sync`. Then the kernels that need
/// clusters, those that need bulk copies, the filler code, which is too large to load every time, and
/// the kernels of `warpscope health`.
pub const MODULES: [Module; 6] = [
    BASELINE,
    Module { name: "sm_80", arch: Arch::SM_80, ..BASELINE },
    Module { name: "sm_90", arch: Arch::SM_90, features: "clusters", ..BASELINE },
    Module { name: "bulk", arch: Arch::SM_90, isa: Some(80), features: "bulk", ..BASELINE },
    Module { name: "filler", features: "filler", ..BASELINE },
    Module { name: "health", features: "health", ..BASELINE },
];
const BASELINE: Module = Module {
    name: "sm_70",
    arch: Arch::SM_70,
    isa: None,
    source: "kernels-gpu",
    features: "",
    folder: "host/ptx",
};

/// The kernels that test the device crate. It is committed because a GPU machine may have no Rust.
pub const TOUR: Module =
    Module { name: "tour", source: "tests/gpu/tour", folder: "tests/gpu/tour", ..BASELINE };

/// The kernels of kernels-gpu/src/specimens.rs. They are only ever read, so this is not committed.
pub const SPECIMENS: Module = Module { name: "specimens", features: "specimens", ..BASELINE };

impl Module {
    /// Where it is committed.
    pub fn path(&self) -> PathBuf {
        root().join(format!("{}/{}.ptx", self.folder, self.name))
    }

    /// Whether it is a version of the main module, of which a GPU loads one.
    pub fn is_main(&self) -> bool {
        self.features.is_empty()
    }

    /// What compiles it from the source as it is now.
    pub fn builder(&self) -> PtxBuilder {
        let builder = PtxBuilder::new(root().join(self.source));
        self.isa
            .into_iter()
            .fold(builder, PtxBuilder::isa)
            .arch(self.arch)
            .build_args(&["--features", self.features])
            .rustc_flag(UNROLLING)
            .copy_to(scratch("kernels").join(format!("{}.ptx", self.name)))
            .tools(tools())
    }
}

/// Compiles every module and writes it, or with `check` compares it with the committed one.
pub fn build_all(sh: &Shell, check: bool) -> Result<()> {
    for module in MODULES.iter().chain([&TOUR]) {
        let (ptx, path) = (compact(&sh.read_file(module.builder().build()?)?), module.path());
        if sh.read_file(&path).is_ok_and(|committed| committed == ptx) {
            eprintln!("{} is up to date", path.display());
            continue;
        }
        ensure!(!check, "{} is stale: run `cargo xtask build-kernels` and commit the result", path.display());
        sh.write_file(&path, ptx)?;
        eprintln!("wrote {}", path.display());
    }
    Ok(())
}

/// A module without the comments, padding and long labels that the binary would carry. `cargo xtask codegen`
/// is for reading.
fn compact(ptx: &str) -> String {
    let ptx = ptx.replace("$L__BB", "L");
    let lines = ptx.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ").replace(", ", ",") + "\n").collect()
}

/// Runs clippy on the kernels as each module sees them.
pub fn lint_all() -> Result<()> {
    MODULES
        .iter()
        .chain([&SPECIMENS, &TOUR])
        .try_for_each(|module| module.builder().clippy(&["-D", "warnings"]))
}
