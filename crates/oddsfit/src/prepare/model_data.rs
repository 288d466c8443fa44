//! What every fit starts from, whether it came from a formula or from arrays.

use std::borrow::Cow;

use oddsfit_core::distributions::log_choose;
use oddsfit_core::{Dataset, Likelihood, Outcome, RemoteRows};
use oddsfit_data::{Coefficient, Encoding, Smooth};
use oddsfit_kernels::{Design, Runtime};
use serde::{Deserialize, Serialize};

use super::dependence::Dependence;
use super::response::Observed;
use crate::error::{Error, Result};

/// The named columns of a model.
pub(crate) struct ModelColumns {
    pub coefficients: Vec<Coefficient>,
    pub terms: Vec<TermOutline>,
    pub smooths: Vec<Smooth>,
}

/// What tests and tables need to know of a formula term.
pub(crate) struct TermOutline {
    pub name: String,
    /// The terms that contain it.
    pub within: Vec<usize>,
    pub sparse: bool,
    /// Whether its columns are those of a spline or a polynomial.
    pub is_basis: bool,
    /// Whether it is a single numeric column, with no basis or interaction.
    pub is_plain_number: bool,
}

impl ModelColumns {
    pub fn of(encoding: &Encoding) -> Self {
        let interactions: Vec<usize> = (0..encoding.terms.len())
            .filter(|&term| encoding.terms[term].variables.len() > 1)
            .collect();
        let outline = |term: &oddsfit_data::Term| TermOutline {
            name: encoding.term_name(term),
            within: interactions
                .iter()
                .rev()
                .copied()
                .take_while(|&other| encoding.terms[other].variables.len() > term.variables.len())
                .filter(|&other| encoding.terms[other].contains(term))
                .collect(),
            sparse: encoding.variables[term.variables[0]].is_sparse(),
            is_plain_number: matches!(term.variables[..], [only] if encoding.variables[only].levels().is_none() && !encoding.variables[only].is_curve()),
            is_basis: term
                .variables
                .iter()
                .any(|&variable| encoding.variables[variable].is_curve()),
        };
        Self {
            coefficients: encoding.coefficients(),
            terms: encoding.terms.iter().map(outline).collect(),
            smooths: encoding.smooths(),
        }
    }

    /// The design's columns, in formula order.
    pub fn all(&self) -> Vec<usize> {
        self.coefficients.iter().map(|coefficient| coefficient.column).collect()
    }

    /// The indices of the coefficients that `name` means in `option`: a whole term's, or one.
    pub fn named(&self, name: &str, option: &'static str) -> Result<Vec<usize>> {
        let slopes: Vec<usize> = (0..self.coefficients.len())
            .filter(|&index| self.coefficients[index].term.is_some())
            .collect();
        let mut names: Vec<String> = self.terms.iter().map(|term| term.name.clone()).collect();
        // A plain number is both a term and a coefficient, and must not look like two choices.
        let parts: Vec<usize> = slopes
            .iter()
            .copied()
            .filter(|&index| {
                self.coefficients[index]
                    .term
                    .is_some_and(|term| names[term] != self.coefficients[index].name)
            })
            .collect();
        names.extend(parts.iter().map(|&index| self.coefficients[index].name.clone()));
        let found = oddsfit_data::find_name(&names, name).map_err(|hint| {
            Error::Data(
                message!("the model has no term `{name}` for ") + option + message!("; {hint}"),
            )
        })?;
        Ok(match found.checked_sub(self.terms.len()) {
            Some(part) => vec![parts[part]],
            None => slopes
                .into_iter()
                .filter(|&index| self.coefficients[index].term == Some(found))
                .collect(),
        })
    }
}

/// A design with its outcome, weights and grouping.
pub(crate) struct ModelData<'a> {
    pub design: Design<'a>,
    /// In a penalized conditional fit, the columns before differencing within strata, which the
    /// penalty standardizes by.
    pub undifferenced: Option<Design<'a>>,
    pub columns: ModelColumns,
    /// The design's columns that stand for missing values or for pooled levels.
    pub catch_all_columns: Vec<usize>,
    pub observed: Observed,
    /// Each row's weight in the likelihood.
    pub weights: Option<Cow<'a, [f64]>>,
    /// How many independent rows each stands for.
    pub frequency_weights: Option<Cow<'a, [f64]>>,
    pub offset: Option<Cow<'a, [f64]>>,
    /// The first row of each stratum, and then the number of rows.
    pub strata: Option<Vec<usize>>,
    /// Any clusters or survey design that errors rest on.
    pub dependence: Option<Dependence<'a>>,
    /// For a distributed fit, the remote rows and their sums. The other fields then hold only a
    /// sample.
    pub remote: Option<(&'a dyn RemoteRows, RowSums)>,
}

/// The sums over rows that the fit statistics need.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RowSums {
    /// The number of rows, each counted by its frequency.
    pub observations: f64,
    /// The unweighted number of events, if there are sampling weights.
    pub events: Option<f64>,
    /// For counts: the total trials, the log multinomial coefficients, and the saturated model's
    /// loss.
    pub grouped: Option<[f64; 3]>,
}

/// The log of the number of orders in which so many `trials` can fall into classes with these `shares`.
pub(crate) fn log_arrangements(shares: &[f64], trials: f64) -> f64 {
    let each = shares.iter().filter(|&&share| share > 0.0).scan(trials, |left, share| {
        let before = std::mem::replace(left, (*left - share * trials).max(0.0));
        Some(log_choose(before, (share * trials).min(before)))
    });
    each.sum()
}

