//! Checks the machine code of the committed modules.

mod checks;
mod filler;
mod waits;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_warpscope::Arch;
use cargo_warpscope::sass::{self, Assembly};
use rayon::prelude::*;
use xshell::Shell;

use crate::ptx::{MODULES, Module, SPECIMENS, TOUR};
use crate::{scratch, tools};

/// V100, T4, A100, RTX 3090, RTX 4090, H100, B200 and RTX 5090.
const ARCHITECTURES: [&str; 8] = ["sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"];

/// Assembles the committed modules for each architecture, and checks every kernel.
pub fn check_all() -> Result<()> {
    let specimens = SPECIMENS.builder().build()?;
    let check = |name: &&str| {
        let (sh, architecture) = (&Shell::new()?, name.parse()?);
        prove_checks(sh, &specimens, architecture)?;
        let modules = MODULES.iter().chain([&TOUR]).filter(|module| module.arch <= architecture);
        modules.map(|module| faults_of(sh, module, architecture)).collect::<Result<Vec<_>>>()
    };
    let faults = ARCHITECTURES.par_iter().map(check).collect::<Result<Vec<_>>>()?.concat().concat();
    ensure!(
        faults.is_empty(),
        "see these with `cargo xtask codegen KERNEL --arch ARCH`:\n{}",
        faults.join("\n")
    );
    Ok(())
}

/// What is wrong with a module's kernels on one architecture.
fn faults_of(sh: &Shell, module: &Module, architecture: Arch) -> Result<Vec<String>> {
    let Assembly { kernels, text, .. } = assemble(sh, &module.path(), architecture)?;
    let mut faults = Vec::new();
    for kernel in &kernels {
        let checks = checks::required_of(&kernel.name, architecture.capability()).into_iter();
        let place = format!("{} of {}.ptx, on {architecture},", kernel.name, module.name);
        faults.extend(checks.filter_map(|check| Some(format!("{place} {}", check.fault(kernel)?))));
    }
    if module.name == "filler" {
        filler::check(&text).with_context(|| format!("on {architecture}"))?;
    }
    eprintln!("checked {} kernels of {}.ptx on {architecture}", kernels.len(), module.name);
    Ok(faults)
}

/// Shows that each check rejects a kernel that was written to break it.
fn prove_checks(sh: &Shell, specimens: &Path, architecture: Arch) -> Result<()> {
    let kernels = assemble(sh, specimens, architecture)?.kernels;
    for (name, check) in checks::FAULTY {
        let kernel = kernels.iter().find(|kernel| kernel.name == name).context("a specimen is missing")?;
        let fault =
            check.fault(kernel).with_context(|| format!("{check:?} passes {name} on {architecture}"))?;
        if architecture == Arch::SM_70 {
            eprintln!("as it should, {name} fails: it {fault}");
        }
    }
    Ok(())
}

/// A PTX file in machine code. The whole listing is left in target/sass.
fn assemble(sh: &Shell, ptx: &Path, architecture: Arch) -> Result<Assembly> {
    let assembly = sass::assemble(&tools(), &sh.read_file(ptx)?, architecture, None);
    let assembly = assembly.with_context(|| format!("in {}", ptx.display()))?;
    ensure!(assembly.warnings.is_empty(), "in {}:\n{}", ptx.display(), assembly.warnings.join("\n"));
    let name = format!("{}-on-{architecture}.sass", ptx.file_stem().unwrap_or_default().display());
    sh.write_file(scratch("sass").join(name), &assembly.text)?;
    Ok(assembly)
}
