//! What is kept of the points that a sampler visits.

use faer::Mat;
use oddsfit_kernels::add_scaled;

use super::density::Density;

/// The groups' effects are kept at no more than so many draws, and at fewer if they would have more
/// than so many values, down to the least. They are most of a saved model.
const EFFECT_DRAWS: [usize; 2] = [100, 1_000];
const EFFECT_VALUES: usize = 2_000_000;

/// The draws for one grouping. Whatever has a value for each effect lists all groups' first effects,
/// then their second, and so on.
#[derive(Clone, Default)]
pub struct GroupDraws {
    /// The covariance of a group's effects at each draw.
    pub covariances: Vec<Mat<f64>>,
    /// The effects at every [`Draws::stride`]-th draw.
    pub effects: Vec<Vec<f32>>,
    /// Their sums and their sums of squares, over all draws.
    totals: [Vec<f64>; 2],
}

/// Draws from a posterior, one chain after another.
#[derive(Clone)]
pub struct Draws {
    /// The likelihood's parameters at each.
    pub parameters: Vec<Vec<f64>>,
    /// Those of each grouping.
    pub groupings: Vec<GroupDraws>,
    /// The distance between the draws at which the groups' effects are kept.
    pub stride: usize,
    /// The number of draws before its first.
    first: usize,
}

impl GroupDraws {
    /// The posterior means of the effects.
    pub fn means(&self) -> Vec<f64> {
        self.totals[0].iter().map(|total| total / self.covariances.len() as f64).collect()
    }

    /// Their standard deviations.
    pub fn deviations(&self) -> Vec<f64> {
        let deviation = |(mean, squares): (f64, &f64)| {
            (squares / self.covariances.len() as f64 - mean * mean).max(0.0).sqrt()
        };
        self.means().into_iter().zip(&self.totals[1]).map(deviation).collect()
    }
}

impl Draws {
    /// An empty part of `total` draws, which follows the `first` ones.
    pub(super) fn new(density: &Density, first: usize, total: usize) -> Self {
        let kept = (EFFECT_VALUES / (density.dimension - density.globals).max(1))
            .clamp(EFFECT_DRAWS[0], EFFECT_DRAWS[1]);
        let empty = |count: usize| GroupDraws {
            totals: [vec![0.0; count], vec![0.0; count]],
            ..GroupDraws::default()
        };
        let groupings = density.hierarchies.iter().map(|own| empty(own.effects.len())).collect();
        Self { parameters: Vec::new(), groupings, stride: total.div_ceil(kept), first }
    }

    pub(super) fn push(&mut self, density: &Density, point: &[f64]) {
        let params = density.parameters(point);
        let is_kept = (self.first + self.parameters.len()).is_multiple_of(self.stride);
        for (own, found) in self.groupings.iter_mut().zip(density.effects(point, &params)) {
            own.covariances.push(found.covariance());
            own.effects
                .extend(is_kept.then(|| found.values.iter().map(|&value| value as f32).collect()));
            add_scaled(&mut own.totals[0], 1.0, &found.values);
            own.totals[1]
                .iter_mut()
                .zip(&found.values)
                .for_each(|(total, value)| *total += value * value);
        }
        self.parameters.push(params);
    }

    pub(super) fn followed_by(mut self, later: Self) -> Self {
        self.parameters.extend(later.parameters);
        for (own, later) in self.groupings.iter_mut().zip(later.groupings) {
            own.covariances.extend(later.covariances);
            own.effects.extend(later.effects);
            own.totals
                .iter_mut()
                .zip(&later.totals)
                .for_each(|(own, more)| add_scaled(own, 1.0, more));
        }
        self
    }
}
