//! The buffers that one thread reuses from block to block.

use oddsfit_kernels::{F32Products, Intervals, Scratch, Tails, sum_of_squares_over};

/// One thread's buffers for a block.
#[derive(Default)]
pub struct Workspace {
    /// The linear predictors η, offsets included.
    pub eta: Vec<f64>,
    /// The rows' weights.
    pub weights: Vec<f64>,
    /// The loss's derivative in each η.
    pub gradients: Vec<f64>,
    /// Its second derivative in each η.
    pub working_weights: Vec<f64>,
    /// Each row's derivatives in the two cut points that it touches.
    pub(crate) cut_gradients: Vec<[(u32, f64); 2]>,
    pub(crate) targets: Vec<f64>,
    pub(crate) tails: Tails,
    pub(crate) intervals: Intervals,
    /// What a family keeps between differentiating a block and adding its information.
    pub(crate) kept: Vec<f64>,
    pub(crate) spare: [Vec<f64>; 3],
    /// The linear predictors and then the gradients of several models.
    pub(crate) stacked: Vec<f64>,
    pub(crate) scratch: Scratch,
    pub(crate) f32_products: F32Products,
    pub(crate) singles: Vec<f32>,
}

impl Workspace {
    /// Σ gradient²/working weight over differentiated rows.
    pub(crate) fn chi_square(&self) -> f64 {
        sum_of_squares_over(&self.gradients, &self.working_weights)
    }
}

pub(crate) fn reset(buffer: &mut Vec<f64>, length: usize) -> &mut [f64] {
    buffer.clear();
    buffer.resize(length, 0.0);
    buffer
}
