//! Fitted parameters as a model keeps them.
//!
//! They are the coefficients of centred columns. On the user's scale, the variance of a prediction
//! from a column far from zero would be a difference of huge numbers.

use faer::Mat;
use oddsfit_data::{Coefficient, Combinations};
use serde::{Deserialize, Serialize};

use super::covariance::CovarianceMatrix;
use crate::results::inference::Wald;
use crate::results::summary::Term;

/// A linear function of the parameters, as pairs of an index and a factor.
pub(crate) type LinearFunction = Vec<(usize, f64)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LinearPredictor {
    /// The number of linear predictors in a row. Model files call it `scores`.
    #[serde(rename = "scores")]
    pub equations: usize,
    /// What is subtracted from each coefficient's column.
    pub centres: Vec<f64>,
    /// Each coefficient's values for all equations, side by side, and then any cut points or dissimilarities.
    pub estimates: Vec<f64>,
    /// What predictions use instead, after FLIC or FLAC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covariance: Option<CovarianceMatrix>,
    /// In a pooled fit, each imputation's estimates less their mean, scaled so that their squares add
    /// up to what imputation adds to the covariance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imputations: Vec<Vec<f64>>,
    /// In a Bayesian fit, the parameters at each draw, one chain after another. The estimates are their medians.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub draws: Vec<Vec<f64>>,
    /// Directions in which separated data leave the estimates unbounded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unbounded: Vec<Vec<f64>>,
    /// If terms are aliased, the test of whether a new row's prediction is estimable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub null_vector: Option<NullVector>,
}

/// A vector in the null space of the fitted design. A new row's prediction is estimable only if its
/// product with this is zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NullVector {
    pub constant: f64,
    pub factors: Vec<f64>,
}

impl NullVector {
    /// The largest product that counts as zero. It is loose enough for values rounded to a float32.
    pub const TOLERANCE: f64 = 1e-4;
}

/// Where each of a predictor's parameters lies among those of the design.
pub(crate) struct ParameterMap {
    indices: Vec<usize>,
    dimension: usize,
}

impl ParameterMap {
    pub fn new(coefficients: &[Coefficient], width: usize, equations: usize, cuts: usize) -> Self {
        let slopes = coefficients.iter().flat_map(|coefficient| {
            coefficient.column * equations..(coefficient.column + 1) * equations
        });
        Self {
            indices: slopes.chain(width * equations..width * equations + cuts).collect(),
            dimension: width * equations + cuts,
        }
    }

    pub fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.indices.iter().map(|&position| values[position]).collect()
    }

    pub fn scatter(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut all = vec![0.0; self.dimension];
        values.into_iter().for_each(|(index, value)| all[self.indices[index]] += value);
        all
    }

    pub fn gather_triangle(&self, matrix: &Mat<f64>) -> CovarianceMatrix {
        let line = |(index, &row): (usize, &usize)| {
            self.indices[..=index].iter().map(|&column| matrix[(column, row)]).collect()
        };
        CovarianceMatrix::Triangle(self.indices.iter().enumerate().map(line).collect())
    }

    pub fn scatter_triangle(&self, triangle: &[Vec<f64>]) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.dimension, self.dimension);
        for (line, &row) in triangle.iter().zip(&self.indices) {
            for (&value, &column) in line.iter().zip(&self.indices) {
                (matrix[(row, column)], matrix[(column, row)]) = (value, value);
            }
        }
        matrix
    }
}

impl LinearPredictor {
    pub fn new(equations: usize, centres: Vec<f64>, estimates: Vec<f64>) -> Self {
        Self {
            equations,
            centres,
            estimates,
            corrected: None,
            covariance: None,
            imputations: Vec::new(),
            draws: Vec::new(),
            unbounded: Vec::new(),
            null_vector: None,
        }
    }

