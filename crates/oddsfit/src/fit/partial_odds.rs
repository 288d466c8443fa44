//! Ordinal models in which some terms have a slope for each cut point.

use oddsfit_core::{Error as FitError, Status, UnitFit};
use oddsfit_data::{Code, ModelFrame, Notice};
use oddsfit_kernels::Runtime;

use super::findings::Findings;
use super::unit_fits::{refuse_separated, tabulate};
use super::unpenalized::GatherEvidence;
use super::unpenalized::estimates::UnpenalizedFit;
use crate::error::{Error, Result, refuse};
use crate::output::numbers::listed;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::ParameterMap;
use crate::prepare::model_data::{ModelColumns, ModelData};
use crate::results::summary::Summary;
use crate::spec::Spec;

/// The covariance has a row for each coefficient at each cut point, and at this size takes 200 MB.
const MOST_SLOPES: usize = 5_000;

/// The names of the coefficients that `nominal` means, in the model's order.
pub(super) fn nominal_coefficients(
    spec: &Spec,
    columns: &ModelColumns,
) -> Result<Option<Vec<String>>> {
    let Some(terms) = &spec.nominal else { return Ok(None) };
    let each = terms.names().iter().map(|name| columns.named(name, "`--nominal`"));
    let mut chosen = each.collect::<Result<Vec<_>>>()?.concat();
    chosen.sort_unstable();
    chosen.dedup();
    Ok(Some(chosen.into_iter().map(|index| columns.coefficients[index].name.clone()).collect()))
}

pub(super) fn fit_partial_odds(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    gather_evidence: &GatherEvidence,
    runtime: &Runtime,
) -> Result<Findings> {
    let (coefficients, cuts) = (&model_data.columns.coefficients, base_summary.classes.len() - 1);
    if cuts < 2 {
        return Err(Error::Data(
            "`--nominal` needs three levels, as two have only one cut point; drop it".into(),
        ));
    }
    let family = spec.likelihood_family(cuts + 1);
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &*family, runtime);
    let mut plain = UnpenalizedFit::maximum(model_data, &likelihood, &spec.settings())?;
    let rest = "So there is no estimate with `--nominal` either. Merge or leave out those terms.";
    refuse_separated(model_data, base_summary, &plain, gather_evidence, rest)?;

    let names = base_summary.nominal.as_deref().unwrap_or_default();
    let columns = Vec::from_iter(
        coefficients.iter().filter(|own| names.contains(&own.name)).map(|own| own.column),
    );
    refuse(
        coefficients.len() * cuts > MOST_SLOPES,
        "with `--nominal`, the coefficients times the cut points may be at most 5,000; merge levels, or use fewer terms",
    )?;
    let fitted = UnitFit::partial_odds(&plain.estimate, spec.chosen_link(), &columns).map_err(|error| match error {
        FitError::NoMaximum => Error::Data(message!(
            "with `--nominal`, a slope of {} has no finite estimate, as happens when a level of `{}` never occurs beside one of its values; merge sparse levels, or keep that term proportional",
            listed(names),
            base_summary.outcome
        )),
        other => other.into(),
    })?;
    plain.parameter_map = ParameterMap::new(coefficients, model_data.design.width(), cuts, cuts);
    plain.predictor.equations = cuts;
    let slopes =
        plain.statuses[..coefficients.len()].iter().flat_map(|&own| std::iter::repeat_n(own, cuts));
    plain.statuses = slopes.chain(std::iter::repeat_n(Status::Finite, cuts)).collect();
    let (mut findings, _) = tabulate(spec, model_data, base_summary, plain, &fitted)?;
    findings.notes.push(
        "A slope at a cut point such as a|b is for the odds of a level above it against one below."
            .into(),
    );
    Ok(findings)
}

/// Warns if the cumulative probabilities cross in any of the rows of `frame`.
pub(super) fn crossing(fit: &Fit, frame: &ModelFrame, runtime: &Runtime) -> Result<Option<Notice>> {
    let rows = fit.predict_frame_with_log_odds(frame, runtime)?.blanks.crossed;
    Ok((rows > 0).then(|| {
        Code::NotEstimable.says(message!(
            "In {rows} fitted rows, the curves of the terms in `--nominal` cross, so the model gives a level a negative probability, and those rows get no prediction. Merge sparse levels, or use `--family multinomial`."
        ))
    }))
}
