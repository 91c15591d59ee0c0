//! Heat maps of the SMs: what they share, and a result for each SM or for each pair.

use std::cmp::Reverse;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use maud::{Html, html};

use crate::report::curve::{Axis, Curve};
use crate::report::text::{self, brief};
use crate::report::{Run, Series, Unit};

/// SM ids from here on belong to no GPU, and would make the maps huge.
const MOST_SMS: usize = 1024;
/// The side of the sharing map, in the picture's units.
const SIDE: f64 = 250.0;
/// The colour scale. Its lightness falls steadily, so it reads in any colour vision and in grey.
const SCALE: colorous::Gradient = colorous::VIRIDIS;

/// Each way that the SMs are divided, finest first, with the names of what divides them so.
fn divisions(run: &Run) -> Vec<(&Vec<Vec<u32>>, String)> {
    let mut names: IndexMap<_, Vec<&str>> = IndexMap::new();
    for (id, groups) in &run.groups {
        names.entry(groups).or_default().push(id);
    }
    names.sort_by_cached_key(|groups, _| Reverse(groups.len()));
    names.into_iter().map(|(groups, names)| (groups, names.join(" and "))).collect()
}

/// A cell for each pair of SMs, coloured by the smallest group that holds both.
pub fn sharing(run: &Run) -> Option<Html> {
    let divisions = divisions(run);
    let sms = *run.groups.values().flatten().flatten().max().filter(|&&sm| (sm as usize) < MOST_SMS)? + 1;
    let shade = |rank: usize| {
        format!(
            "#{:x}",
            colorous::BLUES.eval_continuous(1.0 - 0.7 * rank as f64 / (divisions.len() - 1).max(1) as f64)
        )
    };
    let cell = SIDE / f64::from(sms);
    let ticks = Axis::spanning(Unit::None, [0.0, f64::from(sms - 1)]).ticks(7);
    Some(html! {
        svg viewBox="0 -6 400 296" role="img" aria-label="A matrix of the pairs of SMs" {
            g transform={ "translate(85 2) scale(" (cell) ")" } shape-rendering="crispEdges" {
                rect width=(sms) height=(sms) fill="#fff" stroke="#dde2ea" vector-effect="non-scaling-stroke" {}
                @for (rank, (groups, _)) in divisions.iter().enumerate().rev() {
                    path fill=(shade(rank)) d=(blocks(groups)) {}
                }
            }
            @for tick in ticks.into_iter().filter(|tick| tick.fract() == 0.0) {
                @let along = (tick + 0.5) * cell;
                text x=(85.0 + along) y="266" text-anchor="middle" { (tick) }
                text x="79" y=(6.0 + along) text-anchor="end" { (tick) }
            }
            text x="210" y="284" text-anchor="middle" { "SM id" }
            text transform="translate(46 127) rotate(-90)" text-anchor="middle" { "SM id" }
        }
        p.legend {
            @for (rank, (groups, names)) in divisions.iter().enumerate() {
                span title={ "groups of SMs: " (text::group_sizes(groups)) } {
                    i style={ "background:" (shade(rank)) } {} (names) " (" (groups.len()) ")"
                }
            }
        }
    })
}

/// A path that covers every pair within a group, with a rectangle for each two runs of ids.
fn blocks(groups: &[Vec<u32>]) -> String {
    let mut path = String::new();
    for group in groups {
        let mut group = group.clone();
        group.sort_unstable();
        group.dedup();
        let runs = || group.chunk_by(|a, b| a + 1 == *b);
        for (across, down) in runs().flat_map(|across| runs().map(move |down| (across, down))) {
            _ = write!(path, "M{} {}h{}v{}h-{2}z", across[0], down[0], across.len(), down.len());
        }
    }
    path
}

/// A series that has a row for each SM, with SMs of one GPC side by side.
pub fn by_sm(run: &Run, series: &Series) -> Option<Html> {
    let curve = Curve::of(series).filter(|curve| curve.varied.name == "sm" && series.rows() <= MOST_SMS)?;
    let values: IndexMap<u32, f64> =
        curve.lines[0].points.iter().map(|&(sm, value)| (sm as u32, value)).collect();
    // A sample of the SMs has its plot, and would make a map that is mostly holes.
    if run.groups.values().flatten().flatten().any(|sm| !values.contains_key(sm)) {
        return None;
    }
    let scale = Axis::spanning(curve.y.unit, values.values().copied());
    let gpcs = run
        .groups
        .get("gpc")
        .filter(|gpcs| values.keys().all(|sm| gpcs.iter().flatten().any(|own| own == sm)));
    let in_order = || values.keys().copied().collect::<Vec<_>>().chunks(16).map(<[u32]>::to_vec).collect();
    let rows: Vec<Vec<u32>> = gpcs.cloned().unwrap_or_else(in_order);
    let width = 400.0 / rows.iter().map(Vec::len).max()? as f64;
    let height = (232.0 / rows.len() as f64).min(40.0);
    let bottom = height * rows.len() as f64;
    Some(html! {
        svg viewBox={ "0 0 400 " (bottom + 56.0) } role="img" aria-label="A cell for each SM" {
            @for (row, sms) in rows.iter().enumerate() {
                @for (column, (sm, &value)) in sms.iter().filter_map(|sm| values.get_key_value(sm)).enumerate() {
                    @let share = scale.share(value);
                    g transform=(format!("translate({:.1} {:.1})", column as f64 * width, row as f64 * height)) {
                        title { "SM " (sm) ": " (brief(value, scale.unit)) }
                        rect width=(format!("{:.1}", width - 1.0)) height=(format!("{:.1}", height - 1.0)) rx="2" fill=(fill(share)) {}
                        text.cell.dark[share < 0.6] x=(format!("{:.1}", width / 2.0 - 0.5)) y=(format!("{:.1}", height / 2.0 + 2.5)) { (sm) }
                    }
                }
            }
            (colour_bar(&scale, bottom + 14.0))
        }
        p.legend { "Each cell is an SM, by id" @if gpcs.is_some() { ", and each row a GPC" } "." }
    })
}

