//! Which rows of a stratum are its cases, given how many there are.

mod chain;
mod inversion;

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use oddsfit_kernels::{Block, check_room, dot, exp_in_place, log1p_in_place};

use self::chain::Chain;
use self::inversion::Inversion;
use super::{AnyFamily, InformationKind, LikelihoodFamily, Side};
use crate::dataset::information::Information;
use crate::dataset::workspace::{Workspace, reset};
use crate::dataset::{Dataset, RowBlock};
use crate::error::Result;

/// The exact conditional logit likelihood.
///
/// Each stratum lists its cases first, has both cases and controls, and has one weight throughout.
#[derive(Clone, Copy)]
pub struct Conditional;

/// Each stratum's rows within the block, and its number of cases.
fn strata(rows: &RowBlock) -> Vec<(Range<usize>, usize)> {
    let (first, outcome) = (rows.block.rows().start, rows.data.outcome);
    let mut strata = Vec::with_capacity(rows.count() / 2);
    strata.extend(rows.units().map(|unit| {
        let controls = (unit.start + 1..unit.end).find(|&row| outcome.share(row, 0, 1) == 0.0);
        (unit.start - first..unit.end - first, controls.unwrap_or(unit.end) - unit.start)
    }));
    strata
}

/// Subtracts from the `columns` their means under the `probabilities` within each of the `strata`.
fn centre<const N: usize>(
    columns: &mut [&mut [f64]; N],
    strata: &[Range<usize>],
    probabilities: &[f64],
) {
    let mut columns = columns.each_mut().map(|column| &mut column[..probabilities.len()]);
    for stratum in strata {
        let mut means = [0.0; N];
        for row in stratum.clone() {
            (0..N).for_each(|index| means[index] += columns[index][row] * probabilities[row]);
        }
        for row in stratum.clone() {
            columns.iter_mut().zip(means).for_each(|(column, mean)| column[row] -= mean);
        }
    }
}

impl LikelihoodFamily for Conditional {
    fn described(&self) -> AnyFamily {
        AnyFamily::Conditional
    }

    fn constants(&self, _: &Dataset) -> Vec<f64> {
        vec![0.0]
    }

    fn differentiate(
        &self,
        rows: &RowBlock,
        _: &[f64],
        _: InformationKind,
        workspace: &mut Workspace,
    ) -> f64 {
        let Workspace {
            eta,
            weights,
            gradients,
            working_weights,
            kept: probabilities,
            spare: [rests, rest_weights, _],
            ..
        } = workspace;
        let (gradients, working_weights) =
            (reset(gradients, eta.len()), reset(working_weights, eta.len()));
        probabilities.clone_from(eta);
        let (mut loss, strata) = (0.0, strata(rows));
        let (eta, weights, probabilities) = (&eta[..], &weights[..], &mut probabilities[..]);
        for (stratum, _) in strata.iter().filter(|stratum| stratum.1 == 1) {
            let own = &mut probabilities[stratum.clone()];
            let top = own.iter().fold(own[0], |top, &other| if other > top { other } else { top });
            loss += weights[stratum.start] * (top - own[0]);
            own.iter_mut().for_each(|row_eta| *row_eta -= top);
        }
        exp_in_place(probabilities);
        rests.clear();
        rest_weights.clear();
        for (stratum, cases) in strata {
            let (first, weight) = (stratum.start, weights[stratum.start]);
            if cases > 1 {
                let selection = case_selection(&eta[stratum.clone()], cases);
                loss += weight * selection.loss();
                for (index, [chosen, passed]) in selection.inclusion().into_iter().enumerate() {
                    gradients[first + index] =
                        weight * if index < cases { -passed } else { chosen };
                    working_weights[first + index] = weight * chosen * passed;
                }
                continue;
            }
            let controls: f64 = probabilities[first + 1..stratum.end].iter().sum();
            rests.push(controls + (probabilities[first] - 1.0));
            rest_weights.push(weight);
            let share = 1.0 / (controls + probabilities[first]);
            let derivatives =
                gradients[stratum.clone()].iter_mut().zip(&mut working_weights[stratum.clone()]);
            for (probability, (slope, curvature)) in
                probabilities[stratum].iter_mut().zip(derivatives)
            {
                *probability *= share;
                *slope = weight * *probability;
                *curvature = *slope * (1.0 - *probability);
            }
            gradients[first] = -weight * controls * share;
        }
        log1p_in_place(rests);
        loss + dot(rests, rest_weights)
    }

