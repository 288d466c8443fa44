//! What a report says in words.

use super::estimates::{importance, slopes};
use super::performance::origin;
use crate::family::OutcomeKind;
use crate::output::numbers::{count, number, percent, ratio};
use crate::predict::fit::Fit;
use crate::report::tables::fit::{errors_name, method_name};
use crate::results::evaluation::{Evaluation, Rows};
use crate::results::inference::interval_title;
use crate::results::summary::{Summary, Term};
use crate::spec::values::{Ci, CvRule, Method, Study, Validate, word};

pub(crate) fn heading(summary: &Summary, study: Study) -> [String; 2] {
    let verb = if study == Study::Prediction { "predicts" } else { "goes with" };
    [
        format!("What {verb} {}", summary.subject()),
        format!(
            "{} {} model, by {}",
            summary.family.title(),
            word(summary.link),
            method_name(summary)
        ),
    ]
}

/// A measure as the bootstrap corrected it, or else as it was found, with where it comes from.
fn best_known(
    summary: &Summary,
    shown: Option<&Evaluation>,
    name: &str,
) -> Option<(f64, &'static str)> {
    let validation = summary
        .validation
        .as_ref()
        .filter(|_| shown.is_none_or(|shown| shown.rows == Rows::Training));
    let corrected = validation.and_then(|validation| {
        validation.measures.iter().find(|measure| measure.name == name)?.validated
    });
    let found = || {
        Some((shown?.measures().into_iter().find(|measure| measure.0 == name)?.1?, origin(shown?)))
    };
    corrected.map(|value| (value, "bootstrap-corrected")).or_else(found)
}

pub(crate) fn figures(summary: &Summary, shown: Option<&Evaluation>) -> Vec<(String, String)> {
    let mut figures = vec![("Rows fitted".to_owned(), count(summary.n))];
    figures.extend(summary.events.map(|events| ("Events".into(), count(events))));
    figures.extend(summary.n_strata.map(|strata| ("Strata".into(), count(strata as f64))));
    figures.extend(
        summary.positive.is_none().then(|| ("Classes".into(), summary.classes.len().to_string())),
    );
    let third = if summary.family.has_one_probability() {
        ("brier", "Brier score")
    } else {
        ("accuracy", "Accuracy")
    };
    for (name, title) in [("auc", "AUC"), ("macro_auc", "Mean AUC"), third] {
        figures.extend(
            best_known(summary, shown, name)
                .map(|(value, origin)| (format!("{title} ({origin})"), format!("{value:.3}"))),
        );
    }
    figures
}

/// One main effect in a sentence.
fn finding(summary: &Summary, term: &Term) -> Option<String> {
    let level = summary.reference_levels.iter().find_map(|(name, reference)| {
        let level = term.name.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?;
        Some(format!("where `{name}` is {level} rather than {reference}"))
    });
    let step = || match term.unit {
        Some(unit) => format!("for each {} more of `{}`", number(unit, 3), term.name),
        None => format!("for each unit more of `{}`", term.name),
    };
    let odds = match (&term.class, &summary.baseline, summary.family.outcome()) {
        (Some(class), Some(baseline), _) => format!("The odds of {class} against {baseline}"),
        (Some(class), ..) => format!("The odds of {class}"),
        (_, _, OutcomeKind::Level) => "The odds of a higher level".into(),
        _ => "The odds".into(),
    };
    let change = match term.odds_ratio {
        Some(value) => format!("{} times as high", ratio(value)),
        None => if term.estimate? > 0.0 { "higher" } else { "lower" }.into(),
    };
    let bounds = term.odds_ratio_ci.map_or(String::new(), |ci| {
        format!(" ({} {} to {})", interval_title(summary.level()), ratio(ci.0), ratio(ci.1))
    });
    Some(format!("{odds} are {change} {}{bounds}.", level.unwrap_or_else(step)))
}

