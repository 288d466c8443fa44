//! Linear combinations and ratios of coefficients.

use faer::Mat;
use oddsfit_core::Status;
use oddsfit_core::distributions::wald_statistic;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::predict::fit::Fit;
use crate::predict::linear_predictor::{LinearFunction, LinearPredictor, value_of};
use crate::results::inference::{Inferred, Interval, Test};
use crate::results::summary::blank_terms;
use crate::spec::values::Method;

/// A contrast is infinite if it changes by more than this, relatively, along an unbounded
/// direction. The value only has to be well above rounding error.
const UNBOUNDED_TOLERANCE: f64 = 1e-7;

/// One linear combination of coefficients.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// As it was written.
    pub name: String,
    /// Its estimate and Wald inference.
    #[serde(flatten)]
    pub value: Inferred,
}

/// Several linear combinations, and the test that all are zero.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Contrasts {
    /// Each by itself.
    pub contrasts: Vec<Contrast>,
    /// Wald's test of all together.
    pub joint: Test,
    /// The confidence level of the intervals.
    pub conf_level: f64,
    /// Whether they are logs of odds or of hazards, so that their exponentials mean something.
    #[serde(skip)]
    pub(crate) are_logs: bool,
}

/// One linear combination over another, such as a willingness to pay.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ratio {
    /// As it was written.
    pub name: String,
    /// The ratio of the estimates.
    pub estimate: f64,
    /// Fieller's interval, which is unbounded if the denominator may be zero, or a posterior's central one.
    pub ci: Interval,
    /// Its confidence level.
    pub conf_level: f64,
}

/// Reads sums such as `race[black] - race[other]` or `10*age`, all of one predictor.
fn combinations<'a>(
    fit: &'a Fit,
    texts: &[&str],
) -> Result<(&'a LinearPredictor, Vec<LinearFunction>)> {
    let (coefficients, first) = (fit.encoding.coefficients(), &fit.predictors[0]);
    if first.covariance.is_none() || fit.summary.method == Method::Exact {
        return Err(Error::Data(
            "contrasts need standard errors; refit without `--penalty` or `--method exact`".into(),
        ));
    }
    // The table lists each predictor's parameters in this order.
    let order: Vec<usize> = blank_terms(
        &fit.summary,
        &coefficients,
        first.equations,
        (0..first.estimates.len()).collect(),
    )
    .into_iter()
    .map(|blank| blank.0)
    .collect();
    let names: Vec<String> =
        fit.summary.terms.iter().map(crate::results::summary::Term::full_name).collect();
    let (mut owner, mut functions) = (None, Vec::new());
    for text in texts {
        let mut function = LinearFunction::new();
        for (factor, position) in parse(text, &names)? {
            if fit.summary.terms[position].status == Status::Aliased
                || *owner.get_or_insert(position / order.len()) != position / order.len()
                || position >= order.len() * fit.predictors.len()
            {
                return Err(Error::Data(message!(
                    "`{}` is aliased, or belongs to another label's model than the other terms; leave it out",
                    names[position]
                )));
            }
            let term = &fit.summary.terms[position];
            if term.estimate.is_some() && term.std_error.is_none() {
                return Err(Error::Data(message!(
                    "`{}` has no standard error; leave it out",
                    names[position]
                )));
            }
            function.extend(
                first
                    .function(order[position % order.len()], fit.encoding.intercept)
                    .into_iter()
                    .map(|(index, own)| (index, factor * own)),
            );
        }
        let moves = |direction: &Vec<f64>| {
            value_of(&function, direction).abs()
                > UNBOUNDED_TOLERANCE
                    * direction.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()))
        };
        if fit.predictors[owner.unwrap_or(0)].unbounded.iter().any(moves) {
            return Err(Error::Data(message!(
                "`{text}` has no finite limit, as the data are separated; refit with `--method firth`"
            )));
        }
        functions.push(function);
    }
    Ok((&fit.predictors[owner.unwrap_or(0)], functions))
}

