//! How well a model fits, beside the intercept alone.

use oddsfit_core::special::log_choose;
use oddsfit_core::{Dataset, Likelihood, Outcome, Settings};
use oddsfit_kernels::Design;

use crate::error::Result;
use crate::problem::Problem;
use crate::summary::{PseudoR2, Summary};

/// The least loss of the model without slopes.
pub(crate) fn null_loss(likelihood: &Likelihood) -> Result<f64> {
    let bare = Design::new(likelihood.data.rows(), None, Vec::new(), None);
    let columns: Vec<usize> =
        likelihood.columns().iter().copied().filter(|&column| column == 0).collect();
    let null = Likelihood::new(
        Dataset { design: &bare, ..likelihood.data },
        likelihood.family,
        &columns,
        likelihood.runtime.clone(),
    );
    if likelihood.data.offset.is_none() {
        return Ok(null.loss(&null.start())?);
    }
    Ok(null.ridge(vec![0.0], None, &Settings::default())?.converged()?.loss())
}

/// For counts, the log of the ways to arrange them, and the loss of one probability a row.
fn grouping_terms(problem: &Problem) -> (f64, f64) {
    let (Outcome::Shares(shares), rows) = (&problem.observed.outcome, problem.design.rows()) else {
        return (0.0, 0.0);
    };
    let (mut arrangements, mut saturated) = (0.0, 0.0);
    for (row, shares) in shares.chunks_exact(shares.len() / rows).enumerate() {
        let (weight, trials) = (
            problem.weights.as_ref().map_or(1.0, |weights| weights[row]),
            problem.observed.trials.as_ref().map_or(1.0, |trials| trials[row]),
        );
        let (failures, mut left) = ((shares.len() == 1).then(|| 1.0 - shares[0]), trials);
        for share in shares.iter().copied().chain(failures).filter(|&share| share > 0.0) {
            saturated -= weight * share * share.ln();
            arrangements += weight / trials * log_choose(left, (share * trials).min(left));
            left = (left - share * trials).max(0.0);
        }
    }
    (arrangements, saturated)
}

/// Fills in the likelihoods and, given the number of parameters, the criteria that count them.
pub(crate) fn fill(
    summary: &mut Summary,
    problem: &Problem,
    loss: f64,
    null_loss: f64,
    parameters: Option<usize>,
) {
    let (arrangements, saturated) = grouping_terms(problem);
    (summary.log_likelihood, summary.null_log_likelihood) =
        (arrangements - loss, arrangements - null_loss);
    (summary.deviance, summary.null_deviance) =
        (2.0 * (loss - saturated).max(0.0), 2.0 * (null_loss - saturated).max(0.0));
    let Some(parameters) = parameters else { return };
    let (count, units) = (parameters as f64, problem.units());
    summary.n_parameters = Some(parameters);
    summary.aic = Some(2.0 * (count - summary.log_likelihood));
    summary.bic = Some(count * units.ln() - 2.0 * summary.log_likelihood);
    let trials = problem
        .observed
        .trials
        .as_ref()
        .and(problem.weights.as_deref())
        .map_or(units, oddsfit_kernels::sum);
    let cox_snell = -(2.0 * (loss - null_loss) / trials).exp_m1();
    summary.pseudo_r2 = (null_loss > 0.0).then(|| PseudoR2 {
        mcfadden: 1.0 - loss / null_loss,
        cox_snell,
        nagelkerke: cox_snell / -(-2.0 * null_loss / trials).exp_m1(),
    });
}
