//! The points at which one group's integrand is evaluated, placed about its mode.

use std::f64::consts::TAU;

use super::elimination::short_dot;
use super::layout::Chunk;
use super::modes::Modes;
use super::row_losses::RowLosses;
use super::rows::Rows;
use super::rules::Fineness;

/// The most effects of a group that quadrature takes.
pub(super) const MOST_EFFECTS: usize = 3;
/// The squared radius from which a point of a lattice is on its rim.
const RIM: f64 = 0.8;

type Small = [f64; MOST_EFFECTS];

/// Coordinates t in which a group's posterior is nearly standard normal: u = mode + Σ tₐ axisₐ.
#[derive(Clone, Default)]
pub(super) struct Axes {
    size: usize,
    mode: Small,
    axes: [Small; MOST_EFFECTS],
    /// A lattice's step along each axis, and its reach backwards and forwards.
    steps: Small,
    pub reaches: [[f64; 2]; MOST_EFFECTS],
    /// How far the integrand's logarithm should have fallen at that reach.
    pub depth: f64,
}

/// A rule for one group.
#[derive(Default)]
pub(super) struct Nodes {
    /// For each effect, its value at each point.
    pub effects: [Vec<f64>; MOST_EFFECTS],
    /// −ln of each point's weight times the effects' density there.
    pub losses: Vec<f64>,
    /// The points on a lattice's rim.
    pub rim: Vec<usize>,
}

impl Axes {
    /// The axes of one `group` of a chunk: the columns of the Cholesky factor of its covariance.
    pub fn new(modes: &Modes, group: usize, size: usize) -> Self {
        let (mut own, covariance) =
            (Self { size, ..Self::default() }, &modes.elimination.inverses[group * size * size..]);
        own.mode[..size].copy_from_slice(&modes.effects[group * size..][..size]);
        for axis in 0..size {
            let left = |own: &Self, effect: usize| {
                covariance[axis * size + effect]
                    - own.axes[..axis]
                        .iter()
                        .map(|earlier| earlier[axis] * earlier[effect])
                        .sum::<f64>()
            };
            let pivot = left(&own, axis).max(f64::MIN_POSITIVE).sqrt();
            (axis..size).for_each(|effect| own.axes[axis][effect] = left(&own, effect) / pivot);
        }
        own
    }

    /// The axes of every group of a `chunk`, each with the lattice that this `fineness` needs.
    ///
    /// The reach is found from one probe along each half-axis. The integrand's logarithm curves at
    /// least as much as the prior's, so beyond a probe it lies under a known parabola.
    pub fn with_lattices(
        data: &Rows,
        chunk: &Chunk,
        modes: &Modes,
        params: &[f64],
        fineness: Fineness,
    ) -> Vec<Self> {
        let (size, mut probes) = (data.effects, RowLosses::default());
        let moved = |own: &Self, axis: usize, row: usize| {
            short_dot(&modes.loadings[row * size..][..size], &own.axes[axis])
        };
        let mut all =
            Vec::from_iter((0..chunk.groups.len()).map(|group| Self::new(modes, group, size)));
        for (own, group) in all.iter_mut().zip(&chunk.groups) {
            // The information is a difference of moments that grow with the posterior's precision.
            let variance = (0..size).map(|axis| own.axes[axis][axis].powi(2)).fold(1.0, f64::min);
            own.depth = fineness.depth - variance.ln();
            own.steps.fill(fineness.step);
            for row in group.rows.clone() {
                for axis in 0..size {
                    let (eta, change) = (modes.losses.eta[row], moved(own, axis, row));
                    own.steps[axis] = own.steps[axis].min(fineness.eta_step / change.abs());
                    probes.eta.extend(
                        [-1.0, 1.0].map(|sign| eta + sign * (2.0 * own.depth).sqrt() * change),
                    );
                }
            }
        }
        probes.fill(data, chunk.rows.clone(), params);
        for (own, group) in all.iter_mut().zip(&chunk.groups) {
            let probe = (2.0 * own.depth).sqrt();
            for (axis, (side, sign)) in
                (0..size).flat_map(|axis| [(0, -1.0), (1, 1.0)].map(|side| (axis, side)))
            {
                let (curvature, outward) = (
                    short_dot(&own.axes[axis], &own.axes[axis]),
                    sign * short_dot(&own.axes[axis], &own.mode),
                );
                let mut left = own.depth - probe * (outward + 0.5 * curvature * probe);
                let mut slope = outward + curvature * probe;
                for row in group.rows.clone() {
                    let at = 2 * (row * size + axis) + side;
                    left -= probes.loss[at] - modes.losses.loss[row];
                    slope += sign * probes.first[at] * moved(own, axis, row);
                }
                let further =
                    2.0 * left / (slope + (slope * slope + 2.0 * curvature * left).sqrt());
                own.reaches[axis][side] =
                    if further.is_finite() { (probe + further).max(1.0) } else { probe };
            }
        }
        all
    }

