//! Fits without a penalty: maximum likelihood, Firth's, Cauchy and exact, with their inference.

pub(super) mod covariance;
pub(crate) mod estimates;
mod exact;
mod intervals;
pub(super) mod notices;
mod replicates;
mod separation_message;
pub(super) mod term_tests;

use oddsfit_core::{Binary, Likelihood, Outcome};
use oddsfit_kernels::Runtime;

use self::estimates::UnpenalizedFit;
use self::exact::exact_terms;
use self::notices::{method_warnings, prediction_note, unreplicated};
use self::separation_message::{describe, separation_query};
use self::term_tests::{likelihood_ratio_tests, proportional_odds};
use super::findings::{Findings, InferenceFindings};
use super::side_tests::{attempt, side_test};
use crate::error::Result;
use crate::family::{Family, OutcomeKind};
use crate::prepare::model_data::ModelData;
use crate::prepare::response::Observed;
use crate::prepare::separation_evidence::{SeparationEvidence, SeparationQuery};
use crate::results::inference::Test;
use crate::results::summary::{Separation, Summary, Term, blank_terms};
use crate::spec::Spec;
use crate::spec::values::Method;

/// Gathers the evidence of a separation, from rows in memory or remote ones.
pub(crate) type GatherEvidence<'a> =
    dyn Fn(&SeparationQuery, &Likelihood) -> Result<SeparationEvidence> + 'a;

/// Fits without a penalty. A one-vs-rest or multilabel model is fitted class by class, since each
/// may be separated and so need its own method.
pub(crate) fn fit_unpenalized(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    gather_evidence: &GatherEvidence,
    runtime: &Runtime,
) -> Result<Findings> {
    let (observed, classes) = (&model_data.observed, base_summary.classes.len());
    if !base_summary.family.is_by_class() {
        let family = spec.likelihood_family(classes);
        let solved = UnpenalizedFit::new(
            spec,
            model_data,
            &model_data.likelihood(&observed.outcome, &*family, runtime),
        )?;
        return tabulate(spec, model_data, base_summary, solved, None, gather_evidence);
    }
    let binary = Binary::new(spec.chosen_link());
    let fit_class = |class: usize| {
        let flags = (0..model_data.design.rows())
            .map(|row| observed.outcome.share(row, class, classes) as u8);
        let outcome = Outcome::Flags(flags.collect());
        let solved = UnpenalizedFit::new(
            spec,
            model_data,
            &model_data.likelihood(&outcome, &binary, runtime),
        )?;
        tabulate(spec, model_data, base_summary, solved, Some(class), gather_evidence)
    };
    let mut findings = (1..classes)
        .try_fold(fit_class(0)?, |all, class| fit_class(class).map(|own| all.merged(own)))?;
    if findings.inference.method == Some(Method::Firth) && spec.chosen_method() != Method::Firth {
        findings.notes.push("Only the classes that a warning names have Firth's fit. The others have maximum likelihood, with Wald's tests and, by default, intervals.".into());
    }
    Ok(findings)
}

