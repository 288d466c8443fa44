//! One of several ordered levels.

use std::ops::Range;

use oddsfit_core::Ordinal;
use oddsfit_data::symbolic::{Node, Program, Relation};
use oddsfit_kernels::{add_scaled, dot};

use super::inverse_link::{
    InverseLink, LinkParameters, WeightedRows, densities, distribution, symbolic_probability,
};
use super::{Definition, Feature, OutcomeKind};

/// A probability below minus this is no rounding error: two cumulative curves have crossed.
pub(crate) const CROSSING_TOLERANCE: f64 = 1e-12;

pub(super) static ORDINAL: Definition = Definition {
    title: "Ordinal",
    outcome: OutcomeKind::Level,
    is_by_class: false,
    features: &[
        Feature::Levels,
        Feature::OtherLinks,
        Feature::Offset,
        Feature::RandomEffects,
        Feature::Bayes,
        Feature::Smooths,
    ],
    likelihood: |options| Box::new(Ordinal { link: options.link, levels: options.classes }),
    inverse_link: &Cumulative,
};

/// P(y ≤ j) = F(cutⱼ − η). Under partial proportional odds, each cut point has an η of its own.
struct Cumulative;

/// The place, among all equations, of the η of `count` rows at one cut point, and the cut less that.
fn at_cut(cuts: &[f64], index: usize, eta: &[f64], count: usize) -> (Range<usize>, Vec<f64>) {
    let first = if eta.len() > count { index * count } else { 0 };
    (first..first + count, eta[first..][..count].iter().map(|eta| cuts[index] - eta).collect())
}

/// The finite cut points on either side of a level: each one's index, the sign of its F, and [`at_cut`].
fn bounding_cuts<'a>(
    rows: &'a WeightedRows,
) -> impl Iterator<Item = (usize, f64, (Range<usize>, Vec<f64>))> + 'a {
    let (cuts, count) = (rows.parameters.cuts, rows.weights.len());
    [(rows.output.wrapping_sub(1), -1.0), (rows.output, 1.0)]
        .into_iter()
        .filter(move |bound| bound.0 < cuts.len())
        .map(move |(index, sign)| (index, sign, at_cut(cuts, index, rows.eta, count)))
}

impl InverseLink for Cumulative {
    fn probabilities(&self, parameters: LinkParameters, eta: Vec<f64>, count: usize) -> Vec<f64> {
        let at_infinity = |below: f64| [below, 1.0 - below, 0.0].map(|value| vec![value; count]);
        let inner = |index: usize| {
            distribution(parameters.link, &at_cut(parameters.cuts, index, &eta, count).1)
        };
        let mut tails = vec![at_infinity(0.0)];
        tails.extend((0..parameters.cuts.len()).map(inner).chain([at_infinity(1.0)]));
        // Of the two equal differences, the one between small numbers keeps its digits.
        let between = |low: &[Vec<f64>; 3], high: &[Vec<f64>; 3], i: usize| {
            if high[0][i] < low[1][i] { high[0][i] - low[0][i] } else { low[1][i] - high[1][i] }
        };
        tails
            .windows(2)
            .flat_map(|pair| (0..count).map(move |i| between(&pair[0], &pair[1], i)))
            .collect()
    }

    fn jacobian(&self, rows: &WeightedRows, cuts: &mut [f64]) -> Vec<f64> {
        let mut jacobian = vec![0.0; rows.eta.len()];
        for (index, sign, (place, points)) in bounding_cuts(rows) {
            let [.., density] = distribution(rows.parameters.link, &points);
            add_scaled(&mut jacobian[place], -sign, &density);
            cuts[index] += sign * dot(&density, rows.weights);
        }
        jacobian
            .iter_mut()
            .zip(rows.weights.iter().cycle())
            .for_each(|(value, weight)| *value *= weight);
        jacobian
    }

    fn second_derivatives(
        &self,
        rows: &WeightedRows,
        _: &[f64],
        direction: &[f64],
        cuts: &mut [f64],
    ) -> Vec<f64> {
        let mut second = vec![0.0; rows.eta.len()];
        for (index, sign, (place, points)) in bounding_cuts(rows) {
            for (row, (_, derivative)) in densities(rows.parameters.link, &points).enumerate() {
                let value = sign * rows.weights[row] * derivative * direction[place.start + row];
                second[place.start + row] += value;
                cuts[index] -= value;
            }
        }
        second
    }

    fn symbolic(
        &self,
        parameters: LinkParameters,
        program: &mut Program,
        eta: Vec<Node>,
    ) -> Vec<Node> {
        let below = |(&cut, eta): (&f64, &Node)| {
            symbolic_probability(program, parameters.link, Node::Number(cut) - eta)
        };
        let inner = parameters.cuts.iter().zip(eta.iter().cycle()).map(below).collect();
        let cumulative = [vec![0.0.into()], inner, vec![1.0.into()]].concat();
        let each = Vec::from_iter(
            cumulative.windows(2).map(|pair| program.name(pair[1].clone() - &pair[0])),
        );
        if eta.len() == 1 {
            return each;
        }
        let overlap =
            program.name(Node::Greatest(each.iter().map(|own| own.clone() * -1.0).collect()));
        let unless_crossed =
            |own: Node| overlap.is(Relation::AtMost, CROSSING_TOLERANCE).select(own, f64::NAN);
        each.into_iter().map(|own| program.name(unless_crossed(own))).collect()
    }
}
