//! Wald's tests of whole terms, for fits that have no likelihood to test by.

use crate::predict::fit::Fit;
use crate::prepare::model_data::ModelColumns;
use crate::results::inference::Test;
use crate::results::summary::blank_terms;

/// A term with more coefficients is not tested unless by a contrast, since the time is cubic.
const MOST_TESTED: usize = 200;

/// The tests of the terms that have several coefficients and are in no interaction. One that has more
/// than the degrees of freedom can bear, or a coefficient without an error, is left out.
pub(super) fn wald_tests(fit: &Fit, columns: &ModelColumns) -> Option<Vec<Test>> {
    let [predictor] = &fit.predictors[..] else { return None };
    let all = (0..predictor.estimates.len()).collect();
    let order = blank_terms(&fit.summary, &columns.coefficients, predictor.equations, all);
    let mut members = vec![Vec::new(); columns.terms.len()];
    for ((index, _), row) in order.into_iter().zip(&fit.summary.terms) {
        let term = columns.coefficients.get(index / predictor.equations).and_then(|own| own.term);
        if let Some(term) = term.filter(|_| row.status != oddsfit_core::Status::Aliased) {
            members[term].push(row.std_error.map(|_| vec![(index, 1.0)]));
        }
    }
    let each = columns.terms.iter().zip(members);
    let tested =
        each.filter(|(term, own)| term.within.is_empty() && (2..=MOST_TESTED).contains(&own.len()));
    let tests = Vec::from_iter(tested.filter_map(|(term, functions)| {
        let functions = Option::<Vec<_>>::from_iter(functions)?;
        fit.joint_test(predictor, &term.name, &functions, functions.len()).ok()
    }));
    (!tests.is_empty()).then_some(tests)
}
