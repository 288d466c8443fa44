//! The driver: the ordinary fit, on remote rows that it knows only through replies.

use std::borrow::Cow;

use oddsfit_core::{PassAnswer, PassRequest, RemoteRows, RowTotals, Solver};
use oddsfit_data::{ColumnSource, Encoding, Expr, Fills, Formula, ModelFrame};
use oddsfit_kernels::Runtime;

use super::cells::CellKey;
use super::protocol::{DriverMessage, PartitionPlan, Reply, pack, protocol_error};
use crate::error::{Error, Result};
use crate::fit::estimate;
use crate::fit::fitted_rows::with_fitted_rows;
use crate::predict::fit::Fit;
use crate::prepare::complete_cases::QueryPurpose;
use crate::prepare::first_pass::header;
use crate::prepare::model_data::{ModelColumns, ModelData};
use crate::prepare::{EncodingPlan, Prepared};
use crate::spec::Spec;
use crate::spec::values::{Correction, Covariance, Method, Penalty};

/// The most values in the sample for the warm start. As `f64`, this round number is 16 MB to send.
const SAMPLE_VALUES: usize = 2_000_000;
/// The nanoseconds of a round trip to the workers, for the solver's cost model. An order of
/// magnitude.
const ROUND_TRIP: f64 = 1e9;
/// The sample for the warm start takes one row in this many. A rule of thumb.
const SAMPLE_DIVISOR: usize = 16;
/// Its least size, unless that would pass `SAMPLE_VALUES`. A rule of thumb.
const LEAST_SAMPLE_ROWS: usize = 2_000;

/// The machines that hold a table as [`Partition`](super::Partition)s.
///
/// ```
/// use oddsfit::{Partition, Runtime, Spec, Table, Workers, merge_replies};
///
/// struct Here(Vec<Partition>);
/// impl Workers for Here {
///     fn ask(&self, message: &[u8]) -> std::io::Result<Vec<u8>> {
///         Ok(merge_replies(self.0.iter().map(|rows| rows.reply(message, &Runtime::default()))))
///     }
/// }
/// let rows = |x: f64, y: [f64; 3]| {
///     let table = Table::new().numbers("x", vec![x; 3]).numbers("y", y.to_vec());
///     Partition::new([Ok(table)].into_iter(), None)
/// };
/// let workers = Here(vec![rows(0.0, [0.0, 0.0, 1.0])?, rows(1.0, [0.0, 1.0, 1.0])?]);
/// let fit = Spec::new("y ~ x").fit_distributed(&workers)?;
/// assert!((fit.odds_ratio("x").unwrap() - 4.0).abs() < 1e-9);
/// # Ok::<(), oddsfit::Error>(())
/// ```
pub trait Workers: Sync {
    /// Has every partition reply to `message` once, and returns the merged replies.
    fn ask(&self, message: &[u8]) -> std::io::Result<Vec<u8>>;
}

type Ask<'a> = dyn Fn(&DriverMessage) -> Result<Reply> + Sync + 'a;

struct Remote<'a> {
    ask: &'a Ask<'a>,
    partition_plan: std::sync::OnceLock<PartitionPlan>,
    row_totals: &'a RowTotals,
    /// The cells that clustered errors are summed in.
    cells: Vec<CellKey>,
    overhead: f64,
}

impl Remote<'_> {
    fn partition_plan(&self) -> Cow<'_, PartitionPlan> {
        Cow::Borrowed(self.partition_plan.get().expect("the centres are set before any pass"))
    }
}

impl RemoteRows for Remote<'_> {
    fn row_totals(&self) -> &RowTotals {
        self.row_totals
    }

    fn overhead(&self) -> f64 {
        self.overhead
    }

    fn run(&self, request: PassRequest) -> oddsfit_core::Result<PassAnswer> {
        let message = match request.is_by_cell() {
            true => DriverMessage::CellPass(self.partition_plan(), request, self.cells[..].into()),
            false => DriverMessage::Pass(self.partition_plan(), request),
        };
        let answer = (self.ask)(&message).and_then(|reply| match reply {
            Reply::Pass(answer) => Ok(answer),
            _ => Err(protocol_error()),
        });
        answer.map_err(|error| oddsfit_core::Error::RemoteRows(error.into()))
    }
}

