//! Passes that return a cheap stand-in for the Hessian, and the ladder of what each one costs.

use faer::Mat;
use oddsfit_kernels::{Sketch, add_scaled, sum};

use crate::dataset::{Plan, Rows};
use crate::elsewhere::forward;
use crate::error::Result;
use crate::family::{Coupling, Curvature};
use crate::information::pair;
use crate::likelihood::Likelihood;
use crate::metric::{Diagonal, Metric, Shared};
use crate::totals::{Totals, merge_moments};
use crate::work::{Work, reset};

/// Rows a column that a sketch needs before it steers well.
const SKETCH_ROWS_PER_COLUMN: f64 = 10.0;
/// The most parameters whose Hessian is formed only to save passes.
const OPTIONAL_HESSIAN_LIMIT: usize = 6_000;

/// What a pass returns beside the loss and gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Gradient,
    Diagonal,
    /// One `f32` Gram matrix of this fraction of the rows.
    Sketch(f64),
    /// One `f64` Gram matrix of all rows, for all scores.
    Shared,
    Hessian,
}

/// An order, and its extra cost in gradient passes.
pub(crate) type Rung = (Order, f64);

/// Totals, and each score's total curvature, followed if there are several scores by every column's
/// sum under their curvatures.
type Pooled<T> = Totals<(T, Vec<f64>)>;

