//! Fine classing: the small bins that a variable starts with, before its outcomes are looked at.

use oddsfit_data::{
    Error as TableError, Expr, Labels, LevelOrder, Message, ModelFrame, Table, Value, as_written,
    float32_twin,
};
use oddsfit_kernels::Rng;

use super::outcome::{ALMOST, WeightedEvents};
use super::rules::Rules;
use super::variable::BinContents;
use crate::error::{Error, Result};

/// The quantile bins that a number starts with. At 2.5% each, they are half the default least bin.
const FINE_BINS: usize = 40;
/// The size of the sample that their cut points come from. A round number, over a thousand values a
/// bin.
const MOST_VALUES: usize = 50_000;
/// Levels with less than this share of the least bin size are pooled. A rule of thumb.
const RARE_LEVEL_SHARE: f64 = 0.2;
/// The most fine bins of a factor. A round number, since merging takes time cubic in it.
const MOST_LEVELS: f64 = 200.0;

/// What the order of a variable's fine bins means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// They are ranges of a number.
    Numeric,
    /// They are ordered categories, of which only neighbours may merge.
    Ordinal,
    /// Nothing, so that any of them may merge.
    Nominal,
}

/// A variable's fine bins.
pub(super) struct FineBins {
    pub scale: Scale,
    pub ordinary: Vec<BinContents>,
    /// Whether each of those is a group of labels that the user made.
    pub by_hand: Vec<bool>,
    pub special: Vec<BinContents>,
}

/// The number with the fewest digits that is above `low` and at most `high`.
fn roundest(low: f64, high: f64) -> f64 {
    let rounded = |digits: usize| {
        [high, low / 2.0 + high / 2.0]
            .map(|value| format!("{value:.digits$e}").parse().unwrap_or(high))
    };
    std::iter::once(0.0)
        .chain((0..17).flat_map(rounded))
        .find(|&cut| low < cut && cut <= high)
        .unwrap_or(high)
}

/// Cuts that part weighted `values` into runs of about equal weight.
fn quantile_cuts(mut values: Vec<(f64, f64)>) -> Vec<f64> {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let runs = values
        .chunk_by(|a, b| a.0 == b.0)
        .map(|run| (run[0].0, run.iter().map(|value| value.1).sum::<f64>()));
    let (runs, share) =
        (Vec::from_iter(runs), values.iter().map(|value| value.1).sum::<f64>() / FINE_BINS as f64);
    let (mut cuts, mut held) = (Vec::new(), 0.0);
    for pair in runs.windows(2) {
        held += pair[0].1;
        if runs.len() <= FINE_BINS || held + pair[1].1 / 2.0 >= ALMOST * share {
            cuts.push(roundest(as_written(pair[0].0), as_written(pair[1].0)));
            held = 0.0;
        }
    }
    cuts
}

fn of_numbers(
    name: &str,
    values: &[f64],
    frame: &ModelFrame,
    rules: &Rules,
    outcomes: &WeightedEvents,
) -> Result<FineBins> {
    if let Some(option) = rules.option_for_labels() {
        let problem = message!("is numbers, and ")
            + option
            + " is for labels; write it inside C() in the formula, or use `--cuts`";
        return Err(TableError::column(name, problem).into());
    }
    let number = |text: &String| {
        text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| TableError::column(name, message!("is numbers, so `{text}` cannot be a special value of it; give a number, or name it in `--missing`")))
    };
    let specials =
        rules.special.iter().map(number).collect::<std::result::Result<Vec<f64>, _>>()?;
    let cuts = rules.cuts.map(<[f64]>::to_vec).unwrap_or_else(|| {
        let (step, mut rng) = (values.len().div_ceil(MOST_VALUES).max(1), Rng::with_seed(0));
        let drawn = (0..values.len())
            .step_by(step)
            .map(|first| (first + rng.below(step)).min(values.len() - 1));
        let weighted =
            drawn.map(|position| (values[position], outcomes.weights[frame.row(position)]));
        let apart = Vec::from_iter(specials.iter().flat_map(|&value| [value, float32_twin(value)]));
        quantile_cuts(
            weighted.filter(|(value, weight)| *weight > 0.0 && !apart.contains(value)).collect(),
        )
    });
    let ranges = (0..=cuts.len()).map(|index| {
        BinContents::Range(cuts.get(index.wrapping_sub(1)).copied(), cuts.get(index).copied())
    });
    Ok(FineBins {
        scale: Scale::Numeric,
        ordinary: ranges.collect(),
        by_hand: vec![false; cuts.len() + 1],
        special: specials.into_iter().map(BinContents::Special).collect(),
    })
}

/// A variable's labels, with the weight of each and its place in the user's options.
struct Levels<'a> {
    name: &'a str,
    labels: Vec<String>,
    sizes: Vec<f64>,
    /// Whether an option has already given each a bin.
    taken: Vec<bool>,
}

