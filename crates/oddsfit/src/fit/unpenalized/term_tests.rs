//! Tests of whole terms: likelihood ratios, and Brant's test of proportional odds.

use oddsfit_core::Estimate;

use super::estimates::UnpenalizedFit;
use crate::error::{Error, Result};
use crate::prepare::model_data::{ModelColumns, ModelData, TermOutline};
use crate::results::inference::Test;
use crate::spec::Spec;
use crate::spec::values::Method;

/// Type II likelihood-ratio tests: each term against the model without it, with the terms that
/// contain it left out of both.
///
/// `without` gives twice the objective without some terms, and the number of parameters that are left.
pub(crate) fn type_two_tests(
    columns: &ModelColumns,
    without: impl Fn(&[usize]) -> Result<(f64, usize)>,
) -> Result<Vec<Test>> {
    let test = |(term, outline): (usize, &TermOutline)| {
        let (larger, smaller) =
            (without(&outline.within)?, without(&[&outline.within[..], &[term]].concat())?);
        Ok(Test::new(
            outline.name.clone(),
            ((smaller.0 - larger.0).max(0.0), larger.1.saturating_sub(smaller.1)),
        ))
    };
    columns.terms.iter().enumerate().map(test).collect()
}

/// The design's columns but for those of some `terms`.
pub(crate) fn columns_without(columns: &ModelColumns, terms: &[usize]) -> Vec<usize> {
    let kept = columns
        .coefficients
        .iter()
        .filter(|own| own.term.is_none_or(|term| !terms.contains(&term)));
    kept.map(|own| own.column).collect()
}

pub(crate) fn likelihood_ratio_tests(
    spec: &Spec,
    model_data: &ModelData,
    solved: &UnpenalizedFit,
) -> Result<Vec<Test>> {
    let (columns, likelihood) = (&model_data.columns, solved.estimate.likelihood());
    let is_in = |index: usize, terms: &[usize]| {
        columns.coefficients[index].term.is_some_and(|term| terms.contains(&term))
    };
    let without = |terms: &[usize]| -> Result<(f64, usize)> {
        if terms.is_empty() {
            return Ok((2.0 * solved.estimate.value(), likelihood.free_parameters()));
        }
        if solved.method == Method::Firth {
            // Both models keep the full model's penalty, or the two would not be comparable.
            let held = solved
                .estimated()
                .into_iter()
                .filter(|index| is_in(index / solved.predictor.equations, terms));
            let functions: Vec<Vec<f64>> = held.map(|index| solved.function(index)).collect();
            let left = likelihood.free_parameters() - functions.len();
            return Ok((
                2.0 * solved.estimate.value()
                    + oddsfit_core::likelihood_ratios(&solved.estimate, &[functions])?[0],
                left,
            ));
        }
        let kept = columns_without(columns, terms);
        let mut smaller = likelihood.with_data(likelihood.data, likelihood.family, &kept);
        smaller.runtime = likelihood.runtime.stage("testing");
        let smaller = Estimate::maximum_likelihood(&smaller, &spec.settings())?.0.converged()?;
        Ok((2.0 * smaller.value(), smaller.likelihood().free_parameters()))
    };
    type_two_tests(columns, without)
}

/// Brant's test of all terms together, and then of each.
pub(crate) fn proportional_odds(
    spec: &Spec,
    model_data: &ModelData,
    solved: &UnpenalizedFit,
) -> Result<Vec<Test>> {
    let (columns, likelihood) = (&model_data.columns, solved.estimate.likelihood());
    if likelihood.family.cuts() < 2 || columns.terms.is_empty() {
        return Err(Error::Data(
            "a test of proportional odds needs three levels and a term".into(),
        ));
    }
    let of_term = |term: usize| {
        columns
            .coefficients
            .iter()
            .filter(|coefficient| coefficient.term == Some(term))
            .map(|coefficient| coefficient.column)
            .collect()
    };
    let sets: Vec<Vec<usize>> =
        std::iter::once(columns.all()).chain((0..columns.terms.len()).map(of_term)).collect();
    let separated = || {
        Error::Data("the test of proportional odds fits a binary model at each cut point, and one of those is separated; merge sparse levels, or compare with `--family multinomial`".into())
    };
    let names = std::iter::once("(all)".to_owned())
        .chain(columns.terms.iter().map(|term| term.name.clone()));
    Ok(names
        .zip(
            oddsfit_core::brant_test(likelihood, spec.chosen_link(), &sets)?
                .ok_or_else(separated)?,
        )
        .map(|(name, result)| Test::new(name, result))
        .collect())
}
