//! The coefficients alone, for other programs and documents.

use oddsfit_data::{Column, Labels};

use super::summary::{Summary, Term};
use crate::output::csv::CsvWriter;
use crate::spec::values::word;

impl Summary {
    /// The coefficients as named columns, with every digit. What has no value is NaN.
    pub fn term_columns(&self) -> Vec<(String, Column<'static>)> {
        let text = |of: &dyn Fn(&Term) -> Option<String>| {
            Column::Labels(Labels::from_texts(self.terms.iter().map(of)))
        };
        let numbers = |of: fn(&Term) -> Option<f64>| {
            Column::Numbers(self.terms.iter().map(|term| of(term).unwrap_or(f64::NAN)).collect())
        };
        let classes = self
            .terms
            .iter()
            .any(|term| term.class.is_some())
            .then(|| ("class", text(&|term| term.class.clone())));
        let columns = [
            ("term", text(&|term| Some(term.name.clone()))),
            ("status", text(&|term| Some(word(term.status).to_string()))),
            ("estimate", numbers(|term| term.estimate)),
            ("std_error", numbers(|term| term.std_error)),
            ("z", numbers(|term| term.z)),
            ("p_value", numbers(|term| term.p_value)),
            ("ci_lower", numbers(|term| Some(term.ci?.0))),
            ("ci_upper", numbers(|term| Some(term.ci?.1))),
            ("odds_ratio", numbers(|term| term.odds_ratio)),
            ("odds_ratio_lower", numbers(|term| Some(term.odds_ratio_ci?.0))),
            ("odds_ratio_upper", numbers(|term| Some(term.odds_ratio_ci?.1))),
        ];
        let pooled = self
            .pooling
            .iter()
            .flat_map(|_| [("df", numbers(|term| term.df)), ("fmi", numbers(|term| term.fmi))]);
        let sampled = self.posterior.iter().flat_map(|_| {
            [
                ("p_positive", numbers(|term| Some(term.posterior?.p_positive))),
                ("r_hat", numbers(|term| Some(term.posterior?.mixing.r_hat))),
                ("ess_bulk", numbers(|term| Some(term.posterior?.mixing.ess_bulk))),
                ("ess_tail", numbers(|term| Some(term.posterior?.mixing.ess_tail))),
            ]
        });
        classes
            .into_iter()
            .chain(columns)
            .chain(pooled)
            .chain(sampled)
            .map(|(name, column)| (name.into(), column))
            .collect()
    }

    /// Those columns as CSV.
    pub fn to_csv(&self) -> String {
        let (columns, mut writer) = (self.term_columns(), CsvWriter::new());
        writer.line(columns.iter().map(|column| &column.0));
        for row in 0..self.terms.len() {
            columns.iter().for_each(|column| writer.value(&column.1, row));
            writer.end_line();
        }
        String::from_utf8_lossy(&writer.finish()).into_owned()
    }
}
