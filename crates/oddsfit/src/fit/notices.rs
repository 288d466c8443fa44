//! The warnings and notes that any fit may have.

use oddsfit_core::{Convergence, Status};
use oddsfit_data::{Code, Notice, OTHER_LEVEL};

use crate::output::numbers::{count, listed};
use crate::prepare::Prepared;
use crate::prepare::dependence::Dependence;
use crate::results::summary::{Dropped, Term};
use crate::results::survey::SurveyDesign;
use crate::spec::Spec;
use crate::spec::values::Covariance;

/// The fewest clusters for which the tests simulate the default's coverage.
const VERY_FEW_CLUSTERS: usize = 6;
/// The usual rule of thumb for trusting the plain sandwich.
const FEW_CLUSTERS: usize = 30;
/// The most columns that a note lists, chosen for readability.
const MOST_NOTED: usize = 12;

/// Warns that the solver stopped short of the optimum.
pub(super) fn not_converged(convergence: &Convergence) -> Option<Notice> {
    let Convergence { solver, passes, gap, converged, .. } = convergence;
    (!converged).then(|| Code::NotConverged.says(message!("`--solver {solver}` stopped short of the optimum after {passes} passes, with a relative gap of {gap:.1e}. The table is of that point. The default solver reaches the optimum.")))
}

/// What reading and encoding found, and the factors that have only one level.
pub(super) fn of_columns(prepared: &Prepared) -> Vec<Notice> {
    let lone: Vec<String> = prepared
        .encoding
        .variables
        .iter()
        .filter(|variable| variable.levels().is_some_and(|levels| levels.len() == 1))
        .map(|variable| variable.name.clone())
        .collect();
    let left_out = (!lone.is_empty()).then(|| {
        Code::Aliased.says(format!(
            "Left out for having only one level in the rows used: {}.",
            listed(&lone)
        ))
    });
    prepared.warnings.iter().cloned().chain(left_out).collect()
}

/// Names the aliased terms, each once however many classes there are.
pub(super) fn aliased(terms: &[Term], spec: &Spec) -> Option<Notice> {
    let mut aliased: Vec<String> = terms
        .iter()
        .filter(|term| term.status == Status::Aliased)
        .map(|term| term.name.clone())
        .collect();
    aliased.truncate(
        aliased
            .iter()
            .skip(1)
            .position(|name| *name == aliased[0])
            .map_or(aliased.len(), |repeat| repeat + 1),
    );
    let constant = match spec.absorb {
        Some(_) => "fixed by the absorbed factors",
        None if spec.strata.is_some() => "constant within every stratum",
        None => "constant",
    };
    (!aliased.is_empty()).then(|| {
        Code::Aliased.says(format!(
            "Aliased, and so left out: {}. Each is {constant}, or a combination of earlier terms.",
            listed(&aliased)
        ))
    })
}

/// Warns of each column whose dropped rows differ from the rest in their share of `positive`.
pub(super) fn dropped_rows(spec: &Spec, dropped: &[Dropped], positive: &str) -> Vec<Notice> {
    let notice = |Dropped { rows, column, event_shares, .. }: &Dropped| {
        let [own, others] = event_shares
            .unwrap_or_default()
            .map(|share| format!("{:.*}%", usize::from(share < 0.1), 100.0 * share));
        Code::MissingValues.says(format!("The {rows} rows without `{column}` were dropped, and they differ: {own} {positive}, against {others} of the others. The fit describes complete rows only."))
    };
    let mut notices = Vec::from_iter(dropped.iter().filter(|own| own.outcomes_differ).map(notice));
    if let Some(last) = notices.last_mut().filter(|_| !spec.is_pooled() && !spec.fills()) {
        last.message = last.message.clone()
            + " To keep such rows, use `--impute 20` for estimates and intervals, or `--on-missing fill` for a model that must score rows with gaps.";
    }
    notices
}

