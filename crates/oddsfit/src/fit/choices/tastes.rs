//! The mixed logit.

use oddsfit_core::{Choices, Error as FitError, MixedLogit, Tastes};
use oddsfit_data::{Code, Error as TableError, Notice, find_name};

use super::PLAIN_TEST;
use crate::error::{Error, Result, refuse};
use crate::fit::findings::{Findings, MixedFindings};
use crate::fit::mixed::components::{components, fitted_effects, wald_deviation};
use crate::fit::unit_fits::tabulate;
use crate::fit::unpenalized::estimates::UnpenalizedFit;
use crate::output::numbers::listed;
use crate::predict::choices::{FittedTastes, Taste};
use crate::prepare::Prepared;
use crate::prepare::strata::{cell_error, first_uneven};
use crate::results::inference::Test;
use crate::results::random::Integration;
use crate::results::summary::Summary;
use crate::spec::Spec;
use crate::spec::grouping::names;
use crate::spec::values::Covariance;

/// Refuses a set that has two people, and a person who has two clusters or two sampling weights.
fn check_people(spec: &Spec, prepared: &Prepared) -> Result<()> {
    let (frame, people, name) =
        (&prepared.frame, &prepared.groups.groupings[0].codes, prepared.groups.encodings[0].name());
    if let Some([first, row]) = first_uneven(&frame.groups(spec.strata_names())?.0, people) {
        let problem = format!(
            "differs between {} and {}, which are in one choice set; it must name who chooses",
            frame.place(first),
            frame.place(row)
        );
        return Err(TableError::column(name, problem).into());
    }
    for column in spec.sampling_weights.iter().chain(&spec.design_groups()) {
        if let Some([first, row]) =
            first_uneven(people, &frame.groups(std::slice::from_ref(column))?.0)
        {
            let problem = format!(
                "unlike {} of the same `{name}`; a person's choices are one unit, so give them one value",
                frame.place(first)
            );
            return Err(cell_error(frame, row, column, problem));
        }
    }
    Ok(())
}

fn warnings(fitted: &MixedLogit) -> impl Iterator<Item = Notice> {
    let inaccurate = match fitted.simulation {
        _ if fitted.is_accurate => None,
        Some(own) => Some(message!(
            "With {} draws a person, simulation may move an estimate by {:.2} of its standard error. Give more `--simulation-draws`.",
            own.draws,
            own.bias.hypot(own.spread).max(own.error)
        )),
        None => Some("The integral over tastes did not settle, so the estimates may be off by over a tenth of a standard error. Compare them with a fit that has many `--simulation-draws`.".into()),
    };
    inaccurate.into_iter().map(|own| Code::Approximation.says(own))
}

pub(super) fn fit_tastes(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    plain: UnpenalizedFit,
    choices: Choices,
) -> Result<Findings> {
    let (model_data, groups) = (&prepared.model_data, &prepared.groups);
    refuse(
        groups.groupings.len() > 1,
        "a mixed logit has one grouping, the people who choose; leave the others out",
    )?;
    check_people(spec, prepared)?;
    let (people, effects) = (&groups.groupings[0], groups.encodings[0].effect_names());
    let mut is_lognormal = vec![false; effects.len()];
    for name in names(&spec.lognormal) {
        let found = find_name(&effects, name).map_err(|hint| {
            Error::Data(message!(
                "the model has no random coefficient `{name}` for `--lognormal`; {hint}"
            ))
        })?;
        is_lognormal[found] = true;
    }
    let tastes = Tastes {
        people,
        is_lognormal: &is_lognormal,
        weights_people: spec.sampling_weights.is_some(),
        draws: spec.simulation_draws,
        seed: spec.settings().seed,
    };
    let fitted = MixedLogit::new(choices, &tastes).map_err(|error| match error {
        FitError::NoTaste { effect, is_constant: true } => Error::Data(message!(
            "the random coefficient of `{}` bears on no choice, as that is the same throughout each set; name only what differs between alternatives, after a 0, as in (0 + price | person)",
            effects[effect]
        )),
        FitError::NoTaste { effect, .. } => Error::Data(message!("a log-normal coefficient needs a median; add `{}` to the formula's other terms", effects[effect])),
        FitError::NoMaximum => Error::Data(
            "the mixed logit's likelihood has no single maximum, so the choices cannot tell how these coefficients vary; use fewer of them, make them independent with ||, or drop `--lognormal`".into(),
        ),
        other => other.into(),
    })?;

    let gain = plain.estimate.loss() - fitted.fit.loss;
    let (mut findings, covariance) = tabulate(spec, model_data, base_summary, plain, &fitted.fit)?;
    let (estimates, coefficients) =
        (&findings.predictors[0].estimates, &model_data.columns.coefficients);
    let taste = |(column, &is_lognormal): (&Option<usize>, &bool)| {
        let own = coefficients.iter().position(|own| Some(own.column) == *column);
        Taste { median: own.map_or(0.0, |own| estimates[own]), is_lognormal }
    };
    let tastes = fitted.columns.iter().zip(&is_lognormal).map(taste).collect();
    let effects_fitted = fitted_effects(
        groups,
        &fitted.covariance,
        vec![fitted.people.clone()],
        Vec::new(),
        base_summary.link,
    );
    findings.tastes = effects_fitted
        .groupings
        .into_iter()
        .next()
        .map(|grouping| FittedTastes { grouping, tastes });
    let Some(covariance) = covariance else { return Ok(findings) };

    let interval = |effect: usize| {
        let entry = model_data.design.width()
            + people.entries().take_while(|&own| own != (effect, effect)).count();
        Ok(wald_deviation(
            fitted.covariance[(effect, effect)],
            covariance[(entry, entry)],
            base_summary.level(),
        ))
    };
    let integration = fitted
        .simulation
        .map_or(Integration::Adaptive { error: fitted.integration_error }, Integration::Simulated);
    let components = components(groups, &fitted.covariance, &interval, base_summary)?;
    findings.inference.mixed =
        Some(MixedFindings { components, integration: Some(integration), variance_tests: None });
    findings.inference.plain_logit_test =
        (spec.chosen_covariance() == Covariance::Model).then(|| {
            Test::on_boundary(PLAIN_TEST.into(), (2.0 * gain.max(0.0), people.entries().count()))
        });
    findings.warnings.extend(warnings(&fitted));
    let lognormal = Vec::from_iter(
        effects.into_iter().zip(&is_lognormal).filter(|own| *own.1).map(|own| own.0),
    );
    findings.notes.extend((!lognormal.is_empty()).then(|| format!("Log-normal: {}. Its estimate is the median coefficient, and its deviation is that of the logarithm.", listed(&lognormal))));
    findings.notes.extend(fitted.simulation.map(|own| {
        format!("Simulation adds a spread of at most {:.3} and a bias of at most {:.3} of a standard error. Four times the draws move the log-likelihood by {:.2}.", own.spread, own.bias, own.log_likelihood_error)
    }));
    findings.notes.extend(fitted.has_other_maxima.then(|| {
        "The likelihood has several maxima. This is the highest that three starts found.".into()
    }));
    Ok(findings)
}
