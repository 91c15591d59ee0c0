//! Packs what runs on a GPU machine that has no Rust: an archive and a wheel, around the same binary.

mod build;
mod wheel;

use std::env::consts::ARCH;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use self::build::Platform;
use crate::scratch;

const LICENSES: [&str; 2] = ["LICENSE-MIT", "LICENSE-APACHE"];
/// What the archive has beside the binary, the licenses and the manuals.
const EXTRAS: [&str; 5] = [
    "README.md",
    "CHANGELOG.md",
    "cluster/warpscope.sbatch",
    "cluster/warpscope.rules.yml",
    "examples/python/plot_report.py",
];

/// A file that the binary writes about itself.
struct Manual {
    /// The arguments of `warpscope generate`.
    arguments: &'static [&'static str],
    in_archive: &'static str,
    /// Its place under the prefix that the wheel is installed in.
    installed: &'static str,
}

const MANUALS: [Manual; 4] = [
    Manual {
        arguments: &["man"],
        in_archive: "man/man1/warpscope.1",
        installed: "share/man/man1/warpscope.1",
    },
    Manual {
        arguments: &["completions", "bash"],
        in_archive: "completions/warpscope.bash",
        installed: "share/bash-completion/completions/warpscope",
    },
    Manual {
        arguments: &["completions", "zsh"],
        in_archive: "completions/_warpscope",
        installed: "share/zsh/site-functions/_warpscope",
    },
    Manual {
        arguments: &["completions", "fish"],
        in_archive: "completions/warpscope.fish",
        installed: "share/fish/vendor_completions.d/warpscope.fish",
    },
];

#[derive(clap::Args)]
pub struct Args {
    /// The processors to build for, with commas between
    #[arg(long, value_delimiter = ',', value_parser = ["x86_64", "aarch64"], default_value = ARCH)]
    arch: Vec<String>,
    /// Add the tests, the benchmarks and the examples to the archive
    #[arg(long)]
    tests: bool,
}

impl Args {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        // Only this machine's own binary can be run here, so it writes the manuals for all.
        let own_binary = Platform::new(ARCH).binary(sh)?;
        for arch in &self.arch {
            let (dist, platform) = (scratch("dist"), Platform::new(arch));
            let folder = dist.join(arch).join("warpscope");
            sh.remove_path(&folder)?;
            sh.create_dir(&folder)?;
            sh.copy_file(platform.binary(sh)?, &folder)?;
            LICENSES.iter().chain(&EXTRAS).try_for_each(|file| sh.copy_file(file, &folder))?;
            add_manuals(sh, &own_binary, &folder)?;
            if self.tests {
                add_tests(sh, &platform, &folder)?;
            }
            let archive = dist.join(format!("warpscope-{arch}.tar.gz"));
            cmd!(sh, "tar --owner=0 --group=0 -czf {archive} -C {dist}/{arch} warpscope").quiet().run()?;
            let wheel = wheel::pack(sh, &platform, &folder, &dist)?;
            eprintln!("wrote {}, {} and {}", folder.display(), archive.display(), wheel.display());
        }
        Ok(())
    }
}

/// Copies the docs, and has `binary` write its man page and completions.
fn add_manuals(sh: &Shell, binary: &Path, folder: &Path) -> Result<()> {
    let docs = sh.create_dir(folder.join("docs"))?;
    for page in sh.read_dir("docs")?.into_iter().filter(|page| page.is_file()) {
        sh.copy_file(page, &docs)?;
    }
    for Manual { arguments, in_archive, .. } in MANUALS {
        sh.write_file(
            folder.join(in_archive),
            cmd!(sh, "{binary} generate {arguments...}").output()?.stdout,
        )?;
    }
    Ok(())
}

/// Adds the GPU tests, the benchmarks and the examples, under their plain names.
fn add_tests(sh: &Shell, platform: &Platform, folder: &Path) -> Result<()> {
    for (words, kind, place) in [
        ("test --no-run --test gpu", "test", "tests"),
        ("test --no-run --lib", "lib", "tests"),
        ("build --bench *", "bench", "benches"),
        ("build --examples", "example", "examples"),
    ] {
        let place = sh.create_dir(folder.join(place))?;
        for (name, path) in platform.executables(sh, words, kind)? {
            sh.copy_file(path, place.join(name))?;
        }
    }
    Ok(sh.copy_file("tests/gpu/sanitize", folder.join("tests"))?)
}
