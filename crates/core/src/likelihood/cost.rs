//! The time and the memory that a pass takes, and how it is cut up.
//!
//! Times are rough figures for one core. They choose block sizes, threads and the route to an optimum,
//! so only their ratios and orders of magnitude matter.

use oddsfit_kernels::{Runtime, check_room};

use super::Likelihood;
use super::precision::Precision;
use crate::dataset::PassPlan;
use crate::dataset::information::pair;
use crate::error::{Error, Result};

/// The most coefficients for which a Hessian is formed: 3.2 GB a copy.
const HESSIAN_LIMIT: usize = 20_000;
/// Matrix products need this many rows at once to run near their best speed. A rough figure.
const TILE_ROWS: usize = 256;

/// Factoring a matrix of order n takes about n³ over this many nanoseconds.
pub(crate) const CHOLESKY_CUBES_PER_NS: f64 = 50.0;

/// About how many parameter vectors a solver holds at once, beside one gradient a thread.
const SOLVER_VECTORS: usize = 30;

/// A gradient pass, in nanoseconds. A dense value takes `DENSE_NS` with one equation, or `QUANTIZED_NS`; with several
/// it is packed into a tile and then multiplied for each. Each equation adds its link function and
/// its coded or sparse entries, and an ordinal row its cut points.
const DENSE_NS: f64 = 0.4;
const QUANTIZED_NS: f64 = 0.13;
const PACKING_NS: f64 = 0.7;
const DENSE_PER_EQUATION_NS: f64 = 0.12;
const LINK_NS: f64 = 8.0;
const SCATTERED_NS: f64 = 1.5;
const CUTS_NS: f64 = 20.0;

/// A Gram matrix, in nanoseconds a row: each pair of dense columns, each coded or sparse entry, and
/// its products with a dense column and with another entry.
const DENSE_PAIR_NS: f64 = 0.03;
const ENTRY_NS: f64 = 4.0;
const MIXED_PAIR_NS: f64 = 0.4;
const SCATTERED_PAIR_NS: f64 = 0.7;

/// How many times slower a Gram matrix is when the rows must first be expanded and transformed.
const EXPANSION_FACTOR: f64 = 3.0;

/// With more equations than this, `f32` gradient passes are matrix products that want whole tiles.
const MANY_EQUATIONS: usize = 30;

/// The values in a tile of 48 kB, about the size of a first-level cache.
const TILE_VALUES: usize = 6_000;
/// The rounded values in a block of 128 kB, two of which fit in a second-level cache.
const QUANTIZED_VALUES: usize = 64_000;

/// Fails unless there is room for the vectors that a solver keeps of so many `parameters`.
pub fn check_parameters(parameters: f64, runtime: &Runtime) -> Result<()> {
    Ok(check_room(
        (SOLVER_VECTORS + runtime.threads()) as f64 * parameters,
        || format!("a fit of {parameters} coefficients"),
        "use fewer terms, levels or classes, or `oddsfit learn`",
    )?)
}

impl Likelihood<'_> {
    /// Roughly the nanoseconds that a row takes in a gradient pass.
    pub(crate) fn row_cost(&self) -> f64 {
        let (design, equations) = (self.data.design, self.family.equations() as f64);
        let dense = match self.precision {
            _ if equations > 1.0 => PACKING_NS + DENSE_PER_EQUATION_NS * equations,
            Precision::Quantized(_) => QUANTIZED_NS,
            _ => DENSE_NS,
        };
        design.head() as f64 * dense
            + equations * (LINK_NS + SCATTERED_NS * design.scattered_per_row())
            + CUTS_NS * self.family.cuts().min(1) as f64
    }

    /// Roughly the nanoseconds that a row takes in one Gram matrix.
    pub(crate) fn gram_cost(&self) -> f64 {
        let dense = |width: usize| width as f64 * (PACKING_NS + DENSE_PAIR_NS * width as f64);
        let (design, entries) = (self.data.design, self.data.design.scattered_per_row());
        match self.coordinates.basis.is_some() || self.data.strata.is_some() {
            true => EXPANSION_FACTOR * dense(design.width()),
            false => {
                dense(design.head())
                    + entries
                        * (ENTRY_NS
                            + MIXED_PAIR_NS * design.head() as f64
                            + SCATTERED_PAIR_NS * entries)
            }
        }
    }

    /// Roughly the nanoseconds of one pass with its information, on one thread.
    pub(crate) fn information_cost(&self) -> f64 {
        self.data.rows() as f64 * self.plan(pair(0, self.family.equations())).row_cost
            + (self.dimension() as f64).powi(3) / CHOLESKY_CUBES_PER_NS
    }

    /// The plan of a pass with `grams` Gram matrices.
    pub(crate) fn plan(&self, grams: usize) -> PassPlan {
        let least = if grams > 0
            || (matches!(self.precision, Precision::Single)
                && self.family.equations() > MANY_EQUATIONS)
        {
            TILE_ROWS
        } else if self.family.equations() > 1 {
            TILE_ROWS / 2
        } else {
            1
        };
        let design = self.data.design;
        // A narrow tile is read many times over, so it should stay near the first cache.
        let most = if grams > 0 && !design.is_sparse() {
            (TILE_VALUES / design.head()).next_multiple_of(16)
        } else {
            usize::MAX
        };
        let cached = match self.precision {
            Precision::Quantized(_) => {
                (QUANTIZED_VALUES / design.head()).max(1).next_multiple_of(16)
            }
            _ => design.block_rows(),
        };
        PassPlan {
            block_rows: cached.min(most).max(least),
            row_cost: self.row_cost() + grams as f64 * self.gram_cost(),
            totals: self.dimension() + grams * self.coordinates.width().pow(2),
            every_row: false,
        }
    }

    pub(crate) fn check_hessian_size(&self) -> Result<()> {
        let parameters = self.dimension();
        if parameters > HESSIAN_LIMIT {
            return Err(Error::TooWide {
                parameters,
                gigabytes: 8e-9 * (parameters as f64).powi(2),
                limit: HESSIAN_LIMIT,
            });
        }
        // Each thread has one, beside the factors of the last two.
        let (copies, what) =
            (self.runtime.threads() + 3, || format!("the Hessian of {parameters} coefficients"));
        Ok(check_room(
            copies as f64 * (parameters as f64).powi(2),
            what,
            "add a penalty, or use fewer terms, levels or threads",
        )?)
    }
}
