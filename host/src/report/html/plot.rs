//! A series as an SVG plot: lines, or a histogram, with inferred values marked.

use std::error::Error;

use maud::{Html, html};
use plotters::coord::cartesian::Cartesian2d;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{PALETTE, legend};
use crate::report::curve::{Axis, Curve, Line};
use crate::report::text::printable;
use crate::report::{Series, Unit};

/// Twice the size that a plot is shown at, because plotters rounds to whole units.
const SIZE: (u32, u32) = (800, 540);
const FONT: (&str, i32) = ("sans-serif", 29);
const MARK_FONT: (&str, i32) = ("sans-serif", 27);
/// The share of a plot's height that a mark's label takes.
const LABEL_ROW: f64 = 0.065;
const MOST_MARKS: usize = 4;
const DARK_ORANGE: RGBColor = RGBColor(166, 70, 0);
const INK: RGBColor = RGBColor(70, 78, 92);
const GRID: RGBColor = RGBColor(232, 235, 240);
/// A plot with more points than this is thinned to about as many.
const MOST_POINTS: usize = 2000;
/// A line with more points than this gets no dots.
const MOST_DOTS: usize = 70;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = Result<(), Box<dyn Error>>;

/// A value to point out, on whichever axis has its unit.
pub struct Mark {
    pub label: String,
    pub value: f64,
    pub unit: Unit,
}

/// The plot, if the series is a curve.
pub fn draw(series: &Series, marks: &[Mark]) -> Option<Html> {
    let mut curve = Curve::of(series)?;
    let points: usize = curve.lines.iter().map(|line| line.points.len()).sum();
    let thinned = points > MOST_POINTS;
    if thinned {
        curve.lines.iter_mut().for_each(|line| thin(line, 2 * points.div_ceil(MOST_POINTS)));
    }
    let mut svg = String::new();
    render(&mut svg, &curve, marks).ok()?;
    Some(html! {
        // plotters escapes the text that it draws.
        div role="img" aria-label=(series.title) { (Html::from_already_escaped(svg)) }
        @match curve.lines.len() {
            1 => {},
            lines if lines <= PALETTE.len() => (legend(curve.lines.iter().map(|line| line.name.as_str()))),
            lines => p.legend { (lines) " lines, from " (curve.lines[0].name) " to " (curve.lines[lines - 1].name) "." },
        }
        @if thinned { p.legend { "The extremes of " (points) " points. The JSON and the CSV have them all." } }
    })
}

/// Keeps the lowest and the highest of each so many points, so that no spike is lost.
fn thin(line: &mut Line, each: usize) {
    let extremes = |points: &[(f64, f64)]| {
        let by_height = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
        let mut kept = [(0..points.len()).min_by(by_height), (0..points.len()).max_by(by_height)];
        kept.sort_unstable();
        kept.map(|at| at.map(|at| points[at]))
    };
    line.points = line.points.chunks(each).flat_map(extremes).flatten().collect();
}

/// The width of a histogram's bins. Its first column is where each bin starts.
fn bin_width(curve: &Curve) -> Option<f64> {
    let gaps = curve.lines[0].points.windows(2).map(|pair| pair[1].0 - pair[0].0);
    (curve.varied.name == "from").then(|| gaps.filter(|&gap| gap > 0.0).reduce(f64::min).unwrap_or(1.0))
}

fn render(svg: &mut String, curve: &Curve, marks: &[Mark]) -> Drawn {
    let bin = bin_width(curve);
    let starts = curve.lines[0].points.iter().map(|point| point.0);
    let x = bin.map_or(curve.x.clone(), |bin| {
        Axis::spanning(curve.x.unit, starts.flat_map(|start| [start - 3.0 * bin, start + 3.0 * bin]))
    });
    // A fact in the unit of both axes is a result, not a place along the sweep.
    let edges = if x.unit == curve.y.unit { Vec::new() } else { marks_on(&x, marks) };
    let y = Axis { high: curve.y.at(1.0 / (0.92 - LABEL_ROW * edges.len() as f64)), ..curve.y.clone() };
    let title = |axis: &Axis, name: &str, heading: String| match axis.unit {
        _ if axis.logarithmic => printable(&format!("{name} (bytes, log scale)")),
        Unit::Bytes => printable(&format!("{name} (bytes)")),
        _ => printable(&heading),
    };
    let x_title = match bin {
        Some(_) => format!("latency ({})", x.unit),
        None => title(&x, &curve.varied.name, curve.varied.heading()),
    };
    // Lines that are columns of their own have only their unit in common.
    let y_title = match curve.lines.as_slice() {
        [first, _, ..] if first.name == curve.result.name && y.unit != Unit::None => y.unit.to_string(),
        _ => title(&y, &curve.result.name, curve.result.heading()),
    };
    let x_labels = if x.unit == Unit::Bytes { 6 } else { 8 };
    let widest = |axis: &Axis, labels| {
        axis.ticks(labels).into_iter().map(|tick| axis.label(tick).len()).max().unwrap_or(0).min(12) as i32
    };

    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin_top(20)
        // Half of the last label may reach beyond the axis.
        .margin_right(44.max(9 * widest(&x, x_labels)))
        .x_label_area_size(76)
        .y_label_area_size(52 + 14 * widest(&y, 6))
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .x_labels(x_labels)
        .y_labels(6)
        .x_desc(x_title)
        .y_desc(y_title)
        .label_style(FONT.into_font().color(&INK))
        .bold_line_style(GRID.stroke_width(2))
        .axis_style(INK.mix(0.5).stroke_width(2))
        .draw()?;
    draw_levels(&mut chart, (&x, &y), &marks_on(&y, marks))?;
    draw_edges(&mut chart, (&x, &y), &edges)?;
    for (at, (line, &(red, green, blue))) in curve.lines.iter().zip(PALETTE.iter().cycle()).enumerate() {
        // Earlier lines are wider, so that they show where later ones lie on them.
        let width = 4 + 2 * curve.lines.len().min(4).saturating_sub(at + 1) as u32;
        draw_line(&mut chart, line, RGBColor(red, green, blue).stroke_width(width), bin)?;
    }
    Ok(area.present()?)
}

