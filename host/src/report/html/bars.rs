//! The facts of one unit as bars, each with a whisker for its range.

use maud::{Html, html};

use crate::catalogue;
use crate::report::text::{self, brief};
use crate::report::{Fact, Run, Unit};

/// Whether the chart of its unit has this fact. That of microseconds is about the transform alone.
pub fn is_charted(id: &str) -> bool {
    id != catalogue::waits::LAUNCH.id
}

/// The chart, if there are two or more facts to set side by side.
pub fn draw(run: &Run, unit: Unit) -> Option<Html> {
    let facts = run.facts.iter().filter(|(id, fact)| fact.unit == Some(unit) && is_charted(id));
    let mut bars: Vec<(&String, &Fact, f64)> =
        facts.filter_map(|(id, fact)| Some((id, fact, fact.value?.0))).collect();
    bars.sort_by(|a, b| b.2.total_cmp(&a.2));
    let ends = bars.iter().map(|(_, fact, value)| fact.high.map_or(*value, |high| high.0.max(*value)));
    let longest = ends.fold(f64::MIN_POSITIVE, f64::max);
    let percent = |value: f64| format!("{:.2}%", (100.0 * value / longest).clamp(0.0, 100.0));
    (bars.len() > 1).then(|| {
        html! {
            div.bars {
                @for (id, fact, value) in bars {
                    span { (id) }
                    div title=(text::note(fact)) {
                        div.bar style={ "width:" (percent(value)) } {}
                        @if let Some((low, high)) = fact.low.zip(fact.high) {
                            div.range style={ "left:" (percent(low.0)) ";width:" (percent(high.0 - low.0)) } {}
                        }
                    }
                    span.value { (brief(value, unit)) }
                }
            }
        }
    })
}
