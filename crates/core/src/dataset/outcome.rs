//! What was observed in each row.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// What was observed in each row.
#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome<'a> {
    /// A 0 or 1 for each equation, row after row.
    Flags(Cow<'a, [u8]>),
    /// The number of each row's class.
    Classes(Cow<'a, [u32]>),
    /// A share between 0 and 1 for each equation or class, row after row.
    Shares(Cow<'a, [f64]>),
}

impl Outcome<'_> {
    /// The share of `class`, one of `classes`, in `row`.
    #[inline]
    pub fn share(&self, row: usize, class: usize, classes: usize) -> f64 {
        match self {
            Self::Flags(flags) => f64::from(flags[row * classes + class]),
            Self::Classes(labels) => f64::from(labels[row] as usize == class),
            Self::Shares(shares) => shares[row * classes + class],
        }
    }

    /// Sets `targets` to the shares of `rows`, one class after another.
    pub(super) fn fill(&self, rows: Range<usize>, classes: usize, targets: &mut Vec<f64>) {
        targets.clear();
        match self {
            Self::Flags(flags) if classes == 1 => {
                targets.extend(flags[rows].iter().map(|&flag| f64::from(flag)))
            }
            Self::Classes(labels) => {
                targets.resize(rows.len() * classes, 0.0);
                for (index, &label) in labels[rows.clone()].iter().enumerate() {
                    targets[label as usize * rows.len() + index] = 1.0;
                }
            }
            _ => (0..classes).for_each(|class| {
                targets.extend(rows.clone().map(|row| self.share(row, class, classes)))
            }),
        }
    }

    /// Adds the outcomes of more rows, which are of the same kind.
    pub fn append(&mut self, other: &Outcome) {
        match (self, other) {
            (Self::Flags(own), Outcome::Flags(more)) => own.to_mut().extend_from_slice(more),
            (Self::Classes(own), Outcome::Classes(more)) => own.to_mut().extend_from_slice(more),
            (Self::Shares(own), Outcome::Shares(more)) => own.to_mut().extend_from_slice(more),
            _ => unreachable!("one model has one kind of outcome"),
        }
    }

    /// A copy of some of the `total` rows.
    pub fn gather(&self, rows: &[usize], total: usize) -> Outcome<'static> {
        fn copy<T: Copy>(values: &[T], rows: &[usize], total: usize) -> Cow<'static, [T]> {
            let width = values.len() / total;
            rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
        }
        match self {
            Self::Flags(flags) => Outcome::Flags(copy(flags, rows, total)),
            Self::Classes(labels) => Outcome::Classes(copy(labels, rows, total)),
            Self::Shares(shares) => Outcome::Shares(copy(shares, rows, total)),
        }
    }
}
