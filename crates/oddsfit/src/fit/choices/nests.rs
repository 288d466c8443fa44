//! The nested logit.

use faer::Mat;
use oddsfit_core::{Choices, Error as FitError, Status, UnitFit};
use oddsfit_data::{Code, Error as TableError, Expr, ModelFrame};

use super::PLAIN_TEST;
use crate::error::{Error, Result};
use crate::fit::findings::Findings;
use crate::fit::unit_fits::tabulate;
use crate::fit::unpenalized::estimates::UnpenalizedFit;
use crate::output::numbers::{listed, number};
use crate::predict::linear_predictor::ParameterMap;
use crate::prepare::Prepared;
use crate::prepare::strata::{cell_error, first_uneven};
use crate::results::inference::Test;
use crate::results::summary::Summary;
use crate::spec::Spec;
use crate::spec::values::Covariance;

/// Each has a parameter, and the Hessian is dense.
const MOST_NESTS: usize = 200;

/// Refuses an alternative that is in two nests, which is most likely a slip.
fn check_alternatives(spec: &Spec, frame: &ModelFrame, column: &str, nests: &[u32]) -> Result<()> {
    let Some(name) = &spec.alternative else { return Ok(()) };
    let Some([first, row]) = first_uneven(&frame.groups(std::slice::from_ref(name))?.0, nests)
    else {
        return Ok(());
    };
    let problem = format!(
        "unlike {} of the same `{name}`; give each alternative one nest",
        frame.place(first)
    );
    Err(cell_error(frame, row, column, problem))
}

pub(super) fn fit_nests(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    column: &str,
    mut plain: UnpenalizedFit,
    choices: Choices,
) -> Result<Findings> {
    let (model_data, labels) =
        (&prepared.model_data, prepared.frame.labels(&Expr::Name(column.into()))?);
    let (codes, levels) = (labels.codes(), labels.levels());
    check_alternatives(spec, &prepared.frame, column, codes)?;
    // A dissimilarity bears on nothing unless its nest holds two alternatives of one set.
    let (mut is_shared, mut last_set, mut has_rivals) =
        (vec![false; levels.len()], vec![usize::MAX; levels.len()], false);
    for &[first, end] in model_data.strata.iter().flat_map(|own| own.array_windows()) {
        for &nest in &codes[first..end] {
            is_shared[nest as usize] |=
                std::mem::replace(&mut last_set[nest as usize], first) == first;
            has_rivals |= nest != codes[first];
        }
    }
    let mut given = vec![None; levels.len()];
    for (name, &value) in spec.dissimilarity.iter().flatten() {
        let Some(level) = levels.iter().position(|own| own == name) else {
            return Err(Error::Data(message!(
                "`--dissimilarity` names `{name}`, but the nests are {}",
                listed(levels)
            )));
        };
        given[level] = Some(value);
    }
    let (free, others): (Vec<usize>, Vec<usize>) =
        labels.occurring().into_iter().partition(|&own| is_shared[own] && given[own].is_none());
    let (lone, fixed) = (
        Vec::from_iter(others.iter().copied().filter(|&own| given[own].is_none())),
        others.iter().map(|&own| given[own].unwrap_or(1.0)).collect(),
    );
    let problem = match () {
        () if lone.len() == others.len() && free.is_empty() => Some(
            "puts no two alternatives of a set in one nest, which is the plain logit; give alike alternatives one label",
        ),
        () if !has_rivals => Some(
            "puts all alternatives of each set in one nest, so its dissimilarity is only a scale; give unlike alternatives different labels",
        ),
        () if free.len() > MOST_NESTS => {
            Some("has over 200 nests with several alternatives; merge some")
        }
        () => None,
    };
    problem.map_or(Ok(()), |problem| Err(TableError::column(column, problem)))?;
    let mut places = vec![0; levels.len()];
    free.iter().chain(&others).zip(0..).for_each(|(&level, place)| places[level] = place);
    let [names, lone] =
        [&free, &lone].map(|own| Vec::from_iter(own.iter().map(|&level| levels[level].clone())));
    let fitted = UnitFit::nested_logit(choices, codes.iter().map(|&own| places[own as usize]).collect(), free.len(), fixed).map_err(|error| match error {
        FitError::NoMaximum => Error::Data(message!(
            "with these nests the likelihood has no maximum, as a dissimilarity of {} runs to 0 or without bound, or no term tells it apart; merge nests, or add a term that varies within them",
            listed(&names)
        )),
        other => other.into(),
    })?;

    let (coefficients, gain) =
        (&model_data.columns.coefficients, plain.estimate.loss() - fitted.loss);
    plain.parameter_map =
        ParameterMap::new(coefficients, model_data.design.width(), 1, names.len());
    plain.statuses.extend(names.iter().map(|_| Status::Finite));
    let summary = Summary { nests: Some(names.clone()), ..base_summary.clone() };
    let (mut findings, covariance) = tabulate(spec, model_data, &summary, plain, &fitted)?;
    let (first, values) = (
        model_data.design.width(),
        findings.predictors[0].estimates[coefficients.len()..].to_vec(),
    );
    findings.inference.plain_logit_test =
        covariance.filter(|_| spec.dissimilarity.is_none()).and_then(|all| {
            if spec.chosen_covariance() == Covariance::Model {
                return Some(Test::new(PLAIN_TEST.into(), (2.0 * gain.max(0.0), names.len())));
            }
            let own: Mat<f64> = all.get(first.., first..).to_owned();
            summary
                .wald()
                .joint(
                    PLAIN_TEST,
                    &Vec::from_iter(values.iter().map(|own| own - 1.0)),
                    &own,
                    names.len(),
                )
                .ok()
        });
    for (name, &value) in names.iter().zip(&values).filter(|own| !(0.0..=1.0).contains(own.1)) {
        let meaning = match value > 1.0 {
            true => {
                "Above 1, its alternatives take more from other nests than from one another, which choosers who maximize utility do only over some values of the terms"
            }
            false => {
                "Below 0, making one of its alternatives better makes it less likely within the nest"
            }
        };
        findings.warnings.push(Code::Dissimilarity.says(format!("The dissimilarity of `{name}` is {}, outside (0, 1]. {meaning}. If its interval leaves out that range, group the alternatives in another way.", number(value, 3))));
    }
    findings.notes.push("A dissimilarity of 1 is the plain logit, and one near 0 makes a nest's alternatives close substitutes. Utilities within a nest are divided by it.".into());
    findings
        .notes
        .extend((!lone.is_empty()).then(|| {
            format!("A nest of one alternative has no dissimilarity: {}.", listed(&lone))
        }));
    findings.notes.extend(
        spec.dissimilarity
            .iter()
            .flatten()
            .map(|(name, value)| format!("The dissimilarity of `{name}` is fixed at {value}.")),
    );
    findings.inference.nests = Some(names);
    Ok(findings)
}
