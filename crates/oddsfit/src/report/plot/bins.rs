//! A variable's bins: the rows in each as a bar, beside its event rate.

use unicode_width::UnicodeWidthStr;

use super::scale::Scale;
use super::svg::{CHARACTER_WIDTH, COLOURS, Canvas, GRID, INK, Plot, SOFT, WIDTH, truncated};
use crate::output::numbers::{count, percent};

/// The height of a bin's line, and where the first begins, in pixels.
const ROW: f64 = 18.0;
const TOP: f64 = 46.0;
/// The colour of the rows that are not events.
const OTHERS: &str = "#b8c4d4";

/// One line of the plot, which has at least one row.
pub(crate) struct BinRow {
    pub name: String,
    pub n: f64,
    pub events: f64,
    /// Whether a line joins its rate to that of the one before, as it does between ranges.
    pub is_joined: bool,
}

fn widest(texts: &[String]) -> f64 {
    8.0 + CHARACTER_WIDTH * texts.iter().map(|text| text.width()).max().unwrap_or(0) as f64
}

/// Draws the `bins` under a `title`. Bins go down the page, so that long labels can be read.
pub(crate) fn draw_bins(title: &str, bins: &[BinRow], name: &str, caption: String) -> Plot {
    let names = Vec::from_iter(bins.iter().map(|bin| truncated(&bin.name, 22)));
    let counts = Vec::from_iter(bins.iter().map(|bin| count(bin.n.round())));
    let rates = Vec::from_iter(bins.iter().map(|bin| bin.events / bin.n));
    let percents = Vec::from_iter(rates.iter().map(|&rate| percent(rate)));
    let (left, right) = (widest(&names), WIDTH - widest(&percents) - 4.0);
    let (middle, bottom) = (left + 0.55 * (right - left), TOP + ROW * bins.len() as f64);
    let from_zero = |values: &mut dyn Iterator<Item = f64>, pixels: [f64; 2]| Scale {
        pixels,
        ..Scale::around(values.chain([0.0]), false)
    };
    let sizes =
        from_zero(&mut bins.iter().map(|bin| bin.n), [left, middle - widest(&counts) - 4.0]);
    let risks = from_zero(&mut rates.iter().copied(), [middle, right]);

    let (mut canvas, dark) = (Canvas::default(), format!(r#"fill="{INK}""#));
    canvas.title(title);
    canvas.text([left, TOP - 8.0], "start", &dark, "Rows");
    canvas.text([middle, TOP - 8.0], "start", &dark, "Bad rate");
    canvas.line(&[[middle, TOP], [middle, bottom]], SOFT, 1.0);
    let [n, events] =
        bins.iter().fold([0.0; 2], |sums, bin| [sums[0] + bin.n, sums[1] + bin.events]);
    canvas.dashes(&[[risks.at(events / n), TOP], [risks.at(events / n), bottom]], SOFT);
    for (index, bin) in bins.iter().enumerate() {
        let y = TOP + ROW * (index as f64 + 0.5);
        canvas.text([0.0, y + 4.0], "start", &dark, &names[index]);
        canvas.line(&[[left, y], [sizes.at(bin.n), y]], OTHERS, 11.0);
        canvas.line(&[[left, y], [sizes.at(bin.events), y]], COLOURS[1], 11.0);
        canvas.text([sizes.at(bin.n) + 4.0, y + 4.0], "start", "", &counts[index]);
        let dot = [risks.at(rates[index]), y];
        canvas.line(&[[middle, y], dot], GRID, 1.0);
        if bin.is_joined && index > 0 {
            canvas.line(&[[risks.at(rates[index - 1]), y - ROW], dot], COLOURS[1], 1.2);
        }
        canvas.dot(dot, COLOURS[1]);
        canvas.text([WIDTH - 1.0, y + 4.0], "end", "", &percents[index]);
    }
    canvas.finish(name, title, caption, bottom + 8.0)
}
