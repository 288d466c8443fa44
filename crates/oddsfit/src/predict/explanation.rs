//! Why a row has its prediction: each term's part of the linear predictor, against the average.
//!
//! A term's part is Σⱼ βⱼ (xⱼ − x̄ⱼ) over its columns, where x̄ is the mean of the fitted rows. In an
//! additive model, that is its Shapley value.

use std::collections::HashMap;

use oddsfit_core::Status;
use oddsfit_data::{Column, Labels, LevelOrder, ModelFrame, Table};
use oddsfit_kernels::{Runtime, add_scaled, weight_from};

use super::fit::Fit;
use super::predictions::Predictions;
use crate::error::{Error, Result, refuse};
use crate::family::OutcomeKind;
use crate::results::summary::Term;

/// The reasons that a row gets, unless another number is asked for.
pub(crate) const DEFAULT_REASONS: usize = 3;
/// The most that it can get, as on a scorecard.
const MOST_REASONS: usize = 100;

/// Adding and then subtracting this rounds a part to about 1e-9, in every engine alike. Reasons are
/// ranked by the result, so that the last bits decide neither a tie nor whether a part is above 0.
pub(crate) const ROUNDING_SHIFT: f64 = (1 << 22) as f64;

pub(crate) fn check_reasons(reasons: usize) -> Result<()> {
    refuse(reasons > MOST_REASONS, "`--reasons` must be at most 100")
}

/// A term that separation leaves without an estimate.
pub(crate) fn unbounded_term(fit: &Fit) -> Option<&Term> {
    fit.summary.terms.iter().find(|term| term.estimate.is_none() && term.status != Status::Aliased)
}

/// The names of a fit's terms, and then one for its offsets if it has any, and for each grouping.
fn part_names(fit: &Fit) -> Vec<String> {
    let (encoding, random) = (&fit.encoding, fit.random.iter().flat_map(|own| own.part_names()));
    let offsets = Vec::from_iter(encoding.offsets.iter().map(|offset| offset.label()));
    let offset = (!offsets.is_empty()).then(|| format!("offset({})", offsets.join(" + ")));
    encoding.terms.iter().map(|term| encoding.term_name(term)).chain(offset).chain(random).collect()
}

/// The name of a column, with its class if the model has an equation for each.
pub(crate) fn for_class(stem: &str, class: Option<&str>) -> String {
    class.map_or(stem.into(), |class| format!("{stem}_{class}"))
}

/// One equation of an explanation.
pub(crate) struct Equation<'a> {
    /// Its class, if there are several.
    pub class: Option<&'a str>,
    /// The mean of each term's part over the fitted rows, in centred columns.
    pub averages: Vec<f64>,
    /// Their mean linear predictor.
    pub base: f64,
}

impl Equation<'_> {
    /// The names of its columns: the linear predictor, the base value, and each of the `terms`' parts.
    pub fn column_names(&self, terms: &[String]) -> impl Iterator<Item = String> {
        let part = |term: &String| match self.class {
            Some(class) => format!("part_{class}/{term}"),
            None => format!("part_{term}"),
        };
        let totals = ["linear_predictor", "base_value"].map(|stem| for_class(stem, self.class));
        totals.into_iter().chain(terms.iter().map(part))
    }
}

/// What rows are compared with. Prediction and exports share it.
pub(crate) struct Reference<'a> {
    /// The terms that the model uses, and then any offset.
    pub terms: Vec<String>,
    pub equations: Vec<Equation<'a>>,
}

impl<'a> Reference<'a> {
    /// A conditional model compares a row with its own stratum instead, so its averages are zero.
    pub fn of(fit: &'a Fit) -> Result<Self> {
        let (summary, terms) = (&fit.summary, part_names(fit.prediction_form()));
        if let Some(term) = unbounded_term(fit) {
            return Err(Error::Data(message!(
                "`{}` has no finite estimate, so the fitted rows have no average to compare a row with; use `--method firth`, or a penalty",
                term.name
            )));
        }
        let averages = match &fit.averages {
            _ if summary.family.is_stratified() => None,
            Some(averages) => Some(averages),
            None => return Err(Error::Data("this model keeps no averages of its fitted rows, which an explanation compares a row with, as it was saved by an earlier oddsfit; fit it again".into())),
        };
        let places = HashMap::<String, usize>::from_iter(part_names(fit).into_iter().zip(0..));
        let has_classes =
            matches!(summary.family.outcome(), OutcomeKind::Class | OutcomeKind::Labels);
        let each = fit
            .predictors
            .iter()
            .flat_map(|own| (0..own.equations).map(move |equation| (own, equation)));
        let mut equations = Vec::new();
        for (index, ((predictor, equation), class)) in
            each.zip(summary.equation_order()).enumerate()
        {
            let average = |term: &String| {
                let Some(own) = averages else { return 0.0 };
                let offset = (!fit.encoding.offsets.is_empty()).then_some(own.offset);
                let groupings =
                    fit.random.iter().flat_map(|own| &own.groupings).map(|own| own.mean);
                own.terms[index]
                    .iter()
                    .copied()
                    .chain(offset)
                    .chain(groupings)
                    .nth(places[term])
                    .unwrap_or(0.0)
            };
            let averages = Vec::from_iter(terms.iter().map(average));
            let estimates = predictor.for_prediction();
            // Cut points absorb the centring where there is no intercept, and the printed ones are
            // those of uncentred columns.
            let constant = match fit.encoding.intercept {
                true => estimates[equation],
                false if predictor.cuts() > 0 => {
                    let slopes = estimates[equation..].iter().step_by(predictor.equations);
                    predictor.centres.iter().zip(slopes).map(|(centre, slope)| centre * slope).sum()
                }
                false => 0.0,
            };
            equations.push(Equation {
                class: match summary.nominal {
                    Some(_) => summary
                        .terms
                        .iter()
                        .nth_back(predictor.cuts() - 1 - equation)
                        .map(|cut| cut.name.as_str()),
                    None => has_classes.then(|| summary.classes[class].as_str()),
                },
                base: constant + averages.iter().sum::<f64>(),
                averages,
            });
        }
        Ok(Self { terms, equations })
    }
}

