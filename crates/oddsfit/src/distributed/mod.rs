//! Exact fits of a table in parts: out of core in a spill file, or on the workers of a cluster.
//!
//! A driver sends every [`Partition`](crate::Partition) the same messages, and works from their
//! merged replies. It learns the encoding from a first pass. The partitions then encode their rows
//! once, and the ordinary solver's passes run on those.

mod cells;
pub(crate) mod driver;
mod encoded_part;
pub(crate) mod out_of_core;
pub(crate) mod partition;
pub(crate) mod protocol;
mod raw_sample;
mod row_sample;
