//! Declarations in words: for the terminal, the web page and the manual.

mod others;

use std::fmt::Write;

use indexmap::IndexSet;

use super::Unit;
use super::terminal::table::{columns, paragraph};
use super::text::printable;
use crate::catalogue::link::is_judged_by_best_sample;
use crate::catalogue::{Better, Declaration, Rule, all, find, topics};
use crate::{Error, Result};

const BEST_SAMPLE: &str = " Its best sample is what counts.";

impl Declaration {
    /// Its explanation, as headings and their texts.
    pub fn explanation(&self) -> [(&'static str, String); 5] {
        [
            ("What it is", self.meaning.into()),
            ("How it is measured", self.method.into()),
            ("In a kernel", self.advice.into()),
            (
                "In a check",
                judgement(self.rule) + if is_judged_by_best_sample(self) { BEST_SAMPLE } else { "" },
            ),
            ("If it is unknown", self.remedy.into()),
        ]
    }

    /// Its label, with its unit if it has one.
    pub fn title(&self) -> String {
        if self.unit == Unit::None { self.label.into() } else { format!("{} ({})", self.label, self.unit) }
    }
}

fn judgement(Rule { better, allowance, one_sm_allowance }: Rule) -> String {
    let direction = match better {
        Better::Neither => return "Its value is not judged.".into(),
        Better::Same => return "It must equal that of a baseline of the same model.".into(),
        Better::Higher => "More",
        Better::Lower => "Less",
    };
    let old = one_sm_allowance
        .map(|percent| format!(" Against a run by 0.2.0, which read it from one SM, it gets {percent}%."));
    let today = match allowance {
        None => format!("{direction} is better, and there is no tolerance."),
        Some(0.0) => format!("{direction} is better."),
        Some(percent) => format!(
            "{direction} is better. Healthy cards differ, so it gets {percent}% beyond the tolerance."
        ),
    };
    today + &old.unwrap_or_default()
}

/// What `warpscope explain ID` prints of a fact, a series, groups of SMs, or the facts whose ids start
/// alike. Any other id is an error that names the nearest.
pub fn fact(id: &str) -> Result<String> {
    let id = id.trim().to_lowercase();
    // A family's own pattern, as the list shows it, is as good as a member's id.
    let member = id.replace("{n}", "0");
    let is_pattern = |fact: &&Declaration| fact.id.eq_ignore_ascii_case(&id);
    let fact = all().find(is_pattern).or_else(|| find(&member));
    let entry = fact.map(|fact| (fact.title(), fact.explanation().into())).or_else(|| others::explain(&id));
    let (title, parts) = entry.ok_or_else(|| {
        let nearest = nearest(&id).join(", ");
        Error::Input(printable(&format!(
            "there is no fact or series `{id}`: the nearest are {nearest}, and `warpscope explain` lists all facts"
        )))
    })?;
    let parts = parts.into_iter().map(|(heading, text)| format!("\n{heading}\n{}\n", paragraph(text)));
    Ok(format!("{}\n{}\n{}", printable(&id), paragraph(title), String::from_iter(parts)))
}

/// The ids that are most like this one. Those that hold all of it come first.
fn nearest(id: &str) -> Vec<String> {
    const SHOWN: usize = 3;
    // No id is as long as this, and the distance to a very long text is slow to find.
    const COMPARED: usize = 100;
    let id: String = id.chars().take(COMPARED).collect();
    let mut ids = Vec::from_iter(IndexSet::<_>::from_iter(
        all().flat_map(Declaration::ids).chain(others::series_ids()),
    ));
    ids.sort_by_cached_key(|other| (!other.contains(&id), strsim::damerau_levenshtein(other, &id)));
    ids.truncate(SHOWN);
    ids
}

/// Each topic that has facts, with them.
fn by_topic() -> impl Iterator<Item = (&'static str, Vec<&'static Declaration>)> {
    let facts_of = |topic| all().filter(|fact| fact.topic == topic).collect::<Vec<_>>();
    topics::ALL.iter().map(move |&topic| (topic.name, facts_of(topic))).filter(|(_, facts)| !facts.is_empty())
}

/// What `warpscope explain` prints: every id, with what it is.
pub fn list() -> String {
    let entry = |fact: &Declaration| {
        let ids = paragraph(fact.ids().join(", "));
        format!("{ids}\n{}\n", columns([[String::new(), format!("{}. {}", fact.title(), fact.meaning)]]))
    };
    let topic = |(name, facts): (&str, Vec<_>)| {
        format!("{name}\n{}\n", facts.into_iter().map(entry).collect::<String>())
    };
    by_topic().map(topic).collect::<String>()
        + "`warpscope explain FACT` says how one is measured, and what to do with it.\n"
}

/// The manual's page of facts, in Markdown.
pub fn reference() -> String {
    let mut page = String::from(
        "# Facts\n\n\
         `warpscope explain FACT` prints any entry of this page, and `warpscope generate facts` writes all of it from\n\
         [the catalogue](../host/src/catalogue). In an id, `{a,b}` stands for either word and `{N}` for any number.\n\
         [Methods](methods.md) has a glossary, and says why each measurement is valid.\n",
    );
    for (name, facts) in by_topic() {
        _ = writeln!(page, "\n## {name}");
        for fact in facts {
            _ = writeln!(page, "\n### `{}`\n\n{}.\n", fact.id, fact.title());
            fact.explanation()
                .iter()
                .for_each(|(heading, text)| _ = writeln!(page, "- **{heading}.** {text}"));
        }
    }
    page
}
