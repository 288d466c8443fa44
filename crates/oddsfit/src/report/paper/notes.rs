//! The title and the footnotes, which state the method.

use oddsfit_data::Code;

use super::entries::column_label;
use super::{PaperTable, TableCell, TableSpec};
use crate::family::OutcomeKind;
use crate::output::numbers::{count, listed};
use crate::predict::fit::Fit;
use crate::report::tables::fit::{errors_name, method_name};
use crate::results::summary::Summary;
use crate::spec::values::{Ci, Covariance, Method, word};

pub(super) fn title(spec: &TableSpec, fits: &[&Fit]) -> String {
    let summary = &fits[0].summary;
    let measure = if summary.has_odds_ratios() { "Odds ratios" } else { "Coefficients" };
    if fits.iter().any(|own| own.summary.subject() != summary.subject()) {
        return measure.into();
    }
    let outcome = column_label(spec, fits[0], &summary.outcome);
    match summary.family.outcome() {
        OutcomeKind::Level => format!("{measure} for a higher level of {outcome}"),
        OutcomeKind::YesNo if summary.outcome.starts_with("cbind(") => {
            format!("{measure} for {}", summary.classes[1])
        }
        OutcomeKind::YesNo => {
            format!("{measure} for {outcome} ({} vs {})", summary.classes[1], summary.classes[0])
        }
        _ => format!("{measure} for {outcome}"),
    }
}

/// How one model was fitted, and to how many rows.
fn method(summary: &Summary) -> String {
    let model = match summary.link {
        oddsfit_core::Link::Logit => "logistic".into(),
        other => word(other).to_string(),
    };
    let mut text = format!(
        "{} {model} regression by {}; n = {}",
        summary.family.title(),
        method_name(summary),
        count(summary.n.round())
    );
    text.extend(summary.events.map(|events| format!(", with {} events", count(events.round()))));
    text.extend(summary.n_strata.map(|strata| format!(", in {strata} matched sets")));
    text.extend(summary.subset.iter().map(|own| format!(", where {}", own.condition)));
    text.extend(
        (summary.n_dropped > 0)
            .then(|| format!(" ({} left out for missing values)", summary.n_dropped)),
    );
    text += ".";
    text.extend(
        (summary.family.outcome() == OutcomeKind::Level)
            .then(|| format!(" The levels are {}.", summary.classes.join(" < "))),
    );
    text.extend(
        summary
            .random
            .iter()
            .flatten()
            .map(|own| format!(" Random effects for {} ({} groups).", own.group, own.levels)),
    );
    text.extend(
        summary.absorbed.iter().flatten().map(|own| format!(" Fixed effects for {}.", own.name)),
    );
    text.extend(
        summary
            .pooling
            .iter()
            .map(|own| format!(" {} imputations were pooled by Rubin's rules.", own.imputations)),
    );
    text.extend(
        crate::report::tables::posterior::sampling_notes(summary)
            .iter()
            .take(2)
            .map(|own| format!(" {own}")),
    );
    let robust = summary.covariance.filter(|&own| own != Covariance::Model);
    text.extend(robust.map(|own| format!(" Standard errors are {}.", errors_name(summary, own))));
    text.extend(
        summary.design_df.map(|df| format!(" Tests have {} degrees of freedom.", count(df))),
    );
    text.extend(summary.ci.map(|ci| {
        if ci == Ci::Wald { " Wald intervals." } else { " Profile-likelihood intervals." }
    }));
    text
}

/// What the p-values of a model test.
fn tests(summary: &Summary) -> &'static str {
    match summary.method {
        _ if summary.lr_tests.is_some() => "likelihood-ratio tests",
        Method::Firth if summary.ci == Some(Ci::Profile) => {
            "penalized likelihood-ratio tests, or Wald tests if it has several coefficients"
        }
        Method::Exact => "exact tests",
        _ if summary.wald().reference.df.is_some() => "Wald F tests",
        _ => "Wald tests",
    }
}

impl PaperTable {
    fn cells(&self) -> impl Iterator<Item = (&String, &TableCell)> {
        self.variables.iter().flat_map(|own| {
            own.rows
                .iter()
                .flat_map(|row| row.cells.iter().flatten())
                .map(move |cell| (&own.term, cell))
        })
    }