/// The first option that needs all rows in one memory.
pub(super) fn needs_whole_table(spec: &Spec) -> Option<&'static str> {
    let (family, method) = (spec.chosen_family(), spec.chosen_method());
    let options = [
        (family.is_stratified(), "`--family conditional`"),
        (
            family.is_by_class() && !spec.is_penalized(),
            "`--family one-vs-rest` or `--family multilabel` without a penalty",
        ),
        (method == Method::Exact, "`--method exact`"),
        (method == Method::Cauchy, "`--method cauchy`"),
        (method == Method::Bayes, "`--method bayes`"),
        (spec.correction == Some(Correction::Flac), "`--correction flac`"),
        (spec.replicate_weights.is_some(), "`--replicate-weights`"),
        (spec.chosen_covariance() == Covariance::Hc3, "`--covariance hc3` without `--cluster`"),
        (spec.proportional_odds_test == Some(true), "`--proportional-odds-test`"),
        (spec.penalty == Some(Penalty::Cv), "`--penalty cv`"),
        (spec.validate.is_some(), "`--validate`"),
        (spec.rule().is_empirical(), "`--recall` or `--precision`"),
        (spec.solver == Some(Solver::Sgd), "`--solver sgd`"),
        (Formula::has_words(&spec.formula), "text()"),
        (spec.working_correlation().is_some(), "`--correlation`"),
        (spec.is_pooled(), "`--impute` or `--imputation`"),
        (spec.is_mixed(), "a random effect"),
        (spec.has_smooth(), "a smooth"),
        (spec.nominal.is_some(), "`--nominal`"),
        (spec.absorb.is_some(), "`--absorb`"),
    ];
    options.into_iter().find(|option| option.0).map(|option| option.1)
}

/// Fits a table that `workers` hold. Each partition must have the columns that [`Spec::needs`] names.
pub(crate) fn fit_distributed(spec: &Spec, workers: &dyn Workers) -> Result<Fit> {
    spec.check()?;
    if let Some(option) = needs_whole_table(spec) {
        return Err(Error::Usage(
            oddsfit_data::Message::from(option)
                + " needs all rows on one machine; drop it, or collect the rows first",
        ));
    }
    let options = serde_json::to_string(spec).expect("every key is text");
    let ask = |message: &DriverMessage| {
        Reply::unpack(
            &workers
                .ask(&pack(&(&options, message)))
                .map_err(|source| Error::io("the workers", source))?,
        )
    };
    let mut fit = fit_from_replies(spec, &ask, ROUND_TRIP, &spec.runtime())?;
    // Partitions do not know how many rows come before theirs.
    fit.summary.separated_rows = None;
    Ok(fit)
}

