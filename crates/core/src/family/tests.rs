//! One test of every family's derivatives against finite differences.

use oddsfit_kernels::{Coded, Dense, Design, Layout, Runtime};

use super::binary::Binary;
use super::conditional::Conditional;
use super::link::Link;
use super::multinomial::Multinomial;
use super::ordinal::Ordinal;
use super::{InformationKind, LikelihoodFamily};
use crate::dataset::Dataset;
use crate::dataset::outcome::Outcome;
use crate::likelihood::Likelihood;
use crate::objective::Objective;
use crate::objective::penalized_likelihood::{PenalizedLikelihood, Regularizer};
use crate::preconditioner::options::HessianKind;

const ROWS: usize = 24;
const STRATA: [usize; 5] = [0, 4, 10, 12, ROWS];

fn every_family() -> Vec<(String, Box<dyn LikelihoodFamily>, Outcome<'static>)> {
    let classes =
        |count: u32| Outcome::Classes((0..ROWS as u32).map(|row| row * 7 % count).collect());
    let cases = (0..ROWS).map(|row| u8::from([0, 4, 5, 10, 12, 13, 14, 15, 16].contains(&row)));
    let mut all: Vec<(String, Box<dyn LikelihoodFamily>, _)> =
        vec![("conditional".into(), Box::new(Conditional), Outcome::Flags(cases.collect()))];
    for link in [Link::Logit, Link::Probit, Link::Cloglog] {
        all.push((
            format!("binary {link:?}"),
            Box::new(Binary::new(link)),
            Outcome::Shares((0..ROWS).map(|row| (row % 3) as f64 / 2.0).collect()),
        ));
        all.push((format!("labels {link:?}"), Box::new(Binary { link, labels: 3 }), classes(3)));
        all.push((format!("ordinal {link:?}"), Box::new(Ordinal { link, levels: 4 }), classes(4)));
    }
    for (symmetric, smoothing) in [(false, 0.0), (true, 0.1)] {
        all.push((
            format!("multinomial {symmetric}"),
            Box::new(Multinomial { classes: 4, symmetric, smoothing }),
            classes(4),
        ));
    }
    let many = Multinomial { classes: 11, symmetric: false, smoothing: 0.0 };
    all.push(("more classes than columns".into(), Box::new(many), classes(11)));
    all
}

/// Runs `test` on each family, at a point whose slopes are up to `size`.
fn at_a_point(size: f64, test: impl Fn(&str, &Likelihood, &[f64])) {
    let rng = &mut fastrand::Rng::with_seed(7);
    let dense = Layout::Rows {
        values: (0..2 * ROWS).map(|_| 2.0 * rng.f64() - 1.0).collect(),
        width: 2,
        stride: 2,
    };
    let factor = Coded { codes: (0..ROWS).map(|_| rng.u32(..2)).collect(), width: 2, values: None };
    let design = Design::new(ROWS, Some(Dense::Double(dense)), vec![factor], None);
    let weights: Vec<f64> =
        (0..ROWS).map(|row| STRATA.partition_point(|&start| start <= row) as f64).collect();
    let offset: Vec<f64> = (0..ROWS).map(|_| rng.f64()).collect();
    for (name, family, outcome) in every_family() {
        let data = Dataset {
            design: &design,
            outcome: &outcome,
            weights: Some(&weights),
            offset: Some(&offset),
            row_totals: None,
            strata: (name == "conditional").then_some(&STRATA),
        };
        let likelihood = Likelihood::new(data, &*family, &[0, 1, 2, 4], Runtime::default());
        // The loss of cloglog grows as eᶻ, so a smaller η is as extreme.
        let (mut params, size) =
            (likelihood.start(), if name.contains("Cloglog") { size.min(4.0) } else { size });
        params[..likelihood.first_cut()]
            .iter_mut()
            .for_each(|value| *value += size * (2.0 * rng.f64() - 1.0));
        test(&name, &likelihood, &params);
    }
}

fn difference(params: &[f64], parameter: usize, of: impl Fn(Vec<f64>) -> f64) -> f64 {
    let moved = |step: f64| {
        of(params
            .iter()
            .enumerate()
            .map(|(i, value)| value + if i == parameter { step } else { 0.0 })
            .collect())
    };
    (8.0 * (moved(1e-3) - moved(-1e-3)) - (moved(2e-3) - moved(-2e-3))) / 12e-3
}

fn assert_close(name: &str, got: f64, want: f64) {
    assert!((got - want).abs() < 1e-6 * want.abs().max(1.0), "{name}: {got} is not {want}");
}

#[test]
fn gradients_and_hessians_agree_with_finite_differences_at_extreme_linear_predictors_too() {
    for size in [1.0, 40.0] {
        at_a_point(size, |name, likelihood, params| {
            let totals = likelihood.information(params, InformationKind::Observed).unwrap();
            let hessian = totals.extra.matrix(&Vec::from_iter(0..params.len()));
            for j in 0..params.len() {
                assert_close(
                    name,
                    totals.gradient[j],
                    difference(params, j, |params| likelihood.loss(&params).unwrap()),
                );
                for i in j..params.len() {
                    assert_close(
                        name,
                        hessian[(i, j)],
                        difference(params, j, |params| {
                            likelihood.gradient(&params).unwrap().gradient[i]
                        }),
                    );
                }
            }
        });
    }
}

#[test]
fn the_gradient_of_firths_objective_agrees_with_finite_differences() {
    at_a_point(0.7, |name, likelihood, params| {
        if likelihood.family.has_firth() {
            let objective = PenalizedLikelihood {
                likelihood: likelihood.clone(),
                regularizer: Regularizer::Firth,
            };
            let evaluate =
                |params: Vec<f64>| objective.evaluate(params, HessianKind::None).unwrap();
            (0..params.len()).for_each(|j| {
                assert_close(
                    name,
                    evaluate(params.to_vec()).gradient[j],
                    difference(params, j, |params| evaluate(params).value),
                )
            });
        }
    });
}
