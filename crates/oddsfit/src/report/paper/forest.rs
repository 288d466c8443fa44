//! The table as a forest plot.

use super::{PaperTable, TableCell, TableRow};
use crate::report::plot::labelled_forest::{LabelledForest, LabelledRow, Mark};
use crate::report::plot::svg::Plot;
use crate::results::inference::interval_title;

impl PaperTable {
    fn marks(&self, row: &TableRow) -> Vec<Mark> {
        let mark = |(series, cell): (usize, &Option<TableCell>)| {
            let (value, interval) = match (*cell)? {
                TableCell::Reference => (f64::from(self.odds_ratios), None),
                TableCell::Estimate { estimate, ci } => (estimate, ci.map(|own| [own.0, own.1])),
                TableCell::NotEstimable => (f64::NAN, None),
            };
            Some(Mark { series, value, interval, figure: self.cell_text(*cell) })
        };
        let is_reference =
            row.cells.iter().flatten().all(|own| matches!(own, TableCell::Reference));
        row.cells
            .iter()
            .enumerate()
            .filter_map(mark)
            .take(if is_reference { 1 } else { usize::MAX })
            .collect()
    }

    /// Its estimates and their intervals as a figure.
    pub fn forest_plot(&self) -> Plot {
        let mut rows = Vec::new();
        for variable in self.variables.iter().filter(|own| !own.rows.is_empty()) {
            let marks = variable
                .rows
                .iter()
                .filter(|row| row.level.is_none())
                .flat_map(|row| self.marks(row));
            rows.push(LabelledRow {
                label: variable.label.clone(),
                is_indented: false,
                marks: marks.collect(),
            });
            rows.extend(variable.rows.iter().filter_map(|row| {
                Some(LabelledRow {
                    label: row.level.clone()?,
                    is_indented: true,
                    marks: self.marks(row),
                })
            }));
        }
        let forest = LabelledForest {
            title: self.title.clone(),
            axis: if self.odds_ratios { "Odds ratio (log scale)" } else { "Coefficient" }.into(),
            figures: self.measure(),
            log: self.odds_ratios,
            neutral: Some(f64::from(self.odds_ratios)),
            legend: if self.columns.len() > 1 { self.columns.clone() } else { Vec::new() },
            rows,
        };
        forest.draw(
            "forest",
            format!(
                "Each line is a {}. The dashed one is no effect.",
                interval_title(self.conf_level)
            ),
        )
    }
}
