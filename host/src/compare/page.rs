//! A fleet as one web page: its outliers, and how each fact is spread.

use std::io::{self, Write};

use indexmap::IndexMap;
use maud::{Html, html};

use super::fleet::Group;
use super::sources::{BATCH, require_batch_room};
use super::{Finding, Fleet, Verdict};
use crate::analysis::median;
use crate::report::terminal::verdict::rows;
use crate::report::text::quantity;
use crate::report::{Unit, html as page};

/// The bars of a histogram.
const BARS: usize = 41;
/// A histogram reaches at least this share of the median to each side, so that mere noise looks narrow.
const LEAST_REACH: f64 = 0.1;
/// The most runs that are named beside a fact, and that a group describes. The text and the JSON have all.
const NAMED: usize = 12;
const DESCRIBED: usize = 1000;

impl Fleet<'_> {
    /// Writes a page that needs no other file and runs no script.
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        let members = || self.groups.iter().flat_map(|group| &group.members);
        let values: usize = members().map(|card| card.entries.len()).sum();
        require_batch_room(members().count() / BATCH, 2 * values * size_of::<f64>())
            .map_err(io::Error::other)?;
        let outcome = match (self.passed(), self.falls_short()) {
            (true, _) => "The fleet passed",
            (false, true) => "The fleet falls short",
            (false, false) => "A part of the fleet was not judged",
        };
        let body = html! {
            header { h1 { (outcome) } p { (self.terms()) } }
            @for host in &self.short_hosts { p.notice { (host) } }
            @for left_out in self.left_out().iter().take(DESCRIBED) { p.notice { b { "Left out: " } (left_out.reason) "." } }
            (rest(self.left_out().len(), DESCRIBED))
            @for (number, group) in self.groups.iter().enumerate() {
                section { h2 { (self.title(group)) } (findings(number, group)) (spreads(number, group)) }
            }
            footer { "warpscope " (env!("CARGO_PKG_VERSION")) }
        };
        page::write_page(outcome, body, out)
    }
}

fn rest(count: usize, shown: usize) -> Html {
    html! { @if count > shown { " and " (count - shown) " more" } }
}

fn anchor(group: usize, outlier: usize) -> String {
    format!("run{group}-{outlier}")
}

fn findings(number: usize, group: &Group) -> Html {
    let list = |rows: Vec<[String; 2]>| html! { @for [kind, text] in rows { br; b { (kind) } " " (text) } };
    html! {
        @for (position, verdict) in group.outliers.iter().enumerate().take(DESCRIBED) {
            p.notice[!verdict.passed] id=(anchor(number, position)) {
                b { (verdict.standing()) ": " } (verdict.card.place()) (list(rows(&verdict.in_words())))
            }
        }
        (rest(group.outliers.len(), DESCRIBED))
        @for change in group.changes.iter().take(DESCRIBED) { p { b { "Changed: " } (change.title()) (list(change.rows())) } }
        (rest(group.changes.len(), DESCRIBED))
        @for note in &group.notes { p.note { (note) } }
    }
}

/// One fact over all the runs of a group.
#[derive(Default)]
struct Spread<'a> {
    values: Vec<f64>,
    /// The runs whose value falls short: each one's position among the outliers, its verdict and the value.
    short: Vec<(usize, &'a Verdict, f64)>,
}

fn spreads(number: usize, group: &Group) -> Html {
    let mut facts: IndexMap<(&'static str, Unit), Spread> = IndexMap::new();
    for entry in group.members.iter().flat_map(|card| &card.entries) {
        facts.entry((entry.label.id, entry.label.unit)).or_default().values.push(entry.judged().value);
    }
    for (position, verdict) in group.outliers.iter().enumerate().take(DESCRIBED) {
        for finding in &verdict.findings {
            if let Finding::Worse { fact, run, .. } | Finding::Different { fact, run, .. } = finding {
                facts[&(*fact, run.unit)].short.push((position, verdict, run.value));
            }
        }
    }
    // What is wrong comes first, and then what differs at all.
    facts.sort_by_cached_key(|_, it| {
        (it.short.is_empty(), it.values.iter().all(|&value| value == it.values[0]))
    });
    html! {
        table.facts {
            @for (&(id, unit), spread) in &facts {
                @let usual = group.medians.get(id).filter(|it| it.label.unit == unit);
                @let middle = usual.map_or_else(|| median(&spread.values), |it| it.judged().value);
                tr {
                    th scope="row" { (id) }
                    td.value title="The median" { (quantity(middle, unit)) }
                    td.note {
                        (histogram(spread, middle, unit))
                        @for &(position, Verdict { card, .. }, value) in spread.short.iter().take(NAMED) {
                            div { a href={ "#" (anchor(number, position)) } { (card.place()) } ": " (quantity(value, unit)) }
                        }
                        (rest(spread.short.len(), NAMED))
                    }
                }
            }
        }
    }
}

fn histogram(Spread { values, short }: &Spread, middle: f64, unit: Unit) -> Html {
    let [least, most] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(middle, pick));
    if least == most {
        return html! { "the same in every run" };
    }
    // The median is in the middle bar, so that the eye can run down the page.
    let reach = (middle - least).max(most - middle).max(LEAST_REACH * middle.abs());
    let bar =
        |value: f64| (((value - middle) / reach + 1.0) / 2.0 * (BARS - 1) as f64).round() as usize % BARS;
    let mut counts = [0; BARS];
    values.iter().for_each(|&value| counts[bar(value)] += 1);
    let tallest = counts.into_iter().fold(1, usize::max);
    // A square root, so that one run shows beside a thousand.
    let height = |count: usize| format!("height:{:.0}%", 100.0 * (count as f64 / tallest as f64).sqrt());
    html! {
        span.histogram {
            @for (place, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
                i.short[short.iter().any(|&(.., value)| bar(value) == place)] title={ (count) " of " (values.len()) }
                    style={ (height(count)) ";grid-column:" (place + 1) } {}
            }
        }
        (quantity(least, unit)) " to " (quantity(most, unit))
    }
}
