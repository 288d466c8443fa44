//! Numbers and lists as people read them.

/// A number to about `digits` significant digits.
pub(crate) fn number(value: f64, digits: i32) -> String {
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
pub(crate) fn ratio(value: f64) -> String {
    let near_one = (value - 1.0).abs();
    if near_one > 0.0 && near_one < 0.1 {
        format!("{value:.*}", (1.0 - near_one.log10().floor()).min(9.0) as usize)
    } else {
        number(value, 3)
    }
}

pub(crate) fn p_value(value: f64) -> String {
    match value {
        _ if value.is_nan() => String::new(),
        0.001.. => format!("{value:.3}"),
        1e-300.. => format!("{value:.1e}"),
        _ => "<1e-300".into(),
    }
}

/// A number of rows, which weights may make fractional.
pub(crate) fn count(value: f64) -> String {
    if value.fract() == 0.0 { oddsfit_data::format_number(value) } else { number(value, 6) }
}

/// A share in percent, with enough digits that one near 0 or 1 is not taken for it.
pub(crate) fn percent(share: f64) -> String {
    match share.min(1.0 - share) {
        edge if edge > 1e-12 && edge < 0.001 => {
            format!("{:.*}%", (-edge.log10()).min(9.0) as usize - 1, 100.0 * share)
        }
        _ => format!("{:.1}%", 100.0 * share),
    }
}

/// The first few of `names` in back-quotes.
pub(crate) fn listed(names: &[String]) -> String {
    let shown = names.iter().take(8).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if names.len() > 8 { format!("{shown} and {} more", names.len() - 8) } else { shown }
}
