//! Conditions that choose rows.

use super::ModelFrame;
use crate::error::{Error, Result};
use crate::formula::Expr;

impl ModelFrame<'_> {
    /// Whether a `condition` holds in each of these rows, where it has a value.
    pub fn satisfies(&self, condition: &Expr) -> Result<Vec<Option<bool>>> {
        let values = self.as_numbers(condition, self.compute(condition)?)?;
        match values.iter().position(|&value| value != 0.0 && value != 1.0 && !value.is_nan()) {
            None => {
                Ok(values.iter().map(|&value| (!value.is_nan()).then_some(value == 1.0)).collect())
            }
            Some(position) => Err(Error::cell(
                self.place(position),
                condition.label(),
                values[position],
                "but a condition must be true or false; compare it with something, as in `age >= 18`",
            )),
        }
    }

    /// The comparisons with a label in a `condition` that hold in none of these rows, as after a slip in spelling.
    pub fn unmatched_labels(&self, condition: &Expr) -> Result<Vec<String>> {
        let mut unmatched = Vec::new();
        if let Some((side, list, _)) = condition.as_membership()? {
            for label in list.into_iter().filter(|own| matches!(own, Expr::Text(_))) {
                let comparison = Expr::Chain(side.clone().into(), vec![("==", label)]);
                if !self.satisfies(&comparison)?.contains(&Some(true)) {
                    unmatched.push(comparison.to_string());
                }
            }
        }
        for operand in condition.operands() {
            unmatched.extend(self.unmatched_labels(operand)?);
        }
        Ok(unmatched)
    }
}
