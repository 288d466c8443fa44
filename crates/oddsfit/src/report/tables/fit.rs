//! The table of a fit.

use std::fmt;

use oddsfit_core::Status;

use super::common::{interval, table, tests};
use super::random::{integration_name, variance_tables};
use crate::family::OutcomeKind;
use crate::output::numbers::{count, listed, number, p_value, ratio};
use crate::output::table::{Page, PagePart};
use crate::predict::fit::Fit;
use crate::results::inference::interval_title;
use crate::results::pooling::Pooling;
use crate::results::smooths::SmoothTerm;
use crate::results::summary::{Summary, Term};
use crate::results::survey::SurveyDesign;
use crate::spec::values::{Ci, Covariance, Method, word};

/// A penalized fit with more terms than this shows only its largest. A judgement of what can be
/// read.
const LONGEST_PENALIZED: usize = 100;

pub(crate) fn method_name(summary: &Summary) -> String {
    match (summary.method, summary.penalty.zip(summary.l1_ratio)) {
        (_, Some((0.0, _))) => "maximum likelihood within bounds".into(),
        (_, Some((penalty, 0.0))) => format!("ridge, penalty {}", number(penalty, 4)),
        (_, Some((penalty, 1.0))) => format!("lasso, penalty {}", number(penalty, 4)),
        (_, Some((penalty, share))) => {
            format!("elastic net, penalty {}, l1 ratio {share}", number(penalty, 4))
        }
        (Method::Firth, _) => "Firth's penalized likelihood".into(),
        (Method::Cauchy, _) => "posterior mode under Cauchy priors".into(),
        (Method::Bayes, _) => "sampling from the posterior".into(),
        _ if summary.nests.is_some() => "maximum likelihood with nests".into(),
        (Method::Exact, _) => "exact conditional inference".into(),
        _ if let Some(structure) = summary.correlation => {
            format!(
                "generalized estimating equations, with the working correlation {}",
                word(structure)
            )
        }
        _ => {
            let smooths = summary.smooths.as_ref().map(|_| ", with smooths penalized by REML");
            let random = summary
                .integration
                .map(|own| format!(" with random effects, by {}", integration_name(own)));
            format!(
                "maximum likelihood{}{}",
                random.unwrap_or_default(),
                smooths.unwrap_or_default()
            )
        }
    }
}

pub(crate) fn errors_name(summary: &Summary, covariance: Covariance) -> String {
    let name = |covariance: Covariance| word(covariance).to_string().to_uppercase();
    match (covariance, summary.n_clusters) {
        _ if let Some(design) = &summary.survey => design_name(design),
        (Covariance::Model, _) => "model-based".into(),
        (Covariance::Dispersion, _) => "model-based, scaled by the dispersion".into(),
        (_, Some(clusters)) => format!(
            "clustered ({}), in {clusters}{} clusters",
            name(summary.cluster_covariance.unwrap_or(Covariance::Hc1)),
            summary.n_second_clusters.map_or(String::new(), |more| format!(" by {more} crossed"))
        ),
        (robust, None) => format!("robust ({})", name(robust)),
    }
}

fn design_name(design: &SurveyDesign) -> String {
    match design {
        SurveyDesign::Replicates { columns, scale } => format!(
            "design-based, from {} replicate weights ({} to {}) with a scale of {}",
            columns.len(),
            columns.first().map_or("", String::as_str),
            columns.last().map_or("", String::as_str),
            number(*scale, 4)
        ),
        SurveyDesign::Linearization {
            strata,
            units,
            finite_population,
            single_units,
            single_unit,
        } => {
            let mut name = format!("design-based, by linearization over {units} sampling units");
            name.extend((*strata > 1).then(|| format!(" in {strata} strata")));
            name.extend(finite_population.then_some(", corrected for a finite population"));
            name.extend(single_unit.map(|own| {
                format!(
                    ", with the treatment `{}` for the one unit where {}",
                    word(own),
                    listed(single_units)
                )
            }));
            name
        }
    }
}

