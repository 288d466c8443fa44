//! From a specification and a table to the rows, weights and design of a fit.

pub(crate) mod absorbed;
pub(crate) mod classes;
pub(crate) mod complete_cases;
pub(crate) mod copies;
pub(crate) mod counts;
pub(crate) mod dependence;
pub(crate) mod first_pass;
pub(crate) mod groups;
pub(crate) mod imputation;
pub(crate) mod model_data;
pub(crate) mod occasions;
pub(crate) mod periods;
pub(crate) mod replicates;
pub(crate) mod response;
pub(crate) mod separation_evidence;
pub(crate) mod strata;
pub(crate) mod subset;
mod survey;
pub(crate) mod weighting;

use oddsfit_core::Outcome;
use oddsfit_data::{
    ColumnSource, Encoding, Expr, Filled, Fills, Formula, ModelFrame, Notice, Schema, Table,
};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use self::absorbed::Absorption;
use self::complete_cases::{CompleteCases, QueryPurpose, product_of_weights};
use self::dependence::Dependence;
use self::first_pass::FirstPass;
use self::groups::Groups;
use self::model_data::{ModelColumns, ModelData};
use self::response::{Observed, OutcomeCoding};
use self::separation_evidence::{SeparationEvidence, SeparationQuery};
use self::strata::Strata;
use self::weighting::scaled_weights;
use crate::error::{Error, Result, refuse};
use crate::family::OutcomeKind;
use crate::results::summary::Dropped;
use crate::results::survey::Subset;
use crate::spec::Spec;

/// Work on the columns of fewer rows stays on one thread, as sharing it would gain little. A rule
/// of thumb.
pub(crate) const LEAST_PARALLEL_ROWS: usize = 20_000;

/// How rows become a design, an outcome and weights. It is learned before any row is encoded.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EncodingPlan {
    pub encoding: Encoding,
    pub coding: OutcomeCoding,
    pub mean_weight: f64,
}

impl EncodingPlan {
    pub fn learn(
        spec: &Spec,
        formula: &Formula,
        first_pass: &FirstPass,
        encoding: impl FnOnce() -> Result<Encoding>,
    ) -> Result<Self> {
        first_pass.check_rows()?;
        let (coding, mut encoding) =
            (OutcomeCoding::learn(spec, &formula.response, &first_pass.outcomes)?, encoding()?);
        encoding.intercept &= !spec.chosen_family().implies_intercept() && spec.absorb.is_none();
        Ok(Self { encoding, coding, mean_weight: first_pass.mean_weight() })
    }

    /// The plan for rows in memory, with their first pass and what was filled. It reuses any `known` encoding.
    pub fn of_cases(
        spec: &Spec,
        cases: &mut CompleteCases,
        known: Option<&Encoding>,
        runtime: &Runtime,
    ) -> Result<(Self, FirstPass, Vec<Filled>)> {
        let by_column = if cases.frame.count() < LEAST_PARALLEL_ROWS {
            runtime.serial()
        } else {
            runtime.clone()
        };
        let mut filled = Vec::new();
        if spec.fills() && known.is_none() {
            let ask =
                |source: &Expr, query| cases.answer(spec, source, &query, QueryPurpose::Median);
            let column_source = ColumnSource::<Error> { ask: &ask, in_memory: true };
            let fills = Fills::learn(
                &cases.formula,
                &cases.fill_survey(spec, runtime)?,
                &column_source,
                &by_column,
            )?;
            fills.apply(&mut cases.formula);
            filled = fills.filled;
        }
        let first_pass = FirstPass::of(spec, cases, known.is_none(), runtime)?;
        let plan = Self::learn(spec, &cases.formula, &first_pass, || {
            let purpose = QueryPurpose::Basis { mean_weight: first_pass.mean_weight() };
            let ask = |source: &Expr, query| cases.answer(spec, source, &query, purpose);
            let column_source = ColumnSource::<Error> { ask: &ask, in_memory: true };
            known.cloned().map_or_else(
                || {
                    Encoding::learn(
                        &cases.formula,
                        &first_pass.variables,
                        &column_source,
                        &by_column,
                    )
                },
                Ok,
            )
        })?;
        Ok((plan, first_pass, filled))
    }

    /// Encodes the rows of `frame`, with no column centred.
    pub fn model_data<'a>(
        &self,
        spec: &Spec,
        frame: &ModelFrame<'a>,
        observed: Observed,
        runtime: &Runtime,
    ) -> Result<ModelData<'a>> {
        let (columns, given) =
            (ModelColumns::of(&self.encoding), scaled_weights(spec, frame, self.mean_weight)?);
        refuse(
            columns.coefficients.is_empty() && spec.chosen_family().outcome() != OutcomeKind::Level,
            "the formula leaves nothing to estimate; add a term",
        )?;
        Ok(ModelData {
            weights: product_of_weights(given.clone(), observed.trials.as_deref()).map(Into::into),
            frequency_weights: given.filter(|_| spec.weights.is_some()).map(Into::into),
            offset: self.encoding.offset(frame)?.map(Into::into),
            catch_all_columns: self.encoding.catch_all_columns(),
            ..ModelData::new(self.encoding.design(frame, runtime)?, columns, observed)
        })
    }
}

