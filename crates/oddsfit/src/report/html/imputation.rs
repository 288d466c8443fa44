//! What was imputed, and how.

use super::Section;
use crate::output::numbers::number;
use crate::report::tables::common::table;
use crate::results::pooling::{ImputedColumn, Pooling};

pub(super) fn section(pooling: &Pooling) -> Option<Section> {
    let rows = |own: &ImputedColumn| {
        Vec::from_iter(own.comparisons.iter().map(|found| {
            let [observed, imputed] = [found.observed, found.imputed].map(|own| number(own, 3));
            vec![
                own.column.clone(),
                found.statistic.clone(),
                own.missing.to_string(),
                observed,
                imputed,
            ]
        }))
    };
    let header = ["Column", "Statistic", "Gaps", "Observed", "Imputed"];
    let text = "Imputed values differ from observed ones where the rows with gaps differ from the rest, which is the reason to impute. Check that each difference is plausible. No table can show whether a gap depends on the missing value itself.";
    let tables = [table(2, &header, pooling.imputed.iter().flat_map(rows))];
    (!pooling.imputed.is_empty())
        .then(|| Section::new("Imputed values", &[text.into()], Vec::new(), &tables))
}

/// The sentences of a paper's methods.
pub(super) fn methods(pooling: &Pooling) -> String {
    let count = pooling.imputations;
    let each = Vec::from_iter(
        pooling
            .imputed
            .iter()
            .map(|own| format!("{} ({} values, by {})", own.column, own.missing, own.method)),
    );
    let made = match pooling.cycles {
        None => format!("The data were {count} imputed copies."),
        Some(_) if each.is_empty() => {
            return "No value was missing, so nothing was imputed.".into();
        }
        Some(cycles) => format!(
            "Missing values were assumed to be missing at random, and were imputed {count} times by chained equations{}: {}. The imputation models had main effects of {}. Derived terms were computed from the imputed columns.",
            if cycles > 1 { format!(" with {cycles} cycles") } else { String::new() },
            each.join(", "),
            pooling.predictors.join(", ")
        ),
    };
    made + " The fits were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom."
}
