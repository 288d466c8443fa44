//! Exact fits of a table that lies in parts: in a temporary file, or on the workers of a cluster.
//!
//! A driver sends every [`Partition`] the same messages, and works from their merged replies. First
//! comes a survey, from which it learns the encoding. The partitions then encode their rows once, and
//! the ordinary solver's passes run on those.

mod block;
mod driver;
mod message;
mod partition;
mod spill;

pub use driver::Workers;
pub use message::merge_replies;
pub use partition::Partition;
