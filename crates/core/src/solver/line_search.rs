//! Backtracking that knows about rounding.

use oddsfit_kernels::{add_scaled, dot};

use crate::approximate::Order;
use crate::error::Result;
use crate::objective::{Objective, Point};

/// Returns a point along `step` that is better than `from`, or `None` if there seems to be none.
///
/// The first try is evaluated to `order`, since it nearly always stands. Later ones are not.
pub(super) fn search(
    objective: &Objective,
    from: &Point,
    step: &[f64],
    mut order: Order,
    passes: &mut usize,
) -> Result<Option<Point>> {
    let slope = dot(step, &from.gradient);
    if !(slope < 0.0 && slope.is_finite()) {
        return Ok(None);
    }
    // The loss is not negative, so a step that promises several times its size is too long.
    let mut length = (4.0 * from.magnitude() / -slope).min(1.0);
    let noise = objective.likelihood.noise() * from.magnitude();
    for attempt in 0..40 {
        let mut at = from.at.clone();
        add_scaled(&mut at, length, step);
        *passes += 1;
        let trial = objective.evaluate(at, order)?;
        let (rise, trial_slope) = (trial.value - from.value, dot(step, &trial.gradient));
        // Near the optimum the values differ by rounding alone, and only the slopes can tell
        // (Hager and Zhang, 2005).
        let better = if rise.abs() > noise {
            rise <= 1e-4 * length * slope
        } else {
            trial_slope <= -0.9 * slope
        };
        if better && trial.is_finite() {
            return Ok(Some(trial));
        }
        if attempt >= 3 && -slope < 1e-6 * noise {
            break;
        }
        let to_minimum = if rise.abs() > noise {
            -0.5 * slope / (rise / length - slope)
        } else {
            slope / (slope - trial_slope)
        };
        length *= if to_minimum.is_finite() { to_minimum.clamp(0.02, 0.5) } else { 0.1 };
        order = Order::Gradient;
    }
    Ok(None)
}
