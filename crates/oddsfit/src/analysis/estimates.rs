//! The coefficients and their covariance matrix, on the scale of the data.

use crate::error::{Result, refuse};
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::{LinearFunction, LinearPredictor, value_of};
use crate::results::summary::{Term, blank_terms};

/// A fit's coefficients with their covariance, in the order of [`Summary::terms`](crate::Summary::terms).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimates {
    /// Each coefficient's name, as `class/name` in a model with several classes.
    pub names: Vec<String>,
    /// Each estimate, or NaN if there is none.
    pub values: Vec<f64>,
    /// The rows of the covariance matrix, whose diagonal holds the squared standard errors.
    ///
    /// A cell is NaN if either term has no standard error, or if their classes were fitted apart.
    pub covariance: Vec<Vec<f64>>,
    /// The degrees of freedom of tests and intervals, if they use the t distribution and not the normal.
    pub df: Option<f64>,
}

pub(crate) fn estimates(fit: &Fit) -> Result<Estimates> {
    refuse(
        fit.spec.is_penalized(),
        "a penalized or bounded fit has no covariance matrix; refit without `--penalty`, `--lower` and `--upper`",
    )?;
    let (terms, first) = (&fit.summary.terms, &fit.predictors[0]);
    // The table lists the predictors one after another, and each one's parameters in this order.
    let order = blank_terms(
        &fit.summary,
        &fit.encoding.coefficients(),
        first.equations,
        (0..first.estimates.len()).collect(),
    );
    let what = || format!("the covariances of {} coefficients", terms.len());
    oddsfit_kernels::check_room(
        3.0 * (terms.len() as f64).powi(2),
        what,
        "use contrasts for those that are wanted",
    )
    .map_err(oddsfit_core::Error::from)?;
    let mut covariance = vec![vec![f64::NAN; terms.len()]; terms.len()];
    for (block, predictor) in fit.predictors.iter().enumerate() {
        let Some(own) = uncentred_covariance(predictor, fit.encoding.intercept) else { continue };
        let places = (block * order.len()..terms.len()).zip(order.iter().map(|blank| blank.0));
        let with_errors = Vec::from_iter(places.filter(|&(row, _)| terms[row].std_error.is_some()));
        for &(row, i) in &with_errors {
            for &(column, j) in &with_errors {
                // Reading one triangle makes the result symmetric despite rounding.
                covariance[row][column] = own[i.max(j)][i.min(j)];
            }
        }
    }
    Ok(Estimates {
        names: terms.iter().map(Term::full_name).collect(),
        values: terms.iter().map(|term| term.estimate.unwrap_or(f64::NAN)).collect(),
        covariance,
        df: fit.summary.wald().reference.df,
    })
}

/// T V Tᵀ, where V is the covariance of the centred parameters and T takes those to the data's scale.
///
/// Applying T to a vector takes linear time, so the whole takes quadratic time.
fn uncentred_covariance(predictor: &LinearPredictor, intercept: bool) -> Option<Vec<Vec<f64>>> {
    let (covariance, first_cut) = (predictor.covariance.as_ref()?, predictor.first_cut());
    let coefficients =
        Vec::from_iter((0..first_cut).map(|index| predictor.function(index, intercept)));
    // Centring moves all cut points of an equation by the same amount, which is summed once.
    let cut_shifts = Vec::<LinearFunction>::from_iter(
        (0..predictor.equations)
            .map(|equation| predictor.function(first_cut + equation, intercept).split_off(1)),
    );
    let uncentred = |values: Vec<f64>| {
        let shifts = Vec::from_iter(cut_shifts.iter().map(|own| value_of(own, &values)));
        let cuts =
            values[first_cut..].iter().zip(shifts.iter().cycle()).map(|(cut, shift)| cut + shift);
        Vec::from_iter(coefficients.iter().map(|function| value_of(function, &values)).chain(cuts))
    };
    let all = || 0..predictor.estimates.len();
    let row = |i: usize| all().map(|j| covariance.get(i, j)).collect();
    let half = Vec::from_iter(all().map(row).map(uncentred));
    Some(all().map(|j| uncentred(half.iter().map(|row| row[j]).collect())).collect())
}
