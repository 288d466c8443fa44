//! Numbers as people write them.

use oddsfit_kernels::Decimals;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Whole numbers below this size are exact as an `f64`. It is the largest power of ten below 2⁵³.
pub(crate) const EXACT_WHOLE_LIMIT: f64 = 1e15;

/// The significant decimal digits that a float32 holds, roughly.
const FLOAT32_DIGITS: usize = 7;

/// The longest text that is tried as a number. A round figure, well above the 24 bytes that any
/// `f64` needs.
const MAX_NUMBER_BYTES: usize = 64;

/// The mark between a number's whole part and its fraction. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    /// 1,234.5
    #[serde(rename = ".", alias = "point")]
    Point,
    /// 1.234,5
    #[serde(rename = ",", alias = "comma")]
    Comma,
}

/// A number as a level's name or in a message: whole numbers have no point.
pub fn format_number(value: f64) -> String {
    // Codes are whole numbers, and an integer is written several times as fast as a float.
    if f64::from(value as i32) == value {
        (value as i32).to_string()
    } else if (1e-5..1e16).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// The short decimal that `value` was before it was stored as a float32, or else `value`.
///
/// A float32 keeps seven digits, so 0.1 comes back as 0.10000000149, and only that decimal gives
/// it.
pub fn as_written(value: f64) -> f64 {
    let narrow = value as f32;
    if f64::from(narrow) != value || value.fract() == 0.0 {
        return value;
    }
    let shortest = format!("{narrow:e}");
    let digits = shortest.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit);
    if digits.count() <= FLOAT32_DIGITS { shortest.parse().unwrap_or(value) } else { value }
}

/// `value` rounded to float32, if [`as_written`] recovers it from that, or else `value` itself.
///
/// A threshold of 0.1 is compared with this too, so that it works on a float32 column.
pub fn float32_twin(value: f64) -> f64 {
    let rounded = f64::from(value as f32);
    if as_written(rounded) == value { rounded } else { value }
}

