//! The pieces that several tables share.

use oddsfit_data::Notice;

use crate::output::numbers::p_value;
use crate::output::table::PagePart;
use crate::results::inference::{Interval, Test};

/// A table whose first `names` columns are aligned left.
pub(crate) fn table(
    names: usize,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> PagePart {
    PagePart::Table(
        names,
        std::iter::once(header.iter().map(|&title| title.into()).collect()).chain(rows).collect(),
    )
}

pub(crate) fn warnings(notices: &[Notice]) -> PagePart {
    PagePart::Text(notices.iter().map(|notice| format!("Warning: {notice}")).collect())
}

pub(crate) fn tests(title: &str, tests: &[Test]) -> PagePart {
    table(
        1,
        &[
            title,
            if tests.iter().any(|test| test.df_denominator.is_some()) { "F" } else { "Chi-square" },
            "df",
            "p",
        ],
        tests.iter().map(|test| {
            vec![
                test.name.clone(),
                format!("{:.2}", test.statistic),
                test.df_denominator.map_or(test.df.to_string(), |more| {
                    format!("{}, {}", test.df, (10.0 * more).round() / 10.0)
                }),
                p_value(test.p_value),
            ]
        }),
    )
}

pub(crate) fn interval(Interval(low, high): Interval, format: impl Fn(f64) -> String) -> String {
    format!("[{}, {}]", format(low), format(high))
}
