//! A start for the next strength of a path, from the line through the last two optima.

use super::penalty::Terms;

/// The latest optima, oldest first, each with its strength.
#[derive(Default)]
pub(super) struct Trail(Vec<(f64, Vec<f64>)>);

impl Trail {
    pub fn push(&mut self, strength: f64, at: Vec<f64>) {
        self.0.drain(..self.0.len().saturating_sub(1));
        self.0.push((strength, at));
    }

    /// The same trail in some of its coordinates.
    pub fn within(&self, coordinates: &[usize]) -> Self {
        let narrowed = |at: &[f64]| coordinates.iter().map(|&place| at[place]).collect();
        Self(self.0.iter().map(|(strength, at)| (*strength, narrowed(at))).collect())
    }

    /// The guess at `strength`, in which no coefficient has left zero, crossed it or passed a bound.
    pub fn guess(&self, strength: f64, terms: &[Terms]) -> Option<Vec<f64>> {
        let [(earlier, before), (latest, last)] = &self.0[..] else { return None };
        let reach = (strength / latest).ln() / (latest / earlier).ln();
        let onward = |((before, &last), terms): ((&f64, &f64), &Terms)| {
            let guess = last + reach * (last - before);
            if terms.lasso > 0.0 && guess * last <= 0.0 { 0.0 } else { terms.clamp(guess) }
        };
        (0.0..1.5)
            .contains(&reach)
            .then(|| before.iter().zip(last).zip(terms).map(onward).collect())
    }
}
