//! What R's generic functions expect of a model that stands in for `glm`.

use oddsfit_data::{Coefficient, Encoding, ModelFrame, Notices, Table};
use oddsfit_kernels::{Runtime, Scratch};

use crate::error::{Result, refuse};
use crate::family::inverse_link::distribution;
use crate::fit::fit_estimates;
use crate::predict::fit::Fit;
use crate::predict::row_predictor::RowPredictor;
use crate::prepare::complete_cases::CompleteCases;
use crate::results::inference::Test;
use crate::spec::values::{Covariance, Method};

/// Columns of numbers, each with its name.
type Columns = Vec<(String, Vec<f64>)>;

/// How the formula wrote each column that it made a factor of, such as `factor(x)` for `x`.
type Spellings = std::collections::BTreeMap<String, String>;

/// A variable's name, in backticks if it is a column's and R would need them.
fn quoted(variable: &oddsfit_data::Variable) -> String {
    let name = &variable.name;
    let is_word = name.chars().all(|own| own.is_alphanumeric() || "._$".contains(own));
    let is_syntactic = is_word && !name.starts_with(|own: char| own.is_ascii_digit() || own == '_');
    if is_syntactic || variable.source.names().first() != Some(name) {
        name.clone()
    } else {
        format!("`{name}`")
    }
}

/// A coefficient's name with each level straight after its factor, as in `raceother:age`.
fn r_name(encoding: &Encoding, coefficient: &Coefficient, spellings: &Spellings) -> Option<String> {
    let variables = Vec::from_iter(
        encoding.terms[coefficient.term?].variables.iter().map(|&own| &encoding.variables[own]),
    );
    let (mut rest, mut parts) = (coefficient.name.as_str(), Vec::new());
    for (index, variable) in variables.iter().enumerate() {
        rest = rest.strip_prefix(&variable.name)?;
        let end = variables
            .get(index + 1)
            .map_or(Some(rest.len()), |next| rest.find(&format!(":{}", next.name)))?;
        let level =
            rest[..end].strip_prefix('[').and_then(|own| own.strip_suffix(']')).unwrap_or_default();
        let truth = variable
            .levels()
            .is_some_and(|all| all.iter().all(|own| own == "True" || own == "False"));
        let spelled = variable.levels().and(spellings.get(&variable.name)).cloned();
        parts.push(
            spelled.unwrap_or_else(|| quoted(variable))
                + &if truth { level.to_uppercase() } else { level.into() },
        );
        rest = rest[end..].strip_prefix(':').unwrap_or_default();
    }
    Some(parts.join(":"))
}

fn coefficient_names(
    encoding: &Encoding,
    spellings: &Spellings,
) -> impl Iterator<Item = (String, String)> {
    encoding.coefficients().into_iter().map(|own| {
        (r_name(encoding, &own, spellings).unwrap_or_else(|| own.name.clone()), own.name)
    })
}

/// The name of each of a fit's terms as R writes it, after any class and a colon.
pub fn r_names(fit: &Fit, spellings: &Spellings) -> Vec<String> {
    let known = std::collections::HashMap::<_, _>::from_iter(
        coefficient_names(&fit.encoding, spellings).map(|(r, own)| (own, r)),
    );
    let name = |term: &crate::results::summary::Term| {
        let own = known.get(&term.name).unwrap_or(&term.name);
        term.class.as_ref().map_or_else(|| own.clone(), |class| format!("{class}:{own}"))
    };
    fit.summary.terms.iter().map(name).collect()
}

/// The names of a fit's terms, as its formula would have them.
pub fn term_names(fit: &Fit) -> Vec<String> {
    let quoted = |term: &oddsfit_data::Term| {
        Vec::from_iter(term.variables.iter().map(|&own| quoted(&fit.encoding.variables[own])))
            .join(":")
    };
    fit.encoding.terms.iter().map(quoted).collect()
}

