//! From a specification and a table to the rows, weights and design of a fit.

use oddsfit_core::Outcome;
use oddsfit_data::{Encoding, Error as TableError, Expr, Formula, Frame, Response, Table};
use oddsfit_kernels::Runtime;

use crate::error::{Error, Result};
use crate::options::Family;
use crate::problem::{Columns, Problem};
use crate::response::{Observed, non_negative, trials};
use crate::spec::Spec;
use crate::strata::Strata;
use crate::summary::Dropped;

/// A problem, with the table that it came from.
pub(crate) struct Prepared<'a> {
    pub problem: Problem<'a>,
    pub encoding: Encoding,
    /// The rows of the problem, in its order.
    pub frame: Frame<'a>,
    pub strata: Option<Strata>,
    pub n_dropped: usize,
    pub dropped: Vec<Dropped>,
    pub warnings: Vec<String>,
}

/// Each row's frequency or sampling weight, if there is a column of them.
pub(crate) fn given_weights(spec: &Spec, frame: &Frame) -> Result<Option<Vec<f64>>> {
    spec.weights
        .as_ref()
        .or(spec.sampling_weights.as_ref())
        .map(|name| non_negative(frame, &Expr::Name(name.clone()), "weight"))
        .transpose()
}

/// The product of two sets of weights, either of which may be all ones.
pub(crate) fn product(first: Option<Vec<f64>>, second: Option<&[f64]>) -> Option<Vec<f64>> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.iter().zip(second).map(|(a, b)| a * b).collect()),
        (first, second) => first.or(second.map(<[f64]>::to_vec)),
    }
}

impl<'a> Prepared<'a> {
    pub fn new(spec: &Spec, table: &'a Table<'a>, runtime: &Runtime) -> Result<Self> {
        Self::restricted(spec, table, runtime, None)
    }

    /// With a `restriction`, an existing encoding is applied to the rows that a test keeps.
    pub fn restricted(
        spec: &Spec,
        table: &'a Table<'a>,
        runtime: &Runtime,
        restriction: Option<(&Encoding, &dyn Fn(usize) -> bool)>,
    ) -> Result<Self> {
        let family = spec.chosen_family();
        let mut formula = Formula::expand(&spec.formula, table, &spec.reserved())?;
        formula.offsets.extend(spec.offset.clone().map(Expr::Name));
        if family == Family::Multinomial && !formula.offsets.is_empty() {
            return Err(Error::Usage("an offset has no meaning in a multinomial model, where each class has its own score; leave it out".into()));
        }
        // Cut points and strata stand in for the intercept, so factors are coded as if it were there.
        let implied = matches!(family, Family::Ordinal | Family::Conditional);
        formula.intercept |= implied;

        let mut used = formula.columns();
        for name in spec.reserved().iter().chain(&spec.alternative) {
            let name = &table.names()[table.position(name)?];
            used.extend((!used.contains(name)).then(|| name.clone()));
        }
        table.survey(&used, runtime)?;
        let (mut frame, gaps) = Frame::complete(table, &used)?;
        let n_dropped = table.rows() - frame.count();
        if frame.count() == 0 {
            return Err(no_rows(table, &used, &gaps));
        }
        if let Some((_, keep)) = restriction {
            frame = frame.select((0..frame.count()).filter(|&place| keep(frame.row(place))));
        }
        let mut uncounted = None;
        if let Some(weights) = product(
            given_weights(spec, &frame)?,
            trials(spec, &formula.response, &frame)?.as_deref(),
        )
        .filter(|weights| weights.contains(&0.0))
        {
            let with = |counted: bool| {
                frame.select((0..weights.len()).filter(|&place| (weights[place] > 0.0) == counted))
            };
            (uncounted, frame) = (Some(with(false)), with(true));
            if frame.count() == 0 {
                return Err(Error::Data(
                    "every row has a weight or a total count of zero, so there is nothing to fit"
                        .into(),
                ));
            }
        }
        let mut observed = Observed::new(spec, &formula.response, &frame)?;
        let dropped = dropped_rows(&formula.response, &observed, table, &used, &gaps)?;
        let whole = frame.clone();
        let mut strata = None;
        if family == Family::Conditional {
            let (arranged, order) = Strata::arrange(spec, &frame, &observed.outcome)?;
            observed.outcome = Outcome::Flags(
                order.iter().map(|&place| observed.outcome.share(place, 0, 1) as u8).collect(),
            );
            (frame, strata) = (frame.select(order), Some(arranged));
        }

        let mut given = given_weights(spec, &frame)?;
        if let (Some(weights), true) = (&mut given, spec.sampling_weights.is_some()) {
            let mean = oddsfit_kernels::sum(weights) / weights.len() as f64;
            weights.iter_mut().for_each(|weight| *weight /= mean);
        }
        let mut encoding = match (restriction, &strata) {
            (Some((encoding, _)), _) => encoding.clone(),
            (None, Some(_)) => Encoding::learn(
                &formula,
                &whole,
                given_weights(spec, &whole)?.as_deref(),
                uncounted.as_ref(),
                runtime,
            )?,
            (None, None) => {
                Encoding::learn(&formula, &frame, given.as_deref(), uncounted.as_ref(), runtime)?
            }
        };
        encoding.intercept &= !implied;
        let columns = Columns::of(&encoding);
        if columns.coefficients.is_empty() && family != Family::Ordinal {
            return Err(Error::Usage("the formula leaves nothing to estimate; add a term".into()));
        }
        let mut design = encoding.design(&frame, runtime)?;
        let weights = product(given.clone(), observed.trials.as_deref());
        if encoding.intercept || implied {
            oddsfit_core::centre(&mut design, None);
        }
        let differenced =
            strata.as_ref().map(|strata| strata.differenced(&design, runtime)).transpose()?;
        let undifferenced = differenced
            .map(|differenced| std::mem::replace(&mut design, differenced))
            .filter(|_| spec.is_shrunk());
        let mut warnings = std::mem::take(&mut observed.warnings);
        warnings.extend(table.notes_on(&used));
        warnings.extend(row_number_warning(&encoding, &frame));
        let problem = Problem {
            design,
            undifferenced,
            columns,
            observed,
            weights: weights.map(Into::into),
            repeats: given.filter(|_| spec.weights.is_some()).map(Into::into),
            offset: encoding.offset(&frame)?.map(Into::into),
            strata: strata.as_ref().map(|strata| strata.starts.clone()),
            clusters: spec.cluster.as_ref().map(|name| frame.groups(name)).transpose()?,
        };
        Ok(Self { problem, encoding, frame, strata, n_dropped, dropped, warnings })
    }
}

