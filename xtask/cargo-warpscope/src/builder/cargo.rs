//! Runs cargo, and finds what it read and what it made.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Message, MetadataCommand, TargetKind};
use walkdir::WalkDir;

/// rustc warns of this in every build, and nobody can do anything about it.
const ISA_WARNING: &str = "unstable feature specified for `-Ctarget-feature`";

/// The cargo that started this program, if one did.
pub fn command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The package to compile.
pub struct Package {
    pub manifest: PathBuf,
    /// The name of its library.
    pub library: String,
    pub workspace: PathBuf,
    /// The folder for its builds.
    pub target_dir: PathBuf,
}

impl Package {
    /// The package with the folder or manifest `path`, or the one of this `name` in its workspace.
    pub fn find(path: &Path, name: Option<&str>) -> Result<Self> {
        let manifest = if path.is_dir() { path.join("Cargo.toml") } else { path.into() };
        let same_as = |other: &Path| other.canonicalize().ok() == manifest.canonicalize().ok();
        ensure!(manifest.exists(), "there is no {}", manifest.display());
        let metadata = MetadataCommand::new().manifest_path(&manifest).no_deps().exec()?;
        let found = metadata.packages.iter().find(|package| {
            name.map_or_else(|| same_as(package.manifest_path.as_ref()), |name| package.name == name)
        });
        let Some(package) = found else {
            let names = Vec::from_iter(metadata.packages.iter().map(|package| package.name.as_str()));
            let absent = name.map(|name| format!("there is no package {name}: ")).unwrap_or_default();
            bail!("{absent}choose one of the workspace's packages with --package: {}", names.join(", "));
        };
        use TargetKind::{CDyLib, DyLib, Lib, RLib, StaticLib};
        let library = package
            .targets
            .iter()
            .find(|target| matches!(target.kind[..], [Lib | RLib | DyLib | CDyLib | StaticLib, ..]))
            .with_context(|| format!("{} has no library, and kernels belong in src/lib.rs", package.name))?;
        Ok(Self {
            manifest: package.manifest_path.clone().into(),
            library: library.name.clone(),
            workspace: metadata.workspace_root.clone().into(),
            target_dir: metadata.target_directory.join("warpscope").into(),
        })
    }
}

/// A finished build.
pub struct Built {
    /// The static library, which is of use only to find the files beside it.
    archive: PathBuf,
    /// Those of the crate and of all that it depends on.
    manifests: Vec<PathBuf>,
}

/// Runs a `cargo rustc` with `flags` for the compiler. Its warnings are printed, and its errors returned.
pub fn build(command: &mut Command, flags: &[&str], package: &Package) -> Result<Built> {
    let format = if io::stderr().is_terminal() { "json-diagnostic-rendered-ansi" } else { "json" };
    let output = command.args(["--message-format", format, "--"]).args(flags).output();
    let output = output.context("could not start cargo")?;
    let (mut said, mut archive, mut manifests) = (String::new(), None, Vec::new());
    for message in Message::parse_stream(output.stdout.as_slice()) {
        match message? {
            Message::CompilerMessage(found) if !found.message.message.starts_with(ISA_WARNING) => {
                said.extend(found.message.rendered);
            }
            Message::CompilerArtifact(artifact) => {
                if artifact.target.is_staticlib() && artifact.target.name == package.library {
                    archive = artifact.filenames.first().map(PathBuf::from);
                }
                manifests.push(artifact.manifest_path.into());
            }
            _ => {}
        }
    }
    said += &String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} does not compile for the GPU\n\n{}",
        package.library,
        said.trim_end()
    );
    eprint!("{said}");
    Ok(Built { archive: archive.context("cargo built no library")?, manifests })
}

impl Built {
    /// The output with this extension, as `s` for PTX.
    ///
    /// There is one for each set of flags and features that was ever built, under a hash that cargo does
    /// not tell, in a folder that it does not promise. This build's lies beside the archive that cargo has
    /// just copied out.
    pub fn read(&self, extension: &str) -> Result<String> {
        let archive = fs::read(&self.archive)?;
        for entry in WalkDir::new(self.archive.with_file_name("")).min_depth(2) {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_prefix("lib"))
                && entry.metadata()?.len() == archive.len() as u64
                && fs::read(entry.path())? == archive
                && let Ok(text) =
                    fs::read_to_string(entry.path().with_file_name(name).with_extension(extension))
            {
                return Ok(text);
            }
        }
        bail!("rustc left no .{extension} file for {}", self.archive.display())
    }

    /// Every file whose change could change the module.
    pub fn inputs(&self, package: &Package) -> Result<Vec<PathBuf>> {
        // A rule for make, in which a space within a path has a backslash before it.
        let rule = fs::read_to_string(self.archive.with_extension("d"))?.replace("\\ ", "\0");
        let sources = rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
        let of_workspace = ["Cargo.toml", "Cargo.lock"].map(|name| package.workspace.join(name));
        Ok(sources.chain(self.manifests.iter().cloned()).chain(of_workspace).collect())
    }
}
