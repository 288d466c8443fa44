//! From a term of the formula to its bins, their weights of evidence and its information value.

use oddsfit_data::{Error as TableError, Expr, ModelFrame, Table, Unseen};

use super::coarse_classing::{CHANCE, Search};
use super::fine_classing::{FineBins, Scale};
use super::merging::Counts;
use super::outcome::{FEW_ROWS, WeightedEvents};
use super::placement::Placement;
use super::rules::Rules;
use super::screening::{combined, homogeneity};
use super::variable::{Bin, BinContents, Characteristic, NO_BIN};
use crate::error::Result;

/// An information value up to this is zero but for rounding.
const NO_INFORMATION: f64 = 1e-9;

/// The flaw of a bare date.
const DATE: &str = "is a date, so later rows would fit none of its bins (use a part of it, such as month(), or the days between two dates)";

/// A variable with its bins and their weights of evidence.
pub(super) struct Binned {
    pub variable: Characteristic,
    /// Each row's bin.
    pub rows: Vec<u32>,
    /// Why it is of no use even by itself, if it is not, worded to follow its name.
    pub flaw: Option<&'static str>,
    /// The degrees of freedom that grouping many labels spent, beyond those of an ordinary variable.
    pub search_df: f64,
    pub is_forced: bool,
}

impl Bin {
    fn counts(&self) -> Counts {
        Counts { n: self.n, events: self.events }
    }

    /// One bin for all of `run`. Labels are sorted unless their `scale` orders them.
    fn merged(run: &[&Self], scale: Scale) -> Self {
        let holds = match (&run[0].holds, &run[run.len() - 1].holds) {
            (BinContents::Range(low, _), BinContents::Range(_, high)) => {
                BinContents::Range(*low, *high)
            }
            _ => {
                let mut levels = Vec::from_iter(run.iter().flat_map(|bin| match &bin.holds {
                    BinContents::Levels(levels) => levels.clone(),
                    _ => Vec::new(),
                }));
                if scale == Scale::Nominal {
                    levels.sort();
                }
                BinContents::Levels(levels)
            }
        };
        let Counts { n, events } =
            Counts::total(&Vec::from_iter(run.iter().map(|bin| bin.counts())));
        Self { n, events, ..Self::empty(holds) }
    }
}

/// The weight of evidence of a bin with some rows, and its part of the information value.
fn evidence(bin: Counts, [all, events]: [f64; 2]) -> [f64; 2] {
    let totals = [all - events, events];
    // A bin with one outcome gets half a row of the rarer one, and of the other in proportion.
    let pure = bin.events == 0.0 || bin.events >= bin.n;
    let added = if pure { 0.5 / totals[0].min(totals[1]) } else { 0.0 };
    let [others, own] =
        [(bin.n - bin.events).max(0.0) / totals[0] + added, bin.events / totals[1] + added];
    let woe = (others / own).ln();
    [woe, (others - own) * woe]
}

