//! Imputes the gaps in the columns that a fit uses.

use oddsfit_core::{Imputer, Incomplete, Scale};
use oddsfit_data::{
    Column, Error as TableError, Expr, LevelOrder, ModelFrame, Table, distinct_names,
};
use oddsfit_kernels::{Rng, Runtime};

use super::subset::{in_subset, restricted};
use super::weighting::Weighting;
use crate::error::Result;
use crate::family::OutcomeKind;
use crate::results::pooling::{Comparison, ImputedColumn};
use crate::spec::Spec;
use crate::spec::grouping::names;

/// The levels whose shares are compared. A judgement of what can be read.
const MOST_COMPARED: usize = 8;

/// A column of the imputation models.
struct Source {
    name: String,
    /// Each row's number or the place of its level, or NaN.
    values: Vec<f64>,
    levels: Vec<String>,
    scale: Scale,
}

/// Several completions of a table.
pub(crate) struct Imputations {
    /// The table's rows that are completed.
    pub rows: Vec<usize>,
    sources: Vec<Source>,
    imputer: Imputer,
    /// For each completion and each source, a donor for each gap.
    donors: Vec<Vec<Vec<u32>>>,
}

impl Source {
    fn new(frame: &ModelFrame, name: &str, is_factor: bool) -> Result<Self> {
        let (column, known) = (Expr::Name(name.into()), frame.with_value_in(name)?);
        let is_text =
            matches!(frame.table().column(name)?, Column::Labels(_)) && !frame.is_date(&column);
        let (values, levels, scale) = if is_factor || is_text {
            let labels = known.labels(&column)?;
            let (order, mut places) = (labels.occurring(), vec![0.0; labels.levels().len()]);
            order.iter().enumerate().for_each(|(place, &code)| places[code] = place as f64);
            let scale = if is_text && labels.order() == LevelOrder::Ranked {
                Scale::Ordered
            } else {
                Scale::Nominal
            };
            let levels = order.iter().map(|&code| labels.levels()[code].clone()).collect();
            (labels.codes().iter().map(|&code| places[code as usize]).collect(), levels, scale)
        } else {
            (known.numbers(&column)?.into_owned(), Vec::new(), Scale::Numbers)
        };
        let by_row = known.spread(values);
        Ok(Self {
            name: name.into(),
            values: (0..frame.count()).map(|at| by_row[frame.row(at)]).collect(),
            levels,
            scale,
        })
    }

    /// Compares its observed values with the `imputed` ones.
    fn comparisons(&self, imputed: Vec<f64>) -> Vec<Comparison> {
        let sides = [self.values.iter().copied().filter(|own| !own.is_nan()).collect(), imputed];
        let mean = |own: &Vec<f64>, of: &dyn Fn(f64) -> f64| {
            own.iter().map(|&value| of(value)).sum::<f64>() / own.len() as f64
        };
        let compared = |statistic: String, of: &dyn Fn(&Vec<f64>) -> f64| Comparison {
            statistic,
            observed: of(&sides[0]),
            imputed: of(&sides[1]),
        };
        if self.scale == Scale::Numbers {
            let deviation = |own: &Vec<f64>| {
                let centre = mean(own, &|value| value);
                mean(own, &|value| (value - centre).powi(2)).sqrt()
            };
            return vec![
                compared("mean".into(), &|own| mean(own, &|value| value)),
                compared("standard deviation".into(), &deviation),
            ];
        }
        let (mut counts, mut shown) =
            (vec![0usize; self.levels.len()], Vec::from_iter(0..self.levels.len()));
        sides[0].iter().for_each(|&place| counts[place as usize] += 1);
        shown.sort_by_key(|&place| std::cmp::Reverse(counts[place]));
        shown.truncate(MOST_COMPARED);
        shown.sort_unstable();
        let share = |place: usize| {
            compared(format!("share of {}", self.levels[place]), &|own| {
                mean(own, &|value| f64::from(value == place as f64))
            })
        };
        shown.into_iter().map(share).collect()
    }
}

/// The columns of the model and the auxiliary ones, and then a survey's weights and strata.
fn sources(spec: &Spec, frame: &ModelFrame, uses_outcome: bool) -> Result<Vec<Source>> {
    let (table, needs) = (frame.table(), spec.needs()?);
    let formula = spec.expand(table)?;
    let (outcomes, mut columns) = (distinct_names(formula.response.parts()), formula.columns());
    for name in names(&spec.auxiliary).iter().chain(&spec.sampling_weights) {
        columns.push(table.names()[table.position(name)?].clone());
    }
    let is_among = |list: &[String], name: &str| {
        list.iter().any(|own| table.position(own).ok() == table.position(name).ok())
    };
    let mut sources = Vec::<Source>::new();
    for name in &columns {
        let is_outcome = outcomes.contains(name);
        if (is_outcome && !uses_outcome) || sources.iter().any(|own| own.name == *name) {
            continue;
        }
        let is_class = matches!(formula.response.parts(), [Expr::Name(_)]) && is_outcome;
        let is_factor = is_among(&needs.as_levels, name)
            || (is_class && spec.chosen_family().outcome() == OutcomeKind::YesNo);
        sources.push(Source::new(frame, name, is_factor)?);
    }
    if let Some(strata) = &spec.survey_strata {
        let values = frame.groups(strata.names())?.0.into_iter().map(f64::from).collect();
        sources.push(Source {
            name: strata.to_string(),
            values,
            levels: Vec::new(),
            scale: Scale::Nominal,
        });
    }
    Ok(sources)
}

