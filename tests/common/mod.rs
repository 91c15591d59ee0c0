//! Runs the binary, from the build folder or from a bundle.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use warpscope::report::Report;

/// The binary, with these arguments.
pub fn command(args: &str) -> Command {
    // `cargo xtask dist --tests` puts the tests in a folder beside the binary.
    let this = std::env::current_exe().unwrap();
    let bundled =
        this.parent().filter(|folder| folder.ends_with("tests")).map(|folder| folder.join("../warpscope"));
    let binary: PathBuf = bundled.unwrap_or_else(|| Path::new(env!("CARGO_BIN_EXE_warpscope")).into());
    let mut command = Command::new(binary);
    command.args(args.split_whitespace());
    command
}

/// What the binary prints when it succeeds.
pub fn stdout(args: &str) -> String {
    let Output { status, stdout, stderr } = command(args).output().unwrap();
    assert!(status.success(), "`warpscope {args}` gave {status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The report of a command that succeeds.
pub fn report(args: &str) -> Report {
    serde_json::from_str(&stdout(&format!("{args} --json -"))).unwrap()
}

/// Checks that a command prints no result, exits with `code`, and names `cause`.
pub fn assert_fails(command: &mut Command, code: i32, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert_eq!(status.code(), Some(code), "{command:?}: {stderr}");
    assert!(stderr.contains(cause), "{command:?} does not say {cause:?}: {stderr}");
    assert!(stdout.is_empty(), "{command:?} printed a result");
}
