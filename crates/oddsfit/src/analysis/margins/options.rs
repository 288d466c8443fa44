//! Which adjusted risks are wanted, and how they are compared.

use oddsfit_data::{Needs, split_list};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::predict::fit::Fit;

/// A correction for making many comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Adjustment {
    /// Each comparison stands alone.
    None,
    /// Holm's p-values, with Bonferroni's intervals.
    Holm,
    /// Bonferroni's p-values and intervals.
    Bonferroni,
}

impl Adjustment {
    /// Corrects the p-values of one family of tests.
    pub(super) fn apply<'a>(self, p_values: impl Iterator<Item = &'a mut f64>) {
        let mut p_values = Vec::from_iter(p_values.filter(|own| !own.is_nan()));
        p_values.sort_by(|a, b| a.total_cmp(b));
        let (count, mut least) = (p_values.len(), 0.0);
        for (rank, own) in p_values.into_iter().enumerate() {
            let factor = match self {
                Self::None => 1,
                Self::Holm => count - rank,
                Self::Bonferroni => count,
            };
            least = (*own * factor as f64).clamp(least, 1.0);
            *own = least;
        }
    }
}

/// The options of [`Fit::margins`].
///
/// ```
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
/// use oddsfit::{MarginSpec, Spec};
///
/// let fit = Spec::new("Status ~ Seniority * Records").positive("bad").fit_file("examples/data/credit.csv")?;
/// let wanted = MarginSpec::default().at("Seniority=0:20:10").by("Records");
/// let margins = fit.margins(&fit.read_file("examples/data/credit.csv")?, &wanted, &Default::default())?;
/// assert_eq!((margins.risks.len(), margins.odds_ratios.len()), (6, 4));
/// # Ok::<(), oddsfit::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarginSpec {
    at: Vec<String>,
    by: Vec<String>,
    pub(super) reference: Option<String>,
    pub(super) pairwise: bool,
    adjust: Option<Adjustment>,
}

impl MarginSpec {
    /// Adds a column that every row is given some values of in turn: `race` for all its levels,
    /// `age=30,50`, or `age=20:70:5` for a range. The first such column's values are compared.
    #[must_use]
    pub fn at(mut self, values: &str) -> Self {
        self.at.push(values.into());
        self
    }

    /// Adds a column whose values divide the rows into subgroups.
    #[must_use]
    pub fn by(mut self, column: &str) -> Self {
        self.by.push(column.into());
        self
    }

    /// Sets the value that the others are compared with. The default is the first.
    #[must_use]
    pub fn reference(self, value: &str) -> Self {
        Self { reference: Some(value.into()), ..self }
    }

    /// Sets whether every pair is compared.
    #[must_use]
    pub fn pairwise(self, pairwise: bool) -> Self {
        Self { pairwise, ..self }
    }

    /// Sets the correction for multiplicity. The default is Holm's for pairs, and else none.
    #[must_use]
    pub fn adjust(self, adjust: Adjustment) -> Self {
        Self { adjust: Some(adjust), ..self }
    }

    /// The columns that [`Fit::margins`] reads.
    pub fn needs(&self, fit: &Fit) -> Result<Needs> {
        refuse(
            self.pairwise && self.reference.is_some(),
            "`--pairwise` compares every pair; drop `--reference`",
        )?;
        let mut needs = fit.fitted_needs()?;
        needs.named.extend_from_slice(&self.by);
        Ok(needs)
    }

    pub(super) fn subgroups(&self) -> &[String] {
        &self.by
    }

    pub(super) fn adjustment(&self) -> Adjustment {
        self.adjust.unwrap_or(if self.pairwise { Adjustment::Holm } else { Adjustment::None })
    }

    /// Each column that is set, with any values as they were written. A name among the model's
    /// `columns` may itself hold `=`.
    pub(super) fn settings(&self, columns: &[String]) -> Result<Vec<(String, Vec<String>)>> {
        let split = |text: &String| {
            let is_named = |&end: &usize| columns.iter().any(|own| own == text[..end].trim());
            let mut ends = text.match_indices('=').map(|found| found.0).chain([text.len()]);
            let end = ends.clone().find(is_named).or(ends.next()).unwrap_or(text.len());
            let values = text.get(end + 1..).map(split_list).transpose();
            let values = values.map_err(|problem| {
                Error::Usage(message!("`--at` has `{text}`, which is no valid list: ") + problem)
            })?;
            Ok((text[..end].trim().to_owned(), values.unwrap_or_default()))
        };
        self.at.iter().map(split).collect()
    }
}
