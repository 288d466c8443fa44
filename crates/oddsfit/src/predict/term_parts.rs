//! What each term adds to the linear predictors of encoded rows.

use oddsfit_kernels::{Column, Runtime};

use super::row_predictor::{RowPredictor, product};
use crate::error::Result;

/// For each equation of the predictor, a column for each of so many `terms` and then one for any
/// offset and for each grouping. Dense columns are taken less their centres, so these sum to the linear predictor without
/// its intercept.
pub(super) fn term_parts(
    rows: &RowPredictor,
    terms: usize,
    runtime: &Runtime,
) -> Result<Vec<Vec<Vec<f64>>>> {
    let (design, equations) = (&rows.design, rows.predictor.equations);
    let mut term_of = vec![None; design.width()];
    rows.coefficients.iter().for_each(|own| term_of[own.column] = own.term);
    let dense = design.columns(&Vec::from_iter(1..design.head()));
    let of_equation = |equation: usize| {
        runtime.poll(equation, equations)?;
        let slope = |column: usize| rows.parameters[column * equations + equation];
        let mut parts = vec![vec![0.0; design.rows()]; terms];
        for (values, column) in dense.iter().zip(1..) {
            let (Column::Dense(values, centre), Some(term)) = (values, term_of[column]) else {
                continue;
            };
            let slope = slope(column);
            parts[term]
                .iter_mut()
                .zip(values.iter())
                .for_each(|(part, value)| *part += slope * (value - centre));
        }
        let mut first = design.head();
        for group in design.coded() {
            if let Some(term) = term_of[first..][..group.width].iter().find_map(|&term| term) {
                for (row, (part, &code)) in
                    parts[term].iter_mut().zip(group.codes.iter()).enumerate()
                {
                    *part += slope(first + code as usize)
                        * group.values.as_ref().map_or(1.0, |values| values[row]);
                }
            }
            first += group.width;
        }
        let mut sparse_terms = Vec::from_iter(term_of[first..].iter().flatten().copied());
        sparse_terms.dedup();
        for term in sparse_terms {
            let own =
                |column: usize| if term_of[column] == Some(term) { slope(column) } else { 0.0 };
            let slopes = Vec::from_iter((0..design.width()).map(own));
            parts[term] = rows.by_block(runtime, |block| product(block, &slopes))?.concat();
        }
        parts.extend(rows.offset.clone());
        parts.extend(rows.random.iter().flat_map(|own| own.shifts.clone()));
        Ok(parts)
    };
    (0..equations).map(of_equation).collect()
}
