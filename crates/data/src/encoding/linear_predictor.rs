//! The linear predictor as a symbolic computation on raw columns, for export to SQL and ONNX.

use super::basis::Basis;
use super::spline::{self, Pieces};
use super::variable::VariableKind;
use super::{Encoding, Term, Variable};
use crate::error::Result;
use crate::symbolic::{Key, Node, Program, Relation, inexpressible};
use crate::table::Unseen;

/// The highest degree of `poly` that is exported. Its coefficients in powers of x cancel more
/// digits with each degree; the cut-off is a rule of thumb.
const MAX_EXPORTED_DEGREE: usize = 12;

enum Symbolic {
    Columns(Vec<Node>),
    Factor(Key),
}

impl Encoding {
    /// For each vector of `coefficients`, the addends of each term; and the sum of the offsets. The
    /// coefficients are in the order of [`Self::coefficients`], and apply to columns less their
    /// `centres`.
    pub fn symbolic_terms(
        &self,
        program: &mut Program,
        centres: &[f64],
        coefficients: &[Vec<f64>],
        unseen: Unseen,
    ) -> Result<(Vec<Vec<Vec<Node>>>, Node)> {
        let variables: Vec<Symbolic> = self
            .variables
            .iter()
            .map(|variable| variable.symbolic(program, unseen))
            .collect::<Result<_>>()?;
        let offsets: Vec<Node> =
            self.offsets.iter().map(|offset| program.expression(offset)).collect::<Result<_>>()?;
        let by_term = |values: &Vec<f64>| {
            let terms = self.terms.iter().zip(self.spans());
            terms
                .map(|(term, own)| {
                    self.addends(term, &variables, &centres[own.clone()], &values[own])
                })
                .collect()
        };
        Ok((coefficients.iter().map(by_term).collect(), Node::sum(offsets)))
    }

    /// For each product of the term's numbers, that product times its coefficient or its table of
    /// them.
    fn addends(
        &self,
        term: &Term,
        variables: &[Symbolic],
        centres: &[f64],
        values: &[f64],
    ) -> Vec<Node> {
        // Each product and each combination of levels, with what it adds to a coefficient's index.
        let (mut products, mut cells) = (vec![(None::<Node>, 0)], vec![Some(0usize)]);
        let (mut keys, mut stride) = (Vec::new(), 1);
        for (&position, (variable, skipped)) in term.variables.iter().zip(self.parts(term)) {
            match &variables[position] {
                Symbolic::Columns(columns) => {
                    let times = |(product, offset): &(Option<Node>, usize)| {
                        let with = |(index, column): (usize, &Node)| {
                            (
                                Some(
                                    product
                                        .clone()
                                        .map_or(column.clone(), |product| product * column),
                                ),
                                offset + index * stride,
                            )
                        };
                        columns.iter().enumerate().map(with).collect::<Vec<_>>()
                    };
                    products = products.iter().flat_map(times).collect();
                }
                Symbolic::Factor(key) => {
                    let with = |offset: Option<usize>| {
                        (0..key.levels())
                            .map(move |level| Some(offset? + level.checked_sub(skipped)? * stride))
                    };
                    cells = cells.into_iter().flat_map(with).collect();
                    keys.push(key.clone());
                }
            }
            stride *= variable.width() - skipped;
        }
        let addend = |(product, first): (Option<Node>, usize)| {
            let table = || {
                Node::Table(
                    keys.clone(),
                    cells
                        .iter()
                        .map(|cell| cell.map_or(0.0, |cell| values[first + cell]))
                        .collect(),
                )
            };
            match product {
                None => table(),
                Some(product) if !keys.is_empty() => product * table(),
                Some(product) if centres[first] == 0.0 => product * values[first],
                Some(product) => (product - centres[first]) * values[first],
            }
        };
        products.into_iter().map(addend).collect()
    }
}

