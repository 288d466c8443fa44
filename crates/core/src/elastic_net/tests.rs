//! Elastic-net fits, against KKT conditions that are computed with plain loops.

use oddsfit_kernels::{Rng, Runtime};

use super::lockstep::{FoldPath, lockstep_paths};
use super::{ElasticNetPenalty, PathPoint, elastic_net_path, lambda_max, screening, tall};
use crate::testing::{assert_near, design};
use crate::{Binary, Dataset, Likelihood, LikelihoodFamily, Link, Multinomial, Outcome, Settings};

const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

#[derive(Clone, Copy, Debug)]
enum Route {
    Chosen,
    Tall,
    Screening,
}

/// A binary logit if there is one equation, else a multinomial with an equation for every class.
struct Sample {
    columns: Vec<Vec<f64>>,
    labels: Vec<u32>,
    equations: usize,
}

impl Sample {
    /// The class rises with the first and third columns, and falls with the second.
    fn new(rows: usize, width: usize, equations: usize) -> Self {
        let mut rng = Rng::with_seed(11);
        let columns: Vec<Vec<f64>> =
            (0..width).map(|_| (0..rows).map(|_| 2.0 * rng.uniform() - 0.5).collect()).collect();
        let label = |row: usize| {
            let signal = columns[0][row] - columns[1][row] + 0.5 * columns[2][row];
            let latent = signal + 4.0 * (rng.uniform() - 0.5);
            u32::from(latent > 0.0) + u32::from(equations == 3 && latent > 1.0)
        };
        Self { labels: (0..rows).map(label).collect(), columns, equations }
    }

    /// A penalty on every column but the intercept.
    fn penalty(&self, lasso: f64, ridge: f64) -> ElasticNetPenalty {
        let weights = |weight: f64| [vec![0.0], vec![weight; self.columns.len()]].concat();
        ElasticNetPenalty { lasso: weights(lasso), ridge: weights(ridge), bounds: None }
    }

    fn with_likelihood<T>(&self, work: impl FnOnce(&Likelihood) -> T) -> T {
        let mut design = design(self.labels.len(), &self.columns);
        crate::centre(&mut design, None);
        let (family, outcome): (&dyn LikelihoodFamily, _) = match self.equations {
            1 => (
                &Binary::new(Link::Logit),
                Outcome::Flags(self.labels.iter().map(|&label| label as u8).collect()),
            ),
            classes => (
                &Multinomial { classes, symmetric: true, smoothing: 0.0 },
                Outcome::Classes((&self.labels).into()),
            ),
        };
        let (data, columns) = (Dataset::new(&design, &outcome), Vec::from_iter(0..design.width()));
        work(&Likelihood::new(data, family, &columns, Runtime::default().serial()))
    }

    fn lambda_max(&self, penalty: &ElasticNetPenalty) -> f64 {
        self.with_likelihood(|model| lambda_max(model, penalty, &Settings::default()).unwrap())
    }

    /// The coefficients of the uncentred columns at each λ, once they have passed the KKT check.
    fn path(&self, route: Route, penalty: &ElasticNetPenalty, lambdas: &[f64]) -> Vec<Vec<f64>> {
        let (mut fits, settings) = (Vec::new(), &Settings::default());
        self.with_likelihood(|model| {
            let visit = &mut |PathPoint { mut params, convergence, .. }| {
                assert!(convergence.converged, "{route:?}: {convergence:?}");
                for i in self.equations..params.len() {
                    let centre = model.data.design.centres()[i / self.equations - 1];
                    params[i % self.equations] -= centre * params[i];
                }
                self.assert_kkt(&params, penalty, lambdas[fits.len()]);
                fits.push(params);
                Ok(())
            };
            let start = model.start();
            match route {
                Route::Chosen => elastic_net_path(model, penalty, lambdas, None, settings, visit),
                Route::Tall => tall::path(model, penalty, lambdas, start, settings, visit),
                Route::Screening => {
                    screening::path(model, penalty, lambdas, start, settings, visit)
                }
            }
            .unwrap();
        });
        assert_eq!(fits.len(), lambdas.len());
        fits
    }

