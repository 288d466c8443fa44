//! The table as cells of text under one rounding rule, and its plain formats.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::{Counts, PaperTable, TableCell, TableRow};
use crate::output::csv::CsvWriter;
use crate::output::numbers::{count, number};
use crate::output::table::{Page, PagePart, escaped};
use crate::results::inference::level_in_percent;

/// The characters that a line of a portrait page holds, in the type of a table, and the most that
/// its labels take before they wrap.
const PORTRAIT_CHARACTERS: usize = 96;
const WIDEST_LABEL: usize = 36;
const WIDEST_HEADING: usize = 18;

/// The rules of a journal's table: a line above and below the head, and one below the body.
const STYLE: &str = ".paper{border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;font-variant-numeric:tabular-nums}\
.paper caption{text-align:left;font-weight:600;padding-bottom:.4em}\
.paper th,.paper td{padding:.15em .8em;border:0;text-align:center;white-space:nowrap}\
.paper thead th{border-bottom:1px solid;vertical-align:bottom}\
.paper tr>:first-child{text-align:left;padding-left:0;white-space:normal}\
.paper tr.level>:first-child{padding-left:1.2em}\
.paper+.notes{font-size:.85em;width:0;min-width:100%}.paper+.notes p{margin:.25em 0}";

pub(super) struct Line {
    /// Whether it is a level, under its variable.
    pub is_indented: bool,
    pub cells: Vec<String>,
}

pub(super) struct Layout {
    pub title: String,
    /// Each column's heading, in two lines of which the first may be empty.
    pub header: Vec<[String; 2]>,
    pub lines: Vec<Line>,
    pub notes: Vec<String>,
}

fn p_text(value: Option<f64>) -> String {
    match value {
        Some(..0.001) => "<0.001".into(),
        Some(own) if own.is_finite() => format!("{own:.3}"),
        _ => String::new(),
    }
}

fn counts_text(counts: Option<Counts>) -> String {
    match counts {
        Some(Counts { n, events: Some(events) }) => {
            format!("{}/{} ({:.1})", count(events.round()), count(n.round()), 100.0 * events / n)
        }
        Some(Counts { n, .. }) => count(n.round()),
        None => String::new(),
    }
}

impl PaperTable {
    /// A figure to the table's decimals. A ratio that those would make zero keeps two digits instead.
    pub(super) fn rounded(&self, value: f64) -> String {
        let digits = self.digits;
        match value.abs() {
            f64::INFINITY => if value > 0.0 { "∞" } else { "-∞" }.into(),
            1e6.. => format!("{value:.1e}"),
            size if self.odds_ratios && size > 0.0 && size < 10f64.powi(-(digits as i32)) => {
                number(value, 2 + i32::from(size < 1e-4))
            }
            _ => format!("{value:.digits$}"),
        }
    }

    pub(super) fn cell_text(&self, cell: Option<TableCell>) -> String {
        let figure = |value: f64| {
            if self.odds_ratios {
                self.rounded(value)
            } else {
                self.rounded(value).replace('-', "−")
            }
        };
        match cell {
            None => String::new(),
            Some(TableCell::Reference) => format!("{} (reference)", u8::from(self.odds_ratios)),
            Some(TableCell::NotEstimable) => "NE".into(),
            Some(TableCell::Estimate { estimate, ci: None }) => figure(estimate),
            Some(TableCell::Estimate { estimate, ci: Some(ci) }) => {
                let joint = if self.odds_ratios { "–" } else { " to " };
                format!("{} ({}{joint}{})", figure(estimate), figure(ci.0), figure(ci.1))
            }
        }
    }

    /// Such as `OR (95% CI)`.
    pub(super) fn measure(&self) -> String {
        let name = if self.odds_ratios { "OR" } else { "Coefficient" };
        let mut cells = self.variables.iter().flat_map(|own| &own.rows).flat_map(|row| &row.cells);
        match cells.any(|own| matches!(own, Some(TableCell::Estimate { ci: Some(_), .. }))) {
            true => format!("{name} ({} CI)", level_in_percent(self.conf_level)),
            false => name.into(),
        }
    }

    pub(super) fn layout(&self) -> Layout {
        let plain = |text: &str| [String::new(), text.into()];
        let has_events = self
            .variables
            .iter()
            .flat_map(|own| &own.rows)
            .any(|row| row.counts.is_some_and(|own| own.events.is_some()));
        let mut header =
            vec![plain("Variable"), plain(if has_events { "Events/n (%)" } else { "n" })];
        header.extend(
            self.columns.iter().flat_map(|name| [[name.clone(), self.measure()], plain("P")]),
        );
        let line = |label: &String, row: Option<&TableRow>, p_values: &[Option<f64>]| {
            let figures = (0..self.columns.len()).flat_map(|column| {
                [
                    self.cell_text(row.and_then(|own| own.cells[column])),
                    p_text(p_values.get(column).copied().flatten()),
                ]
            });
            let cells = [label.clone(), counts_text(row.and_then(|own| own.counts))]
                .into_iter()
                .chain(figures)
                .collect();
            Line { is_indented: p_values.is_empty(), cells }
        };
        let mut lines = Vec::new();
        for variable in &self.variables {
            lines.push(line(
                &variable.label,
                variable.rows.iter().find(|own| own.level.is_none()),
                &variable.p_values,
            ));
            lines.extend(
                variable
                    .rows
                    .iter()
                    .filter_map(|row| Some(line(row.level.as_ref()?, Some(row), &[]))),
            );
        }
        for column in (1..header.len())
            .rev()
            .filter(|&column| lines.iter().all(|own| own.cells[column].is_empty()))
            .collect::<Vec<_>>()
        {
            header.remove(column);
            lines.iter_mut().for_each(|own| drop(own.cells.remove(column)));
        }
        Layout { title: self.title.clone(), header, lines, notes: self.notes.clone() }
    }

