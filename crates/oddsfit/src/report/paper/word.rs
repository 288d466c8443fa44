//! The table as a Word file.

use std::io::Cursor;

use docx_rs::{
    AlignmentType, Docx, LineSpacing, PageMargin, PageOrientationType, Paragraph, Run, RunFonts,
    Table, TableCell, TableCellBorder, TableCellBorderPosition, TableCellMargins, TableLayoutType,
    TableRow, VAlignType, WidthType,
};

use super::layout::Layout;
use crate::output::table::without_controls;

/// Lengths in twentieths of a point: an A4 page, its margins of 2 cm, a digit, and a level's indent.
const PAGE: [u32; 2] = [11_906, 16_838];
const MARGIN: i32 = 1_134;
const CHARACTER: usize = 98;
const INDENT: i32 = 220;
/// Sizes of type in half points.
const BODY_SIZE: usize = 20;
const NOTE_SIZE: usize = 17;
const FONT: &str = "Times New Roman";

fn run(text: &str) -> Run {
    Run::new().add_text(without_controls(text))
}

fn paragraph(run: Run) -> Paragraph {
    Paragraph::new().add_run(run).line_spacing(LineSpacing::new().before(20).after(20))
}

/// A cell with some `rules`, each a side and its weight in eighths of a point.
fn cell(
    paragraphs: impl Iterator<Item = Paragraph>,
    column: usize,
    width: usize,
    rules: &[(TableCellBorderPosition, usize)],
) -> TableCell {
    let alignment = if column == 0 { AlignmentType::Left } else { AlignmentType::Center };
    let filled =
        paragraphs.fold(TableCell::new(), |cell, own| cell.add_paragraph(own.align(alignment)));
    let ruled = |cell: TableCell, (side, size): &(TableCellBorderPosition, usize)| {
        cell.set_border(TableCellBorder::new(side.clone()).size(*size))
    };
    rules.iter().fold(
        filled.width(width, WidthType::Dxa).vertical_align(VAlignType::Bottom).clear_all_border(),
        ruled,
    )
}

impl Layout {
    /// The columns' widths, where the labels take what the figures leave of the `room`.
    fn fitted_widths(&self, room: usize) -> Vec<usize> {
        let mut widths = Vec::from_iter(self.widths().into_iter().map(|own| own * CHARACTER));
        widths[0] = room.saturating_sub(widths[1..].iter().sum()).max(widths[0] / 2);
        let total: usize = widths.iter().sum();
        widths.into_iter().map(|own| own * room / total).collect()
    }

    fn rows(&self, widths: &[usize]) -> Vec<TableRow> {
        use TableCellBorderPosition::{Bottom, Top};
        let heading = |(column, own): (usize, &[String; 2])| {
            let lines = own
                .iter()
                .filter(|line| !line.is_empty())
                .map(|line| paragraph(run(line).bold()).keep_next(true));
            cell(lines, column, widths[column], &[(Top, 8), (Bottom, 4)])
        };
        let mut rows = vec![TableRow::new(self.header.iter().enumerate().map(heading).collect())];
        for (index, line) in self.lines.iter().enumerate() {
            let next = self.lines.get(index + 1);
            let rules: &[_] = if next.is_none() { &[(Bottom, 8)] } else { &[] };
            let own = |(column, text): (usize, &String)| {
                let indent = (column == 0 && line.is_indented).then_some(INDENT);
                let text = paragraph(run(text))
                    .indent(indent, None, None, None)
                    .keep_next(next.is_some_and(|own| own.is_indented && !line.is_indented));
                cell([text].into_iter(), column, widths[column], rules)
            };
            rows.push(TableRow::new(line.cells.iter().enumerate().map(own).collect()).cant_split());
        }
        rows
    }

    pub fn word(&self) -> Vec<u8> {
        let ([width, height], orientation) = match self.is_landscape() {
            true => ([PAGE[1], PAGE[0]], PageOrientationType::Landscape),
            false => (PAGE, PageOrientationType::Portrait),
        };
        let room = width as usize - 2 * MARGIN as usize;
        let widths = self.fitted_widths(room);
        let table = Table::without_borders(self.rows(&widths))
            .set_grid(widths)
            .width(room, WidthType::Dxa)
            .layout(TableLayoutType::Fixed)
            .margins(TableCellMargins::new().margin(0, 50, 0, 50));
        let title = paragraph(run(&self.title).bold())
            .line_spacing(LineSpacing::new().after(120))
            .keep_next(true);
        let document = Docx::new()
            .page_size(width, height)
            .page_orient(orientation)
            .page_margin(PageMargin::new().top(MARGIN).bottom(MARGIN).left(MARGIN).right(MARGIN))
            .default_fonts(RunFonts::new().ascii(FONT).hi_ansi(FONT).cs(FONT))
            .default_size(BODY_SIZE)
            .add_paragraph(title)
            .add_table(table);
        let document = self.notes.iter().fold(document, |document, note| {
            document.add_paragraph(paragraph(run(note).size(NOTE_SIZE)))
        });
        let mut bytes = Cursor::new(Vec::new());
        document.build().pack(&mut bytes).expect("memory takes any write");
        bytes.into_inner()
    }
}