/// Gathers the evidence of a separation from remote rows.
pub(crate) type RemoteEvidence<'a> =
    dyn Fn(SeparationQuery) -> Result<SeparationEvidence> + Sync + 'a;

/// Encoded rows, with the table and the encoding that they came from.
pub(crate) struct Prepared<'a> {
    pub model_data: ModelData<'a>,
    pub encoding: Encoding,
    pub schema: Schema,
    /// The table's rows, in the order of `model_data`. It is empty if the rows are remote.
    pub frame: ModelFrame<'a>,
    pub remote_evidence: Option<&'a RemoteEvidence<'a>>,
    pub strata: Option<Strata>,
    /// The groupings of any random effects or absorbed factors.
    pub groups: Groups,
    pub absorption: Absorption,
    pub n_dropped: usize,
    pub subset: Option<Subset>,
    pub dropped: Vec<Dropped>,
    pub filled: Vec<Filled>,
    pub warnings: Vec<Notice>,
}

impl<'a> Prepared<'a> {
    pub fn new(spec: &Spec, table: &'a Table<'a>, runtime: &Runtime) -> Result<Self> {
        Self::restricted(spec, table, runtime, None)
    }

    /// As [`Self::new`]. A `restriction` is an encoding to reuse, and a filter of the rows.
    pub fn restricted(
        spec: &Spec,
        table: &'a Table<'a>,
        runtime: &Runtime,
        restriction: Option<(&Encoding, &dyn Fn(usize) -> bool)>,
    ) -> Result<Self> {
        let (known, keep) = restriction.unzip();
        let mut cases = CompleteCases::new(spec, table, keep, runtime)?;
        let (mut plan, first_pass, filled) =
            EncodingPlan::of_cases(spec, &mut cases, known, runtime)?;
        if let (Some(names), encoding) = (&spec.only_terms, &mut plan.encoding) {
            let others = Vec::from_iter(
                encoding.terms.iter().map(|own| !names.contains(&encoding.term_name(own))),
            );
            *encoding = encoding.without(&others).0;
        }
        let mut absorption = Absorption::default();
        if spec.absorb.is_some() {
            let observed = plan.coding.apply(spec, &cases.formula.response, &cases.frame)?;
            let kept;
            (absorption, kept) = Absorption::of(spec, &cases.frame, &observed.outcome)?;
            cases.frame = cases.frame.select(kept);
        }
        let (mut observed, mut strata) =
            (plan.coding.apply(spec, &cases.formula.response, &cases.frame)?, None);
        if spec.chosen_family().is_stratified() {
            let (arranged, order) = Strata::arrange(spec, &cases.frame, &observed.outcome)?;
            observed.outcome = Outcome::Flags(
                order
                    .iter()
                    .map(|&position| observed.outcome.share(position, 0, 1) as u8)
                    .collect(),
            );
            (cases.frame, strata) = (cases.frame.select(order), Some(arranged));
        }
        let (groups, frame) = (Groups::learn(spec, &cases, runtime)?, cases.frame);
        let model_data = ModelData {
            dependence: Dependence::of_rows(spec, &frame)?,
            ..plan.model_data(spec, &frame, observed, runtime)?
        };
        let mut prepared = Self {
            filled,
            groups,
            absorption,
            ..Self::centred(spec, model_data, plan, &first_pass, frame)
        };
        if let Some(strata) = strata {
            let model_data = &mut prepared.model_data;
            let differenced = strata.differenced(&model_data.design, runtime)?;
            let given = std::mem::replace(&mut model_data.design, differenced);
            model_data.undifferenced = spec.is_penalized().then_some(given);
            (model_data.strata, prepared.strata) = (Some(strata.starts.clone()), Some(strata));
        }
        Ok(prepared)
    }

    /// Centres the columns of `model_data`, if it has an intercept to absorb that.
    pub fn centred(
        spec: &Spec,
        mut model_data: ModelData<'a>,
        plan: EncodingPlan,
        first_pass: &FirstPass,
        frame: ModelFrame<'a>,
    ) -> Self {
        let EncodingPlan { encoding, coding, .. } = plan;
        if encoding.intercept || spec.chosen_family().implies_intercept() {
            oddsfit_core::centre(&mut model_data.design, None);
        }
        let (dropped, warnings) = (
            first_pass.dropped(&coding.classes[1]),
            [coding.warnings, first_pass.warnings(&encoding)].concat(),
        );
        Self {
            model_data,
            encoding,
            schema: first_pass.inspection.schema.clone(),
            frame,
            remote_evidence: None,
            strata: None,
            groups: Groups::default(),
            absorption: Absorption::default(),
            n_dropped: first_pass.n_dropped(),
            subset: first_pass.subset.clone(),
            dropped,
            filled: Vec::new(),
            warnings,
        }
    }
}
