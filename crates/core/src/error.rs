//! What can stop a fit. Rows and columns are numbers here; callers know their names.

use oddsfit_kernels::Interrupted;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A value of the design is NaN or infinite.
    #[error("row {row}, column {column} is {value}")]
    NonFinite {
        /// The row of the dataset.
        row: usize,
        /// The column of the design.
        column: usize,
        /// The value.
        value: f64,
    },
    /// Products of the values leave the range of `f64`.
    #[error(
        "the values are too large to multiply; rescale the columns, weights or offsets to below 1e100"
    )]
    Overflow,
    /// The Hessian would not fit in memory.
    #[error(
        "{parameters} coefficients need {gigabytes:.1} GB for their Hessian, above the limit of {limit} \
         coefficients; name a large factor in `--absorb`, add a penalty, which needs none, or use fewer terms"
    )]
    TooWide {
        /// The number of coefficients.
        parameters: usize,
        /// The size of their Hessian.
        gigabytes: f64,
        /// The most coefficients that may have one.
        limit: usize,
    },
    /// The work would not fit in memory.
    #[error(transparent)]
    NoRoom(#[from] oddsfit_kernels::NoRoom),
    /// An iteration ended short of its tolerance.
    #[error(
        "{what} did not converge; look for extreme values, weights or offsets, centre columns that are far from zero, or use fewer terms or more penalty"
    )]
    NotConverged {
        /// What was being computed.
        what: &'static str,
    },
    /// A mixed logit's random coefficient bears on no choice, or is log-normal and has no median.
    #[error("random coefficient {effect} cannot be estimated")]
    NoTaste {
        /// Its index.
        effect: usize,
        /// Whether its column is the same throughout each choice set.
        is_constant: bool,
    },
    /// The likelihood rises for ever, or is flat, in some direction.
    #[error("the likelihood has no single maximum; use fewer terms, or merge rare levels")]
    NoMaximum,
    /// A row or stratum has a coefficient to itself, so the fit without it does not exist.
    #[error("row {row} has a leverage of 1")]
    FullLeverage {
        /// The row of the dataset.
        row: usize,
    },
    /// The exact distribution is too large to enumerate.
    #[error(
        "exact inference would take more than its limit of {limit} steps; use `--method firth`, which is \
         accurate in small samples, or adjust for fewer and coarser terms"
    )]
    ExactTooLarge {
        /// The most steps that are taken.
        limit: usize,
    },
    /// Exact inference was asked of values that are not on a grid.
    #[error(
        "exact inference needs whole counts, and terms with at most six decimals; round them, or use `--method firth`"
    )]
    ExactNotDiscrete,
    /// The other terms leave no room for the tested one to vary.
    #[error(
        "the other terms fix this term's statistic, so exact inference has nothing to say; use `--method firth`"
    )]
    ExactDegenerate,
    /// One random effect's column is a combination of the others'.
    #[error("the random effects of grouping {grouping} are collinear")]
    AliasedEffects {
        /// The index of the grouping.
        grouping: usize,
    },
    /// The likelihood rises for ever with a variance.
    #[error(
        "the variance between groups grows without bound, since the terms and the groups together predict almost every outcome; use fewer random effects or terms, or fit without random effects, with `--cluster`"
    )]
    InfiniteVariance,
    /// Crossed groupings leave too large a matrix to factor.
    #[error(
        "beside the largest grouping, {effects} random effects are linked by shared rows, above the limit of {limit}; merge rare groups, or leave a grouping out"
    )]
    TooCrossed {
        /// The effects of the other groupings.
        effects: usize,
        /// The most that are factored.
        limit: usize,
    },
    /// Gauss–Hermite points were asked for where the integral is no product of small ones.
    #[error(
        "`--quadrature` above 1 is for one grouping with up to three effects; leave it out, which integrates nested intercepts accurately too"
    )]
    NoProductRule,
    /// Two rows of a cluster have one occasion.
    #[error("rows {rows:?} have the same cluster and occasion")]
    RepeatedOccasion {
        /// The rows of the dataset.
        rows: [usize; 2],
    },
    /// The estimating equations have no solution whose working correlations form a correlation matrix.
    #[error("the working correlation has no valid estimate")]
    InvalidCorrelation,
    /// Remote rows could not be reached.
    #[error(transparent)]
    RemoteRows(Box<dyn std::error::Error + Send + Sync>),
    /// The watcher asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
