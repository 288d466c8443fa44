//! The public methods of [`Spec`](crate::Spec), [`Fit`](crate::Fit), [`Margins`](crate::Margins) and [`Summary`](crate::Summary) that run a later stage of the pipeline.
//!
//! Each only calls that stage's function. They are apart from their types so that every folder imports
//! from earlier ones alone, and no such folder calls them.

mod fit;
mod margins;
mod spec;
mod summary;
