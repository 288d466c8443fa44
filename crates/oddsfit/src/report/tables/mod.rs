//! Results as tables for people.

mod analyses;
pub(crate) mod common;
pub(crate) mod evaluation;
pub(crate) mod fit;
mod margins;
pub(crate) mod posterior;
pub(crate) mod random;
pub(crate) mod stability;
