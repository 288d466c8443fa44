//! The mixed logit: each person has their own coefficients, which hold in all their choices.
//!
//! A normal coefficient is β + v, and a log-normal one is β eᵛ, where v = Λξ and ξ is standard normal.
//! The parameters are β and then the entries of Λ.

mod person;
mod rules;

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use self::person::{Centre, Parameters, Person};
use self::rules::Rule;
pub use self::rules::population_rule;
use super::choices::Choices;
use super::{UnitFit, UnitLikelihood, approach, total};
use crate::error::{Error, Result};
use crate::linalg::product;
use crate::mixed::{GroupModes, Grouping};
use crate::solver::modified_newton::{Evaluation, FINAL_DECREMENT};

/// What each taste first adds to a typical utility, in the fits that look for the best maximum.
const STARTS: [f64; 3] = [0.8, 0.25, 2.0];
/// The draws of those fits, and the fewest and the most that a final one takes by default.
const ROUGH_DRAWS: usize = 32;
const DRAWS: [usize; 2] = [256, 16_384];
/// For one, two and three tastes: the points on each axis of those fits, and then of ever finer rules.
const POINTS: [&[usize]; 3] = [&[9, 15, 27, 51, 99], &[5, 9, 15, 25, 41, 67], &[4, 7, 11, 17, 25]];
/// A rule is fine enough once the next moves no estimate by this share of its standard error.
const QUADRATURE_ERROR: f64 = 1e-3;
/// A simulated fit ends within a tenth of a standard error. The step that is left is still taken,
/// and leaves far less than the draws do.
const SIMULATED_DECREMENT: f64 = 0.01;
/// How often points that are held still are centred again.
const HELD_ROUNDS: usize = 3;
/// The further scrambles that measure a simulation's spread, and the factor on the draws of its reference.
const SCRAMBLES: usize = 4;
const REFERENCE_FACTOR: usize = 4;

/// Which coefficients vary between people.
pub struct Tastes<'a> {
    /// Each row's person, and the columns that tastes multiply.
    pub people: &'a Grouping,
    /// Whether each taste is log-normal.
    pub is_lognormal: &'a [bool],
    /// Whether a set's weight is its person's, and not a count of repeated choices.
    pub weights_people: bool,
    /// The draws a person, if they are given.
    pub draws: Option<usize>,
    /// The seed of their scrambles.
    pub seed: u64,
}

/// How far a simulated integral may have moved the estimates, each as a share of its standard error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Simulation {
    /// The draws a person.
    pub draws: usize,
    /// The largest standard deviation of an estimate between scrambles.
    pub spread: f64,
    /// The largest distance from their mean to the estimate with four times the draws.
    pub bias: f64,
    /// The largest distance from this fit's own estimate to that.
    pub error: f64,
    /// How much those draws raise the log-likelihood.
    pub log_likelihood_error: f64,
}

impl Simulation {
    /// Whether every error is under a tenth of its standard error.
    pub fn is_accurate(&self) -> bool {
        self.bias.hypot(self.spread).max(self.error) < 0.1
    }
}

struct Panel {
    choices: Choices,
    /// Each person's sets.
    people: Vec<Vec<usize>>,
    /// The features are the model's columns and then these, which only a taste multiplies.
    extra: Vec<Vec<f64>>,
    /// Each taste's feature.
    places: Vec<usize>,
    /// The root mean square of that.
    sizes: Vec<f64>,
    is_lognormal: Vec<bool>,
    entries: Vec<(usize, usize)>,
    weights_people: bool,
}

