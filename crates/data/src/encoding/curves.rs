//! What fits and tests need to know of an encoding's curves: its smooths, and what makes a spline straight.

use super::basis::Basis;
use super::variable::VariableKind;
use super::{Combinations, Encoding, Term, Variable};

/// One penalized curve. A smooth by a factor has one for each level.
#[derive(Clone)]
pub struct Smooth {
    /// Such as `s(age)` or `s(age):sex[f]`.
    pub name: String,
    /// Its term.
    pub term: usize,
    /// Its coefficients: the straight line's, which has no penalty, and then those that have one.
    pub coefficients: Vec<usize>,
}

impl Variable {
    /// Whether it is a penalized smooth.
    pub fn is_smooth(&self) -> bool {
        matches!(self.kind, VariableKind::Basis(Basis::Smooth { .. }))
    }
}

impl Encoding {
    /// Its penalized curves, in the order of the terms.
    pub fn smooths(&self) -> Vec<Smooth> {
        if !self.variables.iter().any(Variable::is_smooth) {
            return Vec::new();
        }
        let of_term = |(index, (term, span)): (usize, (&Term, std::ops::Range<usize>))| {
            let smooth = self.parts(term).find(|part| part.0.is_smooth())?.0;
            // Each curve's name and first coefficient, for the variables so far.
            let (mut curves, mut stride, mut step) =
                (vec![(smooth.name.clone(), span.start)], 1, 1);
            for (variable, skipped) in self.parts(term) {
                let count = variable.width() - skipped;
                if variable.is_smooth() {
                    step = stride;
                } else {
                    let with = |column: usize| {
                        let own = variable.column_name(column + skipped);
                        let each = curves.iter();
                        each.map(move |(name, first)| {
                            (format!("{name}:{own}"), first + column * stride)
                        })
                    };
                    curves = (0..count).flat_map(with).collect();
                }
                stride *= count;
            }
            let width = smooth.width();
            Some(curves.into_iter().map(move |(name, first)| Smooth {
                name,
                term: index,
                coefficients: (first..).step_by(step).take(width).collect(),
            }))
        };
        self.terms.iter().zip(self.spans()).enumerate().filter_map(of_term).flatten().collect()
    }

    /// If a `term` is a spline or a polynomial alone: combinations of its coefficients, counted from
    /// its first, that are all zero just when it is a straight line.
    pub fn departures_from_line(&self, term: &Term) -> Option<Combinations> {
        let [only] = term.variables[..] else { return None };
        let VariableKind::Basis(basis) = &self.variables[only].kind else { return None };
        let line = basis.straight_line();
        let pivot = (0..line.len()).max_by(|&a, &b| line[a].abs().total_cmp(&line[b].abs()))?;
        let departure = |own: usize| vec![(own, 1.0), (pivot, -line[own] / line[pivot])];
        (line.len() > 1)
            .then(|| (0..line.len()).filter(|&own| own != pivot).map(departure).collect())
    }
}
