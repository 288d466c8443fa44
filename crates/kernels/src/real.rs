//! The two kinds of floating-point number.

/// `f32` or `f64`.
pub trait Real:
    faer::traits::RealField + Copy + Default + Into<f64> + Send + Sync + 'static
{
    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}
