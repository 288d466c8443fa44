//! Wald's tests of whole terms, which need only the estimates and their covariance.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use oddsfit_core::Status;

use crate::predict::fit::Fit;
use crate::predict::linear_predictor::{LinearFunction, LinearPredictor};
use crate::prepare::model_data::ModelColumns;
use crate::results::inference::Test;
use crate::results::summary::{Term, blank_terms};
use crate::spec::values::Covariance;

/// A term with more coefficients is tested only if that is asked for, since the time is cubic.
const MOST_UNASKED: usize = 200;

/// What a test is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hypothesis {
    /// That a term adds nothing.
    NoEffect,
    /// That a spline or a polynomial is a straight line.
    Linear,
    /// That a term's slopes are the same at every cut point.
    Proportional,
}

/// Makes the tests of one of a fit's predictors.
pub(crate) struct TermTester<'a> {
    fit: &'a Fit,
    columns: &'a ModelColumns,
    predictor: &'a LinearPredictor,
    /// For each term, its parameters that are not aliased, with their rows of the table.
    members: Vec<Vec<(usize, &'a Term)>>,
}

impl<'a> TermTester<'a> {
    /// One for each of the `fit`'s predictors that has a covariance.
    pub fn each(fit: &'a Fit, columns: &'a ModelColumns) -> impl Iterator<Item = Self> {
        let (first, equations) = (&fit.predictors[0], fit.predictors[0].equations);
        let order = blank_terms(
            &fit.summary,
            &columns.coefficients,
            equations,
            (0..first.estimates.len()).collect(),
        );
        let each = fit.predictors.iter().zip(fit.summary.terms.chunks(order.len()));
        each.filter(|own| own.0.covariance.is_some()).map(move |(predictor, rows)| {
            let mut members = vec![Vec::new(); columns.terms.len()];
            for ((index, _), row) in
                order.iter().zip(rows).filter(|own| own.1.status != Status::Aliased)
            {
                let term = columns.coefficients.get(index / equations).and_then(|own| own.term);
                term.into_iter().for_each(|term| members[term].push((*index, row)));
            }
            Self { fit, columns, predictor, members }
        })
    }

    /// The parameters of a `term`, unless one has no error.
    fn parameters(&self, term: usize) -> Option<Vec<usize>> {
        self.members[term].iter().map(|(index, row)| row.std_error.map(|_| *index)).collect()
    }

    /// The functions that are zero under a `hypothesis`, if it applies to the `term`.
    fn functions(&self, term: usize, hypothesis: Hypothesis) -> Option<Vec<LinearFunction>> {
        let (own, equations, encoding) =
            (self.parameters(term)?, self.predictor.equations, &self.fit.encoding);
        let functions = match hypothesis {
            Hypothesis::NoEffect => own.iter().map(|&index| vec![(index, 1.0)]).collect(),
            Hypothesis::Linear => {
                let departures = encoding.departures_from_line(&encoding.terms[term])?;
                let first = own.first()? / equations;
                let has_all = |equation: &usize| {
                    (0..=departures.len())
                        .all(|at| own.contains(&((first + at) * equations + equation)))
                };
                let of_equation = |equation: usize| {
                    let placed = move |&(at, factor): &(usize, f64)| {
                        ((first + at) * equations + equation, factor)
                    };
                    departures.iter().map(move |own| own.iter().map(placed).collect())
                };
                (0..equations).filter(has_all).flat_map(of_equation).collect()
            }
            Hypothesis::Proportional => {
                let later = own
                    .iter()
                    .filter(|&index| index % equations > 0 && self.fit.summary.nominal.is_some());
                Vec::from_iter(later.map(|&index| vec![(index, 1.0), (index - 1, -1.0)]))
            }
        };
        (!functions.is_empty()).then_some(functions)
    }

