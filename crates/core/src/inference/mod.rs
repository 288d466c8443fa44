//! What follows from an estimate, its information and a way to refit. None of it knows the family.

pub(crate) mod brant;
pub(crate) mod exact;
pub(crate) mod firth_corrections;
pub(crate) mod influence;
pub(crate) mod profile;
pub(crate) mod replicates;
pub(crate) mod sandwich;

#[cfg(test)]
mod tests;
