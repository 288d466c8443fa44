//! The tables of an evaluation and a validation.

use std::fmt;

use super::common::{interval, table, warnings};
use crate::output::numbers::{count, number, p_value, percent};
use crate::output::table::{Page, PagePart};
use crate::results::evaluation::{
    AucComparison, BinaryMeasures, Evaluation, Rows, SeveralMeasures,
};
use crate::results::inference::interval_title;
use crate::results::validation::Validation;
use crate::spec::values::Validate;

fn title(name: &str) -> &str {
    match name {
        "auc" => "AUC",
        "gini" => "Gini",
        "average_precision" => "Average precision",
        "calibration_intercept" => "Calibration intercept",
        "calibration_slope" => "Calibration slope",
        "macro_auc" => "Mean AUC",
        "macro_f1" => "Mean F1",
        "log_loss" => "Log loss",
        "brier" => "Brier score",
        "accuracy" => "Accuracy",
        other => other,
    }
}

fn figure(value: Option<f64>) -> String {
    value.map_or("none".into(), |value| {
        format!("{:.4}", if value.abs() < 5e-5 { 0.0 } else { value })
    })
}

fn span(bounds: [f64; 2]) -> String {
    bounds.map(|own| format!("{own:.3}")).join(" to ")
}

/// Which rows the figures are of.
pub(crate) fn provenance(evaluation: &Evaluation) -> String {
    let n = count(evaluation.n);
    let dropped = if evaluation.n_dropped > 0 {
        format!(" Another {} had no outcome or no prediction.", evaluation.n_dropped)
    } else {
        String::new()
    };
    let design = match evaluation.prevalence {
        Some(prevalence) => format!(" The rows are weighted to a prevalence of {prevalence}."),
        None if evaluation.sampling_weights => " The rows have sampling weights.".into(),
        None => String::new(),
    };
    let sets = evaluation
        .within_sets
        .as_ref()
        .map_or("", |_| " Rows are compared only within their own sets.");
    let dropped = dropped + &design + sets;
    match evaluation.rows {
        Rows::Training => format!(
            "These figures are from the {n} training rows, so they flatter the model.{dropped}"
        ),
        Rows::OutOfFold => format!(
            "These figures are from {n} rows, each predicted by a model that was fitted without it.{dropped}"
        ),
        Rows::Given => format!("These figures are from {n} rows.{dropped}"),
    }
}

pub(crate) fn measure_table(evaluation: &Evaluation) -> PagePart {
    let bounds = |own: Option<[f64; 2]>| {
        own.map_or(String::new(), |own| {
            format!("{} {}", interval_title(evaluation.conf_level), span(own))
        })
    };
    let mut rows: Vec<Vec<String>> = evaluation
        .measures()
        .into_iter()
        .map(|(name, value)| {
            vec![title(name).into(), figure(value), bounds(evaluation.interval(name))]
        })
        .collect();
    let row = |name: &str, value: Option<f64>| {
        value.map(|value| vec![name.into(), figure(Some(value)), String::new()])
    };
    if let Some(binary) = &evaluation.binary {
        let more = [
            (
                "Calibration in the large",
                binary.calibration_in_the_large,
                binary.calibration_in_the_large_ci,
            ),
            ("Observed over expected", binary.observed_expected, binary.observed_expected_ci),
            ("Integrated calibration index", binary.ici, None),
        ];
        let more = more.into_iter().filter(|own| own.1.is_some());
        rows.splice(
            4..4,
            more.map(|(name, value, ci)| vec![name.into(), figure(value), bounds(ci)]),
        );
        rows.splice(2..2, row("Kolmogorov–Smirnov", Some(binary.discrimination.ks)));
        let test = binary.hosmer_lemeshow.as_ref();
        rows.extend(test.map(|test| {
            vec![
                "Hosmer–Lemeshow".into(),
                format!("{:.2}", test.statistic),
                format!("{} df, p {}", test.df, p_value(test.p_value)),
            ]
        }));
    }
    if let Some(several) = &evaluation.several {
        rows.extend(row("Hamming loss", several.hamming_loss));
        rows.extend(row("Mean error in levels", several.mean_absolute_error));
        rows.extend(row("Ranked probability score", several.ranked_probability_score));
    }
    table(1, &["Measure", "Value", ""], rows.into_iter())
}

