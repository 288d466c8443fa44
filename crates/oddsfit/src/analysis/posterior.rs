//! A posterior's draws, and its leave-one-out cross-validation.

use oddsfit_core::{LeftOut, Status, leave_out};
use oddsfit_data::{Code, Table};
use oddsfit_kernels::{Runtime, dot, sum};

use crate::error::{Error, Result};
use crate::output::csv::CsvWriter;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::value_of;
use crate::prepare::Prepared;
use crate::prepare::model_data::log_arrangements;
use crate::results::posterior::{Loo, LooModel, Sampled};
use crate::results::summary::{Term, blank_terms};

/// Above this Pareto k, importance sampling needs more draws than can be had (Vehtari et al., 2024).
const MOST_PARETO_K: f64 = 0.7;

/// A posterior's draws of the coefficients.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Draws {
    /// The numbers of chains, of draws in each, and of coefficients.
    pub shape: [usize; 3],
    /// The values, of which the coefficient varies fastest. Those of an aliased term are NaN.
    pub values: Vec<f64>,
    /// The coefficients, in the order of the fit's table.
    pub names: Vec<String>,
}

fn sampled(fit: &Fit) -> Result<&Sampled> {
    fit.summary.posterior.as_ref().ok_or_else(|| {
        Error::Data("this model has no posterior draws; refit with `--method bayes`".into())
    })
}

pub(crate) fn draws(fit: &Fit) -> Result<Draws> {
    let (chains, predictor, terms) = (sampled(fit)?.chains, &fit.predictors[0], &fit.summary.terms);
    let order = blank_terms(
        &fit.summary,
        &fit.encoding.coefficients(),
        predictor.equations,
        (0..predictor.estimates.len()).collect(),
    );
    let function = |(own, term): (&(usize, Term), &Term)| {
        (term.status != Status::Aliased).then(|| predictor.function(own.0, fit.encoding.intercept))
    };
    let functions = Vec::from_iter(order.iter().zip(terms).map(function));
    let values = predictor.draws.iter().flat_map(|draw| {
        functions.iter().map(move |own| own.as_ref().map_or(f64::NAN, |own| value_of(own, draw)))
    });
    Ok(Draws {
        shape: [chains, predictor.draws.len() / chains, functions.len()],
        values: values.collect(),
        names: terms.iter().map(Term::full_name).collect(),
    })
}

impl Draws {
    /// A line for each draw, with its chain and its number in that, both from 1.
    pub fn to_csv(&self) -> String {
        let mut writer = CsvWriter::new();
        writer.line(
            [".chain", ".iteration"].into_iter().chain(self.names.iter().map(String::as_str)),
        );
        for (index, draw) in self.values.chunks(self.shape[2]).enumerate() {
            [index / self.shape[1], index % self.shape[1]]
                .iter()
                .for_each(|own| writer.text(&(own + 1).to_string()));
            draw.iter().for_each(|&own| writer.number(own));
            writer.end_line();
        }
        String::from_utf8_lossy(&writer.finish()).into_owned()
    }
}

/// The fitted rows of a table, each with its frequency and how well it is predicted without itself.
struct Pointwise {
    rows: Vec<usize>,
    frequencies: Vec<f64>,
    found: Vec<LeftOut>,
}

