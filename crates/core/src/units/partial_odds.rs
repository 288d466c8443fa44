//! The ordinal model in which some columns have a slope for each cut point (Peterson and Harrell, 1990).
//!
//! P(y ≤ j) = F(cutⱼ − xᵀβ − zᵀγⱼ). The parameters are β, and then γⱼ and cutⱼ for each j in turn.

use faer::{ColRef, Mat};
use oddsfit_kernels::{Intervals, dot};

use super::{UnitFit, UnitLikelihood, total, whitening};
use crate::dataset::outcome::Outcome;
use crate::error::Result;
use crate::estimate::Estimate;
use crate::family::link::Link;
use crate::solver::modified_newton::Evaluation;

/// A round number of rows, whose matrices stay in the cache.
const ROWS_AT_ONCE: usize = 256;

struct PartialOdds {
    link: Link,
    /// Each row's x and then z.
    columns: Vec<f64>,
    shared: usize,
    varying: usize,
    cuts: usize,
    levels: Vec<u32>,
    weights: Vec<f64>,
    offset: Option<Vec<f64>>,
}

impl PartialOdds {
    /// For each of the `rows`, a column with the derivatives of its upper bound or, one `below`, its lower.
    fn bounds(&self, rows: &[usize], below: usize) -> Mat<f64> {
        let (mut matrix, width) =
            (Mat::zeros(self.dimension(), rows.len()), self.shared + self.varying);
        for (index, &row) in rows.iter().enumerate() {
            let cut = (self.levels[row] as usize).wrapping_sub(below);
            if cut < self.cuts {
                let (own, first) =
                    (matrix.col_as_slice_mut(index), self.shared + cut * (self.varying + 1));
                let places = (0..self.shared).chain(first..);
                places
                    .zip(&self.columns[row * width..][..width])
                    .for_each(|(place, value)| own[place] = -value);
                own[first + self.varying] = 1.0;
            }
        }
        matrix
    }
}

impl UnitLikelihood for PartialOdds {
    fn dimension(&self) -> usize {
        self.shared + self.cuts * (self.varying + 1)
    }

    fn units(&self) -> usize {
        self.levels.len()
    }

    fn first_row(&self, unit: usize) -> usize {
        unit
    }

    fn units_at_once(&self) -> usize {
        ROWS_AT_ONCE
    }

    fn evaluate(&self, rows: &[usize], params: &[f64], with_hessian: bool) -> Evaluation {
        let ([upper, lower], mut intervals) =
            ([0, 1].map(|below| self.bounds(rows, below)), Intervals::default());
        let ends = [(&upper, self.cuts, f64::INFINITY), (&lower, 0, f64::NEG_INFINITY)];
        intervals.bounds = ends.map(|(matrix, end, infinity)| {
            let bound = |(index, &row): (usize, &usize)| match self.levels[row] as usize == end {
                true => infinity,
                false => {
                    dot(matrix.col_as_slice(index), params)
                        - self.offset.as_ref().map_or(0.0, |own| own[row])
                }
            };
            rows.iter().enumerate().map(bound).collect()
        });
        intervals.fill(self.link.distribution());
        let Intervals { bounds, log, rates: [high, low], tails: [above, below] } = &intervals;
        let weights = Vec::from_iter(rows.iter().map(|&row| self.weights[row]));
        let weighted =
            |rates: &[f64]| Vec::from_iter(weights.iter().zip(rates).map(|(a, b)| a * b));
        let (at_upper, at_lower) = (weighted(high), weighted(low));
        let gradient =
            &lower * ColRef::from_slice(&at_lower) - &upper * ColRef::from_slice(&at_upper);
        let hessian = with_hessian.then(|| {
            let mixed = |factors: &dyn Fn(usize) -> [f64; 2]| {
                Mat::from_fn(upper.nrows(), rows.len(), |j, i| {
                    factors(i)[0] * upper[(j, i)] + factors(i)[1] * lower[(j, i)]
                })
            };
            let across = |i: usize| -at_upper[i] * low[i];
            &upper
                * mixed(&|i| [at_upper[i] * (high[i] - above.density_slope[i]), across(i)])
                    .transpose()
                + &lower
                    * mixed(&|i| [across(i), at_lower[i] * (low[i] + below.density_slope[i])])
                        .transpose()
        });
        let is_ordered = bounds[0].iter().zip(&bounds[1]).all(|(upper, lower)| upper > lower);
        let loss = if is_ordered { -dot(&weights, &log[..rows.len()]) } else { f64::INFINITY };
        Evaluation { loss, gradient: gradient.iter().copied().collect(), hessian }
    }
}

impl UnitFit {
    /// Frees the slopes of the `nominal` columns of a `plain` ordinal fit. Its parameters are then
    /// those of the design with an equation for each cut point.
    pub fn partial_odds(plain: &Estimate, link: Link, nominal: &[usize]) -> Result<Self> {
        let (likelihood, fitted) = (plain.likelihood(), plain.parameters());
        let (data, cuts, first_cut) =
            (&likelihood.data, likelihood.family.cuts(), likelihood.first_cut());
        let (varying, shared): (Vec<usize>, Vec<usize>) =
            likelihood.columns().iter().partition(|own| nominal.contains(own));
        let Outcome::Classes(levels) = data.outcome else {
            unreachable!("an ordinal outcome is a class")
        };
        let model = PartialOdds {
            link,
            columns: likelihood.dense_rows(&[&shared[..], &varying].concat())?,
            shared: shared.len(),
            varying: varying.len(),
            cuts,
            levels: levels.to_vec(),
            weights: (0..data.rows()).map(|row| data.weight(row)).collect(),
            offset: data.offset.map(<[f64]>::to_vec),
        };
        let (mut start, mut outward) =
            (vec![0.0; model.dimension()], Mat::zeros((first_cut + 1) * cuts, model.dimension()));
        for cut in 0..cuts {
            let first = shared.len() + cut * (varying.len() + 1);
            for (place, &column) in
                (0..shared.len()).chain(first..).zip(shared.iter().chain(&varying))
            {
                (start[place], outward[(column * cuts + cut, place)]) = (fitted[column], 1.0);
            }
            let place = first + varying.len();
            (start[place], outward[(first_cut * cuts + cut, place)]) =
                (fitted[first_cut + cut], 1.0);
        }
        let runtime = &likelihood.runtime;
        let information = total(&model, &start, true, runtime)?.hessian.expect("it was asked for");
        let root = whitening(&information, data.total_weight(), runtime)?;
        Self::new(Box::new(model), &start, &root, outward, runtime)
    }
}
