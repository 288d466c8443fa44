//! The tables of adjusted risks and effective doses.

use std::fmt;

use super::analyses::with_interval;
use super::common::{interval, table, warnings};
use crate::analysis::effective_doses::EffectiveDoses;
use crate::analysis::margins::grid::{Setting, Settings};
use crate::analysis::margins::options::Adjustment;
use crate::analysis::margins::{Margins, Pair};
use crate::output::numbers::{number, p_value, ratio};
use crate::output::table::{Page, PagePart};
use crate::results::inference::interval_title;

/// A table whose rows begin with some settings and a class, unless it has no rows.
fn by_setting<'a>(
    titles: &[&str],
    rows: impl Iterator<Item = (Settings, &'a Option<String>, Vec<String>)>,
) -> Option<PagePart> {
    let mut rows = rows.peekable();
    let names = Vec::from_iter(rows.peek()?.0.iter().map(|own| own.0.clone()));
    let header = Vec::from_iter(
        names.iter().map(String::as_str).chain(["Class"]).chain(titles.iter().copied()),
    );
    let line = |(settings, class, figures): (Settings, &Option<String>, Vec<String>)| {
        let values = settings.into_iter().map(|own| own.1.to_string());
        values.chain([class.clone().unwrap_or_default()]).chain(figures).collect()
    };
    Some(table(names.len() + 1, &header, rows.map(line)))
}

fn settings_of(margins: &Margins, pair: &Pair) -> Settings {
    let change = Setting::Level(format!("{} vs {}", pair.value, pair.reference));
    [&pair.within[..], &[(margins.compared.clone().unwrap_or_default(), change)]].concat()
}

fn tables(margins: &Margins) -> Vec<PagePart> {
    let (title, short) = (&interval_title(margins.conf_level)[..], |value| number(value, 3));
    let risks = margins.risks.iter().map(|own| {
        (
            own.at.clone(),
            &own.class,
            vec![short(own.estimate), short(own.std_error), interval(own.ci, short)],
        )
    });
    let comparisons = margins.comparisons.iter().map(|own| {
        let figures = [
            &with_interval(Some(own.risk_difference), short)[..],
            &[p_value(own.risk_difference.p_value)],
            &with_interval(Some(own.risk_ratio), ratio),
            &with_interval(Some(own.marginal_odds_ratio), ratio),
        ];
        (settings_of(margins, &own.pair), &own.pair.class, figures.concat())
    });
    let odds_ratios = margins.odds_ratios.iter().map(|own| {
        let figures =
            [&with_interval(Some(own.odds_ratio), ratio)[..], &[p_value(own.odds_ratio.p_value)]];
        (settings_of(margins, &own.pair), &own.pair.class, figures.concat())
    });
    let tables = [
        by_setting(&["Adjusted risk", "Std. error", title], risks),
        by_setting(
            &["Risk difference", title, "p", "Risk ratio", title, "Marginal OR", title],
            comparisons,
        ),
        by_setting(&["Odds ratio", title, "p"], odds_ratios),
    ];
    tables.into_iter().flatten().collect()
}

impl fmt::Display for Margins {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let corrected = |name: &str| {
            format!(
                "Intervals are Bonferroni's and p-values {name}, among comparisons that share their other values."
            )
        };
        let notes = [
            (!self.risks.is_empty()).then(|| format!("A risk is the mean probability of {} over the rows, with any chosen values in place of their own.", self.outcome)),
            (!self.odds_ratios.is_empty() && !self.risks.is_empty())
                .then(|| "The odds ratio is the model's own, for one row. The marginal one is that of the risks.".into()),
            match self.adjust {
                Adjustment::None => None,
                Adjustment::Holm => Some(corrected("Holm's")),
                Adjustment::Bonferroni => Some(corrected("too")),
            },
        ];
        let notes = PagePart::Text(notes.into_iter().flatten().collect());
        Page([warnings(&self.warnings)].into_iter().chain(tables(self)).chain([notes]).collect())
            .fmt(out)
    }
}

impl fmt::Display for EffectiveDoses {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (title, plain) =
            (interval_title(self.conf_level) + " (Fieller)", |value| number(value, 4));
        let rows = self.doses.iter().map(|own| {
            (
                own.by.clone(),
                &None,
                vec![own.risk.to_string(), plain(own.dose), interval(own.ci, plain)],
            )
        });
        Page(by_setting(&["Probability", &self.column, &title], rows).into_iter().collect())
            .fmt(out)
    }
}