/// Warns that there are too few clusters for the errors to be trusted.
pub(super) fn few_clusters(dependence: &Dependence) -> Option<Notice> {
    let (counts, kind) = (&dependence.cluster_counts, dependence.cluster_covariance?);
    let remedy = if counts.len() == 1 { " `--covariance hc3` corrects for that." } else { "" };
    Some(Code::FewClusters.says(match (*counts.iter().min()?, kind) {
        (clusters @ ..VERY_FEW_CLUSTERS, _) => {
            message!("There are only {clusters} clusters, so the errors are very rough.")
        }
        (clusters @ ..FEW_CLUSTERS, Covariance::Hc0 | Covariance::Hc1) => {
            message!("There are only {clusters} clusters, so these errors tend to be too small.")
                + remedy
        }
        _ => return None,
    }))
}

/// Warns where the columns of `cluster` together make each of the `rows` a cluster of its own, as
/// the stages of a design or two crossed groupings would.
pub(super) fn combined_clusters(spec: &Spec, dependence: &Dependence, rows: f64) -> Option<Notice> {
    let units = match &dependence.survey {
        Some(SurveyDesign::Linearization { units, .. }) => *units,
        _ => *dependence.cluster_counts.first()?,
    };
    (spec.cluster_names().len() > 1 && units as f64 >= rows).then(|| {
        Code::FewRows.says("The columns of `--cluster` together name one cluster, and here each has one row, so the errors allow for no dependence. For a sample in stages, name only the first. For two groupings that cross, use `--second-cluster`.")
    })
}

/// Pearson's test of grouped counts, at the 1% level.
pub(super) fn overdispersion((chi_square, df): (f64, f64)) -> Option<Notice> {
    let is_rejected = df >= 1.0
        && oddsfit_core::distributions::chi_square_p_value(chi_square, df as usize) < 0.01;
    is_rejected.then(|| Code::Overdispersion.says("The counts vary more than the model allows (see the dispersion), so a term may be missing, or the errors too small. `--covariance dispersion` or `--covariance hc3` allows for that."))
}

/// The first few of `items`, for a note.
fn first_few(items: Vec<String>) -> Option<String> {
    let more = if items.len() > MOST_NOTED { ", …" } else { "" };
    (!items.is_empty()).then(|| items[..items.len().min(MOST_NOTED)].join(", ") + more)
}

/// What was filled and pooled, and which dates are fitted as numbers.
pub(super) fn encoding_notes(prepared: &Prepared) -> Vec<String> {
    let variables = || prepared.encoding.variables.iter();
    let filled = prepared
        .filled
        .iter()
        .map(|own| format!("{} {}", own.input, count(own.observations.ceil())));
    let pooled = variables()
        .filter(|own| !own.pooled().is_empty())
        .map(|own| format!("{} {}", own.name, own.pooled().len()));
    let is_date =
        |name: &String| prepared.schema.get(name).is_some_and(|meaning| meaning.dates.is_some());
    let dates = variables()
        .filter(|own| own.levels().is_none() && is_date(&own.name))
        .map(|own| format!("`{}`", own.name));
    [
        first_few(filled.collect()).map(|list| format!("Missing values were filled, with a median and an indicator or with a level ({list}).")),
        first_few(pooled.collect()).map(|list| format!("Rare levels were pooled as {OTHER_LEVEL} ({list}).")),
        first_few(dates.collect()).map(|list| format!("A date is fitted as its days from 1970, which is a straight trend: {list}. For a season, write C(month(…)), and for a level a date, C(…).")),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What the weights were taken to mean.
pub(super) fn weights_note(spec: &Spec) -> Option<String> {
    let frequencies = spec.weights.as_ref().map(|column| format!("The weights in `{column}` are frequencies: a weight of 3 is three rows. For survey weights, use `--sampling-weights`."));
    frequencies
        .or(spec.sampling_weights.as_ref().map(|column| {
            format!("The sampling weights in `{column}` were scaled to a mean of 1.")
        }))
}