    fn gradient(&self, params: &[f64]) -> Vec<f64> {
        let (mut gradient, equations) = (vec![0.0; params.len()], self.equations);
        for (row, &label) in self.labels.iter().enumerate() {
            let x =
                |i: usize| if i < equations { 1.0 } else { self.columns[i / equations - 1][row] };
            let mut eta = vec![0.0; equations];
            (0..params.len()).for_each(|i| eta[i % equations] += x(i) * params[i]);
            // The binary model's class 0 is a baseline, and its one equation is that of class 1.
            let baseline = usize::from(equations == 1);
            let total = baseline as f64 + eta.iter().map(|eta| eta.exp()).sum::<f64>();
            for i in 0..params.len() {
                let observed = f64::from(label as usize == i % equations + baseline);
                gradient[i] += x(i) * (eta[i % equations].exp() / total - observed);
            }
        }
        gradient
    }

    /// No coefficient is out of bounds, or can lower the objective by moving within them.
    fn assert_kkt(&self, params: &[f64], penalty: &ElasticNetPenalty, lambda: f64) {
        for (i, (&beta, derivative)) in params.iter().zip(self.gradient(params)).enumerate() {
            let column = i / self.equations;
            let [low, high] = penalty.bounds.as_ref().map_or(UNBOUNDED, |bounds| bounds[column]);
            assert!((low..=high).contains(&beta), "coefficient {i} is {beta}");
            let smooth = derivative + lambda * penalty.ridge[column] * beta;
            for (sign, is_open) in [(1.0, beta < high), (-1.0, beta > low)] {
                let kink = if sign * beta >= 0.0 { 1.0 } else { -1.0 };
                let slope = sign * smooth + kink * lambda * penalty.lasso[column];
                assert!(!is_open || slope > -1e-7, "λ {lambda}, coefficient {i}: {slope:e}");
            }
        }
    }
}

fn nonzero(coefficients: &[f64]) -> usize {
    coefficients.iter().filter(|&&value| value != 0.0).count()
}

#[test]
fn the_tall_and_the_screened_paths_meet_the_kkt_conditions_and_agree() {
    // The second sample has more columns than the first working set holds.
    for (rows, width, equations, ridge) in [(200, 8, 1, 0.0), (50, 260, 1, 0.0), (90, 12, 3, 0.3)] {
        let sample = Sample::new(rows, width, equations);
        let penalty = sample.penalty(1.0, ridge);
        let lambdas = [0.9, 0.6, 0.4, 0.25, 0.1].map(|share| share * sample.lambda_max(&penalty));
        let [tall, screened] =
            [Route::Tall, Route::Screening].map(|route| sample.path(route, &penalty, &lambdas));
        for (tall, screened) in tall.iter().zip(&screened) {
            // Multinomial intercepts are known only up to a shift, which the caller removes.
            assert_near(&tall[equations..], &screened[equations..], 1e-7);
            assert_eq!(nonzero(&tall[equations..]), nonzero(&screened[equations..]));
        }
        assert!(nonzero(&tall[0]) < nonzero(&tall[4]) && nonzero(&tall[4]) < tall[4].len());
    }
}

#[test]
fn lambda_max_is_the_least_lambda_that_empties_the_model() {
    for (equations, free_columns) in [(1, 1), (1, 2), (3, 1)] {
        let sample = Sample::new(120, 6, equations);
        let mut penalty = sample.penalty(2.0, 0.0);
        penalty.lasso[..free_columns].fill(0.0);
        let lambdas = [1.0 + 1e-9, 1.0 - 1e-4].map(|share| share * sample.lambda_max(&penalty));
        for route in [Route::Tall, Route::Screening] {
            let fits = sample.path(route, &penalty, &lambdas);
            let used = [0, 1].map(|fit| nonzero(&fits[fit][free_columns * equations..]));
            assert_eq!(used, [0, 1], "{route:?}, {equations} equations");
        }
    }
}

#[test]
fn coefficients_that_would_pass_their_bounds_stop_exactly_on_them() {
    let sample = Sample::new(200, 4, 1);
    let bounds = vec![UNBOUNDED, [-0.1, 0.2], [0.0, f64::INFINITY], [-5.0, 5.0], UNBOUNDED];
    let penalty = ElasticNetPenalty { bounds: Some(bounds), ..sample.penalty(1.0, 0.5) };
    for route in [Route::Chosen, Route::Tall, Route::Screening] {
        for fit in sample.path(route, &penalty, &[2.0, 0.0]) {
            assert_eq!(fit[1..3], [0.2, 0.0], "{route:?}");
        }
    }
}

