//! Yes-or-no outcomes: one, one for each class against the rest, or several labels.

use oddsfit_core::Binary;
use oddsfit_data::symbolic::{Node, Program};

use super::inverse_link::{
    InverseLink, LinkParameters, WeightedRows, densities, distribution, symbolic_probability,
};
use super::{Definition, Feature, OutcomeKind};

pub(super) static BINARY: Definition = Definition {
    title: "Binary",
    outcome: OutcomeKind::YesNo,
    is_by_class: false,
    features: &[
        Feature::Counts,
        Feature::Positive,
        Feature::OtherLinks,
        Feature::Offset,
        Feature::Firth,
        Feature::Cauchy,
        Feature::Exact,
        Feature::Flac,
        Feature::Prevalence,
        Feature::RandomEffects,
        Feature::Bayes,
        Feature::Smooths,
        Feature::Absorb,
        Feature::Lasso,
    ],
    likelihood: |options| Box::new(Binary::new(options.link)),
    inverse_link: &Sigmoids,
};

pub(super) static ONE_VS_REST: Definition = Definition {
    title: "One-vs-rest",
    outcome: OutcomeKind::Class,
    is_by_class: true,
    features: &[
        Feature::OtherLinks,
        Feature::Offset,
        Feature::Firth,
        Feature::Cauchy,
        Feature::Lasso,
    ],
    likelihood: |options| Box::new(Binary { link: options.link, labels: options.classes }),
    inverse_link: &Sigmoids,
};

pub(super) static MULTILABEL: Definition = Definition {
    title: "Multilabel",
    outcome: OutcomeKind::Labels,
    features: &[
        Feature::Positive,
        Feature::OtherLinks,
        Feature::Offset,
        Feature::Firth,
        Feature::Cauchy,
        Feature::Lasso,
    ],
    ..ONE_VS_REST
};

/// p = F(η) for each equation by itself.
pub(super) struct Sigmoids;

impl InverseLink for Sigmoids {
    fn outputs(&self, _: usize, equations: usize) -> usize {
        equations
    }

    fn probabilities(&self, parameters: LinkParameters, eta: Vec<f64>, _: usize) -> Vec<f64> {
        let [probabilities, ..] = distribution(parameters.link, &eta);
        probabilities
    }

    fn jacobian(&self, rows: &WeightedRows, _: &mut [f64]) -> Vec<f64> {
        let (count, mut jacobian) = (rows.weights.len(), vec![0.0; rows.eta.len()]);
        let first = rows.output * count;
        let [.., density] = distribution(rows.parameters.link, &rows.eta[first..][..count]);
        (0..count).for_each(|row| jacobian[first + row] = rows.weights[row] * density[row]);
        jacobian
    }

    fn second_derivatives(
        &self,
        rows: &WeightedRows,
        _: &[f64],
        direction: &[f64],
        _: &mut [f64],
    ) -> Vec<f64> {
        let (count, mut second) = (rows.weights.len(), vec![0.0; rows.eta.len()]);
        let first = rows.output * count;
        for (row, (_, derivative)) in
            densities(rows.parameters.link, &rows.eta[first..][..count]).enumerate()
        {
            second[first + row] = rows.weights[row] * derivative * direction[first + row];
        }
        second
    }

    fn symbolic(
        &self,
        parameters: LinkParameters,
        program: &mut Program,
        eta: Vec<Node>,
    ) -> Vec<Node> {
        eta.into_iter().map(|eta| symbolic_probability(program, parameters.link, eta)).collect()
    }
}
