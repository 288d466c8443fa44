//! Coarse classing: which fine bins merge, and whether the result is more than noise.

use oddsfit_core::distributions::chi_square_p_value;
use oddsfit_data::Error as TableError;

use super::fine_classing::Scale;
use super::merging::{Counts, Limits, Merging};
use super::options::Direction;
use super::outcome::{ALMOST, FEW_ROWS, WeightedEvents};
use super::rules::Rules;
use super::screening::{any_shape, homogeneity, trend};
use crate::error::Result;

/// The log-likelihood that one more bin must gain. A split of pure noise at a fixed point gains
/// this on average.
const BIN_PENALTY: f64 = 0.5;
/// The gain needed for a bin below the least size: half of χ²₁ at the 0.1% level.
const RARE_BIN_PENALTY: f64 = 5.4;
/// Ordered categories lose their one direction if the data reject it at this level. It is strict,
/// since an order usually implies one.
const SHAPE_LEVEL: f64 = 0.001;
/// Grouping more unordered labels than this fits noise enough to need a correction. It is about as
/// many bins as a number gets, which need none.
const MANY_LABELS: usize = 10;

/// The flaw of bins that the screen cannot tell from noise.
pub(super) const CHANCE: &str = "parts the outcomes no better than noise would";

/// The flaw of bins that are held to a direction which the data do not take.
const AGAINST: &str = "has event rates that do not follow the direction given";

/// How fine bins make up coarse ones.
pub(super) struct Classing {
    /// The fine bins in each coarse one.
    pub members: Vec<Vec<usize>>,
    /// How often noise would give bins that differ as much.
    pub p_value: f64,
    /// What is to blame if that is too often, worded to follow the variable's name.
    pub flaw: &'static str,
    /// The degrees of freedom that the search spent, beyond those of an ordinary variable.
    pub search_df: f64,
}

/// The coarse classing of one variable.
pub(super) struct Search<'a> {
    pub scale: Scale,
    pub rules: &'a Rules<'a>,
    pub outcomes: &'a WeightedEvents,
}

fn signs(direction: Direction) -> &'static [f64] {
    match direction {
        Direction::Rising => &[1.0],
        Direction::Falling => &[-1.0],
        Direction::Monotone => &[1.0, -1.0],
        Direction::Free => &[0.0],
    }
}

fn best(fine: &[Counts], limits: Limits, direction: Direction) -> Merging {
    let each = signs(direction).iter().map(|&sign| Merging::best(fine, limits, sign));
    each.max_by(|a, b| a.objective.total_cmp(&b.objective)).expect("there is a sign")
}

