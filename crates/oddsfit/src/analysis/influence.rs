//! Residuals, influence and collinearity of a binary model.

use std::fmt;
use std::io::Write;

use faer::Mat;
use oddsfit_core::Binary;
use oddsfit_data::Table;
use oddsfit_kernels::{Runtime, Tails};
use serde::Serialize;

use crate::error::{Error, Result, refuse};
use crate::fit::goodness_of_fit::GoodnessOfFit;
use crate::fit::unpenalized::estimates::UnpenalizedFit;
use crate::output::csv::CsvWriter;
use crate::predict::fit::Fit;
use crate::prepare::Prepared;
use crate::prepare::model_data::ModelColumns;

/// How much the other terms inflate one term's variance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inflation {
    /// The term.
    pub name: String,
    /// The generalized variance inflation factor of Fox and Monette (1992).
    pub vif: f64,
    /// Its number of coefficients.
    pub df: usize,
}

/// One value for each row of the table, which is NaN where the fit did not use the row.
/// A row with a frequency gets the values of one of the rows that it stands for.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The fitted probability.
    pub fitted: Vec<f64>,
    /// The observed share of events less that.
    #[serde(skip)]
    pub response_residual: Vec<f64>,
    /// The residual over its standard deviation.
    pub pearson_residual: Vec<f64>,
    /// The signed root of the row's share of the deviance.
    pub deviance_residual: Vec<f64>,
    /// The diagonal of the hat matrix.
    pub leverage: Vec<f64>,
    /// Cook's distance.
    pub cooks_distance: Vec<f64>,
    /// One for each term.
    pub variance_inflation: Vec<Inflation>,
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Diagnostics")
            .field("rows", &self.fitted.len())
            .field("variance_inflation", &self.variance_inflation)
            .finish_non_exhaustive()
    }
}

