//! FLAC: Firth's logistic regression with an added covariate (Puhr et al., 2017).

use oddsfit_kernels::Coded;

use crate::dataset::{Dataset, Outcome};
use crate::error::{Error, Result};
use crate::estimate::Estimate;
use crate::likelihood::Likelihood;
use crate::solver::Settings;

impl Estimate<'_> {
    /// Given Firth's estimate of a binary logit, the maximum-likelihood parameters for the data plus
    /// Firth's pseudo-rows, which get an indicator of their own.
    pub fn with_added_covariate(&self) -> Result<Vec<f64>> {
        let (likelihood, data) = (self.likelihood(), &self.likelihood().data);
        let (rows, width) = (data.rows(), data.design.width());
        let twice: Vec<usize> = (0..rows).chain(0..rows).collect();
        let indicator = Coded {
            codes: (0..2 * rows).map(|row| u32::from(row >= rows)).collect(),
            width: 2,
            values: None,
        };
        let design = data
            .design
            .gather(&twice, &likelihood.runtime)?
            .ok_or(Error::NotConverged { what: "FLAC, which cannot take sparse terms," })?
            .with_coded(indicator);
        // A row's two pseudo-rows, each of half its leverage, are one row that is half an event.
        let outcome = Outcome::Shares(
            (0..rows).map(|row| data.outcome.share(row, 0, 1)).chain(vec![0.5; rows]).collect(),
        );
        let weights: Vec<f64> =
            (0..rows).map(|row| data.weight(row)).chain(self.leverages()?).collect();
        let offset: Option<Vec<f64>> = data.offset.map(|offset| offset.repeat(2));
        let augmented = Dataset {
            weights: Some(&weights),
            offset: offset.as_deref(),
            ..Dataset::new(&design, &outcome)
        };
        let columns = [likelihood.columns(), &[width + 1]].concat();
        let fit =
            Likelihood::new(augmented, likelihood.family, &columns, likelihood.runtime.clone())
                .maximize(&Settings::default())?
                .0
                .converged()?;
        Ok(fit.parameters()[..width].to_vec())
    }
}
