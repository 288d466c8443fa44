//! Forest plots: rows of estimates on one axis.

use super::scale::Scale;
use super::svg::{COLOURS, Canvas, GRID, INK, Plot, SOFT, WIDTH, text_width, truncated};

/// One row of a forest plot.
pub(crate) struct ForestRow {
    pub name: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// The value as it is printed beside the row.
    pub figure: String,
    /// Whether it stands out.
    pub strong: bool,
}

/// Named values on one axis: points with their intervals, or bars from the `neutral` value.
pub(crate) struct Forest {
    pub title: String,
    pub axis: String,
    pub log: bool,
    pub neutral: f64,
    pub entries: Vec<ForestRow>,
}

/// A scale that holds all `values`, and their intervals' `bounds` but for enormous ones, which must
/// not squeeze the others.
pub(super) fn scale_for(values: &[f64], bounds: impl Iterator<Item = f64>, log: bool) -> Scale {
    let Scale { low, high, .. } = Scale::around(values.iter().copied(), log);
    let reach = if log {
        [low / 20.0, high * 20.0]
    } else {
        [4.0 * low - 3.0 * high, 4.0 * high - 3.0 * low]
    };
    Scale::around(
        values.iter().copied().chain(bounds.map(|own| own.clamp(reach[0], reach[1]))),
        log,
    )
    .padded()
}

/// Draws the grid from `top` to `bottom`, any line of no effect, and the axis with its `title`.
pub(super) fn draw_axis(
    canvas: &mut Canvas,
    x: &Scale,
    [top, bottom]: [f64; 2],
    neutral: Option<f64>,
    title: &str,
) {
    for (value, label) in x.ticks(if x.pixels[1] - x.pixels[0] > 250.0 { 7 } else { 5 }) {
        canvas.line(&[[x.at(value), top], [x.at(value), bottom]], GRID, 1.0);
        canvas.text([x.at(value), bottom + 15.0], "middle", "", &label);
    }
    canvas.line(&x.pixels.map(|end| [end, bottom]), SOFT, 1.0);
    neutral
        .into_iter()
        .for_each(|own| canvas.dashes(&[[x.at(own), top], [x.at(own), bottom]], SOFT));
    canvas.text(
        [0.5 * (x.pixels[0] + x.pixels[1]), bottom + 33.0],
        "middle",
        &format!(r#"fill="{INK}""#),
        title,
    );
}

/// Draws a `value` with its interval, which ends in an arrow where it leaves the scale.
pub(super) fn draw_interval(
    canvas: &mut Canvas,
    x: &Scale,
    y: f64,
    value: f64,
    [low, high]: [f64; 2],
    colour: &str,
) {
    canvas.line(&[[x.at(low), y], [x.at(high), y]], colour, 1.5);
    canvas.dot([x.at(value), y], colour);
    for (is_cut, end, back) in [(low < x.low, x.pixels[0], 5.0), (high > x.high, x.pixels[1], -5.0)]
    {
        if is_cut {
            canvas.line(&[[end + back, y - 3.5], [end, y], [end + back, y + 3.5]], colour, 1.5);
        }
    }
}

impl Forest {
    pub fn draw(self, name: &str, caption: impl Into<String>) -> Plot {
        const ROW: f64 = 18.0;
        let (mut canvas, top, names) = (
            Canvas::default(),
            28.0,
            Vec::from_iter(self.entries.iter().map(|entry| truncated(&entry.name, 26))),
        );
        let widest = |texts: &mut dyn Iterator<Item = &String>| {
            8.0 + texts.map(|own| text_width(own)).fold(0.0, f64::max)
        };
        let pixels = [
            widest(&mut names.iter()) + 6.0,
            WIDTH - widest(&mut self.entries.iter().map(|entry| &entry.figure)) - 6.0,
        ];
        let values =
            Vec::from_iter(self.entries.iter().map(|entry| entry.value).chain([self.neutral]));
        let bounds = self.entries.iter().filter_map(|entry| entry.interval).flatten();
        let (x, bottom) = (
            Scale { pixels, ..scale_for(&values, bounds, self.log) },
            top + ROW * names.len() as f64,
        );
        canvas.title(&self.title);
        draw_axis(&mut canvas, &x, [top, bottom], Some(self.neutral), &self.axis);
        let dark = format!(r#"fill="{INK}""#);
        for (row, (entry, name)) in self.entries.iter().zip(&names).enumerate() {
            let (y, colour) =
                (top + ROW * (row as f64 + 0.5), if entry.strong { COLOURS[0] } else { "#8794a5" });
            canvas.text([0.0, y + 4.0], "start", &dark, name);
            canvas.text([WIDTH - 1.0, y + 4.0], "end", "", &entry.figure);
            match entry.interval {
                Some(interval) => draw_interval(&mut canvas, &x, y, entry.value, interval, colour),
                None => {
                    canvas.line(&[[x.at(self.neutral), y], [x.at(entry.value), y]], colour, 9.0)
                }
            }
        }
        canvas.finish(name, &self.title, caption.into(), bottom + 42.0)
    }
}
