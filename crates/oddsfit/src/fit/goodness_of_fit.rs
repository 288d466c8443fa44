//! How well a model fits, beside the intercept alone.

use crate::prepare::model_data::ModelData;
use crate::results::summary::PseudoR2;

/// The likelihoods and, where parameters can be counted, the criteria that count them.
pub(crate) struct GoodnessOfFit {
    pub log_likelihood: f64,
    pub null_log_likelihood: f64,
    pub deviance: f64,
    pub null_deviance: f64,
    pub aic: Option<f64>,
    pub bic: Option<f64>,
    pub pseudo_r2: Option<PseudoR2>,
}

impl GoodnessOfFit {
    /// From the negative log-likelihoods of the model and of the one without slopes, and the
    /// `count` of parameters.
    pub fn new(model_data: &ModelData, loss: f64, null_loss: f64, count: Option<f64>) -> Self {
        let units = model_data.units();
        let [trials, arrangements, saturated] =
            model_data.sums().grouped.unwrap_or([units, 0.0, 0.0]);
        let log_likelihood = arrangements - loss;
        let cox_snell = -(2.0 * (loss - null_loss) / trials).exp_m1();
        Self {
            log_likelihood,
            null_log_likelihood: arrangements - null_loss,
            deviance: 2.0 * (loss - saturated).max(0.0),
            null_deviance: 2.0 * (null_loss - saturated).max(0.0),
            aic: count.map(|count| 2.0 * (count - log_likelihood)),
            bic: count.map(|count| count * units.ln() - 2.0 * log_likelihood),
            pseudo_r2: (count.is_some() && null_loss > 0.0).then(|| PseudoR2 {
                mcfadden: 1.0 - loss / null_loss,
                cox_snell,
                nagelkerke: cox_snell / -(-2.0 * null_loss / trials).exp_m1(),
            }),
        }
    }
}
