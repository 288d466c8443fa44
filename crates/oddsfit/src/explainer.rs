//! A model of any kind that says why each row has its prediction.

use oddsfit_data::{Contents, Needs, Schema, Source, Table};
use oddsfit_kernels::Runtime;

use crate::error::{Result, refuse};
use crate::export::{Export, export_fit_explained};
use crate::predict::Model;
use crate::predict::fit::Fit;
use crate::predict::predictions::Predictions;
use crate::predict::target::Target;
use crate::scorecard::Scorecard;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Explained<'a> {
    /// A fit, and the number of reasons.
    Fit(&'a Fit, usize),
    Scorecard(&'a Scorecard),
}

/// A [`Model`] whose predictions and export come with their explanation, as
/// [`Saved::explainer`](crate::Saved::explainer) makes it. It can stream a file like any other.
#[derive(Clone, Copy, Debug)]
pub struct Explainer<'a>(pub(crate) Explained<'a>);

impl<'a> Explainer<'a> {
    fn model(&self) -> &'a dyn Model {
        match self.0 {
            Explained::Fit(fit, _) => fit,
            Explained::Scorecard(card) => card,
        }
    }

    /// The model and its explanation, in a form that can be written as SQL or ONNX.
    pub fn export(&self) -> Result<Export> {
        match self.0 {
            Explained::Fit(fit, reasons) => export_fit_explained(fit, reasons),
            Explained::Scorecard(card) => card.export_explained(),
        }
    }
}

impl Model for Explainer<'_> {
    fn needs(&self) -> Needs {
        self.model().needs()
    }

    fn schema(&self) -> Schema {
        self.model().schema()
    }

    fn open<'a>(
        &'a self,
        source: &'a Source,
        needs: &Needs,
        streamed: bool,
        runtime: &Runtime,
    ) -> Result<Contents<'a>> {
        self.model().open(source, needs, streamed, runtime)
    }

    fn predict_with(
        &self,
        table: &Table,
        intervals: bool,
        runtime: &Runtime,
    ) -> Result<Predictions> {
        match self.0 {
            Explained::Fit(fit, reasons) => {
                let mut explained = fit.explain_with(table, reasons, runtime)?;
                if intervals {
                    explained.intervals = fit.predict_with(table, true, runtime)?.intervals;
                }
                Ok(explained)
            }
            Explained::Scorecard(card) => {
                refuse(intervals, "a scorecard has no intervals; drop `--interval`")?;
                card.explain(table, runtime)
            }
        }
    }

    fn target(&self) -> Target {
        self.model().target()
    }
}
