//! Newton's and the BFGS method for a likelihood that need not be concave, in whitened parameters.
//!
//! The descent that other fits use needs a convex objective with exact values. A marginal likelihood
//! has a saddle wherever a variance is zero, and its values carry the error of a quadrature.

use faer::{Mat, Side};
use oddsfit_kernels::{add_scaled, dot};

use crate::error::{Error, Result};
use crate::linalg::product;

/// Newton decrements, in squared standard errors. The step that is left is still taken.
pub(crate) const ROUGH_DECREMENT: f64 = 1e-3;
pub(crate) const FINAL_DECREMENT: f64 = 1e-8;
/// Below this decrement the loss may change by less than its error, so the slope judges a step.
const SMALL_DECREMENT: f64 = 0.05;
/// A direction with less curvature has a standard error above 100 in whitened units. It is flat.
const LEAST_CURVATURE: f64 = 1e-4;
/// A direction that curves down by more than this is tried as a way off a saddle, for this length.
const SADDLE_CURVATURE: f64 = -1e-2;
const SADDLE_STEP: f64 = 0.05;
/// Round figures, far above what a fit needs.
const MOST_STEPS: usize = 400;
const MOST_HALVINGS: usize = 25;

/// A loss and its gradient, with its Hessian where that has a closed form.
#[derive(Clone)]
pub(crate) struct Evaluation {
    pub loss: f64,
    pub gradient: Vec<f64>,
    pub hessian: Option<Mat<f64>>,
}

/// A negative log-likelihood.
pub(crate) trait Surface {
    /// The loss and its derivatives, unless they are not finite.
    fn evaluate(&self, params: &[f64]) -> Result<Option<Evaluation>>;

    /// The step of finite differences of the gradient.
    fn difference_step(&self) -> f64;

    /// Fails once a parameter is on its way to infinity.
    fn check_bounded(&self, params: &[f64]) -> Result<()>;

    /// The Hessian at `params`, from forward differences of the `gradient` there.
    fn differenced_hessian(&self, params: &[f64], gradient: &[f64]) -> Result<Mat<f64>> {
        let (step, mut hessian) = (self.difference_step(), Mat::zeros(params.len(), params.len()));
        for column in 0..params.len() {
            let found = self.evaluate(&moved(params, column, step))?.ok_or(Error::Overflow)?;
            for (row, (new, old)) in found.gradient.iter().zip(gradient).enumerate() {
                hessian[(row, column)] += 0.5 * (new - old) / step;
                hessian[(column, row)] += 0.5 * (new - old) / step;
            }
        }
        Ok(hessian)
    }
}

/// `params` with a `step` added to the one at `index`.
pub(crate) fn moved(params: &[f64], index: usize, step: f64) -> Vec<f64> {
    let mut moved = params.to_vec();
    moved[index] += step;
    moved
}

impl Evaluation {
    /// Adds that of other rows.
    pub fn merged(mut self, more: Self) -> Self {
        self.loss += more.loss;
        add_scaled(&mut self.gradient, 1.0, &more.gradient);
        self.hessian.iter_mut().zip(more.hessian).for_each(|(total, more)| *total += more);
        self
    }

    pub fn is_finite(&self) -> bool {
        (self.loss + self.gradient.iter().sum::<f64>()).is_finite()
    }
}

/// A term that is added to the loss. Its evaluation has a Hessian.
pub(crate) type Penalty<'a> = &'a dyn Fn(&[f64]) -> Evaluation;

/// Parameters, the likelihood there, and the best knowledge of its Hessian.
#[derive(Clone)]
pub(crate) struct Iterate {
    pub params: Vec<f64>,
    pub found: Evaluation,
    pub hessian: Mat<f64>,
    /// Whether `hessian` was computed here, and not updated from elsewhere.
    pub is_exact: bool,
    pub decrement: f64,
    pub steps: usize,
}

/// The inverse of a `hessian` whose eigenvalues are made positive, and the least of those as it was,
/// with its vector.
pub(crate) fn positive_inverse(hessian: &Mat<f64>) -> Result<(Mat<f64>, f64, Vec<f64>)> {
    let eigen = hessian.self_adjoint_eigen(Side::Lower).map_err(|_| Error::Overflow)?;
    let (vectors, values) = (eigen.U(), eigen.S());
    let scaled = Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| {
        vectors[(i, j)] / values[j].abs().max(LEAST_CURVATURE)
    });
    Ok((scaled * vectors.transpose(), values[0], vectors.col(0).iter().copied().collect()))
}