impl Variable {
    fn symbolic(&self, program: &mut Program, unseen: Unseen) -> Result<Symbolic> {
        let basis = match &self.kind {
            VariableKind::Number => None,
            VariableKind::Basis(basis) => Some(basis),
            VariableKind::Factor {
                levels,
                fitted,
                pooled,
                tells_unseen_apart,
                has_average_level,
                ..
            } => {
                let own = &levels[..fitted - usize::from(*has_average_level)];
                let Some(other) = self.other_level() else {
                    return program.key(&self.source, own, unseen).map(Symbolic::Factor);
                };
                // Where every other label joins the pooled ones, those need not be listed.
                let key = match *tells_unseen_apart || *has_average_level {
                    true => program.key(&self.source, &[own, pooled].concat(), unseen)?,
                    false => program.key(&self.source, own, Unseen::Average)?,
                };
                let mut indices = Vec::from_iter(
                    (0..key.levels())
                        .map(|index| if index < own.len() { index } else { other } as f64),
                );
                if *has_average_level {
                    indices[key.levels() - 1] = own.len() as f64;
                }
                let index = program.name(Node::Table(vec![key], indices));
                return Ok(Symbolic::Factor(Key::Number(
                    index,
                    (0..*fitted).map(|level| level as f64).collect(),
                )));
            }
            VariableKind::Words(_) => {
                return Err(inexpressible(&self.name, "the target cannot split and hash words"));
            }
            VariableKind::Features(_) => {
                return Err(inexpressible(&self.name, "it is a sparse matrix, not columns"));
            }
        };
        let x = program.expression(&self.source)?;
        let x = program.name(x);
        let columns = match basis {
            None => vec![x],
            Some(Basis::Scale { mean, deviation }) => vec![(x - *mean) / *deviation],
            Some(Basis::Polynomial { shifts, .. }) if shifts.len() > MAX_EXPORTED_DEGREE => {
                return Err(inexpressible(
                    &self.name,
                    &format!("its degree is above {MAX_EXPORTED_DEGREE}"),
                ));
            }
            Some(Basis::Polynomial { shifts, lengths }) => {
                let centred = program.name(x - shifts[0]);
                monomials(shifts, lengths)
                    .iter()
                    .map(|coefficients| centred.polynomial(coefficients))
                    .collect()
            }
            Some(Basis::Powers { degree }) => {
                let next = |power: &Node| Some(program.name(power.clone() * &x));
                std::iter::successors(Some(x.clone()), next).take(*degree).collect()
            }
            Some(Basis::Smooth { knots, pieces }) => piecewise(&x, knots, pieces),
            Some(Basis::Spline { knots }) => piecewise(&x, knots, &spline::natural_pieces(knots)),
            Some(Basis::BSpline { knots, degree }) => {
                piecewise(&x, knots, &spline::b_pieces(knots, *degree))
            }
            Some(Basis::RestrictedSpline { knots }) => {
                piecewise(&x, knots, &spline::restricted_pieces(knots))
            }
        };
        Ok(Symbolic::Columns(columns.into_iter().map(|column| program.name(column)).collect()))
    }
}

fn piecewise(x: &Node, knots: &[f64], pieces: &Pieces) -> Vec<Node> {
    let column = |column: usize| {
        let piece =
            |index: usize| (x.clone() - knots[index.max(1) - 1]).polynomial(&pieces[index][column]);
        (0..knots.len()).rfold(piece(knots.len()), |beyond, index| {
            x.is(Relation::Less, knots[index]).select(piece(index), beyond)
        })
    };
    (0..pieces[0].len()).map(column).collect()
}

/// The coefficients of each orthonormal polynomial in powers of x less the first shift.
fn monomials(shifts: &[f64], lengths: &[f64]) -> Vec<Vec<f64>> {
    let mut polynomials = vec![Vec::new(), vec![lengths[0].recip()]];
    for (order, shift) in shifts.iter().enumerate() {
        let of = |which: usize, power: usize| *polynomials[which].get(power).unwrap_or(&0.0);
        let next = |power: usize| {
            let raised =
                of(order + 1, power.wrapping_sub(1)) - (shift - shifts[0]) * of(order + 1, power);
            (raised - lengths[order] * of(order, power)) / lengths[order + 1]
        };
        polynomials.push((0..order + 2).map(next).collect());
    }
    polynomials.split_off(2)
}
