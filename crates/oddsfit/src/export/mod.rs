//! Models as SQL queries and ONNX graphs that take raw columns.

mod date_words;
mod explanation;
mod onnx;
mod onnx_proto;
pub(crate) mod sql;
mod sql_columns;

use std::fmt;

use oddsfit_data::symbolic::{Function, Node, Program, Relation, Test};

use self::explanation::add_explanation;
use crate::error::{Error, Result};
use crate::family::OutcomeKind;
use crate::family::inverse_link::LinkParameters;
use crate::predict::explanation::for_class;
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::NullVector;
use crate::predict::predictions::column_name;

/// A model as a computation on one row, ready to be written for another system.
///
/// ```
/// use oddsfit::{Query, Spec, Table};
///
/// let table = Table::new().numbers("y", vec![0.0, 1.0, 0.0, 1.0]).numbers("x", vec![1.0, 2.0, 3.0, 4.0]);
/// let sql = Spec::new("y ~ x").fit(&table)?.export()?.to_sql(&Query::default())?;
/// assert!(sql.contains(r#"AS "probability""#));
/// # Ok::<(), oddsfit::Error>(())
/// ```
pub struct Export {
    pub(crate) program: Program,
    /// The numeric results, by name.
    pub(crate) numbers: Vec<(String, Node)>,
    /// The results that are text, by name.
    pub(crate) texts: Vec<(String, Cases)>,
}

/// The text of the first test that holds, or none.
pub(crate) type Cases = Vec<(Test, String)>;

impl fmt::Debug for Export {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Export")
            .field("results", &Vec::from_iter(self.numbers.iter().map(|(name, _)| name)))
            .field("steps", &self.program.steps.len())
            .finish_non_exhaustive()
    }
}

impl Export {
    /// A yes-or-no model. `probability` is that of the second of `classes`.
    pub(crate) fn binary(
        program: Program,
        probability: Node,
        classes: &[String],
        threshold: f64,
    ) -> Self {
        let labels = vec![
            (probability.is(Relation::Less, threshold), classes[0].clone()),
            (Node::Number(threshold).is(Relation::AtMost, &probability), classes[1].clone()),
        ];
        Self {
            program,
            numbers: vec![("probability".into(), probability)],
            texts: vec![("label".into(), labels)],
        }
    }

    /// Adds `reason_1` and so on: the names of the `count` greatest positive `sizes`, the earlier first in a tie.
    /// A row without a prediction has no reasons.
    pub(crate) fn add_reasons(&mut self, sizes: Vec<(String, Node)>, count: usize) {
        self.add_class_reasons(sizes, count, None);
    }

    /// The same for one of several labels, with its name after each column's.
    fn add_class_reasons(&mut self, sizes: Vec<(String, Node)>, count: usize, class: Option<&str>) {
        let (program, predicted) = (&mut self.program, &self.numbers[0].1);
        let (names, sizes): (Vec<_>, Vec<_>) = sizes.into_iter().unzip();
        let positive = |size: Node| {
            let size = program.name(size);
            let kept = Node::Number(0.0).is(Relation::Less, &size).select(size, 0.0);
            program.name(predicted.is_present().select(kept, 0.0))
        };
        let mut left = Vec::from_iter(sizes.into_iter().map(positive));
        for rank in 1..=if names.is_empty() { 0 } else { count } {
            let top = program.name(Node::Greatest([&left[..], &[0.0.into()]].concat()));
            let first =
                left.iter().enumerate().rev().fold(Node::Number(-1.0), |later, (index, size)| {
                    size.is(Relation::Equal, &top).select(index as f64, later)
                });
            let winner = program.name(top.is(Relation::Equal, 0.0).select(-1.0, first));
            let has_won = |index: usize| winner.is(Relation::Equal, index as f64);
            let cases =
                names.iter().enumerate().map(|(index, name)| (has_won(index), name.clone()));
            self.texts.push((for_class(&format!("reason_{rank}"), class), cases.collect()));
            if rank < count {
                let others =
                    left.iter().enumerate().map(|(index, size)| has_won(index).select(0.0, size));
                left = others.map(|size| program.name(size)).collect();
            }
        }
    }
}

/// The model in a form that can be written as SQL or ONNX.
pub(crate) fn export_fit(fit: &Fit) -> Result<Export> {
    Ok(symbolic(fit.prediction_form())?.0)
}

/// The same, with each term's part of the linear predictor and so many `reasons`.
pub(crate) fn export_fit_explained(fit: &Fit, reasons: usize) -> Result<Export> {
    let (mut export, addends) = symbolic(fit.prediction_form())?;
    add_explanation(&mut export, fit, addends, reasons)?;
    Ok(export)
}

