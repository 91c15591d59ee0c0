//! A page of memory as a grid of chunks, each coloured by the side of L2 that it is on.

use maud::{Html, html};

use crate::analysis::groups;
use crate::report::text::brief;
use crate::report::{Series, Unit};

/// Chunks in a row, and the most rows.
const COLUMNS: usize = 32;
const MOST_ROWS: usize = 16;
/// The side of a cell, in the picture's units.
const CELL: usize = 10;
/// Near and far. They differ in lightness, so they read in any colour vision and in grey.
const KINDS: [(&str, &str); 2] = [("near the first SM", "#c6dbef"), ("far from it", "#08519c")];

/// The grid, if the series has a latency at each offset and those fall into near and far.
pub fn draw(series: &Series) -> Option<Html> {
    let (offsets, latencies) = (series.numbers("offset")?, series.numbers("latency")?);
    let is_drawable = offsets.len() == latencies.len() && (2..=COLUMNS * MOST_ROWS).contains(&offsets.len());
    let limit = groups::divide(is_drawable.then_some(&latencies)?)?;
    let height = offsets.len().div_ceil(COLUMNS) * CELL;
    Some(html! {
        svg viewBox={ "0 -4 400 " (height + 8) } role="img" aria-label="A cell for each chunk of a page" {
            @for (chunk, (&offset, &latency)) in offsets.iter().zip(&latencies).enumerate() {
                @let (x, y) = (64 + chunk % COLUMNS * CELL, chunk / COLUMNS * CELL);
                rect x=(x) y=(y) width=(CELL - 1) height=(CELL - 1) fill=(KINDS[usize::from(latency > limit)].1) {
                    title { (brief(offset, Unit::Bytes)) ": " (brief(latency, Unit::Cycles)) }
                }
                @if chunk % (4 * COLUMNS) == 0 {
                    text x="58" y=(y + 8) text-anchor="end" { (brief(offset, Unit::Bytes)) }
                }
            }
        }
        p.legend { @for (name, colour) in KINDS { span { i style={ "background:" (colour) } {} (name) } } }
    })
}