fn draw_line(chart: &mut Chart, line: &Line, style: ShapeStyle, bin: Option<f64>) -> Drawn {
    let points = line.points.iter().copied();
    if let Some(bin) = bin {
        // Latencies are rounded to whole cycles before they are counted.
        let bar = |(from, count)| {
            Rectangle::new([(from - 0.5, 0.0), (from - 0.5 + bin * 0.94, count)], style.filled())
        };
        chart.draw_series(points.map(bar))?;
        return Ok(());
    }
    if line.advances() {
        chart.draw_series(LineSeries::new(points.clone(), style))?;
    }
    if !line.advances() || line.points.len() <= MOST_DOTS {
        chart.draw_series(
            points.map(|point| Circle::new(point, style.stroke_width / 2 + 3, style.filled())),
        )?;
    }
    Ok(())
}

/// Dashed lines up the plot, for marks in order. Each rises a row higher than the one before, so that its
/// label passes over the others.
fn draw_edges(chart: &mut Chart, (x, y): (&Axis, &Axis), edges: &[&Mark]) -> Drawn {
    let (red, green, blue) = PALETTE[1];
    for (row, Mark { label, value, .. }) in edges.iter().rev().enumerate() {
        let top = (*value, y.at(1.0 - LABEL_ROW * row as f64));
        let has_room = x.share(*value) > 0.02 * label.len() as f64;
        let (side, offset) = if has_room { (HPos::Right, -8) } else { (HPos::Left, 8) };
        let style = MARK_FONT.into_font().color(&DARK_ORANGE).pos(Pos::new(side, VPos::Top));
        let stroke = RGBColor(red, green, blue).stroke_width(2);
        chart.draw_series([DashedPathElement::new([top, (*value, y.low)], 10, 8, stroke)])?;
        chart.draw_series([EmptyElement::at(top) + Text::new(printable(label), (offset, 2), style)])?;
    }
    Ok(())
}

/// Dashed lines across the plot, labelled at its left.
fn draw_levels(chart: &mut Chart, (x, y): (&Axis, &Axis), levels: &[&Mark]) -> Drawn {
    for (at, Mark { label, value, .. }) in levels.iter().enumerate() {
        // Of two labels at one height, the lower goes under its line.
        let crowded =
            levels.get(at + 1).is_some_and(|next| y.share(next.value) - y.share(*value) < LABEL_ROW);
        let style = MARK_FONT.into_font().color(&INK).pos(Pos::new(HPos::Left, VPos::Bottom));
        let ends = [(x.low, *value), (x.high, *value)];
        chart.draw_series([DashedPathElement::new(ends, 10, 8, INK.mix(0.5).stroke_width(2))])?;
        let text = Text::new(printable(label), (10, if crowded { 40 } else { -8 }), style);
        chart.draw_series([EmptyElement::at(ends[0]) + text])?;
    }
    Ok(())
}

/// The marks that fall on an axis, in order.
fn marks_on<'a>(axis: &Axis, marks: &'a [Mark]) -> Vec<&'a Mark> {
    let falls_on = |mark: &&Mark| mark.unit == axis.unit && (axis.low..=axis.high).contains(&mark.value);
    let mut marks: Vec<&Mark> = marks.iter().filter(falls_on).take(MOST_MARKS).collect();
    marks.sort_by(|a, b| a.value.total_cmp(&b.value));
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_spikes_in_their_order() {
        let heights = [5.0, 9.0, 5.0, 1.0, 5.0, 2.0, 5.0, 7.0];
        let mut line = Line { name: String::new(), points: (0..).map(f64::from).zip(heights).collect() };
        thin(&mut line, 4);
        assert_eq!(line.points, [(1.0, 9.0), (3.0, 1.0), (5.0, 2.0), (7.0, 7.0)]);
    }
}