impl Likelihood<'_> {
    /// The stand-ins that suit this shape, from the roughest to the Hessian itself.
    pub(crate) fn ladder(&self) -> Vec<Rung> {
        let (design, scores) = (self.data.design, self.family.scores());
        let (rows, width) = (self.data.rows() as f64, self.columns().len() as f64);
        let pass = rows * self.row_cost()
            + 30.0 * self.dimension() as f64
            + self.elsewhere.map_or(1500.0, |elsewhere| elsewhere.overhead());
        let factoring = |size: f64| size * size * (4.0 + size / 50.0);
        let gram = rows * self.gram_cost();
        let class_means = if scores > 1 { 0.7 } else { 0.0 };
        let mut ladder = vec![(Order::Diagonal, 2.0)];
        if self.family.coupling().is_some()
            && design.width() <= OPTIONAL_HESSIAN_LIMIT
            && self.frame.basis.is_none()
            && self.elsewhere.is_none()
        {
            let mut fraction =
                (SKETCH_ROWS_PER_COLUMN * width / rows).max(0.8 * pass / gram).max(2000.0 / rows);
            while design.head() == design.width() && fraction < 0.6 {
                ladder.push((
                    Order::Sketch(fraction),
                    class_means + (0.55 * fraction * gram + factoring(width)) / pass,
                ));
                fraction *= 4.0;
            }
            if scores > 1 {
                ladder.push((Order::Shared, class_means + (gram + factoring(width)) / pass));
            }
        }
        if self.dimension() <= OPTIONAL_HESSIAN_LIMIT {
            ladder.push((
                Order::Hessian,
                (pair(0, scores) as f64 * gram + factoring(self.free_parameters() as f64)) / pass,
            ));
        }
        ladder
    }

    /// The same model with its products in `f32`, if those are most of a pass's work and a fit to
    /// `tolerance` has no use for more digits.
    pub(crate) fn rounded_for(&self, tolerance: f64) -> Option<Self> {
        let (design, moderate) = (self.data.design, |size: f64| (1e-8..1e8).contains(&size));
        let suits = self.family.scores() > 2
            && self.elsewhere.is_none()
            && tolerance >= 1e-9
            && design.head() == design.width()
            && self.data.rows() * design.width() > 1_000_000;
        let in_range = || {
            moderate(self.data.total_weight() / self.data.rows() as f64)
                && self.rough_sizes().into_iter().all(moderate)
        };
        (suits && in_range()).then(|| {
            let mut rounded = self.clone();
            rounded.rounded = true;
            rounded
        })
    }

    /// A pass of an order between the gradient and the Hessian.
    pub(crate) fn approximate(
        &self,
        at: &[f64],
        order: Order,
        ridge: Option<&[f64]>,
    ) -> Result<Totals<Option<Metric>>> {
        let (width, coupling) =
            (self.data.design.width(), self.family.coupling().unwrap_or(Coupling::Independent));
        let scores = self.family.scores();
        let shared = |gram: Mat<f64>, precision: f64, curvatures: Vec<f64>| {
            Shared::new(&gram, precision, self.columns(), scores, &curvatures, coupling, ridge)
                .map(Metric::Shared)
        };
        match order {
            Order::Sketch(fraction) => {
                let factors: Vec<f64> =
                    self.rough_sizes().iter().map(|size| size.recip()).collect();
                let unit = self.data.total_weight() / self.data.rows() as f64;
                let mut plan = self.plan(1);
                plan.block_rows = (plan.block_rows as f64 / fraction).min(8192.0) as usize;
                let absorb = |sketch: &mut Sketch, rows: &Rows, weights: &[f64], _: &mut Work| {
                    let (picked, weights) = crate::sample::draw(
                        weights.iter().copied(),
                        fraction * rows.count() as f64 / sum(weights),
                        rows.block.rows().start as u64,
                    );
                    let roots: Vec<f64> =
                        weights.iter().map(|weight| (weight / unit).sqrt()).collect();
                    sketch.add(&rows.block, &picked, &roots, &factors);
                };
                let finish = |(sketch, curvatures): (Sketch, _)| {
                    shared(sketch.finish(unit, &factors), f32::EPSILON.into(), curvatures)
                };
                Ok(self.pooled(at, plan, || Sketch::new(width), absorb, Sketch::merge)?.map(finish))
            }
            Order::Shared => {
                let absorb =
                    |gram: &mut Mat<f64>, rows: &Rows, weights: &[f64], work: &mut Work| {
                        rows.block.add_gram(weights, 1.0, gram, &mut work.scratch)
                    };
                let totals = self.pooled(
                    at,
                    self.plan(1),
                    || Mat::zeros(width, width),
                    absorb,
                    |gram, other| *gram += other,
                )?;
                Ok(totals.map(|(gram, curvatures)| shared(gram, f64::EPSILON, curvatures)))
            }
            _ => Ok(self.curved_moments(at)?.map(|(moments, curvatures)| {
                let (curvatures, cuts) = (curvatures[..scores].to_vec(), self.family.cuts());
                Some(Metric::Diagonal(Diagonal::new(
                    &moments,
                    self.columns(),
                    curvatures,
                    cuts,
                    coupling,
                    ridge,
                )))
            })),
        }
    }

    /// Each column's sum and sum of squares under the rows' curvatures.
    pub(crate) fn curved_moments(&self, at: &[f64]) -> Result<Pooled<Vec<[f64; 2]>>> {
        forward!(self, CurvedMoments(at.to_vec()));
        let absorb =
            |moments: &mut Vec<[f64; 2]>, rows: &Rows, weights: &[f64], work: &mut Work| {
                rows.block.add_moments(weights, moments, &mut work.scratch)
            };
        self.pooled(
            at,
            self.plan(0),
            || vec![[0.0; 2]; self.data.design.width()],
            absorb,
            merge_moments,
        )
    }

    /// A pass whose `absorb` gets each row's mean curvature.
    pub(crate) fn pooled<T: Send>(
        &self,
        at: &[f64],
        plan: Plan,
        empty: impl Fn() -> T + Sync,
        absorb: impl Fn(&mut T, &Rows, &[f64], &mut Work) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<Pooled<T>> {
        let scores = self.family.scores();
        let columns = if scores > 1 { self.data.design.width() } else { 1 };
        self.sweep(
            at,
            Curvature::Observed,
            plan,
            || (empty(), vec![0.0; scores * columns]),
            |(pooled, totals), rows, work| {
                let mut means = std::mem::take(&mut work.spare[0]);
                reset(&mut means, rows.count());
                for curvatures in work.curvatures.chunks_exact(rows.count()) {
                    add_scaled(&mut means, 1.0 / scores as f64, curvatures);
                }
                match (scores, self.rounded) {
                    (1, _) => totals[0] += sum(&means),
                    (_, true) => work.rounded.add_transposed(&work.curvatures, totals),
                    (_, false) => {
                        rows.block.add_transposed(&work.curvatures, totals, &mut work.scratch)
                    }
                }
                absorb(pooled, rows, &means, work);
                work.spare[0] = means;
            },
            |(pooled, totals), (other, other_totals)| {
                merge(pooled, other);
                add_scaled(totals, 1.0, &other_totals);
            },
        )
    }
}
