use oddsfit_kernels::{Rng, Runtime};

use super::density::Density;
use super::mixing::Diagnostics;
use super::{Prior, Priors, leave_out};
use crate::dataset::workspace::Workspace;
use crate::distributions::normal;
use crate::solver::modified_newton::moved;
use crate::testing::{assert_near, design};
use crate::{Dataset, Grouping, Likelihood, Link, Ordinal, Outcome};

/// Four skewed chains of 200 that are correlated in time, and differ a little in level.
fn chains() -> Vec<f64> {
    let series = (1..=800u32).scan(0.0, |last, index| {
        *last = if index > 1 { 0.6 * *last + f64::from(index * index).sin() } else { 0.0 };
        Some(f64::exp(*last + 0.1 * f64::from((index - 1) / 200)))
    });
    series.collect()
}

/// The values are from R's posterior package.
#[test]
fn the_diagnostics_are_those_of_stan() {
    let found = Diagnostics::new(4, 200).of(&chains());
    assert_near(
        &[found.r_hat, found.ess_bulk, found.ess_tail],
        &[1.01461511319, 199.41364785182, 448.13537257092],
        1e-7,
    );
}

/// The values are from R's loo package.
#[test]
fn leaving_out_is_that_of_stan() {
    let found = leave_out(&Vec::from_iter(chains().iter().map(|own| -own / 4.0)));
    assert_near(
        &[found.held_out, found.fitted - found.held_out, found.pareto_k],
        &[-0.5039322402707, 0.1391215274277, 0.0340980389294],
        1e-9,
    );
}

/// A wrong gradient would leave the draws right, and only slow.
#[test]
fn the_gradient_is_that_of_the_density() {
    let (rows, rng) = (60, &mut Rng::with_seed(1));
    let columns = Vec::from_iter((0..3).map(|_| Vec::from_iter((0..rows).map(|_| normal(rng)))));
    let grouping = |levels: usize, blocks: Vec<usize>| Grouping {
        codes: (0..rows).map(|row| (row % levels) as u32).collect(),
        levels,
        columns: columns[..blocks.iter().sum()].to_vec(),
        blocks,
    };
    let groupings = [grouping(7, vec![3]), grouping(5, vec![1, 2])];
    let (design, outcome) = (
        design(rows, &columns),
        Outcome::Classes((0..rows).map(|_| rng.below(4) as u32).collect()),
    );
    let family = Ordinal { link: Link::Probit, levels: 4 };
    let likelihood =
        Likelihood::new(Dataset::new(&design, &outcome), &family, &[1, 2, 3], Runtime::default());
    let priors = Priors::new(&likelihood, Prior::T, rows as f64).unwrap();
    let mut density = Density::new(&likelihood, &priors, &groupings);
    density.approximate(&density.start().0).unwrap();
    let point = Vec::from_iter((0..density.dimension).map(|_| 0.4 * normal(rng)));
    let at = |point: &[f64]| {
        let mut gradient = vec![0.0; point.len()];
        (density.differentiate(point, &mut gradient, &mut Workspace::default()), gradient)
    };
    let difference = |index: usize| {
        (at(&moved(&point, index, 1e-5)).0 - at(&moved(&point, index, -1e-5)).0) / 2e-5
    };
    assert_near(&at(&point).1, &Vec::from_iter((0..point.len()).map(difference)), 1e-6);
}
