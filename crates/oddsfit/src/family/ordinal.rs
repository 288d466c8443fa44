//! One of several ordered levels.

use oddsfit_core::Ordinal;
use oddsfit_data::symbolic::{Node, Program};
use oddsfit_kernels::{add_scaled, dot};

use super::inverse_link::{
    InverseLink, LinkParameters, WeightedRows, densities, distribution, symbolic_probability,
};
use super::{Definition, Feature, OutcomeKind};

pub(super) static ORDINAL: Definition = Definition {
    title: "Ordinal",
    outcome: OutcomeKind::Level,
    is_by_class: false,
    features: &[Feature::Levels, Feature::OtherLinks, Feature::Offset, Feature::RandomEffects],
    likelihood: |options| Box::new(Ordinal { link: options.link, levels: options.classes }),
    inverse_link: &Cumulative,
};

/// P(y ≤ j) = F(cutⱼ − η).
struct Cumulative;

/// The finite cut points on either side of a level: each one's index, the sign of its F, and cut − η.
fn bounding_cuts<'a>(rows: &'a WeightedRows) -> impl Iterator<Item = (usize, f64, Vec<f64>)> + 'a {
    [(rows.output.wrapping_sub(1), -1.0), (rows.output, 1.0)].into_iter().filter_map(
        |(index, sign)| {
            let cut = rows.parameters.cuts.get(index)?;
            Some((index, sign, rows.eta.iter().map(|eta| cut - eta).collect()))
        },
    )
}

impl InverseLink for Cumulative {
    fn probabilities(&self, parameters: LinkParameters, eta: Vec<f64>, count: usize) -> Vec<f64> {
        let at_infinity = |below: f64| [below, 1.0 - below, 0.0].map(|value| vec![value; count]);
        let at_cut = |cut: &f64| {
            distribution(parameters.link, &Vec::from_iter(eta.iter().map(|eta| cut - eta)))
        };
        let mut tails = vec![at_infinity(0.0)];
        tails.extend(parameters.cuts.iter().map(at_cut).chain([at_infinity(1.0)]));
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
        for (index, sign, points) in bounding_cuts(rows) {
            let [.., density] = distribution(rows.parameters.link, &points);
            add_scaled(&mut jacobian, -sign, &density);
            cuts[index] += sign * dot(&density, rows.weights);
        }
        jacobian.iter_mut().zip(rows.weights).for_each(|(value, weight)| *value *= weight);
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
        for (index, sign, points) in bounding_cuts(rows) {
            for (row, (_, derivative)) in densities(rows.parameters.link, &points).enumerate() {
                let value = sign * rows.weights[row] * derivative * direction[row];
                second[row] += value;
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
        let below = |&cut: &f64| {
            symbolic_probability(program, parameters.link, Node::Number(cut) - &eta[0])
        };
        let inner = parameters.cuts.iter().map(below).collect();
        let cumulative = [vec![0.0.into()], inner, vec![1.0.into()]].concat();
        cumulative.windows(2).map(|pair| program.name(pair[1].clone() - &pair[0])).collect()
    }
}