fn heading(summary: &Summary) -> Vec<String> {
    let (model, method) = (summary.family.title(), method_name(summary));
    let (name, classes) = (&summary.outcome, &summary.classes);
    let outcome = match (summary.family.outcome(), &summary.baseline) {
        (OutcomeKind::YesNo, _) => {
            format!("{name} = {} (the positive class), against {}", classes[1], classes[0])
        }
        (OutcomeKind::Level, _) => format!(
            "{name}, from lowest to highest: {}. A positive estimate favours higher levels.",
            classes.join(" < ")
        ),
        (_, Some(baseline)) => {
            format!("{name}, each of {} classes against the baseline {baseline}", classes.len())
        }
        _ => format!("{name}, {} classes", classes.len()),
    };
    let count = |value: f64| count(if summary.pooling.is_some() { value.round() } else { value });
    let mut rows = format!("Rows: {} used", count(summary.n));
    rows.extend(summary.events.map(|events| format!(", with {} events", count(events))));
    rows.extend(summary.n_strata.zip(summary.n_informative_strata).map(|(all, informative)| {
        format!(
            ", in {all} strata, of which {} are uninformative (all cases or all controls)",
            all.saturating_sub(informative)
        )
    }));
    if let Some(pooling) = &summary.pooling {
        rows += &format!(", on average over {} imputations", pooling.imputations);
    }
    rows.extend(
        summary
            .subset
            .iter()
            .map(|own| format!("; {} outside the subset {}", own.outside, own.condition)),
    );
    if summary.n_dropped > 0 {
        let columns: Vec<String> = summary
            .dropped
            .iter()
            .take(12)
            .map(|dropped| format!("{} {}", dropped.column, dropped.rows))
            .collect();
        rows += &format!(
            "; {} dropped for missing values ({}{})",
            summary.n_dropped,
            columns.join(", "),
            if summary.dropped.len() > 12 { ", …" } else { "" }
        );
    }
    vec![
        format!("{model} {} model: {method}", word(summary.link)),
        format!("Formula: {}", summary.formula),
        format!("Outcome: {outcome}"),
        rows,
    ]
}

/// The change that an odds ratio is for.
pub(crate) fn unit_text(unit: f64) -> String {
    number(unit, 3).trim_end_matches(".0").trim_end_matches(".00").into()
}

/// A term's name, with that change.
pub(crate) fn titled(term: &Term) -> String {
    term.unit.map_or(term.name.clone(), |unit| {
        format!("{} (odds ratio per {})", term.name, unit_text(unit))
    })
}

pub(crate) fn remarks(term: &Term) -> String {
    let remarks = [
        (term.estimate.is_some() && term.status != Status::Finite)
            .then(|| format!("MLE {}", word(term.status))),
        term.exact
            .as_ref()
            .filter(|exact| exact.median_unbiased)
            .map(|_| "median-unbiased".to_owned()),
        term.bias_corrected.map(|own| format!("bias-corrected {}", number(own, 4))),
    ];
    remarks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A term's p-value, or its posterior probability of being above zero.
pub(crate) fn evidence(term: &Term) -> Option<String> {
    let probability = |own: f64| match own {
        ..0.001 => "<0.001".into(),
        _ if own > 0.999 => ">0.999".into(),
        _ => format!("{own:.3}"),
    };
    term.posterior.map(|own| probability(own.p_positive)).or(term.p_value.map(p_value))
}

pub(crate) fn evidence_title(summary: &Summary) -> &'static str {
    if summary.posterior.is_some() { "P(> 0)" } else { "p" }
}

fn row(term: &Term, odds_ratios: bool) -> Vec<String> {
    let estimate =
        term.estimate.map_or_else(|| word(term.status).to_string(), |estimate| number(estimate, 4));
    let on_scale =
        term.ci.filter(|_| !odds_ratios).map(|ci| interval(ci, |bound| number(bound, 4)));
    let numbers = [
        term.std_error.map(|error| number(error, 4)),
        term.z.map(|z| format!("{z:.2}")),
        term.fmi.and(term.df).map(|df| format!("{df:.*}", usize::from(df < 10.0))),
        evidence(term),
        term.odds_ratio.map(ratio),
        term.odds_ratio_ci.map(|ci| interval(ci, ratio)).or(on_scale),
        term.fmi.map(|fmi| format!("{fmi:.2}")),
        Some(remarks(term)),
    ];
    [term.class.clone().unwrap_or_default(), titled(term), estimate]
        .into_iter()
        .chain(numbers.map(Option::unwrap_or_default))
        .collect()
}