/// The table, tests and warnings of one solved likelihood. `label` is its class, if each has its
/// own.
pub(crate) fn tabulate(
    spec: &Spec,
    model_data: &ModelData,
    base_summary: &Summary,
    mut solved: UnpenalizedFit,
    label: Option<usize>,
    gather_evidence: &GatherEvidence,
) -> Result<Findings> {
    if !model_data.columns.smooths.is_empty() {
        let rest = "So there is no estimate with a smooth either. Merge or leave out those terms, or use a spline such as ns(x, 4), which Firth's fit takes.";
        super::unit_fits::refuse_separated(
            model_data,
            base_summary,
            &solved,
            gather_evidence,
            rest,
        )?;
    }
    solved.add_correction(spec)?;
    if spec.predictions_only {
        let method = Some(solved.method).filter(|&method| method != Method::Mle);
        let inference = InferenceFindings { method, ..InferenceFindings::default() };
        return Ok(Findings {
            predictors: vec![solved.predictor],
            inference,
            ..Findings::default()
        });
    }
    solved.add_covariance(spec, model_data)?;
    solved.add_null_vector(model_data)?;
    let (estimate, likelihood) = (&solved.estimate, solved.estimate.likelihood());
    let (class, is_exact) = (
        label.map(|label| base_summary.classes[label].as_str()),
        spec.chosen_method() == Method::Exact,
    );

    let parameters = (0..solved.statuses.len()).collect();
    let mut blanks = blank_terms(
        base_summary,
        &model_data.columns.coefficients,
        solved.predictor.equations,
        parameters,
    );
    let order: Vec<usize> = blanks.iter().map(|blank| blank.0).collect();
    blanks.sort_by_key(|blank| blank.0);
    let mut terms = Vec::from_iter(
        blanks
            .into_iter()
            .map(|(_, term)| Term { class: term.class.or(class.map(Into::into)), ..term }),
    );
    let misleading = solved.infer(spec, model_data, base_summary.wald_on(solved.df), &mut terms)?;
    let on_one_cluster =
        Vec::from_iter(solved.unreplicated.iter().map(|&index| terms[index].full_name()));
    let terms = match is_exact {
        true => exact_terms(spec, model_data, likelihood, &solved.statuses)?,
        false => order.into_iter().map(|index| terms[index].clone()).collect(),
    };

    let (diagnosis, evidence) =
        diagnose(model_data, base_summary, &solved, label, gather_evidence)?.unzip();
    let mut warnings = Vec::from_iter(unreplicated(&on_one_cluster));
    warnings.extend(method_warnings(spec, &solved, class, diagnosis, &misleading));

    let mut lr_tests = None;
    if spec.lr_tests == Some(true) {
        let found =
            side_test(attempt(likelihood_ratio_tests(spec, model_data, &solved))?, &mut warnings);
        let named = |test: Test| Test {
            name: class.map_or(test.name.clone(), |class| format!("{class}/{}", test.name)),
            ..test
        };
        lr_tests = Some(found.into_iter().flatten().map(named).collect());
    }
    let mut proportional_odds_test = None;
    if spec.proportional_odds_test == Some(true) {
        proportional_odds_test =
            side_test(attempt(proportional_odds(spec, model_data, &solved))?, &mut warnings);
    }
    let is_refuted = |test: &&Test| test.p_value < 1.0 - base_summary.level();
    let refuted = Vec::from_iter(
        proportional_odds_test
            .iter()
            .flatten()
            .skip(1)
            .filter(is_refuted)
            .map(|own| own.name.clone()),
    );
    let next_step = (!refuted.is_empty()).then(|| {
        format!("The odds do not seem proportional in {}. The option `nominal` gives such terms a slope for each cut point.", crate::output::numbers::listed(&refuted))
    });
    let inference =
        InferenceFindings {
            method: Some(solved.method).filter(|&method| method != Method::Mle),
            parameters: Some(likelihood.free_parameters()),
            separation: Some(solved.separation_kind()),
            separated_rows: Some(evidence.map_or((0, None), |evidence| {
                (evidence.perfect[1] as usize, Some(evidence.listed))
            })),
            ci: (!is_exact).then(|| solved.chosen_ci(spec)),
            correction: solved.chosen_correction(spec),
            pearson_chi2: base_summary
                .family
                .has_one_probability()
                .then(|| oddsfit_core::pearson_chi_square(estimate))
                .transpose()?,
            log_prior: Some(estimate.loss() - estimate.value()),
            lr_tests,
            proportional_odds_test,
            df: solved.df,
            smoothing: solved.smoothing.clone(),
            ..InferenceFindings::default()
        };
    Ok(Findings {
        terms,
        // The limit under complete separation is a perfect fit, whatever rounding leaves.
        loss: if solved.separation_kind() == Separation::Complete && solved.method == Method::Mle {
            0.0
        } else {
            estimate.loss()
        },
        null_loss: oddsfit_core::null_loss(likelihood)?,
        convergence: estimate.convergence.clone(),
        inference,
        penalty: None,
        random_effects: None,
        tastes: None,
        warnings,
        notes: prediction_note(spec, &solved)
            .map(String::from)
            .into_iter()
            .chain(next_step)
            .collect(),
        predictors: vec![solved.predictor],
    })
}

/// If the `solved` likelihood is separated, the words for that and its evidence.
pub(super) fn diagnose(
    model_data: &ModelData,
    base_summary: &Summary,
    solved: &UnpenalizedFit,
    label: Option<usize>,
    gather_evidence: &GatherEvidence,
) -> Result<Option<(String, SeparationEvidence)>> {
    let query = separation_query(model_data, solved, base_summary.equation_order(), label);
    let (Some(query), Some(separation)) = (query, &solved.separation) else { return Ok(None) };
    let evidence = gather_evidence(&query, solved.estimate.likelihood())?;
    let class = label.map(|label| base_summary.classes[label].as_str());
    let phrases = outcome_phrases(model_data, base_summary.family, class);
    Ok(Some((
        describe(&model_data.columns, &query, &evidence, &phrases, separation.complete),
        evidence,
    )))
}

/// How a diagnosis speaks of each outcome, of the whole model or of one `class`'s.
fn outcome_phrases(model_data: &ModelData, family: Family, class: Option<&str>) -> Vec<String> {
    let Observed { name, classes, .. } = &model_data.observed;
    match class {
        Some(class) if family.outcome() == OutcomeKind::Labels => {
            vec![format!("no {class}"), class.into()]
        }
        Some(class) => vec![format!("{name} other than {class}"), format!("{name} = {class}")],
        None if model_data.sums().grouped.is_some() => {
            classes.iter().map(|class| format!("only {class}")).collect()
        }
        None => classes.iter().map(|class| format!("{name} = {class}")).collect(),
    }
}
