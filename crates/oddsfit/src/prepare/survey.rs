//! A stratified sample of units, for errors by linearization.
//!
//! A stratum of n units adds n/(n − 1) times the centred squares of their gradients. That is their
//! plain squares less the square of their total over n, so only sums over groups are needed.

use oddsfit_core::Clustering;
use oddsfit_data::{Expr, format_number};

use super::dependence::{Dependence, Sampled};
use crate::error::{Error, Result, refuse};
use crate::output::numbers::listed;
use crate::results::survey::SurveyDesign;
use crate::spec::Spec;
use crate::spec::grouping::names;
use crate::spec::values::SingleUnit;

#[derive(Clone, Default)]
struct Stratum {
    /// One of its entries.
    place: usize,
    /// Its sampling units, and those of them that have fitted rows.
    units: usize,
    fitted_units: usize,
    /// The share of its population that was sampled.
    fraction: f64,
}

impl Stratum {
    /// Whether it adds to the variance an amount that its one unit cannot show.
    fn is_single(&self) -> bool {
        self.units == 1 && self.fitted_units == 1 && self.fraction < 1.0
    }

    fn label(&self, spec: &Spec, sampled: &Sampled) -> String {
        let (table, row) = (sampled.frame.table(), sampled.frame.row(self.place));
        let value =
            |name: &String| Some(format!("{name} = {}", table.column(name).ok()?.text(row)));
        match &Vec::from_iter(names(&spec.survey_strata).iter().filter_map(value))[..] {
            [] => "the sample".into(),
            values => values.join(" and "),
        }
    }
}

/// Sets each stratum's sampling fraction from the `column` of population sizes or fractions.
fn add_fractions(
    spec: &Spec,
    sampled: &Sampled,
    column: &str,
    codes: &[u32],
    strata: &mut [Stratum],
) -> Result<()> {
    let sizes = sampled.frame.numbers(&Expr::Name(column.into()))?;
    for (&code, &size) in codes.iter().zip(sizes.iter()) {
        let own = &strata[code as usize];
        if size != sizes[own.place] {
            return Err(Error::Data(message!(
                "`{column}` is both {} and {} in {}, but `--fpc` needs one population size a stratum; check it and `--survey-strata`",
                format_number(size),
                format_number(sizes[own.place]),
                own.label(spec, sampled)
            )));
        }
    }
    for own in strata {
        let (size, units) = (sizes[own.place], own.units as f64);
        own.fraction = if size <= 1.0 { size } else { units / size };
        if !(0.0..=1.0).contains(&own.fraction) {
            return Err(Error::Data(message!(
                "`{column}` is {} in {}, which has {units} sampling units; `--fpc` takes the population's number of units, or the share that was sampled, and `--cluster` names the units",
                format_number(size),
                own.label(spec, sampled)
            )));
        }
    }
    Ok(())
}

pub(super) fn linearized<'a>(spec: &Spec, sampled: &Sampled) -> Result<Dependence<'a>> {
    let (codes, count) = sampled.frame.groups(names(&spec.survey_strata))?;
    // A unit's label counts within its stratum.
    let units =
        spec.cluster.as_ref().map(|_| sampled.frame.groups(&spec.design_groups())).transpose()?;
    let mut strata = vec![Stratum::default(); count];
    let mut met = vec![[0; 2]; units.as_ref().map_or(0, |units| units.1)];
    for (place, (&code, &rows)) in codes.iter().zip(&sampled.counts).enumerate() {
        let [all, fitted] = units.as_ref().map_or(rows, |units| {
            let earlier = &mut met[units.0[place] as usize];
            let new = [0, 1].map(|kind| usize::from(earlier[kind] == 0 && rows[kind] > 0));
            *earlier = [earlier[0] + new[0], earlier[1] + new[1]];
            new
        });
        let own = &mut strata[code as usize];
        (own.place, own.units, own.fitted_units) =
            (place, own.units + all, own.fitted_units + fitted);
    }
    spec.fpc
        .iter()
        .try_for_each(|column| add_fractions(spec, sampled, column, &codes, &mut strata))?;

    let single_units = Vec::from_iter(
        strata.iter().filter(|own| own.is_single()).map(|own| own.label(spec, sampled)),
    );
    let fitted_strata = strata.iter().filter(|own| own.fitted_units > 0).count();
    let fitted_units: usize = strata.iter().map(|own| own.fitted_units).sum();
    refuse(
        fitted_units == fitted_strata,
        "no stratum has two sampling units among the fitted rows, so there are no degrees of freedom; check `--survey-strata` and `--cluster`, or widen `--subset`",
    )?;
    if !single_units.is_empty() && spec.single_unit.is_none() {
        return Err(Error::Data(message!(
            "one sampling unit cannot show how units vary, and there is only one where {}. If rows were removed from the table, use `--subset` on the whole one instead. Otherwise merge strata, or give `--single-unit centered`, `--single-unit scaled` or `--single-unit certainty`",
            listed(&single_units)
        )));
    }
    let inflation = match spec.single_unit {
        Some(SingleUnit::Scaled) => {
            fitted_strata as f64 / (fitted_strata - single_units.len()) as f64
        }
        _ => 1.0,
    };
    let factors = |own: &Stratum| match own.units as f64 {
        // The gradients of all units sum to zero, so a plain square is centred on their mean.
        1.0 => {
            (f64::from(spec.single_unit == Some(SingleUnit::Centered)) * (1.0 - own.fraction), 0.0)
        }
        units => {
            let factor = inflation * (1.0 - own.fraction) * units / (units - 1.0);
            (factor, factor / units)
        }
    };
    let (unit_factors, factors): (Vec<f64>, Vec<f64>) = strata.iter().map(factors).unzip();
    let totals = Clustering { codes: sampled.of_fitted(&codes), factors, is_subtracted: true };
    let row_factors = units
        .is_none()
        .then(|| totals.codes.iter().map(|&code| unit_factors[code as usize]).collect());
    let of_units = units.map(|(units, count)| {
        let mut factors = vec![0.0; count];
        units
            .iter()
            .zip(&codes)
            .for_each(|(&unit, &code)| factors[unit as usize] = unit_factors[code as usize]);
        Clustering { codes: sampled.of_fitted(&units), factors, is_subtracted: false }
    });
    Ok(Dependence {
        clusterings: of_units.into_iter().chain([totals]).collect(),
        row_factors,
        df: fitted_units - fitted_strata,
        survey: Some(SurveyDesign::Linearization {
            strata: fitted_strata,
            units: fitted_units,
            finite_population: spec.fpc.is_some(),
            single_unit: spec.single_unit.filter(|_| !single_units.is_empty()),
            single_units,
        }),
        ..Dependence::default()
    })
}