pub(crate) fn threshold_table(measures: &BinaryMeasures) -> PagePart {
    let rows = measures.thresholds.iter().map(|at| {
        let shares = [at.precision, Some(at.recall), Some(at.specificity), at.net_benefit]
            .map(|share| share.map_or(String::new(), |share| format!("{share:.3}")));
        [&[number(at.threshold, 3)][..], &[at.tp, at.fp, at.misses, at.tn].map(count), &shares]
            .concat()
    });
    table(
        1,
        &[
            "Threshold",
            "Found",
            "False alarms",
            "Missed",
            "Cleared",
            "Precision",
            "Recall",
            "Specificity",
            "Net benefit",
        ],
        rows,
    )
}

pub(crate) fn lift_table(measures: &BinaryMeasures) -> PagePart {
    let rows = measures.lift.iter().map(|tenth| {
        vec![
            tenth.decile.to_string(),
            percent(tenth.event_rate),
            format!("{:.2}", tenth.lift),
            percent(tenth.gain),
        ]
    });
    table(1, &["Tenth, riskiest first", "Event rate", "Lift", "Events so far"], rows)
}

pub(crate) fn class_tables(several: &SeveralMeasures) -> Vec<PagePart> {
    let rows = several.classes.iter().map(|class| {
        let shares = [class.auc, class.average_precision, class.precision, class.recall, class.f1]
            .map(|share| share.map_or(String::new(), |share| format!("{share:.3}")));
        [&[class.class.clone(), count(class.n)][..], &shares].concat()
    });
    let mut tables = vec![table(
        1,
        &["Class", "Rows", "AUC", "Average precision", "Precision", "Recall", "F1"],
        rows,
    )];
    let header: Vec<&str> = ["Observed ↓, labelled →"]
        .into_iter()
        .chain(several.classes.iter().map(|class| class.class.as_str()))
        .collect();
    let line = |(class, counts): (&&str, &Vec<f64>)| {
        [(*class).to_owned()].into_iter().chain(counts.iter().copied().map(count)).collect()
    };
    tables.extend(
        several
            .confusion
            .as_ref()
            .map(|confusion| table(1, &header, header[1..].iter().zip(confusion).map(line))),
    );
    tables
}

pub(crate) fn validation_table(validation: &Validation) -> PagePart {
    let method = match validation.method {
        Validate::Cv => format!("Cross-validated ({} folds)", validation.resamples),
        Validate::Forward if validation.resamples == 1 => "Forward in time (1 period)".into(),
        Validate::Forward => format!("Forward in time ({} periods)", validation.resamples),
        Validate::Bootstrap => {
            format!("Corrected ({} bootstrap samples)", validation.resamples - validation.failed)
        }
    };
    let rows = validation.measures.iter().map(|measure| {
        vec![
            title(&measure.name).into(),
            figure(measure.training),
            figure(measure.validated),
            measure.ci.map_or(String::new(), span),
        ]
    });
    table(1, &["Measure", "Training rows", &method, "Interval"], rows)
}

impl fmt::Display for Evaluation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let outcome = match (&self.positive, &self.binary) {
            (Some(positive), Some(binary)) => format!(
                "Outcome: {} = {positive}, with {} events",
                self.outcome,
                count(binary.events)
            ),
            _ => format!("Outcome: {}", self.outcome),
        };
        let mut parts = vec![
            PagePart::Text(vec![outcome, provenance(self)]),
            warnings(&self.warnings),
            measure_table(self),
        ];
        for binary in self.binary.iter().filter(|_| self.family.has_one_probability()) {
            let groups = binary.calibration_curve.iter().map(|group| {
                vec![count(group.n), percent(group.predicted), percent(group.observed)]
            });
            parts.extend([
                threshold_table(binary),
                table(0, &["Rows", "Predicted", "Observed"], groups),
                lift_table(binary),
            ]);
        }
        parts.extend(self.several.iter().flat_map(class_tables));
        Page(parts).fmt(out)
    }
}

impl fmt::Display for AucComparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (found, shown) = (self.difference, |value| figure(Some(value)));
        let row = vec![
            shown(self.auc[0]),
            shown(self.auc[1]),
            shown(found.estimate),
            interval(found.ci, shown),
            p_value(found.p_value),
        ];
        let header =
            ["First AUC", "Second AUC", "Difference", &interval_title(self.conf_level), "p"];
        let note = format!(
            "DeLong's paired test, in the {} rows that both models predict.",
            count(self.n)
        );
        Page(vec![
            warnings(&self.warnings),
            table(0, &header, [row].into_iter()),
            PagePart::Text(vec![note]),
        ])
        .fmt(out)
    }
}