impl Binned {
    /// Bins the formula's term `expr`, which is called `name`.
    pub fn learn(
        name: &str,
        expr: &Expr,
        table: &Table,
        rules: &Rules,
        outcomes: &WeightedEvents,
    ) -> Result<Self> {
        let FineBins { scale, ordinary, by_hand, special } =
            FineBins::of(name, expr, table, rules, outcomes)?;
        let (count, contents) =
            (ordinary.len(), [ordinary, special, vec![BinContents::Missing]].concat());
        let mut variable = Characteristic {
            name: name.into(),
            source: expr.as_factor().unwrap_or(expr).clone(),
            information_value: 0.0,
            coefficient: 0.0,
            std_error: None,
            p_value: None,
            screening_p_value: None,
            bins: contents.into_iter().map(Bin::empty).collect(),
        };
        let mut rows = if variable.bins.len() == 1 {
            // Every row that has a label has no weight, so all that count are missing.
            variable.bins.insert(0, Bin::empty(BinContents::Range(None, None)));
            vec![variable.missing(); table.rows()]
        } else {
            variable.assign(table, Unseen::Blank)?.0
        };
        variable.count(&rows, outcomes);
        if rules.cuts.is_some()
            && !outcomes.is_resample
            && let Some(empty) = variable.bins[..count].iter().find(|bin| bin.n == 0.0)
        {
            let problem =
                message!("has no rows with {}; take that cut out of `--cuts`", empty.holds);
            return Err(TableError::column(name, problem).into());
        }
        let fine = Vec::from_iter(variable.bins[..count].iter().map(Bin::counts));
        let classing = Search { scale, rules, outcomes }.classing(name, &fine, &by_hand)?;
        let (ordinary, mut new_bins) =
            (classing.members.len(), variable.coarsen(&classing.members, scale));

        for bin in variable.bins.iter_mut().filter(|bin| bin.n > 0.0) {
            bin.woe = evidence(bin.counts(), outcomes.totals)[0];
        }
        let mut scored = Vec::from_iter(variable.bins.iter().map(Bin::counts));
        let placement = variable.place(rules, ordinary, outcomes.is_resample)?;
        let missing = scored.pop_if(|_| placement != Placement::Separate).unwrap_or_default();
        let apart = scored[ordinary..].iter().copied().filter(|bin| bin.n >= FEW_ROWS);
        let apart = Vec::from_iter(apart.chain((count > 0).then(|| Counts::total(&fine))));
        if let Placement::With(bin) = placement {
            scored[bin] = scored[bin] + missing;
        }
        let filled = scored.iter().filter(|bin| bin.n > 0.0);
        variable.information_value = filled.map(|&bin| evidence(bin, outcomes.totals)[1]).sum();
        // The bin of missing values was last, and may since have been dropped.
        *new_bins.last_mut().expect("there is a bin") = variable.missing();
        let unseen = variable.unseen_bin(Unseen::Blank);
        rows.iter_mut().for_each(|bin| *bin = *new_bins.get(*bin as usize).unwrap_or(&unseen));

        // Under the null, the differences among the ordinary bins are independent of those between
        // their total and the bins that stand apart.
        let tests = [
            (count > 1).then_some(classing.p_value),
            (apart.len() > 1).then(|| homogeneity(&apart, outcomes.efficiency)),
        ];
        let p_value = combined(&Vec::from_iter(tests.into_iter().flatten()));
        variable.screening_p_value = Some(p_value);
        let is_noise = p_value > rules.screening_level && !rules.is_binned_by_hand();
        let flaw = if count <= 1 && apart.len() > 1 { CHANCE } else { classing.flaw };
        let is_date =
            ModelFrame::of_rows(table, Vec::new()).is_date(expr) && !rules.is_binned_by_hand();
        Ok(Self {
            flaw: if is_date {
                Some(DATE)
            } else {
                (is_noise || !variable.is_informative()).then_some(flaw)
            },
            variable,
            rows,
            search_df: classing.search_df,
            is_forced: rules.is_forced,
        })
    }
}

impl Characteristic {
    pub(super) fn is_informative(&self) -> bool {
        self.information_value > NO_INFORMATION
    }

    /// Sets the sizes of its bins from each of the `rows`' bin.
    pub(super) fn count(&mut self, rows: &[u32], outcomes: &WeightedEvents) {
        self.bins.iter_mut().for_each(|bin| (bin.n, bin.events) = (0.0, 0.0));
        for ((&bin, weight), event) in rows.iter().zip(&outcomes.weights).zip(&outcomes.events) {
            if let Some(bin) = self.bins.get_mut(bin as usize) {
                (bin.n, bin.events) = (bin.n + weight, bin.events + event);
            }
        }
    }

    /// Merges its first bins into coarse ones with these `members`, and returns each old bin's new
    /// index.
    fn coarsen(&mut self, members: &[Vec<usize>], scale: Scale) -> Vec<u32> {
        let count = members.iter().map(Vec::len).sum();
        let (mut new_bins, mut coarse) = (vec![NO_BIN; count], Vec::new());
        for own in members {
            own.iter().for_each(|&index| new_bins[index] = coarse.len() as u32);
            coarse.push(Bin::merged(
                &Vec::from_iter(own.iter().map(|&index| &self.bins[index])),
                scale,
            ));
        }
        new_bins.extend((coarse.len() as u32..).take(self.bins.len() - count));
        self.bins.splice(..count, coarse);
        new_bins
    }
}
