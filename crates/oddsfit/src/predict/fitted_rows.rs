//! Which rows of its own table a model describes, where that is not all of them.

use oddsfit_data::{Code, Notice, Table};
use oddsfit_kernels::Runtime;

use super::fit::Fit;
use crate::error::{Error, Result};
use crate::prepare::copies::Copies;
use crate::prepare::imputation::Imputations;
use crate::prepare::subset::{count_subset, in_subset};
use crate::results::survey::Subset;

/// The most imputations that are made again to average effects over. Only the rows' mix depends on
/// them, and not the coefficients.
const AVERAGED_IMPUTATIONS: usize = 5;

impl Fit {
    /// The rows in its subset, if `table` is the fitted one as far as counts can tell. Any other
    /// table is taken whole, since a condition such as `year < 2020` would leave none of a later one.
    pub(crate) fn subset_rows(&self, table: &Table) -> Option<Vec<usize>> {
        let (own, fitted) = (count_subset(&self.spec, table).ok()??, self.summary.subset.as_ref()?);
        let inside = in_subset(&self.spec, table).ok()??;
        ((own.inside, own.outside) == (fitted.inside, fitted.outside) && own.outside > 0)
            .then(|| (0..inside.len()).filter(|&row| inside[row]).collect())
    }

    /// Says how many rows of `table` are outside its subset.
    pub(super) fn outside_notice(&self, table: &Table) -> Option<Notice> {
        let Subset { condition, outside, .. } = count_subset(&self.spec, table).ok()??;
        (outside > 0).then(|| {
            Code::Subset.says(format!("{outside} of these rows do not meet `{condition}`, as the fitted rows did. They are used too."))
        })
    }

    /// The rows of each copy in any subset, if `table` has the copies that it pools.
    fn copy_rows(&self, table: &Table) -> Option<Vec<Vec<usize>>> {
        let mut copies = Copies::new(&self.spec, table, self.spec.imputation.as_ref()?).ok()?.rows;
        if let Ok(Some(inside)) = in_subset(&self.spec, table) {
            copies.iter_mut().for_each(|rows| rows.retain(|&row| inside[row]));
        }
        Some(copies)
    }

    /// The rows to measure it on: those in its subset, and of one copy if there are several.
    pub(super) fn measured_rows(&self, table: &Table) -> Option<Vec<usize>> {
        self.copy_rows(table)
            .map(|mut copies| copies.swap_remove(0))
            .or_else(|| self.subset_rows(table))
    }

    /// If it is pooled and `table` is the fitted one, the completed rows of several copies. The
    /// complete rows alone would be another population.
    pub(crate) fn completed_rows(
        &self,
        table: &Table,
        runtime: &Runtime,
    ) -> Result<Option<Table<'static>>> {
        let Some(count) = self.spec.impute else {
            return Ok(self.copy_rows(table).map(|copies| table.taking(&copies.concat())));
        };
        match Imputations::new(&self.spec, table, count.min(AVERAGED_IMPUTATIONS), runtime) {
            Ok(found) if found.rows.len() as f64 == self.summary.n => {
                found.stacked(table).map(Some)
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            _ => Ok(None),
        }
    }
}
