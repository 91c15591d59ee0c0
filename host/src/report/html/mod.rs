//! The report as one page that needs no other file and runs no script.

mod bars;
mod diagram;
mod figures;
mod heat;
mod page_sides;
mod plot;

use std::io::{self, Write};

use indexmap::IndexMap;
use maud::{DOCTYPE, Html, html};

use self::figures::Figures;
use super::terminal::verdict::{heading, rows};
use super::text;
use super::{Device, Fact, Report, Run};
use crate::catalogue::{self, topics};

/// Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
const PALETTE: [(u8, u8, u8); 6] =
    [(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233)];

/// Writes the page.
pub fn write(report: &Report, out: impl Write) -> io::Result<()> {
    let name = |run: &Run| run.device.name.clone() + if run.device.simulated { " (simulated)" } else { "" };
    let body = html! {
        @if report.runs.len() > 1 {
            nav {
                @for (index, run) in report.runs.iter().enumerate() {
                    a href={ "#run" (index) } { (run.device.index.map_or(index, |own| own as usize)) ": " (name(run)) }
                }
            }
        }
        @for (index, run) in report.runs.iter().enumerate() {
            (article(&report.host, index, run))
        }
        @if !report.totals.is_empty() {
            h2 { "All devices" }
            (facts(report.totals.iter(), None))
        }
        footer {
            "warpscope " (report.version) " " code { (report.command.join(" ")) }
            @if let Some(time) = report.time { " at " (time) }
        }
    };
    write_page(&report.runs.first().map(name).unwrap_or_default(), body, out)
}

/// Writes a page with this title and body, in the common style.
pub(crate) fn write_page(title: &str, body: Html, mut out: impl Write) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "warpscope: " (title) }
                style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body { (body) }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn article(host: &str, index: usize, run: &Run) -> Html {
    let figures = Figures::of(index, run);
    let Device { pci_address, driver_version, vbios, .. } = &run.device;
    let details = [("PCI", pci_address), ("driver", driver_version), ("VBIOS", vbios)];
    let details = details.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
    let about = [text::place(host, run), text::conditions(run), details.collect()].concat();
    html! {
        article id={ "run" (index) } {
            header {
                h1 { (run.device.name) }
                p { (about.join(" · ")) }
            }
            (notices(run))
            (diagram::draw(run, &figures))
            (figures.featured().unwrap_or_default())
            @for (topic, ids) in topics(run, &figures) {
                section {
                    h2 { (topic) }
                    (facts(ids.iter().filter_map(|&id| run.facts.get_key_value(id)), Some(&figures)))
                    (figures.evidence(|series| topic_of_series(series) == topic).unwrap_or_default())
                }
            }
            @if let Some(charts) = figures.appendix() { h2 { "Side by side" } (charts) }
            @if !run.settings.is_empty() {
                h2 { "Settings" }
                p { @for (name, value) in &run.settings { code { (name) "=" (value) } " " } }
            }
        }
    }
}

fn notices(run: &Run) -> Html {
    let failed: Vec<&str> = run.failures().map(|(id, _)| id.as_str()).collect();
    html! {
        @if run.device.simulated { p.notice { "This run is " (text::SIMULATED) "." } }
        @if run.partial { p.notice { (text::PARTIAL) } }
        @if !failed.is_empty() { p.notice { b { "Failed: " } (failed.join(", ")) ". The tables below say why." } }
        @if let Some(verdict) = &run.verdict {
            p.notice[!verdict.passed] {
                b { (heading(verdict.passed, &run.device.name)) }
                @for [kind, text] in verdict.checks.values().flat_map(rows) { br; b { (kind) } " " (text) }
            }
        }
        @if let Some(throttling) = text::throttling(run) { p.notice { (throttling) } }
        @for warning in &run.warnings { p.notice { b { (warning.message) } " " (warning.remedy) } }
    }
}

/// The section that a series belongs in.
fn topic_of_series(id: &str) -> &str {
    topics::of_series(id).map_or_else(|| first_word(id), |topic| topic.name)
}

/// The section for an id that the catalogue does not know.
fn first_word(id: &str) -> &str {
    id.split_once('.').map_or("Other facts", |(first, _)| first)
}

/// Each section, with the ids of its facts.
fn topics<'a>(run: &'a Run, figures: &Figures<'a>) -> IndexMap<&'a str, Vec<&'a str>> {
    let mut topics: IndexMap<_, Vec<_>> = IndexMap::new();
    for id in run.facts.keys() {
        topics
            .entry(catalogue::find(id).map_or_else(|| first_word(id), |fact| fact.topic.name))
            .or_default()
            .push(id.as_str());
    }
    for id in figures.evidence_ids() {
        topics.entry(topic_of_series(id)).or_default();
    }
    topics
}

fn facts<'a>(facts: impl Iterator<Item = (&'a String, &'a Fact)>, figures: Option<&Figures>) -> Html {
    html! {
        table.facts {
            @for (id, fact) in facts {
                tr class=(fact.status) {
                    th scope="row" { a href=[figures.and_then(|figures| figures.link(id))] { (id) } }
                    td.value { (text::value(fact)) }
                    td.note { (text::note(fact)) (explanation(id)) }
                }
            }
        }
    }
}

/// What `warpscope explain` says of a fact, folded away under its label.
fn explanation(id: &str) -> Html {
    html! {
        @if let Some(fact) = catalogue::find(id) {
            details {
                summary { (fact.label) }
                @for (heading, text) in fact.explanation() { p { b { (heading) ". " } (with_code(&text)) } }
            }
        }
    }
}

/// Text in which backticks enclose code.
fn with_code(text: &str) -> Html {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A colour of the palette, as CSS.
fn colour(index: usize) -> String {
    let (red, green, blue) = PALETTE[index % PALETTE.len()];
    format!("rgb({red},{green},{blue})")
}

/// Names the colours of the palette, in order.
fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Html {
    html! {
        p.legend {
            @for (index, name) in names.into_iter().enumerate() {
                span { i style={ "background:" (colour(index)) } {} (name) }
            }
        }
    }
}
