//! Odds ratios, from the estimates and their intervals.

use std::collections::{HashMap, HashSet};

use oddsfit_data::Coefficient;
use oddsfit_kernels::Runtime;

use crate::error::{Error, Result};
use crate::prepare::model_data::ModelData;
use crate::results::summary::{Summary, Term};
use crate::spec::Spec;
use crate::spec::values::Unit;

/// Adds each slope's odds ratio, per unit or per the change that `per` gives.
pub(crate) fn with_odds_ratios(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    mut terms: Vec<Term>,
    runtime: &Runtime,
) -> Result<Vec<Term>> {
    let (coefficients, mut units, mut spreads) =
        (&model_data.columns.coefficients, HashMap::new(), Vec::new());
    for (name, &unit) in spec.per.iter().flatten() {
        for index in model_data.columns.named(name, "`--per`")? {
            if unit == Unit::Deviation && spreads.is_empty() {
                spreads = model_data
                    .likelihood(
                        &model_data.observed.outcome,
                        &*spec.likelihood_family(base_summary.classes.len()),
                        runtime,
                    )
                    .spreads()?;
            }
            let size = match unit {
                Unit::Deviation if model_data.strata.is_some() => return Err(Error::Usage("a conditional model has no one standard deviation of a term; give `--per` a number".into())),
                Unit::Deviation => spreads[coefficients[index].column].deviation * (base_summary.n / (base_summary.n - 1.0).max(f64::MIN_POSITIVE)).sqrt(),
                Unit::Value(size) if size.is_normal() => size,
                Unit::Value(_) => return Err(Error::Usage(message!("`--per` needs `sd` or a number other than 0 for `{name}`"))),
            };
            units.insert(&coefficients[index].name, size);
        }
    }
    let in_curve = |coefficient: &&Coefficient| {
        coefficient.term.is_some_and(|term| model_data.columns.terms[term].is_basis)
    };
    let basis_names = HashSet::<&String>::from_iter(
        coefficients.iter().filter(in_curve).map(|coefficient| &coefficient.name),
    );
    terms.iter_mut().for_each(|term| term.basis = basis_names.contains(&term.name));
    if base_summary.family.has_odds_ratios(base_summary.link, spec.is_penalized())
        && spec.nests.is_none()
    {
        let slopes = terms.len() - base_summary.family.cut_points(base_summary.classes.len());
        let intercept = coefficients.first().filter(|coefficient| coefficient.term.is_none());
        for term in terms[..slopes].iter_mut().filter(|term| {
            !term.basis && intercept.is_none_or(|intercept| intercept.name != term.name)
        }) {
            term.unit = units.get(&term.name).copied();
            let ratio = |coefficient: f64| (coefficient * term.unit.unwrap_or(1.0)).exp();
            (term.odds_ratio, term.odds_ratio_ci) = (
                term.estimate.map(ratio).and_then(crate::output::json::finite),
                term.ci.map(|interval| interval.map(ratio)),
            );
        }
    }
    Ok(terms)
}
