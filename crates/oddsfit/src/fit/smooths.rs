//! Fits with penalized curves, and the tests of those.

use faer::Mat;
use oddsfit_core::{Error as FitError, Estimate, Likelihood, Smoothing, smooth_test};
use oddsfit_data::Code;

use super::unpenalized::estimates::UnpenalizedFit;
use crate::error::Result;
use crate::predict::fit::Fit;
use crate::prepare::model_data::{ModelColumns, ModelData};
use crate::results::smooths::SmoothTerm;
use crate::spec::Spec;

/// A curve that uses more than this share of its degrees of freedom may need more knots. A rule of thumb.
const NEARLY_ALL: f64 = 0.9;

/// The fit with its smooths' penalties chosen or, if the columns without a penalty separate the
/// outcomes, the limit of their own fit.
pub(super) fn fit_smooths<'a>(
    spec: &Spec,
    model_data: &ModelData,
    likelihood: &Likelihood<'a>,
) -> Result<UnpenalizedFit<'a>> {
    let ModelColumns { coefficients, smooths, .. } = &model_data.columns;
    let in_design =
        |own: &[usize]| Vec::from_iter(own.iter().map(|&index| coefficients[index].column));
    let smooths = Vec::from_iter(smooths.iter().map(|own| in_design(&own.coefficients)));
    let with_columns = |keeps: &dyn Fn(&usize) -> bool| {
        let kept = Vec::from_iter(likelihood.columns().iter().copied().filter(keeps));
        likelihood.with_data(likelihood.data, likelihood.family, &kept)
    };
    let solved = |(estimate, smoothing): (Estimate<'a>, Smoothing)| UnpenalizedFit {
        smoothing: Some(smoothing),
        ..UnpenalizedFit::of(model_data, estimate)
    };
    match Smoothing::fit(likelihood, &smooths, &spec.settings()) {
        Ok(found) if found.1.is_plainly_sound => return Ok(solved(found)),
        Ok(_) | Err(FitError::NotConverged { .. } | FitError::Overflow) => {}
        Err(error) => return Err(error.into()),
    }
    let is_penalized = |column: &usize| smooths.iter().any(|own| own[1..].contains(column));
    let plain = UnpenalizedFit::maximum(
        model_data,
        &with_columns(&|own| !is_penalized(own)),
        &spec.settings(),
    )?;
    if plain.separation.is_some() {
        return Ok(plain);
    }
    let full_rank = with_columns(&|own| {
        is_penalized(own) || plain.estimate.likelihood().columns().contains(own)
    });
    Ok(solved(Smoothing::fit(&full_rank, &smooths, &spec.settings())?))
}

/// The smooths, as yet without tests.
pub(super) fn smooth_terms(columns: &ModelColumns, smoothing: Smoothing) -> Vec<SmoothTerm> {
    let each = columns.smooths.iter().zip(smoothing.sizes);
    each.map(|(smooth, size)| SmoothTerm {
        name: smooth.name.clone(),
        edf: size.edf,
        most_df: smooth.coefficients.len(),
        reference_df: size.reference_df,
        statistic: None,
        p_value: None,
        information: Some(size.information),
    })
    .collect()
}

/// Tests each smooth by the covariance that the `fit` has by now, and warns of any with too few knots.
pub(super) fn test_smooths(fit: &mut Fit, columns: &ModelColumns) {
    let (predictor, df) = (&fit.predictors[0], fit.summary.wald().reference.df);
    let (Some(terms), Some(covariance)) = (&mut fit.summary.smooths, &predictor.covariance) else {
        return;
    };
    for (term, smooth) in terms.iter_mut().zip(&columns.smooths) {
        let own = &smooth.coefficients;
        let values = Vec::from_iter(own.iter().map(|&index| predictor.estimates[index]));
        let covariance = Mat::from_fn(own.len(), own.len(), |i, j| covariance.get(own[i], own[j]));
        let found = term.information.as_ref().and_then(|information| {
            smooth_test(&values, &covariance, information, term.reference_df, df)
        });
        (term.statistic, term.p_value) = found.map(<(f64, f64)>::from).unzip();
    }
    let is_cramped =
        |own: &&SmoothTerm| own.most_df > 3 && own.edf > NEARLY_ALL * own.most_df as f64;
    let cramped = Vec::from_iter(terms.iter().filter(is_cramped).map(|own| own.name.clone()));
    let warnings = &mut fit.summary.warnings;
    warnings.retain(|own| own.code != Code::FewKnots);
    warnings.extend((!cramped.is_empty()).then(|| {
        Code::FewKnots.says(format!(
            "Nearly all the freedom that its knots allow is used by {}, so the true curve may bend more. Give it more, as in s(x, k=20).",
            crate::output::numbers::listed(&cramped)
        ))
    }));
}
