//! Where a binary model's probabilities turn into a decision.

use oddsfit_core::metrics::Confusion;
use oddsfit_data::Table;
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, refuse};
use crate::evaluation::{Judge, Judged};
use crate::model::{Fit, Model};
use crate::options::Family;
use crate::render::{number, percent};

/// How a threshold is chosen. Give one of a threshold, the two costs, a recall and a precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// The least probability that is labelled positive.
    pub threshold: Option<f64>,
    /// The cost of a false alarm. The default is 1.
    pub cost_false_alarm: Option<f64>,
    /// The cost of a miss. The default is 1.
    pub cost_miss: Option<f64>,
    /// The share of events to find, with the highest threshold that does.
    pub recall: Option<f64>,
    /// The share of events among the rows labelled positive, with the most recall that allows.
    pub precision: Option<f64>,
}

impl Rule {
    pub(crate) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub(crate) fn check(&self, family: Family) -> Result<()> {
        let kinds =
            [self.threshold, self.cost_false_alarm.or(self.cost_miss), self.recall, self.precision];
        refuse(
            self.is_given() && family != Family::Binary,
            "a threshold is for the binary family; the others label each row with what is likeliest",
        )?;
        refuse(
            kinds.iter().flatten().count() > 1,
            "give only one of `--threshold`, the costs, `--recall` and `--precision`",
        )?;
        let shares = [self.threshold, self.recall, self.precision];
        refuse(
            shares.iter().flatten().any(|share| !(*share > 0.0 && *share <= 1.0)),
            "`--threshold`, `--recall` and `--precision` are shares, above 0 and at most 1",
        )?;
        let costs = [self.cost_false_alarm, self.cost_miss];
        refuse(
            costs.iter().flatten().any(|cost| !(cost.is_normal() && *cost > 0.0)),
            "`--cost-false-alarm` and `--cost-miss` must be positive numbers",
        )
    }

    /// Whether it needs rows to look at.
    pub(crate) fn is_empirical(&self) -> bool {
        self.recall.or(self.precision).is_some()
    }

    /// The threshold and its reason, where the rule alone gives them.
    pub(crate) fn stated(&self) -> Option<(f64, String)> {
        let (false_alarm, miss) =
            (self.cost_false_alarm.unwrap_or(1.0), self.cost_miss.unwrap_or(1.0));
        let reason =
            format!("which costs least if a false alarm costs {false_alarm} and a miss {miss}");
        // From here up, a miss is expected to cost more than a false alarm.
        let by_cost = self
            .cost_false_alarm
            .or(self.cost_miss)
            .map(|_| ((1.0 + miss / false_alarm).recip(), reason));
        self.threshold.map(|given| (given, "as given".into())).or(by_cost)
    }

    /// The threshold that reaches the recall or the precision in `judged`, which are `rows`, and its reason.
    pub(crate) fn reached(
        &self,
        judged: &Judged,
        rows: &str,
        runtime: &Runtime,
    ) -> Result<(f64, String)> {
        let (ranking, slack) = (judged.ranking(0, runtime)?, 1.0 - 1e-12);
        let merit = |counts: &Confusion| match (self.recall, self.precision) {
            (Some(recall), _) => (counts.recall >= recall * slack).then_some(0.0),
            (_, precision) => (counts.precision >= precision.map(|precision| precision * slack))
                .then_some(counts.recall),
        };
        let Some(found) = ranking.best_threshold(merit) else {
            let best = ranking
                .best_threshold(|counts| counts.precision)
                .and_then(|best| best.precision)
                .unwrap_or(0.0);
            return Err(Error::Data(format!(
                "no threshold reaches that precision on {rows}; the most that `--precision` can be is {}",
                number(best, 3)
            )));
        };
        let (recall, precision) = (percent(found.recall), percent(found.precision.unwrap_or(0.0)));
        Ok((
            found.threshold,
            format!("which has a recall of {recall} and a precision of {precision} on {rows}"),
        ))
    }
}

impl Fit {
    /// The least probability that a binary model labels positive.
    pub fn threshold(&self) -> f64 {
        self.summary.threshold.unwrap_or(0.5)
    }

    pub(crate) fn set_threshold(&mut self, (threshold, reason): (f64, String)) {
        (self.summary.threshold, self.summary.threshold_reason) = (Some(threshold), Some(reason));
    }

    /// The same model with a new threshold. A recall or a precision is reached on the rows of `table`.
    pub fn with_threshold(
        &self,
        rule: Rule,
        table: Option<&Table>,
        runtime: &Runtime,
    ) -> Result<Self> {
        rule.check(self.summary.family)?;
        let chosen = match (rule.stated(), table) {
            (Some(stated), _) => stated,
            (None, Some(table)) if rule.is_empirical() => {
                let judged = Judged::new(&self.target().weighted_as(&Judge::default(), table), table, &self.predict_with(table, false, runtime)?)?;
                rule.reached(&judged, &format!("the {} rows that chose it", judged.predictions.rows()), runtime)?
            }
            _ => return Err(Error::Usage("give `--threshold`, or `--cost-false-alarm` and `--cost-miss`, or a table and `--recall` or `--precision`".into())),
        };
        let mut fit = self.clone();
        fit.set_threshold(chosen);
        Ok(fit)
    }
}
