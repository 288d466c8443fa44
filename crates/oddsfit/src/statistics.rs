//! How well a model fits, beside the intercept alone.

use crate::problem::Problem;
use crate::summary::{PseudoR2, Summary};

/// Fills in the likelihoods and, given the number of parameters, the criteria that count them.
pub(crate) fn fill(
    summary: &mut Summary,
    problem: &Problem,
    loss: f64,
    null_loss: f64,
    parameters: Option<usize>,
) {
    let units = problem.units();
    let [trials, arrangements, saturated] = problem.sums().grouped.unwrap_or([units, 0.0, 0.0]);
    (summary.log_likelihood, summary.null_log_likelihood) =
        (arrangements - loss, arrangements - null_loss);
    (summary.deviance, summary.null_deviance) =
        (2.0 * (loss - saturated).max(0.0), 2.0 * (null_loss - saturated).max(0.0));
    let Some(parameters) = parameters else { return };
    let count = parameters as f64;
    summary.n_parameters = Some(parameters);
    summary.aic = Some(2.0 * (count - summary.log_likelihood));
    summary.bic = Some(count * units.ln() - 2.0 * summary.log_likelihood);
    let cox_snell = -(2.0 * (loss - null_loss) / trials).exp_m1();
    summary.pseudo_r2 = (null_loss > 0.0).then(|| PseudoR2 {
        mcfadden: 1.0 - loss / null_loss,
        cox_snell,
        nagelkerke: cox_snell / -(-2.0 * null_loss / trials).exp_m1(),
    });
}
