//! A page of paragraphs and tables, as aligned text, HTML or Markdown.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// Where paragraphs wrap. A choice of style.
const LINE_WIDTH: usize = 100;

pub(crate) enum PagePart {
    /// Lines that belong together.
    Text(Vec<String>),
    /// The number of leading columns that are aligned left, and the rows, with the header first.
    Table(usize, Vec<Vec<String>>),
}

pub(crate) struct Page(pub Vec<PagePart>);

/// `text` with control characters blanked, so that data cannot send commands to a terminal.
pub(crate) fn without_controls(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&c) { ' ' } else { c })
        .collect()
}

fn wrapped(line: &str) -> String {
    let (mut text, mut width) = (String::new(), 0);
    for word in without_controls(line).split(' ') {
        if width > 0 {
            let broken = width + 1 + word.width() > LINE_WIDTH;
            text += if broken { "\n  " } else { " " };
            width = if broken { 2 } else { width + 1 };
        }
        text += word;
        width += word.width();
    }
    text
}

/// The columns that have something below their header.
fn filled(rows: &[Vec<String>]) -> Vec<usize> {
    (0..rows[0].len())
        .filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()))
        .collect()
}

fn aligned(names: usize, rows: &[Vec<String>]) -> Vec<String> {
    let columns: Vec<(usize, usize)> = filled(rows)
        .into_iter()
        .map(|column| {
            (
                column,
                rows.iter().map(|row| without_controls(&row[column]).width()).max().unwrap_or(0),
            )
        })
        .collect();
    let line = |row: &Vec<String>| {
        let padded = |&(column, width): &(usize, usize)| {
            let cell = without_controls(&row[column]);
            let padding = " ".repeat(width - cell.width());
            if column < names { cell + &padding } else { padding + &cell }
        };
        columns.iter().map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

impl Page {
    fn parts(&self) -> impl Iterator<Item = &PagePart> {
        self.0.iter().filter(|part| !matches!(part, PagePart::Text(lines) if lines.is_empty()))
    }

    pub fn html(&self) -> String {
        self.parts().map(PagePart::html).collect()
    }
}

/// Users' text as HTML or SVG that shows just that text.
pub(crate) fn escaped(text: &str) -> String {
    let Ok(safe) = askama::filters::escape(without_controls(text), askama::filters::Html);
    safe.to_string()
}

/// A message as HTML, with what it has in back-quotes in italics.
pub(crate) fn marked_up(message: &str) -> String {
    let paired = message.matches('`').count().is_multiple_of(2);
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 1 { format!("<i>{}</i>", escaped(part)) } else { escaped(part) }
    };
    if paired { message.split('`').enumerate().map(part).collect() } else { escaped(message) }
}

impl PagePart {
    pub fn html(&self) -> String {
        let (names, rows) = match self {
            Self::Text(lines) => {
                return format!(
                    "<p>{}</p>",
                    lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("<br>")
                );
            }
            Self::Table(names, rows) => (*names, rows),
        };
        let columns = filled(rows);
        let line = |tag: &str, row: &Vec<String>| {
            let cell = |&column: &usize| {
                let side = if column < names { "left" } else { "right" };
                format!("<{tag} style=\"text-align:{side}\">{}</{tag}>", escaped(&row[column]))
            };
            format!("<tr>{}</tr>", columns.iter().map(cell).collect::<String>())
        };
        let body: String = rows[1..].iter().map(|row| line("td", row)).collect();
        format!("<table><thead>{}</thead>{body}</table>", line("th", &rows[0]))
    }

    pub fn markdown(&self) -> String {
        let literal = |text: &String| {
            let marked =
                |c: char| "\\`*_[]<>|&~$".contains(c).then_some('\\').into_iter().chain([c]);
            without_controls(text).chars().flat_map(marked).collect::<String>()
        };
        let (names, rows) = match self {
            Self::Text(lines) => return lines.iter().map(|line| literal(line) + "\n").collect(),
            Self::Table(names, rows) => (*names, rows),
        };
        let columns = filled(rows);
        let line = |cell: &dyn Fn(usize) -> String| {
            format!(
                "| {} |\n",
                columns.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | ")
            )
        };
        let mut lines: Vec<String> =
            rows.iter().map(|row| line(&|column| literal(&row[column]))).collect();
        lines.insert(1, line(&|column| if column < names { ":--" } else { "--:" }.into()));
        lines.concat()
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines = |part: &PagePart| match part {
            PagePart::Text(lines) => lines.iter().map(|line| wrapped(line)).collect(),
            PagePart::Table(names, rows) => aligned(*names, rows),
        };
        out.write_str(
            &self.parts().map(|part| lines(part).join("\n")).collect::<Vec<_>>().join("\n\n"),
        )
    }
}
