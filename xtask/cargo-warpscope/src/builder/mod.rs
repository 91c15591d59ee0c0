//! How Rust becomes PTX. No other module knows that rustc's own NVPTX back end does it.

mod cargo;
mod lines;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use cargo::{Built, Package};

use crate::tools::Tools;
use crate::{Arch, ptx};

const TARGET: &str = "nvptx64-nvidia-cuda";
/// Fat LTO makes one LLVM module, so rustc's assembly output is the whole PTX and no linker is needed.
const PROFILE: [&str; 6] = [
    r#"inherits="release""#,
    r#"lto="fat""#,
    "codegen-units=1",
    r#"panic="abort""#,
    "opt-level=3",
    "debug=0",
];
/// With these a panic is a trap on the spot, and needs no handler.
const WITHOUT_HANDLER: [&str; 2] = ["-Zunstable-options", "-Cpanic=immediate-abort"];
/// What rustc says of a crate that needs those.
const NO_HANDLER: &str = "`#[panic_handler]` function required";

/// What rustc says of a crate that needs the standard library.
const NO_STD: &str = "can't find crate for `std`";

/// Compiles a `no_std` crate to one PTX module. `new`, `arch`, `copy_to` and `build` are as in cuda_builder.
#[derive(Clone, Debug)]
pub struct PtxBuilder {
    path: PathBuf,
    package: Option<String>,
    arch: Arch,
    isa: Option<u32>,
    build_args: Vec<String>,
    rustc_flags: Vec<String>,
    copy_to: Option<PathBuf>,
    tools: Tools,
}