/// Estimates sums of coefficients, such as `race[black] - race[other]` or `10*age`.
pub(crate) fn contrasts(fit: &Fit, texts: &[&str]) -> Result<Contrasts> {
    let (predictor, functions) = combinations(fit, texts)?;
    let values: Vec<f64> =
        functions.iter().map(|function| value_of(function, &predictor.estimates)).collect();
    let variance =
        |i: usize| predictor.covariance_of(&functions[i], &functions[i]).unwrap_or(f64::NAN);
    let (wald, overlap) = (fit.summary.wald(), |i: usize, j: usize| {
        let shared = |&(index, factor): &(usize, f64)| {
            factor
                * functions[j]
                    .iter()
                    .filter(|other| other.0 == index)
                    .map(|other| other.1)
                    .sum::<f64>()
        };
        functions[i].iter().map(shared).sum()
    });
    let rank = wald_statistic(&values, &Mat::from_fn(values.len(), values.len(), overlap)).1;
    let contrasts = texts
        .iter()
        .enumerate()
        .map(|(i, text)| Contrast {
            name: text.trim().into(),
            value: fit.infer(
                predictor,
                values[i],
                variance(i),
                &predictor.gradient(&functions[i]),
                wald,
            ),
        })
        .collect();
    Ok(Contrasts {
        contrasts,
        joint: fit.joint_test(predictor, "all together", &functions, rank)?,
        conf_level: wald.reference.level,
        are_logs: fit.summary.link != oddsfit_core::Link::Probit,
    })
}

/// The ratio of two sums of coefficients, with Fieller's (1954) interval.
pub(crate) fn coefficient_ratio(fit: &Fit, numerator: &str, denominator: &str) -> Result<Ratio> {
    let (predictor, functions) = combinations(fit, &[numerator, denominator])?;
    let (name, conf_level) =
        (format!("({}) / ({})", numerator.trim(), denominator.trim()), fit.summary.level());
    if !predictor.draws.is_empty() {
        let ratios = predictor
            .draws
            .iter()
            .map(|own| value_of(&functions[0], own) / value_of(&functions[1], own));
        let Inferred { estimate, ci, .. } = Inferred::of_draws(ratios.collect(), conf_level);
        return Ok(Ratio { name, estimate, ci, conf_level });
    }
    let values = [0, 1].map(|i| value_of(&functions[i], &predictor.estimates));
    let critical = fit.summary.wald().critical;
    // The ratios r that (a − rb)² ≤ z² var(a − rb) does not reject lie between a quadratic's roots.
    let term = |i: usize, j: usize| {
        values[i] * values[j]
            - critical
                * critical
                * predictor.covariance_of(&functions[i], &functions[j]).unwrap_or(f64::NAN)
    };
    let half_width = (term(0, 1).powi(2) - term(0, 0) * term(1, 1)).max(0.0).sqrt();
    let ci = if term(1, 1) > 0.0 {
        Interval((term(0, 1) - half_width) / term(1, 1), (term(0, 1) + half_width) / term(1, 1))
    } else {
        Interval(f64::NEG_INFINITY, f64::INFINITY)
    };
    Ok(Ratio { name, estimate: values[0] / values[1], ci, conf_level })
}

/// Each addend's factor and its index in `names`. Names may hold any character, so the longest that
/// fits wins.
fn parse(text: &str, names: &[String]) -> Result<Vec<(f64, usize)>> {
    let (mut rest, mut addends) = (text.trim(), Vec::new());
    while !rest.is_empty() || addends.is_empty() {
        let mut factor = if rest.starts_with('-') { -1.0 } else { 1.0 };
        rest = rest.strip_prefix(['-', '+']).unwrap_or(rest).trim_start();
        if let Some((Ok(number), after)) =
            rest.split_once('*').map(|(number, after)| (number.trim().parse::<f64>(), after))
        {
            (factor, rest) = (factor * number, after.trim_start());
        }
        let fits = |&position: &usize| {
            rest.strip_prefix(&names[position])
                .is_some_and(|after| after.is_empty() || after.trim_start().starts_with(['+', '-']))
        };
        let Some(position) =
            (0..names.len()).filter(fits).max_by_key(|&position| names[position].len())
        else {
            let word = rest.split([' ', '+', '-']).next().unwrap_or(rest);
            let hint = oddsfit_data::find_name(names, word).map_or_else(
                |hint| hint,
                |position| format!("write `{}`, and join terms with + or -", names[position]),
            );
            return Err(Error::Data(message!(
                "`{rest}` does not start with a coefficient of the model; {hint}"
            )));
        };
        rest = rest[names[position].len()..].trim_start();
        addends.push((factor, position));
    }
    Ok(addends)
}
