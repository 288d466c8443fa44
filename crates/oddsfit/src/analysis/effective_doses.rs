//! The dose at which a response reaches a given probability.
//!
//! Fieller's interval is the doses at which a test does not reject that probability. It is found
//! here as just that, so the dose may enter through any transformation.

use oddsfit_data::{Column, Expr, Needs, Table, find_name};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::averager::{Averager, with_averager};
use super::margins::described;
use super::margins::grid::{Setting, Settings, subgroups};
use crate::builders::builders;
use crate::error::{Error, Result, refuse};
use crate::output::json::pairs_as_map;
use crate::predict::fit::Fit;
use crate::results::inference::{Inferred, Interval};

/// The steps across the doses that occur, in which a curve is searched for its crossings.
const SCAN_STEPS: usize = 16;
/// A search beyond those ends this many times their range away, where a bound is taken to be infinite.
const FARTHEST: f64 = 1e15;
/// A round limit on the steps of any search, far above what one needs.
const MOST_STEPS: usize = 200;

/// The options of [`Fit::effective_doses`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DoseSpec {
    /// The probabilities to reach. The default is 0.5 and 0.9.
    pub risks: Option<Vec<f64>>,
    /// Columns whose values divide the rows into subgroups.
    pub by: Vec<String>,
}

builders!(DoseSpec { risks: Vec<f64>, by: Vec<String>, });

impl DoseSpec {
    /// The columns that [`Fit::effective_doses`] reads.
    pub fn needs(&self, fit: &Fit) -> Result<Needs> {
        refuse(
            self.risks.iter().flatten().any(|&risk| !(risk > 0.0 && risk < 1.0)),
            "`--risks` must be probabilities strictly between 0 and 1, such as 0.5",
        )?;
        let mut needs = fit.fitted_needs()?;
        needs.named.extend_from_slice(&self.by);
        Ok(needs)
    }
}

/// The dose at which one subgroup has one probability.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EffectiveDose {
    /// The subgroup's values.
    #[serde(serialize_with = "pairs_as_map")]
    pub by: Settings,
    /// The probability.
    pub risk: f64,
    /// The dose, in its column's own units.
    pub dose: f64,
    /// Fieller's interval, which is unbounded if the dose may have no effect.
    pub ci: Interval,
}

/// Doses such as the ED50, with the other terms at their means.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EffectiveDoses {
    /// The column of doses.
    pub column: String,
    /// One for each subgroup and each probability.
    pub doses: Vec<EffectiveDose>,
    /// The confidence level of the intervals.
    pub conf_level: f64,
}

/// A function of the dose, which has no value outside a transformation's domain.
type Curve<'a> = dyn Fn(f64) -> Result<Option<f64>> + 'a;

/// The zero between two points of opposite signs, by the Illinois method.
fn zero_between(curve: &Curve, mut old: [f64; 2], mut new: [f64; 2]) -> Result<f64> {
    for _ in 0..MOST_STEPS {
        let dose = new[0] - new[1] * (new[0] - old[0]) / (new[1] - old[1]);
        let Some(value) = curve(dose)?.filter(|own| own.abs() > 1e-12 && dose != new[0]) else {
            return Ok(dose);
        };
        old = if (value < 0.0) != (new[1] < 0.0) { new } else { [old[0], 0.5 * old[1]] };
        new = [dose, value];
    }
    Ok(new[0])
}

/// The first zero on the way from `start`, in steps that grow from `first`. Without one, the error
/// is where the way ends: at the edge of the curve's domain, or at infinity.
fn walk(curve: &Curve, mut start: [f64; 2], first: f64) -> Result<std::result::Result<f64, f64>> {
    let mut step = first;
    for _ in 0..MOST_STEPS {
        match curve(start[0] + step)? {
            _ if step / first > FARTHEST => return Ok(Err(f64::INFINITY.copysign(first))),
            None => step *= 0.5,
            Some(value) if (value < 0.0) != (start[1] < 0.0) => {
                return zero_between(curve, start, [start[0] + step, value]).map(Ok);
            }
            Some(value) => (start, step) = ([start[0] + step, value], 2.0 * step),
        }
    }
    Ok(Err(if (start[0] / first).abs() < 1e-9 { 0.0 } else { start[0] }))
}

