//! Adjusted risks at chosen values and within subgroups, and how they compare.

pub(crate) mod grid;
pub(crate) mod options;

use std::collections::BTreeMap;

use oddsfit_core::Link;
use oddsfit_data::{Code, Labels, Notices, Table};
use oddsfit_kernels::Runtime;
use serde::Serialize;

use self::grid::{Axis, Setting, Settings, subgroups};
use self::options::{Adjustment, MarginSpec};
use super::averager::{Averager, Scale, Totals, with_averager};
use super::marginal_effects::not_estimable;
use crate::error::{Error, Result, refuse};
use crate::family::OutcomeKind;
use crate::output::json::pairs_as_map;
use crate::predict::fit::Fit;
use crate::results::inference::{Inferred, Interval};

/// The most risks, and the most comparisons. Far more could not be read.
const MOST_CELLS: usize = 10_000;

/// The mean probability of a subgroup's rows, had they all some values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AdjustedRisk {
    /// The subgroup's values, and then those that were set.
    #[serde(serialize_with = "pairs_as_map")]
    pub at: Settings,
    /// The class or label, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The probability.
    pub estimate: f64,
    /// Its standard error, with the rows' other values taken as fixed.
    pub std_error: f64,
    /// Its interval, from that of its log odds.
    pub ci: Interval,
}

/// Which two cells are compared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pair {
    /// The values that both have.
    #[serde(serialize_with = "pairs_as_map")]
    pub within: Settings,
    /// The value in which they differ.
    pub value: Setting,
    /// The one that it is compared with.
    pub reference: Setting,
    /// The class or label, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
}

/// One adjusted risk against another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RiskComparison {
    /// Which they are.
    #[serde(flatten)]
    pub pair: Pair,
    /// Their difference.
    pub risk_difference: Inferred,
    /// Their ratio.
    pub risk_ratio: Inferred,
    /// The ratio of their odds, which is nearer to 1 than one row's own.
    pub marginal_odds_ratio: Inferred,
}

/// What a change of one column does to a row's own odds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SubgroupOddsRatio {
    /// The change, and the rows.
    #[serde(flatten)]
    pub pair: Pair,
    /// The odds ratio or, where it differs between those rows, its geometric mean.
    #[serde(flatten)]
    pub odds_ratio: Inferred,
}

/// Adjusted risks, and comparisons among them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Margins {
    /// The column whose values are compared, if there is one.
    pub compared: Option<String>,
    /// One for each subgroup, each combination of values, and each class.
    pub risks: Vec<AdjustedRisk>,
    /// The comparisons of those.
    pub comparisons: Vec<RiskComparison>,
    /// The model's own odds ratios for the same changes, under the logit link.
    pub odds_ratios: Vec<SubgroupOddsRatio>,
    /// How those two allow for their number, among comparisons that share their other values.
    pub adjust: Adjustment,
    /// The confidence level of the intervals.
    pub conf_level: f64,
    /// What is withheld or extrapolated.
    #[serde(flatten)]
    pub warnings: Notices,
    /// What the risks are of, and the columns' labels, for plots.
    #[serde(skip)]
    pub(crate) outcome: String,
    #[serde(skip)]
    pub(crate) labels: BTreeMap<String, String>,
}

/// The means of one subgroup at one combination of values.
struct Cell {
    settings: Settings,
    risks: Option<Totals>,
    linear_predictors: Option<Totals>,
}