impl Diagnostics {
    /// The values of the rows, by name.
    pub fn columns(&self) -> [(&'static str, &[f64]); 5] {
        [
            ("fitted", &self.fitted),
            ("pearson_residual", &self.pearson_residual),
            ("deviance_residual", &self.deviance_residual),
            ("leverage", &self.leverage),
            ("cooks_distance", &self.cooks_distance),
        ]
    }

    /// The `most` rows with the greatest Cook's distances, from the greatest.
    pub fn most_influential(&self, most: usize) -> Vec<usize> {
        let mut rows: Vec<usize> =
            (0..self.fitted.len()).filter(|&row| self.cooks_distance[row].is_finite()).collect();
        let greater = |a: &usize, b: &usize| {
            self.cooks_distance[*b].total_cmp(&self.cooks_distance[*a]).then(a.cmp(b))
        };
        if most < rows.len() {
            rows.select_nth_unstable_by(most, greater);
        }
        rows.truncate(most);
        rows.sort_by(greater);
        rows
    }

    /// Writes the values of the rows as CSV.
    pub fn write_csv(&self, out: &mut dyn Write) -> std::io::Result<()> {
        let (columns, mut header) = (self.columns(), CsvWriter::new());
        header.line(columns.map(|column| column.0));
        out.write_all(&header.finish())?;
        CsvWriter::write_rows(out, self.fitted.len(), &Runtime::default(), |writer, row| {
            columns.iter().for_each(|column| writer.number(column.1[row]))
        })
    }
}

/// The diagnostics of each row of `table`, which must be the one that was fitted.
pub(crate) fn row_diagnostics(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Diagnostics> {
    if fit.random.is_some() || fit.summary.correlation.is_some() {
        return Err(Error::Data(
            "a model with random effects, absorbed factors or a working correlation has no residuals and leverages by row"
                .into(),
        ));
    }
    refuse(
        fit.summary.pooling.is_some(),
        "a pooled fit has no residuals and leverages by row; fit one completed table, or the complete rows, for those",
    )?;
    refuse(
        fit.has_draws(),
        "a posterior has no residuals and leverages by row; `loo` says whether any row weighs too much",
    )?;
    fit.require_errors("residuals and leverages", fit.summary.family.has_one_probability())?;
    let table = &*table.conformed(&fit.schema, runtime)?;
    // A model keeps no rows and may keep only robust errors, so the information comes from a refit.
    let Prepared { model_data, frame, .. } =
        Prepared::restricted(&fit.spec, table, runtime, Some((&fit.encoding, &|_| true)))?;
    let family = Binary::new(fit.summary.link);
    let solved = UnpenalizedFit::new(
        &fit.spec,
        &model_data,
        &model_data.likelihood(&model_data.observed.outcome, &family, runtime),
    )?;
    let estimate = &solved.estimate;
    let same = GoodnessOfFit::new(&model_data, estimate.loss(), 0.0, None);
    if (same.log_likelihood - fit.summary.log_likelihood).abs() > 1e-8 * estimate.loss() {
        return Err(Error::Data(
            "diagnostics need the data that the model was fitted to, and these give another fit"
                .into(),
        ));
    }
    let (mut eta, mut tails) =
        (estimate.likelihood().linear_predictors(estimate.parameters())?, Tails::default());
    model_data.offset.iter().for_each(|offset| oddsfit_kernels::add_scaled(&mut eta, 1.0, offset));
    fit.summary.link.fill(&mut tails, &eta);
    let (mut columns, parameters) = (
        [(); 6].map(|()| vec![f64::NAN; table.rows()]),
        fit.summary.edf.unwrap_or(estimate.likelihood().free_parameters() as f64),
    );
    for (index, leverage) in oddsfit_core::leverages(estimate)?.into_iter().enumerate() {
        let (y, trials, leverage) = (
            model_data.observed.outcome.share(index, 0, 1),
            estimate.likelihood().data.weight(index) / model_data.frequency_of(index),
            leverage / model_data.frequency_of(index),
        );
        let (log_p, log_q) = (tails.log_lower[index], tails.log_upper[index]);
        let side = |share: f64, value: f64| if share > 0.0 { share * value } else { 0.0 };
        let pearson = trials.sqrt()
            * (side(y, (0.5 * (log_q - log_p)).exp())
                - side(1.0 - y, (0.5 * (log_p - log_q)).exp()));
        let deviance =
            2.0 * trials * (side(y, y.ln() - log_p) + side(1.0 - y, (1.0 - y).ln() - log_q));
        let values = [
            log_p.exp(),
            y - log_p.exp(),
            pearson,
            deviance.max(0.0).sqrt().copysign(pearson),
            leverage,
            pearson * pearson * leverage / (parameters * (1.0 - leverage).powi(2)),
        ];
        columns.iter_mut().zip(values).for_each(|(column, value)| column[frame.row(index)] = value);
    }
    let [fitted, response_residual, pearson_residual, deviance_residual, leverage, cooks_distance] =
        columns;
    Ok(Diagnostics {
        fitted,
        response_residual,
        pearson_residual,
        deviance_residual,
        leverage,
        cooks_distance,
        variance_inflation: inflation(&model_data.columns, &solved)?,
    })
}

/// det(Rₜₜ) · det((R⁻¹)ₜₜ) for each term t, where R is the correlation matrix of the slopes.
fn inflation(columns: &ModelColumns, solved: &UnpenalizedFit) -> Result<Vec<Inflation>> {
    use faer::linalg::solvers::DenseSolveCore;
    let covariance = solved.estimate.covariance()?;
    let slopes: Vec<_> = solved
        .estimated()
        .into_iter()
        .map(|index| &columns.coefficients[index])
        .filter(|coefficient| coefficient.term.is_some())
        .collect();
    let cell = |i: usize, j: usize| covariance[(slopes[i].column, slopes[j].column)];
    let correlation = Mat::from_fn(slopes.len(), slopes.len(), |i, j| {
        cell(i, j) / (cell(i, i).sqrt() * cell(j, j).sqrt())
    });
    let inverse = correlation.partial_piv_lu().inverse();
    let of_term = |(term, outline): (usize, &crate::prepare::model_data::TermOutline)| {
        let (first, df) = (
            slopes.iter().position(|slope| slope.term == Some(term))?,
            slopes.iter().filter(|slope| slope.term == Some(term)).count(),
        );
        Some(Inflation {
            name: outline.name.clone(),
            vif: (correlation.submatrix(first, first, df, df)
                * inverse.submatrix(first, first, df, df))
            .determinant(),
            df,
        })
    };
    Ok(columns.terms.iter().enumerate().filter_map(of_term).collect())
}