#[test]
fn unpenalized_multinomial_coefficients_sum_as_near_to_zero_as_their_bounds_allow() {
    let sample = Sample::new(200, 3, 3);
    let bounds = vec![UNBOUNDED, [0.0, f64::INFINITY], [f64::NEG_INFINITY, 0.1], [-50.0, 50.0]];
    let penalty = ElasticNetPenalty { bounds: Some(bounds), ..sample.penalty(1.0, 0.0) };
    let fit = sample.path(Route::Chosen, &penalty, &[0.0]).remove(0);
    let [intercepts, floored, capped, loose] = [0, 3, 6, 9].map(|first| &fit[first..first + 3]);
    let sum = |values: &[f64]| values.iter().sum::<f64>();
    assert_near(&[sum(intercepts), sum(loose)], &[0.0; 2], 1e-12);
    // A shift of either of the others towards a sum of zero would cross a bound.
    assert!(sum(floored) > 0.1 && sum(capped) < -0.1, "{fit:?}");
    let least = floored.iter().copied().fold(f64::INFINITY, f64::min);
    let greatest = capped.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    assert_near(&[least, greatest], &[0.0, 0.1], 1e-12);
}

#[test]
fn folds_in_lockstep_come_within_the_tolerance_of_their_own_optima() {
    const FOLDS: usize = 4;
    for (equations, lasso, is_awkward) in
        [(1, 1.0, false), (1, 0.0, true), (1, 1.0, true), (3, 0.5, true)]
    {
        let mut sample = Sample::new(3000, 6, equations);
        let mut penalty = sample.penalty(lasso, 1.0 - lasso);
        if is_awkward {
            // One column has its few rows in one fold, one is all but a copy, and one has an outlier.
            sample.columns[3] = (0..3000).map(|row| f64::from(row % 400 == 0)).collect();
            sample.columns[4] = sample.columns[0]
                .iter()
                .zip(&sample.columns[4])
                .map(|(a, b)| a + 1e-5 * b)
                .collect();
            sample.columns[2][1] = 1e9;
            penalty.bounds = Some(Vec::from_iter(
                (0..7).map(|own| if own == 2 { [-0.5, 0.0] } else { UNBOUNDED }),
            ));
        }
        let lambdas = Vec::from_iter((0..25).map(|step| 300.0 * 0.7f64.powi(step)));
        let weights = [0, 1, 2, 3]
            .map(|fold| Vec::from_iter((0..3000).map(|row| f64::from(row % FOLDS != fold))));
        sample.with_likelihood(|all| {
            let paths = weights.each_ref().map(|own| FoldPath {
                likelihood: all.with_data(
                    Dataset { weights: Some(own), ..all.data },
                    all.family,
                    all.columns(),
                ),
                penalty: penalty.clone(),
                lambdas: lambdas.clone(),
            });
            let settings = Settings { tolerance: 1e-9, ..Settings::default() };
            for (path, fits) in paths.iter().zip(lockstep_paths(all, &paths, &settings).unwrap()) {
                let mut fits = fits.into_iter().zip(&lambdas);
                let check = &mut |best: PathPoint| {
                    let (own, lambda) = fits.next().unwrap();
                    let rise = |(i, beta): (usize, &f64)| {
                        penalty.of_column(i / equations, *lambda).value(*beta)
                    };
                    let value = path.likelihood.loss(&own.params)?
                        + own.params.iter().enumerate().map(rise).sum::<f64>();
                    assert!(own.convergence.converged && best.convergence.converged);
                    assert!(
                        (value / best.value - 1.0).abs() < 1e-9,
                        "λ {lambda}: {value}, not {}",
                        best.value
                    );
                    Ok(())
                };
                elastic_net_path(
                    &path.likelihood,
                    &penalty,
                    &lambdas,
                    None,
                    &Settings::default(),
                    check,
                )
                .unwrap();
            }
        });
    }
}
