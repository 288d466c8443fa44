//! A binned variable, and the one rule by which a value finds its bin.

use oddsfit_data::{Expr, ModelFrame, Needs, NewLevels, Table, Unseen, float32_twin};
use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The bin of a value that has none.
pub(super) const NO_BIN: u32 = u32::MAX;
/// The bin of an unseen level that is treated as average. It gets zero points.
const NEUTRAL: u32 = u32::MAX - 1;

/// The values that a bin holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BinContents {
    /// Numbers from the first, and below the second. Ranges come first, in rising order.
    Range(Option<f64>, Option<f64>),
    /// One number, which no range then holds.
    Special(f64),
    /// Labels.
    Levels(Vec<String>),
    /// No value.
    Missing,
    /// Any label that no other bin holds.
    Unseen,
}

impl std::fmt::Display for BinContents {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Range(None, None) => write!(out, "any value"),
            Self::Range(None, Some(high)) => write!(out, "x < {high}"),
            Self::Range(Some(low), None) => write!(out, "x ≥ {low}"),
            Self::Range(Some(low), Some(high)) => write!(out, "{low} ≤ x < {high}"),
            Self::Special(value) => write!(out, "x = {value} (special)"),
            Self::Levels(levels) => write!(out, "{}", levels.join(", ")),
            Self::Missing => write!(out, "(missing)"),
            Self::Unseen => write!(out, "(unseen)"),
        }
    }
}

/// One line of a scorecard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bin {
    /// Its values.
    pub holds: BinContents,
    /// Its fitted rows.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// Those with the positive label.
    #[serde(serialize_with = "crate::output::json::count")]
    pub events: f64,
    /// Its weight of evidence: the log of its share of the other rows over its share of the events.
    pub woe: f64,
    /// What it adds to the score. A bin without rows has no evidence, and so gives no score.
    pub points: Option<i64>,
    /// The bin whose weight of evidence it takes in place of its own, or `average` for one of zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scored_as: Option<String>,
}

/// One variable of a scorecard.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Characteristic {
    /// Its name.
    pub name: String,
    pub(super) source: Expr,
    /// Its information value.
    pub information_value: f64,
    /// What its weights of evidence are multiplied by, which is not negative.
    pub coefficient: f64,
    /// The standard error of that, as if the bins had been fixed beforehand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub std_error: Option<f64>,
    /// The p-value of Wald's test of the coefficient.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
    /// How often noise would part the outcomes as well by itself, given the search for its bins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screening_p_value: Option<f64>,
    /// Its bins.
    pub bins: Vec<Bin>,
}

/// The bin of `value`, given a variable's [`Characteristic::bounds`] and [`Characteristic::specials`].
pub(super) fn bin_of_number(value: f64, bounds: &[f64], specials: &[(f64, u32)]) -> u32 {
    let special = specials.iter().find(|special| special.0 == value);
    special.map_or_else(|| bounds.partition_point(|&cut| cut <= value) as u32, |special| special.1)
}

impl Bin {
    pub(super) fn empty(holds: BinContents) -> Self {
        Self { holds, n: 0.0, events: 0.0, woe: 0.0, points: None, scored_as: None }
    }

    /// Whether it has a weight of evidence, from its own rows or from another bin.
    pub(super) fn has_evidence(&self) -> bool {
        self.n > 0.0 || self.scored_as.is_some()
    }

    pub(super) fn is_ordinary(&self) -> bool {
        matches!(self.holds, BinContents::Range(..) | BinContents::Levels(_))
    }
}

impl Characteristic {
    pub(super) fn is_sound(&self) -> bool {
        let (cuts, ranges) = (
            self.cuts(),
            self.bins.iter().take_while(|bin| matches!(bin.holds, BinContents::Range(..))).count(),
        );
        cuts.is_sorted_by(|low, high| low < high)
            && if self.levels().0.is_empty() { ranges == cuts.len() + 1 } else { ranges == 0 }
    }

    pub(super) fn add_needs(&self, needs: &mut Needs) {
        match self.levels().0 {
            levels if levels.is_empty() => needs.add_expr(&self.source),
            levels => needs.add_levels(&self.source, &levels),
        }
    }

