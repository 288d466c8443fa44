//! An ordinary binary fit in which one factor has so many levels that it pays to eliminate them.
//!
//! The result is that of the general route. Whatever is unusual, such as an aliased term or a
//! separation, is left to that route to diagnose.

use oddsfit_core::{AbsorbedFit, Binary, Grouping, Likelihood};
use oddsfit_kernels::Runtime;

use super::findings::{Findings, InferenceFindings};
use crate::error::Result;
use crate::family::Family;
use crate::predict::covariance::CovarianceMatrix;
use crate::predict::linear_predictor::{LinearPredictor, ParameterMap};
use crate::prepare::model_data::ModelData;
use crate::results::summary::{Separation, Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::{Ci, Covariance, Method};

/// With fewer levels, the general route takes milliseconds for them.
const LEAST_LEVELS: usize = 500;
/// A rough figure: for each row, the other columns cost as much here as this many times their
/// square does in the cube of the levels there.
const COLUMN_PAIR_COST: f64 = 20.0;

/// The factor to eliminate, and the design's column of its reference level.
fn chosen_factor(spec: &Spec, model_data: &ModelData) -> Option<(Grouping, usize)> {
    let (design, coefficients) = (&model_data.design, &model_data.columns.coefficients);
    let is_plain = spec.chosen_family() == Family::Binary
        && matches!(spec.chosen_method(), Method::Auto | Method::Mle)
        && spec.chosen_covariance() == Covariance::Model
        && (spec.ci != Some(Ci::Profile) && spec.lr_tests != Some(true) && spec.solver.is_none())
        && model_data.columns.smooths.is_empty()
        && (model_data.remote.is_none() && !design.is_sparse() && coefficients[0].term.is_none());
    let groups = design
        .coded()
        .iter()
        .scan(design.head(), |next, own| Some((std::mem::replace(next, *next + own.width), own)));
    let (first, factor) =
        groups.filter(|own| own.1.values.is_none()).max_by_key(|own| own.1.width)?;
    let others = (coefficients.len() + 1 - factor.width) as f64;
    if !is_plain
        || factor.width < LEAST_LEVELS
        || (factor.width as f64).powi(3) < COLUMN_PAIR_COST * design.rows() as f64 * others * others
    {
        return None;
    }
    let mut outcomes = vec![[false; 2]; factor.width];
    for (row, &code) in factor.codes.iter().enumerate() {
        let (own, share) =
            (&mut outcomes[code as usize], model_data.observed.outcome.share(row, 0, 1));
        *own = [own[0] | (share < 1.0), own[1] | (share > 0.0)];
    }
    let grouping = || Grouping {
        codes: factor.codes.to_vec(),
        levels: factor.width,
        columns: Vec::new(),
        blocks: Vec::new(),
    };
    outcomes.iter().all(|&own| own == [true; 2]).then(|| (grouping(), first))
}

pub(super) fn fit_large_factor(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    runtime: &Runtime,
) -> Result<Option<Findings>> {
    let Some((factor, first)) = chosen_factor(spec, model_data) else { return Ok(None) };
    let (family, data) =
        (Binary::new(spec.chosen_link()), model_data.dataset(&model_data.observed.outcome));
    let (levels, coefficients, factors) =
        (first..first + factor.levels, &model_data.columns.coefficients, [factor]);
    let others = Vec::from_iter(
        coefficients[1..].iter().map(|own| own.column).filter(|column| !levels.contains(column)),
    );
    let likelihood = |columns: &[usize]| Likelihood::new(data, &family, columns, runtime.clone());
    let fitted = match AbsorbedFit::new(&likelihood(&others), spec.chosen_link(), &factors) {
        Ok(fitted) if fitted.columns == others && fitted.separated_rows == 0 => fitted,
        Err(oddsfit_core::Error::Interrupted) => return Err(crate::error::Error::Interrupted),
        _ => return Ok(None),
    };
    // The intercept is the reference level's effect, and the other levels are measured from it.
    let map = ParameterMap::new(coefficients, data.design.width(), 1, 0);
    let contrasted = |slopes: &[f64], effects: &[f64]| {
        let of_levels = levels.clone().zip(effects).map(|(column, own)| (column, own - effects[0]));
        let mut all = vec![0.0; data.design.width()];
        others
            .iter()
            .copied()
            .zip(slopes.iter().copied())
            .chain(of_levels)
            .chain([(0, effects[0])])
            .for_each(|(column, own)| all[column] = own);
        map.gather(&all)
    };
    let (mut variances, directions) = fitted.factored_covariance(data.design)?;
    let mut of_reference = vec![0.0; levels.len()];
    of_reference[0] = std::mem::take(&mut variances[0]).sqrt();
    let vectors = directions
        .iter()
        .map(|(slopes, effects)| contrasted(slopes, effects))
        .chain([contrasted(&[], &of_reference)]);
    let covariance = CovarianceMatrix::LowRank {
        diagonal: contrasted(&[], &variances),
        vectors: vectors.collect(),
    };
    let estimates = contrasted(&fitted.estimates, &fitted.level_effects(&data, &factors)?[0]);
    let predictor = LinearPredictor {
        covariance: Some(covariance),
        ..LinearPredictor::new(1, model_data.centres(), estimates)
    };

    let (wald, blanks) = (
        base_summary.wald(),
        blank_terms(base_summary, coefficients, 1, (0..coefficients.len()).collect()),
    );
    let terms = blanks
        .into_iter()
        .map(|(index, term)| predictor.inferred(term, index, true, wald))
        .collect();
    let inference = InferenceFindings {
        parameters: Some(coefficients.len()),
        separation: Some(Separation::None),
        separated_rows: Some((0, None)),
        ci: Some(Ci::Wald),
        pearson_chi2: Some(fitted.pearson_chi_square()),
        ..InferenceFindings::default()
    };
    let (loss, null_loss) = (fitted.loss, oddsfit_core::null_loss(&likelihood(&[0]))?);
    Ok(Some(Findings {
        predictors: vec![predictor],
        terms,
        loss,
        null_loss,
        convergence: fitted.convergence,
        inference,
        ..Findings::default()
    }))
}
