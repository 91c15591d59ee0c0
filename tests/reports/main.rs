//! Saved runs: showing them again, comparing them, and holding them to a baseline.

mod check;
#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "the commands here run in a folder of their own")]
mod common;
mod compare;
mod explain;
mod files;
mod fleet;
mod show;
mod verdict;
mod versions;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A made-up report of one healthy card.
fn healthy(host: &str) -> Value {
    let fact = |value: f64, unit: &str| json!({"status": "measured", "value": value, "unit": unit, "low": value * 0.99, "high": value * 1.01});
    json!({"schema": 2, "host": host, "runs": [{
        "device": {"name": "Card", "simulated": false, "uuid": format!("GPU-{host}")},
        "facts": {
            "device.clock": fact(1995.0, "MHz"),
            "l1.size": fact(98304.0, "B"),
            "l1.ways": {"status": "unknown", "reason": "no set shows"},
            "l2.latency": fact(280.0, "cycles"),
            "const.l15.latency": fact(93.0, "cycles"),
            "dram.read_bandwidth": fact(3000.0, "GB/s"),
            "link.h2d_bandwidth": fact(55.0, "GB/s"),
            "transform.index": {"status": "measured", "value": 1000, "unit": ""},
        },
        "groups": {"gpc": [[0, 1], [2, 3, 4, 5]]},
    }]})
}

/// The report with some facts multiplied, ranges and all.
fn scaled(mut report: Value, factors: &[(&str, f64)]) -> Value {
    for (id, factor) in factors {
        let fact = report["runs"][0]["facts"][id].as_object_mut().unwrap();
        fact.values_mut()
            .filter(|field| field.is_number())
            .for_each(|field| *field = json!(field.as_f64().unwrap() * factor));
    }
    report
}

/// The report with the value at a path within its run replaced.
fn with(mut report: Value, path: &[&str], value: Value) -> Value {
    *path.iter().fold(&mut report["runs"][0], |parent, key| &mut parent[key]) = value;
    report
}

/// A folder to save reports and run commands in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &Value)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, report)| folder.save(name, report.to_string()));
        folder
    }

    fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, contents)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn command(&self, args: &str) -> Command {
        let mut command = common::command(args);
        command.current_dir(&self.0);
        command
    }

    /// What a command prints, given that it exits with `code`.
    fn run(&self, args: &str, code: i32) -> String {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(code), "`warpscope {args}`:\n{stdout}{stderr}");
        stdout
    }

    /// Checks the exit code, and that the output has these phrases, however it is spaced and wrapped.
    fn says(&self, args: &str, code: i32, phrases: &[&str]) -> String {
        let text = self.run(args, code).split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(text.contains(phrase), "`warpscope {args}` does not say {phrase:?}: {text}");
        }
        text
    }

    fn refuses(&self, args: &str, cause: &str) {
        common::assert_fails(&mut self.command(args), 2, cause);
    }
}
