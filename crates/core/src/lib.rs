//! Likelihoods, solvers, separation and inference. Nothing here reads, writes or prints.
//!
//! A [`Dataset`] under a [`LikelihoodFamily`] is a [`Likelihood`], whose methods are the passes
//! over the rows. An [`Estimate`] is its optimum, and inference is functions of that.

mod absorb;
mod dataset;
pub mod distributions;
mod elastic_net;
mod error;
mod estimate;
mod family;
pub mod ftrl;
mod gee;
mod imputation;
mod inference;
mod likelihood;
mod linalg;
pub mod metrics;
mod mixed;
mod objective;
mod posterior;
mod preconditioner;
mod separation;
mod smooth;
mod solver;
mod units;

pub use absorb::AbsorbedFit;
pub use dataset::centring::centre;
pub use dataset::outcome::Outcome;
pub use dataset::{Dataset, RowTotals};
pub use elastic_net::lockstep::{FoldPath, lockstep_paths, suits_lockstep};
pub use elastic_net::penalty::ElasticNetPenalty;
pub use elastic_net::{PathPoint, elastic_net_path, lambda_max};
pub use error::{Error, Result};
pub use estimate::Estimate;
pub use estimate::mle::separated_by;
pub use estimate::null_model::null_loss;
pub use family::LikelihoodFamily;
pub use family::binary::Binary;
pub use family::conditional::{Conditional, case_probabilities};
pub use family::link::Link;
pub use family::multinomial::Multinomial;
pub use family::ordinal::Ordinal;
pub use gee::{Correlation, GeeFit, Panel};
pub use imputation::{Imputer, Incomplete, Scale};
pub use inference::brant::brant_test;
pub use inference::exact::{Exact, exact_inference};
pub use inference::firth_corrections::{flac, flic};
pub use inference::influence::{leverages, pearson_chi_square};
pub use inference::profile::{likelihood_ratios, profile_intervals};
pub use inference::replicates::{Replicate, replicate};
pub use inference::sandwich::{Clustering, Robust, Sandwich, sandwich};
pub use likelihood::Likelihood;
pub use likelihood::comparisons::{SeparatedRows, Witness};
pub use likelihood::cost::check_parameters;
pub use likelihood::remote::{PassAnswer, PassRequest, RemoteRows};
pub use likelihood::spreads::Spread;
pub use mixed::{GroupModes, Grouping, MixedFit};
pub use posterior::{
    Draws, GroupDraws, LeftOut, Mixing, Posterior, Prior, Priors, Sampling, leave_out, quantile,
};
pub use separation::{SeparatingCone, Status};
pub use smooth::{SmoothSize, Smoothing, smooth_test};
pub use solver::{Convergence, Settings, Solver};
pub use units::{Choices, MixedLogit, Simulation, Tastes, UnitFit, population_rule, softmax};

#[cfg(test)]
mod testing;
