//! What every kind of model can do, and the fitted formula that is the usual kind.

use std::io::Write;

use oddsfit_data::{Contents, Encoding, Needs, Portion, Source, Table};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::evaluation::{Evaluation, Target};
use crate::options::Family;
use crate::predictions::Predictions;
use crate::predictor::Predictor;
use crate::spec::Spec;
use crate::summary::{Summary, Term};

/// The bytes of a file that are predicted at once.
pub(crate) const PART_BYTES: usize = 1 << 24;

pub(crate) fn open_table<'a>(
    source: &'a Source,
    needs: &Needs,
    streamed: bool,
    runtime: &Runtime,
) -> Result<Contents<'a>> {
    let whole = if streamed { PART_BYTES } else { usize::MAX };
    Ok(source.open(needs, Portion { whole, part: PART_BYTES }, runtime)?)
}

/// Something that gives probabilities for the rows of a table.
pub trait Model: Sync {
    /// The columns that prediction reads.
    fn needs(&self) -> Needs;

    /// The probabilities for each row of `table`, with 95% intervals if they are wanted.
    fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions>;

    /// The columns that a report or a choice of threshold reads.
    fn report_needs(&self) -> Result<Needs> {
        let mut needs = self.needs();
        needs.add(self.target().needs()?);
        Ok(needs)
    }

    /// The `needs` of a file in the format that this model reads: whole, or a part at a time if its
    /// rows are to be `streamed` and do not depend on one another.
    fn open<'a>(
        &'a self,
        source: &'a Source,
        needs: &Needs,
        streamed: bool,
        runtime: &Runtime,
    ) -> Result<Contents<'a>> {
        open_table(source, needs, streamed, runtime)
    }

    /// The `needs` of a whole file in the format that this model reads.
    fn read(&self, source: &Source, needs: &Needs, runtime: &Runtime) -> Result<Table<'static>> {
        Ok(self
            .open(source, needs, false, runtime)?
            .into_parts()
            .next()
            .expect("there is one table")?)
    }

    /// Writes the predictions for a file as CSV, a part at a time, after its columns in `keep`.
    fn predict_file(
        &self,
        source: &Source,
        keep: &[String],
        intervals: bool,
        runtime: &Runtime,
        out: &mut dyn Write,
    ) -> std::io::Result<()> {
        for (index, table) in
            self.open(source, &self.needs().keeping(keep), true, runtime)?.into_parts().enumerate()
        {
            let table = table.map_err(Error::from)?;
            self.predict_with(&table, intervals, &runtime.unreported())?.write_csv(
                &table,
                keep,
                index == 0,
                runtime,
                out,
            )?;
        }
        Ok(())
    }

    #[doc(hidden)]
    fn target(&self) -> Target;

    /// The predictions with their log odds.
    #[doc(hidden)]
    fn predict_exactly(&self, table: &Table, runtime: &Runtime) -> Result<Predictions> {
        self.predict_with(table, false, runtime)
    }

    /// Whether `evaluation` is of the rows that were fitted, as far as totals can tell.
    #[doc(hidden)]
    fn was_fitted_to(&self, _evaluation: &Evaluation) -> bool {
        false
    }
}

/// A fitted model. It prints as its table, and holds no training rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit {
    pub(crate) spec: Spec,
    pub(crate) encoding: Encoding,
    /// One, or one for each label where those were fitted apart.
    pub(crate) predictors: Vec<Predictor>,
    pub(crate) summary: Summary,
}

impl Fit {
    /// Everything that the fit reports.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The coefficient called `name`, or `class/name` in a model with several classes.
    pub fn term(&self, name: &str) -> Option<&Term> {
        self.summary.terms.iter().find(|term| term.full_name() == name)
    }

    /// A coefficient's odds ratio, if it has one.
    pub fn odds_ratio(&self, name: &str) -> Option<f64> {
        self.term(name)?.odds_ratio
    }

    /// The specification that it was fitted from.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Whether it was fitted to a libsvm file, and so predicts from one.
    pub fn takes_libsvm(&self) -> bool {
        self.encoding.takes_features()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let (summary, classes) = (&self.summary, self.summary.classes.len());
        let (predictors, scores, cuts) = match summary.family {
            _ if classes < 2
                || self.encoding.check().is_err()
                || summary.family != self.spec.chosen_family()
                || self.spec.check().is_err() =>
            {
                return false;
            }
            Family::Binary | Family::Conditional if classes > 2 => return false,
            Family::Binary | Family::Conditional => (1, 1, 0),
            Family::Ordinal => (1, 1, classes - 1),
            Family::Multinomial
                if summary
                    .baseline
                    .as_ref()
                    .is_some_and(|baseline| !summary.classes.contains(baseline)) =>
            {
                return false;
            }
            Family::Multinomial => (1, classes - usize::from(summary.baseline.is_some()), 0),
            Family::OneVsRest | Family::Multilabel if self.spec.is_shrunk() => (1, classes, 0),
            Family::OneVsRest | Family::Multilabel => (classes, 1, 0),
        };
        let coefficients = self.encoding.coefficients().len();
        self.predictors.len() == predictors
            && self.predictors.iter().all(|predictor| predictor.fits(coefficients, scores, cuts))
    }
}
