//! Imputes labels by a binary, ordinal or multinomial model with drawn coefficients.

use faer::MatRef;
use oddsfit_kernels::{Dense, Design, Layout, Rng, Runtime, add_scaled, dot};

use super::{Variable, noise};
use crate::dataset::Dataset;
use crate::dataset::outcome::Outcome;
use crate::distributions::logit;
use crate::error::{Error, Result};
use crate::family::binary::Binary;
use crate::family::link::Link;
use crate::family::multinomial::Multinomial;
use crate::family::ordinal::Ordinal;
use crate::family::{InformationKind, LikelihoodFamily};
use crate::likelihood::Likelihood;
use crate::linalg::cholesky::Cholesky;

/// The precision of a normal prior with a deviation of 2.5 on each slope. It keeps a separated or
/// collinear model finite, and its draws on the right side.
const PRIOR_PRECISION: f64 = 0.16;
/// The squared standard errors, for each parameter, within which one more Newton step is enough.
const NEAR: f64 = 0.25;
/// A round figure, far above what a strictly convex problem needs.
const MOST_STEPS: usize = 200;

/// Moves `params` to the posterior mode, and returns the factored Hessian near it.
fn posterior_mode(likelihood: &Likelihood, params: &mut [f64]) -> Result<Cholesky> {
    let (coordinates, slopes) =
        (&likelihood.coordinates, likelihood.family.equations()..likelihood.first_cut());
    let precisions = Vec::from_iter(
        (0..params.len()).map(|index| PRIOR_PRECISION * f64::from(slopes.contains(&index))),
    );
    let (mut least, mut accepted) = (f64::INFINITY, likelihood.start());
    for _ in 0..MOST_STEPS {
        let mut totals = likelihood.information(params, InformationKind::Observed)?;
        let value = totals.loss + 0.5 * oddsfit_kernels::weighted_dot(&precisions, params, params);
        if !(value.is_finite() && value <= least) {
            params.iter_mut().zip(&accepted).for_each(|(own, last)| *own = 0.5 * (*own + last));
            continue;
        }
        (least, accepted) = (value, params.to_vec());
        add_scaled(&mut totals.gradient[slopes.clone()], PRIOR_PRECISION, &params[slopes.clone()]);
        let hessian = || {
            let mut matrix = totals.extra.matrix(&coordinates.kept);
            coordinates.add_diagonal(&mut matrix, &precisions);
            matrix
        };
        let factor = Cholesky::on(&likelihood.runtime, hessian)?.ok_or(Error::Overflow)?;
        let gradient = coordinates.reduce(&totals.gradient);
        let mut step = gradient.clone();
        factor.solve_in_place(&mut step, 1);
        add_scaled(params, -1.0, &coordinates.lift(&step));
        if dot(&step, &gradient) < NEAR * step.len() as f64 {
            return Ok(factor);
        }
    }
    Err(Error::NotConverged { what: "an imputation model" })
}

/// A donor for each gap of a label: a row of the class that is drawn for it. `last` holds the
/// coefficients from one cycle to the next, to start from.
pub(super) fn donors(
    own: &Variable,
    [all, gaps]: [MatRef<f64>; 2],
    predictors: &[usize],
    last: &mut Vec<f64>,
    rng: &mut Rng,
    runtime: &Runtime,
) -> Result<Vec<u32>> {
    let classes = own.members.len();
    let member =
        |class: usize, rng: &mut Rng| own.members[class][rng.below(own.members[class].len())];
    if classes == 1 {
        return Ok((0..gaps.nrows()).map(|_| member(0, rng)).collect());
    }
    let (mut labels, mut weights) = (vec![0; all.nrows()], vec![0.0; all.nrows()]);
    for (class, rows) in own.members.iter().enumerate() {
        rows.iter()
            .for_each(|&row| (labels[row as usize], weights[row as usize]) = (class as u32, 1.0));
    }
    let (family, outcome): (&dyn LikelihoodFamily, _) = match classes {
        2 => (
            &Binary::new(Link::Logit),
            Outcome::Flags(labels.iter().map(|&own| u8::from(own == 0)).collect()),
        ),
        _ if own.is_ordered => {
            (&Ordinal { link: Link::Logit, levels: classes }, Outcome::Classes(labels.into()))
        }
        _ => (
            &Multinomial { classes, symmetric: false, smoothing: 0.0 },
            Outcome::Classes(labels.into()),
        ),
    };
    let column = |&column: &usize| {
        all.col(column).try_as_col_major().expect("it is stored by columns").as_slice().into()
    };
    let columns = Layout::Columns(predictors[1..].iter().map(column).collect());
    let design = Design::new(all.nrows(), Some(Dense::Double(columns)), Vec::new(), None);
    let data = Dataset { weights: Some(&weights), ..Dataset::new(&design, &outcome) };
    let used = Vec::from_iter(usize::from(family.cuts() > 0)..predictors.len());
    let likelihood = Likelihood::new(data, family, &used, runtime.clone());
    if last.len() != likelihood.dimension() {
        *last = likelihood.start();
    }
    let factor = posterior_mode(&likelihood, last)?;
    let mut drawn = likelihood.coordinates.lift(&noise(&factor, rng, runtime)?);
    add_scaled(&mut drawn, 1.0, last);

    let (slopes, cuts) = drawn.split_at(likelihood.first_cut());
    let donor = |gap: usize| {
        // The last class is the baseline, and keeps its η of zero.
        let mut eta = vec![0.0; family.equations() + 1];
        for (slopes, &column) in slopes.chunks_exact(family.equations()).zip(predictors) {
            eta.iter_mut().zip(slopes).for_each(|(eta, slope)| *eta += slope * gaps[(gap, column)]);
        }
        let class = if cuts.is_empty() {
            // The greatest of the η plus Gumbel noise falls on each class with its probability.
            eta.iter_mut().for_each(|eta| *eta -= (-rng.uniform().ln()).ln());
            (0..classes).max_by(|&a, &b| eta[a].total_cmp(&eta[b])).unwrap_or(0)
        } else {
            let latent = eta[0] + logit(rng.uniform());
            cuts.iter().filter(|&&cut| cut < latent).count()
        };
        member(class, rng)
    };
    Ok((0..gaps.nrows()).map(donor).collect())
}
