//! The outcome that a model predicts, and how to read it from a table.

use oddsfit_data::{Expr, Formula, ModelFrame, Needs, Response};

use crate::error::Result;
use crate::family::OutcomeKind;
use crate::prepare::classes::two_classes;
use crate::prepare::counts::counts;
use crate::spec::Spec;

/// What a model predicts: the outcome of a specification, and its classes.
#[derive(Debug)]
pub struct Target {
    pub(crate) spec: Spec,
    pub(crate) classes: Vec<String>,
}

impl Target {
    pub(crate) fn needs(&self) -> Result<Needs> {
        let mut needs = Needs::default();
        match Formula::response(&self.spec.formula)? {
            Response::Single(outcome @ Expr::Name(_)) => needs.add_levels(&outcome, &self.classes),
            response => response.parts().iter().for_each(|part| needs.add_expr(part)),
        }
        needs.add_numbers([&self.spec.weights, &self.spec.sampling_weights].into_iter().flatten());
        self.spec.condition()?.iter().for_each(|condition| needs.add_expr(condition));
        needs
            .named
            .extend(self.spec.design_groups().into_iter().chain(self.spec.imputation.clone()));
        Ok(needs)
    }

    /// Each row's share of each class that has a column of predictions.
    pub(crate) fn shares(
        &self,
        response: &Response,
        frame: &ModelFrame,
        trials: Option<&[f64]>,
    ) -> Result<Vec<Vec<f64>>> {
        let binary = self.spec.chosen_family().outcome() == OutcomeKind::YesNo;
        match (response, trials) {
            (Response::Single(expr), _) => {
                let codes = frame.labels(expr)?.recoded(&self.classes, &expr.label(), frame)?;
                let shares = |class: usize| {
                    codes.iter().map(|&code| f64::from(code as usize == class)).collect()
                };
                Ok((usize::from(binary)..self.classes.len()).map(shares).collect())
            }
            (Response::Bound(parts), Some(trials)) => {
                let share = |(count, all): (&f64, &f64)| if *all > 0.0 { count / all } else { 0.0 };
                let counts = counts(&self.spec, response, frame)?;
                let columns = counts.iter().take(if binary { 1 } else { parts.len() });
                Ok(columns.map(|counts| counts.iter().zip(trials).map(share).collect()).collect())
            }
            (Response::Bound(parts), None) => {
                // A label may have only one of its values in these rows.
                let flags = |part: &Expr| match two_classes(
                    &self.spec,
                    &oddsfit_data::ValueCounts::of(part, frame)?,
                ) {
                    Ok(classes) => Ok(frame
                        .labels(part)?
                        .recoded(&classes, &part.label(), frame)?
                        .iter()
                        .map(|&flag| f64::from(flag))
                        .collect()),
                    Err(error) => {
                        let plain =
                            frame.numbers(part).ok().filter(|_| self.spec.positive.is_none());
                        plain
                            .filter(|values| {
                                values.iter().all(|&value| value == 0.0 || value == 1.0)
                            })
                            .map(Vec::from)
                            .ok_or(error)
                    }
                };
                parts.iter().map(flags).collect()
            }
        }
    }
}
