//! The report's table of coefficients, and its forest plots.

use std::collections::HashMap;

use super::Section;
use crate::output::numbers::{number, ratio};
use crate::output::table::PagePart;
use crate::predict::fit::Fit;
use crate::report::plot::forest::{Forest, ForestRow};
use crate::report::plot::svg::Plot;
use crate::report::tables::common::{interval, table};
use crate::report::tables::fit::{remarks, test_tables, titled};
use crate::results::inference::{Interval, interval_title};
use crate::results::summary::{Summary, Term};

/// A longer table moves to the appendix, and its strongest terms stay. This and the next three
/// limits are judgements of what can be read.
const MOST_ROWS: usize = 40;
/// The most terms in the appendix.
const MOST_LISTED: usize = 2_000;
/// The most terms in a forest plot.
const MOST_PLOTTED: usize = 30;
/// The most classes that get a forest plot.
const MOST_CLASSES: usize = 6;

/// What terms are ranked by: the size of the test statistic or, under a penalty, of the estimate.
pub(crate) fn importance(term: &Term) -> f64 {
    let sampled = term
        .posterior
        .and(term.estimate.zip(term.std_error))
        .map(|(estimate, error)| estimate / error);
    term.lr_statistic.map(f64::sqrt).or(term.z).or(sampled).or(term.estimate).map_or(0.0, f64::abs)
}

/// The slopes that have a value.
pub(crate) fn slopes(summary: &Summary) -> impl Iterator<Item = &Term> {
    let cuts = summary.trailing_terms();
    let terms = summary.terms[..summary.terms.len().saturating_sub(cuts)].iter();
    terms.filter(|term| {
        term.name != "(Intercept)" && term.estimate.is_some_and(|estimate| estimate != 0.0)
    })
}

/// The `most` strongest of `terms`, in their own order.
fn strongest<'a>(terms: impl Iterator<Item = &'a Term>, most: usize) -> Vec<&'a Term> {
    let mut terms: Vec<_> = terms.enumerate().collect();
    terms.sort_by(|a, b| importance(b.1).total_cmp(&importance(a.1)));
    terms.truncate(most);
    terms.sort_by_key(|term| term.0);
    terms.into_iter().map(|term| term.1).collect()
}

fn listing<'a>(summary: &Summary, terms: impl Iterator<Item = &'a Term> + Clone) -> PagePart {
    let ratios = terms.clone().any(|term| term.odds_ratio.is_some());
    let row = |term: &Term| {
        let on_scale = term.ci.filter(|_| !ratios).map(|ci| interval(ci, |bound| number(bound, 3)));
        let estimate = term.estimate.map_or_else(
            || crate::spec::values::word(term.status).to_string(),
            |estimate| number(estimate, 3),
        );
        let (estimate, p) = (
            [Some(estimate), term.std_error.map(|error| number(error, 3))],
            crate::report::tables::fit::evidence(term),
        );
        let figures = match ratios {
            true => [
                term.odds_ratio.map(ratio),
                term.odds_ratio_ci.map(|ci| interval(ci, ratio)),
                p,
                estimate[0].clone(),
                estimate[1].clone(),
            ],
            false => [estimate[0].clone(), on_scale, p, None, estimate[1].clone()],
        };
        [term.class.clone(), Some(titled(term))]
            .into_iter()
            .chain(figures)
            .chain([Some(remarks(term))])
            .map(Option::unwrap_or_default)
            .collect()
    };
    let first = if ratios { "Odds ratio" } else { "Coefficient" };
    table(
        2,
        &[
            summary.class_title(),
            "Term",
            first,
            &interval_title(summary.level()),
            crate::report::tables::fit::evidence_title(summary),
            "Coefficient",
            "Std. error",
            "",
        ],
        terms.map(row),
    )
}

/// The standard deviation of the number that each coefficient is a slope in, by the coefficient's
/// name.
fn deviations(fit: &Fit) -> HashMap<String, f64> {
    let sizes = fit.term_sizes.iter().filter_map(|size| Some((&size.term, size.deviation?)));
    let (sizes, encoding) = (HashMap::<&String, f64>::from_iter(sizes), &fit.encoding);
    let by_term =
        Vec::from_iter(encoding.terms.iter().map(|term| sizes.get(&encoding.term_name(term))));
    encoding
        .coefficients()
        .into_iter()
        .filter_map(|own| Some((own.name, *by_term[own.term?]?)))
        .collect()
}

/// A slope for a change of one standard `deviation`, under a name that says so.
fn per_deviation(term: &Term, deviation: f64) -> Term {
    let estimate = term.estimate.map(|estimate| estimate * deviation);
    let ci = term.ci.map(|ci| ci.map(|bound| bound * deviation));
    let has_ratio = term.odds_ratio.is_some();
    Term {
        name: format!("{} (SD {})", term.name, number(deviation, 3)),
        odds_ratio: estimate.filter(|_| has_ratio).map(f64::exp),
        odds_ratio_ci: ci.filter(|_| has_ratio).map(|ci| ci.map(f64::exp)),
        estimate,
        ci,
        ..term.clone()
    }
}

