//! Plots as SVG.

pub(crate) mod bins;
pub(crate) mod chart;
pub(crate) mod forest;
pub(crate) mod labelled_forest;
pub(crate) mod margins;
mod scale;
pub(crate) mod svg;
