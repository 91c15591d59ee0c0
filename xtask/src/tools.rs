//! Finds what the tasks need beyond Rust itself, and fetches it into target/tools if it is missing.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::scratch;

/// A program in one of NVIDIA's Python packages. Versions are fixed, so that SASS is the same
/// everywhere. The programs need neither Python nor a GPU to run.
pub struct Tool {
    name: &'static str,
    /// Its own package, and then those that it needs beside it.
    packages: &'static [&'static str],
}

/// The assembler of CUDA 13.0.
pub const PTXAS: Tool = Tool { name: "ptxas", packages: &["nvidia-cuda-nvcc==13.0.88"] };
/// The disassembler.
pub const NVDISASM: Tool = Tool { name: "nvdisasm", packages: &["nvidia-cuda-nvdisasm==13.2.86"] };
/// The CUDA C++ compiler. It also needs the host's C++ compiler.
pub const NVCC: Tool = Tool {
    name: "nvcc",
    packages: &[
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-nvvm==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
    ],
};

impl Tool {
    /// The program's path.
    pub fn find(&self, sh: &Shell) -> Result<PathBuf> {
        let Self { name, packages } = *self;
        let folder = scratch("tools").join(format!("{name}-{}", packages[0].replace("==", "-")));
        let program = folder.join("nvidia/cu13/bin").join(name);
        if !program.exists() {
            cmd!(sh, "python3 -m pip install --quiet --no-deps --upgrade --target {folder} {packages...}")
                .run()
                .with_context(|| {
                    format!(
                        "could not fetch {name}: install python3 and pip, or copy CUDA 13's {name} to {}",
                        program.display()
                    )
                })?;
        }
        Ok(program)
    }
}

/// The source of the standard library, from which `core` is built for the GPU.
pub fn rust_src(sh: &Shell) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let own = PathBuf::from(cmd!(sh, "rustc --print sysroot").read()?).join(LIBRARY);
    let prefix = scratch("tools").join("rust-src");
    if !own.exists()
        && !prefix.join(LIBRARY).exists()
        && cmd!(sh, "rustup component add rust-src").run().is_err()
    {
        let version = cmd!(sh, "rustc --version").read()?;
        let version = version.split(' ').nth(1).context("rustc printed no version")?;
        cmd!(sh, "micromamba create --yes --quiet --no-deps --channel conda-forge --prefix {prefix} rust-src={version}")
            .run()
            .context("could not fetch rust-src: run `rustup component add rust-src`, or install micromamba")?;
    }
    Ok(if own.exists() { own } else { prefix.join(LIBRARY) })
}
