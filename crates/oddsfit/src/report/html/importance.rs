//! The report's ranking of terms by how far they move the predictions.

use oddsfit_core::Link;

use super::Section;
use crate::output::numbers::number;
use crate::predict::fit::Fit;
use crate::report::plot::forest::{Forest, ForestRow};
use crate::results::explanation::TermSize;

/// The most terms in the plot. A judgement of what can be read.
const MOST_PLOTTED: usize = 20;

/// The ranking, if there is more than one term to rank.
pub(super) fn section(fit: &Fit) -> Option<Section> {
    let mut sizes = Vec::from_iter(fit.term_sizes.iter().filter(|size| size.importance > 0.0));
    sizes.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let [first, second, ..] = sizes[..] else { return None };
    let scale = if fit.summary.link == Link::Logit { "log odds" } else { "linear predictor" };
    let average =
        if fit.summary.family.is_stratified() { "its stratum" } else { "the fitted rows" };
    let text = format!(
        "A term's importance is how far, on average, it moves a row's {scale} from the mean of {average}. It is the same in any unit, and takes a factor or a spline as a whole. `{}` moves the predictions most, and then `{}`.",
        first.term, second.term
    );
    let caption = match sizes.len() {
        ..=MOST_PLOTTED => {
            "The longer the bar, the more the predictions depend on the term.".to_owned()
        }
        all => format!("The {MOST_PLOTTED} most important of {all} terms."),
    };
    let row = |size: &&TermSize| ForestRow {
        name: size.term.clone(),
        value: size.importance,
        interval: None,
        figure: number(size.importance, 2),
        strong: true,
    };
    let plot = Forest {
        title: "Importance".into(),
        axis: format!("Mean absolute part of the {scale}"),
        log: false,
        neutral: 0.0,
        entries: sizes.iter().take(MOST_PLOTTED).map(row).collect(),
    };
    Some(Section::new(
        "Which terms matter most",
        &[text],
        vec![plot.draw("importance", caption)],
        &[],
    ))
}