pub(crate) fn described(settings: &[(String, Setting)]) -> String {
    Vec::from_iter(settings.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

/// Every subgroup's cells, in which the first of the `axes` varies fastest and is named last.
fn cells(
    averager: &Averager,
    by: &[String],
    axes: &[Axis],
    wants_risks: bool,
) -> Result<Vec<Cell>> {
    let (groups, mut cells) = (subgroups(averager, by)?, Vec::new());
    let count = axes.iter().fold(1usize, |count, own| count.saturating_mul(own.values.len()));
    refuse(
        count.saturating_mul(groups.len()) > MOST_CELLS,
        "that would be over 10,000 adjusted risks; give `--at` fewer values",
    )?;
    let summary = &averager.fit.summary;
    let has_odds = !axes.is_empty() && summary.link == Link::Logit;
    for (group, positions) in &groups {
        let rows = averager.subgroup(positions);
        for mut index in 0..count {
            let mut settings = Settings::new();
            for axis in axes {
                settings
                    .insert(0, (axis.name.clone(), axis.values[index % axis.values.len()].clone()));
                index /= axis.values.len();
            }
            let columns = Vec::from_iter(settings.iter().map(|own| own.1.column(averager)));
            let each = settings.iter().zip(&columns);
            let frame = each
                .fold(rows.frame.clone(), |frame, (own, column)| frame.replacing(&own.0, column));
            cells.push(Cell {
                risks: wants_risks.then(|| rows.risks(&frame)).transpose()?.flatten(),
                linear_predictors: has_odds.then(|| rows.linear_predictors(&frame)).transpose()?,
                settings: [&group[..], &settings].concat(),
            });
        }
    }
    Ok(cells)
}

/// Each output's index and its class, in the order of the classes.
fn outputs(fit: &Fit) -> Vec<(usize, Option<String>)> {
    let order = fit.summary.equation_order();
    let mut outputs = Vec::from_iter(0..order.len());
    outputs.sort_by_key(|&output| order[output]);
    outputs
        .into_iter()
        .map(|own| (own, (order.len() > 1).then(|| fit.summary.classes[order[own]].clone())))
        .collect()
}

/// What each linear predictor is for, if there are several.
fn equation_name(fit: &Fit, equation: usize) -> Option<String> {
    let summary = &fit.summary;
    match summary.family.outcome() {
        OutcomeKind::Class | OutcomeKind::Labels => {
            Some(summary.classes[summary.equation_order()[equation]].clone())
        }
        _ => summary.nominal.as_ref().map(|_| summary.classes[equation..][..2].join("|")),
    }
}

/// Whether the odds are partially proportional, but the same at every cut point in this `column`.
fn is_proportional(fit: &Fit, column: &str) -> bool {
    let (Some(nominal), encoding) = (&fit.summary.nominal, &fit.encoding) else { return false };
    let terms = encoding
        .coefficients()
        .into_iter()
        .filter(|own| nominal.contains(&own.name))
        .filter_map(|own| own.term);
    !terms
        .flat_map(|term| &encoding.terms[term].variables)
        .any(|&own| encoding.variables[own].reads(column))
}

impl Margins {
    /// Adds the comparisons of some `pairs` among cells that differ only in their last setting.
    fn compare(&mut self, averager: &Averager, family: &[Cell], pairs: &[[usize; 2]]) {
        let mut widened = averager.fit.clone();
        if self.adjust != Adjustment::None {
            widened.summary.conf_level = Some(1.0 - (1.0 - self.conf_level) / pairs.len() as f64);
        }
        let averager = averager.for_fit(&widened);
        let pair = |&[reference, own]: &[usize; 2], class: &Option<String>| {
            let (last, within) = family[own].settings.split_last().expect("something is compared");
            let reference = family[reference].settings[within.len()].1.clone();
            Pair { within: within.into(), value: last.1.clone(), reference, class: class.clone() }
        };
        for (output, class) in outputs(averager.fit) {
            let compared = |ends: &[usize; 2]| {
                let [before, after] = ends.map(|own| family[own].risks.as_ref());
                let (before, after) = (&before?[output], &after?[output]);
                let [risk_difference, risk_ratio, marginal_odds_ratio] =
                    [Scale::Difference, Scale::Ratio, Scale::OddsRatio]
                        .map(|scale| averager.compare(before, after, scale));
                Some(RiskComparison {
                    pair: pair(ends, &class),
                    risk_difference,
                    risk_ratio,
                    marginal_odds_ratio,
                })
            };
            let mut found = Vec::from_iter(pairs.iter().filter_map(compared));
            self.adjust.apply(found.iter_mut().map(|own| &mut own.risk_difference.p_value));
            self.adjust.apply(found.iter_mut().map(|own| &mut own.risk_ratio.p_value));
            self.adjust.apply(found.iter_mut().map(|own| &mut own.marginal_odds_ratio.p_value));
            self.comparisons.append(&mut found);
        }
        let is_shared =
            self.compared.as_ref().is_some_and(|own| is_proportional(averager.fit, own));
        let equations = family[0]
            .linear_predictors
            .as_ref()
            .map_or(0, |own| if is_shared { 1 } else { own.len() });
        for equation in 0..equations {
            let class = equation_name(averager.fit, equation).filter(|_| !is_shared);
            let compared = |ends: &[usize; 2]| {
                let [before, after] = ends.map(|own| family[own].linear_predictors.as_ref());
                let change = after?[equation].clone().less(&before?[equation]);
                let odds_ratio = averager.infer_linear(&change, false)?.exponential();
                Some(SubgroupOddsRatio { pair: pair(ends, &class), odds_ratio })
            };
            let mut found = Vec::from_iter(pairs.iter().filter_map(compared));
            self.adjust.apply(found.iter_mut().map(|own| &mut own.odds_ratio.p_value));
            self.odds_ratios.append(&mut found);
        }
    }
}

/// The indices of the pairs to compare in a `family`, the reference first.
fn pairs(family: &[Cell], spec: &MarginSpec, reference: Option<usize>) -> Result<Vec<[usize; 2]>> {
    let all = || 0..family.len();
    if spec.pairwise {
        refuse(
            family.len().pow(2) > 2 * MOST_CELLS,
            "that would be over 10,000 pairs; compare fewer values, or drop `--pairwise`",
        )?;
        return Ok(all()
            .flat_map(|first| all().skip(first + 1).map(move |second| [first, second]))
            .collect());
    }
    let among_subgroups = |wanted: &String| {
        let values = Vec::from_iter(
            family.iter().filter_map(|own| Some(own.settings.last()?.1.to_string())),
        );
        Labels::find(&values, wanted).map_err(|hint| {
            Error::Usage(message!("no subgroup has the `--reference` `{wanted}`; {hint}"))
        })
    };
    let reference = reference
        .map(Ok)
        .or(spec.reference.as_ref().map(among_subgroups))
        .transpose()?
        .unwrap_or(0);
    Ok(all().filter(|&own| own != reference).map(|own| [reference, own]).collect())
}

fn extrapolated(axes: &[Axis]) -> impl Iterator<Item = oddsfit_data::Notice> {
    axes.iter().filter_map(|axis| {
        let [low, high] = axis.range?;
        let outside = axis.values.iter().find(|own| matches!(own, Setting::Number(own) if !(low..=high).contains(own)))?;
        let [low, high] = [low, high].map(Setting::Number);
        Some(Code::Approximation.says(format!("`{}` runs from {low} to {high} in these rows, so a value such as {outside} is an extrapolation.", axis.name)))
    })
}

fn margins_of(averager: &Averager, spec: &MarginSpec, wants_risks: bool) -> Result<Margins> {
    let (fit, table) = (averager.fit, averager.frame.table());
    let settings = spec.settings(&fit.encoding.needs().named)?;
    let mut axes = settings
        .iter()
        .map(|(name, values)| Axis::new(averager, name, values))
        .collect::<Result<Vec<_>>>()?;
    let mut places = Vec::new();
    for name in axes.iter().map(|own| &own.name).chain(spec.subgroups()) {
        let place = table.position(name)?;
        if places.contains(&place) {
            return Err(Error::Usage(message!(
                "`{name}` is named twice; give it to `--at` or to `--by`, once"
            )));
        }
        places.push(place);
    }
    let reference = spec
        .reference
        .as_ref()
        .zip(axes.first_mut())
        .map(|(text, axis)| axis.include(averager, text))
        .transpose()?;
    let cells = cells(averager, spec.subgroups(), &axes, wants_risks)?;

    let lacking = cells.iter().filter(|own| wants_risks && own.risks.is_none());
    let mut warnings =
        not_estimable("risks", &Vec::from_iter(lacking.map(|own| described(&own.settings))));
    warnings.extend(extrapolated(&axes).chain(averager.scope_warning()));
    let risks_of = |cell: &Cell| {
        let of_output = |(output, class): (usize, Option<String>)| {
            let risk = &cell.risks.as_ref()?[output];
            let (std_error, ci) = averager.uncertainty(risk);
            Some(AdjustedRisk {
                at: cell.settings.clone(),
                class,
                estimate: risk.value,
                std_error,
                ci,
            })
        };
        Vec::from_iter(outputs(fit).into_iter().filter_map(of_output))
    };
    let mut margins = Margins {
        compared: cells[0].settings.last().map(|own| own.0.clone()),
        risks: cells.iter().flat_map(risks_of).collect(),
        comparisons: Vec::new(),
        odds_ratios: Vec::new(),
        adjust: spec.adjustment(),
        conf_level: fit.summary.level(),
        warnings,
        outcome: fit.summary.subject(),
        labels: fit.summary.variable_labels.clone(),
    };
    let shared = cells[0].settings.len().saturating_sub(1);
    for family in cells
        .chunk_by(|a, b| a.settings[..shared] == b.settings[..shared])
        .filter(|own| own.len() > 1)
    {
        margins.compare(averager, family, &pairs(family, spec, reference)?);
    }
    Ok(margins)
}

pub(crate) fn margins(
    fit: &Fit,
    table: &Table,
    spec: &MarginSpec,
    runtime: &Runtime,
) -> Result<Margins> {
    spec.needs(fit)?;
    fit.require_errors("margins", true)?;
    refuse(
        fit.summary.nests.is_some(),
        "a nested logit has no risks or odds ratios of single rows; `effects` gives its shares and elasticities",
    )?;
    let wants_risks = !fit.summary.family.is_stratified();
    let found =
        with_averager(fit, table, wants_risks, runtime, |own| margins_of(own, spec, wants_risks))?;
    refuse(
        !wants_risks && found.odds_ratios.is_empty(),
        "a conditional model has no risks, but only odds ratios; name a column in `--at` that varies within strata",
    )?;
    Ok(found)
}

/// The odds ratios alone, which are quicker to find.
pub(crate) fn odds_ratios(
    fit: &Fit,
    table: &Table,
    spec: &MarginSpec,
    runtime: &Runtime,
) -> Result<Vec<SubgroupOddsRatio>> {
    Ok(with_averager(fit, table, false, runtime, |own| margins_of(own, spec, false))?.odds_ratios)
}
