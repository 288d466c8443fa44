//! Fits with absorbed factors.

use faer::Mat;
use oddsfit_core::{AbsorbedFit, Binary, Dataset, Likelihood, Link, Status};
use oddsfit_data::{Code, Notice};
use oddsfit_kernels::{Dense, Design, Layout, Runtime};

use super::findings::{Findings, InferenceFindings};
use super::unpenalized::covariance::{dispersion_df, robust_covariance};
use crate::error::{Error, Result};
use crate::output::numbers::{count, listed, number};
use crate::predict::covariance::CovarianceMatrix;
use crate::predict::linear_predictor::LinearPredictor;
use crate::predict::random_effects::RandomEffects;
use crate::prepare::Prepared;
use crate::results::summary::{Separation, Summary, blank_terms};
use crate::spec::Spec;
use crate::spec::values::{Ci, Covariance};

/// With fewer observations a level, the bias of about one part in so many is over 2%.
const MANY_OBSERVATIONS: f64 = 50.0;

pub(crate) fn solve(spec: &Spec, prepared: &Prepared, runtime: &Runtime) -> Result<AbsorbedFit> {
    let (model_data, family) = (&prepared.model_data, Binary::new(spec.chosen_link()));
    let likelihood = model_data.likelihood(&model_data.observed.outcome, &family, runtime);
    Ok(AbsorbedFit::new(&likelihood, spec.chosen_link(), &prepared.groups.groupings)?)
}

fn count_parameters(prepared: &Prepared, fitted: &AbsorbedFit) -> usize {
    fitted.columns.len() + AbsorbedFit::count_effects(&prepared.groups.groupings)
}

/// The dispersion and its degrees of freedom, if it scales the errors.
pub(crate) fn dispersion(
    spec: &Spec,
    prepared: &Prepared,
    fitted: &AbsorbedFit,
) -> Result<Option<(f64, f64)>> {
    let df = || dispersion_df(&prepared.model_data, count_parameters(prepared, fitted));
    let df = (spec.chosen_covariance() == Covariance::Dispersion).then(df).transpose()?;
    Ok(df.map(|df| (fitted.pearson_chi_square() / df, df)))
}

/// The warning that the correction for few clusters falls short, as levels span them.
fn crossing_warning(prepared: &Prepared) -> Option<Notice> {
    let dependence = prepared
        .model_data
        .dependence
        .as_ref()
        .filter(|own| own.cluster_covariance == Some(Covariance::Hc3))?;
    let (groups, clusters) = (&prepared.groups, &dependence.clusterings[0].codes);
    let (mut known, codes) = (vec![None; groups.groupings[0].levels], &groups.groupings[0].codes);
    codes.iter().zip(clusters).any(|(&code, cluster)| *known[code as usize].get_or_insert(cluster) != cluster).then(|| {
        Code::FewClusters.says(format!(
            "The levels of `{}` span the few clusters, and the correction for those holds the levels' effects fixed, so the errors may be too small. As an ordinary factor it gets the whole correction.",
            groups.encodings[0].name()
        ))
    })
}

/// The covariance of the coefficients that are not aliased.
fn covariance(
    spec: &Spec,
    prepared: &Prepared,
    fitted: &AbsorbedFit,
    runtime: &Runtime,
) -> Result<Mat<f64>> {
    if !spec.is_robust() || fitted.columns.is_empty() {
        return Ok(
            &fitted.covariance * dispersion(spec, prepared, fitted)?.map_or(1.0, |own| own.0)
        );
    }
    let ((eta, residuals), model_data) = (fitted.partialled_out(), &prepared.model_data);
    let columns = Layout::Columns(residuals.into_iter().map(Into::into).collect());
    let (design, family) = (
        Design::new(eta.len(), Some(Dense::Double(columns)), Vec::new(), None),
        Binary::new(spec.chosen_link()),
    );
    let data = Dataset {
        design: &design,
        offset: Some(&eta),
        ..model_data.dataset(&model_data.observed.outcome)
    };
    let likelihood =
        Likelihood::new(data, &family, &Vec::from_iter(1..design.width()), runtime.clone());
    let (estimate, _) = oddsfit_core::Estimate::maximum_likelihood(&likelihood, &spec.settings())?;
    let (robust, factor) =
        robust_covariance(spec, model_data, &estimate)?.expect("the errors are robust");
    Ok(robust.covariance.get(1.., 1..) * factor)
}

/// The warning that levels with few observations bias the estimates.
fn bias_warning(spec: &Spec, prepared: &Prepared, is_corrected: bool) -> Option<Notice> {
    let (groups, model_data) = (&prepared.groups, &prepared.model_data);
    let each = model_data.sums().grouped.map_or(model_data.observations(), |sums| sums[0])
        / groups.groupings[0].levels as f64;
    (each < MANY_OBSERVATIONS).then(|| {
        let name = groups.encodings[0].name();
        let mut text = message!("With {} observations for each level of `{name}`, maximum likelihood is biased away from 0, and its intervals are too narrow.", number(each, 2));
        if is_corrected {
            text = text + " The table also gives each estimate less its leading bias.";
        }
        if groups.groupings.len() == 1 && spec.chosen_link() == Link::Logit {
            text = text + message!(" `--family conditional` with `--strata {name}` has no such bias.");
        }
        Code::Approximation.says(text)
    })
}