impl Imputations {
    /// The completions that a fit pools.
    pub fn new(spec: &Spec, table: &Table, count: usize, runtime: &Runtime) -> Result<Self> {
        Self::draw(spec, table, count, true, None, runtime)
    }

    /// Completions to predict from, which know nothing of the outcome. Their models are fitted to
    /// the `training` rows, or else to all.
    pub fn without_outcome(
        spec: &Spec,
        table: &Table,
        training: Option<&[usize]>,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        spec.impute
            .map(|count| Self::draw(spec, table, count, false, training, runtime))
            .transpose()
    }

    fn draw(
        spec: &Spec,
        table: &Table,
        count: usize,
        uses_outcome: bool,
        training: Option<&[usize]>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let required = Vec::from_iter(spec.reserved().into_iter().map(Expr::Name));
        let frame =
            restricted(ModelFrame::having(table, &required)?, in_subset(spec, table)?.as_deref());
        let weighting = Weighting::of(spec, &frame)?;
        let frame = frame.select((0..frame.count()).filter(|&at| weighting.weight(at) > 0.0));
        let (rows, sources) = (
            Vec::from_iter((0..frame.count()).map(|at| frame.row(at))),
            sources(spec, &frame, uses_outcome)?,
        );
        let is_training = Vec::from_iter(
            rows.iter().map(|row| training.is_none_or(|own| own.binary_search(row).is_ok())),
        );
        let is_empty = |own: &&Source| {
            own.values.iter().zip(&is_training).all(|(value, &counts)| value.is_nan() || !counts)
        };
        if let Some(own) = sources.iter().find(is_empty).filter(|_| !rows.is_empty()) {
            return Err(TableError::column(&own.name, "has no value in the rows used, so there is nothing to impute it from; leave it out").into());
        }
        let columns =
            sources.iter().map(|own| Incomplete { values: own.values.clone(), scale: own.scale });
        let imputer = Imputer::new(columns.collect(), is_training, runtime)?;
        let (mut seeds, inner) =
            (Rng::with_seed(spec.settings().seed), runtime.serial().unreported());
        let generators = Vec::from_iter((0..count).map(|_| seeds.fork()));
        let donors = runtime.stage("imputing").map(generators, |rng| imputer.draw(rng, &inner))?;
        Ok(Self {
            rows,
            donors: donors.into_iter().collect::<oddsfit_core::Result<_>>()?,
            sources,
            imputer,
        })
    }

    pub fn count(&self) -> usize {
        self.donors.len()
    }

    pub fn cycles(&self) -> usize {
        self.imputer.cycles
    }

    /// Fills the gaps of `table` as in one `copy`. `place` finds a row from its position among [`Self::rows`].
    fn fill(&self, table: &mut Table, copy: usize, place: impl Fn(usize) -> usize) -> Result<()> {
        for (index, donors) in self.donors[copy].iter().enumerate().filter(|own| !own.1.is_empty())
        {
            let pairs = self.imputer.gaps(index).iter().zip(donors);
            let column = table.position(&self.sources[index].name)?;
            table.copy_cells(
                column,
                pairs.map(|(&gap, &donor)| (place(gap as usize), place(donor as usize))),
            );
        }
        Ok(())
    }

    /// One completed `copy` of the `table` that was imputed.
    pub fn completed<'a>(&self, table: &'a Table, copy: usize) -> Result<Table<'a>> {
        let mut completed = table.view();
        self.fill(&mut completed, copy, |position| self.rows[position]).map(|()| completed)
    }

    /// The completed rows of every copy, one after another.
    pub fn stacked(&self, table: &Table) -> Result<Table<'static>> {
        let mut stacked = table.taking(&self.rows.repeat(self.count()));
        for copy in 0..self.count() {
            self.fill(&mut stacked, copy, |position| copy * self.rows.len() + position)?;
        }
        Ok(stacked)
    }

    /// The names of the models' columns.
    pub fn predictors(&self) -> Vec<String> {
        self.sources.iter().map(|own| own.name.clone()).collect()
    }

    /// The columns that had gaps.
    pub fn imputed(&self) -> Vec<ImputedColumn> {
        let described = |(index, own): (usize, &Source)| {
            let donors = self.donors.iter().flat_map(|copy| &copy[index]);
            let method = match self.imputer.classes(index) {
                None => "predictive mean matching",
                Some(..=2) => "logistic regression",
                Some(_) if own.scale == Scale::Ordered => "ordinal regression",
                Some(_) => "multinomial regression",
            };
            ImputedColumn {
                column: own.name.clone(),
                missing: self.imputer.gaps(index).len(),
                method: method.into(),
                comparisons: own
                    .comparisons(donors.map(|&donor| own.values[donor as usize]).collect()),
            }
        };
        self.sources
            .iter()
            .enumerate()
            .filter(|own| !self.imputer.gaps(own.0).is_empty())
            .map(described)
            .collect()
    }
}