impl Levels<'_> {
    fn fault(&self, problem: Message) -> Error {
        TableError::column(self.name, problem).into()
    }

    /// Claims the `wanted` labels for one bin of an `option`.
    fn take(&mut self, wanted: &[String], option: &'static str) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for wanted in wanted {
            let level = Labels::find(&self.labels, wanted).map_err(|hint| {
                self.fault(message!("has no label `{wanted}` for ") + option + message!("; {hint}"))
            })?;
            if std::mem::replace(&mut self.taken[level], true) {
                return Err(self.fault(message!(
                    "has the label `{wanted}` twice in `--label-groups` and `--special`; list it once"
                )));
            }
            found.push(level);
        }
        Ok(found)
    }

    /// The levels in the user's `order`. One that no row has keeps its place, for later rows.
    fn ordered(&mut self, order: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for wanted in order {
            let level = Labels::find(&self.labels, wanted).unwrap_or_else(|_| {
                self.labels.push(wanted.trim().to_owned());
                self.sizes.push(0.0);
                self.taken.push(false);
                self.labels.len() - 1
            });
            if found.contains(&level) {
                return Err(self.fault(message!("has `{wanted}` twice in `--order`; list it once")));
            }
            found.push(level);
        }
        Ok(found)
    }

    fn holding(&self, chosen: &[usize]) -> BinContents {
        BinContents::Levels(chosen.iter().map(|&level| self.labels[level].clone()).collect())
    }

    /// Ordered levels as fine bins. A group stands where its first level does.
    fn in_order(&self, order: &[usize], groups: &[Vec<usize>]) -> Vec<(Vec<usize>, bool)> {
        let crowded = order.len() as f64 > MOST_LEVELS;
        let least = if crowded { oddsfit_kernels::sum(&self.sizes) / MOST_LEVELS } else { 0.0 };
        let (mut bins, mut held) = (Vec::<(Vec<usize>, bool)>::new(), 0.0);
        for &level in order {
            match (groups.iter().find(|group| group[0] == level), bins.last_mut()) {
                (Some(group), _) => bins.push((group.clone(), true)),
                _ if self.taken[level] => {}
                (_, Some((last, false))) if held < ALMOST * least => {
                    last.push(level);
                    held += self.sizes[level];
                }
                _ => {
                    bins.push((vec![level], false));
                    held = self.sizes[level];
                }
            }
        }
        let unranked = groups.iter().filter(|group| !order.contains(&group[0]));
        bins.into_iter().chain(unranked.map(|group| (group.clone(), true))).collect()
    }
}

/// `is_ranked` says whether the order of the `labels`' levels runs from lowest to highest.
fn of_labels(
    name: &str,
    (labels, is_ranked): (&Labels, bool),
    frame: &ModelFrame,
    rules: &Rules,
    outcomes: &WeightedEvents,
) -> Result<FineBins> {
    let count = labels.levels().len();
    let (sizes, taken) = (vec![0.0; count], vec![false; count]);
    let mut levels = Levels { name, labels: labels.levels().to_vec(), sizes, taken };
    if rules.cuts.is_some() {
        return Err(
            levels.fault("is labels, so it has no cut points; drop it from `--cuts`".into())
        );
    }
    labels.codes().iter().enumerate().for_each(|(position, &code)| {
        levels.sizes[code as usize] += outcomes.weights[frame.row(position)]
    });
    let order = match rules.order {
        Some(order) => Some(levels.ordered(order)?),
        None => is_ranked.then(|| Vec::from_iter(0..count)),
    };
    let special = levels.take(rules.special, "`--special`")?;
    let groups = rules.label_groups.iter().map(|group| levels.take(group, "`--label-groups`"));
    let groups = groups.collect::<Result<Vec<_>>>()?;
    // A level whose rows have no weight is no evidence, and so stays unseen.
    let mut free = labels.occurring();
    free.retain(|&level| !levels.taken[level] && levels.sizes[level] > 0.0);
    let bins = if let Some(order) = &order {
        if rules.order.is_some()
            && let Some(&unlisted) = free.iter().find(|level| !order.contains(level))
        {
            return Err(levels.fault(message!(
                "has the label `{}`, which `--order` does not list; list it, or name it in `--special`",
                levels.labels[unlisted]
            )));
        }
        levels.in_order(order, &groups)
    } else {
        let least =
            outcomes.totals[0] * (RARE_LEVEL_SHARE * rules.least_share).max(1.0 / MOST_LEVELS);
        let (common, rare): (Vec<usize>, Vec<usize>) =
            free.into_iter().partition(|&level| levels.sizes[level] >= ALMOST * least);
        let free = common.chunks(1).chain((!rare.is_empty()).then_some(&rare[..]));
        let groups = groups.into_iter().map(|group| (group, true));
        groups.chain(free.map(|levels| (levels.to_vec(), false))).collect()
    };
    Ok(FineBins {
        scale: if order.is_some() { Scale::Ordinal } else { Scale::Nominal },
        ordinary: bins.iter().map(|bin| levels.holding(&bin.0)).collect(),
        by_hand: bins.iter().map(|bin| bin.1).collect(),
        special: special.chunks(1).map(|level| levels.holding(level)).collect(),
    })
}

impl FineBins {
    /// The fine bins of the formula's term `expr`, which is called `name`.
    pub fn of(
        name: &str,
        expr: &Expr,
        table: &Table,
        rules: &Rules,
        outcomes: &WeightedEvents,
    ) -> Result<Self> {
        let (source, is_factor) = (expr.as_factor().unwrap_or(expr), expr.as_factor().is_some());
        let frame = ModelFrame::having(table, [source])?;
        frame.check_bare(expr)?;
        if let Value::Numbers(values) = frame.evaluate(source)?
            && (!is_factor || values.is_empty())
        {
            return of_numbers(name, &values, &frame, rules, outcomes);
        }
        let labels = frame.labels(source)?;
        // Codes such as a region's are sorted by their numbers, but that ranks nothing.
        let are_codes = match source {
            _ if is_factor && labels.levels().iter().all(|level| level.parse::<f64>().is_ok()) => {
                true
            }
            Expr::Name(column) => {
                let schema = table.schema_of(std::slice::from_ref(column));
                schema.get(column).is_some_and(|meaning| !meaning.value_labels.is_empty())
            }
            _ => false,
        };
        let is_ranked = labels.order() == LevelOrder::Ranked && !are_codes;
        of_labels(name, (&labels, is_ranked), &frame, rules, outcomes)
    }
}