fn forest(
    summary: &Summary,
    deviations: &HashMap<String, f64>,
    class: Option<&String>,
    index: usize,
) -> Option<Plot> {
    let own = || slopes(summary).filter(|term| term.class.as_ref() == class && !term.basis);
    // A unit that the user chose stays.
    let deviation =
        |term: &Term| deviations.get(&term.name).copied().filter(|_| term.unit.is_none());
    let comparable = |term: &Term| {
        deviation(term).map_or_else(|| term.clone(), |size| per_deviation(term, size))
    };
    let (all, is_scaled) =
        (Vec::from_iter(own().map(comparable)), own().any(|term| deviation(term).is_some()));
    let (terms, all) = (strongest(all.iter(), MOST_PLOTTED), all.len());
    let ratios = terms
        .iter()
        .all(|term| term.odds_ratio.is_some_and(|ratio| (1e-100..1e100).contains(&ratio)));
    let neutral = f64::from(ratios);
    let entry = |term: &&Term| {
        let (value, bounds) =
            if ratios { (term.odds_ratio, term.odds_ratio_ci) } else { (term.estimate, term.ci) };
        let (value, interval) =
            (value.unwrap_or(neutral), bounds.map(|Interval(low, high)| [low, high]));
        let strong = interval.is_none_or(|[low, high]| low > neutral || high < neutral);
        ForestRow {
            name: titled(term),
            value,
            interval,
            figure: if ratios { ratio(value) } else { number(value, 3) },
            strong,
        }
    };
    let kind = if ratios { "Odds ratio" } else { "Coefficient" };
    let title = match (class, &summary.baseline) {
        (Some(class), Some(baseline)) => format!("{class} against {baseline}"),
        (Some(class), None) => format!("{kind}s for {class}"),
        (None, _) => format!("{kind}s"),
    };
    let chosen = if all > terms.len() {
        format!("The {} strongest of {all} terms. ", terms.len())
    } else {
        String::new()
    };
    let reading = match terms.first()?.ci {
        Some(_) => {
            format!(
                "Lines are {}s; grey ones include {neutral}, which is no effect.",
                interval_title(summary.level())
            )
        }
        None => "A penalized fit has no intervals.".into(),
    };
    let name = class.map_or("forest".into(), |_| format!("forest-{}", index + 1));
    let (per, scaling) = match is_scaled {
        true => (
            ", numbers per SD",
            " Where a row gives an SD, it is for a rise of that one standard deviation, so that numbers in different units can be compared.",
        ),
        false => ("", ""),
    };
    let axis = format!("{kind}{per}{}", if ratios { " (log scale)" } else { "" });
    Some(
        Forest { title, axis, log: ratios, neutral, entries: terms.iter().map(entry).collect() }
            .draw(&name, chosen + &reading + scaling),
    )
}

pub(crate) fn section(fit: &Fit) -> Section {
    let (summary, deviations) = (&fit.summary, deviations(fit));
    let mut classes: Vec<Option<&String>> =
        summary.terms.iter().map(|term| term.class.as_ref()).collect();
    classes.dedup();
    let plots = classes
        .iter()
        .take(MOST_CLASSES)
        .enumerate()
        .filter_map(|(index, class)| forest(summary, &deviations, *class, index))
        .collect();
    let (long, ratios) = (
        summary.listed_terms().count() > MOST_ROWS,
        summary.terms.iter().any(|term| term.odds_ratio.is_some()),
    );
    let listed = if long {
        strongest(slopes(summary), MOST_ROWS / 2)
    } else {
        summary.listed_terms().collect()
    };
    let references = summary
        .reference_levels
        .iter()
        .take(30)
        .map(|(name, level)| format!("`{name}` = {level}"))
        .collect::<Vec<_>>()
        .join(", ");
    let sentences = [
        ratios.then(|| "An odds ratio above 1 goes with higher odds, and one below 1 with lower odds, when the other terms stay the same. For a number, the table has it per one unit unless the row says otherwise.".into()),
        (!references.is_empty()).then(|| format!("Levels are compared with {references}.")),
        summary.listed_terms().any(|term| term.basis).then(|| "The columns of a spline or a polynomial mean little one by one; read their curve instead.".into()),
        long.then(|| format!("The table has the {} strongest of {} coefficients, and the appendix has the rest.", listed.len(), summary.terms.len())),
    ];
    let tables: Vec<PagePart> = (!listed.is_empty())
        .then(|| listing(summary, listed.iter().copied()))
        .into_iter()
        .chain(test_tables(summary))
        .collect();
    Section::new(
        if ratios { "Odds ratios" } else { "Coefficients" },
        &[sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")],
        plots,
        &tables,
    )
}

pub(crate) fn appendix(summary: &Summary) -> Option<Section> {
    let kept = || summary.terms.iter().filter(|term| term.estimate != Some(0.0));
    let (terms, zeros) = (strongest(kept(), MOST_LISTED), summary.terms.len() - kept().count());
    let notes = [
        (zeros > 0).then(|| format!("{zeros} coefficients are exactly zero, and are not listed.")),
        (kept().count() > MOST_LISTED).then(|| {
            format!("These are the {MOST_LISTED} strongest. The model file has them all.")
        }),
    ];
    (summary.listed_terms().count() > MOST_ROWS).then(|| {
        Section::new(
            "Appendix: all coefficients",
            &notes.map(Option::unwrap_or_default),
            Vec::new(),
            &[listing(summary, terms.iter().copied())],
        )
    })
}
