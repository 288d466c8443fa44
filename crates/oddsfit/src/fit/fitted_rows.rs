//! What a fit keeps of its rows: exact averages for explanations and, from a sample, a baseline for
//! drift and the size of each term.

use oddsfit_data::{ModelFrame, Table};
use oddsfit_kernels::{Coded, Column, Runtime, dot, sum};

use crate::drift::baseline::{of_sample, unless_unreadable, weight_to_prevalence};
use crate::drift::fits::quantities_with;
use crate::drift::sample::{Sample, sample_size};
use crate::error::Result;
use crate::output::json::finite;
use crate::predict::Model;
use crate::predict::explanation::{Explanation, Reference, unbounded_term};
use crate::predict::fit::Fit;
use crate::prepare::{LEAST_PARALLEL_ROWS, Prepared};
use crate::results::explanation::{Averages, TermSize};

/// The weighted sum of each column of a coded group.
fn coded_sums(group: &Coded, weights: Option<&[f64]>) -> Vec<f64> {
    let (mut sums, values) = (vec![0.0; group.width], group.values.as_deref());
    let at = |values: Option<&[f64]>, row: usize| values.map_or(1.0, |values| values[row]);
    for (row, &code) in group.codes.iter().enumerate() {
        sums[code as usize] += at(weights, row) * at(values, row);
    }
    sums
}

/// The weighted mean of each coefficient's column, less its centre. Most are known already, and
/// only the others' columns are read.
fn column_means(fit: &Fit, prepared: &Prepared, runtime: &Runtime) -> Result<Vec<f64>> {
    let (data, coefficients) = (&prepared.model_data, &prepared.model_data.columns.coefficients);
    let (design, weights, outcome) =
        (&data.design, data.weights.as_deref(), &data.observed.outcome);
    if data.remote.is_some() || design.is_sparse() {
        let family = fit.spec.likelihood_family(fit.summary.classes.len());
        let means = data.likelihood(outcome, &*family, runtime).means()?;
        return Ok(coefficients.iter().map(|own| means[own.column]).collect());
    }
    let mut means = vec![None; design.width()];
    // The encoding knows nothing of a row's number of trials, or of rows that absorbing left out.
    if data.observed.trials.is_none() && fit.spec.absorb.is_none() {
        let known = fit.encoding.known_means(&prepared.frame, weights.is_some());
        coefficients.iter().zip(known).for_each(|(own, mean)| means[own.column] = mean);
    }
    means[0] = Some(1.0);
    let mut is_wanted = vec![false; design.width()];
    coefficients.iter().for_each(|own| is_wanted[own.column] = means[own.column].is_none());
    let runtime =
        if design.rows() < LEAST_PARALLEL_ROWS { runtime.serial() } else { runtime.clone() }
            .unreported();
    let dense = Vec::from_iter((1..design.head()).filter(|&column| is_wanted[column]));
    let dense_sums = runtime.map(design.columns(&dense), |column| match column {
        Column::Dense(values, _) => {
            weights.map_or_else(|| sum(&values), |weights| dot(&values, weights))
        }
        Column::Sparse(..) => unreachable!("the leading columns are dense"),
    })?;
    let groups = design.coded().iter().scan(design.head(), |next, group| {
        Some((std::mem::replace(next, *next + group.width), group))
    });
    let groups = Vec::from_iter(
        groups.filter(|(first, group)| is_wanted[*first..][..group.width].contains(&true)),
    );
    let group_sums =
        runtime.map(groups, |(first, group)| (first..).zip(coded_sums(group, weights)))?;
    let total = data.dataset(outcome).total_weight();
    for (column, sum) in dense.into_iter().zip(dense_sums).chain(group_sums.into_iter().flatten()) {
        means[column] = Some(sum / total);
    }
    let centred = coefficients.iter().zip(data.centres());
    Ok(centred.map(|(own, centre)| means[own.column].unwrap_or(f64::NAN) - centre).collect())
}

/// The averages, if they are finite. A conditional model needs none.
fn averages(fit: &Fit, prepared: &Prepared, runtime: &Runtime) -> Result<Option<Averages>> {
    if fit.summary.family.is_stratified() || unbounded_term(fit).is_some() {
        return Ok(None);
    }
    let (means, spans) = (column_means(fit, prepared, runtime)?, fit.encoding.spans());
    let mut terms = Vec::new();
    for predictor in &fit.predictors {
        for equation in 0..predictor.equations {
            let addend = |index: usize| {
                means[index] * predictor.for_prediction()[index * predictor.equations + equation]
            };
            terms.push(spans.iter().map(|span| finite(span.clone().map(addend).sum())).collect());
        }
    }
    let data = prepared.model_data.dataset(&prepared.model_data.observed.outcome);
    let offset = if fit.encoding.offsets.is_empty() {
        0.0
    } else {
        data.total_offset() / data.total_weight()
    };
    let terms: Option<_> = terms.into_iter().collect();
    Ok(terms.zip(finite(offset)).map(|(terms, offset)| Averages { terms, offset }))
}

fn term_sizes(fit: &Fit, explanation: &Explanation, sample: &Sample) -> Result<Vec<TermSize>> {
    let rows = explanation.predicted_rows();
    let weights = Vec::from_iter(rows.iter().map(|&row| sample.weights.each[row]));
    let frame = ModelFrame::of_rows(&sample.table, rows.clone());
    let deviations = fit.prediction_form().encoding.deviations(&frame, &weights)?;
    let size = |(index, term): (usize, &String)| {
        Some(TermSize {
            term: term.clone(),
            importance: finite(explanation.importance(index, &sample.weights.each))?,
            deviation: deviations.get(index).copied().flatten(),
        })
    };
    Ok(explanation.reference.terms.iter().enumerate().filter_map(size).collect())
}

/// The same `fit`, with what it keeps of the `prepared` rows. `draw` samples so many rows of the
/// named columns.
pub(crate) fn with_fitted_rows(
    mut fit: Fit,
    prepared: &Prepared,
    draw: impl FnOnce(&[String], usize) -> Result<Sample>,
    runtime: &Runtime,
) -> Result<Fit> {
    fit.averages = averages(&fit, prepared, runtime)?;
    let (mut needs, target, design) = (fit.needs(), fit.target(), &prepared.model_data.design);
    let sparse_values = if design.is_sparse() { design.scattered_per_row() as usize } else { 0 };
    let parts = fit.prediction_form().encoding.terms.len()
        * fit.predictors[0].equations
        * fit.predictors.len();
    let size =
        sample_size(needs.named.len().max(parts).max(fit.predictors[0].cuts()) + sparse_values);
    needs.add(target.needs()?);
    let whole: Option<&Table> =
        prepared.model_data.remote.is_none().then(|| prepared.frame.table());
    let found = draw(&needs.named, size).and_then(|mut sample| {
        let serial = &runtime.serial().unreported();
        let (sizes, predictions) = match Reference::of(&fit) {
            Ok(reference) => {
                let explanation = Explanation::of(&fit, reference, &sample.table, serial)?;
                (term_sizes(&fit, &explanation, &sample)?, explanation.predictions)
            }
            Err(_) => (Vec::new(), fit.predict_conformed(&sample.table, serial)?),
        };
        let quantities = quantities_with(&fit, &sample.table, predictions)?;
        weight_to_prevalence(&mut sample, &target)?;
        Ok((sizes, of_sample(quantities, &sample, &target, whole, runtime)?))
    });
    if let Some((sizes, baseline)) = unless_unreadable(found)? {
        (fit.term_sizes, fit.baseline) = (sizes, Some(baseline.into()));
    }
    Ok(fit)
}