impl Panel {
    fn new(choices: Choices, tastes: &Tastes) -> Result<Self> {
        let (grouping, sets) = (tastes.people, 0..choices.weights.len());
        let (mut people, mut extra, mut places, mut sizes) =
            (vec![Vec::new(); grouping.levels], Vec::new(), Vec::new(), Vec::new());
        sets.clone().for_each(|set| people[grouping.codes[choices.starts[set]] as usize].push(set));
        for (effect, column) in grouping.columns.iter().enumerate() {
            let differences = |set: usize| choices.rows_of(set).map(move |row| (row, set));
            let own = Vec::from_iter(
                sets.clone()
                    .flat_map(differences)
                    .map(|(row, set)| column[row] - column[choices.starts[set]]),
            );
            sizes.push((oddsfit_kernels::dot(&own, &own) / (own.len() - sets.len()) as f64).sqrt());
            let found = choices.matrix().col_iter().position(|column| column.iter().eq(&own));
            if sizes[effect] == 0.0 || (found.is_none() && tastes.is_lognormal[effect]) {
                return Err(Error::NoTaste { effect, is_constant: sizes[effect] == 0.0 });
            }
            places.push(found.unwrap_or(choices.width() + extra.len()));
            extra.extend(found.is_none().then_some(own));
        }
        let (is_lognormal, entries) = (tastes.is_lognormal.into(), grouping.entries().collect());
        Ok(Self {
            choices,
            people,
            extra,
            places,
            sizes,
            is_lognormal,
            entries,
            weights_people: tastes.weights_people,
        })
    }

    fn lognormal_effects(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(|&effect| self.is_lognormal[effect])
    }

    fn parameters<'a>(&self, params: &'a [f64]) -> Parameters<'a> {
        let (coefficients, entries) = params.split_at(self.choices.width());
        let mut factor = Mat::zeros(self.places.len(), self.places.len());
        self.entries.iter().zip(entries).for_each(|(&place, &value)| factor[place] = value);
        Parameters { coefficients, factor }
    }
}

/// A panel with a rule for its integrals, and each person's centre unless that follows the parameters.
struct Integrated(Arc<Panel>, Arc<Rule>, Option<Vec<Centre>>);

impl UnitLikelihood for Integrated {
    fn dimension(&self) -> usize {
        self.0.choices.width() + self.0.entries.len()
    }

    fn units(&self) -> usize {
        self.0.people.len()
    }

    fn first_row(&self, unit: usize) -> usize {
        self.0.choices.starts[self.0.people[unit][0]]
    }

    fn tolerance(&self) -> f64 {
        if self.1.is_simulated() { SIMULATED_DECREMENT } else { FINAL_DECREMENT }
    }

    fn units_at_once(&self) -> usize {
        (4_096 / self.1.size()).max(1)
    }

    fn evaluate(&self, people: &[usize], params: &[f64], with_hessian: bool) -> Evaluation {
        let (Self(panel, rule, centres), size) = (self, params.len());
        let params = &panel.parameters(params);
        let of_person = |&index: &usize| {
            let person = Person::new(panel, params, index);
            let Some(centre) = centres
                .as_ref()
                .map_or_else(|| person.centre(), |own| Some(person.kept(&own[index])))
            else {
                return Evaluation {
                    loss: f64::INFINITY,
                    gradient: vec![0.0; size],
                    hessian: with_hessian.then(|| Mat::zeros(size, size)),
                };
            };
            let weight = if panel.weights_people {
                panel.choices.weights[panel.people[index][0]]
            } else {
                1.0
            };
            let Evaluation { loss, gradient, hessian } =
                person.evaluate(&centre, rule.of(index), with_hessian);
            Evaluation {
                loss: weight * loss,
                gradient: gradient.iter().map(|own| weight * own).collect(),
                hessian: hessian.map(|own| own * weight),
            }
        };
        people.iter().map(of_person).reduce(Evaluation::merged).expect("there are people")
    }
}

/// The maximum of a mixed logit's likelihood.
pub struct MixedLogit {
    /// Its covariance is that of the design's parameters, and then of the tastes' variances and covariances.
    pub fit: UnitFit,
    /// The covariance of the tastes.
    pub covariance: Mat<f64>,
    /// For each taste, the design's column whose coefficient it varies about, if there is one.
    pub columns: Vec<Option<usize>>,
    /// Each person's tastes, given their choices.
    pub people: GroupModes,
    /// The error of the draws, if there are any.
    pub simulation: Option<Simulation>,
    /// How far a finer rule moves the log-likelihood.
    pub integration_error: f64,
    /// Whether the integral's error is negligible.
    pub is_accurate: bool,
    /// Whether some start ended at a lower maximum.
    pub has_other_maxima: bool,
}

