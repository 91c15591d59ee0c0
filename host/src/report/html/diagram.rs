//! The hierarchy as tiers of boxes, from the SM down to the host.

use maud::{Html, html};

use super::figures::Figures;
use crate::catalogue::{self, Declaration, Drawn, Topic, topics};
use crate::report::text::{self, brief};
use crate::report::{Run, Status};

const TIERS: [&str; 5] = ["In an SM", "Between SMs", "On the chip", "On the card", "To the host"];

/// The diagram, with the levels that the run says anything about.
pub fn draw(run: &Run, figures: &Figures) -> Html {
    let boxes = |tier| {
        let levels = topics::ALL.iter().filter(move |level| level.tier == Some(tier));
        levels.filter_map(|level| level_box(run, figures, level)).collect::<Vec<_>>()
    };
    let tiers: Vec<_> =
        (0..).zip(TIERS).map(|(tier, name)| (name, boxes(tier))).filter(|it| !it.1.is_empty()).collect();
    html! {
        @if !tiers.is_empty() {
            div.diagram {
                @for (name, boxes) in tiers {
                    div.tier.branch[name == TIERS[1]] { span { (name) } div { @for level in boxes { (level) } } }
                }
            }
        }
    }
}

fn level_box(run: &Run, figures: &Figures, level: &Topic) -> Option<Html> {
    let figure = |Declaration { id, label, .. }: &Declaration, words: &str| {
        let fact = run.facts.get(*id).filter(|fact| fact.status != Status::Skipped)?;
        let shown = match fact.value {
            Some(value) => format!("{} {words}", brief(value.0, text::unit(fact))),
            None => format!("{} {}", if words.is_empty() { label } else { words }, fact.status),
        };
        let title = format!("{label} ({id}) {}", text::note(fact));
        Some(html! { a class=(fact.status) href=[figures.link(id)] title=(title.trim()) { (shown.trim()) } })
    };
    let (mut main, mut details) = (Vec::new(), Vec::new());
    for fact in catalogue::all().filter(|fact| fact.topic == level) {
        match fact.diagram {
            Drawn::Large(words) => main.extend(figure(fact, words)),
            Drawn::Small(words) => details.extend(figure(fact, words)),
            Drawn::Not => (),
        }
    }
    (main.len() + details.len() > 0).then(|| {
        html! {
            div.level {
                h3 { (level.name) }
                p.main { @for figure in main { (figure) } }
                p { @for figure in details { (figure) } }
            }
        }
    })
}
