//! The rows that meet the condition of `subset`.

use oddsfit_data::{Code, ModelFrame, Notice, Table};

use crate::error::Result;
use crate::output::numbers::listed;
use crate::results::survey::Subset;
use crate::spec::Spec;

/// Whether each row of `table` is in the subset, if there is one.
pub(crate) fn in_subset(spec: &Spec, table: &Table) -> Result<Option<Vec<bool>>> {
    let Some(condition) = spec.condition()? else { return Ok(None) };
    let holds = ModelFrame::having(table, [])?.satisfies(&condition)?;
    Ok(Some(holds.into_iter().map(|own| own == Some(true)).collect()))
}

/// What any condition makes of `table`.
pub(crate) fn count_subset(spec: &Spec, table: &Table) -> Result<Option<Subset>> {
    let Some((condition, text)) = spec.condition()?.zip(spec.subset.clone()) else {
        return Ok(None);
    };
    let frame = ModelFrame::having(table, [])?;
    let holds = frame.satisfies(&condition)?;
    let [inside, undecided] =
        [Some(true), None].map(|kind| holds.iter().filter(|&&own| own == kind).count());
    let unmatched = frame.unmatched_labels(&condition)?;
    Ok(Some(Subset {
        condition: text,
        inside,
        outside: holds.len() - inside,
        undecided,
        unmatched,
    }))
}

/// Adds what the same condition made of `more` rows.
pub(super) fn merge(own: &mut Subset, more: Subset) {
    (own.inside, own.outside) = (own.inside + more.inside, own.outside + more.outside);
    own.undecided += more.undecided;
    own.unmatched.retain(|comparison| more.unmatched.contains(comparison));
}

/// The signs that a condition did not choose the rows that were meant.
pub(super) fn warnings(own: &Subset) -> impl Iterator<Item = Notice> {
    let unmatched = (!own.unmatched.is_empty()).then(|| {
        Code::Subset.says(message!(
            "In `--subset`, no row has {}. Check the label's spelling and case.",
            listed(&own.unmatched)
        ))
    });
    let undecided = (own.undecided > 0).then(|| {
        Code::Subset.says(message!(
            "{} rows lack a value that `--subset` reads, so they are outside it.",
            own.undecided
        ))
    });
    unmatched.into_iter().chain(undecided)
}

/// Those rows of a `frame` that are `inside`.
pub(crate) fn restricted<'a>(frame: ModelFrame<'a>, inside: Option<&[bool]>) -> ModelFrame<'a> {
    match inside {
        Some(inside) => frame.select((0..frame.count()).filter(|&at| inside[frame.row(at)])),
        None => frame,
    }
}