impl MixedLogit {
    /// Fits from several starts with a coarse rule, and from the best with rules that grow until they are accurate.
    pub fn new(choices: Choices, tastes: &Tastes) -> Result<Self> {
        let panel = Arc::new(Panel::new(choices, tastes)?);
        let (choices, dimensions) = (&panel.choices, panel.places.len());
        let step = |&(row, _): &(usize, usize)| {
            if panel.is_lognormal[row] { 0.5 } else { panel.sizes[row].recip() }
        };
        let (steps, runtime) = (Vec::from_iter(panel.entries.iter().map(step)), &choices.runtime);
        let root = choices.root_with(&steps);
        let descend = |start: &[f64], rule: &Arc<Rule>, centres| {
            UnitFit::new(
                Box::new(Integrated(panel.clone(), rule.clone(), centres)),
                start,
                &root,
                choices.outward(steps.len()),
                runtime,
            )
        };
        let held = |start: &[f64], rule: &Arc<Rule>| {
            let params = &panel.parameters(start);
            let centres = runtime
                .unreported()
                .map(0..panel.people.len(), |own| Person::new(&panel, params, own).centre())?;
            descend(start, rule, Some(Option::from_iter(centres).ok_or(Error::Overflow)?))
        };
        // Where points that follow the parameters are too few, the loss and its gradient disagree.
        // With points that are held still they never do.
        let from = |start: &[f64], rule: Rule| {
            let rule = &Arc::new(rule);
            match descend(start, rule, None) {
                Err(Error::NoMaximum) => {
                    (0..HELD_ROUNDS).try_fold(held(start, rule)?, |fit, _| held(&fit.params, rule))
                }
                found => found,
            }
        };
        let sobol = |draws: usize, scramble: usize| {
            Rule::sobol(
                dimensions,
                draws,
                (tastes.seed as u32).wrapping_mul(8).wrapping_add(scramble as u32),
            )
        };
        let points = POINTS.get(dimensions - 1).filter(|_| tastes.draws.is_none());

        let rough = points
            .map_or_else(|| sobol(ROUGH_DRAWS, 0), |own| Rule::quadrature(dimensions, own[0]));
        let (rough, mut ends) = (Integrated(panel.clone(), rough.into(), None), Vec::new());
        for spread in STARTS {
            let entries = panel
                .entries
                .iter()
                .zip(&steps)
                .map(|((row, column), step)| if row == column { spread * step } else { 0.0 });
            let end = approach(
                &rough,
                &Vec::from_iter(choices.start.iter().copied().chain(entries)),
                &root,
                runtime,
            )?;
            ends.push((total(&rough, &end, false, runtime)?.loss, end));
        }
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut start, mut has_other_maxima) = (ends[0].1.clone(), false);
        // Each end may be short of its maximum by half the number of parameters, and the coarse rule errs too.
        // One that is much worse may lie below another maximum, which a finer rule shows.
        for (_, end) in ends.iter().filter(|own| own.0 > ends[0].0 + 2.0 * root.nrows() as f64) {
            let finer = || {
                points
                    .map_or_else(|| sobol(DRAWS[0], 0), |own| Rule::quadrature(dimensions, own[1]))
            };
            match (from(&start, finer()), from(end, finer())) {
                (Ok(first), Ok(second)) => {
                    has_other_maxima |= (first.loss - second.loss).abs() > 1.0;
                    start = if second.loss < first.loss { second.params } else { first.params };
                }
                (Err(Error::NoMaximum | Error::Overflow), Ok(second)) => start = second.params,
                (_, Err(Error::NoMaximum | Error::Overflow)) => (),
                (Err(other), _) | (_, Err(other)) => return Err(other),
            }
        }