    /// The same predictor for new coefficients, each of which is a combination of its own.
    pub fn combined(&self, combinations: &Combinations) -> Self {
        let of_equation = |combination: &LinearFunction, equation: usize| {
            combination
                .iter()
                .map(|&(coefficient, factor)| (coefficient * self.equations + equation, factor))
                .collect()
        };
        let slopes = combinations.iter().flat_map(|combination| {
            (0..self.equations).map(move |equation| of_equation(combination, equation))
        });
        let functions = Vec::<LinearFunction>::from_iter(
            slopes.chain((self.first_cut()..self.estimates.len()).map(|cut| vec![(cut, 1.0)])),
        );
        let each = |functions: &[LinearFunction], values: &Vec<f64>| {
            functions.iter().map(|function| value_of(function, values)).collect()
        };
        Self {
            equations: self.equations,
            centres: each(combinations, &self.centres),
            estimates: each(&functions, &self.estimates),
            corrected: self.corrected.as_ref().map(|corrected| each(&functions, corrected)),
            covariance: self.covariance.as_ref().map(|own| own.of_functions(&functions)),
            imputations: self.imputations.iter().map(|own| each(&functions, own)).collect(),
            draws: self.draws.iter().map(|own| each(&functions, own)).collect(),
            unbounded: self.unbounded.iter().map(|direction| each(&functions, direction)).collect(),
            null_vector: self
                .null_vector
                .as_ref()
                .map(|null| NullVector { factors: each(combinations, &null.factors), ..*null }),
        }
    }

    pub fn first_cut(&self) -> usize {
        self.centres.len() * self.equations
    }

    pub fn cuts(&self) -> usize {
        self.estimates.len() - self.first_cut()
    }

    pub fn for_prediction(&self) -> &[f64] {
        self.corrected.as_deref().unwrap_or(&self.estimates)
    }

    /// Parameter `index` for the uncentred columns. Centring moves only the intercepts and the cut
    /// points.
    pub fn function(&self, index: usize, intercept: bool) -> LinearFunction {
        let (equation, sign) = match index {
            _ if index >= self.first_cut() => ((index - self.first_cut()) % self.equations, 1.0),
            _ if intercept && index < self.equations => (index, -1.0),
            _ => return vec![(index, 1.0)],
        };
        let shifts = self.centres.iter().enumerate().filter(|(_, centre)| **centre != 0.0);
        std::iter::once((index, 1.0))
            .chain(shifts.map(|(coefficient, centre)| {
                (coefficient * self.equations + equation, sign * centre)
            }))
            .collect()
    }

    /// A `function`'s factor on every estimate.
    pub fn gradient(&self, function: &LinearFunction) -> Vec<f64> {
        let mut gradient = vec![0.0; self.estimates.len()];
        function.iter().for_each(|&(index, factor)| gradient[index] += factor);
        gradient
    }

    /// The covariance of two functions of the estimates.
    pub fn covariance_of(&self, first: &LinearFunction, second: &LinearFunction) -> Option<f64> {
        self.covariance.as_ref().map(|own| own.between(first, second))
    }

    /// The variance of a function of the estimates that has this `gradient`, or NaN without a covariance.
    pub fn variance_along(&self, gradient: &[f64]) -> f64 {
        self.covariance.as_ref().map_or(f64::NAN, |own| own.variance_along(gradient))
    }

    /// A `term` with the estimate of parameter `index` for the uncentred columns, and Wald's inference.
    pub fn inferred(&self, mut term: Term, index: usize, intercept: bool, wald: Wald) -> Term {
        let function = self.function(index, intercept);
        let estimate = *term.estimate.insert(value_of(&function, &self.estimates));
        term.set_wald(
            estimate,
            self.covariance_of(&function, &function).map_or(f64::NAN, f64::sqrt),
            wald,
        );
        term
    }

    /// Whether its sizes agree with one another and with a model's, as a loaded one's must.
    pub fn has_shape(&self, coefficients: usize, equations: usize, cuts: usize) -> bool {
        let size = coefficients * equations + cuts;
        (self.equations, self.centres.len(), self.estimates.len())
            == (equations, coefficients, size)
            && self.null_vector.as_ref().is_none_or(|null| null.factors.len() == coefficients)
            && self
                .corrected
                .iter()
                .chain(&self.unbounded)
                .chain(&self.imputations)
                .chain(&self.draws)
                .all(|values| values.len() == size)
            && self.covariance.as_ref().is_none_or(|own| own.has_size(size))
    }
}

pub(crate) fn value_of(function: &LinearFunction, parameters: &[f64]) -> f64 {
    function.iter().map(|&(index, factor)| factor * parameters[index]).sum()
}