impl PtxBuilder {
    /// For the crate with this folder or manifest.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().into(),
            package: None,
            arch: Arch::SM_70,
            isa: None,
            build_args: Vec::new(),
            rustc_flags: Vec::new(),
            copy_to: None,
            tools: Tools::default(),
        }
    }

    /// Builds this member of the workspace instead.
    pub fn package(self, name: impl Into<String>) -> Self {
        Self { package: Some(name.into()), ..self }
    }

    /// The oldest GPU that is to run the module. The default is sm_70.
    pub fn arch(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    /// The PTX ISA, as 80 for 8.0. A driver refuses one that is newer than itself, so the default is
    /// the oldest that has the architecture, and at least 7.4.
    pub fn isa(self, isa: u32) -> Self {
        Self { isa: Some(isa), ..self }
    }

    /// Adds arguments for cargo, such as `--features`.
    pub fn build_args(mut self, args: &[impl AsRef<str>]) -> Self {
        self.build_args.extend(args.iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Adds a flag for rustc. `RUSTFLAGS` and cargo's configured flags are for the host, and are ignored.
    pub fn rustc_flag(mut self, flag: impl Into<String>) -> Self {
        self.rustc_flags.push(flag.into());
        self
    }

    /// Where the module goes. The default is `OUT_DIR` in a build script, and otherwise
    /// `target/warpscope`, under the library's name.
    pub fn copy_to(self, path: impl AsRef<Path>) -> Self {
        Self { copy_to: Some(path.as_ref().into()), ..self }
    }

    /// Where to keep what has to be fetched.
    pub fn tools(self, tools: Tools) -> Self {
        Self { tools, ..self }
    }

    /// Compiles the crate, and returns the module's path. The error holds rustc's own messages.
    ///
    /// In a build script it also tells cargo to run the script again when any of the source changes.
    pub fn build(&self) -> Result<PathBuf> {
        let package = self.find_package()?;
        let built = self.compile(&package, &["--emit=asm"])?;
        // Cargo sets `OUT_DIR` for `cargo run` too, but `TARGET` only for a build script.
        let out_dir = env::var_os("OUT_DIR").filter(|_| env::var_os("TARGET").is_some());
        if out_dir.is_some() {
            built
                .inputs(&package)?
                .iter()
                .for_each(|file| println!("cargo::rerun-if-changed={}", file.display()));
        }
        let folder = out_dir.map_or_else(|| package.target_dir.clone(), PathBuf::from);
        let path = self.copy_to.clone().unwrap_or_else(|| folder.join(format!("{}.ptx", package.library)));
        // LLVM puts a comment before and after each piece of inline PTX, which can be a fifth of the text.
        let text = read_module(&built, &package)?;
        let kept: String =
            text.split_inclusive('\n').filter(|line| !line.trim_end().ends_with("inline asm")).collect();
        // Left alone, an unchanged module makes nothing that embeds it stale.
        if !fs::read_to_string(&path).is_ok_and(|old| old == kept) {
            let written =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, kept));
            written.with_context(|| format!("could not write {}", path.display()))?;
        }
        Ok(path)
    }

    /// The same module, with the place in the crate's source that each statement came from.
    pub fn build_with_lines(&self) -> Result<ptx::Module> {
        let package = self.find_package()?;
        let built = self.compile(&package, &[&["--emit=asm"], &lines::FLAGS[..]].concat())?;
        let text = read_module(&built, &package)?;
        let mut lines = lines::Lines::new(&package.workspace);
        Ok(ptx::Module::parse(&text, |directive| lines.place(directive)))
    }

    /// The module as LLVM IR, after optimisation.
    pub fn llvm_ir(&self) -> Result<String> {
        self.compile(&self.find_package()?, &["--emit=llvm-ir"])?.read("ll")
    }

    /// Runs clippy on the crate as the GPU sees it, with these arguments after the `--`.
    pub fn clippy(&self, args: &[&str]) -> Result<()> {
        let status = self.cargo("clippy", &self.find_package()?, true)?.arg("--").args(args).status()?;
        ensure!(status.success(), "clippy for {} ended with {status}", self.arch);
        Ok(())
    }

    fn find_package(&self) -> Result<Package> {
        Package::find(&self.path, self.package.as_deref())
    }

    /// Builds with `flags` for the crate itself. One that has no panic handler gets a trap for one.
    fn compile(&self, package: &Package, flags: &[&str]) -> Result<Built> {
        let attempt = |has_handler| {
            let mut command = self.cargo("rustc", package, has_handler)?;
            cargo::build(command.args(["--crate-type", "staticlib"]), flags, package)
        };
        match attempt(true) {
            // Every later error follows from that one, and there can be a thousand lines of them.
            Err(error) if error.to_string().contains(NO_STD) => {
                let text = error.to_string();
                let cause = text.split("\n\n").find(|message| message.contains(NO_STD)).unwrap_or_default();
                bail!(
                    "{} does not compile for the GPU\n\n{cause}\n\nIt and all that it depends on must be `#![no_std]`. If the kernels are in another \
                     package of the workspace, choose that with --package.",
                    package.library
                )
            }
            Err(error) if error.to_string().contains(NO_HANDLER) => attempt(false),
            outcome => outcome,
        }
    }

    fn cargo(&self, subcommand: &str, package: &Package, has_handler: bool) -> Result<Command> {
        let (arch, isa) = (self.arch, self.isa.unwrap_or(self.arch.isa));
        ensure!(
            isa >= arch.isa,
            "the oldest PTX ISA that this tool builds for {arch} is {}.{}",
            arch.isa / 10,
            arch.isa % 10
        );
        let mut flags = vec![format!("-Ctarget-cpu={arch}"), format!("-Ctarget-feature=+ptx{isa}")];
        flags.extend(self.rustc_flags.iter().cloned());
        if !has_handler {
            flags.extend(WITHOUT_HANDLER.map(String::from));
        }
        // A folder of its own, because the cargo that runs a build script holds the lock on the usual one.
        let (variant, how) = if has_handler { ("", "") } else { ("-traps", " with traps for panics") };
        let folder = package.target_dir.join(format!("{arch}{variant}"));
        if !folder.exists() {
            eprintln!("Compiling `core` for {arch}{how}, which is needed only once");
        }
        let mut command = cargo::command();
        command
            .args([subcommand, "--quiet", "--lib", "--target", TARGET, "-Zbuild-std=core,alloc"])
            .args(["--profile", "ptx"])
            .args(PROFILE.map(|setting| format!("--config=profile.ptx.{setting}")))
            .arg("--manifest-path")
            .arg(&package.manifest)
            .args(&self.build_args)
            .env("CARGO_TARGET_DIR", &folder)
            .env("CARGO_BUILD_BUILD_DIR", &folder)
            // The kernel ABI and inline PTX are unstable features.
            .env("RUSTC_BOOTSTRAP", "1")
            // This variable outranks all other sources of flags, so the host's cannot change the PTX.
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            // Under `cargo clippy`, a build script inherits clippy as its compiler.
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", self.tools.rust_src()?);
        Ok(command)
    }
}

fn read_module(built: &Built, package: &Package) -> Result<String> {
    let text = built.read("s")?;
    ensure!(
        text.contains(".entry "),
        "{} has no kernel: declare one with `kernel!`, or as `#[unsafe(no_mangle)] extern \"ptx-kernel\" fn`",
        package.library
    );
    Ok(text)
}
