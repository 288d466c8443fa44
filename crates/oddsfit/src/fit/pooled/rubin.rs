//! One fit from those of several imputations, by Rubin's rules.

use oddsfit_core::Status;
use oddsfit_data::{Code, Notice};

use super::random::{pooled_components, pooled_effects};
use crate::error::{Error, Result};
use crate::predict::covariance::CovarianceMatrix;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::LinearPredictor;
use crate::results::pooling::{Pooling, inflation, pooled_df};
use crate::results::smooths::SmoothTerm;
use crate::results::summary::{Summary, Term};
use crate::spec::values::Method;

/// The relative error in a standard error that more imputations should remove (von Hippel, 2020).
const SIMULATION_ERROR: f64 = 0.05;

pub(super) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// What the spread of some imputations' `values` adds to the covariance of their mean with `others`'.
pub(super) fn added_covariance(values: &[f64], others: &[f64]) -> f64 {
    let [first, second] = [values, others].map(|own| mean(own.iter().copied()));
    let products: f64 = values.iter().zip(others).map(|(a, b)| (a - first) * (b - second)).sum();
    inflation(values.len()) * products / (values.len() - 1) as f64
}

/// The mean of each element of equally long vectors.
pub(super) fn means<'a>(each: impl ExactSizeIterator<Item = &'a Vec<f64>> + Clone) -> Vec<f64> {
    let length = each.clone().next().map_or(0, Vec::len);
    (0..length).map(|index| mean(each.clone().map(|own| own[index]))).collect()
}

fn pooled_predictor(copies: &[&LinearPredictor]) -> LinearPredictor {
    let (estimates, count) = (means(copies.iter().map(|own| &own.estimates)), copies.len());
    let scale = (inflation(count) / (count - 1) as f64).sqrt();
    let deviation = |own: &&LinearPredictor| {
        Vec::from_iter(own.estimates.iter().zip(&estimates).map(|(a, b)| scale * (a - b)))
    };
    let imputations = Vec::from_iter(copies.iter().map(deviation));
    let total = |within: Vec<&CovarianceMatrix>| {
        let entry = |i: usize, j: usize| {
            mean(within.iter().map(|own| own.get(i, j)))
                + imputations.iter().map(|own| own[i] * own[j]).sum::<f64>()
        };
        CovarianceMatrix::Triangle(
            (0..estimates.len()).map(|i| (0..=i).map(|j| entry(i, j)).collect()).collect(),
        )
    };
    let covariance = Option::from_iter(copies.iter().map(|own| own.covariance.as_ref())).map(total);
    let corrected = Option::<Vec<_>>::from_iter(copies.iter().map(|own| own.corrected.as_ref()));
    LinearPredictor {
        corrected: corrected.map(|each| means(each.into_iter())),
        covariance,
        imputations,
        estimates,
        ..copies[0].clone()
    }
}

fn pooled_term(copies: &[&Term], summary: &Summary, complete_df: f64) -> Term {
    let (first, all) = (copies[0], |of: &dyn Fn(&Term) -> Option<f64>| {
        Option::<Vec<f64>>::from_iter(copies.iter().map(|own| of(own)))
    });
    let status = copies.iter().map(|own| own.status).find(|&own| own != Status::Finite);
    let mut term =
        Term::new(first.name.clone(), first.class.clone(), status.unwrap_or(Status::Finite));
    term.corrected_estimate = all(&|own| own.corrected_estimate).map(|own| mean(own.into_iter()));
    let Some(estimates) = all(&|own| own.estimate) else { return term };
    let estimate = *term.estimate.insert(mean(estimates.iter().copied()));
    let Some(errors) = all(&|own| own.std_error) else { return term };
    let added = added_covariance(&estimates, &estimates);
    let total = mean(errors.iter().map(|own| own * own)) + added;
    let share = if total > 0.0 { added / total } else { 0.0 };
    let df = pooled_df(share, (copies.len() - 1) as f64, first.df.unwrap_or(complete_df));
    let wald = summary.wald_on(Some(df));
    term.set_wald(estimate, total.sqrt(), wald);
    first.error_inflation.into_iter().for_each(|inflation| term.widen(inflation, wald));
    Term { fmi: Some(share + (1.0 - share) * 2.0 / (df + 3.0)), ..term }
}

/// Says how many imputations would steady the errors, if that is more.
fn more_imputations(terms: &[Term], count: usize) -> Option<Notice> {
    let (fmi, term) =
        terms.iter().filter_map(|own| Some((own.fmi?, own))).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let wanted = (1.0 + 0.5 * (fmi / SIMULATION_ERROR).powi(2)).ceil();
    (wanted > count as f64).then(|| Code::FewImputations.says(format!(
        "{:.0}% of the information on {} is missing, so with {count} imputations its error depends much on the seed. About {wanted} would steady it to 5%.",
        100.0 * fmi,
        term.full_name()
    )))
}

