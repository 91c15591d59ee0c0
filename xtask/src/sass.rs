//! Turns the committed PTX into machine code, as the driver will.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::ptx::{MODULES, Module};
use crate::{scratch, tools};

/// One architecture of each generation that ptxas 13 knows.
const ARCHITECTURES: [u32; 4] = [75, 80, 90, 120];

/// Assembles each module for each architecture that can run it. rustc accepts inline PTX that
/// ptxas rejects, so nothing else shows without a GPU that a module will load.
pub fn assemble_all(sh: &Shell) -> Result<()> {
    for module in &MODULES {
        for architecture in ARCHITECTURES.into_iter().filter(|&sm| sm >= module.capability) {
            assemble(sh, module, architecture)?;
        }
    }
    Ok(())
}

fn assemble(sh: &Shell, module: &Module, architecture: u32) -> Result<()> {
    let (ptxas, nvdisasm) = (tools::PTXAS.find(sh)?, tools::NVDISASM.find(sh)?);
    let name = format!("{}-on-sm_{architecture}", module.name);
    let cubin = sh.create_dir(scratch("sass"))?.join(name).with_extension("cubin");
    let (ptx, gpu) = (module.path(), format!("sm_{architecture}"));
    cmd!(sh, "{ptxas} --warning-as-error --warn-on-spills --warn-on-local-memory-usage")
        .args(["--gpu-name", &gpu, "--output-file"])
        .args([&cubin, &ptx])
        .quiet()
        .run()?;
    let listing = cubin.with_extension("sass");
    let sass = cmd!(sh, "{nvdisasm} --print-code {cubin}").read()?;
    sh.write_file(&listing, &sass)?;
    if module.name == "filler" {
        crate::filler::check(&sass).with_context(|| format!("in {}", listing.display()))?;
    }
    eprintln!("wrote {}", listing.display());
    Ok(())
}
