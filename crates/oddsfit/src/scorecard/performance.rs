//! What a scorecard's scores do for a lender: Gini's coefficient, rating bands and cut-offs.

use std::collections::BTreeMap;

use oddsfit_core::distributions::logistic;
use oddsfit_core::metrics::{Cases, Ranking};
use oddsfit_data::{Notices, Table};
use oddsfit_kernels::Runtime;
use serde::{Deserialize, Serialize};

use super::Scorecard;
use super::merging::Counts;
use super::options::{CardSpec, DEFAULT_BASE_SCORE, DEFAULT_PDO};
use super::outcome::ALMOST;
use crate::error::{Error, Result};
use crate::evaluate::observed::LabelledPredictions;
use crate::evaluate::{Judge, weighted_as};
use crate::predict::Model;
use crate::results::evaluation::Rows;

/// Bands are named by the letters A to Z.
pub(super) const MOST_BANDS: usize = 26;
/// The most bands that are drawn unasked, which is about as many as a rating scale has.
const MOST_DEFAULT_BANDS: f64 = 10.0;
/// The least share of the rows in the best and in the worst of those.
const LEAST_END_SHARE: f64 = 0.025;
/// The cut-off table goes in steps of 5% of the rows.
const CUTOFF_STEPS: u32 = 20;

/// A range of scores, and how its rows fared.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Band {
    /// Its letter. A has the highest scores.
    pub name: String,
    /// The score at which it begins, unless it is the lowest band.
    pub from: Option<f64>,
    /// The score at which the next better band begins, if there is one.
    pub below: Option<f64>,
    /// Its rows, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// Those with the positive label.
    #[serde(serialize_with = "crate::output::json::count")]
    pub events: f64,
    /// Its share of the population.
    pub share: f64,
    /// Its share of events in the population, if it has rows.
    pub bad_rate: Option<f64>,
    /// Its mean probability.
    pub predicted: Option<f64>,
}

/// What follows from approving the rows with at least some score.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cutoff {
    /// The least score that is approved.
    pub score: i64,
    /// The share of the population that is approved.
    pub approval_rate: f64,
    /// The share of events among the approved.
    pub bad_rate: f64,
    /// The share of all events that are declined.
    pub bads_declined: f64,
}

/// How well a scorecard ranks some rows. Shares and rates follow sampling weights and a prevalence.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Performance {
    /// Where the rows come from.
    pub rows: Rows,
    /// Their number, or the sum of their frequency weights.
    #[serde(serialize_with = "crate::output::json::count")]
    pub n: f64,
    /// Gini's coefficient, which is twice the AUC less 1.
    pub gini: f64,
    /// The area under the ROC curve.
    pub auc: f64,
    /// The greatest distance between the two outcomes' distributions of scores.
    pub ks: f64,
    /// The rating bands, the best first.
    pub bands: Vec<Band>,
    /// The highest cut-offs that approve at least 5% of the population, 10%, and so on.
    pub cutoffs: Vec<Cutoff>,
    /// Warnings about rows that have no score.
    #[serde(flatten)]
    pub warnings: Notices,
}

/// The name of the band with this `rank`, from 0 for the best.
pub(super) fn band_name(rank: usize) -> String {
    char::from(b'A' + rank as u8).into()
}

/// The rows with one score.
#[derive(Clone, Copy, Default)]
struct Tie {
    seen: Counts,
    population: Counts,
}

/// Some rows by their whole scores, the highest first.
pub(super) struct Distribution(Vec<(i64, Tie)>);

impl Distribution {
    /// The rows of predictions that a card with this `spec` made.
    pub fn of(spec: &CardSpec, labelled: LabelledPredictions) -> Self {
        let ((even, unit), given) = (spec.scale(), labelled.weights.clone());
        let labelled = labelled.for_population();
        let (mut ties, cases) = (BTreeMap::<i64, Tie>::new(), labelled.cases(0));
        for (row, log_odds) in labelled.predictions.log_odds[0].iter().enumerate() {
            let counts = |n: f64| Counts { n, events: n * cases.shares[row] };
            if cases.weight(row) > 0.0 {
                let seen =
                    given.as_ref().filter(|_| !cases.sampled).map_or(1.0, |given| given[row]);
                let tie = ties.entry((even - unit * log_odds).round() as i64).or_default();
                (tie.seen, tie.population) =
                    (tie.seen + counts(seen), tie.population + counts(cases.weight(row)));
            }
        }
        Self(ties.into_iter().rev().collect())
    }

    fn total(&self) -> Counts {
        self.0.iter().fold(Counts::default(), |total, (_, tie)| total + tie.population)
    }

    /// The mean of −ln p(observed).
    pub fn log_loss(&self, spec: &CardSpec) -> f64 {
        let (even, unit) = spec.scale();
        let loss = |&(score, Tie { population, .. }): &(i64, Tie)| {
            let eta = (even - score as f64) / unit;
            population.n * (eta.max(0.0) + (-eta.abs()).exp().ln_1p()) - population.events * eta
        };
        self.0.iter().map(loss).sum::<f64>() / self.total().n
    }