/// The parts of the rows of a table. A row without a prediction has NaN.
pub(crate) struct Explanation<'a> {
    fit: &'a Fit,
    pub reference: Reference<'a>,
    pub predictions: Predictions,
    /// For each equation, each row's base value.
    bases: Vec<Vec<f64>>,
    /// For each equation, a column for each term.
    parts: Vec<Vec<Vec<f64>>>,
}

impl<'a> Explanation<'a> {
    /// Explains a `table` that has been read by the fit's schema.
    pub fn of(
        fit: &'a Fit,
        reference: Reference<'a>,
        table: &Table,
        runtime: &Runtime,
    ) -> Result<Self> {
        let form = fit.prediction_form_for(table);
        let mut predictions = form.predict_with_parts(table, runtime)?;
        let blank_or = |value: f64| {
            let chances = predictions.probabilities[0].iter();
            Vec::from_iter(chances.map(|chance| if chance.is_nan() { f64::NAN } else { value }))
        };
        let (names, mut bases, mut parts) = (part_names(&form), Vec::new(), Vec::new());
        for (equation, found) in
            reference.equations.iter().zip(std::mem::take(&mut predictions.parts))
        {
            // The table may lack the column of a term whose coefficients are all zero.
            let mut found = HashMap::<&String, Vec<f64>>::from_iter(names.iter().zip(found));
            let against_average = |(term, average): (&String, &f64)| {
                let mut part = found.remove(term).unwrap_or_else(|| blank_or(0.0));
                part.iter_mut().for_each(|value| *value -= average);
                part
            };
            parts.push(
                reference.terms.iter().zip(&equation.averages).map(against_average).collect(),
            );
            bases.push(blank_or(equation.base));
        }
        let mut explanation = Self { fit, reference, predictions, bases, parts };
        if fit.summary.family.is_stratified() {
            explanation.centre_within_strata(table)?;
        }
        Ok(explanation)
    }

    /// The rows that have a prediction.
    pub fn predicted_rows(&self) -> Vec<usize> {
        (0..self.predictions.rows()).filter(|&row| !self.bases[0][row].is_nan()).collect()
    }

    /// Moves each stratum's mean from the parts to the base, since only differences within it count.
    fn centre_within_strata(&mut self, table: &Table) -> Result<()> {
        let rows = self.predicted_rows();
        let (strata, count) =
            ModelFrame::of_rows(table, rows.clone()).groups(self.fit.spec.strata_names())?;
        let members = || rows.iter().zip(&strata).map(|(&row, &stratum)| (row, stratum as usize));
        let mut sizes = vec![0.0; count];
        members().for_each(|(_, stratum)| sizes[stratum] += 1.0);
        for part in &mut self.parts[0] {
            let mut totals = vec![0.0; count];
            members().for_each(|(row, stratum)| totals[stratum] += part[row]);
            for (row, stratum) in members() {
                part[row] -= totals[stratum] / sizes[stratum];
                self.bases[0][row] += totals[stratum] / sizes[stratum];
            }
        }
        Ok(())
    }

    /// What a `term` does for every class alike, which moves no probability. Only classes that share
    /// one distribution have that.
    fn common_part(&self, term: usize) -> Option<Vec<f64>> {
        let summary = &self.fit.summary;
        summary.family.has_softmax().then(|| {
            let mut mean = vec![0.0; self.predictions.rows()];
            let share = (summary.classes.len() as f64).recip();
            self.parts.iter().for_each(|parts| add_scaled(&mut mean, share, &parts[term]));
            mean
        })
    }

