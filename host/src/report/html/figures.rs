//! Chooses a run's figures and their order, and knows which one is behind each fact.

use indexmap::IndexMap;
use maud::{Html, html};

use super::plot::{self, Mark};
use super::{bars, heat, page_sides};
use crate::catalogue::{self, topics};
use crate::report::hierarchy::{HISTOGRAMS, PAGE_SIDES, STAIRCASES, UNMARKED, first_fact};
use crate::report::text::{self, brief, quantity};
use crate::report::{Fact, Run, Series, Unit, Values};

/// The units whose facts are set side by side, with each chart's title and place.
const CHARTS: [(Unit, &str, Place); 4] = [
    (Unit::GigabytesPerSecond, "Bandwidths", Place::Charts),
    (Unit::Microseconds, "The transform's times", Place::Charts),
    (Unit::Cycles, "Latencies", Place::Appendix),
    (Unit::Nanoseconds, "Times", Place::Appendix),
];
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

/// Where a figure goes, from the top of the page down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// With its rank among the staircases.
    Staircase(usize),
    Results,
    Charts,
    Histograms,
    /// Under the facts of its topic.
    Evidence,
    Appendix,
}

struct Figure {
    title: String,
    body: Html,
    place: Place,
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
        let mut add = |subject, title: &str, place, body: Option<Html>| {
            all.extend(body.map(|body| (subject, Figure { title: title.into(), body, place })));
        };
        add(Subject::Sharing, "What each pair of SMs shares", Place::Results, heat::sharing(run));
        for (id, series) in &run.series {
            if let Some(matrix) = heat::by_pair(run, series) {
                add(Subject::Series(id), &series.title, Place::Results, Some(matrix));
                continue;
            }
            let place = match STAIRCASES.iter().position(|staircase| staircase.series == id) {
                Some(rank) => Place::Staircase(rank),
                None if !series.background => Place::Results,
                None if HISTOGRAMS.contains(&id.as_str()) => Place::Histograms,
                None => Place::Evidence,
            };
            let grid = (id == PAGE_SIDES).then(|| page_sides::draw(series)).flatten();
            let place = if grid.is_some() { Place::Results } else { place };
            let body = grid.or_else(|| plot::draw(series, &marks(run, id))).unwrap_or_else(|| table(series));
            add(Subject::Series(id), &series.title, place, Some(body));
            // The waits go through L2, whose own map they would only repeat.
            if topics::of_series(id) != Some(topics::WAITS) {
                add(Subject::HeatBySm(id), &series.title, Place::Results, heat::by_sm(run, series));
            }
        }
        for (unit, title, place) in CHARTS {
            let against_copy =
                unit == Unit::Microseconds && run.value(catalogue::transform::COPY_TIME).is_some();
            let title = if against_copy { "The transform, against a copy of the same bytes" } else { title };
            add(Subject::Facts(unit), title, place, bars::draw(run, unit));
        }
        all.sort_by_cached_key(|_, figure| figure.place);
        Self { index, run, all }
    }

    /// The link to the figure behind a fact: its series, its groups of SMs, or the chart of its unit.
    pub fn link(&self, id: &str) -> Option<String> {
        let fact = self.run.facts.get(id)?;
        let declared = catalogue::find(id);
        let counted = declared.and_then(|fact| fact.groups);
        let subjects = [
            fact.series.as_deref().map(Subject::Series),
            counted.filter(|&group| self.run.groups.contains_key(group)).map(|_| Subject::Sharing),
            declared
                .filter(|fact| fact.topic == topics::TRANSFORM)
                .map(|_| Subject::Facts(Unit::Microseconds)),
            fact.unit.filter(|_| bars::is_charted(id)).map(Subject::Facts),
        ];
        let position = subjects.into_iter().flatten().find_map(|subject| self.all.get_index_of(&subject));
        position.map(|position| format!("#{}", self.anchor(position)))
    }

    /// The figures for the top of the page.
    pub fn featured(&self) -> Option<Html> {
        self.render(|_, place| place < Place::Evidence)
    }

    /// The ids of the series that are evidence.
    pub fn evidence_ids(&self) -> impl Iterator<Item = &'a str> {
        self.all.iter().filter_map(|(subject, figure)| match (*subject, figure.place) {
            (Subject::Series(id), Place::Evidence) => Some(id),
            _ => None,
        })
    }

    /// The figures of those of them that are chosen.
    pub fn evidence(&self, chosen: impl Fn(&str) -> bool) -> Option<Html> {
        self.render(
            |subject, place| matches!((subject, place), (Subject::Series(id), Place::Evidence) if chosen(id)),
        )
    }

    /// The figures for the end of the page.
    pub fn appendix(&self) -> Option<Html> {
        self.render(|_, place| place == Place::Appendix)
    }

    fn anchor(&self, position: usize) -> String {
        format!("run{}-figure{position}", self.index)
    }

    fn render(&self, chosen: impl Fn(Subject, Place) -> bool) -> Option<Html> {
        let figures =
            self.all.iter().enumerate().filter(|(_, (subject, figure))| chosen(**subject, figure.place));
        let figures: Vec<_> = figures.collect();
        (!figures.is_empty()).then(|| {
            html! {
                div.figures {
                    @for (position, (_, figure)) in figures {
                        figure id=(self.anchor(position)) {
                            figcaption { (figure.title) @if self.run.device.simulated { " (simulated)" } }
                            (figure.body)
                        }
                    }
                }
            }
        })
    }
}

/// The facts that were read from a series, or that its steps should agree with.
fn marks(run: &Run, series: &str) -> Vec<Mark> {
    let mark = |fact: &Fact, name: &str| {
        let (value, unit) = (fact.value?.0, text::unit(fact));
        Some(Mark { label: format!("{name} {}", brief(value, unit)), value, unit })
    };
    if let Some(staircase) = STAIRCASES.iter().find(|staircase| staircase.series == series) {
        return staircase
            .marks
            .iter()
            .filter_map(|(fact, name)| mark(first_fact(run, fact)?, name))
            .collect();
    }
    if UNMARKED.contains(&series) {
        return Vec::new();
    }
    // A count is no position on any axis.
    let own = run
        .facts
        .iter()
        .filter(|(_, it)| it.series.as_deref() == Some(series) && text::unit(it) != Unit::None);
    own.filter_map(|(id, fact)| mark(fact, &id.rsplit('.').next()?.replace('_', " "))).collect()
}

/// A series that cannot be plotted.
fn table(series: &Series) -> Html {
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
