//! `warpscope compare`, and `--check`.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use warpscope::compare::{Baseline, Card, Finding, Fleet, Pair, Runs, Tolerance, hosts};
use warpscope::report::Report;
use warpscope::{Error, Result};

use super::Common;

/// The options that hold runs to a baseline, and machines to a number of GPUs.
#[derive(clap::Args)]
pub struct Check {
    /// Exit 1 if a fact is failed, missing or worse than in a saved run or a shipped reference
    /// [default: the reference for the card's model]
    #[arg(long, global = true, value_name = "BASELINE")]
    check: Option<Option<PathBuf>>,
    /// How much worse a value may be, for --check and outliers [default: 5%]
    #[arg(long, global = true, value_name = "PERCENT")]
    tolerance: Option<Tolerance>,
    /// Exit 1 if a machine has fewer GPUs than this
    #[arg(long, global = true, value_name = "N")]
    expect_gpus: Option<NonZeroUsize>,
}

impl Check {
    /// Reads the baseline, so that a bad one costs no run.
    pub fn baseline(&self) -> Result<Option<Baseline>> {
        let read = |source: &Option<PathBuf>| {
            source.as_deref().map_or_else(|| Ok(Baseline::shipped()), Baseline::read)
        };
        self.check.as_ref().map(read).transpose()
    }

    /// The baseline's file, if one was named.
    pub fn source(&self) -> Option<&Path> {
        self.check.as_ref()?.as_deref()
    }

    /// Refuses a tolerance that nothing would use.
    pub fn refuse_idle_tolerance(&self) -> Result<()> {
        match (&self.check, self.tolerance) {
            (None, Some(_)) => Err(Error::Input("--tolerance needs --check".into())),
            _ => Ok(()),
        }
    }

    /// Whether the machine's GPUs must be counted.
    pub fn expects_gpus(&self) -> bool {
        self.expect_gpus.is_some()
    }

    /// Records in each run's verdict the checks that were asked for. Unless the machine's `gpus` were
    /// counted, it has as many as the report has runs.
    pub fn judge(&self, report: &mut Report, baseline: Option<&Baseline>, gpus: Option<usize>) -> Result<()> {
        if let Some(expected) = self.expect_gpus {
            let check = hosts::check(gpus.unwrap_or(report.runs.len()), expected.get());
            report.runs.iter_mut().for_each(|run| run.add_check(hosts::CHECK, check.clone()));
        }
        baseline.map_or(Ok(()), |baseline| baseline.judge(report, self.tolerance.unwrap_or_default()))
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// Saved runs, folders of them, or shipped references
    #[arg(required_unless_present = "check", value_name = "RUN")]
    pub runs: Vec<PathBuf>,
}

impl Args {
    /// In `--check runs/*.json` the first run becomes the baseline, and nothing would judge it.
    fn refuse_swallowed_run(&self, check: &Check, baseline: &Baseline, runs: &[Card]) -> Result<()> {
        let (Some(source), [first, rest @ ..]) = (check.source(), self.runs.as_slice()) else {
            return Ok(());
        };
        let words = Vec::from_iter(std::env::args_os());
        let in_a_row = [OsStr::new("--check"), source.as_os_str(), first.as_os_str()];
        let is_glob = are_neighbours(source, first) && words.windows(3).any(|row| row == in_a_row);
        match rest {
            _ if !is_glob => Ok(()),
            [] => refuse_hidden_shortfall([source, first], baseline.cards(), runs, check),
            _ => Err(may_be_a_run(source, "")),
        }
    }

    /// Prints the comparison, and says whether it passed.
    pub fn run(&self, Common { outputs, check, .. }: &Common) -> Result<bool> {
        outputs.check_for_comparison()?;
        if self.runs.is_empty() {
            return Err(Error::Input(
                "there is no run to compare: a path after --check is the baseline, so name the runs first, as in \
                 `warpscope compare runs/ --check`"
                    .into(),
            ));
        }
        let baseline = check.baseline()?;
        let tolerance = check.tolerance.unwrap_or_default();
        let runs = Runs::read(&self.runs)?;
        if let Some(baseline) = &baseline {
            self.refuse_swallowed_run(check, baseline, &runs.cards)?;
        }

        let two_files = self.runs.len() == 2 && !self.runs.iter().any(|source| source.is_dir());
        match (runs.cards.as_slice(), runs.left_out.as_slice(), &check.check) {
            ([_], [unreadable], _) if two_files => Err(Error::Input(unreadable.reason.clone())),
            ([a, b], [], Some(None)) if two_files && !check.expects_gpus() => {
                let verdict = Baseline::new(vec![a.clone()])?.check(b, tolerance)?;
                let (first, second) = runs.cards.split_at(1);
                refuse_hidden_shortfall([&self.runs[0], &self.runs[1]], first, second, check)?;
                outputs.write_comparison(&verdict).map(|()| verdict.passed)
            }
            ([a, b], [], None) if two_files && !check.expects_gpus() => {
                check.refuse_idle_tolerance()?;
                outputs.write_comparison(&Pair::new(a, b)?).map(|()| true)
            }
            _ => {
                let fleet =
                    Fleet::new(&runs, baseline.as_ref(), tolerance, check.expect_gpus.map(Into::into))?;
                outputs.write_fleet(&fleet)?;
                match fleet.left_out() {
                    [first, rest @ ..] if !fleet.falls_short() => {
                        let more = if rest.is_empty() {
                            String::new()
                        } else {
                            format!(", and {} more", rest.len())
                        };
                        Err(Error::Input(format!(
                            "nothing fell short, but this was left out: {}{more}",
                            first.reason
                        )))
                    }
                    _ => Ok(fleet.passed()),
                }
            }
        }
    }
}

/// Whether one glob could have given both paths.
fn are_neighbours(first: &Path, second: &Path) -> bool {
    first.is_file() && second.is_file() && first.parent() == second.parent()
}

/// A glob that matches two files looks like a baseline and a run. That is refused where it would pass only
/// because the worse of two sibling cards comes first.
fn refuse_hidden_shortfall(
    [first, second]: [&Path; 2],
    baseline: &[Card],
    runs: &[Card],
    check: &Check,
) -> Result<()> {
    if !are_neighbours(first, second) {
        return Ok(());
    }
    let tolerance = check.tolerance.unwrap_or_default();
    // A baseline may well lack facts, as an older or a shorter run does.
    let is_a_fault =
        |finding: &Finding| finding.is_shortfall() && !matches!(finding, Finding::Missing { .. });
    let falls_short = |card: &Card, of: &[Card]| {
        let verdict = Baseline::new(of.into()).and_then(|of| of.check(card, tolerance));
        verdict.is_ok_and(|verdict| verdict.findings.iter().any(is_a_fault))
    };
    let is_a_sibling = |card: &Card| runs.iter().all(|run| run.is_a_sibling_of(card));
    if baseline.iter().any(|card| is_a_sibling(card) && falls_short(card, runs))
        && !runs.iter().any(|run| falls_short(run, baseline))
    {
        return Err(may_be_a_run(first, &format!(", and it falls short of {}", second.display())));
    }
    Ok(())
}

fn may_be_a_run(baseline: &Path, why_it_matters: &str) -> Error {
    let baseline = baseline.display();
    Error::Input(format!(
        "{baseline} may be the baseline or one of the runs{why_it_matters}: write --check={baseline} to hold \
         the rest to it, or name their folder to judge them all"
    ))
}
