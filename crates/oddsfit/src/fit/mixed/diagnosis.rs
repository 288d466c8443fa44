//! What a mixed model's user must be told: variances that do not exist, that are on a boundary, or
//! that rest on an approximation.

use oddsfit_core::{Grouping, Link, MixedFit, Outcome};
use oddsfit_data::{Code, Error as TableError, Notice};

use super::components::spans;
use crate::error::Result;
use crate::output::numbers::number;
use crate::predict::random_effects::runs;
use crate::prepare::groups::Groups;
use crate::prepare::model_data::ModelData;
use crate::results::random::VarianceComponent;
use crate::results::summary::Summary;
use crate::spec::Spec;

/// Laplace's approximation is doubtful where a group has on average fewer observations of its rarer
/// outcome than this for each effect. A rule of thumb (Bolker et al., 2009).
const LEAST_RARER_OUTCOMES: f64 = 5.0;
/// Beyond this deviation, most groups' probabilities are near 0 or 1 and their posteriors far from normal.
const HUGE_DEVIATION: f64 = 4.0;
/// With fewer groups, a variance is little more than a guess. A rule of thumb.
const LEAST_GROUPS: usize = 5;

/// For each group, its observations, and those that do not have its commonest outcome.
fn group_sizes(model_data: &ModelData, grouping: &Grouping) -> Vec<[f64; 2]> {
    let (observed, classes) = (&model_data.observed, model_data.observed.classes.len());
    let mut counts = vec![0.0; grouping.levels * classes];
    for (row, &code) in grouping.codes.iter().enumerate() {
        let (own, weight) = (
            &mut counts[code as usize * classes..],
            model_data.weights.as_ref().map_or(1.0, |weights| weights[row]),
        );
        match &observed.outcome {
            Outcome::Classes(levels) => own[levels[row] as usize] += weight,
            other => {
                own[1] += weight * other.share(row, 0, 1);
                own[0] += weight * (1.0 - other.share(row, 0, 1));
            }
        }
    }
    let sizes = |own: &[f64]| {
        let total: f64 = own.iter().sum();
        [total, total - own.iter().copied().fold(0.0, f64::max)]
    };
    counts.chunks_exact(classes).map(sizes).collect()
}

/// Refuses a grouping whose variance has no estimate.
pub(super) fn check_groups(model_data: &ModelData, groups: &Groups) -> Result<()> {
    for (grouping, encoding) in groups.groupings.iter().zip(&groups.encodings) {
        let sizes = group_sizes(model_data, grouping);
        let problem = if sizes.iter().all(|own| own[0] <= 1.0) {
            "has one observation in each group, so its variance cannot be told from the outcome's own; leave its random effect out, or check that it names the groups"
        } else if sizes.iter().all(|own| own[1] == 0.0) {
            "has the same outcome in all rows of each group, so its variance is infinite; fit one row for each group, without a random effect"
        } else {
            continue;
        };
        return Err(TableError::column(encoding.name(), problem).into());
    }
    Ok(())
}

pub(super) fn warnings(
    fitted: &MixedFit,
    model_data: &ModelData,
    groups: &Groups,
    components: &[VarianceComponent],
    spec: &Spec,
) -> Vec<Notice> {
    let mut warnings = Vec::new();
    for (grouping, own) in groups.groupings.iter().zip(components) {
        warnings.extend((own.levels < LEAST_GROUPS).then(|| {
            Code::FewClusters.says(message!("`{}` has only {} groups, which say little of its variance. An ordinary factor may serve better.", own.group, own.levels))
        }));
        let rarer = || {
            group_sizes(model_data, grouping).iter().map(|own| own[1]).sum::<f64>()
                / own.levels as f64
        };
        if fitted.is_laplace
            && own.sd.iter().any(|&sd| sd > 0.0)
            && rarer() < LEAST_RARER_OUTCOMES * own.sd.len() as f64
        {
            let remedy = match spec.quadrature {
                Some(_) => {
                    " Without `--quadrature`, the integral is accurate for nested intercepts, and for one grouping with up to three effects."
                }
                None => {
                    " The integral is accurate for nested intercepts, and for one grouping with up to three effects."
                }
            };
            warnings.push(Code::Approximation.says(message!(
                "The groups of `{}` are small (on average {} of their observations differ from their commonest outcome), so Laplace's approximation may bias its variance and the coefficients{}.",
                own.group,
                number(rarer(), 2),
                match own.sd.iter().any(|&sd| sd > HUGE_DEVIATION) {
                    true => ". At so large a variance it may overstate both many times over, and have several maxima, so do not rely on this fit",
                    false => ", usually towards 0",
                }
            ) + remedy));
        }
    }
    warnings.extend(fitted.integration_error.filter(|_| !fitted.is_accurate).map(|error| {
        Code::Approximation.says(format!("The integral is not yet accurate: its last refinement moved the log-likelihood by {}. The variances are very large; use fewer random effects.", number(error, 2)))
    }));
    warnings.extend(fitted.is_flat.then(|| {
        Code::NotEstimable.says("The likelihood is nearly flat in the variances, so the data do not tell them all apart. A slope that is constant within groups does this, as do two groupings that are the same. Use fewer random effects.")
    }));
    warnings
}

/// The notes on how to read the table, and on any variance that is on its boundary.
pub(super) fn notes(
    fitted: &MixedFit,
    groups: &Groups,
    components: &[VarianceComponent],
    summary: &Summary,
) -> Vec<String> {
    let what = if summary.link == Link::Logit { "Odds ratios" } else { "Coefficients" };
    let mut notes = vec![format!(
        "{what} are conditional on the group: they compare rows with the same random effects. `effects` gives population-averaged risks."
    )];
    for ((own, grouping), span) in
        components.iter().zip(&groups.groupings).zip(spans(&groups.groupings))
    {
        let group = &own.group;
        for block in runs(grouping.blocks.iter().copied()) {
            let Some(effect) =
                block.clone().rfind(|effect| fitted.is_singular(span.start + effect))
            else {
                continue;
            };
            let (term, terms) = (&own.terms[effect], own.terms[block.clone()].join("`, `"));
            notes.push(if own.sd[block.clone()].iter().all(|&sd| sd == 0.0) {
                format!("The variance of `{terms}` between the groups of `{group}` is estimated as 0: they differ no more than chance would make them. The model without that random effect gives the same fit.")
            } else {
                let sign = if block.len() == 2 { format!("have a correlation of {:+.0}", own.correlation[block.start][block.start + 1]) } else { "have a singular covariance".into() };
                format!("The effects `{terms}` of `{group}` {sign}: the groups differ in fewer ways than the model allows. This is the maximum, and no failure. Simpler models leave `{term}` out of the random term, or write `||` for no correlation.")
            });
        }
    }
    notes
}