    /// The table and its footnotes as a part of a web page, with their style.
    pub fn to_html(&self) -> String {
        self.layout().html()
    }

    pub(super) fn csv(&self) -> Vec<u8> {
        let (mut writer, measure) =
            (CsvWriter::new(), if self.odds_ratios { "OR" } else { "coefficient" });
        let titles = self.columns.iter().flat_map(|name| {
            [measure, "lower", "upper", "p"].map(|part| format!("{name} {part}").trim().to_owned())
        });
        writer
            .line(["variable", "level", "events", "n"].map(String::from).into_iter().chain(titles));
        let blank = TableRow { level: None, counts: None, cells: vec![None; self.columns.len()] };
        for variable in &self.variables {
            for (index, row) in
                variable.rows.iter().chain(variable.rows.is_empty().then_some(&blank)).enumerate()
            {
                writer.text(&variable.label);
                writer.text(row.level.as_deref().unwrap_or_default());
                let counts = [row.counts.and_then(|own| own.events), row.counts.map(|own| own.n)];
                counts.into_iter().for_each(|own| writer.number(own.map_or(f64::NAN, f64::round)));
                for (cell, p_value) in row.cells.iter().zip(&variable.p_values) {
                    let figures = match cell {
                        Some(TableCell::Estimate { estimate, ci }) => {
                            [Some(*estimate), ci.map(|own| own.0), ci.map(|own| own.1)]
                        }
                        Some(TableCell::Reference) => {
                            [Some(f64::from(self.odds_ratios)), None, None]
                        }
                        _ => [None; 3],
                    };
                    figures.into_iter().for_each(|own| {
                        writer.text(
                            &own.map_or(String::new(), |own| self.rounded(own).replace('∞', "inf")),
                        )
                    });
                    writer.text(&p_text(p_value.filter(|_| index == 0)));
                }
                writer.end_line();
            }
        }
        writer.finish()
    }
}

impl Layout {
    /// Each column's width in characters, with long labels and headings wrapped.
    pub fn widths(&self) -> Vec<usize> {
        let of_column = |(column, [name, measure]): (usize, &[String; 2])| {
            let cells = self.lines.iter().map(|own| {
                own.cells[column].width() + 2 * usize::from(own.is_indented && column == 0)
            });
            let widest =
                cells.chain([name.width().min(WIDEST_HEADING), measure.width()]).max().unwrap_or(0);
            2 + if column == 0 { widest.min(WIDEST_LABEL) } else { widest }
        };
        self.header.iter().enumerate().map(of_column).collect()
    }

    /// Whether it is too wide for an upright page, even with its labels at half their width.
    pub fn is_landscape(&self) -> bool {
        let widths = self.widths();
        widths[1..].iter().sum::<usize>() + widths[0].min(WIDEST_LABEL / 2) > PORTRAIT_CHARACTERS
    }

    fn grid(&self, indent: &str) -> PagePart {
        let header = self.header.iter().map(|own| own.join(" ").trim().into()).collect();
        let line = |own: &Line| {
            let mut cells = own.cells.clone();
            cells[0].insert_str(0, if own.is_indented { indent } else { "" });
            cells
        };
        PagePart::Table(1, [header].into_iter().chain(self.lines.iter().map(line)).collect())
    }

    pub fn markdown(&self) -> String {
        let paragraph = |text: &String| PagePart::Text(vec![text.clone()]);
        // Markdown drops plain spaces at the start of a cell.
        let parts = [paragraph(&self.title), self.grid("\u{2003}")]
            .into_iter()
            .chain(self.notes.iter().map(paragraph));
        Vec::from_iter(parts.map(|own| own.markdown())).join("\n")
    }

    fn html(&self) -> String {
        let heading = |own: &[String; 2]| {
            let lines = Vec::from_iter(
                own.iter().filter(|line| !line.is_empty()).map(|line| escaped(line)),
            );
            format!("<th scope=\"col\">{}</th>", lines.join("<br>"))
        };
        let line = |own: &Line| {
            let cells: String =
                own.cells.iter().map(|cell| format!("<td>{}</td>", escaped(cell))).collect();
            format!("<tr{}>{cells}</tr>\n", if own.is_indented { " class=\"level\"" } else { "" })
        };
        format!(
            "<style>{STYLE}</style>\n<div style=\"display:inline-block\"><table class=\"paper\"><caption>{}</caption>\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table>\n<div class=\"notes\">{}</div></div>\n",
            escaped(&self.title),
            self.header.iter().map(heading).collect::<String>(),
            self.lines.iter().map(line).collect::<String>(),
            self.notes.iter().map(|own| format!("<p>{}</p>", escaped(own))).collect::<String>()
        )
    }

    pub fn page(&self) -> String {
        format!(
            "<!doctype html>\n<html><head><meta charset=\"utf-8\"><title>{}</title></head>\n<body>\n{}</body></html>\n",
            escaped(&self.title),
            self.html()
        )
    }
}

impl fmt::Display for PaperTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let layout = self.layout();
        Page(vec![
            PagePart::Text(vec![self.title.clone()]),
            layout.grid("  "),
            PagePart::Text(layout.notes),
        ])
        .fmt(out)
    }
}
