//! Results for people: text tables, plots and the HTML report.

pub(crate) mod html;
pub(crate) mod paper;
pub(crate) mod plot;
pub(crate) mod tables;
