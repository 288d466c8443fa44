//! Forest plots as journals print them: rows under headings, with each interval written out.

use super::forest::{draw_axis, draw_interval, scale_for};
use super::scale::Scale;
use super::svg::{COLOURS, Canvas, INK, Plot, SOFT, text_width, truncated};

/// Choices of presentation, in pixels but for the last, which is in characters.
const ROW: f64 = 19.0;
const FURTHER_MARK: f64 = 14.0;
const AXIS_WIDTH: f64 = 260.0;
const INDENT: f64 = 12.0;
const LONGEST_LABEL: usize = 56;

/// One estimate. Without an interval it is a reference, or has none.
pub(crate) struct Mark {
    /// The index of its model or its class.
    pub series: usize,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    pub figure: String,
}

/// A heading, or a level below one.
pub(crate) struct LabelledRow {
    pub label: String,
    pub is_indented: bool,
    pub marks: Vec<Mark>,
}

pub(crate) struct LabelledForest {
    pub title: String,
    pub axis: String,
    /// The head of the column of figures.
    pub figures: String,
    pub log: bool,
    /// The value that means no effect, if there is one.
    pub neutral: Option<f64>,
    /// The names of the series, if there are several.
    pub legend: Vec<String>,
    pub rows: Vec<LabelledRow>,
}

impl LabelledForest {
    pub fn draw(self, name: &str, caption: impl Into<String>) -> Plot {
        let (mut canvas, dark) = (Canvas::default(), format!(r#"fill="{INK}""#));
        let bold = format!(r#"{dark} font-weight="600""#);
        let marks = || self.rows.iter().flat_map(|row| &row.marks);
        let label = |row: &LabelledRow| {
            (8.0 + f64::from(row.is_indented) * INDENT, truncated(&row.label, LONGEST_LABEL))
        };
        let left = self
            .rows
            .iter()
            .map(label)
            .map(|(start, text)| start + 1.05 * text_width(&text))
            .fold(0.0, f64::max)
            + 14.0;
        let figures =
            marks().map(|own| &own.figure).chain([&self.figures]).map(|own| text_width(own));
        let width = left + AXIS_WIDTH + figures.fold(0.0, f64::max) + 26.0;
        let values = Vec::from_iter(marks().map(|own| own.value).chain(self.neutral));
        let x = scale_for(&values, marks().filter_map(|own| own.interval).flatten(), self.log);
        let x = Scale { pixels: [left, left + AXIS_WIDTH], ..x };

        let (mut across, mut down) = (8.0, 18.0);
        for (series, colour) in self.legend.iter().zip(COLOURS.iter().cycle()) {
            let text = truncated(series, LONGEST_LABEL);
            let room = 26.0 + text_width(&text);
            (across, down) =
                if across + room > left + AXIS_WIDTH { (8.0, down + 16.0) } else { (across, down) };
            canvas.dot([across + 4.0, down - 4.0], colour);
            canvas.text([across + 12.0, down], "start", &dark, &text);
            across += room;
        }
        canvas.text([width - 8.0, down], "end", &bold, &self.figures);
        let height =
            |row: &LabelledRow| ROW + FURTHER_MARK * row.marks.len().saturating_sub(1) as f64;
        let (mut top, bottom) =
            (down + 8.0, down + 8.0 + self.rows.iter().map(height).sum::<f64>());
        draw_axis(&mut canvas, &x, [top, bottom], self.neutral, &self.axis);
        for row in &self.rows {
            let (start, text) = label(row);
            canvas.text(
                [start, top + 0.5 * height(row) + 4.0],
                "start",
                if row.is_indented { &dark } else { &bold },
                &text,
            );
            for (index, mark) in row.marks.iter().enumerate() {
                let (y, colour) = (
                    top + 0.5 * ROW + FURTHER_MARK * index as f64,
                    COLOURS[mark.series % COLOURS.len()],
                );
                match mark.interval {
                    Some(interval) => {
                        draw_interval(&mut canvas, &x, y, mark.value, interval, colour)
                    }
                    None if mark.value.is_nan() => {}
                    None => canvas.dot(
                        [x.at(mark.value), y],
                        if Some(mark.value) == self.neutral { SOFT } else { colour },
                    ),
                }
                canvas.text([width - 8.0, y + 4.0], "end", &dark, &mark.figure);
            }
            top += height(row);
        }
        canvas.finish_at(name, &self.title, caption.into(), [width, bottom + 42.0])
    }
}
