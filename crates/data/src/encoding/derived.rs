//! Encodings derived from a fitted one, with each new coefficient as a linear combination of the
//! old.

use super::variable::VariableKind;
use super::{Encoding, Term};

/// A linear combination: indices of old coefficients, with their multipliers.
type Combination = Vec<(usize, f64)>;

/// For each coefficient of a new encoding, its linear combination of the old ones.
pub type Combinations = Vec<Combination>;

impl Encoding {
    /// The indices of each term's coefficients.
    pub fn spans(&self) -> Vec<std::ops::Range<usize>> {
        let mut next = usize::from(self.intercept);
        let span = |term: &Term| {
            let (start, shape) = (next, self.shape(term));
            next += shape.groups * shape.cells;
            start..next
        };
        self.terms.iter().map(span).collect()
    }

    /// For each of a `term`'s coefficients, the level of each of its factors.
    pub fn cell_levels(&self, term: &Term) -> Vec<Vec<String>> {
        self.parts(term).fold(vec![Vec::new()], |earlier, (variable, skipped)| {
            let with = |column: usize| {
                let level = match &variable.kind {
                    VariableKind::Factor { levels, .. } => &levels[column..=column],
                    _ => &[],
                };
                earlier.iter().map(move |own| [own, level].concat())
            };
            (skipped..variable.width()).flat_map(with).collect()
        })
    }

    /// The encoding without the terms that are `dropped`, and without any variable that only those
    /// had.
    pub fn without(&self, dropped: &[bool]) -> (Self, Combinations) {
        let kept = || {
            self.terms
                .iter()
                .zip(self.spans())
                .zip(dropped)
                .filter(|term| !term.1)
                .map(|term| term.0)
        };
        let mut used = Vec::from_iter(kept().flat_map(|(term, _)| term.variables.clone()));
        used.sort_unstable();
        used.dedup();
        let renumbered = |term: &Term| Term {
            variables: term
                .variables
                .iter()
                .map(|variable| used.partition_point(|own| own < variable))
                .collect(),
            contrasted: term.contrasted.clone(),
        };
        let encoding = Self {
            intercept: self.intercept,
            variables: used.iter().map(|&variable| self.variables[variable].clone()).collect(),
            terms: kept().map(|(term, _)| renumbered(term)).collect(),
            offsets: self.offsets.clone(),
        };
        let positions = (0..usize::from(self.intercept)).chain(kept().flat_map(|(_, span)| span));
        (encoding, positions.map(|position| vec![(position, 1.0)]).collect())
    }

    /// Stops labels that the fit never saw from joining the rare ones that were pooled.
    pub fn tell_unseen_apart(&mut self) {
        for variable in &mut self.variables {
            if let VariableKind::Factor { tells_unseen_apart, .. } = &mut variable.kind {
                *tells_unseen_apart = true;
            }
        }
    }

    /// The encoding in which each factor has one more level, which stands for all unseen ones. Its
    /// effect is the mean of the others', weighted by their shares of the fitted rows.
    pub fn with_average_levels(&self) -> (Self, Combinations) {
        let mut combinations = vec![vec![(0, 1.0)]; usize::from(self.intercept)];
        for (term, span) in self.terms.iter().zip(self.spans()) {
            let (mut own, mut stride): (Combinations, _) = (vec![vec![(span.start, 1.0)]], 1);
            for (variable, skipped) in self.parts(term) {
                let count = variable.levels().map_or(variable.width(), <[_]>::len);
                let mut columns =
                    Vec::from_iter((0..count - skipped).map(|column| vec![(column, 1.0)]));
                if let VariableKind::Factor { shares, .. } = &variable.kind {
                    let share =
                        |level: usize| shares.get(level).copied().unwrap_or((count as f64).recip());
                    columns.push(
                        (skipped..count).map(|level| (level - skipped, share(level))).collect(),
                    );
                }
                let product = |(earlier, column): (&Combination, &Combination)| {
                    let with = |&(position, factor): &(usize, f64)| {
                        column
                            .iter()
                            .map(move |(index, share)| (position + index * stride, factor * share))
                    };
                    earlier.iter().flat_map(with).collect()
                };
                own = columns
                    .iter()
                    .flat_map(|column| own.iter().map(move |earlier| (earlier, column)))
                    .map(product)
                    .collect();
                stride *= variable.width() - skipped;
            }
            combinations.append(&mut own);
        }
        let mut encoding = self.clone();
        for variable in &mut encoding.variables {
            if let VariableKind::Factor { levels, fitted, shares, has_average_level, .. } =
                &mut variable.kind
            {
                levels.splice(*fitted.., ["(average)".into()]);
                (*fitted, *shares, *has_average_level) = (levels.len(), Vec::new(), true);
            }
        }
        (encoding, combinations)
    }
}