/// The rows of `table`, counted from 0, that the fit's options keep and that have every value that it needs.
pub fn fitted_rows(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Vec<usize>> {
    let frame = CompleteCases::new(&fit.spec, table, None, runtime)?.frame;
    Ok((0..frame.count()).map(|position| frame.row(position)).collect())
}

/// The model's columns, uncentred, with NaN in the rows of `table` that lack a value.
pub fn design_matrix(
    fit: &Fit,
    table: &Table,
    spellings: &Spellings,
    runtime: &Runtime,
) -> Result<Columns> {
    let table = &*table.conformed(&fit.schema, runtime)?;
    let frame = ModelFrame::having(table, &fit.encoding.exprs())?;
    let design = fit.encoding.design(&frame, runtime)?;
    let what = || format!("{} rows of {} columns", table.rows(), design.width());
    oddsfit_kernels::check_room(
        3.0 * table.rows() as f64 * design.width() as f64,
        what,
        "give fewer rows",
    )
    .map_err(oddsfit_core::Error::from)?;
    let values =
        design.block(0..frame.count()).expanded(&vec![1.0; frame.count()], &mut Scratch::default());
    let columns = fit
        .encoding
        .coefficients()
        .into_iter()
        .map(|own| frame.spread(values.col_as_slice(own.column).to_vec()));
    Ok(coefficient_names(&fit.encoding, spellings).map(|own| own.0).zip(columns).collect())
}

/// Each equation's linear predictor, which is NaN in the rows of `table` that get no prediction.
/// `with_errors` adds its standard error and that of its probability, in a binary model.
pub fn linear_predictors(
    fit: &Fit,
    table: &Table,
    with_errors: bool,
    runtime: &Runtime,
) -> Result<(Columns, Notices)> {
    if with_errors {
        fit.require_errors(
            "standard errors of predictions",
            fit.summary.family.has_one_probability(),
        )?;
        refuse(
            fit.random.is_some(),
            "with random effects or absorbed factors, predictions have no standard errors",
        )?;
    }
    let table = &*table.conformed(&fit.schema, runtime)?;
    let (predictions, fit) =
        (fit.predict_conformed(table, runtime)?, &*fit.prediction_form_for(table));
    let frame = ModelFrame::having(table, &fit.exprs())?;
    let frame = frame.select(
        (0..frame.count()).filter(|&own| !predictions.probabilities[0][frame.row(own)].is_nan()),
    );
    let columns = RowPredictor::each(fit, &frame, runtime, |own| {
        let blocks = own.by_block(runtime, |block| own.eta(block))?;
        let equations = own.predictor.equations;
        let of_equation = |index: usize| {
            Vec::from_iter(
                blocks
                    .iter()
                    .flat_map(|own| &own[index * own.len() / equations..][..own.len() / equations])
                    .copied(),
            )
        };
        let mut columns = Vec::from_iter((0..equations).map(of_equation));
        if let Some(covariance) = own.predictor.covariance.as_ref().filter(|_| with_errors) {
            let covariance = covariance.for_design(&own.parameter_map);
            let errors = Vec::from_iter(
                own.by_block(runtime, |block| covariance.variances(block))?
                    .concat()
                    .into_iter()
                    .map(f64::sqrt),
            );
            let [.., density] = distribution(own.link, &columns[0]);
            let of_probability =
                errors.iter().zip(density).map(|(error, density)| error * density).collect();
            columns.extend([errors, of_probability]);
        }
        Ok(columns)
    })?;
    let order = fit.summary.equation_order();
    let name = |index: usize| match with_errors {
        true => ["link", "link_error", "probability_error"][index].to_owned(),
        false => fit.summary.classes[order[index]].clone(),
    };
    Ok((
        columns
            .concat()
            .into_iter()
            .enumerate()
            .map(|(index, own)| (name(index), frame.spread(own)))
            .collect(),
        predictions.warnings(),
    ))
}

/// The analysis of deviance, in which the terms are added one after another on the fitted rows of `table`.
/// Each has its name, and then its degrees of freedom, its statistic, what is left of both, and its p-value.
pub fn sequential_tests(fit: &Fit, table: &Table, runtime: &Runtime) -> Result<Columns> {
    let (summary, encoding) = (&fit.summary, &fit.encoding);
    refuse(
        summary.method != Method::Mle
            || summary.covariance != Some(Covariance::Model)
            || summary.pooling.is_some()
            || summary.smooths.is_some()
            || summary.nominal.is_some()
            || summary.nests.is_some()
            || fit.tastes.is_some()
            || fit.random.is_some()
            || summary.family.is_by_class(),
        "an analysis of deviance needs a plain maximum-likelihood fit with the model's own errors; test its terms with `--wald-tests` or `--lr-tests`",
    )?;
    let names = Vec::from_iter(encoding.terms.iter().map(|own| encoding.term_name(own)));
    let (mut deviance, mut parameters) = (
        summary.null_deviance,
        summary.terms.iter().filter(|own| own.name == "(Intercept)").count()
            + summary.trailing_terms(),
    );
    let mut rows = vec![(
        "NULL".to_owned(),
        vec![f64::NAN, f64::NAN, summary.n - parameters as f64, deviance, f64::NAN],
    )];
    for (index, name) in names.iter().enumerate() {
        let mut spec = fit.spec.clone().method(Method::Mle);
        (spec.only_terms, spec.per, spec.ci, spec.lr_tests) =
            (Some(names[..=index].into()), None, None, None);
        let own = fit_estimates(&spec, table, runtime)?.summary;
        refuse(
            own.n != summary.n,
            "these are not the rows that the model was fitted to; give those",
        )?;
        let count = own.n_parameters.unwrap_or(parameters);
        let test = Test::new(
            name.clone(),
            ((deviance - own.deviance).max(0.0), count.saturating_sub(parameters)),
        );
        (deviance, parameters) = (own.deviance, count);
        rows.push((
            test.name,
            vec![
                test.df as f64,
                test.statistic,
                summary.n - count as f64,
                deviance,
                if test.df > 0 { test.p_value } else { f64::NAN },
            ],
        ));
    }
    Ok(rows)
}
