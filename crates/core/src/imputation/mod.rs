//! Multiple imputation by chained equations.
//!
//! Every imputed value is that of a *donor*, a row that has one. So whatever a column's type, a
//! completed table is the original with some cells copied.

mod classes;
mod matching;

use std::ops::Range;

use faer::Mat;
use oddsfit_kernels::{Rng, Runtime, check_room};

use crate::distributions::normal;
use crate::error::Result;
use crate::linalg::cholesky::Cholesky;
use crate::linalg::product;

/// The most classes of a label with gaps, and of one without. The rarest beyond these share a class.
const MOST_IMPUTED_CLASSES: usize = 30;
const MOST_CLASSES: usize = 200;
/// A cycle forgets the start by about the share of a column that is missing. Cycles go on until
/// that leaves this much, within these limits.
const FORGOTTEN: f64 = 1e-3;
const CYCLES: [f64; 2] = [5.0, 30.0];

/// A column to impute, or to impute from.
pub struct Incomplete {
    /// Its numbers or the codes of its classes, with NaN in the gaps.
    pub values: Vec<f64>,
    /// What those are.
    pub scale: Scale,
}

/// What a column's values mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Quantities.
    Numbers,
    /// Classes from lowest to highest, numbered from 0.
    Ordered,
    /// Classes in no order, numbered from 0.
    Nominal,
}

/// A column as the models see it.
struct Variable {
    /// Its one standardized column, or the dummies of all its classes but the first.
    columns: Range<usize>,
    is_number: bool,
    is_ordered: bool,
    /// The training rows that have each class. A number has one list, of all that have a value.
    members: Vec<Vec<u32>>,
    gaps: Vec<u32>,
}

/// Draws completions of some columns.
pub struct Imputer {
    variables: Vec<Variable>,
    /// A constant column and then the variables', with zeros in the gaps.
    start: Mat<f64>,
    /// Its Gram matrix over the training rows.
    gram: Mat<f64>,
    is_training: Vec<bool>,
    /// How often each column is visited.
    pub cycles: usize,
}

/// A normal vector whose covariance is the inverse of the factored matrix.
fn noise(factor: &Cholesky, rng: &mut Rng, runtime: &Runtime) -> Result<Vec<f64>> {
    let normals = Vec::from_iter(factor.diagonal().iter().map(|_| normal(rng)));
    Ok(product(&factor.inverse_root(runtime)?, &normals))
}

impl Variable {
    /// The variable whose columns begin at `first`, and each row's standardized value or class.
    fn new(
        Incomplete { mut values, scale }: Incomplete,
        is_training: &[bool],
        first: usize,
    ) -> (Self, Vec<f64>) {
        let rows = |keep: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..values.len() as u32).filter(|&row| keep(row as usize)))
        };
        let (gaps, observed) = (
            rows(&|row| values[row].is_nan()),
            rows(&|row| is_training[row] && !values[row].is_nan()),
        );
        let mut counts = Vec::new();
        for code in observed
            .iter()
            .map(|&row| values[row as usize] as usize)
            .filter(|_| scale != Scale::Numbers)
        {
            counts.resize(counts.len().max(code + 1), 0usize);
            counts[code] += 1;
        }
        let mut kept = Vec::from_iter((0..counts.len()).filter(|&code| counts[code] > 0));
        let most = if gaps.is_empty() { MOST_CLASSES } else { MOST_IMPUTED_CLASSES };
        let is_ordered = scale == Scale::Ordered;
        if scale == Scale::Numbers || (is_ordered && kept.len() > most) {
            let known = || observed.iter().map(|&row| values[row as usize]);
            let mean = known().sum::<f64>() / observed.len() as f64;
            let spread = (known().map(|own| (own - mean).powi(2)).sum::<f64>()
                / observed.len() as f64)
                .sqrt();
            values.iter_mut().for_each(|own| {
                *own = (*own - mean) / if spread > 0.0 { spread } else { f64::INFINITY }
            });
            return (
                Self {
                    columns: first..first + 1,
                    is_number: true,
                    is_ordered,
                    members: vec![observed],
                    gaps,
                },
                values,
            );
        }
        if !is_ordered {
            kept.sort_by_key(|&code| std::cmp::Reverse(counts[code]));
        }
        let mut classes = vec![0; counts.len()];
        kept.iter().enumerate().for_each(|(class, &code)| classes[code] = class.min(most - 1));
        values
            .iter_mut()
            .filter(|own| !own.is_nan())
            .for_each(|own| *own = *classes.get(*own as usize).unwrap_or(&0) as f64);
        let mut members = vec![Vec::new(); kept.len().clamp(1, most)];
        observed.iter().for_each(|&row| members[values[row as usize] as usize].push(row));
        (
            Self {
                columns: first..first + members.len() - 1,
                is_number: false,
                is_ordered,
                members,
                gaps,
            },
            values,
        )
    }
}

