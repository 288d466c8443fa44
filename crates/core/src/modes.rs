//! A search for other optima. Firth's objective is not convex, and in very small samples it, or
//! its profile, can have several.

use faer::Col;
use oddsfit_kernels::add_scaled;

use crate::approximate::Order;
use crate::error::Result;
use crate::objective::{Criterion, Objective};
use crate::solver::{Constraints, Descent, Settings, Solution};

/// Beyond this many rows or coefficients, the search would cost far more than the fit.
const MOST_ROWS: usize = 300;
const MOST_PARAMETERS: usize = 15;
const STARTS: usize = 16;

impl Objective<'_> {
    /// A better optimum than `found` that keeps the `fixed` functions, from starts a few standard
    /// errors away, or `None` if there is no reason to look or none turns up.
    pub(crate) fn better_mode(
        &self,
        found: &Solution,
        fixed: &[Vec<f64>],
        settings: &Settings,
    ) -> Result<Option<Solution>> {
        let small = self.likelihood.data.rows() <= MOST_ROWS
            && self.likelihood.free_parameters() <= MOST_PARAMETERS;
        let (Criterion::Firth, true, Some(root)) = (&self.criterion, small, found.metric.root())
        else {
            return Ok(None);
        };
        let (axes, constraints, mut rng) = (
            root.inverse_root(&self.likelihood.runtime)?,
            Constraints::new(fixed, &found.metric),
            fastrand::Rng::with_seed(0),
        );
        let mut best: Option<Solution> = None;
        for start in 0..STARTS {
            let mut shift: Vec<f64> = (&axes
                * Col::from_fn(axes.ncols(), |_| 2.0 * rng.f64() - 1.0))
            .iter()
            .copied()
            .collect();
            constraints.zero(&mut shift);
            let mut at = found.point.at.clone();
            add_scaled(&mut at, [2.0, 4.0, 7.0, 11.0][start % 4], &shift);
            let (point, mut descent) = (
                self.evaluate(at, Order::Gradient)?,
                Descent::new(self, &Settings { max_iterations: 100, ..*settings }),
            );
            descent.fixed = fixed;
            if point.is_finite() {
                let other = descent.run(point, None)?;
                if other.convergence.converged
                    && other.point.value < best.as_ref().unwrap_or(found).point.value - 1e-6
                {
                    best = Some(other);
                }
            }
        }
        Ok(best)
    }
}
