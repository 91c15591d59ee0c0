//! Bundles what runs on a GPU machine that has no Rust.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::scratch;

/// Fills target/dist/warpscope and archives it.
pub fn bundle(sh: &Shell, with_tests: bool) -> Result<()> {
    let dist = scratch("dist");
    let folder = dist.join("warpscope");
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;
    for file in [
        "README.md",
        "CHANGELOG.md",
        "cluster/warpscope.sbatch",
        "cluster/warpscope.rules.yml",
        "LICENSE-MIT",
        "LICENSE-APACHE",
    ] {
        sh.copy_file(file, &folder)?;
    }
    copy_executables(sh, "build --bin warpscope", "bin", &folder)?;
    add_manuals(sh, &folder)?;
    if with_tests {
        copy_executables(sh, "test --no-run --test gpu", "test", &folder.join("tests"))?;
        copy_executables(sh, "test --no-run --lib", "lib", &folder.join("tests"))?;
        sh.copy_file("tests/gpu/sanitize", folder.join("tests"))?;
        copy_executables(sh, "build --bench *", "bench", &folder.join("benches"))?;
        copy_executables(sh, "build --examples", "example", &folder.join("examples"))?;
    }
    let archive = dist.join("warpscope.tar.gz");
    cmd!(sh, "tar -czf {archive} -C {dist} warpscope").quiet().run()?;
    eprintln!("wrote {} and {}", folder.display(), archive.display());
    Ok(())
}

/// Copies the docs, and has the bundled binary write its man page and completions.
fn add_manuals(sh: &Shell, folder: &Path) -> Result<()> {
    let docs = sh.create_dir(folder.join("docs"))?;
    for page in sh.read_dir("docs")?.into_iter().filter(|page| page.is_file()) {
        sh.copy_file(page, &docs)?;
    }
    let binary = folder.join("warpscope");
    for (file, what) in [
        ("man/man1/warpscope.1", &["man"][..]),
        ("completions/warpscope.bash", &["completions", "bash"]),
        ("completions/_warpscope", &["completions", "zsh"]),
        ("completions/warpscope.fish", &["completions", "fish"]),
    ] {
        sh.write_file(folder.join(file), cmd!(sh, "{binary} generate {what...}").output()?.stdout)?;
    }
    Ok(())
}

/// Runs cargo with the words of `build`, and copies the executables of one `kind` under their plain names.
fn copy_executables(sh: &Shell, build: &str, kind: &str, folder: &Path) -> Result<()> {
    sh.create_dir(folder)?;
    let build = build.split(' ');
    let messages = cmd!(sh, "cargo {build...} --release --package warpscope")
        .arg("--message-format=json-render-diagnostics")
        .read()?;
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let target = &message["target"];
        if let (Some(path), Some(name)) = (message["executable"].as_str(), target["name"].as_str())
            && target["kind"][0] == kind
        {
            sh.copy_file(PathBuf::from(path), folder.join(name))?;
        }
    }
    Ok(())
}
