//! A scorecard's HTML report.

use oddsfit_data::Table;
use oddsfit_kernels::Runtime;

use super::Scorecard;
use super::options::DEFAULT_MIN_BIN_SIZE;
use super::performance::Performance;
use super::variable::{BinContents, Characteristic};
use crate::error::Result;
use crate::evaluate::Judge;
use crate::output::numbers::{count, percent};
use crate::report::html::{Report, Section, performance};
use crate::report::plot::bins::{BinRow, draw_bins};
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::forest::{Forest, ForestRow};
use crate::report::plot::svg::Plot;
use crate::results::evaluation::Rows;

/// The most variables whose points are plotted, and the most in the plot of information values.
/// Judgements of what can be read.
const MOST_PLOTS: usize = 12;
const MOST_BARS: usize = 30;

/// Bars from zero, each with a name, a value and that value as it is printed.
fn bars(title: &str, axis: &str, entries: impl Iterator<Item = (String, f64, String)>) -> Forest {
    let row =
        |(name, value, figure)| ForestRow { name, value, interval: None, figure, strong: true };
    Forest {
        title: title.into(),
        axis: axis.into(),
        log: false,
        neutral: 0.0,
        entries: entries.map(row).collect(),
    }
}

impl Characteristic {
    fn points_plot(&self, rank: usize) -> Plot {
        let points = self.bins.iter().filter_map(|bin| {
            bin.points.map(|points| (bin.holds.to_string(), points as f64, points.to_string()))
        });
        bars(&self.name, "Points", points)
            .draw(&format!("points-{rank}"), format!("The points of each bin of {}.", self.name))
    }

    fn bins_plot(&self, rank: usize) -> Plot {
        let rows = self.bins.iter().filter(|bin| bin.n > 0.0).map(|bin| BinRow {
            name: bin.holds.to_string(),
            n: bin.n,
            events: bin.events,
            is_joined: matches!(bin.holds, BinContents::Range(..)),
        });
        let caption = format!(
            "The fitted rows in each bin of {}, with the bad ones in orange. The dashed line is the bad rate of all rows.",
            self.name
        );
        draw_bins(&self.name, &Vec::from_iter(rows), &format!("bins-{rank}"), caption)
    }
}

impl Performance {
    fn section(&self) -> Section {
        let mut chart =
            Chart::new("Approval rate and bad rate", "Approval rate", "Bad rate of the approved");
        let points = self.cutoffs.iter().map(|cutoff| [cutoff.approval_rate, cutoff.bad_rate]);
        chart.series.push(Series { dotted: true, ..Series::new("", points) });
        chart.ranges[0] = Some([0.0, 1.0]);
        let plot = chart.draw(
            "cutoffs",
            "Each dot is a cut-off. A lower one approves more rows, and more bad ones among them.",
        );
        Section::new("Rating bands and cut-offs", &[self.headline()], vec![plot], &self.tables())
    }
}

