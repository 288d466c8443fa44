//! The comparison of two models' AUCs in the same rows.

use std::borrow::Cow;

use oddsfit_core::distributions::Reference;
use oddsfit_core::metrics::Placements;
use oddsfit_data::{Code, Needs, Table};
use oddsfit_kernels::Runtime;

use super::binary::one_outcome;
use super::observed::LabelledPredictions;
use super::{Judge, weighted_as};
use crate::error::{Error, Result, refuse};
use crate::predict::Model;
use crate::results::evaluation::{AucComparison, Rows};
use crate::results::inference::{Wald, usual_level};

impl Judge {
    /// The columns that [`Self::compare`] reads.
    pub fn comparison_needs(&self, [first, second]: [&dyn Model; 2]) -> Result<Needs> {
        let mut needs = self.model_needs(first)?;
        needs.add(self.model_needs(second)?);
        Ok(needs)
    }

    /// DeLong's paired test of two `models` of one yes-or-no outcome, in the rows of `table` that both predict.
    pub fn compare(
        &self,
        models: [&dyn Model; 2],
        table: &Table,
        runtime: &Runtime,
    ) -> Result<AucComparison> {
        self.comparison_needs(models)?;
        let targets = models.map(|own| own.target());
        refuse(
            targets.iter().any(|own| !own.spec.chosen_family().has_one_probability()),
            "AUCs are compared for the binary family; `evaluate` measures each of these models",
        )?;
        let [first, second] = models.map(|own| table.conformed(&own.schema(), runtime));
        let tables =
            [first?, second?].map(|own| models[0].fitted_part(&own).map_or(own, Cow::Owned));
        let [first, second] =
            [0, 1].map(|own| models[own].predict_with(&tables[own], false, runtime));
        let mut predictions = [first?, second?];
        for row in 0..predictions[0].rows() {
            if predictions.iter().any(|own| own.probabilities[0][row].is_nan()) {
                predictions.iter_mut().for_each(|own| own.probabilities[0][row] = f64::NAN);
            }
        }
        let [first, second] = [0, 1].map(|own| {
            LabelledPredictions::new(
                &weighted_as(models[own].target(), self, &tables[own]),
                &tables[own],
                &predictions[own],
            )
        });
        let both = [first?, second?];
        refuse(
            both[0].shares != both[1].shares || both[0].weights != both[1].weights,
            "the two models differ in their outcome, its positive label or their weights, so their AUCs do not pair",
        )?;
        let share = both[0].total(|row| both[0].shares[0][row]) / both[0].total(|_| 1.0);
        if share.fract() == 0.0 {
            return Err(one_outcome(&both[0].outcome));
        }
        let [first, second] = both
            .each_ref()
            .map(|own| Placements::new(&own.predictions.probabilities[0], own.cases(0)));
        let (auc, difference) = ([first.auc, second.auc], second.less(&first));
        let found = match both.iter().find_map(LabelledPredictions::cluster_codes) {
            Some(clusters) => {
                difference.clustered_error(&clusters).map(|(error, df)| (error, Some(df)))
            }
            None => difference.error().map(|error| (error, None)),
        };
        let (error, df) = found.ok_or_else(|| {
            Error::Data(
                "an AUC's error needs two rows of each outcome, in two clusters; use more rows"
                    .into(),
            )
        })?;
        let level = self.conf_level.or(targets[0].spec.conf_level).unwrap_or(usual_level());
        let mut difference = Wald::new(Reference { level, df }).infer(difference.auc, error);
        if error == 0.0 && difference.estimate == 0.0 {
            (difference.z, difference.p_value) = (0.0, 1.0);
        }
        let brief = Self { is_brief: true, ..self.clone() };
        let origins = models.map(|own| brief.model(own, table, runtime).map(|own| own.rows));
        let is_fitted = origins.into_iter().collect::<Result<Vec<_>>>()?.contains(&Rows::Training);
        let warning = is_fitted.then(|| {
            Code::Approximation.says("These are the fitted rows, which favour the larger model, and where DeLong's test does not hold for nested ones. Compare on held-out rows, or by the likelihood ratio.")
        });
        let n = both[0].seen(&vec![1.0; both[0].predictions.rows()]);
        Ok(AucComparison {
            auc,
            difference,
            n,
            conf_level: level,
            warnings: warning.into_iter().collect(),
        })
    }
}
