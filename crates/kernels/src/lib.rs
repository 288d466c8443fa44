//! Vector maths, threads and matrix products. Nothing here knows about models.
//!
//! A [`Design`] borrows columns in whatever storage they came in. A [`Block`] is a cache-sized run
//! of its rows, and offers the products that every fit is made of: Xβ, the transposed product
//! and the weighted Gram matrix.

mod block;
mod coded;
mod columns;
mod decimal;
mod dense;
mod dense_loops;
mod design;
mod distribution;
mod f32_products;
mod gram;
mod intervals;
mod logit;
mod math;
mod memory;
mod products;
mod quadratic_forms;
mod quantized;
mod random;
mod range;
mod real;
mod runtime;
mod simd;
mod sparse;

pub use block::{Block, Scratch};
pub use columns::Column;
pub use decimal::Decimals;
pub use dense::{Dense, Layout};
pub use dense_loops::{add_scaled, dot, sum, sum_of_squares_over, weighted_dot, with_products};
pub use design::{Coded, Design};
pub use distribution::{Distribution, Tails};
pub use f32_products::F32Products;
pub use gram::Sketch;
pub use intervals::Intervals;
pub use logit::{Logits, logistic_in_place, logistic_loss};
pub use math::{exp_in_place, log1p_in_place};
pub use memory::{NoRoom, check_room, free_memory, large_zeros, with_large_capacity};
pub use quantized::{Quantized, QuantizedColumns};
pub use random::Rng;
pub use range::{Range, weight_from};
pub use real::Real;
pub use runtime::{Interrupted, Progress, Runtime, Watcher};
pub use simd::prefetch;
pub use sparse::line::{Position, each_entry, product as sparse_dot};
pub use sparse::{Indices, Malformed, Orientation, Sparse, Values};

#[cfg(test)]
mod tests;
