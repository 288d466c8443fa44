//! Minus the log posterior density, in parameters that have no bounds.
//!
//! A point has the coefficients, the first cut point and the logs of the gaps to the others, each
//! grouping's scales, and last the groups' effects. All but the effects are its *global* parameters.

use std::ops::Range;

use faer::Mat;
use oddsfit_kernels::add_scaled;

use super::hierarchy::{Effects, Hierarchy};
use super::prior::Priors;
use crate::dataset::workspace::Workspace;
use crate::error::Result;
use crate::family::InformationKind;
use crate::likelihood::Likelihood;
use crate::mixed::Grouping;

pub(super) struct Density<'a> {
    pub likelihood: Likelihood<'a>,
    pub priors: &'a Priors,
    /// Where each coefficient and cut point lies among the likelihood's parameters.
    places: Vec<usize>,
    pub hierarchies: Vec<Hierarchy<'a>>,
    pub globals: usize,
    pub dimension: usize,
}

impl<'a> Density<'a> {
    pub fn new(likelihood: &Likelihood<'a>, priors: &'a Priors, groupings: &'a [Grouping]) -> Self {
        let equations = likelihood.family.equations();
        let slopes = likelihood
            .columns()
            .iter()
            .flat_map(|column| column * equations..(column + 1) * equations);
        let places = Vec::from_iter(slopes.chain(likelihood.first_cut()..likelihood.dimension()));
        let (mut hierarchies, mut globals) = (Vec::<Hierarchy>::new(), places.len());
        for grouping in groupings {
            let own = Hierarchy::new(grouping, globals);
            globals = own.scales.end;
            hierarchies.push(own);
        }
        let mut dimension = globals;
        for own in &mut hierarchies {
            own.effects = dimension..dimension + own.scores.len();
            dimension = own.effects.end;
        }
        Self { likelihood: likelihood.serial(), priors, places, hierarchies, globals, dimension }
    }

    /// The places in a point of the log gaps.
    pub fn gaps(&self) -> Range<usize> {
        self.places.len() - self.likelihood.family.cuts().saturating_sub(1)..self.places.len()
    }

    /// Global parameters that fit the outcome's totals, and a step in each that moves a typical
    /// linear predictor by about 1.
    pub fn start(&self) -> (Vec<f64>, Vec<f64>) {
        let (params, equations) = (self.likelihood.start(), self.likelihood.family.equations());
        let mut start = Vec::from_iter(self.places.iter().map(|&place| params[place]));
        self.gaps().rev().for_each(|gap| start[gap] = (start[gap] - start[gap - 1]).ln());
        let step = |&place: &usize| {
            self.priors.units.get(place / equations).map_or(1.0, |unit| unit.recip())
        };
        let mut steps = Vec::from_iter(self.places.iter().map(step));
        for own in &self.hierarchies {
            let log_size = |column: &Vec<f64>| {
                0.5 * (oddsfit_kernels::dot(column, column) / column.len() as f64).ln()
            };
            start.extend(own.grouping.columns.iter().map(|column| -1.0 - log_size(column)));
            start.resize(own.scales.end, 0.0);
        }
        steps.resize(start.len(), 1.0);
        (start, steps)
    }

    /// The likelihood's parameters at a `point`.
    pub fn parameters(&self, point: &[f64]) -> Vec<f64> {
        let mut params = vec![0.0; self.likelihood.dimension()];
        self.places.iter().zip(point).for_each(|(&place, &value)| params[place] = value);
        self.gaps().for_each(|gap| {
            params[self.places[gap]] = params[self.places[gap - 1]] + point[gap].exp()
        });
        params
    }

    pub fn effects(&self, point: &[f64], params: &[f64]) -> Vec<Effects> {
        let coefficients = Vec::from_iter(self.places.iter().map(|&place| params[place]));
        self.hierarchies.iter().map(|own| own.at(point, &coefficients)).collect()
    }

    /// Returns the loss of all rows, and shows `visit` each block once it is differentiated.
    fn sweep(
        &self,
        params: &[f64],
        effects: &mut [Effects],
        workspace: &mut Workspace,
        mut visit: impl FnMut(&crate::dataset::RowBlock, &mut Workspace),
    ) -> f64 {
        let (likelihood, mut loss) = (&self.likelihood, 0.0);
        let ((coefficients, cuts), step) =
            (params.split_at(likelihood.first_cut()), likelihood.plan(0).block_rows);
        for first in (0..likelihood.data.rows()).step_by(step) {
            let span = first..likelihood.data.rows().min(first + step);
            let rows = likelihood.data.rows_in(span.clone());
            let each = || {
                let all = self.hierarchies.iter().enumerate();
                all.flat_map(|(index, own)| {
                    own.grouping
                        .columns
                        .iter()
                        .enumerate()
                        .map(move |(effect, z)| (index, own, effect, z))
                })
                .map(|(index, own, effect, z)| {
                    (
                        index,
                        own.of_effect(effect),
                        own.grouping.codes[span.clone()].iter().zip(&z[span.clone()]),
                    )
                })
            };
            rows.block.product(coefficients, &mut workspace.eta, &mut workspace.scratch);
            for (index, own, members) in each() {
                let values = &effects[index].values[own];
                workspace
                    .eta
                    .iter_mut()
                    .zip(members)
                    .for_each(|(eta, (&group, z))| *eta += z * values[group as usize]);
            }
            loss += likelihood.differentiate_eta(&rows, cuts, InformationKind::Observed, workspace);
            for (index, own, members) in each() {
                let slopes = &mut effects[index].slopes[own];
                workspace
                    .gradients
                    .iter()
                    .zip(members)
                    .for_each(|(slope, (&group, z))| slopes[group as usize] += z * slope);
            }
            visit(&rows, workspace);
        }
        loss
    }