impl RowSums {
    pub fn merge(&mut self, other: &Self) {
        self.observations += other.observations;
        self.events = self.events.zip(other.events).map(|(own, more)| own + more);
        self.grouped
            .iter_mut()
            .zip(&other.grouped)
            .for_each(|(own, other)| oddsfit_kernels::add_scaled(own, 1.0, other));
    }
}

impl<'a> ModelData<'a> {
    /// Unweighted rows, in memory.
    pub fn new(design: Design<'a>, columns: ModelColumns, observed: Observed) -> Self {
        Self {
            design,
            undifferenced: None,
            columns,
            catch_all_columns: Vec::new(),
            observed,
            weights: None,
            frequency_weights: None,
            offset: None,
            strata: None,
            dependence: None,
            remote: None,
        }
    }

    pub fn dataset<'b>(&'b self, outcome: &'b Outcome) -> Dataset<'b> {
        Dataset {
            design: &self.design,
            outcome,
            weights: self.weights.as_deref(),
            offset: self.offset.as_deref(),
            strata: self.strata.as_deref(),
            row_totals: self.remote.map(|(rows, _)| rows.row_totals()),
        }
    }

    pub fn likelihood<'b>(
        &'b self,
        outcome: &'b Outcome,
        family: &'b dyn oddsfit_core::LikelihoodFamily,
        runtime: &Runtime,
    ) -> Likelihood<'b> {
        let mut likelihood = Likelihood::new(
            self.dataset(outcome),
            family,
            &self.ordered_columns(),
            runtime.clone(),
        );
        likelihood.remote = self.remote.map(|(rows, _)| rows);
        likelihood
    }

    /// The design's columns, in the order in which each is checked for being a combination of earlier ones.
    pub fn ordered_columns(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(&self.columns.coefficients);
        if self.strata.is_some() {
            // A term's last column is the one that is found aliased, and in `alt:income` that should be the reference level's.
            order.sort_by_key(|coefficient| (coefficient.term, coefficient.reference));
        }
        order.into_iter().map(|coefficient| coefficient.column).collect()
    }

    /// The ordered columns whose aliasing can cost a row its prediction. Columns that were always
    /// missing together must not, when a new row lacks only one of them.
    pub fn determining_columns(&self) -> Vec<usize> {
        let catch_alls = std::collections::HashSet::<_>::from_iter(&self.catch_all_columns);
        self.ordered_columns().into_iter().filter(|column| !catch_alls.contains(column)).collect()
    }

    pub fn frequency_of(&self, row: usize) -> f64 {
        self.frequency_weights.as_ref().map_or(1.0, |frequency_weights| frequency_weights[row])
    }

    /// The number of rows, each counted by its frequency.
    pub fn observations(&self) -> f64 {
        let own = || {
            self.frequency_weights
                .as_deref()
                .map_or(self.design.rows() as f64, oddsfit_kernels::sum)
        };
        self.remote.map_or_else(own, |(_, sums)| sums.observations)
    }

    pub fn sums(&self) -> RowSums {
        let own = || RowSums {
            observations: self.observations(),
            events: self.sampled_events(),
            grouped: self.grouped(),
        };
        self.remote.map_or_else(own, |(_, sums)| sums)
    }

    fn sampled_events(&self) -> Option<f64> {
        let Observed { outcome, trials, classes, .. } = &self.observed;
        let events = |row: usize| {
            outcome.share(row, 0, 1) * trials.as_ref().map_or(1.0, |trials| trials[row])
        };
        let is_binary = classes.len() == 2 && !matches!(outcome, Outcome::Classes(_));
        (is_binary && self.weights.is_some() && self.frequency_weights.is_none())
            .then(|| (0..self.design.rows()).map(events).sum())
    }

    fn grouped(&self) -> Option<[f64; 3]> {
        let Outcome::Shares(shares) = &self.observed.outcome else { return None };
        let (mut total, mut arrangements, mut saturated) = (0.0, 0.0, 0.0);
        for (row, shares) in shares.chunks_exact(shares.len() / self.design.rows()).enumerate() {
            let weight = self.weights.as_ref().map_or(1.0, |weights| weights[row]);
            let trials = self.observed.trials.as_ref().map_or(1.0, |trials| trials[row]);
            let all = Vec::from_iter(
                shares.iter().copied().chain((shares.len() == 1).then(|| 1.0 - shares[0])),
            );
            total += weight;
            saturated -= all
                .iter()
                .filter(|&&share| share > 0.0)
                .map(|share| weight * share * share.ln())
                .sum::<f64>();
            arrangements +=
                if weight > 0.0 { weight / trials * log_arrangements(&all, trials) } else { 0.0 };
        }
        Some([total, arrangements, saturated])
    }

    /// The number of independent units: strata if there are any, else rows.
    pub fn units(&self) -> f64 {
        self.strata.as_ref().map_or_else(
            || self.observations(),
            |starts| starts.windows(2).map(|bounds| self.frequency_of(bounds[0])).sum(),
        )
    }

    /// What the design subtracts from each coefficient's column.
    pub fn centres(&self) -> Vec<f64> {
        self.columns
            .coefficients
            .iter()
            .map(|coefficient| {
                *self.design.centres().get(coefficient.column.wrapping_sub(1)).unwrap_or(&0.0)
            })
            .collect()
    }
}