/// The export and, for each equation, what each term and any offset adds to it.
fn symbolic(fit: &Fit) -> Result<(Export, Vec<Vec<Node>>)> {
    let (summary, first, mut program) =
        (&fit.summary, &fit.predictors[0], Program::new(&fit.schema));
    let by_equation = |predictor: &crate::predict::linear_predictor::LinearPredictor| {
        let slopes = &predictor.for_prediction()[..predictor.first_cut()];
        (0..predictor.equations)
            .map(|equation| {
                slopes.iter().skip(equation).step_by(predictor.equations).copied().collect()
            })
            .collect::<Vec<_>>()
    };
    let null = first.null_vector.as_ref();
    let coefficients = Vec::from_iter(
        fit.predictors.iter().flat_map(by_equation).chain(null.map(|null| null.factors.clone())),
    );
    let (terms, mut offset) =
        fit.encoding.symbolic_terms(&mut program, &first.centres, &coefficients, fit.unseen)?;
    let total = |(values, terms): (&Vec<f64>, &Vec<Vec<Node>>)| {
        let intercept = fit.encoding.intercept.then(|| Node::Number(values[0]));
        Node::sum(intercept.into_iter().chain(terms.iter().flatten().cloned()).collect())
    };
    let mut eta = Vec::from_iter(coefficients.iter().zip(&terms).map(total));
    if let Some((null, row_eta)) = null.and_then(|null| Some((null, eta.pop()?))) {
        offset = (row_eta + null.constant)
            .call(Function::Abs)
            .is(Relation::AtMost, NullVector::TOLERANCE)
            .select(offset, f64::NAN);
    }
    let own_offset = (!fit.encoding.offsets.is_empty()).then(|| program.name(offset.clone()));
    let random = fit.random.as_ref().map(|own| own.symbolic(&mut program, fit.unseen));
    let (shifts, points) = random.transpose()?.unwrap_or_default();
    let offset = program
        .name(shifts.iter().fold(own_offset.clone().unwrap_or(offset), |sum, shift| sum + shift));
    let shifted = |row_eta: Node| {
        if matches!(offset, Node::Number(0.0)) { row_eta } else { row_eta + &offset }
    };
    let eta = Vec::from_iter(eta.into_iter().map(|row_eta| program.name(shifted(row_eta))));
    let by_term = |terms: Vec<Vec<Node>>| {
        terms.into_iter().map(Node::sum).chain(own_offset.clone()).chain(shifts.clone()).collect()
    };
    let addends = terms.into_iter().take(eta.len()).map(by_term).collect();
    if summary.family.is_stratified() {
        return Err(Error::Data("a conditional model cannot be exported, as a row's probability depends on the rest of its stratum; score with `predict`".into()));
    }
    let cuts = &first.for_prediction()[first.first_cut()..];
    let parameters = LinkParameters { link: summary.link, classes: summary.classes.len(), cuts };
    let link = summary.family.inverse_link();
    let outputs = match points.is_empty() {
        true => link.symbolic(parameters, &mut program, eta),
        false => {
            let mut by_output = vec![Vec::new(); link.outputs(parameters.classes, 1)];
            for (amount, weight) in points {
                let own = link.symbolic(parameters, &mut program, vec![amount + &eta[0]]);
                by_output.iter_mut().zip(own).for_each(|(terms, own)| terms.push(own * weight));
            }
            by_output.into_iter().map(|terms| program.name(Node::sum(terms))).collect()
        }
    };
    let mut ordered = Vec::from_iter(summary.equation_order().into_iter().zip(outputs));
    ordered.sort_by_key(|output| output.0);
    let probabilities = Vec::from_iter(ordered.into_iter().map(|output| output.1));
    if summary.family.has_one_probability() {
        let probability = probabilities[0].clone();
        return Ok((
            Export::binary(program, probability, &summary.classes, fit.threshold()),
            addends,
        ));
    }
    let mut labels = Vec::new();
    if summary.family.outcome() != OutcomeKind::Labels {
        let top = program.name(Node::Greatest(probabilities.clone()));
        labels.extend(
            probabilities
                .iter()
                .zip(&summary.classes)
                .map(|(probability, class)| (top.is(Relation::AtMost, probability), class.clone())),
        );
    }
    let named = probabilities.into_iter().enumerate().map(|(class, probability)| {
        (column_name("probability", &summary.classes, class), probability)
    });
    let texts = (!labels.is_empty()).then(|| ("label".into(), labels)).into_iter().collect();
    Ok((Export { program, numbers: named.collect(), texts }, addends))
}
