//! Prediction, the [`Model`] trait that every kind of model implements, and the model file.

pub(crate) mod active_learning;
pub(crate) mod choices;
pub(crate) mod covariance;
pub(crate) mod derivatives;
pub(crate) mod explanation;
pub(crate) mod fit;
mod fitted_rows;
mod from_fit;
mod intervals;
pub(crate) mod linear_predictor;
pub(crate) mod model_file;
mod posterior;
pub(crate) mod predictions;
pub(crate) mod random_effects;
pub(crate) mod row_predictor;
pub(crate) mod target;
mod term_parts;
mod unused_terms;
mod wald;

use std::io::Write;

use oddsfit_data::{Contents, Needs, Notices, Portion, Schema, Source, Table};
use oddsfit_kernels::Runtime;

use self::predictions::{Blanks, Predictions};
use self::target::Target;
use crate::error::{Error, Result};
use crate::results::evaluation::Evaluation;

/// The bytes of a file that are read at once when it is streamed. A round size, which bounds
/// memory.
pub(crate) const PART_BYTES: usize = 1 << 24;

pub(crate) fn open_table<'a>(
    source: &'a Source,
    needs: &Needs,
    streamed: bool,
    runtime: &Runtime,
) -> Result<Contents<'a>> {
    let whole = if streamed { PART_BYTES } else { usize::MAX };
    Ok(source.open(needs, Portion { whole, part: PART_BYTES, prompt: streamed }, runtime)?)
}

/// Reads the model's columns from a whole file, and predicts every row.
pub(crate) fn predict_from_file(model: &dyn Model, source: &Source) -> Result<Predictions> {
    let runtime = &Runtime::default();
    model.predict_with(&model.read(source, &model.needs(), runtime)?, false, runtime)
}

/// Something that gives probabilities for the rows of a table.
pub trait Model: Sync {
    /// The columns that prediction reads.
    fn needs(&self) -> Needs;

    /// How its columns were typed and read in the fit, so that new rows are read alike.
    fn schema(&self) -> Schema;

    /// The probabilities for each row of `table`, with intervals if they are wanted.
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

    /// Opens the columns in `needs` of a file in this model's format. They come a part at a time if
    /// `streamed` is set and the rows do not depend on one another.
    fn open<'a>(
        &'a self,
        source: &'a Source,
        needs: &Needs,
        streamed: bool,
        runtime: &Runtime,
    ) -> Result<Contents<'a>> {
        open_table(source, needs, streamed, runtime)
    }

    /// Reads the columns in `needs` from a whole file in this model's format.
    fn read(&self, source: &Source, needs: &Needs, runtime: &Runtime) -> Result<Table<'static>> {
        Ok(self
            .open(source, needs, false, runtime)?
            .into_parts()
            .next()
            .expect("there is one table")?)
    }

    /// Writes the predictions for a file as CSV, a part at a time, after its columns in `keep`.
    /// It returns the warnings about rows that have none.
    fn predict_file(
        &self,
        source: &Source,
        keep: &[String],
        intervals: bool,
        runtime: &Runtime,
        out: &mut dyn Write,
    ) -> std::io::Result<Notices> {
        let (mut blanks, mut rows) = (Blanks::default(), 0);
        for (index, table) in
            self.open(source, &self.needs().keeping(keep), true, runtime)?.into_parts().enumerate()
        {
            let table = table.map_err(Error::from)?;
            let found = self.predict_with(&table, intervals, &runtime.unreported())?;
            blanks.merge(&found.blanks);
            rows += found.blank_rows();
            found.write_csv(&table, keep, index == 0, runtime, out)?;
            out.flush()?;
        }
        Ok(blanks.notices(rows))
    }

    #[doc(hidden)]
    fn target(&self) -> Target;

    /// The predictions with their log odds.
    #[doc(hidden)]
    fn predict_with_log_odds(&self, table: &Table, runtime: &Runtime) -> Result<Predictions> {
        self.predict_with(table, false, runtime)
    }

    /// The part of `table` that was fitted, if it is the fitted table and has other rows too.
    #[doc(hidden)]
    fn fitted_part(&self, _table: &Table) -> Option<Table<'static>> {
        None
    }

    /// A warning if `table` has rows of a kind that the fit was told to leave out.
    #[doc(hidden)]
    fn scope_warning(&self, _table: &Table) -> Option<oddsfit_data::Notice> {
        None
    }

    /// Whether `evaluation` is of the rows that were fitted, as far as totals can tell.
    #[doc(hidden)]
    fn was_fitted_to(&self, _evaluation: &Evaluation) -> bool {
        false
    }
}