fn no_rows(table: &Table, used: &[String], gaps: &[Vec<usize>]) -> Error {
    match used.iter().zip(gaps).max_by_key(|(_, rows)| rows.len()).filter(|_| table.rows() > 0) {
        Some((name, rows)) => TableError::column(name, format!("is missing in {} of {} rows, and no row is complete; leave it out of the formula, or fill it in", rows.len(), table.rows())).into(),
        None => Error::Data("the table has no rows, so there is nothing to fit".into()),
    }
}

/// Names a term that numbers the rows, as an identifier that `.` swept up does.
fn row_number_warning(encoding: &Encoding, frame: &Frame) -> Option<String> {
    let is_identifier = |name: &str| {
        let last = name.rsplit(['_', '.', ' ']).next().unwrap_or(name);
        ["id", "index", "row", "rownames"].iter().any(|word| word.eq_ignore_ascii_case(last))
            || name.ends_with("Id")
            || name.ends_with("ID")
    };
    let mut suspects = encoding
        .variables
        .iter()
        .filter(|variable| variable.levels().is_none() && is_identifier(&variable.name));
    let name = &suspects
        .find(|variable| {
            frame
                .groups(&variable.name)
                .is_ok_and(|(_, distinct)| distinct == frame.count() && distinct >= 10)
        })?
        .name;
    Some(format!(
        "`{name}` looks like an identifier, and is fitted as a number. To leave it out, write \". - {}\".",
        oddsfit_data::quoted_name(name)
    ))
}

/// For each column with gaps, how many rows lack it and, for a yes-or-no outcome, whether theirs differ.
fn dropped_rows(
    response: &Response,
    observed: &Observed,
    table: &Table,
    used: &[String],
    gaps: &[Vec<usize>],
) -> Result<Vec<Dropped>> {
    let mut events: Vec<Option<bool>> = Vec::new();
    if let (Response::Single(expr), Outcome::Flags(_), true) =
        (response, &observed.outcome, gaps.iter().any(|rows| !rows.is_empty()))
    {
        let mut names = Vec::new();
        expr.collect_names(&mut names);
        let known = Frame::complete(table, &names)?.0;
        if let Ok(labels) = known.labels(expr) {
            events.resize(table.rows(), None);
            let is_event: Vec<bool> =
                labels.levels().iter().map(|level| *level == observed.classes[1]).collect();
            labels.codes().iter().enumerate().for_each(|(place, &code)| {
                events[known.row(place)] = Some(is_event[code as usize])
            });
        }
    }
    let tally = |rows: &mut dyn Iterator<Item = &Option<bool>>| {
        rows.flatten()
            .fold((0.0, 0.0), |(events, all), &event| (events + f64::from(event), all + 1.0))
    };
    let (all_events, all) = tally(&mut events.iter());
    let describe = |(column, rows): (&String, &Vec<usize>)| {
        let (own_events, own) = tally(&mut rows.iter().filter_map(|&row| events.get(row)));
        let event_shares =
            (own > 0.0).then(|| [own_events / own, (all_events - own_events) / (all - own)]);
        // Pearson's test at the 1% level, where its expected counts are large enough to trust.
        let (share, rarer) = (all_events / all, (all_events / all).min(1.0 - all_events / all));
        let variance = share * (1.0 - share) * (1.0 / own + 1.0 / (all - own));
        let outcomes_differ = event_shares.is_some_and(|[with_gap, others]| {
            own * rarer >= 1.0 && (with_gap - others).powi(2) > 6.63 * variance
        });
        Dropped { column: column.clone(), rows: rows.len(), event_shares, outcomes_differ }
    };
    Ok(used.iter().zip(gaps).filter(|(_, rows)| !rows.is_empty()).map(describe).collect())
}
