//! Choice models in which alternatives need not be independent: the nested and the mixed logit.

mod nests;
mod tastes;

use oddsfit_core::{Choices, Outcome};
use oddsfit_data::Error as TableError;
use oddsfit_kernels::Runtime;

use super::findings::Findings;
use super::unit_fits::refuse_separated;
use super::unpenalized::GatherEvidence;
use super::unpenalized::estimates::UnpenalizedFit;
use crate::error::Result;
use crate::prepare::Prepared;
use crate::results::summary::Summary;
use crate::spec::Spec;

/// The name of the test that the plain conditional logit would do.
const PLAIN_TEST: &str = "against the plain logit";

/// Refuses a set with several choices. The chosen rows of each set come first.
fn check_choices(spec: &Spec, prepared: &Prepared, outcome: &Outcome) -> Result<()> {
    let mut seconds = prepared
        .model_data
        .strata
        .iter()
        .flat_map(|starts| &starts[..starts.len() - 1])
        .map(|first| first + 1);
    let Some(row) = seconds.find(|&row| outcome.share(row, 0, 1) > 0.0) else { return Ok(()) };
    let problem = message!(
        "has two chosen rows in one set, {} and {}, but a nested or a mixed logit needs one choice in each; name all the columns that make up a choice set, as in `--strata person,task`",
        prepared.frame.place(row - 1),
        prepared.frame.place(row)
    );
    Err(TableError::column(spec.strata_names().join(","), problem).into())
}

pub(super) fn fit_choices(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    gather_evidence: &GatherEvidence,
    runtime: &Runtime,
) -> Result<Findings> {
    let (model_data, family) = (&prepared.model_data, spec.likelihood_family(2));
    check_choices(spec, prepared, &model_data.observed.outcome)?;
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &*family, runtime);
    let plain = UnpenalizedFit::maximum(model_data, &likelihood, &spec.settings())?;
    let rest =
        "So a nested or a mixed logit has no estimate either. Merge or leave out those terms.";
    refuse_separated(model_data, base_summary, &plain, gather_evidence, rest)?;
    crate::error::refuse(
        plain.estimate.likelihood().columns().is_empty(),
        "no term varies within the choice sets; add one that does",
    )?;
    let choices = Choices::new(&plain.estimate)?;
    match &spec.nests {
        Some(column) => nests::fit_nests(spec, prepared, base_summary, column, plain, choices),
        None => tastes::fit_tastes(spec, prepared, base_summary, plain, choices),
    }
}
