//! Leaves out the levels of absorbed factors whose outcome never varies.

use oddsfit_core::Outcome;
use oddsfit_data::ModelFrame;

use super::weighting::Weighting;
use crate::error::{Error, Result};
use crate::results::random::AbsorbedFactor;
use crate::spec::Spec;

/// What is left of the absorbed factors.
#[derive(Clone, Default)]
pub(crate) struct Absorption {
    pub factors: Vec<AbsorbedFactor>,
    /// The rows that were left out, each counted by its frequency.
    pub uninformative: f64,
}

impl Absorption {
    /// Drops the levels with one outcome, whose effects would be infinite, until none is left. It
    /// also returns the positions in `frame` that stay.
    pub fn of(spec: &Spec, frame: &ModelFrame, outcome: &Outcome) -> Result<(Self, Vec<usize>)> {
        let names = spec.absorbed_names();
        let factors = names
            .iter()
            .map(|name| Ok(frame.groups(std::slice::from_ref(name))?))
            .collect::<Result<Vec<_>>>()?;
        // The first bit is for an event, and the second for the other outcome.
        let bits = |row: usize| {
            u8::from(outcome.share(row, 0, 1) > 0.0) | u8::from(outcome.share(row, 0, 1) < 1.0) << 1
        };
        let (outcomes, mut kept) =
            (Vec::from_iter((0..frame.count()).map(bits)), Vec::from_iter(0..frame.count()));
        let (mut levels, mut settled) = (vec![0; names.len()], 0);
        for (index, (codes, count)) in factors.iter().enumerate().cycle() {
            let (mut seen, before) = (vec![0; *count], kept.len());
            kept.iter().for_each(|&row| seen[codes[row] as usize] |= outcomes[row]);
            kept.retain(|&row| seen[codes[row] as usize] == 0b11);
            levels[index] = seen.iter().filter(|&&own| own == 0b11).count();
            settled = if kept.len() == before { settled + 1 } else { 1 };
            if settled == factors.len() {
                break;
            }
        }
        if kept.is_empty() {
            return Err(Error::Data(message!(
                "no level of `{}` is left with both outcomes, so there is nothing to compare; check `--absorb`",
                names.join("`, `")
            )));
        }
        let weighting = Weighting::of(spec, frame)?;
        let uninformative = weighting.total_seen(frame.count())
            - kept.iter().map(|&row| weighting.seen(row)).sum::<f64>();
        let factor = |index: usize| AbsorbedFactor {
            name: names[index].clone(),
            levels: levels[index],
            dropped_levels: factors[index].1 - levels[index],
        };
        Ok((Self { factors: (0..names.len()).map(factor).collect(), uninformative }, kept))
    }
}