impl Iterate {
    /// Evaluates `params`. An `earlier` Hessian saves computing one that has no closed form.
    pub fn new(model: &dyn Surface, params: Vec<f64>, earlier: Option<&Mat<f64>>) -> Result<Self> {
        let mut found = model.evaluate(&params)?.ok_or(Error::Overflow)?;
        let is_exact = found.hessian.is_some() || earlier.is_none();
        let hessian = match found.hessian.take().or_else(|| earlier.cloned()) {
            Some(hessian) => hessian,
            None => model.differenced_hessian(&params, &found.gradient)?,
        };
        Ok(Self { params, found, hessian, is_exact, decrement: f64::INFINITY, steps: 0 })
    }

    /// Moves to `params`, and updates the Hessian by BFGS unless `found` has its own.
    fn advance(&mut self, params: Vec<f64>, mut found: Evaluation) {
        self.is_exact = found.hessian.is_some();
        let difference =
            |new: &[f64], old: &[f64]| Vec::from_iter(new.iter().zip(old).map(|(a, b)| a - b));
        let (step, change) =
            (difference(&params, &self.params), difference(&found.gradient, &self.found.gradient));
        let expected = product(&self.hessian, &step);
        let (seen, assumed) = (dot(&step, &change), dot(&step, &expected));
        if let Some(hessian) = found.hessian.take() {
            self.hessian = hessian;
        } else if seen > 0.0 && assumed > 0.0 {
            self.hessian += Mat::from_fn(step.len(), step.len(), |i, j| {
                change[i] * change[j] / seen - expected[i] * expected[j] / assumed
            });
        }
        (self.params, self.found, self.steps) = (params, found, self.steps + 1);
    }

    /// Descends until the Newton decrement is below `tolerance`, and returns the step that is left.
    /// If it must `verify` that, it does so with the Hessian itself, and checks for a saddle.
    pub fn descend(
        &mut self,
        model: &dyn Surface,
        penalty: Option<Penalty>,
        tolerance: f64,
        verify: bool,
    ) -> Result<Vec<f64>> {
        let penalized = |params: &[f64], found: &Evaluation| {
            let Some(mut total) = penalty.map(|penalty| penalty(params)) else {
                return Evaluation { hessian: None, ..found.clone() };
            };
            total.loss += found.loss;
            add_scaled(&mut total.gradient, 1.0, &found.gradient);
            total
        };
        let mut stale_steps = 0;
        for _ in 0..MOST_STEPS {
            let here = penalized(&self.params, &self.found);
            let hessian =
                here.hessian.map_or_else(|| self.hessian.clone(), |more| more + &self.hessian);
            let (inverse, least, flattest) = positive_inverse(&hessian)?;
            let mut step =
                Vec::from_iter(product(&inverse, &here.gradient).into_iter().map(|own| -own));
            self.decrement = -dot(&step, &here.gradient);
            let is_stationary = self.decrement < tolerance;
            let is_saddle = is_stationary && self.is_exact && least < SADDLE_CURVATURE;
            if is_stationary && !is_saddle && (self.is_exact || !verify) {
                return Ok(step);
            }
            let mut accepted = None;
            // Updates cannot mend a Hessian that is not positive, and go stale along a curved valley.
            let is_stale = !self.is_exact
                && (is_stationary
                    || stale_steps > 2 * step.len() + 5
                    || (least < 0.0 && stale_steps > 2));
            let mut trial = if is_saddle {
                flattest.iter().map(|own| own * SADDLE_STEP).collect()
            } else {
                step.clone()
            };
            let longest = trial
                .iter()
                .zip(&self.params)
                .map(|(step, own)| step.abs() / (1.0 + 0.5 * own.abs()))
                .fold(1.0, f64::max);
            trial.iter_mut().for_each(|own| *own /= longest);
            for _ in 0..if is_stale {
                0
            } else if is_saddle {
                4
            } else {
                MOST_HALVINGS
            } {
                let params =
                    Vec::from_iter(self.params.iter().zip(&trial).map(|(own, step)| own + step));
                if let Some(found) = model.evaluate(&params)? {
                    let (there, slope) = (penalized(&params, &found), dot(&trial, &here.gradient));
                    let is_flatter = dot(&trial, &there.gradient) < -0.9 * slope
                        && there.loss < here.loss + SMALL_DECREMENT;
                    if there.loss < here.loss + 1e-4 * slope - tolerance * f64::from(is_saddle)
                        || (self.decrement < SMALL_DECREMENT && !is_saddle && is_flatter)
                    {
                        accepted = Some((params, found));
                        break;
                    }
                }
                trial.iter_mut().for_each(|own| *own *= 0.5);
            }
            match accepted {
                Some((params, found)) => {
                    self.advance(params, found);
                    model.check_bounded(&self.params)?;
                    stale_steps += 1;
                }
                None if is_saddle => {
                    step.fill(0.0);
                    return Ok(step);
                }
                None if self.is_exact => break,
                None => {
                    self.hessian = model.differenced_hessian(&self.params, &self.found.gradient)?;
                    (self.is_exact, stale_steps) = (true, 0);
                }
            }
        }
        Err(Error::NotConverged { what: "the fit" })
    }
}
