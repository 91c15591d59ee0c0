//! Columns of text, 80 wide.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

use crate::report::text::printable;

/// The width of the screen.
pub const WIDTH: usize = 80;

/// Lines up rows, indented. Only the last column wraps.
pub fn columns<Row: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = table(rows);
    let unwrapped = table.column_count().saturating_sub(1);
    table.set_constraints(vec![ColumnConstraint::ContentWidth; unwrapped]);
    table.set_width(WIDTH as u16).set_content_arrangement(ContentArrangement::Dynamic).trim_fmt()
}

/// Lines up rows without wrapping, with the chosen columns flush right.
pub fn figures<Row: IntoIterator<Item = String>>(
    rows: impl IntoIterator<Item = Row>,
    flush_right: impl Fn(usize) -> bool,
) -> String {
    let mut table = table(rows);
    for column in table.column_iter_mut().filter(|column| flush_right(column.index)) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

/// Wraps and indents a text.
pub fn paragraph(text: impl Into<String>) -> String {
    columns([[text.into()]])
}

fn table<Row: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = Row>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(
        rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell)).collect::<Vec<_>>()),
    );
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    table
}
