//! Lays out a wheel. It holds no Python: pip copies a wheel's `scripts` to the path as they are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::{LICENSES, MANUALS, Manual, Platform};
use crate::tools;

/// On PyPI, `warpscope` is an unrelated program.
const NAME: &str = "warpscope-gpu";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes a wheel in `dist` from the `folder` of an archive, and returns its path.
pub fn pack(sh: &Shell, platform: &Platform, folder: &Path, dist: &Path) -> Result<PathBuf> {
    let (tree, stem) = (sh.create_temp_dir()?, format!("{}-{VERSION}", NAME.replace('-', "_")));
    let [data, info] = ["data", "dist-info"].map(|part| tree.path().join(format!("{stem}.{part}")));

    sh.copy_file(folder.join("warpscope"), sh.create_dir(data.join("scripts"))?)?;
    for Manual { in_archive, installed, .. } in MANUALS {
        sh.write_file(data.join("data").join(installed), sh.read_file(folder.join(in_archive))?)?;
    }
    for license in LICENSES {
        sh.copy_file(license, sh.create_dir(info.join("licenses"))?)?;
    }
    sh.write_file(info.join("METADATA"), metadata(&sh.read_file("README.md")?))?;
    let mut platforms = platform.wheel_tags();
    let tags = platforms.each_ref().map(|platform| format!("Tag: py3-none-{platform}\n")).concat();
    sh.write_file(
        info.join("WHEEL"),
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}"),
    )?;

    let program = tools().on_pypi("wheel", &["wheel==0.48.0", "packaging==26.4"], "bin")?;
    let packages = program.ancestors().nth(2).context("wheel is not in a folder of packages")?;
    let tree = tree.path();
    cmd!(sh, "python3 -m wheel pack {tree} --dest-dir {dist}").env("PYTHONPATH", packages).read()?;
    // A wheel's name has its tags in order.
    platforms.sort();
    Ok(dist.join(format!("{stem}-py3-none-{}.whl", platforms.join("."))))
}

fn metadata(readme: &str) -> String {
    let licenses = LICENSES.map(|file| format!("License-File: {file}\n")).concat();
    format!(
        "Metadata-Version: 2.4\n\
         Name: {NAME}\n\
         Version: {VERSION}\n\
         Summary: Maps an NVIDIA GPU's memory system in seconds\n\
         License-Expression: {}\n\
         {licenses}\
         Description-Content-Type: text/markdown\n\n\
         {readme}",
        env!("CARGO_PKG_LICENSE")
    )
}
