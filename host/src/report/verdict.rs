//! What a run was held to, and how it fared. It is plain text, so any release can show any other's.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Run;

/// The outcome of all the checks of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether the run is whole, no fact failed, and no check has a finding.
    pub passed: bool,
    /// The checks, by name: `baseline` for `--check`, and `gpus` for `--expect-gpus`.
    #[serde(default)]
    pub checks: IndexMap<String, Check>,
}

/// The outcome of one check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// The run that it was held to. That names a machine, so `--anonymize` takes it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// How many percent worse a value could be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    /// What is wrong. The check has passed if there is none.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What a reader should also know, such as what could not be checked.
    #[serde(default)]
    pub remarks: Vec<Finding>,
}

/// One thing that a check found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// A word for scripts and alerts, such as `worse` or `slow_sm`.
    pub kind: String,
    /// The id of the fact that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fact: Option<String>,
    /// What was found. It never names the machine.
    pub message: String,
    /// What to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Finding {
    /// A finding of this kind.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), fact: None, message: message.into(), remedy: None }
    }

    /// Names its fact.
    pub fn about(self, fact: &str) -> Self {
        Self { fact: Some(fact.into()), ..self }
    }

    /// Says what to do.
    pub(crate) fn with_remedy(self, remedy: &str) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl Verdict {
    /// Every finding, with the name of its check.
    pub fn findings(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.checks.iter().flat_map(|(name, check)| check.findings.iter().map(move |it| (name.as_str(), it)))
    }
}

impl Run {
    /// Records a check in place of any earlier one of that name, and judges the run again.
    pub fn add_check(&mut self, name: &str, check: Check) {
        let is_sound = !self.partial && self.failures().next().is_none();
        let verdict = self.verdict.get_or_insert_default();
        verdict.checks.insert(name.into(), check);
        verdict.passed = is_sound && verdict.findings().next().is_none();
    }
}