pub(crate) fn working_correlation(summary: &Summary) -> Option<String> {
    let shown = |own: &Option<f64>| own.map_or("none".into(), |own| format!("{own:.3}"));
    match &summary.working_correlation.as_ref()?[..] {
        [] => None,
        [only] if summary.occasions.is_none() => {
            let apart = summary
                .n_occasions
                .map(|count| format!(" between neighbours among {count} occasions"));
            Some(format!(
                "The working correlation is {}{}.",
                shown(only),
                apart.unwrap_or_default()
            ))
        }
        values => {
            let names = summary.occasions.as_deref().unwrap_or_default();
            let pairs = (0..names.len()).flat_map(|first| {
                names[first + 1..].iter().map(move |second| (&names[first], second))
            });
            let each = pairs
                .zip(values)
                .map(|((first, second), own)| format!("{} for {first} and {second}", shown(own)));
            Some(format!("The working correlations are {}.", Vec::from_iter(each).join("; ")))
        }
    }
}

fn pooling_note(pooling: &Pooling) -> String {
    let gaps =
        Vec::from_iter(pooling.imputed.iter().map(|own| format!("{} {}", own.column, own.missing)));
    let source = match (pooling.cycles, &gaps[..]) {
        (None, _) => String::new(),
        (_, []) => "No value was missing. ".into(),
        _ => format!("Gaps were imputed by chained equations ({}). ", gaps.join(", ")),
    };
    format!(
        "{source}Pooled by Rubin's rules. FMI is the fraction of missing information, and the likelihoods are means."
    )
}