    /// Adds the footnotes of the `fits`, which have these `names`, and of the `crude` fits of their terms.
    pub(super) fn annotate(
        &mut self,
        fits: &[&Fit],
        names: &[String],
        crude: &[Fit],
        has_rows: bool,
    ) {
        let any = |test: &dyn Fn(&Fit) -> bool| fits.iter().any(|own| test(own));
        let lacks_estimates = self.cells().any(|own| matches!(own.1, TableCell::NotEstimable));
        let terms = [
            (
                true,
                if fits.iter().all(|own| own.has_draws()) {
                    "CI, credible interval"
                } else {
                    "CI, confidence interval"
                },
            ),
            (lacks_estimates, "NE, not estimable"),
            (self.odds_ratios, "OR, odds ratio"),
        ];
        let mut notes = vec![
            Vec::from_iter(terms.into_iter().filter(|own| own.0).map(|own| own.1)).join("; ") + ".",
        ];
        notes.extend(fits.iter().zip(names).map(|(fit, name)| match fits.len() {
            1 => method(&fit.summary),
            _ => format!("{name}: {}", method(&fit.summary)),
        }));
        let mut kinds = Vec::from_iter(fits.iter().map(|own| tests(&own.summary)));
        kinds.dedup();
        let has_p = self.variables.iter().any(|own| own.p_values.iter().any(Option::is_some));
        let switched =
            crude.iter().filter(|own| own.summary.method != fits[fits.len() - 1].summary.method);
        let switched = Vec::from_iter(switched.filter_map(|own| {
            let variable = self.variables.iter().find(|variable| {
                own.spec.only_terms.iter().flatten().any(|term| *term == variable.term)
            })?;
            Some(format!(
                " The crude fit of {} is by {}.",
                variable.label,
                method_name(&own.summary)
            ))
        }));
        let has_curve = any(&|own| own.encoding.variables.iter().any(|own| own.is_curve()));
        let sentences = [
            (
                !crude.is_empty(),
                format!(
                    "Crude estimates are of each variable alone, in the same rows.{}",
                    switched.concat()
                ),
            ),
            (
                any(&|own| own.encoding.terms.len() > 1),
                format!(
                    "{} allows for all other variables in its column.",
                    if crude.is_empty() { "Each estimate" } else { "An adjusted estimate" }
                ),
            ),
            (
                self.variables.iter().flat_map(|own| &own.rows).any(|row| row.level.is_none()),
                "For a number, the estimate is per one unit unless its row says otherwise.".into(),
            ),
            (
                has_curve && has_rows && self.odds_ratios,
                "A curve is read at its 10th, 25th, 75th and 90th percentiles, against its median."
                    .into(),
            ),
            (
                any(&|own| own.encoding.terms.iter().any(|term| term.variables.len() > 1)),
                format!(
                    "Where variables interact (×), each one's estimate holds at the other's reference level or zero, and the interaction's is the {}.",
                    if self.odds_ratios {
                        "ratio of odds ratios"
                    } else {
                        "difference that the other makes"
                    }
                ),
            ),
            (has_p, format!("P-values are for the whole variable, from {}.", kinds.join(" or "))),
            (
                has_rows && any(&|own| own.spec.sampling_weights.is_some()),
                "Counts are not weighted.".into(),
            ),
            (
                has_rows && any(&|own| own.spec.is_pooled()),
                "Counts are means over imputations.".into(),
            ),
            (
                has_rows && fits.iter().any(|own| own.summary.n != fits[0].summary.n),
                "Counts are of the first model that has the variable.".into(),
            ),
        ];
        notes.push(
            Vec::from_iter(sentences.into_iter().filter(|own| own.0).map(|own| own.1)).join(" "),
        );
        self.notes = notes.into_iter().filter(|own| !own.is_empty()).collect();

        let is_blurred = |cell: &TableCell| matches!(cell, TableCell::Estimate { ci: Some(ci), .. } if self.rounded(ci.0) == self.rounded(ci.1));
        let mut blurred =
            Vec::from_iter(self.cells().filter(|own| is_blurred(own.1)).map(|own| own.0.clone()));
        blurred.dedup();
        self.warnings.extend((!blurred.is_empty()).then(|| {
            Code::Approximation.says(
                message!("The interval of {} rounds to one number. ", listed(&blurred))
                    + "Refit with a larger unit, as in `--per income=1000`, or give more `--digits`.",
            )
        }));
        self.warnings.extend((has_curve && !has_rows).then(|| {
            Code::NotEstimable.says("A curve has only its p-value here. With the data, the table reads it at five values.")
        }));
    }
}
