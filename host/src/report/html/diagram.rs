//! The hierarchy as tiers of boxes, from the SM down to the host.

use maud::{Markup, html};

use super::figures::Figures;
use crate::report::hierarchy::{LEVELS, Level};
use crate::report::text::{self, brief};
use crate::report::{Run, Status};

const TIERS: [&str; 5] = ["In an SM", "Between SMs", "On the chip", "On the card", "To the host"];

/// The figures in large type: a fact's name within its level, and the word after its value.
const MAIN: &[(&str, &str)] =
    &[("size", ""), ("latency", ""), ("h2d_bandwidth", "in"), ("d2h_bandwidth", "out")];
/// Those in small type.
const DETAILS: &[(&str, &str)] = &[
    ("read_bandwidth", "read"),
    ("write_bandwidth", "write"),
    ("copy_bandwidth", "copy"),
    ("triad_bandwidth", "triad"),
    ("line", "line"),
    ("fetch", "fetch"),
    ("ways", "ways"),
    ("banks", "banks"),
    ("partitions", "partitions"),
    ("far_latency", "to the far one"),
    ("size_per_sm", "from one SM"),
    ("count", "of them"),
];

/// The diagram, with the levels that the run says anything about.
pub fn draw(run: &Run, figures: &Figures) -> Markup {
    let boxes = |tier| {
        let levels = LEVELS.iter().filter(move |level| level.tier == tier);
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

fn level_box(run: &Run, figures: &Figures, level: &Level) -> Option<Markup> {
    let figure = |&(name, word): &(&str, &str)| {
        let (id, fact) = level.fact(run, name).filter(|(_, fact)| fact.status != Status::Skipped)?;
        let shown = match fact.value {
            Some(value) => format!("{} {word}", brief(value.0, text::unit(fact))),
            None => format!("{} {}", name.replace('_', " "), fact.status),
        };
        let title = format!("{id} {}", text::note(fact));
        Some(html! { a class=(fact.status) href=[figures.link(id)] title=(title.trim()) { (shown.trim()) } })
    };
    let [main, details] = [MAIN, DETAILS].map(|names| names.iter().filter_map(figure).collect::<Vec<_>>());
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