pub(super) fn fit_from_replies(
    spec: &Spec,
    ask: &Ask,
    overhead: f64,
    runtime: &Runtime,
) -> Result<Fit> {
    // The driver's own work is small, so it leaves the threads to the partitions.
    let runtime = &runtime.serial();
    let no_rows = || Error::Data("the table has no rows, so there is nothing to fit".into());
    let ask_column = |source: &Expr, query, purpose| match ask(&DriverMessage::ColumnQuery {
        source: source.clone(),
        query,
        purpose,
    })? {
        Reply::ColumnQuery(found) => Ok(found),
        _ => Err(protocol_error()),
    };
    let learn_fills = || {
        let Reply::FillSurvey(survey, names) = ask(&DriverMessage::FillSurvey)? else {
            return Err(no_rows());
        };
        let ask = |source: &Expr, query| ask_column(source, query, QueryPurpose::Median);
        Fills::learn(
            &spec.expand(&header(&names))?,
            &survey,
            &ColumnSource { ask: &ask, in_memory: false },
            runtime,
        )
    };
    let fills = spec.fills().then(learn_fills).transpose()?;
    let Reply::FirstPass(first_pass) =
        ask(&DriverMessage::FirstPass(fills.as_ref().map(Cow::Borrowed)))?
    else {
        return Err(no_rows());
    };
    let (header, purpose) =
        (first_pass.header(), QueryPurpose::Basis { mean_weight: first_pass.mean_weight() });
    let mut formula = spec.expand(&header)?;
    fills.iter().for_each(|fills| fills.apply(&mut formula));
    let ask_for_basis = |source: &Expr, query| ask_column(source, query, purpose);
    let column_source = ColumnSource { ask: &ask_for_basis, in_memory: false };
    let plan = EncodingPlan::learn(spec, &formula, &first_pass, || {
        Encoding::learn(&formula, &first_pass.variables, &column_source, runtime)
    })?;

    let size = (first_pass.counted / SAMPLE_DIVISOR)
        .max(LEAST_SAMPLE_ROWS)
        .min(SAMPLE_VALUES / (plan.encoding.widths().0 + plan.encoding.terms.len() + 1));
    let partition_plan = PartitionPlan {
        plan: plan.clone(),
        sample_share: (size as f64 / first_pass.counted as f64).min(1.0),
        centres: Vec::new(),
    };
    let Reply::RowSample(sample) = ask(&DriverMessage::RowSample(Cow::Borrowed(&partition_plan)))?
    else {
        return Err(protocol_error());
    };
    let learn_dependence = || match ask(&DriverMessage::CellCounts)? {
        Reply::CellCounts(counts) => counts.dependence(spec),
        _ => Err(protocol_error()),
    };
    let (dependence, cells) = spec.has_dependence().then(learn_dependence).transpose()?.unzip();
    let remote = Remote {
        ask,
        partition_plan: Default::default(),
        row_totals: &sample.row_totals,
        cells: cells.unwrap_or_default(),
        overhead,
    };
    let model_data = ModelData {
        weights: Some(sample.weights[..].into()),
        offset: sample.offset.as_deref().map(Into::into),
        remote: Some((&remote, sample.sums)),
        dependence,
        catch_all_columns: plan.encoding.catch_all_columns(),
        ..ModelData::new(
            sample.design(),
            ModelColumns::of(&plan.encoding),
            plan.coding.observed(sample.outcome.clone(), None),
        )
    };
    let gather_evidence =
        |query| match ask(&DriverMessage::SeparationEvidence(remote.partition_plan(), query))? {
            Reply::SeparationEvidence(evidence) => Ok(evidence),
            _ => Err(protocol_error()),
        };
    let prepared = Prepared::centred(
        spec,
        model_data,
        plan,
        &first_pass,
        ModelFrame::of_rows(&header, Vec::new()),
    );
    remote.partition_plan.get_or_init(|| PartitionPlan {
        centres: prepared.model_data.design.centres().to_vec(),
        ..partition_plan
    });
    let filled = fills.map(|fills| fills.filled).unwrap_or_default();
    let prepared = &Prepared { remote_evidence: Some(&gather_evidence), filled, ..prepared };
    let draw = |names: &[String], size: usize| {
        let share = size as f64 / first_pass.counted as f64;
        match ask(&DriverMessage::RawSample { names: names.into(), share })? {
            Reply::RawSample(sample) => sample.into_sample(&prepared.schema, runtime),
            _ => Err(protocol_error()),
        }
    };
    let mut fit = with_fitted_rows(estimate(spec, prepared, runtime)?, prepared, draw, runtime)?;
    spec.rule().stated().into_iter().for_each(|stated| fit.set_threshold(stated));
    Ok(fit)
}
