//! The means and standard deviations of encoded columns.

use super::variable::{Encoded, VariableKind};
use super::{Encoding, Term};
use crate::error::Result;
use crate::formula::Expr;
use crate::model_frame::ModelFrame;

impl Encoding {
    /// The mean of each coefficient's column, where that takes no pass over the rows. `frame` must
    /// be the rows that the encoding was learned from, and `weighted` says if they have weights.
    ///
    /// A factor has its levels' shares, and a table knows the sum of each of its numeric columns.
    pub fn known_means(&self, frame: &ModelFrame, weighted: bool) -> Vec<Option<f64>> {
        let is_whole_table = !weighted && frame.count() == frame.table().rows();
        let mut means = vec![Some(1.0); usize::from(self.intercept)];
        for (term, span) in self.terms.iter().zip(self.spans()) {
            if let [(variable, skipped)] = Vec::from_iter(self.parts(term))[..] {
                match (&variable.kind, &variable.source) {
                    (VariableKind::Number, Expr::Name(name)) if is_whole_table => {
                        let sum = frame.table().range(name).map(|range| range.sum);
                        let sum = sum.filter(|sum| sum.is_finite());
                        means.push(sum.map(|sum| sum / frame.count() as f64));
                    }
                    (VariableKind::Factor { shares, .. }, _) => {
                        means.extend(shares.iter().skip(skipped).copied().map(Some))
                    }
                    _ => {}
                }
            }
            means.resize(span.end, None);
        }
        means
    }

    /// For each term, the standard deviation in `frame` of its number, or of the product of its
    /// numbers. A term has none if it holds a curve or no number, or if that takes only two values,
    /// one apart, so that one unit is already its natural step.
    pub fn deviations(&self, frame: &ModelFrame, weights: &[f64]) -> Result<Vec<Option<f64>>> {
        let of_term = |term: &Term| {
            let variables = || self.parts(term).map(|part| part.0);
            if variables().any(|variable| variable.is_curve() || variable.is_sparse()) {
                return Ok(None);
            }
            let mut product: Option<Vec<f64>> = None;
            for variable in variables().filter(|variable| variable.levels().is_none()) {
                let Encoded::Columns(columns) = variable.encode(frame)? else { continue };
                let product = product.get_or_insert_with(|| vec![1.0; frame.count()]);
                product.iter_mut().zip(columns[0].iter()).for_each(|(own, value)| *own *= value);
            }
            Ok(product
                .filter(|values| !is_indicator(values))
                .and_then(|values| deviation(values, weights)))
        };
        self.terms.iter().map(of_term).collect()
    }
}

fn is_indicator(values: &[f64]) -> bool {
    let least = oddsfit_kernels::Range::of(values).least;
    values.iter().all(|&value| value == least || value == least + 1.0)
}

fn deviation(mut values: Vec<f64>, weights: &[f64]) -> Option<f64> {
    let total = oddsfit_kernels::sum(weights);
    let mean = oddsfit_kernels::dot(&values, weights) / total;
    values.iter_mut().for_each(|value| *value = (*value - mean).powi(2));
    Some((oddsfit_kernels::dot(&values, weights) / total).sqrt()).filter(|size| size.is_normal())
}
