//! The elastic net with bounds, one coefficient at a time.

/// Σⱼ (lassoⱼ |βⱼ| + ½ ridgeⱼ βⱼ²) over the design's columns, at a strength of 1.
#[derive(Clone)]
pub struct Penalty {
    /// Each column's weight on its absolute value.
    pub lasso: Vec<f64>,
    /// Each column's weight on half its square.
    pub ridge: Vec<f64>,
    /// Each column's least and greatest coefficient, which must allow zero.
    pub bounds: Option<Vec<[f64; 2]>>,
}

impl Penalty {
    pub(super) fn is_smooth(&self) -> bool {
        self.bounds.is_none() && self.lasso.iter().all(|&lasso| lasso == 0.0)
    }

    pub(super) fn terms(&self, column: usize, strength: f64) -> Terms {
        let [low, high] = self
            .bounds
            .as_ref()
            .map_or([f64::NEG_INFINITY, f64::INFINITY], |bounds| bounds[column]);
        Terms {
            lasso: strength * self.lasso[column],
            ridge: strength * self.ridge[column],
            low,
            high,
        }
    }
}

/// One coefficient's penalty.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub lasso: f64,
    pub ridge: f64,
    pub low: f64,
    pub high: f64,
}

impl Terms {
    pub fn is_free(&self) -> bool {
        self.lasso == 0.0 && self.ridge == 0.0 && self.low.is_infinite() && self.high.is_infinite()
    }

    pub fn clamp(&self, value: f64) -> f64 {
        value.clamp(self.low, self.high)
    }

    pub fn value(&self, at: f64) -> f64 {
        self.lasso * at.abs() + 0.5 * self.ridge * at * at
    }

    /// `value(to) − value(from)`, without the cancellation.
    pub fn rise(&self, from: f64, to: f64) -> f64 {
        self.lasso * (to.abs() - from.abs()) + 0.5 * self.ridge * (to - from) * (to + from)
    }

    /// The minimum of the penalty plus a parabola with this slope and curvature at `at`.
    pub fn best(&self, at: f64, slope: f64, curvature: f64) -> f64 {
        let pull = curvature * at - slope;
        let excess = pull.abs() - self.lasso;
        match excess > 0.0 {
            true if curvature + self.ridge > 0.0 => {
                self.clamp(excess.copysign(pull) / (curvature + self.ridge))
            }
            true => at,
            false => 0.0,
        }
    }

    /// How hard a slope pulls a coefficient off zero. It moves once this passes 1.
    pub fn pull(&self, slope: f64) -> f64 {
        let open = if slope < 0.0 { self.high > 0.0 } else { self.low < 0.0 };
        if open && slope != 0.0 { slope.abs() / self.lasso } else { 0.0 }
    }

    /// The penalty's share of the duality gap at `at`, when the loss's dual slope is `slope`.
    pub fn gap(&self, at: f64, slope: f64) -> f64 {
        let excess = slope.abs() - self.lasso * (1.0 + 4.0 * f64::EPSILON);
        let best =
            if excess > 0.0 { self.clamp(-excess.copysign(slope) / self.ridge) } else { 0.0 };
        if best.is_infinite() {
            f64::INFINITY
        } else {
            (self.rise(best, at) + slope * (at - best)).max(0.0)
        }
    }
}

/// A bound on the distance to the optimum's value, given each coefficient's penalty, value and slope.
///
/// The dual point is the rows' slopes, shrunk until no coefficient pulls harder than its lasso. What
/// shrinking costs is a relative entropy, which `chi_square`, Σ slope²/curvature, bounds. Unpenalized
/// coefficients are left to the Newton step, which zeroes their slopes.
pub(super) fn duality_gap(
    coefficients: impl Iterator<Item = (Terms, f64, f64)>,
    chi_square: f64,
) -> f64 {
    let matters = |(terms, at, slope): &(Terms, f64, f64)| {
        (terms.lasso > 0.0 || terms.ridge > 0.0) && (*at != 0.0 || slope.abs() > terms.lasso)
    };
    let relevant: Vec<_> = coefficients.filter(matters).collect();
    let hardest = relevant.iter().map(|(terms, _, slope)| terms.pull(*slope)).fold(1.0, f64::max);
    let gap = |share: f64| {
        relevant.iter().map(|(terms, at, slope)| terms.gap(*at, share * slope)).sum::<f64>()
    };
    let unbounded =
        relevant.iter().filter(|(terms, _, slope)| terms.gap(0.0, *slope).is_infinite());
    let needed = unbounded.map(|(terms, _, slope)| terms.pull(*slope)).fold(1.0, f64::max);
    let total = |pull: f64| {
        gap(pull.recip()) + if pull > 1.0 { (1.0 - pull.recip()).powi(2) * chi_square } else { 0.0 }
    };
    total(hardest).min(total(needed))
}
