//! A fit's explanation as a computation on one row, with the columns that `predict` gives it.

use oddsfit_data::symbolic::Node;

use super::Export;
use crate::error::Result;
use crate::family::OutcomeKind;
use crate::predict::explanation::{ROUNDING_SHIFT, Reference, check_reasons};
use crate::predict::fit::Fit;

/// Adds the parts and so many `reasons` to the `export` of a `fit`. `addends` has, for each equation,
/// what each term and any offset adds to the linear predictor.
pub(super) fn add_explanation(
    export: &mut Export,
    fit: &Fit,
    addends: Vec<Vec<Node>>,
    reasons: usize,
) -> Result<()> {
    check_reasons(reasons)?;
    let (Reference { terms, equations }, summary) = (Reference::of(fit)?, &fit.summary);
    let (program, predicted) = (&mut export.program, export.numbers[0].1.clone());
    let mut parts = Vec::new();
    for (equation, addends) in equations.iter().zip(addends) {
        let mut unless_blank =
            |value: Node| program.name(predicted.is_present().select(value, f64::NAN));
        let base = unless_blank(equation.base.into());
        let against_average = |(addend, &average): (Node, &f64)| unless_blank(addend - average);
        let own = Vec::from_iter(addends.into_iter().zip(&equation.averages).map(against_average));
        let total = Node::sum(own.clone()) + &base;
        let columns = [total, base].into_iter().chain(own.clone());
        export.numbers.extend(equation.column_names(&terms).zip(columns));
        parts.push(own);
    }
    let ranked = |sizes: Vec<Node>| {
        let rounded = sizes.into_iter().map(|size| (size + ROUNDING_SHIFT) - ROUNDING_SHIFT);
        Vec::from_iter(terms.iter().cloned().zip(rounded))
    };
    if summary.family.outcome() != OutcomeKind::Class {
        for (equation, parts) in equations.iter().zip(parts) {
            export.add_class_reasons(ranked(parts), reasons, equation.class);
        }
        return Ok(());
    }
    // The reasons are for the row's label, whose tests come in the order of the classes.
    let (order, labels) = (summary.equation_order(), &export.texts[0].1);
    let for_label = |term: usize| {
        let of_class = |class: usize| {
            let equation =
                order.iter().position(|&own| own == class).and_then(|index| parts.get(index));
            equation.map_or(Node::Number(0.0), |parts| parts[term].clone())
        };
        let own =
            labels.iter().enumerate().rfold(Node::Number(0.0), |later, (class, (is_label, _))| {
                is_label.clone().select(of_class(class), later)
            });
        if !summary.family.has_softmax() {
            return own;
        }
        own - Node::sum(parts.iter().map(|parts| parts[term].clone()).collect())
            / summary.classes.len() as f64
    };
    export.add_reasons(ranked((0..terms.len()).map(for_label).collect()), reasons);
    Ok(())
}
