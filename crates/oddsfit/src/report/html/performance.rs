//! The report's curves of discrimination, calibration and thresholds.

use oddsfit_core::metrics::{Confusion, CurvePoint, Group};

use super::Section;
use crate::output::numbers::percent;
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::svg::{COLOURS, Plot};
use crate::report::tables::evaluation::{
    class_tables, lift_table, measure_table, provenance, threshold_table, validation_table,
};
use crate::results::evaluation::{BinaryMeasures, Evaluation, Rows};
use crate::results::validation::Validation;

/// A name, and its curve and groups.
type Curves<'a> = Vec<(&'a str, &'a [Confusion], &'a [Group])>;

pub(crate) fn origin(evaluation: &Evaluation) -> &'static str {
    match evaluation.rows {
        Rows::Training => "training rows",
        Rows::OutOfFold => "cross-validated",
        Rows::Given => "new rows",
    }
}

fn ranking_plots(curves: &Curves, smooth: &[CurvePoint], origin: &str) -> Vec<Plot> {
    let mut roc = Chart::square(
        &format!("ROC curve ({origin})"),
        "False alarm rate (1 − specificity)",
        "Recall (sensitivity)",
    );
    let mut precision =
        Chart::square(&format!("Precision and recall ({origin})"), "Recall", "Precision");
    let mut calibration =
        Chart::new(&format!("Calibration ({origin})"), "Predicted probability", "Observed share");
    for &(name, curve, groups) in curves {
        roc.series.push(Series::new(
            name,
            std::iter::once([0.0; 2])
                .chain(curve.iter().map(|point| [1.0 - point.specificity, point.recall])),
        ));
        // Precision does not change in straight lines between thresholds, so it is drawn in steps.
        let starts = std::iter::once(0.0).chain(curve.iter().map(|point| point.recall));
        let steps = starts.zip(curve).flat_map(|(from, point)| {
            [from, point.recall].map(|recall| [recall, point.precision.unwrap_or(1.0)])
        });
        precision.series.push(Series::new(name, steps));
        let intervals = groups.iter().map(|group| group.ci).filter(|_| curves.len() == 1).collect();
        calibration.series.push(Series {
            intervals,
            dotted: true,
            ..Series::new(name, groups.iter().map(|group| [group.predicted, group.observed]))
        });
    }
    if !smooth.is_empty() {
        calibration.series[0].name = "Groups".into();
        let points = smooth.iter().map(|own| [own.predicted, own.observed]);
        let intervals = smooth.iter().filter_map(|own| own.ci).collect();
        calibration.series.push(Series { intervals, ..Series::new("Smooth curve", points) });
    }
    let top = curves
        .iter()
        .flat_map(|curves| curves.2)
        .fold(0.0, |top: f64, group| top.max(group.predicted).max(group.ci[1]));
    let top = (1.05 * smooth.iter().fold(top, |top, own| top.max(own.predicted))).min(1.0);
    (calibration.ranges, calibration.guides) =
        ([Some([0.0, top]); 2], vec![vec![[0.0; 2], [top; 2]]]);
    roc.guides.push(vec![[0.0; 2], [1.0; 2]]);
    let base =
        curves.first().filter(|_| curves.len() == 1).and_then(|curves| curves.1.last()?.precision);
    precision.guides.extend(base.map(|share| vec![[0.0, share], [1.0, share]]));
    vec![
        roc.draw("roc", "The nearer the top left corner, the better the ranking. The diagonal is guessing."),
        precision.draw("precision-recall", "How many of the rows that are flagged are right, as more of the events are found."),
        calibration.draw("calibration", "Rows in groups of rising probability. On the diagonal, probabilities can be taken at face value."),
    ]
}

