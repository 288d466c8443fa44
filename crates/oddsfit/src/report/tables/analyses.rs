//! The tables of post-estimation: effects, shares, contrasts and diagnostics.

use std::fmt;

use super::common::{interval, table, tests, warnings};
use crate::analysis::choice_shares::Shares;
use crate::analysis::contrasts::{Contrasts, Ratio};
use crate::analysis::influence::Diagnostics;
use crate::analysis::marginal_effects::Effects;
use crate::output::numbers::{number, p_value, ratio};
use crate::output::table::{Page, PagePart};
use crate::results::inference::{Inferred, TermTests, Test, interval_title};

pub(super) fn with_interval(
    value: Option<Inferred>,
    format: impl Fn(f64) -> String,
) -> [String; 2] {
    value
        .map_or_else(Default::default, |value| [format(value.estimate), interval(value.ci, format)])
}

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Page(vec![tests("Test", std::slice::from_ref(self))]).fmt(out)
    }
}

impl fmt::Display for TermTests {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Page(vec![tests("Wald test", &self.tests)]).fmt(out)
    }
}

impl fmt::Display for Effects {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.effects.iter().map(|effect| {
            let (slope, short) = (effect.marginal_effect, |value| number(value, 3));
            let names = [effect.name.clone(), effect.class.clone().unwrap_or_default()];
            let marginal = slope.map_or_else(Default::default, |slope| {
                [short(slope.estimate), short(slope.std_error), p_value(slope.p_value)]
            });
            [
                &names[..],
                &marginal,
                &with_interval(effect.risk_difference, short),
                &with_interval(effect.risk_ratio, ratio),
            ]
            .concat()
        });
        let title = interval_title(self.conf_level);
        let header = [
            "Term",
            "Class",
            "Marginal effect",
            "Std. error",
            "p",
            "Risk difference",
            &title,
            "Risk ratio",
            &title,
        ];
        let note = "Averaged over the rows. Risks compare a level with the reference level, the higher of two values with the lower, or a number with one unit more.";
        Page(vec![
            warnings(&self.warnings),
            table(2, &header, rows),
            PagePart::Text(vec![note.into()]),
        ])
        .fmt(out)
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shares = self
            .alternatives
            .iter()
            .zip(&self.shares)
            .map(|(name, &share)| vec![name.clone(), number(share, 4)]);
        let header: Vec<&str> = ["Elasticity to", "of"]
            .into_iter()
            .chain(self.alternatives.iter().map(String::as_str))
            .collect();
        let rows = self.elasticities.iter().map(|row| {
            [row.column.clone(), row.alternative.clone()]
                .into_iter()
                .chain(row.of_shares.iter().map(|value| format!("{value:.3}")))
                .collect()
        });
        Page(vec![
            warnings(&self.warnings),
            table(1, &["Alternative", "Share"], shares),
            table(2, &header, rows),
        ])
        .fmt(out)
    }
}

impl fmt::Display for Contrasts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.contrasts.iter().map(|contrast| {
            let (value, plain) = (contrast.value, |value| number(value, 4));
            let exponential = with_interval(self.are_logs.then(|| value.exponential()), ratio);
            [
                &[
                    contrast.name.clone(),
                    plain(value.estimate),
                    plain(value.std_error),
                    p_value(value.p_value),
                    interval(value.ci, plain),
                ][..],
                &exponential,
            ]
            .concat()
        });
        let title = interval_title(self.conf_level);
        let each = table(
            1,
            &["Contrast", "Estimate", "Std. error", "p", &title, "exp(Estimate)", &title],
            rows,
        );
        Page(
            std::iter::once(each)
                .chain(
                    (self.contrasts.len() > 1)
                        .then(|| tests("Wald test", std::slice::from_ref(&self.joint))),
                )
                .collect(),
        )
        .fmt(out)
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let row = vec![
            self.name.clone(),
            number(self.estimate, 4),
            interval(self.ci, |value| number(value, 4)),
        ];
        Page(vec![table(
            1,
            &["Ratio", "Estimate", &(interval_title(self.conf_level) + " (Fieller)")],
            std::iter::once(row),
        )])
        .fmt(out)
    }
}

/// Variance inflation, and the rows with the most influence.
impl fmt::Display for Diagnostics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let inflation = self
            .variance_inflation
            .iter()
            .map(|term| vec![term.name.clone(), number(term.vif, 3), term.df.to_string()]);
        let influential = self.most_influential(10).into_iter().map(|row| {
            std::iter::once((row + 1).to_string())
                .chain(self.columns().map(|column| number(column.1[row], 3)))
                .collect()
        });
        let header = [
            "Most influential rows",
            "Fitted",
            "Pearson residual",
            "Deviance residual",
            "Leverage",
            "Cook's distance",
        ];
        Page(vec![
            table(1, &["Term", "Variance inflation", "df"], inflation),
            table(1, &header, influential),
        ])
        .fmt(out)
    }
}
