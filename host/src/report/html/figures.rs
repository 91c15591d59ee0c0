//! Chooses a run's figures and their order, and knows which one is behind each fact.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::plot::{self, Mark};
use super::{bars, heat};
use crate::report::hierarchy::STAIRCASES;
use crate::report::text::{self, brief, quantity};
use crate::report::{Run, Series, Unit, Values};

/// The units whose facts are set side by side, and each chart's title.
const CHARTS: [(Unit, &str); 4] = [
    (Unit::GigabytesPerSecond, "Bandwidths"),
    (Unit::Microseconds, "The transform's times"),
    (Unit::Cycles, "Latencies"),
    (Unit::Nanoseconds, "Times"),
];
const HISTOGRAM: Subject = Subject::Series("dram.distribution");
/// The most rows of a series that are shown as a table.
const TABLE_ROWS: usize = 200;

/// What a figure shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject<'a> {
    Series(&'a str),
    HeatBySm(&'a str),
    Sharing,
    Facts(Unit),
}

struct Figure {
    title: String,
    body: Markup,
    /// Whether it goes at the top of the page, not among the evidence.
    featured: bool,
}

/// Every figure of one run.
pub struct Figures<'a> {
    /// The run's place in the report, which keeps anchors apart.
    index: usize,
    run: &'a Run,
    all: IndexMap<Subject<'a>, Figure>,
}

impl<'a> Figures<'a> {
    pub fn of(index: usize, run: &'a Run) -> Self {
        let mut all = IndexMap::new();
        let mut add = |subject, title: &str, featured, body: Option<Markup>| {
            all.extend(body.map(|body| (subject, Figure { title: title.into(), body, featured })));
        };
        let is_staircase = |id: &str| STAIRCASES.iter().any(|staircase| staircase.series == id);
        for (id, series) in &run.series {
            let body = plot::draw(series, &marks(run, id)).unwrap_or_else(|| table(series));
            add(Subject::Series(id), &series.title, is_staircase(id) || !series.background, Some(body));
        }
        add(Subject::Sharing, "What each pair of SMs shares", true, heat::sharing(run));
        for (id, series) in &run.series {
            add(Subject::HeatBySm(id), &series.title, true, heat::by_sm(run, series));
        }
        for (unit, title) in CHARTS {
            let against_copy = unit == Unit::Microseconds && run.value("transform.copy_time").is_some();
            let title = if against_copy { "The transform, against a copy of the same bytes" } else { title };
            add(Subject::Facts(unit), title, true, bars::draw(run, unit));
        }
        let rank =
            |subject: &Subject| STAIRCASES.iter().position(|it| *subject == Subject::Series(it.series));
        all.sort_by_cached_key(|subject, _| rank(subject).unwrap_or(usize::MAX));
        // One histogram of single loads goes with the headlines, after the charts.
        if let Some(figure) = all.shift_remove(&HISTOGRAM) {
            all.insert(HISTOGRAM, Figure { featured: true, ..figure });
        }
        Self { index, run, all }
    }

    /// The link to the figure behind a fact: its series, its groups of SMs, or the chart of its unit.
    pub fn link(&self, id: &str) -> Option<String> {
        let fact = self.run.facts.get(id)?;
        let counted = id.strip_suffix(".count").or(id.strip_suffix('s'));
        let subjects = [
            fact.series.as_deref().map(Subject::Series),
            counted.filter(|&group| self.run.groups.contains_key(group)).map(|_| Subject::Sharing),
            id.starts_with("transform.").then_some(Subject::Facts(Unit::Microseconds)),
            fact.unit.map(Subject::Facts),
        ];
        let position = subjects.into_iter().flatten().find_map(|subject| self.all.get_index_of(&subject));
        position.map(|position| format!("#{}", self.anchor(position)))
    }

    /// The figures for the top of the page.
    pub fn featured(&self) -> Markup {
        self.render(|_, figure| figure.featured)
    }

    /// The ids of the series that are not featured.
    pub fn evidence_ids(&self) -> impl Iterator<Item = &'a str> {
        self.all.iter().filter_map(|(subject, figure)| match *subject {
            Subject::Series(id) if !figure.featured => Some(id),
            _ => None,
        })
    }

    /// The figures of those of them that are chosen.
    pub fn evidence(&self, chosen: impl Fn(&str) -> bool) -> Markup {
        self.render(|subject, figure| {
            !figure.featured && matches!(subject, Subject::Series(id) if chosen(id))
        })
    }

    fn anchor(&self, position: usize) -> String {
        format!("run{}-figure{position}", self.index)
    }

    fn render(&self, chosen: impl Fn(&Subject, &Figure) -> bool) -> Markup {
        html! {
            @for (position, (subject, figure)) in self.all.iter().enumerate() {
                @if chosen(subject, figure) {
                    figure id=(self.anchor(position)) {
                        figcaption { (figure.title) @if self.run.device.simulated { " (simulated)" } }
                        (figure.body)
                    }
                }
            }
        }
    }
}

/// The facts that were read from a series, or that its steps should agree with.
fn marks(run: &Run, series: &str) -> Vec<Mark> {
    let mark = |id: &str, name: &str| {
        let fact = run.facts.get(id)?;
        let (value, unit) = (fact.value?.0, text::unit(fact));
        Some(Mark { label: format!("{name} {}", brief(value, unit)), value, unit })
    };
    if let Some(staircase) = STAIRCASES.iter().find(|staircase| staircase.series == series) {
        return staircase.marks.iter().filter_map(|(id, name)| mark(id, name)).collect();
    }
    // A count is no position on any axis.
    let own = run
        .facts
        .iter()
        .filter(|(_, it)| it.series.as_deref() == Some(series) && text::unit(it) != Unit::None);
    own.filter_map(|(id, _)| mark(id, &id.rsplit('.').next()?.replace('_', " "))).collect()
}

/// A series that cannot be plotted.
fn table(series: &Series) -> Markup {
    html! {
        div.scrolls {
            table {
                tr { @for column in &series.columns { th { (column.name) } } }
                @for row in 0..series.rows().min(TABLE_ROWS) {
                    tr {
                        @for column in &series.columns {
                            @match &column.values {
                                Values::Numbers(values) => td.value { (quantity(values[row].0, column.unit)) },
                                Values::Text(values) => td { (values[row]) },
                            }
                        }
                    }
                }
            }
        }
        @if series.rows() > TABLE_ROWS { p.legend { "The first " (TABLE_ROWS) " of " (series.rows()) " rows." } }
    }
}
