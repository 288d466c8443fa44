//! One of several classes without an order.

use oddsfit_core::Multinomial;
use oddsfit_data::symbolic::{Node, Program};

use super::inverse_link::{InverseLink, LinkParameters, WeightedRows};
use super::{Definition, Feature, OutcomeKind};

pub(super) static MULTINOMIAL: Definition = Definition {
    title: "Multinomial",
    outcome: OutcomeKind::Class,
    is_by_class: false,
    features: &[Feature::Counts, Feature::Bayes, Feature::Baseline, Feature::Firth, Feature::Lasso],
    likelihood: |options| {
        Box::new(Multinomial {
            classes: options.classes,
            symmetric: options.is_penalized,
            smoothing: options.label_smoothing,
        })
    },
    inverse_link: &Softmax,
};

/// pₖ = exp ηₖ / Σ exp η. A baseline class comes last, with η = 0.
struct Softmax;

impl InverseLink for Softmax {
    fn probabilities(
        &self,
        parameters: LinkParameters,
        mut eta: Vec<f64>,
        count: usize,
    ) -> Vec<f64> {
        eta.resize(parameters.classes * count, 0.0);
        Multinomial::probabilities(&mut eta, count);
        eta
    }

    fn jacobian(&self, rows: &WeightedRows, _: &mut [f64]) -> Vec<f64> {
        let (count, p) = (rows.weights.len(), rows.probabilities);
        let derivative = |index: usize| {
            let own = rows.output * count + index % count;
            rows.weights[index % count] * (p[own] * (f64::from(index == own) - p[index]))
        };
        (0..rows.eta.len()).map(derivative).collect()
    }

    fn second_derivatives(
        &self,
        rows: &WeightedRows,
        jacobian: &[f64],
        direction: &[f64],
        _: &mut [f64],
    ) -> Vec<f64> {
        let (count, p, mut second) =
            (rows.weights.len(), rows.probabilities, vec![0.0; rows.eta.len()]);
        for (row, weight) in rows.weights.iter().enumerate() {
            let (equations, own) =
                ((row..rows.eta.len()).step_by(count), rows.output * count + row);
            let mean: f64 = equations.clone().map(|index| p[index] * direction[index]).sum();
            let excess = direction.get(own).unwrap_or(&0.0) - mean;
            for index in equations {
                second[index] = jacobian[index] * excess
                    - weight * p[own] * p[index] * (direction[index] - mean);
            }
        }
        second
    }

    fn symbolic(
        &self,
        parameters: LinkParameters,
        program: &mut Program,
        mut eta: Vec<Node>,
    ) -> Vec<Node> {
        eta.resize(parameters.classes, eta[0].clone() * 0.0);
        let top = program.name(Node::Greatest(eta.clone()));
        let odds: Vec<Node> = eta.into_iter().map(|eta| program.exp(eta - &top)).collect();
        let odds: Vec<Node> = odds.into_iter().map(|odds| program.name(odds)).collect();
        let total = program.name(Node::sum(odds.clone()));
        odds.into_iter().map(|odds| program.name(odds / &total)).collect()
    }
}

/// The index of each equation's class, followed by that of any baseline.
pub(crate) fn equation_order(classes: usize, baseline: Option<usize>) -> Vec<usize> {
    (0..classes).filter(|&class| Some(class) != baseline).chain(baseline).collect()
}
