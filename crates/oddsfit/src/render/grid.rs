//! A page of paragraphs and tables, as aligned text or as HTML.

use std::fmt;

use unicode_width::UnicodeWidthStr;

const LINE_WIDTH: usize = 100;

pub(super) enum Part {
    /// Lines that belong together.
    Text(Vec<String>),
    /// A header and then rows. So many leading columns are names, and the rest are numbers.
    Table(usize, Vec<Vec<String>>),
}

pub(super) struct Page(pub Vec<Part>);

/// Users' text with nothing in it that a terminal would obey.
fn inert(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn wrapped(line: &str) -> String {
    let (mut text, mut width) = (String::new(), 0);
    for word in inert(line).split(' ') {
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
            (column, rows.iter().map(|row| inert(&row[column]).width()).max().unwrap_or(0))
        })
        .collect();
    let line = |row: &Vec<String>| {
        let padded = |&(column, width): &(usize, usize)| {
            let cell = inert(&row[column]);
            let padding = " ".repeat(width - cell.width());
            if column < names { cell + &padding } else { padding + &cell }
        };
        columns.iter().map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

impl Page {
    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.0.iter().filter(|part| !matches!(part, Part::Text(lines) if lines.is_empty()))
    }

    pub fn html(&self) -> String {
        let escaped = |text: &String| {
            text.replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;")
        };
        let part = |part: &Part| match part {
            Part::Text(lines) => {
                format!("<p>{}</p>", lines.iter().map(escaped).collect::<Vec<_>>().join("<br>"))
            }
            Part::Table(names, rows) => {
                let columns = filled(rows);
                let cell = |tag: &str, column: usize, text| {
                    format!(
                        "<{tag} style=\"text-align:{}\">{}</{tag}>",
                        if column < *names { "left" } else { "right" },
                        escaped(text)
                    )
                };
                let line = |index: usize| {
                    format!(
                        "<tr>{}</tr>",
                        columns
                            .iter()
                            .map(|&column| cell(
                                if index == 0 { "th" } else { "td" },
                                column,
                                &rows[index][column]
                            ))
                            .collect::<String>()
                    )
                };
                format!("<table>{}</table>", (0..rows.len()).map(line).collect::<String>())
            }
        };
        self.parts().map(part).collect()
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines = |part: &Part| match part {
            Part::Text(lines) => lines.iter().map(|line| wrapped(line)).collect(),
            Part::Table(names, rows) => aligned(*names, rows),
        };
        out.write_str(
            &self.parts().map(|part| lines(part).join("\n")).collect::<Vec<_>>().join("\n\n"),
        )
    }
}