        // How far another rule moves each estimate, in standard errors, and the log-likelihood.
        let moved = |fit: &UnitFit, rule: Rule| -> Result<(Vec<f64>, f64)> {
            let found =
                total(&Integrated(panel.clone(), rule.into(), None), &fit.params, false, runtime)?;
            let shifts = product(&fit.inverse, &found.gradient)
                .into_iter()
                .enumerate()
                .map(|(i, own)| own / fit.inverse[(i, i)].sqrt());
            Ok((shifts.collect(), fit.loss - found.loss))
        };
        let largest = |values: &mut dyn Iterator<Item = f64>| {
            values.fold(0.0, |most: f64, own| most.max(own.abs()))
        };
        let (mut draws, mut finer) = (tastes.draws.unwrap_or(DRAWS[0]), 2);
        let (mut fit, rule, simulation, integration_error, is_accurate) = loop {
            let rule = || {
                points.map_or_else(
                    || sobol(draws, 0),
                    |own| Rule::quadrature(dimensions, own[finer - 1]),
                )
            };
            let fit = from(&start, rule())?;
            start.clone_from(&fit.params);
            if let Some(points) = points {
                let (shifts, gain) = moved(&fit, Rule::quadrature(dimensions, points[finer]))?;
                let error = largest(&mut shifts.into_iter().chain([gain]));
                if error < QUADRATURE_ERROR || finer + 1 == points.len() {
                    break (fit, rule(), None, gain.abs(), error < 0.1);
                }
                finer += 1;
                continue;
            }
            let (reference, gain) = moved(&fit, sobol(REFERENCE_FACTOR * draws, 1))?;
            let others = (2..SCRAMBLES + 1)
                .map(|scramble| Ok(moved(&fit, sobol(draws, scramble))?.0))
                .collect::<Result<Vec<_>>>()?;
            // Its own scramble moves nothing, and is one of them.
            let mean =
                |index: usize| others.iter().map(|own| own[index]).sum::<f64>() / SCRAMBLES as f64;
            let variance = |index: usize| {
                (others.iter().map(|own| own[index].powi(2)).sum::<f64>()
                    - SCRAMBLES as f64 * mean(index).powi(2))
                    / (SCRAMBLES - 1) as f64
            };
            let found = Simulation {
                draws,
                spread: largest(&mut (0..reference.len()).map(variance)).sqrt(),
                bias: largest(
                    &mut (0..reference.len()).map(|index| mean(index) - reference[index]),
                ),
                error: largest(&mut reference.iter().copied()),
                log_likelihood_error: gain,
            };
            if found.is_accurate() || tastes.draws.is_some() || draws >= DRAWS[1] {
                break (fit, rule(), Some(found), gain.abs(), found.is_accurate());
            }
            draws *= 2;
        };

        let params = panel.parameters(&fit.params);
        let of_person = |index: usize| {
            let person = Person::new(&panel, &params, index);
            person.centre().map(|centre| person.tastes(&centre, rule.of(index)))
        };
        let found = Option::<Vec<_>>::from_iter(
            runtime.unreported().map(0..panel.people.len(), of_person)?,
        )
        .ok_or(Error::Overflow)?;
        let (effects, deviations) =
            found.into_iter().flatten().map(|[mean, deviation]| (mean, deviation)).unzip();
        let (factor, first) = (params.factor, fit.outward.nrows() - steps.len());
        for (index, &(a, b)) in panel.entries.iter().enumerate() {
            for (entry, &(row, column)) in panel.entries.iter().enumerate() {
                fit.outward[(first + index, choices.width() + entry)] = f64::from(row == a)
                    * factor[(b, column)]
                    + f64::from(row == b) * factor[(a, column)];
            }
        }
        let (covariance, people) =
            (&factor * factor.transpose(), GroupModes { effects, deviations });
        let columns = panel.places.iter().map(|&own| choices.columns.get(own).copied()).collect();
        Ok(Self {
            fit,
            covariance,
            columns,
            people,
            simulation,
            integration_error,
            is_accurate,
            has_other_maxima,
        })
    }
}
