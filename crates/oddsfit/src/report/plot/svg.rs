//! Shapes and text as SVG.

use std::fmt::Write;
use std::path::Path;

use unicode_width::UnicodeWidthChar;

use crate::error::{Result, refuse};
use crate::output::atomic::write_atomically;
use crate::output::table::escaped;

/// Narrow enough that its text can be read on a phone.
pub(crate) const WIDTH: f64 = 420.0;
pub(crate) const INK: &str = "#1c2530";
pub(crate) const SOFT: &str = "#566273";
pub(crate) const GRID: &str = "#e6e9ee";
/// Colours that stay apart under the common kinds of colour blindness.
pub(crate) const COLOURS: [&str; 8] =
    ["#1f5fa8", "#d55e00", "#009e73", "#a8509a", "#c99700", "#56b4e9", "#7a5230", "#566273"];
/// The approximate width in pixels of a label's character, since SVG text cannot be measured here.
pub(crate) const CHARACTER_WIDTH: f64 = 6.3;

/// One figure of a report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plot {
    /// A short name that is also safe as a file's, such as `roc`.
    pub name: String,
    /// How to read it.
    pub caption: String,
    /// A whole SVG document.
    pub svg: String,
}

#[derive(Default)]
pub(crate) struct Canvas(String);

/// `text` cut in the middle to so many `columns`, since names tend to differ at their ends.
pub(crate) fn truncated(text: &str, columns: usize) -> String {
    let within = |characters: &mut dyn Iterator<Item = char>, room: usize| {
        let widths = characters.scan(0, |used, c| {
            *used += c.width().unwrap_or(1);
            (*used <= room).then_some(c)
        });
        widths.collect::<Vec<char>>()
    };
    if within(&mut text.chars(), columns).len() == text.chars().count() {
        return text.into();
    }
    let (head, tail) = (
        within(&mut text.chars(), columns / 2),
        within(&mut text.chars().rev(), (columns - 1) / 2),
    );
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// The approximate width of `text` in pixels.
pub(crate) fn text_width(text: &str) -> f64 {
    CHARACTER_WIDTH * unicode_width::UnicodeWidthStr::width(text) as f64
}

impl Plot {
    /// Refuses a file whose name promises another kind of picture.
    #[doc(hidden)]
    pub fn check_path(path: &Path) -> Result<()> {
        refuse(
            path.extension().is_some_and(|own| !own.eq_ignore_ascii_case("svg")),
            "plots are drawn as SVG, so end the file's name in .svg; Word, Inkscape and any browser open it",
        )
    }

    /// Writes the SVG. An existing file is replaced whole, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Self::check_path(path.as_ref())?;
        write_atomically(path.as_ref(), &mut |file| file.write_all(self.svg.as_bytes()))
    }
}

impl Canvas {
    /// `style` is further attributes, and never users' text.
    pub fn text(&mut self, [x, y]: [f64; 2], anchor: &str, style: &str, text: &str) {
        let _ = write!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" {style}>{}</text>"#,
            escaped(text)
        );
    }

    pub fn title(&mut self, text: &str) {
        self.text(
            [0.0, 16.0],
            "start",
            &format!(r#"font-size="14" font-weight="600" fill="{INK}""#),
            &truncated(text, 52),
        );
    }

    fn shape(&mut self, element: &str, points: &[[f64; 2]], style: &str) {
        let finite = points.iter().filter(|[x, y]| x.is_finite() && y.is_finite());
        let points: String = finite.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
        let _ = write!(self.0, r#"<{element} points="{}" {style}/>"#, points.trim_end());
    }

    pub fn line(&mut self, points: &[[f64; 2]], colour: &str, width: f64) {
        self.shape(
            "polyline",
            points,
            &format!(
                r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round""#
            ),
        );
    }

    pub fn dashes(&mut self, points: &[[f64; 2]], colour: &str) {
        self.shape(
            "polyline",
            points,
            &format!(r#"fill="none" stroke="{colour}" stroke-dasharray="4 3""#),
        );
    }

    pub fn area(&mut self, points: &[[f64; 2]], colour: &str, opacity: f64) {
        self.shape("polygon", points, &format!(r#"fill="{colour}" fill-opacity="{opacity}""#));
    }

    pub fn dot(&mut self, [x, y]: [f64; 2], colour: &str) {
        let _ = write!(self.0, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.2" fill="{colour}"/>"#);
    }

    pub fn finish(self, name: &str, title: &str, caption: String, height: f64) -> Plot {
        self.finish_at(name, title, caption, [WIDTH, height])
    }

    pub fn finish_at(
        self,
        name: &str,
        title: &str,
        caption: String,
        [width, height]: [f64; 2],
    ) -> Plot {
        let svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0} {height:.0}" width="{width:.0}" height="{height:.0}" role="img" font-family="system-ui, 'Segoe UI', 'Noto Sans', sans-serif" font-size="11.5" fill="{SOFT}"><title>{}</title><rect width="100%" height="100%" fill="#fff"/>{}</svg>"##,
            escaped(title),
            self.0
        );
        Plot { name: name.into(), caption, svg }
    }
}