    /// The least value of each range but the first.
    pub fn cuts(&self) -> Vec<f64> {
        self.bins
            .iter()
            .filter_map(|bin| if let BinContents::Range(low, _) = bin.holds { low } else { None })
            .collect()
    }

    /// [`Self::cuts`], lowered where a float32 copy of a value on the cut would fall below it.
    pub(super) fn bounds(&self) -> Vec<f64> {
        self.cuts().into_iter().map(|cut| cut.min(float32_twin(cut))).collect()
    }

    /// The special values, each also as a float32 holds it, and their bins.
    pub(super) fn specials(&self) -> Vec<(f64, u32)> {
        let copies = |(bin, index): (&Bin, u32)| match bin.holds {
            BinContents::Special(value) => Some([(value, index), (float32_twin(value), index)]),
            _ => None,
        };
        let mut specials = Vec::from_iter(self.bins.iter().zip(0..).filter_map(copies).flatten());
        specials.dedup();
        specials
    }

    /// Its labels, and the bin of each.
    pub(super) fn levels(&self) -> (Vec<String>, Vec<u32>) {
        let listed = self.bins.iter().zip(0..).filter_map(|(bin, index)| {
            if let BinContents::Levels(levels) = &bin.holds { Some((levels, index)) } else { None }
        });
        listed
            .flat_map(|(levels, index)| levels.iter().map(move |level| (level.clone(), index)))
            .unzip()
    }

    fn holding(&self, contents: &BinContents) -> u32 {
        self.bins.iter().position(|bin| bin.holds == *contents).map_or(NO_BIN, |bin| bin as u32)
    }

    pub(super) fn missing(&self) -> u32 {
        self.holding(&BinContents::Missing)
    }

    /// The bin of a label that it never saw. By default that is its own bin for them, if it has one.
    pub(super) fn unseen_bin(&self, unseen: Unseen) -> u32 {
        match unseen {
            Unseen::Average => NEUTRAL,
            Unseen::Error => NO_BIN,
            _ => self.holding(&BinContents::Unseen),
        }
    }

    /// The weight of evidence of each of the `rows`' bins, which is 0 where there is none.
    pub(super) fn evidence(&self, rows: &[u32]) -> Vec<f64> {
        rows.iter().map(|&bin| self.bins.get(bin as usize).map_or(0.0, |bin| bin.woe)).collect()
    }

    pub(super) fn points(&self, bin: u32) -> f64 {
        let points = self.bins.get(bin as usize).and_then(|bin| bin.points);
        points.or((bin == NEUTRAL).then_some(0)).map_or(f64::NAN, |points| points as f64)
    }

    /// Whether any of its bins moves the score.
    pub(super) fn has_points(&self) -> bool {
        self.bins.iter().any(|bin| bin.points.is_some_and(|points| points != 0))
    }

    /// The name of the result that holds each row's points.
    pub(super) fn points_column(&self) -> String {
        format!("points_{}", self.name)
    }

    /// The most that an ordinary value can earn.
    pub(super) fn best_points(&self) -> f64 {
        let ordinary = self.bins.iter().filter(|bin| bin.is_ordinary());
        ordinary.filter_map(|bin| bin.points).max().unwrap_or(0) as f64
    }

    /// Each row's bin, and any labels that it never saw.
    pub(super) fn assign(
        &self,
        table: &Table,
        unseen: Unseen,
    ) -> Result<(Vec<u32>, Option<NewLevels>)> {
        let (frame, (levels, owners)) = (ModelFrame::having(table, [&self.source])?, self.levels());
        let mut bins = vec![self.missing(); table.rows()];
        if levels.is_empty() {
            let (cuts, specials) = (self.bounds(), self.specials());
            for (position, &value) in frame.numbers(&self.source)?.iter().enumerate() {
                bins[frame.row(position)] = bin_of_number(value, &cuts, &specials);
            }
            return Ok((bins, None));
        }
        let (codes, new) =
            frame.any_labels(&self.source)?.matched(&levels, &self.name, &frame, unseen)?;
        let otherwise = self.unseen_bin(unseen);
        for (position, &code) in codes.iter().enumerate() {
            bins[frame.row(position)] = *owners.get(code as usize).unwrap_or(&otherwise);
        }
        Ok((bins, new))
    }
}