impl Pointwise {
    fn new(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Self> {
        sampled(fit)?;
        let table = &*table.conformed(&fit.schema, runtime)?;
        let Prepared { model_data, frame, .. } =
            Prepared::restricted(&fit.spec, table, runtime, Some((&fit.encoding, &|_| true)))?;
        let (observed, summary) = (&model_data.observed, &fit.summary);
        let same = |own: f64, other: f64| (own - other).abs() <= 1e-9 * own;
        let events = summary
            .events
            .zip(summary.events.map(|_| model_data.dataset(&observed.outcome).class_totals(1)[0]));
        if observed.classes != summary.classes
            || !same(summary.n, model_data.observations())
            || events.is_some_and(|(own, other)| !same(own, other))
        {
            return Err(Error::Data("these are not the rows that the model was fitted to; give those, or use `evaluate` for new rows".into()));
        }
        let of_row = |row: usize, outputs: Vec<Vec<f64>>| {
            let trials = observed.trials.as_ref().map_or(1.0, |own| own[row]);
            let mut shares = Vec::from_iter(
                (0..outputs.len()).map(|own| observed.outcome.share(row, own, outputs.len())),
            );
            shares.extend((outputs.len() == 1).then_some(1.0 - shares[0]));
            let mut logs = vec![log_arrangements(&shares, trials); outputs[0].len()];
            for (output, share) in shares.iter().enumerate().filter(|own| *own.1 > 0.0) {
                let probability = |draw: usize| {
                    outputs.get(output).map_or_else(|| 1.0 - outputs[0][draw], |own| own[draw])
                };
                logs.iter_mut().enumerate().for_each(|(draw, log)| {
                    *log += trials * share * probability(draw).max(f64::MIN_POSITIVE).ln()
                });
            }
            leave_out(&logs)
        };
        Ok(Self {
            rows: (0..frame.count()).map(|position| frame.row(position)).collect(),
            frequencies: (0..frame.count()).map(|row| model_data.frequency_of(row)).collect(),
            found: fit.by_row_of_draws(&frame, runtime, of_row)?,
        })
    }

    /// The sum over the rows of some value, and its standard error.
    fn total(&self, of_row: impl Fn(usize) -> f64) -> (f64, f64) {
        let (values, count) =
            (Vec::from_iter((0..self.rows.len()).map(of_row)), sum(&self.frequencies));
        let total = dot(&values, &self.frequencies);
        let squares = Vec::from_iter(values.iter().map(|own| (own - total / count).powi(2)));
        (total, (dot(&squares, &self.frequencies) * count / (count - 1.0)).sqrt())
    }
}

pub(crate) fn loo(fits: &[&Fit], table: &Table, runtime: &Runtime) -> Result<Loo> {
    let all =
        fits.iter().map(|fit| Pointwise::new(fit, table, runtime)).collect::<Result<Vec<_>>>()?;
    let subject = |fit: &Fit| (fit.summary.outcome.clone(), fit.summary.classes.len());
    if all.iter().any(|own| own.rows != all[0].rows)
        || fits.iter().any(|own| subject(own) != subject(fits[0]))
    {
        return Err(Error::Data("the models differ in their outcome or their rows; drop the rows that any lacks, and refit them all".into()));
    }
    let elpd = |own: &Pointwise| own.total(|row| own.found[row].held_out);
    let best = all.iter().max_by(|a, b| elpd(a).0.total_cmp(&elpd(b).0)).expect("there is a model");
    let model = |(fit, own): (&&Fit, &Pointwise)| {
        let ((elpd, std_error), shapes) = (elpd(own), || own.found.iter().map(|own| own.pareto_k));
        let (difference, difference_std_error) =
            own.total(|row| own.found[row].held_out - best.found[row].held_out);
        LooModel {
            formula: fit.summary.formula.clone(),
            elpd,
            std_error,
            p_loo: own.total(|row| own.found[row].fitted).0 - elpd,
            difference,
            difference_std_error,
            pareto_k: shapes().fold(f64::MIN, f64::max).min(f64::MAX),
            n_unreliable: shapes().filter(|&own| own > MOST_PARETO_K).count(),
        }
    };
    let models = Vec::from_iter(fits.iter().zip(&all).map(model));
    let warning = |own: &LooModel| {
        Code::Approximation.says(message!(
            "Under `{}`, {} of the rows weigh so much that leaving one out cannot be simulated (Pareto k above {MOST_PARETO_K}), so its score is too high. Check it with `--validate cv`.",
            own.formula,
            own.n_unreliable
        ))
    };
    Ok(Loo {
        warnings: models.iter().filter(|own| own.n_unreliable > 0).map(warning).collect(),
        models,
    })
}
