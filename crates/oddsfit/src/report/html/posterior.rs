//! The report's densities and traces of a posterior.

use oddsfit_core::quantile;

use super::Section;
use crate::analysis::posterior::draws;
use crate::output::numbers::number;
use crate::predict::fit::Fit;
use crate::report::plot::chart::{Chart, Series};
use crate::report::plot::svg::Plot;
use crate::report::tables::common::table;
use crate::report::tables::posterior::sampling_notes;
use crate::results::summary::Term;

/// The most coefficients that are drawn, and the points of each curve. Judgements of what can be read.
const MOST_PLOTTED: usize = 8;
const POINTS: usize = 120;

/// Each chain's density, by a normal kernel of Silverman's width, and its trace.
fn plots(name: &str, index: usize, values: &[f64], length: usize) -> [Plot; 2] {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let [low, lower, upper, high] = [0.001, 0.25, 0.75, 0.999].map(|own| quantile(&sorted, own));
    let width = 0.9 * (upper - lower) / 1.34 * (length as f64).powf(-0.2);
    let density = |chain: &[f64]| {
        let height = |x: f64| {
            chain.iter().map(|own| (-0.5 * ((x - own) / width).powi(2)).exp()).sum::<f64>()
                / (length as f64 * width * std::f64::consts::TAU.sqrt())
        };
        Vec::from_iter(
            (0..=POINTS)
                .map(|point| low + (high - low) * point as f64 / POINTS as f64)
                .map(|x| [x, height(x)]),
        )
    };
    let trace = |chain: &[f64]| {
        Vec::from_iter(
            (0..length)
                .step_by(length.div_ceil(POINTS))
                .map(|draw| [draw as f64 + 1.0, chain[draw]]),
        )
    };
    let chart =
        |title: String, [x, y]: [&str; 2], points: &dyn Fn(&[f64]) -> Vec<[f64; 2]>| Chart {
            series: values.chunks(length).map(|chain| Series::new("", points(chain))).collect(),
            ..Chart::new(&title, x, y)
        };
    [
        chart(format!("Posterior of {name}"), ["Coefficient", "Density"], &density)
            .draw(&format!("density-{index}"), "One curve for each chain. They should agree."),
        chart(format!("Trace of {name}"), ["Draw", "Coefficient"], &trace).draw(
            &format!("trace-{index}"),
            "Evenly spaced draws of each chain. None should drift or stick.",
        ),
    ]
}

pub(super) fn section(fit: &Fit) -> Option<Section> {
    let (found, terms) = (draws(fit).ok()?, &fit.summary.terms);
    let mut shown = Vec::from_iter(
        terms
            .iter()
            .enumerate()
            .filter_map(|(index, own)| Some((index, own.posterior?.mixing.ess_bulk))),
    );
    let left_out = (shown.len() > MOST_PLOTTED)
        .then(|| format!("The {MOST_PLOTTED} coefficients that mixed worst are drawn."));
    shown.sort_by(|a, b| a.1.total_cmp(&b.1));
    shown.truncate(MOST_PLOTTED);
    shown.sort_by_key(|own| own.0);
    let drawn = shown.iter().flat_map(|&(index, _)| {
        plots(
            &found.names[index],
            index + 1,
            &Vec::from_iter(found.values[index..].iter().step_by(found.shape[2]).copied()),
            found.shape[1],
        )
    });
    let row = |term: &Term| {
        let own = term.posterior?;
        let sizes = [own.mixing.ess_bulk, own.mixing.ess_tail].map(|own| format!("{own:.0}"));
        Some(
            [
                &[
                    term.full_name(),
                    number(own.prior_centre, 3),
                    number(own.prior_scale, 3),
                    format!("{:.3}", own.mixing.r_hat),
                ][..],
                &sizes,
            ]
            .concat(),
        )
    };
    let header = ["Term", "Prior centre", "Prior scale", "R-hat", "Bulk ESS", "Tail ESS"];
    let text = Vec::from_iter(sampling_notes(&fit.summary).into_iter().chain(left_out)).join(" ");
    Some(Section::new(
        "The posterior",
        &[text],
        drawn.collect(),
        &[table(1, &header, terms.iter().filter_map(row))],
    ))
}