    /// The value at a `point`, and its `gradient`.
    pub fn differentiate(
        &self,
        point: &[f64],
        gradient: &mut [f64],
        workspace: &mut Workspace,
    ) -> f64 {
        let params = self.parameters(point);
        let (mut effects, mut by_params) = (self.effects(point, &params), vec![0.0; params.len()]);
        let mut loss = self.priors.differentiate(&self.likelihood, &params, &mut by_params);
        loss += self.sweep(&params, &mut effects, workspace, |rows, workspace| {
            self.likelihood.add_gradient(rows, workspace, &mut by_params)
        });
        let mut by_places = Vec::from_iter(self.places.iter().map(|&place| by_params[place]));
        for (own, found) in self.hierarchies.iter().zip(&effects) {
            loss += own.differentiate(point, found, gradient, &mut by_places);
        }
        for gap in self.gaps().rev() {
            by_places[gap - 1] += by_places[gap];
            by_places[gap] = by_places[gap] * point[gap].exp() - 1.0;
            loss -= point[gap];
        }
        gradient[..by_places.len()].copy_from_slice(&by_places);
        loss
    }

    /// The loss of the rows for some `params` and `effects`.
    pub fn loss(&self, params: &[f64], effects: &mut [Effects]) -> f64 {
        self.sweep(params, effects, &mut Workspace::default(), |_, _| ())
    }

    /// Takes the groups' quadratics again, at the effects that they now give for these `globals`.
    pub fn approximate(&mut self, globals: &[f64]) -> Result<()> {
        let point = [globals, &vec![0.0; self.dimension - globals.len()]].concat();
        let (params, workspace) = (self.parameters(&point), &mut Workspace::default());
        let (columns, cuts) = (self.likelihood.columns().to_vec(), self.likelihood.family.cuts());
        // Taken all at once, effects that overlap would each make up for the same residuals.
        for index in 0..self.hierarchies.len() {
            let grouping = self.hierarchies[index].grouping;
            for (effect, z) in grouping.columns.iter().enumerate() {
                let (mut effects, mut weights) = (self.effects(&point, &params), Vec::new());
                self.sweep(&params, &mut effects, workspace, |rows, own| {
                    weights.extend_from_slice(&own.working_weights[..rows.count()])
                });
                // Only one grouping can make up for a change of the coefficients, and the smallest does most.
                let rows = (index + 1 == self.hierarchies.len())
                    .then(|| self.likelihood.dense_rows(&columns))
                    .transpose()?;
                let coefficients = Vec::from_iter(self.places.iter().map(|&place| params[place]));
                let own = &mut self.hierarchies[index];
                let (span, mut information) = (own.of_effect(effect), vec![0.0; grouping.levels]);
                let mut coupling = Mat::zeros(coefficients.len(), grouping.levels);
                for (row, &group) in grouping.codes.iter().enumerate() {
                    let weight = weights[row] * z[row];
                    information[group as usize] += weight * z[row];
                    if let Some(rows) = &rows {
                        let (by_column, by_cut) =
                            coupling.col_as_slice_mut(group as usize).split_at_mut(columns.len());
                        add_scaled(
                            by_column,
                            weight,
                            &rows[row * columns.len()..][..columns.len()],
                        );
                        by_cut.iter_mut().for_each(|own| *own -= weight / cuts as f64);
                    }
                }
                for (group, place) in span.clone().enumerate() {
                    let from_zero =
                        oddsfit_kernels::dot(coupling.col_as_slice(group), &coefficients);
                    own.scores[place] = information[group] * effects[index].values[place]
                        - effects[index].slopes[place]
                        + from_zero;
                }
                own.information[span.clone()].copy_from_slice(&information);
                if rows.is_some() {
                    let whole = own
                        .coupling
                        .get_or_insert_with(|| Mat::zeros(own.scores.len(), coefficients.len()));
                    whole.get_mut(span, ..).copy_from(coupling.transpose());
                }
            }
        }
        Ok(())
    }
}
