//! Finds what is needed beyond Rust itself, and fetches it if it is missing.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::Arch;

/// CUDA 13 dropped the architectures before this one.
const OLDEST_IN_CUDA_13: u32 = 75;

/// One of NVIDIA's programs. Versions are fixed, so that SASS is the same everywhere. The programs need
/// neither Python nor a GPU to run.
struct Tool {
    name: &'static str,
    registry: Registry,
    /// Its own package, and then those that it needs beside it.
    packages: &'static [&'static str],
    /// The folder that the packages put it in.
    bin: &'static str,
}

#[derive(Clone, Copy)]
enum Registry {
    PyPi,
    CondaForge,
}

/// The assembler of CUDA 13.0.
const PTXAS: Tool = Tool {
    name: "ptxas",
    registry: Registry::PyPi,
    packages: &["nvidia-cuda-nvcc==13.0.88"],
    bin: "nvidia/cu13/bin",
};
/// The disassembler.
const NVDISASM: Tool = Tool { name: "nvdisasm", packages: &["nvidia-cuda-nvdisasm==13.2.86"], ..PTXAS };
/// The last assembler that knows Volta.
const PTXAS_12: Tool =
    Tool { packages: &["nvidia-cuda-nvcc-cu12==12.9.86"], bin: "nvidia/cuda_nvcc/bin", ..PTXAS };
/// Its disassembler, which has no Python package.
const NVDISASM_12: Tool =
    Tool { registry: Registry::CondaForge, packages: &["cuda-nvdisasm==12.9.88"], bin: "bin", ..NVDISASM };
/// The CUDA C++ compiler.
const NVCC: Tool = Tool {
    name: "nvcc",
    packages: &[
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-nvvm==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
    ],
    ..PTXAS
};

/// The folder that fetched programs are kept in.
///
/// The default is `WARPSCOPE_TOOLS`, or else `warpscope` in the user's cache folder.
#[derive(Clone, Debug, Default)]
pub struct Tools(Option<PathBuf>);

impl Tools {
    /// Keeps them in `folder`.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self(Some(folder.into()))
    }

    /// The paths of a ptxas and an nvdisasm that know this architecture.
    pub fn assembler_and_disassembler(&self, arch: Arch) -> Result<(PathBuf, PathBuf)> {
        let (ptxas, nvdisasm) =
            if arch.capability() < OLDEST_IN_CUDA_13 { (PTXAS_12, NVDISASM_12) } else { (PTXAS, NVDISASM) };
        Ok((self.find(&ptxas)?, self.find(&nvdisasm)?))
    }

    /// The path of an nvcc that knows this architecture. It also needs the host's C++ compiler.
    pub fn nvcc(&self, arch: Arch) -> Result<PathBuf> {
        ensure!(arch.capability() >= OLDEST_IN_CUDA_13, "nvcc 13 cannot compile for {arch}");
        self.find(&NVCC)
    }

    /// The path of any program on PyPI, which `packages` put in their folder `bin`. The first is its own, and
    /// each has a version, as in `name==1.0`.
    pub fn on_pypi(
        &self,
        name: &'static str,
        packages: &'static [&'static str],
        bin: &'static str,
    ) -> Result<PathBuf> {
        self.find(&Tool { name, registry: Registry::PyPi, packages, bin })
    }

    fn folder(&self) -> Result<PathBuf> {
        let chosen = self.0.clone().or_else(|| env::var_os("WARPSCOPE_TOOLS").map(PathBuf::from));
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("warpscope")));
        Ok(std::path::absolute(folder.context("there is no cache folder: name one in WARPSCOPE_TOOLS")?)?)
    }

    fn find(&self, &Tool { name, registry, packages, bin }: &Tool) -> Result<PathBuf> {
        let (sh, tools) = (Shell::new()?, self.folder()?);
        let folder = tools.join(format!("{name}-{}", packages[0].replace("==", "-")));
        let program = folder.join(bin).join(name);
        // Another process may be fetching it at this moment.
        let _lock = lock(&tools)?;
        if !program.exists() {
            let install = match registry {
                Registry::PyPi => {
                    cmd!(sh, "python3 -m pip install --quiet --no-deps --upgrade --target {folder}")
                }
                Registry::CondaForge => conda_forge(&sh, &folder),
            };
            let install = install.args(packages);
            install.run().with_context(|| {
                format!("could not fetch {name}. Run `{install}`, or copy it to {}", program.display())
            })?;
        }
        Ok(program)
    }

    /// The source of the standard library, from which `core` is built for the GPU.
    pub fn rust_src(&self) -> Result<PathBuf> {
        const LIBRARY: &str = "lib/rustlib/src/rust/library";
        let (sh, rustc) = (Shell::new()?, env::var_os("RUSTC").unwrap_or("rustc".into()));
        let own = PathBuf::from(cmd!(sh, "{rustc} --print sysroot").read()?).join(LIBRARY);
        if own.exists() {
            return Ok(own);
        }
        let version = cmd!(sh, "{rustc} --version").read()?;
        let version = version.split(' ').nth(1).context("rustc printed no version")?;
        let prefix = self.folder()?.join(format!("rust-src-{version}"));
        let _lock = lock(&self.folder()?)?;
        if !prefix.join(LIBRARY).exists() {
            if cmd!(sh, "rustup component add rust-src").run().is_ok() && own.exists() {
                return Ok(own);
            }
            conda_forge(&sh, &prefix).arg(format!("rust-src={version}")).run().context(
                "could not fetch rust-src: run `rustup component add rust-src`, or install micromamba",
            )?;
        }
        Ok(prefix.join(LIBRARY))
    }
}

/// Waits until no other process holds the folder, and holds it until the result is dropped.
fn lock(folder: &Path) -> Result<fs::File> {
    let file = fs::create_dir_all(folder).and_then(|()| fs::File::create(folder.join("lock")));
    file.and_then(|file| file.lock().map(|()| file)).with_context(|| {
        format!("could not write in {}: name another folder in WARPSCOPE_TOOLS", folder.display())
    })
}

/// The command that installs its further arguments, which are packages of conda-forge, in `prefix`.
fn conda_forge<'a>(sh: &'a Shell, prefix: &Path) -> Cmd<'a> {
    cmd!(sh, "micromamba create --yes --quiet --no-deps --channel conda-forge --prefix {prefix}")
}