pub(super) fn fit_absorbed(
    spec: &Spec,
    prepared: &Prepared,
    base_summary: &Summary,
    runtime: &Runtime,
) -> Result<Findings> {
    let (model_data, groups, fitted) =
        (&prepared.model_data, &prepared.groups, solve(spec, prepared, runtime)?);
    let coefficients = &model_data.columns.coefficients;
    let infinite = Vec::from_iter(
        coefficients
            .iter()
            .filter(|own| fitted.infinite.contains(&own.column))
            .map(|own| own.name.clone()),
    );
    if !infinite.is_empty() {
        return Err(Error::Data(message!(
            "within the absorbed levels, {} separate the outcomes, so no finite estimate exists; merge or leave out those terms",
            listed(&infinite)
        )));
    }
    let places = Vec::from_iter(
        coefficients
            .iter()
            .map(|own| fitted.columns.iter().position(|&column| column == own.column)),
    );
    let (errors, corrected) = (
        covariance(spec, prepared, &fitted, runtime)?,
        fitted.bias_corrected().filter(|_| spec.sampling_weights.is_none()),
    );
    let estimates =
        places.iter().map(|place| place.map_or(0.0, |place| fitted.estimates[place])).collect();
    let line = |row: usize| {
        places[..=row]
            .iter()
            .map(|other| places[row].zip(*other).map_or(0.0, |at| errors[at]))
            .collect()
    };
    let predictor = LinearPredictor {
        covariance: Some(CovarianceMatrix::Triangle((0..places.len()).map(line).collect())),
        ..LinearPredictor::new(1, model_data.centres(), estimates)
    };

    let mut warnings = Vec::from_iter(bias_warning(spec, prepared, corrected.is_some()));
    warnings.extend(crossing_warning(prepared));
    let df = dispersion(spec, prepared, &fitted)?.map(|own| own.1);
    let (wald, mut terms) = (base_summary.wald_on(df), Vec::new());
    for (index, mut term) in blank_terms(base_summary, coefficients, 1, (0..places.len()).collect())
    {
        if let Some(place) = places[index] {
            term = predictor.inferred(term, index, false, wald);
            term.bias_corrected = corrected.as_ref().map(|own| own[place]);
        } else {
            term.status = Status::Aliased;
        }
        terms.push(term);
    }
    warnings.extend((fitted.separated_rows > 0).then(|| {
        Code::Separation.says(format!("The absorbed factors together predict {} rows perfectly. Those add nothing to the estimates, which are the limit.", fitted.separated_rows))
    }));
    let (family, data) =
        (Binary::new(spec.chosen_link()), model_data.dataset(&model_data.observed.outcome));
    let effects = fitted.level_effects(&data, &groups.groupings)?;
    let mean = |(grouping, effects): (&oddsfit_core::Grouping, &Vec<f64>)| {
        grouping
            .codes
            .iter()
            .enumerate()
            .map(|(row, &code)| data.weight(row) * effects[code as usize])
            .sum::<f64>()
            / data.total_weight()
    };
    let means = Vec::from_iter(groups.groupings.iter().zip(&effects).map(mean));
    let each = groups.encodings.iter().cloned().zip(effects).zip(means);
    let absorption = prepared.absorption.clone();
    let described = absorption.factors.iter().map(|own| {
        let dropped = (own.dropped_levels > 0)
            .then(|| format!(", and {} more whose outcome never varies", own.dropped_levels));
        format!("{} ({} levels{})", own.name, own.levels, dropped.unwrap_or_default())
    });
    let left_out = match absorption.uninformative {
        0.0 => String::new(),
        rows => format!(" The {} rows of such levels say nothing, and are left out.", count(rows)),
    };
    Ok(Findings {
        random_effects: Some(RandomEffects::absorbed(each, places.len())),
        tastes: None,
        predictors: vec![predictor],
        terms,
        loss: fitted.loss,
        null_loss: oddsfit_core::null_loss(&Likelihood::new(data, &family, &[0], runtime.clone()))?,
        convergence: fitted.convergence.clone(),
        inference: InferenceFindings {
            parameters: Some(count_parameters(prepared, &fitted)),
            pearson_chi2: Some(fitted.pearson_chi_square()),
            df,
            separation: Some(if fitted.separated_rows > 0 {
                Separation::QuasiComplete
            } else {
                Separation::None
            }),
            ci: Some(Ci::Wald),
            ..InferenceFindings::default()
        },
        penalty: None,
        warnings,
        notes: vec![format!("Absorbed: {}.{left_out}", Vec::from_iter(described).join("; "))],
    })
}