/// Refuses fits whose coefficients do not mean the same, or are infinite.
fn check_alike(fits: &[Fit]) -> Result<()> {
    let first = &fits[0].summary;
    for (number, own) in (1..).zip(fits) {
        let is_aliased = |term: &Term| term.status == Status::Aliased;
        let differing = own
            .summary
            .terms
            .iter()
            .zip(&first.terms)
            .find(|(a, b)| is_aliased(a) != is_aliased(b));
        let is_infinite = own.summary.method != Method::Firth
            && own.predictors.iter().any(|own| !own.unbounded.is_empty());
        let problem = match differing {
            _ if own.summary.classes != first.classes => {
                "has other classes of the outcome than the first; merge the rare ones".into()
            }
            Some((term, _)) => message!(
                "and the first differ in whether `{}` is aliased; merge rare levels, as `--min-level-count` does",
                term.name
            ),
            None if is_infinite => {
                let infinite = own
                    .summary
                    .terms
                    .iter()
                    .filter(|own| own.estimate.is_none() && !is_aliased(own));
                let remedy = if own.spec.chosen_family().supports(crate::family::Feature::Firth) {
                    "use `--method firth`, or "
                } else {
                    ""
                };
                let names =
                    crate::output::numbers::listed(&Vec::from_iter(infinite.map(Term::full_name)));
                message!("is separated, and infinite estimates cannot be pooled ({names}); ")
                    + remedy
                    + "merge rare levels"
            }
            None => continue,
        };
        return Err(Error::Data(message!("imputation {number} ") + problem));
    }
    Ok(())
}

pub(super) fn pool(fits: &[Fit]) -> Result<Fit> {
    check_alike(fits)?;
    let (first, summaries) = (&fits[0], Vec::from_iter(fits.iter().map(|own| &own.summary)));
    let predictor = |index: usize| {
        pooled_predictor(&Vec::from_iter(fits.iter().map(|own| &own.predictors[index])))
    };
    let average = |of: &dyn Fn(&Summary) -> Option<f64>| {
        Option::<Vec<f64>>::from_iter(summaries.iter().map(|own| of(own)))
            .map(|own| mean(own.into_iter()))
    };
    let always = |of: fn(&Summary) -> f64| mean(summaries.iter().map(|own| of(own)));
    let (n, parameters) = (always(|own| own.n), first.summary.n_parameters.unwrap_or(0) as f64);
    let parameters = average(&|own| own.edf).unwrap_or(parameters);
    let complete_df = average(&|own| own.design_df).unwrap_or((n - parameters).max(1.0));
    let term = |index: usize| {
        pooled_term(
            &Vec::from_iter(summaries.iter().map(|own| &own.terms[index])),
            &first.summary,
            complete_df,
        )
    };
    let terms = Vec::from_iter((0..first.summary.terms.len()).map(term));

    // Each kind of warning comes from the first fit that has it. Those about Wald's test are of one fit's own table.
    let mut warnings = Vec::<Notice>::new();
    for (number, own) in (1..).zip(&summaries) {
        let placed = |own: &Notice| match own.code {
            Code::Separation => own.code.says(
                message!("In imputation {number}, counting its imputed values: ")
                    + own.message.clone(),
            ),
            _ => own.clone(),
        };
        let is_new = |new: &&Notice| {
            new.code != Code::Wald && warnings.iter().all(|old| old.code != new.code)
        };
        warnings.extend(Vec::from_iter(own.warnings.iter().filter(is_new).map(placed)));
    }
    warnings.extend(more_imputations(&terms, fits.len()));
    let qic = average(&|own| own.qic);
    let correlation = |pair: usize| average(&|own| *own.working_correlation.as_ref()?.get(pair)?);
    let smooth = |(index, term): (usize, &SmoothTerm)| {
        let of = |field: fn(&SmoothTerm) -> f64| {
            average(&|own| Some(field(&own.smooths.as_ref()?[index]))).unwrap_or(f64::NAN)
        };
        SmoothTerm {
            edf: of(|own| own.edf),
            reference_df: of(|own| own.reference_df),
            ..term.clone()
        }
    };
    let random = pooled_effects(fits)?.map(Box::new);
    let summary = Summary {
        pooling: Some(Pooling {
            imputations: fits.len(),
            complete_df,
            least_df: terms.iter().filter_map(|own| own.df).fold(complete_df, f64::min),
            cycles: None,
            predictors: Vec::new(),
            imputed: Vec::new(),
        }),
        terms,
        n,
        events: average(&|own| own.events),
        log_likelihood: always(|own| own.log_likelihood),
        null_log_likelihood: always(|own| own.null_log_likelihood),
        deviance: always(|own| own.deviance),
        null_deviance: always(|own| own.null_deviance),
        separation: summaries.iter().map(|own| own.separation).max().flatten(),
        sample_prevalence: average(&|own| own.sample_prevalence),
        pearson_dispersion: average(&|own| own.pearson_dispersion),
        edf: average(&|own| own.edf),
        smooths: first
            .summary
            .smooths
            .as_ref()
            .map(|own| own.iter().enumerate().map(smooth).collect()),
        qic,
        correlation: qic.and(first.summary.correlation),
        working_correlation: qic
            .and(first.summary.working_correlation.as_ref())
            .map(|own| (0..own.len()).map(correlation).collect()),
        random: random.as_deref().map(|own| pooled_components(&summaries, own)),
        warnings: warnings.into_iter().collect(),
        // These belong to one fit, and have no pooled form.
        aic: None,
        bic: None,
        pseudo_r2: None,
        pearson_chi2: None,
        penalized_log_likelihood: None,
        n_separated_rows: None,
        separated_rows: None,
        variance_tests: None,
        ..first.summary.clone()
    };
    Ok(Fit {
        predictors: (0..first.predictors.len()).map(predictor).collect(),
        random,
        summary,
        ..first.clone()
    })
}
