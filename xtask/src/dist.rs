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
    for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        sh.copy_file(file, &folder)?;
    }
    copy_executables(sh, &["--bin", "warpscope"], "bin", &folder)?;
    if with_tests {
        copy_executables(sh, &["--test", "gpu"], "test", &folder.join("tests"))?;
        copy_executables(sh, &["--bench", "*"], "bench", &folder.join("benches"))?;
        copy_executables(sh, &["--examples"], "example", &folder.join("examples"))?;
    }
    let archive = dist.join("warpscope.tar.gz");
    cmd!(sh, "tar -czf {archive} -C {dist} warpscope").quiet().run()?;
    eprintln!("wrote {} and {}", folder.display(), archive.display());
    Ok(())
}

/// Builds `targets`, and copies those of one `kind` under their plain names.
fn copy_executables(sh: &Shell, targets: &[&str], kind: &str, folder: &Path) -> Result<()> {
    sh.create_dir(folder)?;
    let messages = cmd!(sh, "cargo build --release --package warpscope {targets...}")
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
