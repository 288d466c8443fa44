//! The clusters of measured rows, for a model that takes its rows to depend on one another.

use oddsfit_data::{Expr, ModelFrame, Table};

use crate::spec::Spec;

/// Whether a model has clusters or random effects. Matched sets are measured in their own way.
pub(super) fn is_grouped(spec: &Spec) -> bool {
    spec.is_mixed() || (spec.cluster.is_some() && spec.strata.is_none())
}

/// For each row of `table`, a number that it shares with just the rows of its cluster. Of several
/// groupings the coarsest counts. It is `None` if the table lacks their columns.
pub(super) fn cluster_numbers(spec: &Spec, table: &Table) -> Option<Vec<f64>> {
    let groupings = match spec.is_mixed() {
        true => spec.expand(table).ok()?.random.into_iter().map(|own| own.group).collect(),
        false => {
            vec![[crate::spec::grouping::names(&spec.survey_strata), spec.cluster_names()].concat()]
        }
    };
    let numbered = |names: Vec<String>| {
        let frame =
            ModelFrame::having(table, &Vec::from_iter(names.iter().cloned().map(Expr::Name)))
                .ok()?;
        let (codes, count) = frame.groups(&names).ok()?;
        let numbers =
            frame.spread(codes.into_iter().map(f64::from).collect()).into_iter().enumerate();
        // A row without a cluster stands alone.
        Some((
            count,
            Vec::from_iter(
                numbers.map(|(row, own)| if own.is_nan() { (count + row) as f64 } else { own }),
            ),
        ))
    };
    groupings.into_iter().filter_map(numbered).min_by_key(|own| own.0).map(|own| own.1)
}