fn effective_dose(
    rows: &Averager,
    name: &str,
    [low, high]: [f64; 2],
    by: &Settings,
    risk: f64,
) -> Result<EffectiveDose> {
    let target = rows.fit.summary.link.of_odds(risk, 1.0 - risk);
    let at = |dose: f64| -> Result<Option<Inferred>> {
        match rows
            .linear_predictors(&rows.frame.replacing(name, &Setting::Number(dose).column(rows)))
        {
            Ok(mean) => {
                Ok(rows.infer_linear(&mean[0], true).filter(|own| own.std_error.is_finite()))
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(_) => Ok(None),
        }
    };
    let excess: &Curve = &|dose| Ok(at(dose)?.map(|own| own.estimate - target));
    let step = (high - low) / SCAN_STEPS as f64;
    let doses = (0..=SCAN_STEPS).map(|index| low + step * index as f64);
    let scanned = doses
        .map(|dose| Ok(excess(dose)?.map(|value| [dose, value])))
        .collect::<Result<Vec<_>>>()?;
    let scanned = Vec::from_iter(scanned.into_iter().flatten());
    let crossings =
        Vec::from_iter(scanned.array_windows().filter(|[a, b]| (a[1] < 0.0) != (b[1] < 0.0)));
    let found = match (&crossings[..], &scanned[..]) {
        ([[before, after]], _) => Ok(zero_between(excess, *before, *after)?),
        ([], [first, .., last]) if first[1].abs() < last[1].abs() => {
            walk(excess, *first, -step)?.or(Err("never reaches"))
        }
        ([], [_, .., last]) => walk(excess, *last, step)?.or(Err("never reaches")),
        ([], _) => Err("is not determined by the data, and so has no dose for"),
        _ => Err("rises and falls, and so has several doses for"),
    };
    let dose = found.map_err(|problem| {
        let place = if by.is_empty() { String::new() } else { format!(" where {}", described(by)) };
        Error::Data(message!("the curve in `{name}`{place} {problem} a probability of {risk}; see it with `margins`, or give other `--risks`"))
    })?;
    let rejection: &Curve =
        &|dose| Ok(at(dose)?.map(|own| (own.ci.0 - target).max(target - own.ci.1)));
    let start = [dose, rejection(dose)?.unwrap_or(-1.0)];
    let bound =
        |step: f64| walk(rejection, start, step).map(|found| found.unwrap_or_else(|end| end));
    Ok(EffectiveDose { by: by.clone(), risk, dose, ci: Interval(bound(-step)?, bound(step)?) })
}

pub(crate) fn effective_doses(
    fit: &Fit,
    table: &Table,
    column: &str,
    spec: &DoseSpec,
    runtime: &Runtime,
) -> Result<EffectiveDoses> {
    spec.needs(fit)?;
    fit.require_errors("effective doses", fit.summary.family.has_one_probability())?;
    refuse(
        fit.spec.absorb.is_some(),
        "a model with absorbed factors has no error for its level, and so no effective dose",
    )?;
    with_averager(fit, table, false, runtime, |averager| {
        let used = averager.fit.encoding.needs().named;
        let found = find_name(&used, column).map_err(|hint| {
            Error::Usage(message!("the model's terms have no column `{column}`; {hint}"))
        })?;
        let (name, variables) = (&used[found], &averager.fit.encoding.variables);
        let is_factor = variables.iter().any(|own| own.reads(name) && own.levels().is_some());
        if is_factor || !matches!(averager.frame.table().column(name)?, Column::Numbers(_)) {
            return Err(Error::Usage(message!(
                "`{name}` is a factor in this model; name the number that is the dose"
            )));
        }
        let doses = averager.frame.with_value_in(name)?.numbers(&Expr::Name(name.clone()))?;
        let range = doses.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], &own| {
            [own.min(low), own.max(high)]
        });
        refuse(
            range[0] >= range[1],
            "these rows have only one dose; give the table that the model was fitted to",
        )?;
        let mut found = Vec::new();
        for (by, positions) in subgroups(averager, &spec.by)? {
            let rows = averager.subgroup(&positions);
            for &risk in spec.risks.as_deref().unwrap_or(&[0.5, 0.9]) {
                found.push(effective_dose(&rows, name, range, &by, risk)?);
            }
        }
        Ok(EffectiveDoses { column: name.clone(), doses: found, conf_level: fit.summary.level() })
    })
}