impl Imputer {
    /// Models are fitted to the training rows, and fill the gaps of all. Some training row must have
    /// a value of each column that has a gap.
    pub fn new(
        columns: Vec<Incomplete>,
        is_training: Vec<bool>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (rows, mut width) = (is_training.len(), 1);
        let placed = |own| {
            let found = Variable::new(own, &is_training, width);
            width = found.0.columns.end;
            found
        };
        let (variables, values): (Vec<_>, Vec<_>) = columns.into_iter().map(placed).unzip();
        let what = || format!("imputation models of {rows} rows and {width} columns");
        check_room(
            (2 + runtime.threads()) as f64 * (rows * width) as f64,
            what,
            "use fewer columns, or merge levels",
        )?;
        let mut start = Mat::zeros(rows, width);
        start.col_mut(0).fill(1.0);
        for (own, values) in variables.iter().zip(values) {
            for (row, value) in values.into_iter().enumerate() {
                match own.is_number {
                    true if !value.is_nan() => start[(row, own.columns.start)] = value,
                    false if value > 0.0 => {
                        start[(row, own.columns.start + value as usize - 1)] = 1.0
                    }
                    _ => {}
                }
            }
        }
        let most_missing =
            variables.iter().map(|own| own.gaps.len()).max().unwrap_or(0) as f64 / rows as f64;
        let cycles = match variables.iter().filter(|own| !own.gaps.is_empty()).count() {
            0 | 1 => 1,
            _ => FORGOTTEN.log(most_missing).ceil().clamp(CYCLES[0], CYCLES[1]) as usize,
        };
        let gram = start.transpose()
            * Mat::from_fn(rows, width, |i, j| f64::from(is_training[i]) * start[(i, j)]);
        Ok(Self { variables, start, gram, is_training, cycles })
    }

    /// The rows that lack the column at `index`.
    pub fn gaps(&self, index: usize) -> &[u32] {
        &self.variables[index].gaps
    }

    /// The number of classes by which the column at `index` is imputed, unless it is by matching.
    pub fn classes(&self, index: usize) -> Option<usize> {
        Some(&self.variables[index]).filter(|own| !own.is_number).map(|own| own.members.len())
    }

    /// One completion: for each column, a donor for each of its gaps.
    pub fn draw(&self, mut rng: Rng, runtime: &Runtime) -> Result<Vec<Vec<u32>>> {
        let (variables, mut all, mut gram) =
            (&self.variables, self.start.clone(), self.gram.clone());
        let mut order =
            Vec::from_iter((0..variables.len()).filter(|&index| !variables[index].gaps.is_empty()));
        order.sort_by_key(|&index| variables[index].gaps.len());
        let (mut donors, mut fits) =
            (vec![Vec::new(); variables.len()], vec![Vec::new(); variables.len()]);
        for &index in order.iter().cycle().take(order.len() * self.cycles) {
            runtime.poll(0, 0)?;
            let own = &variables[index];
            // The first cycle uses only what is filled so far. That is already exact for columns
            // that are missing together, which would be slow to forget a random start.
            let is_filled = |other: &usize| {
                *other != index && donors[*other].len() == variables[*other].gaps.len()
            };
            let others = (0..variables.len())
                .filter(is_filled)
                .flat_map(|other| variables[other].columns.clone());
            let predictors = Vec::from_iter([0].into_iter().chain(others));
            let mut gaps =
                Mat::from_fn(own.gaps.len(), all.ncols(), |i, j| all[(own.gaps[i] as usize, j)]);
            let squares = |gaps: &Mat<f64>| {
                let counted = |i: usize, j: usize| {
                    f64::from(self.is_training[own.gaps[i] as usize]) * gaps[(i, j)]
                };
                gaps.transpose() * Mat::from_fn(gaps.nrows(), gaps.ncols(), counted)
            };
            gram -= squares(&gaps);
            let rows = [all.as_ref(), gaps.as_ref()];
            donors[index] = match own.is_number {
                true => matching::donors(own, rows, &gram, &predictors, &mut rng, runtime)?,
                false => {
                    classes::donors(own, rows, &predictors, &mut fits[index], &mut rng, runtime)?
                }
            };
            for column in own.columns.clone() {
                let (all, gaps) = (all.col_as_slice_mut(column), gaps.col_as_slice_mut(column));
                for ((&gap, &donor), value) in own.gaps.iter().zip(&donors[index]).zip(gaps) {
                    (all[gap as usize], *value) = (all[donor as usize], all[donor as usize]);
                }
            }
            gram += squares(&gaps);
        }
        Ok(donors)
    }
}
