//! Builds for an old glibc, and for another processor. Zig is the linker, since it knows the symbols of
//! every release of glibc. A static binary would need none, but could not load the driver.

use std::env::consts::ARCH;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::{scratch, tools};

/// The oldest glibc that Rust's standard library runs on. It is RHEL 7's.
const GLIBC: &str = "2.17";

/// Linux with [`GLIBC`] or later, on one kind of processor.
pub struct Platform<'a> {
    arch: &'a str,
}

impl<'a> Platform<'a> {
    pub fn new(arch: &'a str) -> Self {
        Self { arch }
    }

    /// Its names in a wheel: that of PEP 600, and the one that pip knew before 20.3.
    pub fn wheel_tags(&self) -> [String; 2] {
        [
            format!("manylinux_{}_{}", GLIBC.replace('.', "_"), self.arch),
            format!("manylinux2014_{}", self.arch),
        ]
    }

    /// Builds warpscope itself.
    pub fn binary(&self, sh: &Shell) -> Result<PathBuf> {
        let built = self.executables(sh, "build --bin warpscope", "bin")?.pop();
        Ok(built.context("cargo built no binary")?.1)
    }

    /// Runs cargo with these `words`, and returns the name and the path of each executable of one `kind`.
    pub fn executables(&self, sh: &Shell, words: &str, kind: &str) -> Result<Vec<(String, PathBuf)>> {
        let mut found = Vec::new();
        for line in self.cargo(sh, words)?.read()?.lines() {
            let message: Value = serde_json::from_str(line)?;
            let target = &message["target"];
            if let (Some(path), Some(name)) = (message["executable"].as_str(), target["name"].as_str())
                && target["kind"][0] == kind
            {
                found.push((name.into(), path.into()));
            }
        }
        Ok(found)
    }

    fn cargo<'s>(&self, sh: &'s Shell, words: &str) -> Result<Cmd<'s>> {
        let zigbuild = tools().on_pypi("cargo-zigbuild", &["cargo-zigbuild==0.25.1"], "bin")?;
        let zig = tools().on_pypi("zig", &["ziglang==0.17.1"], "ziglang")?;
        let (words, target) = (words.split(' '), format!("{}-unknown-linux-gnu.{GLIBC}", self.arch));
        let cargo =
            cmd!(sh, "{zigbuild} {words...} --release --locked --package warpscope --target {target}")
                .arg("--message-format=json-render-diagnostics")
                .env("CARGO_ZIGBUILD_ZIG_PATH", zig);
        if self.arch == ARCH {
            return Ok(cargo);
        }
        // The other processor's standard library is built from source, as `core` is for the GPU. Some build
        // scripts run again whenever RUSTC_BOOTSTRAP changes, so this build has a folder of its own.
        Ok(cargo
            .args(["-Zbuild-std", "--target-dir"])
            .arg(scratch("cross"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", tools().rust_src()?))
    }
}
