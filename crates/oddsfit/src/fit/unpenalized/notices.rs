//! The warnings and notes that only a fit without a penalty may have.

use oddsfit_data::{Code, Notice};

use super::estimates::UnpenalizedFit;
use crate::output::numbers::listed;
use crate::spec::Spec;
use crate::spec::values::{Correction, Covariance, Method};

/// Says what was done about separation, and where Wald's test was replaced.
pub(super) fn method_warnings(
    spec: &Spec,
    solved: &UnpenalizedFit,
    class: Option<&str>,
    diagnosis: Option<String>,
    misleading: &[String],
) -> Vec<Notice> {
    let mut warnings = Vec::new();
    if let Some(diagnosis) = diagnosis {
        let remedy = match (solved.method, spec.chosen_method()) {
            (_, Method::Exact) => "Exact inference does not need one.",
            (Method::Firth, Method::Auto) => {
                "This is Firth's fit instead, which is always finite; `--method mle` shows the limit."
            }
            (Method::Mle, _) if solved.estimate.likelihood().family.has_firth() => {
                "The table shows the limit; `--method firth` gives finite estimates."
            }
            (Method::Mle, _) => "The table shows the limit; `--penalty` gives finite estimates.",
            _ => "The estimates here are finite only because of this method's penalty or prior.",
        };
        let subject = class.map_or(String::new(), |class| format!("For `{class}`: "));
        let finding =
            message!("{subject}{diagnosis} No finite maximum-likelihood estimate exists. ");
        warnings.push(Code::Separation.says(finding + remedy));
    }
    warnings.extend(solved.separated_replicate.iter().map(|column| {
        Code::Separation.says(message!("The rows that have weight in the replicate `{column}` are separated, so its estimates are infinite. The full sample and every replicate have Firth's fit instead."))
    }));
    if solved.method == Method::Firth
        && spec.chosen_method() == Method::Auto
        && spec.ci.is_none()
        && spec.chosen_covariance() == Covariance::Model
        && solved.chosen_ci(spec) == crate::spec::values::Ci::Wald
    {
        let count = solved.profiled(spec).len();
        warnings.push(Code::Wald.says(message!("The table is too large to profile every term quickly. {count} of the infinite terms have profile intervals and likelihood-ratio tests, and all others Wald's, which are rough under separation. `--ci profile` profiles all.")));
    }
    if !misleading.is_empty() {
        let (names, advice) = (
            listed(misleading),
            if spec.ci == Some(crate::spec::values::Ci::Profile) {
                ""
            } else {
                " Use `--ci profile` for intervals."
            },
        );
        warnings.push(Code::Wald.says(message!("Wald's test is unreliable for {names} (the Hauck–Donner effect), so the p-value shown is the likelihood-ratio test's.") + advice));
    }
    warnings
}

/// Says what predictions use, where that is not the table's estimates.
pub(super) fn prediction_note(spec: &Spec, solved: &UnpenalizedFit) -> Option<&'static str> {
    match (solved.chosen_correction(spec), spec.chosen_method()) {
        (_, Method::Exact) => Some(
            "The other terms are conditioned away. The fit statistics and predictions come from the ordinary fit of the whole model.",
        ),
        (Some(Correction::Flic), _) => Some(
            "Predictions use FLIC's corrected intercept, since Firth's own probabilities overstate rare events.",
        ),
        (Some(Correction::Flac), _) => Some(
            "Predictions use FLAC's corrected coefficients, since Firth's own probabilities overstate rare events.",
        ),
        _ => None,
    }
}

/// Says which `terms` have no clustered error.
pub(crate) fn unreplicated(terms: &[String]) -> Option<Notice> {
    (!terms.is_empty()).then(|| Code::NotEstimable.says(message!(
        "No error is given for {}, since each rests on a single cluster, and one cluster does not show how clusters vary.",
        listed(terms)
    )))
}
