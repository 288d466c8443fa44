//! The groupings of a model's rows, for random effects or absorbed factors.

use oddsfit_core::Grouping;
use oddsfit_data::{ColumnSource, Error as TableError, Expr, GroupEncoding, RandomTerm};
use oddsfit_kernels::Runtime;

use super::complete_cases::{CompleteCases, QueryPurpose};
use crate::error::{Error, Result};
use crate::spec::Spec;

/// The most effects of one group. Their covariance has a parameter for each pair, and far fewer
/// than this can be estimated from binary outcomes.
const MOST_EFFECTS: usize = 20;

/// The groupings, the one with the most effects in all first.
#[derive(Default)]
pub(crate) struct Groups {
    pub encodings: Vec<GroupEncoding>,
    pub groupings: Vec<Grouping>,
    /// The grouping that the formula names first.
    first_named: usize,
}

impl Groups {
    pub fn learn(spec: &Spec, cases: &CompleteCases, runtime: &Runtime) -> Result<Self> {
        let ask = |source: &Expr, query| {
            cases.answer(spec, source, &query, QueryPurpose::Basis { mean_weight: 1.0 })
        };
        let column_source = ColumnSource::<Error> { ask: &ask, in_memory: true };
        let table = cases.frame.table();
        let absorbed = spec
            .absorbed_names()
            .iter()
            .map(|name| RandomTerm::intercept(&table.names()[table.position(name)?]));
        let absorbed = absorbed.collect::<std::result::Result<Vec<_>, _>>()?;
        let (mut left, mut found) =
            (Vec::from_iter(cases.formula.random.iter().chain(&absorbed)), Vec::new());
        while let Some(&first) = left.first() {
            let is_alike = |own: &mut &RandomTerm| {
                own.group.len() == first.group.len()
                    && own.group.iter().all(|name| first.group.contains(name))
            };
            let terms = Vec::from_iter(left.extract_if(.., is_alike));
            let (encoding, codes) =
                GroupEncoding::learn(&terms, &cases.frame, &column_source, runtime)?;
            let (names, levels) = (encoding.effect_names(), encoding.groups());
            let fault = |problem| Err(TableError::column(encoding.name(), problem).into());
            if levels < 2 && absorbed.is_empty() {
                return fault(message!(
                    "has only one group in the rows used, so nothing varies between groups; leave its random effect out"
                ));
            } else if names.len() > MOST_EFFECTS {
                return fault(message!(
                    "would have {} random effects a group, above the limit of {MOST_EFFECTS}; for a factor f, write (1 | g/f) in place of (f | g)",
                    names.len()
                ));
            } else if let Some(index) =
                (0..names.len()).find(|&index| names[..index].contains(&names[index]))
            {
                return fault(message!(
                    "has the random effect `{}` twice; a second term for one grouping begins with 0, as in (1 | g) + (0 + x | g)",
                    names[index]
                ));
            }
            let (columns, blocks) =
                (encoding.values(&cases.frame, runtime)?, encoding.blocks.clone());
            found.push((found.len(), encoding, Grouping { codes, levels, columns, blocks }));
        }
        found.sort_by_key(|own| std::cmp::Reverse(own.2.levels * own.2.columns.len()));
        let first_named = found.iter().position(|own| own.0 == 0).unwrap_or(0);
        let (encodings, groupings) = found.into_iter().map(|own| (own.1, own.2)).unzip();
        Ok(Self { encodings, groupings, first_named })
    }

    /// The grouping whose groups validation keeps whole: the outermost that holds the first named.
    pub fn outermost(&self) -> Option<&Grouping> {
        let first = self.groupings.get(self.first_named)?;
        self.groupings.iter().filter(|outer| first.lies_within(outer)).min_by_key(|own| own.levels)
    }
}