    /// The highest cut-off that approves at least a `share` of the population.
    fn approving(&self, share: f64) -> Cutoff {
        let (total, mut approved, mut least) = (self.total(), Counts::default(), 0);
        for &(score, tie) in &self.0 {
            (approved, least) = (approved + tie.population, score);
            if share < 1.0 && approved.n >= ALMOST * share * total.n {
                break;
            }
        }
        Cutoff {
            score: least,
            approval_rate: approved.n / total.n,
            bad_rate: approved.rate(),
            bads_declined: 1.0 - approved.events / total.events,
        }
    }

    /// Limits of bands at the base score and at each doubling of the odds from it, or at every few
    /// doublings if that would make too many.
    fn default_limits(&self, spec: &CardSpec) -> Vec<f64> {
        let [high, low] = [LEAST_END_SHARE, 1.0 - LEAST_END_SHARE]
            .map(|share| self.approving(share).score as f64);
        let (base, pdo) =
            (spec.base_score.unwrap_or(DEFAULT_BASE_SCORE), spec.pdo.unwrap_or(DEFAULT_PDO));
        let step = pdo * ((high - low) / pdo / (MOST_DEFAULT_BANDS - 1.0)).ceil().max(1.0);
        let [first, last] = [low, high].map(|score| ((score - base) / step).floor() as i64);
        (first + 1..=last).map(|index| (base + step * index as f64).ceil()).collect()
    }

    /// The bands that begin at these rising `limits`, and the one below them.
    fn bands(&self, limits: &[f64], spec: &CardSpec) -> Vec<Band> {
        let ((even, unit), total) = (spec.scale(), self.total());
        let mut sums = vec![(Tie::default(), 0.0); limits.len() + 1];
        for &(score, Tie { seen, population }) in &self.0 {
            let (sum, expected) = &mut sums[limits.partition_point(|&limit| limit <= score as f64)];
            (sum.seen, sum.population) = (sum.seen + seen, sum.population + population);
            *expected += population.n * logistic((even - score as f64) / unit);
        }
        let band = |(index, (Tie { seen, population }, expected)): (usize, (Tie, f64))| Band {
            name: band_name(limits.len() - index),
            from: limits.get(index.wrapping_sub(1)).copied(),
            below: limits.get(index).copied(),
            n: seen.n,
            events: seen.events,
            share: population.n / total.n,
            bad_rate: (population.n > 0.0).then(|| population.rate()),
            predicted: (population.n > 0.0).then(|| expected / population.n),
        };
        sums.into_iter().enumerate().rev().map(band).collect()
    }
}

impl Performance {
    /// The scores at which its bands begin, in rising order.
    pub(super) fn limits(&self) -> Vec<f64> {
        self.bands.iter().rev().filter_map(|band| band.from).collect()
    }
}

impl Scorecard {
    /// Gini's coefficient, the rating bands and the cut-offs of the rows of `table`, which has the
    /// outcome. It reads the columns of [`Model::report_needs`]. The bands are the card's own.
    pub fn performance(&self, table: &Table, runtime: &Runtime) -> Result<Performance> {
        let table = &*table.conformed(&self.schema, runtime)?;
        let (bins, blanks) = self.bins(table, runtime)?;
        let predictions = self.of_scores(&self.total(&bins));
        let target = weighted_as(self.target(), &Judge::default(), table);
        let distribution =
            Distribution::of(&self.spec, LabelledPredictions::new(&target, table, &predictions)?);
        let mut found = self.measured(&distribution, Rows::Given, runtime)?;
        if self.has_totals(found.n, distribution.log_loss(&self.spec)) {
            found.rows = Rows::Training;
        }
        Ok(Performance { warnings: blanks.notices(predictions.blank_rows()), ..found })
    }

    pub(super) fn measured(
        &self,
        distribution: &Distribution,
        rows: Rows,
        runtime: &Runtime,
    ) -> Result<Performance> {
        let ties = || distribution.0.iter().map(|(_, tie)| tie);
        let risks = Vec::from_iter(distribution.0.iter().map(|&(score, _)| -(score as f64)));
        let (shares, weights): (Vec<f64>, Vec<f64>) =
            ties().map(|tie| (tie.population.rate(), tie.population.n)).unzip();
        let ranking = Ranking::new(
            &risks,
            Cases { shares: &shares, weights: Some(&weights), sampled: false },
            runtime,
        )?;
        if ranking.totals().contains(&0.0) {
            return Err(Error::Data(message!(
                "`{}` has only one value in the rows that count, so nothing can be ranked; use rows with both outcomes",
                self.outcome
            )));
        }
        let discrimination = ranking.discrimination();
        let limits =
            self.spec.bands.clone().or_else(|| self.performance.as_ref().map(Performance::limits));
        let limits = limits.unwrap_or_else(|| distribution.default_limits(&self.spec));
        let mut cutoffs = Vec::from_iter(
            (1..=CUTOFF_STEPS)
                .map(|step| distribution.approving(f64::from(step) / f64::from(CUTOFF_STEPS))),
        );
        cutoffs.dedup_by_key(|cutoff| cutoff.score);
        Ok(Performance {
            rows,
            n: ties().map(|tie| tie.seen.n).sum(),
            gini: 2.0 * discrimination.auc - 1.0,
            auc: discrimination.auc,
            ks: discrimination.ks,
            bands: distribution.bands(&limits, &self.spec),
            cutoffs,
            warnings: Notices::default(),
        })
    }
}
