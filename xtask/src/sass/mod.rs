//! Turns PTX into machine code, as the driver will, and checks the result.

mod checks;
mod filler;
mod listing;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use listing::Kernel;
use xshell::{Shell, cmd};

use crate::ptx::{MODULES, SPECIMENS};
use crate::{scratch, tools};

/// One architecture of each generation that ptxas 13 knows.
const ARCHITECTURES: [u32; 4] = [75, 80, 90, 120];

/// Assembles each committed module for each architecture that can run it, and checks every kernel.
pub fn check_all(sh: &Shell) -> Result<()> {
    prove_checks(sh)?;
    let mut faults = Vec::new();
    for module in &MODULES {
        for architecture in ARCHITECTURES.into_iter().filter(|&sm| sm >= module.capability) {
            let kernels = assemble(sh, &module.path(), architecture)?;
            for kernel in &kernels {
                let checks = checks::required_of(&kernel.name, architecture).into_iter();
                let place = format!("{} of {}.ptx, on sm_{architecture},", kernel.name, module.name);
                faults.extend(checks.filter_map(|check| Some(format!("{place} {}", check.fault(kernel)?))));
            }
            if module.name == "filler" {
                let listing = listing_path(&module.path(), architecture);
                filler::check(&sh.read_file(&listing)?)
                    .with_context(|| format!("in {}", listing.display()))?;
            }
            eprintln!("checked {} kernels of {}.ptx on sm_{architecture}", kernels.len(), module.name);
        }
    }
    ensure!(faults.is_empty(), "see these with `cargo xtask codegen KERNEL`:\n{}", faults.join("\n"));
    Ok(())
}

/// Shows that each check rejects a kernel that was written to break it.
fn prove_checks(sh: &Shell) -> Result<()> {
    let ptx = SPECIMENS.emit(sh, "asm", "ptx")?;
    for architecture in ARCHITECTURES {
        let kernels = assemble(sh, &ptx, architecture)?;
        for (name, check) in checks::FAULTY {
            let kernel =
                kernels.iter().find(|kernel| kernel.name == name).context("a specimen is missing")?;
            let fault = check
                .fault(kernel)
                .with_context(|| format!("{check:?} passes {name} on sm_{architecture}"))?;
            if architecture == ARCHITECTURES[0] {
                eprintln!("as it should, {name} fails: it {fault}");
            }
        }
    }
    Ok(())
}

/// The kernels of a PTX file in machine code. The whole listing is left in target/sass.
pub fn assemble(sh: &Shell, ptx: &Path, architecture: u32) -> Result<Vec<Kernel>> {
    let (ptxas, nvdisasm) = (tools::PTXAS.find(sh)?, tools::NVDISASM.find(sh)?);
    let (cubin, gpu) =
        (listing_path(ptx, architecture).with_extension("cubin"), format!("sm_{architecture}"));
    sh.create_dir(scratch("sass"))?;
    let ptxas = cmd!(sh, "{ptxas} --warning-as-error --verbose --gpu-name {gpu} --output-file {cubin} {ptx}");
    let output = ptxas.ignore_status().output()?;
    let log = String::from_utf8(output.stderr)?;
    ensure!(
        output.status.success(),
        "ptxas ended with {} on {} for {gpu}\n{log}",
        output.status,
        ptx.display()
    );
    let listing = cmd!(sh, "{nvdisasm} --print-code {cubin}").read()?;
    sh.write_file(listing_path(ptx, architecture), &listing)?;
    listing::parse(&listing, &log)
}

fn listing_path(ptx: &Path, architecture: u32) -> PathBuf {
    scratch("sass")
        .join(format!("{}-on-sm_{architecture}.sass", ptx.file_stem().unwrap_or_default().display()))
}