fn threshold_section(
    evaluation: &Evaluation,
    measures: &BinaryMeasures,
    threshold: f64,
) -> Section {
    let (origin, prevalence) =
        (origin(evaluation), measures.curve.last().and_then(|all| all.precision).unwrap_or(0.0));
    let along = |name: &str, value: fn(&Confusion) -> Option<f64>| {
        Series::new(
            name,
            measures.curve.iter().filter_map(|point| Some([point.threshold, value(point)?])),
        )
    };
    let reach =
        (1.05 * measures.curve.first().map_or(1.0, |top| top.threshold).max(threshold)).min(1.0);
    let mut trade = Chart::square(&format!("The trade-off ({origin})"), "Threshold", "Share")
        .with_vertical(threshold);
    trade.series = vec![
        along("Recall", |point| Some(point.recall)),
        along("Precision", |point| point.precision),
        along("Specificity", |point| Some(point.specificity)),
    ];
    let mut benefit =
        Chart::new(&format!("Net benefit ({origin})"), "Threshold", "Net benefit per row")
            .with_vertical(threshold);
    let everyone = (0..=20)
        .map(|step| prevalence * f64::from(step) / 20.0)
        .map(|cut| [cut, prevalence - (1.0 - prevalence) * cut / (1.0 - cut)]);
    benefit.series = vec![
        along("Act by the model", |point| point.net_benefit),
        Series::new("Act on every row", everyone),
        Series::new("Act on none", [[0.0; 2], [reach, 0.0]]),
    ];
    (trade.ranges[0], benefit.ranges) =
        (Some([0.0, reach]), [Some([0.0, reach]), Some([-0.15 * prevalence, 1.05 * prevalence])]);
    let plots = vec![
        trade.draw("thresholds", "A lower threshold finds more events, with more false alarms. The dashed line is the model's own."),
        benefit.draw("net-benefit", "The model is worth acting on at thresholds where its line is the highest."),
    ];
    let text = measures.thresholds.first().map(|own| {
        let right = own.precision.map_or(String::new(), |precision| {
            format!(", and {} of the rows that it flags are events", percent(precision))
        });
        format!(
            "At a threshold of {}, the model finds {} of the events{right}.",
            crate::output::numbers::number(own.threshold, 3),
            percent(own.recall)
        )
    });
    Section::new(
        "Where to draw the line",
        text.as_slice(),
        plots,
        &[threshold_table(measures), lift_table(measures)],
    )
}

/// Without a `threshold`, nothing is said of where to draw the line.
pub(crate) fn sections(
    evaluation: &Evaluation,
    validation: Option<&Validation>,
    threshold: Option<f64>,
) -> Vec<Section> {
    let mut curves: Curves = evaluation
        .binary
        .iter()
        .map(|measures| ("", &measures.curve[..], &measures.calibration_curve[..]))
        .collect();
    let classes = evaluation
        .several
        .iter()
        .flat_map(|several| &several.classes)
        .filter(|class| !class.curve.is_empty());
    curves.extend(
        classes
            .take(COLOURS.len())
            .map(|class| (class.class.as_str(), &class.curve[..], &class.calibration_curve[..])),
    );
    let smooth = evaluation.binary.as_ref().map_or(&[][..], |own| &own.smooth_calibration_curve);
    let plots = if curves.is_empty() {
        Vec::new()
    } else {
        ranking_plots(&curves, smooth, origin(evaluation))
    };
    let mut tables = vec![measure_table(evaluation)];
    tables.extend(validation.map(validation_table));
    tables.extend(evaluation.several.iter().flat_map(class_tables));
    let against = if evaluation.several.is_some() {
        "Each curve is one class against all the others."
    } else {
        ""
    };
    let mut sections = vec![Section::new(
        "How well it predicts",
        &[format!("{} {against}", provenance(evaluation))],
        plots,
        &tables,
    )];
    sections.extend(
        evaluation
            .binary
            .as_ref()
            .zip(threshold)
            .map(|(measures, threshold)| threshold_section(evaluation, measures, threshold)),
    );
    sections
}

pub(crate) fn validation_alone(validation: &Validation) -> Section {
    Section::new("How well it predicts", &[], Vec::new(), &[validation_table(validation)])
}
