//! Post-estimation: what is computed from a fitted model and some rows.

mod absorbed_variance;
mod averager;
pub(crate) mod choice_shares;
pub(crate) mod contrasts;
pub(crate) mod effective_doses;
pub(crate) mod estimates;
pub(crate) mod group_effects;
pub(crate) mod influence;
pub(crate) mod marginal_effects;
pub(crate) mod margins;
pub(crate) mod nested_models;
mod population;
pub(crate) mod posterior;
