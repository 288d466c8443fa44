//! Ridge paths on wide sparse designs, such as bags of words.
//!
//! Empty columns are set aside, as they would cost every step as much as the others. With few rows
//! for the columns, the dual problem is solved instead, and the ordinary solver takes over if that is slow.

use crate::dataset::Dataset;
use crate::dual::{Dual, WIDE};
use crate::error::{Error, Result};
use crate::lasso::Shrunk;
use crate::likelihood::Likelihood;
use crate::solver::Settings;

impl Likelihood<'_> {
    /// Hands `visit` the optimum at each of `strengths` times `ridge`, each starting from the one before.
    pub(crate) fn ridge_path(
        &self,
        ridge: &[f64],
        strengths: &[f64],
        start: Option<Vec<f64>>,
        settings: &Settings,
        visit: &mut dyn FnMut(Shrunk) -> Result<()>,
    ) -> Result<()> {
        let (design, scores) = (self.data.design, self.family.scores());
        let mut fitted = vec![false; design.width()];
        self.columns().iter().for_each(|&column| fitted[column] = true);
        let counts = |row: usize| self.data.weight(row) > 0.0;
        let many_empty = design.width() > WIDE
            && self.data.rows() as f64 * design.scattered_per_row() < 20.0 * design.width() as f64;
        let compacted =
            many_empty.then(|| design.compacted(&counts, &self.runtime)).transpose()?.flatten();
        let Some((compact, origins)) = compacted else {
            return self.ridge_steps(ridge, strengths, start, settings, visit);
        };

        let columns = Vec::from_iter((0..origins.len()).filter(|&column| fitted[origins[column]]));
        let likelihood = Likelihood::new(
            Dataset { design: &compact, ..self.data },
            self.family,
            &columns,
            self.runtime.clone(),
        );
        let narrowed = |values: &[f64], each: usize| {
            let mut kept: Vec<f64> = origins
                .iter()
                .flat_map(|origin| &values[origin * each..][..each])
                .copied()
                .collect();
            kept.resize(compact.width() * each, 0.0);
            [&kept, &values[design.width() * each..]].concat()
        };
        let mut widened = |mut fit: Shrunk| {
            let mut at = vec![0.0; self.first_cut()];
            for (origin, values) in origins.iter().zip(fit.at.chunks_exact(scores)) {
                (0..scores).for_each(|score| at[origin * scores + score] = values[score]);
            }
            at.extend(fit.at.drain(likelihood.first_cut()..));
            visit(Shrunk { at, ..fit })
        };
        let start = start.map(|start| narrowed(&start, scores));
        match likelihood.ridge_steps(&narrowed(ridge, 1), strengths, start, settings, &mut widened)
        {
            Err(Error::NonFinite { .. }) => Err(self.explain_non_finite()),
            other => other,
        }
    }

    fn ridge_steps(
        &self,
        ridge: &[f64],
        strengths: &[f64],
        mut start: Option<Vec<f64>>,
        settings: &Settings,
        visit: &mut dyn FnMut(Shrunk) -> Result<()>,
    ) -> Result<()> {
        let mut dual = Dual::new(self, ridge, settings);
        for (index, strength) in strengths.iter().enumerate() {
            let found = dual
                .as_mut()
                .map(|dual| dual.solve(*strength, settings.tolerance))
                .transpose()?
                .flatten();
            // A weaker penalty would only be slower still.
            dual.take_if(|_| found.is_none());
            let fit = match found {
                Some(fit) if fit.convergence.converged => fit,
                near => {
                    let ridge = ridge.iter().map(|ridge| strength * ridge).collect();
                    let estimate =
                        self.ridge(ridge, near.map(|fit| fit.at).or(start.take()), settings)?;
                    let (loss, value) = (estimate.loss(), estimate.value());
                    Shrunk { at: estimate.point.at, loss, value, convergence: estimate.convergence }
                }
            };
            start = (index + 1 < strengths.len()).then(|| fit.at.clone());
            visit(fit)?;
        }
        Ok(())
    }
}