fn findings(fit: &Fit) -> String {
    let summary = &fit.summary;
    // A term that interacts, or that shares its column with another, has no one effect to state.
    let entangled = fit.encoding.entangled_variables();
    let alone = |term: &&Term| {
        !term.basis
            && !entangled.iter().any(|name| {
                term.name
                    .strip_prefix(name)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', ':']))
            })
    };
    let (tested, clear) = (
        slopes(summary).any(|term| term.p_value.is_some() || term.posterior.is_some()),
        |term: &&Term| {
            term.p_value
                .or(term.posterior.map(|own| 1.0 - (2.0 * own.p_positive - 1.0).abs()))
                .is_none_or(|p| p < 0.05)
        },
    );
    let mut terms: Vec<&Term> = slopes(summary).filter(clear).filter(alone).collect();
    terms.sort_by(|a, b| importance(b).total_cmp(&importance(a)));
    let sentences = terms
        .iter()
        .take(3)
        .filter_map(|term| finding(summary, term))
        .collect::<Vec<_>>()
        .join(" ");
    match (tested, sentences.is_empty()) {
        (true, true) if !slopes(summary).any(|term| clear(&term)) => {
            "No single coefficient differs clearly from no effect, at the 5% level.".into()
        }
        (_, true) => String::new(),
        (true, false) => format!(
            "These associations are the clearest, each with the other terms held equal. {sentences} An association is not by itself a cause."
        ),
        (false, false) => format!(
            "These coefficients are the largest, on their columns' own scales. {sentences} The penalty shrinks every effect, and gives no intervals."
        ),
    }
}

pub(crate) fn summary(fit: &Fit, shown: Option<&Evaluation>, study: Study) -> Vec<String> {
    let summary = &fit.summary;
    let mut scope = format!(
        "This model {} `{}` {} {} terms, and was fitted to {} rows",
        if study == Study::Prediction { "predicts" } else { "relates" },
        summary.subject(),
        if study == Study::Prediction { "from" } else { "to" },
        fit.encoding.terms.len(),
        count(summary.n)
    );
    scope.extend(summary.events.map(|events| format!(" with {} events", count(events))));
    scope += &if summary.n_dropped > 0 {
        format!(
            ". Another {} rows were left out for missing values.",
            count(summary.n_dropped as f64)
        )
    } else {
        ".".into()
    };
    if study == Study::Association {
        return vec![scope, findings(fit)];
    }
    let known = |name: &str| best_known(summary, shown, name);
    let set = if summary.family.is_stratified() { " in the same set" } else { "" };
    let ranking = known("auc").map(|(auc, origin)| format!("Given one row with the outcome and one without{set}, it ranks them rightly {} of the time (AUC, {origin}).", percent(auc)));
    let labelling = known("accuracy").filter(|_| !summary.family.has_one_probability()).map(
        |(share, origin)| {
            format!("Its likeliest answer is right {} of the time ({origin}).", percent(share))
        },
    );
    let calibration =
        known("calibration_slope").filter(|found| found.1 != "training rows").map(|(slope, _)| {
            let verdict = match slope {
                ..0.9 => "too extreme",
                1.1.. => "too cautious",
                _ => "about as spread out as they should be",
            };
            format!("Its probabilities are {verdict} (calibration slope {slope:.2}).")
        });
    let flattered = known("brier").filter(|found| found.1 == "training rows").map(|_| {
        "Figures from the training rows flatter a model, so expect less on new ones.".into()
    });
    let decision =
        summary.threshold.zip(summary.threshold_reason.as_ref()).map(|(threshold, reason)| {
            format!("It flags rows from a probability of {}, {reason}.", number(threshold, 3))
        });
    vec![
        scope,
        findings(fit),
        [ranking, labelling, calibration, flattered, decision]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    ]
}

