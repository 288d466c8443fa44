//! Arranges matched sets and choice sets as the conditional likelihood needs them.

use oddsfit_core::Outcome;
use oddsfit_data::{Error as TableError, ModelFrame};
use oddsfit_kernels::{Column, Dense, Design, Layout, Runtime};

use super::weighting::Weighting;
use crate::error::Result;
use crate::spec::Spec;

/// The most cases times controls in one stratum. The exact likelihood holds a table of that size,
/// which at this limit is 200 MB of `f64`.
const MOST_PAIRS: usize = 25_000_000;

/// The strata that have both cases and controls.
pub(crate) struct Strata {
    /// The first row of each, and then the number of rows.
    pub starts: Vec<usize>,
    /// The numbers of all strata and of the informative ones, with frequency weights applied.
    pub counts: [usize; 2],
    /// The observations in all strata.
    pub observations: f64,
}

/// The first row whose value is not that of an earlier row of its group, after that earlier row.
pub(crate) fn first_uneven<T: PartialEq>(groups: &[u32], values: &[T]) -> Option<[usize; 2]> {
    let mut firsts = vec![None; groups.iter().max().map_or(0, |&last| last as usize + 1)];
    let pairs = groups
        .iter()
        .enumerate()
        .map(|(row, &group)| [*firsts[group as usize].get_or_insert(row), row]);
    pairs.into_iter().find(|&[first, row]| values[first] != values[row])
}

/// The error that names the value of a `column` at a `position` in `frame`, and its `problem`.
pub(crate) fn cell_error(
    frame: &ModelFrame,
    position: usize,
    column: &str,
    problem: impl Into<oddsfit_data::Message>,
) -> crate::error::Error {
    let of_cell = |own: &oddsfit_data::Column| {
        TableError::cell(frame.place(position), column, own.text(frame.row(position)), problem)
    };
    frame.table().column(column).map_or_else(|absent| absent, of_cell).into()
}

/// Refuses a choice set that offers an alternative twice, which shows that several sets share a name.
pub(crate) fn check_alternatives(spec: &Spec, frame: &ModelFrame, sets: &[u32]) -> Result<()> {
    let Some(column) = &spec.alternative else { return Ok(()) };
    let (alternatives, _) = frame.groups(std::slice::from_ref(column))?;
    let mut offers =
        Vec::from_iter((0..sets.len()).map(|index| (sets[index], alternatives[index], index)));
    offers.sort_unstable();
    let repeats = offers.windows(2).filter(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1));
    let Some(pair) = repeats.min_by_key(|pair| pair[1].2) else { return Ok(()) };
    let problem = message!(
        "as in {} of the same `{}`, but a choice set cannot hold an alternative more than once; name all the columns that make up a choice set, as in `--strata person,task`",
        frame.place(pair[0].2),
        spec.strata_names().join(",")
    );
    Err(cell_error(frame, pair[1].2, column, problem))
}

impl Strata {
    /// The strata, and the order of their rows: stratum after stratum, with cases first.
    pub fn arrange(
        spec: &Spec,
        frame: &ModelFrame,
        outcome: &Outcome,
    ) -> Result<(Self, Vec<usize>)> {
        let name = &spec.strata_names().join(",");
        let (groups, total) = frame.groups(spec.strata_names())?;
        check_alternatives(spec, frame, &groups)?;
        let slot = |position: usize| {
            2 * groups[position] as usize + usize::from(outcome.share(position, 0, 1) == 0.0)
        };
        let mut counts = vec![0; 2 * total];
        (0..groups.len()).for_each(|position| counts[slot(position)] += 1);
        let (mut next, mut starts) = (vec![None; 2 * total], vec![0]);
        for (sizes, next) in counts
            .as_chunks::<2>()
            .0
            .iter()
            .zip(next.as_chunks_mut::<2>().0)
            .filter(|(sizes, _)| !sizes.contains(&0))
        {
            if sizes[0] * sizes[1] > MOST_PAIRS && sizes[0] > 1 {
                let advice = "a stratum that large can have its own intercept: use the binary family, and add the strata as a factor";
                return Err(TableError::Limit {
                    what: format!("cases times controls in one stratum of `{name}`"),
                    limit: MOST_PAIRS,
                    advice,
                }
                .into());
            }
            let start = starts[starts.len() - 1];
            next.copy_from_slice(&[Some(start), Some(start + sizes[0])]);
            starts.push(start + sizes[0] + sizes[1]);
        }
        if starts.len() == 1 {
            return Err(TableError::column(name, "has no stratum with both a case and a control, so there is nothing to compare; check that it names the matched sets").into());
        }
        let mut order = vec![0; starts[starts.len() - 1]];
        for position in 0..groups.len() {
            if let Some(index) = &mut next[slot(position)] {
                order[*index] = position;
                *index += 1;
            }
        }

        let single = [&spec.weights, &spec.sampling_weights, &spec.folds].into_iter().flatten();
        for column in single.chain(&spec.design_groups()) {
            let (values, _) = frame.groups(std::slice::from_ref(column))?;
            if let Some(pair) = order.windows(2).find(|pair| {
                groups[pair[0]] == groups[pair[1]] && values[pair[0]] != values[pair[1]]
            }) {
                let problem = format!(
                    "unlike another row of its `{name}`; it applies to a whole stratum, so give all its rows one value"
                );
                return Err(cell_error(frame, pair[1], column, problem));
            }
        }
        let (weighting, mut seen) = (Weighting::of(spec, frame)?, vec![0.0; total]);
        (0..groups.len())
            .for_each(|position| seen[groups[position] as usize] = weighting.seen(position));
        let informative =
            (0..total).filter(|&index| next[2 * index].is_some()).map(|index| seen[index]);
        let counts = [seen.iter().sum(), informative.sum()].map(|sum: f64| sum.round() as usize);
        Ok((Self { starts, counts, observations: weighting.total_seen(frame.count()) }, order))
    }

    /// The design less the first row of each stratum. The likelihood is the same, but a term that is
    /// constant within strata is now exactly zero, and differences between strata cost no digits.
    pub fn differenced(&self, design: &Design, runtime: &Runtime) -> Result<Design<'static>> {
        let difference = |column: Column| {
            let mut values = column.into_values(design.rows());
            for bounds in self.starts.windows(2) {
                let first = values[bounds[0]];
                values[bounds[0]..bounds[1]].iter_mut().for_each(|value| *value -= first);
            }
            values.into()
        };
        // Differencing makes every column dense, and this many values take 8 GB.
        const MOST_CELLS: usize = 1_000_000_000;
        if design.rows() * design.width() > MOST_CELLS {
            return Err(TableError::Limit {
                what: "rows times coefficients of a conditional model".into(),
                limit: MOST_CELLS,
                advice: "merge the levels of its largest factor",
            }
            .into());
        }
        let columns = runtime
            .stage("encoding")
            .map(design.columns(&Vec::from_iter(1..design.width())), difference)?;
        Ok(Design::new(
            design.rows(),
            Some(Dense::Double(Layout::Columns(columns))),
            Vec::new(),
            None,
        ))
    }
}
