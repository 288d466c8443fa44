//! Results as tables for people.

mod analyses;
mod fit;
mod grid;
mod sheet;

pub(crate) use sheet::Sheet;

use crate::summary::Interval;

/// A number to about `digits` significant digits.
fn number(value: f64, digits: i32) -> String {
    match value.abs() {
        _ if value.is_nan() => String::new(),
        f64::INFINITY => if value > 0.0 { "+inf" } else { "-inf" }.into(),
        0.0 => "0".into(),
        1e-4..1e7 => {
            format!("{value:.*}", (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize)
        }
        _ => format!("{value:.*e}", digits as usize - 2),
    }
}

/// A ratio, with enough digits to show how it differs from 1.
fn ratio(value: f64) -> String {
    let near_one = (value - 1.0).abs();
    if near_one > 0.0 && near_one < 0.1 {
        format!("{value:.*}", (1.0 - near_one.log10().floor()).min(9.0) as usize)
    } else {
        number(value, 3)
    }
}

fn p_value(value: f64) -> String {
    match value {
        _ if value.is_nan() => String::new(),
        0.001.. => format!("{value:.3}"),
        1e-300.. => format!("{value:.1e}"),
        _ => "<1e-300".into(),
    }
}

fn interval(Interval(low, high): Interval, format: impl Fn(f64) -> String) -> String {
    format!("[{}, {}]", format(low), format(high))
}
