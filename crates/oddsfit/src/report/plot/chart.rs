//! Curves on two axes.

use super::scale::Scale;
use super::svg::{
    CHARACTER_WIDTH, COLOURS, Canvas, GRID, INK, Plot, SOFT, WIDTH, text_width, truncated,
};

/// One curve.
#[derive(Default)]
pub(crate) struct Series {
    /// Its name in the legend, if it needs one.
    pub name: String,
    pub points: Vec<[f64; 2]>,
    /// Each point's interval, if they have any.
    pub intervals: Vec<[f64; 2]>,
    /// Whether the points are estimates of their own, and not samples of a smooth curve.
    pub dotted: bool,
}

impl Series {
    pub fn new(name: &str, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self { name: name.into(), points: points.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Default)]
pub(crate) struct Chart {
    pub title: String,
    /// What each axis shows.
    pub axes: [String; 2],
    /// The ends of each axis, where the data should not decide them.
    pub ranges: [Option<[f64; 2]>; 2],
    pub logs: [bool; 2],
    pub series: Vec<Series>,
    /// Dashed lines to compare with. An infinite end is the edge of the plot.
    pub guides: Vec<Vec<[f64; 2]>>,
}

impl Chart {
    pub fn new(title: &str, x: &str, y: &str) -> Self {
        Self { title: title.into(), axes: [x.into(), y.into()], ..Self::default() }
    }

    /// A chart of shares on both axes.
    pub fn square(title: &str, x: &str, y: &str) -> Self {
        Self { ranges: [Some([0.0, 1.0]); 2], ..Self::new(title, x, y) }
    }

    pub fn with_vertical(mut self, x: f64) -> Self {
        self.guides.push(vec![[x, f64::NEG_INFINITY], [x, f64::INFINITY]]);
        self
    }

    fn scale(&self, axis: usize, pixels: [f64; 2]) -> Scale {
        let values = self.series.iter().flat_map(|series| {
            series
                .points
                .iter()
                .map(move |point| point[axis])
                .chain(series.intervals.iter().flatten().copied().filter(move |_| axis == 1))
        });
        let scale = match self.ranges[axis] {
            Some(range) => Scale::around(range.into_iter(), self.logs[axis]),
            None if axis == 1 => Scale::around(values, self.logs[axis]).padded(),
            None => Scale::around(values, self.logs[axis]),
        };
        Scale { pixels, ..scale }
    }

    /// Draws the legend below the title, and returns where it ends.
    fn legend(&self, canvas: &mut Canvas) -> f64 {
        let (mut x, mut y) = (WIDTH, 18.0);
        for (series, colour) in self
            .series
            .iter()
            .zip(COLOURS.iter().cycle())
            .filter(|(series, _)| !series.name.is_empty())
        {
            let name = truncated(&series.name, 28);
            let width = 30.0 + text_width(&name);
            (x, y) = if x + width > WIDTH { (0.0, y + 16.0) } else { (x, y) };
            canvas.line(&[[x, y - 4.0], [x + 14.0, y - 4.0]], colour, 2.5);
            canvas.text([x + 18.0, y], "start", "", &name);
            x += width;
        }
        y + 12.0
    }

    pub fn draw(self, name: &str, caption: impl Into<String>) -> Plot {
        let mut canvas = Canvas::default();
        canvas.title(&self.title);
        let top = self.legend(&mut canvas);
        let (bottom, ticks) = (top + 240.0, self.scale(1, [0.0; 2]).ticks(6));
        let left = 26.0
            + CHARACTER_WIDTH * ticks.iter().map(|tick| tick.1.len()).max().unwrap_or(0) as f64;
        let (x, y) = (self.scale(0, [left, WIDTH - 16.0]), self.scale(1, [bottom, top]));
        for (value, label) in x.ticks(6) {
            canvas.line(&[[x.at(value), top], [x.at(value), bottom]], GRID, 1.0);
            canvas.text([x.at(value), bottom + 15.0], "middle", "", &label);
        }
        for (value, label) in ticks {
            canvas.line(&[[left, y.at(value)], [x.pixels[1], y.at(value)]], GRID, 1.0);
            canvas.text([left - 5.0, y.at(value) + 4.0], "end", "", &label);
        }
        canvas.line(&[[left, top], [left, bottom], [x.pixels[1], bottom]], SOFT, 1.0);
        let (middle, dark) = (0.5 * (top + bottom), format!(r#"fill="{INK}""#));
        canvas.text(
            [0.5 * (left + x.pixels[1]), bottom + 33.0],
            "middle",
            &dark,
            &truncated(&self.axes[0], 54),
        );
        canvas.text(
            [11.0, middle],
            "middle",
            &format!(r#"{dark} transform="rotate(-90 11 {middle:.1})""#),
            &truncated(&self.axes[1], 40),
        );

        let pixel = |&[across, up]: &[f64; 2]| [x.at(across), y.at(up)];
        self.guides
            .iter()
            .for_each(|guide| canvas.dashes(&Vec::from_iter(guide.iter().map(pixel)), SOFT));
        for (series, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            let points = Vec::from_iter(series.points.iter().map(pixel));
            let edge = |side: usize| {
                points
                    .iter()
                    .zip(&series.intervals)
                    .map(move |(point, interval)| [point[0], y.at(interval[side])])
            };
            if series.dotted {
                edge(0).zip(edge(1)).for_each(|(low, high)| canvas.line(&[low, high], colour, 1.0));
                points
                    .iter()
                    .filter(|point| !point[1].is_nan())
                    .for_each(|&point| canvas.dot(point, colour));
            } else if !series.intervals.is_empty() {
                canvas.area(&Vec::from_iter(edge(0).chain(edge(1).rev())), colour, 0.15);
            }
            canvas.line(&points, colour, if series.dotted { 1.2 } else { 2.0 });
        }
        canvas.finish(name, &self.title, caption.into(), bottom + 42.0)
    }
}