impl Scorecard {
    fn methods(&self) -> Vec<String> {
        let spec = &self.spec;
        let shape = match (spec.monotone, &spec.direction) {
            (_, Some(_)) => ", with shares of events in any direction that was given",
            (Some(false), _) => "",
            _ => ", with a number's shares of events rising or falling throughout",
        };
        let bins = format!(
            "Unless its bins were given, each variable was cut into the likeliest bins of at least {} of the rows{shape}. \
             Missing and special values have bins of their own, scored by their own evidence unless the table of points says otherwise.",
            percent(spec.min_bin_size.unwrap_or(DEFAULT_MIN_BIN_SIZE))
        );
        let level = spec.chosen_screening_level();
        // A card without these tests was made before there was a screen.
        let is_screened =
            level < 1.0 && self.variables.iter().all(|own| own.screening_p_value.is_some());
        let rules = [
            is_screened.then(|| format!("A variable that was not binned by hand had to differ from noise at the level {level}, by a test that allows for the search for its bins.")),
            spec.min_iv.map(|least| format!("A variable needed an information value of at least {least}.")),
            spec.max_correlation.map(|most| format!("Of two variables whose weights of evidence had a correlation beyond {most}, the less informative was left out.")),
            spec.max_p_value.map(|most| format!("Variables were left out one by one until no coefficient had a p-value above {most}.")),
            spec.force.as_ref().map(|names| format!("These stayed whatever was found: {}.", names.join(", "))),
        ];
        let shrinkage = match self.performance {
            Some(_) => {
                " The coefficient of a variable with many unordered labels was shrunk by what grouping them gains by chance."
            }
            None => "",
        };
        let points = format!(
            "A logistic model was fitted to the weights of evidence, with no coefficient allowed to run against its bins, and its terms were rounded to whole points.{shrinkage} \
             Probabilities come from the whole points."
        );
        vec![bins, Vec::from_iter(rules.into_iter().flatten()).join(" "), points]
    }

    /// The report. With a `table` that has the outcome, it also has the curves and measures of those
    /// rows, or of the out-of-fold scores if those rows are the fitted ones.
    pub fn report(&self, table: Option<&Table>, runtime: &Runtime) -> Result<Report> {
        let own = table.map(|table| Judge::default().model(self, table, runtime)).transpose()?;
        let new = own.as_ref().filter(|own| own.rows != Rows::Training);
        let validation = self.validation.as_ref();
        let shown = new.or(validation.and_then(|own| own.out_of_fold.as_deref())).or(own.as_ref());
        let measured = table.filter(|_| new.is_some() || self.performance.is_none());
        let measured = measured.map(|table| self.performance(table, runtime)).transpose()?;
        let measured = measured.as_ref().or(self.performance.as_ref());

        let values = self.variables.iter().take(MOST_BARS).map(|variable| {
            (
                variable.name.clone(),
                variable.information_value,
                format!("{:.3}", variable.information_value),
            )
        });
        let strengths = bars("Information value", "Information value", values)
            .draw("information", "How well each variable parts the outcomes by itself.");
        let ranked = || self.variables.iter().zip(1..);
        let points = ranked().take(MOST_PLOTS).map(|(variable, rank)| variable.points_plot(rank));
        let bins = ranked().map(|(variable, rank)| variable.bins_plot(rank));
        let mut sections = vec![
            Section::new("Summary", &self.rules(), vec![strengths], &self.variable_tables()),
            Section::new("Bins", &[], bins.collect(), &[]),
            Section::new("Points", &[], points.collect(), &[self.points_table()]),
        ];
        sections.extend(measured.map(Performance::section));
        match shown {
            Some(shown) => {
                sections.extend(performance::sections(shown, validation, Some(self.threshold())))
            }
            None => sections.extend(validation.map(performance::validation_alone)),
        }
        sections.push(Section::new("Methods", &self.methods(), Vec::new(), &[]));

        let mut figures = vec![
            ("Rows fitted".into(), count(self.n)),
            ("Events".into(), count(self.events)),
            ("Variables".into(), self.variables.len().to_string()),
        ];
        if let Some(found) = measured {
            let origin = match found.rows {
                Rows::Training => "training rows",
                Rows::OutOfFold => "cross-validated",
                Rows::Given => "new rows",
            };
            let named = [("AUC", found.auc), ("Gini", found.gini)];
            figures.extend(
                named.map(|(name, value)| (format!("{name} ({origin})"), format!("{value:.3}"))),
            );
        }
        let warnings = self.warnings.iter().chain(measured.iter().flat_map(|own| &own.warnings));
        Ok(Report::new(
            format!("A scorecard for {} = {}", self.outcome, self.classes[1]),
            "Higher scores make it less likely".into(),
            &Vec::from_iter(warnings.cloned()),
            figures,
            sections,
        ))
    }
}
