//! What fits and evaluations report, as `--json` prints it. Nothing here computes an estimate.

pub(crate) mod baseline;
pub(crate) mod evaluation;
pub(crate) mod explanation;
pub(crate) mod inference;
pub(crate) mod pooling;
pub(crate) mod posterior;
pub(crate) mod random;
pub(crate) mod smooths;
pub(crate) mod stability;
pub(crate) mod summary;
pub(crate) mod survey;
mod term_columns;
pub(crate) mod validation;
