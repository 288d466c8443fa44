//! The plots of margins.

use crate::analysis::margins::Margins;
use crate::report::plot::margins::{odds_ratio_plot, risk_plot};
use crate::report::plot::svg::Plot;

impl Margins {
    /// The adjusted risks against the compared column, if there are any.
    pub fn risk_plot(&self) -> Option<Plot> {
        risk_plot(self)
    }

    /// The odds ratios against the compared column, if there are any.
    pub fn odds_ratio_plot(&self) -> Option<Plot> {
        odds_ratio_plot(self)
    }
}