    /// The `functions` less their regression on the terms that contain `term`. Testing those is
    /// testing the term as if the others were zero, which no choice of reference levels changes.
    fn given_interactions(
        &self,
        term: usize,
        functions: Vec<LinearFunction>,
    ) -> Option<Vec<LinearFunction>> {
        let each = self.columns.terms[term].within.iter().map(|&other| self.parameters(other));
        let others = Option::<Vec<_>>::from_iter(each)?.concat();
        if others.is_empty() {
            return Some(functions);
        }
        let covariance = self.predictor.covariance.as_ref()?;
        let among =
            Mat::from_fn(others.len(), others.len(), |i, j| covariance.get(others[i], others[j]));
        let with = Mat::from_fn(others.len(), functions.len(), |i, j| {
            covariance.between(&vec![(others[i], 1.0)], &functions[j])
        });
        // With fewer degrees of freedom than coefficients, the covariance among those is singular.
        let is_borne = self
            .fit
            .summary
            .design_df
            .is_none_or(|df| (others.len() + functions.len()) as f64 <= df);
        let slopes = among.llt(Side::Lower).ok().filter(|_| is_borne)?.solve(with);
        let adjusted = |(column, own): (usize, LinearFunction)| {
            own.into_iter()
                .chain(
                    others
                        .iter()
                        .zip(slopes.col(column).iter())
                        .map(|(&index, slope)| (index, -slope)),
                )
                .collect()
        };
        Some(functions.into_iter().enumerate().map(adjusted).collect())
    }

    /// The test, unless it does not apply or the degrees of freedom cannot bear it. A smooth has a test of its own.
    pub fn test(&self, term: usize, hypothesis: Hypothesis) -> Option<Test> {
        if self.columns.smooths.iter().any(|own| own.term == term) {
            return None;
        }
        let functions = self.given_interactions(term, self.functions(term, hypothesis)?)?;
        let class = self.members[term][0]
            .1
            .class
            .as_ref()
            .filter(|_| self.fit.summary.family.is_by_class());
        let remark = match hypothesis {
            Hypothesis::NoEffect => "",
            Hypothesis::Linear => " (non-linear)",
            Hypothesis::Proportional => " (non-proportional)",
        };
        let name = format!(
            "{}{}{remark}",
            class.map_or(String::new(), |own| format!("{own}/")),
            self.columns.terms[term].name
        );
        self.fit.joint_test(self.predictor, &name, &functions, functions.len()).ok()
    }

    /// Every test of the terms that are `wanted`, given how many coefficients each has.
    fn tests(&self, wanted: &dyn Fn(usize, usize) -> bool) -> Vec<Test> {
        let terms = (0..self.members.len()).filter(|&term| wanted(term, self.members[term].len()));
        let all = [Hypothesis::NoEffect, Hypothesis::Linear, Hypothesis::Proportional];
        terms.flat_map(|term| all.into_iter().filter_map(move |own| self.test(term, own))).collect()
    }
}

/// Every test of every term.
pub(crate) fn wald_tests(fit: &Fit, columns: &ModelColumns) -> Vec<Test> {
    TermTester::each(fit, columns).flat_map(|own| own.tests(&|_, _| true)).collect()
}

/// All tests if they were asked for. Where no likelihood ratio can be had, those of the terms that
/// have several coefficients and are in no interaction are given unasked.
pub(super) fn for_summary(fit: &Fit, columns: &ModelColumns) -> Option<Vec<Test>> {
    let summary = &fit.summary;
    let lacks_ratios = summary.design_df.is_some()
        && summary.covariance != Some(Covariance::Dispersion)
        || fit.spec.is_survey()
        || summary.pooling.is_some()
        || summary.nominal.is_some();
    let is_unasked = |term: usize, count: usize| {
        columns.terms[term].within.is_empty() && (2..=MOST_UNASKED).contains(&count)
    };
    let tests = match fit.spec.wald_tests {
        _ if fit.spec.predictions_only => return None,
        Some(true) => wald_tests(fit, columns),
        _ if lacks_ratios => {
            TermTester::each(fit, columns).flat_map(|own| own.tests(&is_unasked)).collect()
        }
        _ => return None,
    };
    (!tests.is_empty()).then_some(tests)
}
