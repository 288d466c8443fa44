//! Plots as SVG.

pub(crate) mod bins;
pub(crate) mod chart;
pub(crate) mod forest;
mod scale;
pub(crate) mod svg;
