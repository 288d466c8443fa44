//! A scorecard and its performance as text tables and as CSV.

use std::fmt;

use super::Scorecard;
use super::options::{DEFAULT_BASE_ODDS, DEFAULT_BASE_SCORE, DEFAULT_PDO};
use super::performance::{Band, Performance};
use super::variable::{Bin, BinContents, Characteristic};
use crate::output::csv::CsvWriter;
use crate::output::numbers::{count, number, p_value, percent};
use crate::output::table::{Page, PagePart};
use crate::report::tables::common::{table, warnings};
use crate::report::tables::evaluation::validation_table;
use crate::results::evaluation::Rows;

impl Scorecard {
    pub(super) fn rules(&self) -> Vec<String> {
        let (spec, positive) = (&self.spec, &self.classes[1]);
        let mut lines = vec![
            format!(
                "It was fitted to {} rows, of which {} have `{}` = {positive}.",
                count(self.n),
                count(self.events),
                self.outcome
            ),
            format!(
                "A score is {} plus the points of one bin of each variable. At {}, the odds against {positive} are {} to 1, and every {} more double them.",
                self.base_points,
                spec.base_score.unwrap_or(DEFAULT_BASE_SCORE),
                spec.base_odds.unwrap_or(DEFAULT_BASE_ODDS),
                spec.pdo.unwrap_or(DEFAULT_PDO)
            ),
        ];
        lines.extend(
            spec.prevalence.map(|prevalence| {
                format!("The base is corrected to a prevalence of {prevalence}.")
            }),
        );
        lines.extend(spec.sampling_weights.as_ref().map(|column| {
            format!("Evidence and points use the sampling weights in `{column}`. Rows and event rates are as they were seen.")
        }));
        lines
    }

    pub(super) fn points_table(&self) -> PagePart {
        let lines = |variable: &Characteristic| {
            let line = |(index, bin): (usize, &Bin)| {
                vec![
                    if index == 0 { variable.name.clone() } else { String::new() },
                    bin.holds.to_string(),
                    bin.points.map_or("none".into(), |points| points.to_string()),
                    count(bin.n),
                    if bin.n > 0.0 { percent(bin.events / bin.n) } else { String::new() },
                    bin.points.map_or(String::new(), |_| format!("{:.3}", bin.woe)),
                    bin.scored_as.clone().unwrap_or_default(),
                ]
            };
            Vec::from_iter(variable.bins.iter().enumerate().map(line))
        };
        let header = ["Variable", "Bin", "Points", "Rows", "Event rate", "Evidence", "Scored as"];
        table(2, &header, self.variables.iter().flat_map(lines))
    }

    /// The variables that it has, and then any that it left out.
    pub(super) fn variable_tables(&self) -> Vec<PagePart> {
        let kept = self.variables.iter().map(|variable| {
            vec![
                variable.name.clone(),
                format!("{:.4}", variable.information_value),
                variable.screening_p_value.map_or(String::new(), p_value),
                number(variable.coefficient, 3),
                variable.std_error.map_or(String::new(), |error| number(error, 3)),
                variable.p_value.map_or(String::new(), p_value),
            ]
        });
        let left_out = self.left_out.iter().map(|(name, value)| {
            let reason = self.left_out_reasons.get(name).cloned().unwrap_or_default();
            vec![name.clone(), reason, format!("{value:.4}")]
        });
        let header =
            ["Variable", "Information value", "Screening p", "Coefficient", "Std. error", "p"];
        let mut tables = vec![table(1, &header, kept)];
        if !self.left_out.is_empty() {
            tables.push(table(2, &["Left out", "Because it", "Information value"], left_out));
        }
        tables
    }

    /// The points as CSV, the base first.
    pub fn to_csv(&self) -> String {
        let mut writer = CsvWriter::new();
        writer.line(["variable", "bin", "points", "n", "events", "woe"]);
        let base = Bin {
            n: self.n,
            events: self.events,
            points: Some(self.base_points),
            ..Bin::empty(BinContents::Range(None, None))
        };
        let bins = self.variables.iter().flat_map(|variable| {
            variable.bins.iter().map(move |bin| (variable.name.as_str(), bin))
        });
        for (name, bin) in [("(base)", &base)].into_iter().chain(bins) {
            [name, &bin.holds.to_string()].into_iter().for_each(|text| writer.text(text));
            [bin.points.map_or(f64::NAN, |points| points as f64), bin.n, bin.events, bin.woe]
                .into_iter()
                .for_each(|value| writer.number(value));
            writer.end_line();
        }
        String::from_utf8_lossy(&writer.finish()).into()
    }
}

impl Performance {
    pub(super) fn headline(&self) -> String {
        let rows = match self.rows {
            Rows::Training => "training rows, which flatter the card",
            Rows::OutOfFold => "rows, each scored by a card that was made without it",
            Rows::Given => "rows",
        };
        let (n, Self { gini, auc, ks, .. }) = (count(self.n), self);
        format!("Gini {gini:.3}, AUC {auc:.3} and KS {ks:.3}, from {n} {rows}.")
    }

    /// The rating bands, and the cut-offs.
    pub(super) fn tables(&self) -> [PagePart; 2] {
        let band = |band: &Band| {
            let scores = match (band.from, band.below) {
                (None, None) => "any".into(),
                (Some(from), None) => format!("{from} and up"),
                (None, Some(below)) => format!("below {below}"),
                (Some(from), Some(below)) => format!("{} to {}", from.ceil(), below.ceil() - 1.0),
            };
            let rates = [Some(band.share), band.bad_rate, band.predicted];
            let rates = rates.map(|rate| rate.map_or(String::new(), percent));
            [band.name.clone(), scores, count(band.n), count(band.events)]
                .into_iter()
                .chain(rates)
                .collect()
        };
        let cutoffs = self.cutoffs.iter().map(|own| {
            let rates = [own.approval_rate, own.bad_rate, own.bads_declined].map(percent);
            [own.score.to_string()].into_iter().chain(rates).collect()
        });
        [
            table(
                2,
                &["Band", "Scores", "Rows", "Bads", "Share", "Bad rate", "Predicted"],
                self.bands.iter().map(band),
            ),
            table(
                0,
                &["Cut-off", "Approval rate", "Bad rate of approved", "Bads declined"],
                cutoffs,
            ),
        ]
    }

    fn page(&self) -> Vec<PagePart> {
        [PagePart::Text(vec![self.headline()]), warnings(&self.warnings)]
            .into_iter()
            .chain(self.tables())
            .collect()
    }
}

impl fmt::Display for Performance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Page(self.page()).fmt(out)
    }
}

impl fmt::Display for Scorecard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let title = format!(
            "Scorecard: higher scores make {} = {} (the positive class) less likely",
            self.outcome, self.classes[1]
        );
        let mut parts = vec![
            PagePart::Text([vec![title], self.rules()].concat()),
            warnings(&self.warnings),
            self.points_table(),
        ];
        parts.extend(self.variable_tables());
        parts.extend(self.performance.iter().flat_map(Performance::page));
        parts.extend(self.validation.iter().map(validation_table));
        Page(parts).fmt(out)
    }
}