fn footer(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(summary.variable_labels.iter().map(|(name, label)| format!("{name}: {label}")));
    if !summary.reference_levels.is_empty() {
        lines.push(format!(
            "Reference levels: {}",
            summary
                .reference_levels
                .iter()
                .map(|(name, level)| format!("{name} = {level}"))
                .collect::<Vec<_>>()
                .join(", ")
        ));
    }
    let fixed =
        |value: f64| if value.abs() < 0.1 { number(value, 3) } else { format!("{value:.2}") };
    let joined = |figures: &[(&str, Option<String>)]| {
        figures
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    lines.push(joined(
        &[
            (
                if summary.qic.is_some() {
                    "Log-likelihood under independence"
                } else {
                    "Log-likelihood"
                },
                Some(summary.log_likelihood),
            ),
            ("deviance", Some(summary.deviance)),
            ("null deviance", Some(summary.null_deviance)),
            ("AIC", summary.aic),
            ("BIC", summary.bic),
            ("QIC", summary.qic),
        ]
        .map(|(name, value)| (name, value.map(fixed))),
    ));
    lines.push(joined(&[
        (
            if summary.family.is_stratified() {
                "McFadden's R² (against equal shares)"
            } else {
                "McFadden's R²"
            },
            summary.pseudo_r2.as_ref().map(|r2| format!("{:.3}", r2.mcfadden)),
        ),
        (
            "dispersion",
            summary
                .pearson_dispersion
                .filter(|_| summary.outcome.starts_with("cbind("))
                .map(|dispersion| number(dispersion, 3)),
        ),
        ("Objective", summary.objective.map(|objective| number(objective, 6))),
        ("nonzero slopes", summary.n_nonzero.map(|count| count.to_string())),
    ]));
    lines.extend(
        working_correlation(summary).into_iter().chain(summary.pooling.iter().map(pooling_note)),
    );
    if let Some(cv) = &summary.cv {
        lines.push(format!("Cross-validation in {} folds: least deviance at penalty {}; within one standard error up to {}.", cv.folds, number(cv.penalty_min, 4), number(cv.penalty_1se, 4)));
    }
    if let Some((ci, covariance)) = summary.ci.zip(summary.covariance) {
        let errors = errors_name(summary, covariance);
        let tests = match summary.design_df {
            _ if summary.method == Method::Firth && ci == Ci::Profile => {
                "penalized likelihood ratio".into()
            }
            _ if summary.pooling.is_some() => {
                "t, with Barnard and Rubin's degrees of freedom".into()
            }
            Some(df) => format!("t, with {df} degrees of freedom"),
            None => "Wald".to_owned(),
        };
        lines.push(format!(
            "Errors: {errors}. Tests: {tests}. Intervals: {}.",
            if ci == Ci::Wald { "Wald" } else { "profile likelihood" }
        ));
    }
    let decision = summary.threshold.zip(summary.threshold_reason.as_ref());
    lines.extend(
        decision
            .map(|(threshold, reason)| format!("Threshold: {}, {reason}.", number(threshold, 4))),
    );
    let convergence = &summary.convergence;
    lines.extend(super::posterior::sampling_notes(summary));
    lines.extend(summary.posterior.is_none().then(|| {
        format!(
            "{} by {} in {} passes, with a relative gap of {:.0e}.",
            if convergence.converged { "Converged" } else { "Stopped short" },
            convergence.solver,
            convergence.passes,
            convergence.gap
        )
    }));
    lines.extend(summary.notes.iter().cloned());
    lines
}

pub(crate) fn summary_page(summary: &Summary) -> Page {
    let (mut terms, mut footer): (Vec<&Term>, _) =
        (summary.listed_terms().collect(), footer(summary));
    if summary.penalty.is_some() && terms.len() > LONGEST_PENALIZED {
        terms.retain(|term| term.estimate.is_some_and(|estimate| estimate != 0.0));
        terms.sort_by(|a, b| {
            b.estimate
                .map(f64::abs)
                .partial_cmp(&a.estimate.map(f64::abs))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        terms.truncate(LONGEST_PENALIZED / 2);
        footer.insert(
            0,
            format!(
                "These are the {} largest of {} coefficients; `--json` lists all.",
                terms.len(),
                summary.terms.len()
            ),
        );
    }
    let mut parts = vec![
        PagePart::Text(heading(summary)),
        crate::report::tables::common::warnings(&summary.warnings),
        term_table(summary, &terms),
    ];
    parts.extend(variance_tables(summary).into_iter().chain(test_tables(summary)));
    parts.extend(summary.validation.as_ref().map(super::evaluation::validation_table));
    parts.push(PagePart::Text(footer));
    Page(parts)
}

pub(crate) fn term_table(summary: &Summary, terms: &[&Term]) -> PagePart {
    let odds_ratios = terms.iter().any(|term| term.odds_ratio_ci.is_some());
    let (statistic, title) = (
        if summary.design_df.is_some() || summary.pooling.is_some() { "t" } else { "z" },
        interval_title(summary.level()),
    );
    let header = [
        summary.class_title(),
        "Term",
        "Estimate",
        "Std. error",
        statistic,
        "df",
        evidence_title(summary),
        "Odds ratio",
        &title,
        "FMI",
        "",
    ];
    table(2, &header, terms.iter().map(|term| row(term, odds_ratios)))
}

fn smooth_table(summary: &Summary) -> Option<PagePart> {
    let row = |own: &SmoothTerm| {
        let figures = [Some(own.edf), Some(own.reference_df), own.statistic];
        let figures = figures.map(|own| own.map_or(String::new(), |own| format!("{own:.2}")));
        [&[own.name.clone()][..], &figures, &[own.p_value.map_or(String::new(), p_value)]].concat()
    };
    let statistic = if summary.wald().reference.df.is_some() { "F" } else { "Chi-square" };
    let header = ["Smooth", "Effective df", "Reference df", statistic, "p"];
    Some(table(1, &header, summary.smooths.as_ref()?.iter().map(row)))
}

pub(crate) fn test_tables(summary: &Summary) -> impl Iterator<Item = PagePart> {
    let found = [
        ("Likelihood-ratio test", summary.lr_tests.as_deref()),
        ("Wald test", summary.wald_tests.as_deref()),
        ("Test", summary.plain_logit_test.as_ref().map(std::slice::from_ref)),
        ("Proportional odds (Brant)", summary.proportional_odds_test.as_deref()),
        (
            "Independence of irrelevant alternatives",
            summary.iia_test.as_ref().map(std::slice::from_ref),
        ),
    ];
    smooth_table(summary)
        .into_iter()
        .chain(found.into_iter().filter_map(|(title, all)| Some(tests(title, all?))))
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        summary_page(self).fmt(out)
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.summary.fmt(out)
    }
}