    fn add_information(
        &self,
        rows: &RowBlock,
        block: &Block,
        workspace: &mut Workspace,
        information: &mut Information,
    ) {
        let Workspace { eta, weights, kept: probabilities, spare: [roots, ..], scratch, .. } =
            workspace;
        let gram = &mut information.grams[0];
        let mut x = block.expanded(&vec![1.0; rows.count()], scratch);
        let roots = reset(roots, rows.count());
        let mut single = Vec::new();
        for (stratum, cases) in strata(rows) {
            let weight = weights[stratum.start];
            if cases == 1 {
                stratum.clone().for_each(|row| roots[row] = (weight * probabilities[row]).sqrt());
                single.push(stratum);
            } else {
                case_selection(&eta[stratum.clone()], cases).add_variance(
                    x.subrows(stratum.start, stratum.len()),
                    weight,
                    gram,
                );
            }
        }
        // Centring within the stratum before squaring avoids the cancellation of E[xxᵀ] − μμᵀ.
        // Several columns at a time give the processor independent sums to work on.
        let mut columns = Vec::from_iter(x.as_mut().col_iter_mut().map(|column| {
            column.try_as_col_major_mut().expect("a matrix is stored by columns").as_slice_mut()
        }));
        let (fours, rest) = columns.as_chunks_mut::<4>();
        fours.iter_mut().for_each(|four| centre(four, &single, probabilities));
        rest.iter_mut().for_each(|one| centre(std::array::from_mut(one), &single, probabilities));
        for values in columns {
            values.iter_mut().zip(&*roots).for_each(|(value, root)| *value *= root);
        }
        matmul(gram, Accum::Add, x.transpose(), &x, 1.0, Par::Seq);
    }

    fn comparisons(&self, rows: &RowBlock, visit: &mut dyn FnMut(Side, Side)) {
        let first = rows.block.rows().start;
        for (stratum, cases) in strata(rows) {
            for case in stratum.start..stratum.start + cases {
                for control in stratum.start + cases..stratum.end {
                    visit(Side::Eta(first + case, 0), Side::Eta(first + control, 0));
                }
            }
        }
    }
}

/// The choice of several cases among a stratum's rows, of which the first are the cases.
trait CaseSelection {
    /// Minus the log probability that the first rows are the cases.
    fn loss(&self) -> f64;

    /// Each row's probabilities of being a case and a control.
    fn inclusion(&self) -> Vec<[f64; 2]>;

    /// Adds the variance of the cases' sums of the columns of `x`, times a `weight`.
    fn add_variance(&self, x: MatRef<f64>, weight: f64, gram: &mut Mat<f64>);
}

/// For rows with these `eta`, of which the first so many are the `cases`: minus the log probability of
/// that, and each row's probability of being a case, given their number.
pub fn case_probabilities(eta: &[f64], cases: usize) -> Result<(f64, Vec<f64>)> {
    let what = || format!("a set of {} rows with {cases} cases", eta.len());
    check_room(3.0 * cases as f64 * (eta.len() - cases) as f64, what, "use smaller sets")?;
    let selection = case_selection(eta, cases);
    Ok((selection.loss(), selection.inclusion().into_iter().map(|own| own[0]).collect()))
}

fn case_selection(eta: &[f64], cases: usize) -> Box<dyn CaseSelection> {
    match Inversion::new(eta, cases) {
        Some(inversion) => Box::new(inversion),
        None => Box::new(Chain::new(eta, cases)),
    }
}
