//! Options that do nothing where they are given. They are left out of that command's help, and accepted
//! with a warning, so that a script can pass one set of options to every command.

use std::io::Write;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};
use indexmap::IndexMap;
use warpscope::{Error, Result};

use super::{Cli, Common};

/// The options that ask for a file. A script would go on to read it, so a warning is not enough.
const FILES: [&str; 5] = ["json", "csv", "html", "prometheus", "nvbandwidth_json"];

/// Whether a command has a use for one of the common options.
fn takes(command: &str, option: &str) -> bool {
    let measures = matches!(
        command,
        "map" | "health" | "devices" | "chase" | "constant" | "bandwidth" | "copy" | "transform"
    );
    let makes_a_report = measures || command == "report";
    match option {
        "device" | "ptx" | "timeout" | "verbose" | "quiet" => measures,
        "mean" => measures && !matches!(command, "health" | "devices"),
        "thorough" => matches!(command, "map" | "constant"),
        "full" => matches!(command, "map" | "report"),
        "csv" | "prometheus" | "anonymize" => makes_a_report,
        "json" | "html" | "check" | "tolerance" | "expect_gpus" => makes_a_report || command == "compare",
        _ => unreachable!("every common option is listed here, but --{option} is not"),
    }
}

fn common_options() -> Vec<Arg> {
    Cli::command().get_arguments().filter(|arg| arg.is_global_set()).cloned().collect()
}

/// The command line's definition, in which each command hides the common options that it ignores.
pub fn command() -> clap::Command {
    let common = common_options();
    Cli::command().mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let ignored = common.iter().filter(|arg| !takes(&name, arg.get_id().as_str()));
        // clap hands a global option down only to a command that has none of that name.
        command.args(ignored.map(|arg| arg.clone().hide(true)))
    })
}

/// The options of one command line that do nothing.
pub struct Ignored<'a> {
    /// The command's name.
    command: &'a str,
    /// The options of the innermost command, which include the common ones.
    matches: &'a ArgMatches,
    /// For each option's id, the words that end "it does nothing".
    reasons: IndexMap<String, String>,
}

impl<'a> Ignored<'a> {
    /// None so far, of this command line.
    pub fn new(mut matches: &'a ArgMatches) -> Self {
        let command = matches.subcommand_name().unwrap_or("map");
        while let Some((_, inner)) = matches.subcommand() {
            matches = inner;
        }
        Self { command, matches, reasons: IndexMap::new() }
    }

    /// Adds those of these options that were given. The first reason for an option stands.
    pub fn note(&mut self, ids: &[&str], reason: &str) {
        for id in ids.iter().filter(|id| self.matches.value_source(id) == Some(ValueSource::CommandLine)) {
            self.reasons.entry((*id).into()).or_insert_with(|| reason.into());
        }
    }

    /// The same for the common options that the command never has a use for.
    pub fn note_never_taken(&mut self) {
        let command = self.command;
        for arg in common_options().iter().filter(|arg| !takes(command, arg.get_id().as_str())) {
            self.note(&[arg.get_id().as_str()], &format!("for `warpscope {command}`"));
        }
    }

    /// The same for all the common options.
    pub fn note_common(&mut self, reason: &str) {
        common_options().iter().for_each(|arg| self.note(&[arg.get_id().as_str()], reason));
    }

    /// The same for options that say how to measure a bandwidth, if the device is a model.
    pub fn note_on_a_model(&mut self, common: &Common, ids: &[&str]) {
        if common.target().device.is_model() {
            self.note(ids, "on a model, which has no bandwidth");
        }
    }

    /// Fails if one of them asks for a file.
    pub fn refuse_files(&self) -> Result<()> {
        match self.reasons.iter().find(|(id, _)| FILES.contains(&id.as_str())) {
            Some((id, reason)) => {
                Err(Error::Input(format!("{}, so its file would not be written", sentence(id, reason))))
            }
            None => Ok(()),
        }
    }

    /// Names each on standard error.
    pub fn warn(&self) {
        for (id, reason) in &self.reasons {
            _ = writeln!(std::io::stderr(), "warning: {}.", sentence(id, reason));
        }
    }
}

fn sentence(id: &str, reason: &str) -> String {
    format!("--{} does nothing {reason}", id.replace('_', "-"))
}