/// The terms in words, with each column under its variable label.
fn terms_in_words(fit: &Fit) -> String {
    // A judgement of what a paragraph can hold.
    const MOST_NAMED: usize = 60;
    let (encoding, labels) = (&fit.encoding, &fit.summary.variable_labels);
    let variable = |&index: &usize| {
        let name = &encoding.variables[index].name;
        format!("`{}`", labels.get(name).unwrap_or(name))
    };
    let term =
        |own: &oddsfit_data::Term| Vec::from_iter(own.variables.iter().map(variable)).join(" by ");
    let mut terms = Vec::from_iter(encoding.terms.iter().take(MOST_NAMED).map(term));
    terms.extend(
        (encoding.terms.len() > MOST_NAMED)
            .then(|| format!("{} more terms", encoding.terms.len() - MOST_NAMED)),
    );
    terms.extend(encoding.offsets.iter().map(|own| format!("the offset `{}`", own.label())));
    terms.extend(
        fit.summary
            .random
            .iter()
            .flatten()
            .map(|own| format!("random effects for `{}`", own.group)),
    );
    terms.extend(fit.spec.absorbed_names().iter().map(|own| format!("fixed effects for `{own}`")));
    match terms.split_last() {
        None => "no terms".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

pub(crate) fn methods(fit: &Fit) -> Vec<String> {
    let summary = &fit.summary;
    let mut text = vec![format!(
        "The {} {} model of `{}` on {} was fitted by {}.",
        word(summary.family),
        word(summary.link),
        summary.subject(),
        terms_in_words(fit),
        method_name(summary)
    )];
    text.extend((summary.family.outcome() == OutcomeKind::Level).then(|| {
        format!(
            "The levels are {}, and each term{} has one slope for all cut points.",
            summary.classes.join(" < "),
            summary.nominal.as_ref().map_or(String::new(), |own| format!(
                " but {}",
                crate::output::numbers::listed(own)
            ))
        )
    }));
    text.extend(summary.subset.iter().map(|subset| {
        let domain =
            if summary.survey.is_some() { ", as a domain of the whole design" } else { "" };
        format!("It describes the rows where `{}`{domain}.", subset.condition)
    }));
    text.extend((summary.n_dropped > 0).then(|| {
        format!(
            "The analysis is of complete cases ({} of {} rows).",
            count(summary.n),
            count(summary.n + summary.n_dropped as f64)
        )
    }));
    text.extend(summary.pooling.iter().map(super::imputation::methods));
    text.extend(summary.separation.map(|found| {
        format!(
            "The data were checked for separation, and showed {}.",
            if word(found).to_string() == "none" {
                "none".into()
            } else {
                format!("{} separation", word(found))
            }
        )
    }));
    text.extend(crate::report::tables::fit::working_correlation(summary));
    text.extend(crate::report::tables::posterior::sampling_notes(summary));
    text.extend(summary.cv.as_ref().map(|cv| {
        let rule = if cv.rule == CvRule::Minimum {
            "the least deviance"
        } else {
            "the largest within one standard error of the least deviance"
        };
        format!("The penalty was chosen by {}-fold cross-validation, for {rule}.", cv.folds)
    }));
    text.extend(summary.ci.zip(summary.covariance).map(|(ci, covariance)| {
        let errors = errors_name(summary, covariance);
        let tests = if summary.method == Method::Firth && ci == Ci::Profile { "penalized likelihood-ratio" } else if summary.wald().reference.df.is_some() { "t" } else { "Wald" };
        format!("Standard errors are {errors}, {}s are {} intervals, and p-values are from two-sided {tests} tests, not adjusted for their number.", interval_title(summary.level()), if ci == Ci::Wald { "Wald" } else { "profile-likelihood" })
    }));
    text.extend(summary.validation.as_ref().map(|validation| match validation.method {
        Validate::Cv => format!("Performance was estimated from the pooled predictions of {}-fold cross-validation, with every step of the fit repeated in each fold.", validation.resamples),
        Validate::Forward => format!("Performance was estimated from the pooled predictions of {} successive periods, each from the whole fit repeated on earlier rows only.", validation.resamples),
        Validate::Bootstrap => format!("Performance was corrected for optimism with {} bootstrap samples, with every step of the fit repeated in each.", validation.resamples - validation.failed),
    }));
    text.push(match summary.qic {
        Some(qic) => format!("The QIC is {qic:.2}."),
        None => format!(
            "The log-likelihood is {:.2}{}.",
            summary.log_likelihood,
            summary.aic.map_or(String::new(), |aic| format!(", and the AIC {aic:.2}"))
        ),
    });
    text.push(format!("The software was oddsfit {}.", env!("CARGO_PKG_VERSION")));
    vec![text.join(" "), summary.notes.join(" ")]
}
