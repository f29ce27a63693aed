//! Tables that are built by column, so that one with nothing in it is left out.

use maud::{Markup, Render, html};

use super::parts;

/// A heading with the marks that [`parts::table`] reads, and a cell for each row.
pub(super) struct RenderedColumn(&'static str, Vec<Option<Markup>>);

pub(super) fn column<'a, Row, Cell: Render>(
    heading: &'static str,
    rows: &'a [Row],
    cell: impl Fn(&'a Row) -> Option<Cell>,
) -> RenderedColumn {
    RenderedColumn(heading, rows.iter().map(|row| cell(row).map(|cell| cell.render())).collect())
}

/// A dash stands for each cell that a column lacks.
pub(super) fn table(label: &str, columns: impl IntoIterator<Item = RenderedColumn>) -> Markup {
    let columns = Vec::from_iter(columns.into_iter().filter(|column| column.1.iter().any(Option::is_some)));
    let rows = html! {
        @for row in 0..columns.first().map_or(0, |column| column.1.len()) {
            tr { @for RenderedColumn(heading, cells) in &columns {
                @let is_number = heading.contains('#');
                td.number[is_number].name[!is_number].wide[heading.contains('~')] {
                    @if let Some(cell) = &cells[row] { (cell) } @else { (parts::nothing()) }
                }
            } }
        }
    };
    parts::table(label, &Vec::from_iter(columns.iter().map(|column| column.0)), rows)
}