/// A series that has a row for each pair of SMs, as a matrix with the SMs of each GPC together.
pub fn by_pair(run: &Run, series: &Series) -> Option<Html> {
    /// The colours that the cells are rounded to. Each is one path, which keeps the page small.
    const SHADES: usize = 32;
    let (ones, others, result) = (series.numbers("sm")?, series.numbers("other_sm")?, series.columns.get(1)?);
    let cells = ones.into_iter().zip(others).zip(result.numbers()?).filter(|(_, value)| value.is_finite());
    let cells = Vec::from_iter(cells.map(|((one, other), value)| ([one as u32, other as u32], value)));
    let gpcs = run.groups.get("gpc").map_or(&[][..], Vec::as_slice);
    let gpc_of = |sm: &u32| gpcs.iter().position(|gpc| gpc.contains(sm));
    let mut order = IndexSet::<u32>::from_iter(cells.iter().flat_map(|(sms, _)| *sms));
    if !(1..=MOST_SMS).contains(&order.len()) {
        return None;
    }
    order.sort_by_cached_key(|sm| (gpc_of(sm).unwrap_or(usize::MAX), *sm));

    let scale = Axis::spanning(result.unit, cells.iter().map(|&(_, value)| value));
    let mut paths = vec![String::new(); SHADES];
    for (sms, value) in &cells {
        let [one, other] = sms.map(|sm| order.get_index_of(&sm).expect("every SM is in the order"));
        let shade = ((scale.share(*value) * SHADES as f64) as usize).min(SHADES - 1);
        _ = write!(paths[shade], "M{one} {other}.5h1M{other} {one}.5h1");
    }
    let (order, cell) = (Vec::from_iter(order.iter().map(gpc_of)), SIDE / order.len() as f64);
    let mut end = 0.0;
    let bands = order.chunk_by(|a, b| a == b).filter_map(|band| {
        end += band.len() as f64 * cell;
        Some((band[0]?, end - band.len() as f64 * cell / 2.0, end))
    });
    let bands = Vec::from_iter(bands);
    Some(html! {
        svg viewBox="0 -6 400 326" role="img" aria-label="A matrix of the pairs of SMs" {
            g transform={ "translate(75 0) scale(" (cell) ")" } shape-rendering="crispEdges" {
                @for (shade, path) in paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
                    path stroke=(fill((shade as f64 + 0.5) / SHADES as f64)) d=(path) {}
                }
            }
            @for (gpc, middle, end) in &bands {
                path stroke="#fff" stroke-width="0.6" d=(format!("M75 {end:.1}h{SIDE}M{:.1} 0v{SIDE}", 75.0 + end)) {}
                text x=(format!("{:.1}", 75.0 + middle)) y="264" text-anchor="middle" { (gpc) }
                text x="69" y=(format!("{:.1}", middle + 4.0)) text-anchor="end" { "GPC " (gpc) }
            }
            (colour_bar(&scale, 278.0))
        }
        p.legend { "Each cell is a pair of SMs, in order of " @if !bands.is_empty() { "GPC and then " } "id." }
    })
}

/// The colour that is a share of the way along the scale.
fn fill(share: f64) -> String {
    format!("#{:x}", SCALE.eval_continuous(share))
}

/// The key to the colours, with its top at this height.
fn colour_bar(scale: &Axis, top: f64) -> Html {
    html! {
        g transform={ "translate(60 " (top) ")" } shape-rendering="crispEdges" {
            @for step in 0..56 { rect x=(5 * step) width="5" height="9" fill=(fill(f64::from(step) / 55.0)) {} }
            @for share in [0.0, 0.5, 1.0] {
                text x=(280.0 * share) y="24" text-anchor="middle" { (brief(scale.at(share), scale.unit)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_drawn_both_ways_with_each_gpc_together() {
        let columns = [("sm", Unit::None), ("latency", Unit::Cycles), ("other_sm", Unit::None)];
        let series = Series::new("", columns, [[0.0, 700.0, 1.0], [0.0, 500.0, 2.0], [1.0, 700.0, 2.0]]);
        let mut run = Run::default();
        let fast_cells = |run: &Run| {
            let svg = by_pair(run, &series).unwrap().into_string();
            svg.split_once(" d=\"").unwrap().1.split_once('"').unwrap().0.to_owned()
        };
        assert_eq!(fast_cells(&run), "M0 2.5h1M2 0.5h1");
        run.groups.insert("gpc".into(), vec![vec![0, 2], vec![1]]);
        assert_eq!(fast_cells(&run), "M0 1.5h1M1 0.5h1");
    }

    #[test]
    fn a_group_covers_each_pair_of_its_runs() {
        assert_eq!(blocks(&[vec![4, 0, 1]]), "M0 0h2v2h-2zM0 4h2v1h-2zM4 0h1v2h-1zM4 4h1v1h-1z");
    }
}