impl Search<'_> {
    /// Classes the `fine` bins of the variable `name`. Those made `by_hand` stay as they are.
    pub fn classing(&self, name: &str, fine: &[Counts], by_hand: &[bool]) -> Result<Classing> {
        let (all, most) = (Vec::from_iter(0..fine.len()), self.rules.max_bins);
        let named =
            self.rules.direction.filter(|own| own.is_named && *own.value != Direction::Free);
        if named.is_some() && (self.scale == Scale::Nominal || by_hand.contains(&true)) {
            let problem = match by_hand.contains(&true) {
                true => {
                    "has `--label-groups`, which `--direction` could not change; give only one of them"
                }
                false => {
                    "has labels in no order, so it has no `--direction`; list them with `--order`"
                }
            };
            return Err(TableError::column(name, problem).into());
        }
        let given = |members: Vec<Vec<usize>>, search_df: f64| Classing {
            members,
            p_value: homogeneity(fine, self.outcomes.efficiency),
            flaw: CHANCE,
            search_df,
        };
        Ok(match (self.rules.cuts, named) {
            _ if fine.len() < 2 => Classing {
                flaw: "has only one value, or only rare ones",
                ..given(all.chunks(1).map(Vec::from).collect(), 0.0)
            },
            (Some(_), None) => given(all.chunks(1).map(Vec::from).collect(), 0.0),
            (Some(_), Some(direction)) => {
                let limits = Limits { least: 0.0, penalty: 0.0, most: usize::MAX };
                let runs = best(fine, limits, *direction.value).runs;
                Classing {
                    flaw: AGAINST,
                    ..given(runs.into_iter().map(Vec::from_iter).collect(), 0.0)
                }
            }
            _ if by_hand.contains(&true) => {
                let stretches = Vec::from_iter(all.chunk_by(|&a, &b| !by_hand[a] && !by_hand[b]));
                let groups = by_hand.iter().filter(|&&is_group| is_group).count();
                let share = most.saturating_sub(groups) / (stretches.len() - groups).max(1);
                let (mut members, mut search_df) = (Vec::new(), 0.0);
                for stretch in stretches {
                    let own = self.searched(fine, stretch, share.max(1), Direction::Free);
                    members.extend(own.members);
                    search_df += own.search_df;
                }
                given(members, search_df)
            }
            _ => self.searched(fine, &all, most, self.direction(fine)),
        })
    }

    fn limits(&self, most: usize) -> Limits {
        let least = ALMOST * self.rules.least_share * self.outcomes.totals[0];
        Limits { least, penalty: BIN_PENALTY / self.outcomes.efficiency, most }
    }

    /// The direction that the options give, or else the default for its scale.
    fn direction(&self, fine: &[Counts]) -> Direction {
        match (self.scale, self.rules.direction, self.rules.monotone) {
            (Scale::Nominal, ..) | (_, None, Some(false)) => Direction::Free,
            (_, Some(own), _) => *own.value,
            (Scale::Ordinal, None, None) if self.turns(fine) => Direction::Free,
            _ => Direction::Monotone,
        }
    }

    /// Whether the likelihood ratio clearly rejects event rates that go one way.
    fn turns(&self, fine: &[Counts]) -> bool {
        let limits = Limits { penalty: 0.0, ..self.limits(usize::MAX) };
        let [free, monotone] =
            [Direction::Free, Direction::Monotone].map(|way| best(fine, limits, way));
        let statistic = 2.0 * self.outcomes.efficiency * (free.objective - monotone.objective);
        chi_square_p_value(statistic, fine.len().saturating_sub(2)) < SHAPE_LEVEL
    }

    /// The best merging of the `chosen` of `all` fine bins into at `most` so many.
    fn searched(
        &self,
        all: &[Counts],
        chosen: &[usize],
        most: usize,
        direction: Direction,
    ) -> Classing {
        let (mut order, efficiency) = (chosen.to_vec(), self.outcomes.efficiency);
        if self.scale == Scale::Nominal {
            order.sort_by(|&a, &b| all[a].rate().total_cmp(&all[b].rate()));
        }
        let (fine, mut limits) =
            (Vec::from_iter(order.iter().map(|&index| all[index])), self.limits(most));
        let mut merging = best(&fine, limits, direction);
        let rare = Limits {
            least: limits.least.min(ALMOST * FEW_ROWS),
            penalty: RARE_BIN_PENALTY / efficiency,
            most,
        };
        let mut has_small_bins = false;
        if merging.runs.len() == 1 {
            // A flag that few rows have may still be the strongest evidence of all.
            has_small_bins = best(&fine, Limits { least: 0.0, ..rare }, direction).runs.len() > 1;
            if has_small_bins && self.rules.allows_rare_bins {
                (merging, limits) = (best(&fine, rare, direction), rare);
            }
        }
        let candidates = fine
            .len()
            .min((ALMOST * ALMOST * Counts::total(&fine).n / limits.least).ceil() as usize);
        let trend_of = |merging: &Merging, direction: Direction| {
            signs(direction).len() as f64 * trend(&merging.counts(&fine), candidates, efficiency)
        };
        let p_value = match (self.scale, direction) {
            _ if merging.runs.len() == 1 => 1.0,
            (Scale::Nominal, _) => homogeneity(&fine, efficiency),
            // Two tests share the level, by Bonferroni's rule.
            (_, Direction::Free) => {
                let monotone = best(&fine, limits, Direction::Monotone);
                2.0 * trend_of(&monotone, Direction::Monotone).min(any_shape(&fine, efficiency))
            }
            _ => trend_of(&merging, direction),
        };
        let level = self.rules.screening_level;
        let has_other_shape = level < 1.0 && any_shape(&fine, efficiency) <= level;
        let flaw = match direction {
            _ if has_small_bins && merging.runs.len() == 1 => {
                "differs only in bins below the least bin size"
            }
            Direction::Rising | Direction::Falling
                if has_other_shape || merging.runs.len() == 1 =>
            {
                AGAINST
            }
            Direction::Monotone if has_other_shape => {
                "has event rates that neither rise nor fall throughout"
            }
            _ if merging.runs.len() == 1 => "has no bins whose shares of events differ",
            _ => CHANCE,
        };
        let has_many_labels = self.scale == Scale::Nominal && fine.len() > MANY_LABELS;
        // Sorting many labels by their rates finds large differences in any data, so unless they
        // are real, no weight of evidence or information value may show them.
        let (members, search_df) = if has_many_labels && p_value > level {
            (vec![order], 0)
        } else {
            let spent =
                if has_many_labels { fine.len() - merging.runs.len().max(MANY_LABELS) } else { 0 };
            (merging.runs.into_iter().map(|run| order[run].to_vec()).collect(), spent)
        };
        Classing { members, p_value: p_value.min(1.0), flaw, search_df: search_df as f64 }
    }
}