    /// −ln of the volume in u of a unit cube in t, times the normal density's constant.
    fn log_scale(&self) -> f64 {
        let volume: f64 = (0..self.size).map(|axis| self.axes[axis][axis] / TAU.sqrt()).product();
        -volume.ln()
    }
}

impl Nodes {
    fn clear(&mut self) {
        self.effects.iter_mut().chain([&mut self.losses]).for_each(Vec::clear);
        self.rim.clear();
    }

    #[inline]
    fn push(&mut self, own: &Axes, point: Small, mut loss: f64) {
        for (effect, values) in self.effects.iter_mut().enumerate().take(own.size) {
            let value = (0..MOST_EFFECTS)
                .fold(own.mode[effect], |sum, axis| sum + point[axis] * own.axes[axis][effect]);
            values.push(value);
            loss += 0.5 * value * value;
        }
        self.losses.push(loss);
    }

    /// Sets the points of a trapezoid rule: the lattice within an ellipsoid of the axes' reaches.
    pub fn set_lattice(&mut self, own: &Axes, most_points: f64) {
        self.clear();
        let count: f64 = (0..own.size)
            .map(|axis| (own.reaches[axis][0] + own.reaches[axis][1]) / own.steps[axis])
            .product();
        let coarsening = if count > most_points {
            (count / most_points).powf(1.0 / own.size as f64)
        } else {
            1.0
        };
        let steps = own.steps.map(|step| step * coarsening);
        let loss = own.log_scale() - steps[..own.size].iter().product::<f64>().ln();
        // Each place along an axis, and the squared radius with it, given that without it.
        let line = |axis: usize, radius: f64| {
            let reaches = own.reaches[axis];
            let [back, forth] =
                reaches.map(|reach| (reach * (1.0 - radius).max(0.0).sqrt() / steps[axis]) as i32);
            (-back..=forth).map(move |index| {
                let place = f64::from(index) * steps[axis];
                (
                    place,
                    if index == 0 {
                        radius
                    } else {
                        radius + (place / reaches[usize::from(index > 0)]).powi(2)
                    },
                )
            })
        };
        for (third, radius) in line(2, 0.0) {
            for (second, radius) in line(1, radius) {
                for (first, radius) in line(0, radius) {
                    if radius > RIM && own.size > 1 {
                        self.rim.push(self.losses.len());
                    }
                    self.push(own, [first, second, third], loss);
                }
            }
        }
    }

    /// Sets the points of the product of a `rule` of nodes and their log weights.
    pub fn set_product(&mut self, own: &Axes, rule: &[(f64, f64)]) {
        self.clear();
        for mut index in 0..rule.len().pow(own.size as u32) {
            let (mut point, mut loss) = (Small::default(), own.log_scale());
            for place in &mut point[..own.size] {
                let (node, log_weight) = rule[index % rule.len()];
                (*place, loss, index) = (node, loss - log_weight, index / rule.len());
            }
            self.push(own, point, loss);
        }
    }
}