/// Whether `text` has a leading zero, as in 007, which marks it as a code and not a quantity.
pub(crate) fn has_leading_zero(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// `text` without the `.0` that pandas adds to whole codes once their column has a missing value.
pub(crate) fn whole_spelling(text: &str) -> &str {
    text.strip_suffix(".0").filter(|code| code.parse::<i64>().is_ok()).unwrap_or(text)
}

/// Reads digits with an optional sign, grouping, fraction and exponent.
pub(crate) fn parse(text: &[u8], decimal: Decimal) -> Option<f64> {
    let (mark, grouping) = if decimal == Decimal::Point { (b'.', b',') } else { (b',', b'.') };
    let mut plain = [0; MAX_NUMBER_BYTES];
    let signed = usize::from(matches!(text.first(), Some(b'-' | b'+')));
    let groups = |byte: &u8| [grouping, b' ', b'\''].contains(byte);
    let whole = text[signed..]
        .iter()
        .position(|byte| !byte.is_ascii_digit() && !groups(byte))
        .map_or(text.len(), |index| index + signed);
    if text[signed..whole].iter().any(groups) {
        let sizes: Vec<usize> = text[signed..whole].split(groups).map(<[u8]>::len).collect();
        // Groups of two before the last are the Indian style, 1,23,456.
        let inner = |size: &usize| *size == 3 || (*size == 2 && decimal == Decimal::Point);
        let regular = (1..=3).contains(&sizes[0])
            && sizes[sizes.len() - 1] == 3
            && sizes[1..].iter().all(inner);
        if !regular || text[signed] == b'0' {
            return None;
        }
    }
    let mut length = 0;
    for (index, byte) in text.iter().enumerate() {
        if *byte == grouping && index >= whole {
            return None;
        }
        if index >= whole || !groups(byte) {
            *plain.get_mut(length)? = if *byte == mark { b'.' } else { *byte };
            length += 1;
        }
    }
    fast_float2::parse(&plain[..length]).ok()
}

/// The number that `text` begins with, and its length.
#[inline(always)]
pub(crate) fn leading_number(text: &[u8], decimals: Decimals) -> Option<(f64, usize)> {
    if let Some(head) = text.first_chunk()
        && let Some((value, length)) = decimals.leading(head)
        && !head[length].eq_ignore_ascii_case(&b'e')
    {
        return Some((value, length));
    }
    long_number(text)
}

#[inline(never)]
fn long_number(text: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(text).ok()
}

/// A number's text without its unit or typographic forms, ready to parse.
pub(crate) struct BareNumber {
    digits: String,
    /// `%` or a currency sign.
    pub unit: Option<char>,
}

impl BareNumber {
    /// Removes full-width forms, typographic signs, a unit, and accountants' marks for a negative.
    pub fn new(text: &str) -> Self {
        let is_unit =
            |c: &char| matches!(c, '%' | '$' | '£' | '¥' | '€' | '₩' | '₹' | '円' | '원' | '元');
        let plain = |c: char| match c {
            '−' | '–' => '-',
            '’' => '\'',
            other => other,
        };
        // Compatibility forms would also turn 10² into 102.
        let widths = text.chars().flat_map(|c| {
            if c.is_whitespace() || c >= '\u{ff00}' { c.nfkc().collect() } else { vec![c] }
        });
        let mut digits: String = widths.map(plain).collect();
        let mut negative = false;
        if let Some(inner) = digits
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'))
            .or(digits.strip_suffix('-'))
        {
            (negative, digits) = (true, inner.trim().to_owned());
        }
        let (sign, rest) = digits.split_at(usize::from(digits.starts_with(['-', '+'])));
        let unit = rest.chars().next().filter(is_unit).or(rest.chars().next_back().filter(is_unit));
        let bare = unit
            .and_then(|unit| rest.strip_prefix(unit).or(rest.strip_suffix(unit)))
            .unwrap_or(rest)
            .trim();
        let (minus, scale) =
            (if negative { "-" } else { "" }, if unit == Some('%') { "e-2" } else { "" });
        Self { digits: format!("{minus}{sign}{bare}{scale}"), unit }
    }

    pub fn value(&self, decimal: Decimal) -> Option<f64> {
        parse(self.digits.as_bytes(), decimal).filter(|value| !value.is_nan())
    }
}

/// The value of `text` with a decimal point, and its value with a decimal comma.
pub(crate) fn parse_both_ways(text: &str) -> [Option<f64>; 2] {
    if text.len() > MAX_NUMBER_BYTES
        || text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.to_ascii_lowercase().starts_with("inf")
    {
        return [None; 2];
    }
    let number = BareNumber::new(text);
    [Decimal::Point, Decimal::Comma].map(|decimal| number.value(decimal))
}

#[cfg(test)]
mod tests {
    use super::{leading_number, parse_both_ways};

    #[test]
    fn a_leading_number_is_what_the_standard_library_reads() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for _ in 0..200_000 {
            let digits = |rng: &mut fastrand::Rng, count| {
                String::from_iter((0..count).map(|_| rng.digit(10)))
            };
            let (whole, fraction) = (rng.usize(1..10), rng.usize(..12));
            let point = if fraction > 0 || rng.bool() { "." } else { "" };
            let exponent = ["", "", "", "e-3", "E2"][rng.usize(..5)];
            let cell = format!(
                "{}{}{point}{}{exponent}",
                ["", "-"][rng.usize(..2)],
                digits(rng, whole),
                digits(rng, fraction)
            );
            let text = format!(
                "{cell}{}{}",
                [",", ",", "\n", ";"][rng.usize(..4)],
                "1.5,".repeat(rng.usize(..6))
            );
            let (value, length) =
                super::Decimals::with(|decimals| leading_number(text.as_bytes(), decimals))
                    .unwrap();
            assert_eq!(
                (value.to_bits(), length),
                (cell.parse::<f64>().unwrap().to_bits(), cell.len()),
                "{text}"
            );
        }
    }

    #[test]
    fn each_spelling_reads_under_the_conventions_that_allow_it() {
        let table = [
            ("1,234.5", Some(1234.5), None),
            ("1.234,5", None, Some(1234.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1\u{a0}234", Some(1234.0), Some(1234.0)),
            ("1,23,456", Some(123_456.0), None),
            ("(1.5)", Some(-1.5), None),
            ("-$1.5", Some(-1.5), None),
            ("12,5 %", None, Some(0.125)),
            ("－１２", Some(-12.0), Some(-12.0)),
            ("10²", None, None),
            ("01.02.2024", None, None),
            ("1 2", None, None),
            ("-", None, None),
        ];
        for (text, point, comma) in table {
            assert_eq!(parse_both_ways(text), [point, comma], "{text}");
        }
    }
}