    /// The mean size of a `term`'s part over all classes, in the rows that have a prediction.
    /// `weights` has one for each row of the table.
    pub fn importance(&self, term: usize, weights: &[f64]) -> f64 {
        let size = |part: &[f64]| {
            let sizes =
                Vec::from_iter(part.iter().zip(weights).map(|(own, weight)| weight * own.abs()));
            weight_from(part, &sizes, f64::NEG_INFINITY)
                / weight_from(part, weights, f64::NEG_INFINITY)
        };
        let parts = self.parts.iter().map(|parts| &parts[term]);
        let Some(common) = self.common_part(term) else {
            return parts.map(|part| size(part)).sum::<f64>() / self.parts.len() as f64;
        };
        let apart = |part: &Vec<f64>| Vec::from_iter(part.iter().zip(&common).map(|(a, b)| a - b));
        let classes = self.fit.summary.classes.len();
        let of_baseline = (classes - self.parts.len()) as f64 * size(&common);
        (of_baseline + parts.map(|part| size(&apart(part))).sum::<f64>()) / classes as f64
    }

    /// `count` columns of the terms that most raise each row's `equation`. That of a baseline class
    /// is past the last.
    fn reasons(&self, count: usize, equation: impl Fn(usize) -> usize) -> Vec<Column<'static>> {
        let (terms, rows) = (&self.reference.terms, self.predictions.rows());
        let equations = Vec::from_iter((0..rows).map(equation));
        // Each row's greatest parts so far, with their terms, in falling order.
        let mut ranked = vec![(0.0, Labels::MISSING); rows * count];
        for term in 0..terms.len() {
            let common = self.common_part(term);
            for (row, ranked) in ranked.chunks_exact_mut(count.max(1)).enumerate() {
                let own = self.parts.get(equations[row]).map_or(0.0, |parts| parts[term][row]);
                let size = own - common.as_ref().map_or(0.0, |common| common[row]);
                let size = (size + ROUNDING_SHIFT) - ROUNDING_SHIFT;
                if let Some(rank) = ranked.iter().position(|other| size > other.0) {
                    ranked[rank..].rotate_right(1);
                    ranked[rank] = (size, term as u32);
                }
            }
        }
        let column = |rank: usize| {
            let codes = Vec::from_iter((0..rows).map(|row| ranked[row * count + rank].1));
            Column::Labels(Labels::new(codes, terms.clone(), LevelOrder::Arbitrary))
        };
        (0..if terms.is_empty() { 0 } else { count }).map(column).collect()
    }

    /// The predictions, with the parts and so many `reasons` among their details.
    pub fn into_predictions(self, reasons: usize) -> Predictions {
        let named = |class: Option<&str>, columns: Vec<Column<'static>>| {
            let name = |rank: usize| for_class(&format!("reason_{rank}"), class);
            Vec::from_iter((1..).map(name).zip(columns))
        };
        let reasons = if self.fit.summary.family.outcome() == OutcomeKind::Class {
            let order = self.fit.summary.equation_order();
            let mut equations = vec![0; order.len()];
            order.iter().enumerate().for_each(|(equation, &class)| equations[class] = equation);
            named(None, self.reasons(reasons, |row| equations[self.predictions.likeliest(row)]))
        } else {
            let each = self.reference.equations.iter().enumerate();
            each.flat_map(|(index, own)| named(own.class, self.reasons(reasons, |_| index)))
                .collect()
        };
        let Self { reference, mut predictions, bases, parts, .. } = self;
        for ((equation, base), parts) in reference.equations.iter().zip(bases).zip(parts) {
            let mut total = base.clone();
            parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
            let columns =
                [total, base].into_iter().chain(parts).map(|values| Column::Numbers(values.into()));
            predictions.details.extend(equation.column_names(&reference.terms).zip(columns));
        }
        predictions.details.extend(reasons);
        predictions
    }
}

impl Fit {
    /// The predictions for `table`, with why each row has its own among their
    /// [`details`](Predictions::details).
    ///
    /// `base_value` is the mean linear predictor of the fitted rows, and each `part_<term>` is what
    /// that term adds to it. They sum to `linear_predictor`, which under the logit link is the log
    /// odds. `reason_1` to `reason_3` name the terms that raise it most.
    ///
    /// ```
    /// # use oddsfit::{Column, Spec, Table};
    /// let table = Table::new().numbers("y", vec![0.0, 1.0, 0.0, 1.0]).numbers("x", vec![1.0, 2.0, 3.0, 4.0]);
    /// let fit = Spec::new("y ~ x").fit(&table)?;
    /// let explained = fit.explain(&table)?;
    /// let Some(Column::Numbers(parts)) = explained.detail("part_x") else { unreachable!() };
    /// assert!((parts[3] - 1.5 * fit.term("x").unwrap().estimate.unwrap()).abs() < 1e-12);
    /// assert_eq!(explained.detail("reason_1").unwrap().text(3), "x");
    /// # Ok::<(), oddsfit::Error>(())
    /// ```
    pub fn explain(&self, table: &Table) -> Result<Predictions> {
        self.explain_with(table, DEFAULT_REASONS, &Runtime::default())
    }

    /// As [`Self::explain`], with so many `reasons`, on a chosen runtime.
    pub fn explain_with(
        &self,
        table: &Table,
        reasons: usize,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        check_reasons(reasons)?;
        let table = &*table.conformed(&self.schema, runtime)?;
        Ok(Explanation::of(self, Reference::of(self)?, table, runtime)?.into_predictions(reasons))
    }
}
