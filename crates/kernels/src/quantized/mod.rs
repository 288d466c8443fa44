//! Copies of dense columns in 16 bits a value, for work that is bound by the speed of memory.

mod columns;
mod lines;
mod rows;

pub use columns::QuantizedColumns;
pub use rows::Quantized;

#[cfg(test)]
mod tests;
