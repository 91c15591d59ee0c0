//! A sweep as a few lines of block characters.

use super::table::WIDTH;
use crate::report::Series;
use crate::report::curve::Curve;
use crate::report::text::{brief, printable};

const ROWS: usize = 4;
/// A cell, from empty to full in eighths.
const CELLS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The plots of those series that are sweeps, side by side, each under its title.
pub fn side_by_side(series: &[&Series]) -> Option<String> {
    let width = WIDTH / series.len().max(1) - 2;
    let plots: Vec<Vec<String>> = series.iter().filter_map(|series| plot(series, width)).collect();
    let line = |row: usize| {
        let line: String = plots.iter().map(|plot| format!("  {:width$.width$}", plot[row])).collect();
        line.trim_end().to_owned()
    };
    Some((0..plots.first()?.len()).map(line).collect::<Vec<_>>().join("\n"))
}

fn plot(series: &Series, width: usize) -> Option<Vec<String>> {
    let Curve { x, y, lines, varied, .. } = Curve::of(series)?;
    let [first, ..] = lines.as_slice() else { return None };
    let points = &first.points;
    if points.len() < 3 || !first.advances() {
        return None;
    }
    let peak = points.iter().map(|point| point.1).fold(0.0, f64::max);
    let top = brief(peak, y.unit);
    let margin = top.len() + 1;
    let width = width.checked_sub(margin).filter(|&width| width > 1)?;
    // Each column shows the nearest point, never a value between two of them.
    let eighths = |column: usize| {
        let distance = |point: &(f64, f64)| (x.share(point.0) - column as f64 / (width - 1) as f64).abs();
        let nearest = points.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.map_or(0, |point| (point.1 / peak * (8 * ROWS) as f64).round() as usize)
    };
    let heights: Vec<usize> = (0..width).map(eighths).collect();

    let mut rows = vec![printable(&series.title)];
    for row in (0..ROWS).rev() {
        let label = [(ROWS - 1, top.as_str()), (0, "0")].into_iter().find(|label| label.0 == row);
        let cells: String =
            heights.iter().map(|height| CELLS[height.saturating_sub(8 * row).min(8)]).collect();
        rows.push(format!("{:>1$}│{cells}", label.map_or("", |label| label.1), top.len()));
    }
    let [left, right] = [x.low, x.high].map(|end| brief(end, x.unit));
    let between = width.saturating_sub(left.len() + right.len());
    let scale = if x.logarithmic { ", log scale" } else { "" };
    let caption = printable(&format!("{} by {}{scale}", first.name, varied.name));
    let caption = if caption.len() + 2 <= between { &caption } else { scale.trim_start_matches(", ") };
    rows.push(format!("{:margin$}{left}{caption:^between$}{right}", ""));
    Some(rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Unit;

    #[test]
    fn a_step_is_drawn_where_a_log_scale_puts_it() {
        let rows = (10..=20).map(|power| [2f64.powi(power), if power < 15 { 25.0 } else { 100.0 }]);
        let series = Series::new("A step", [("footprint", Unit::Bytes), ("latency", Unit::Cycles)], rows);
        let expected = [
            "A step",
            "100 cycles│          ████████████",
            "          │          ████████████",
            "          │          ████████████",
            "         0│██████████████████████",
            "           1 KiB log scale  1 MiB",
        ];
        assert_eq!(plot(&series, 33).unwrap(), expected);
    }
}
