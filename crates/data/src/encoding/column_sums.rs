//! The sums over a column that a basis is learned from. They merge across the parts of a table.

use serde::{Deserialize, Serialize};

use super::smooth::MOMENTS;

/// A request for sums over a weighted column, which each part of a table can answer alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnQuery(pub(super) Query);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Query {
    /// Σ w r² and Σ w x r², for the next polynomial r of a recurrence before it is scaled.
    Powers { shifts: Vec<f64>, lengths: Vec<f64> },
    /// One round of a radix selection: a histogram, in multiples of `unit`, of the first `wanted`
    /// bits of the sort keys whose first `known` bits are one of `prefixes`.
    Digits { prefixes: Vec<u64>, known: u32, wanted: u32, unit: f64 },
    /// The weight below `low`, and the weight up to `high`.
    Ranks { low: f64, high: f64 },
    /// For each interval between `knots`, Σ w sᵏ, where s is the share of it that lies below a value.
    Moments { knots: Vec<f64> },
    /// The values at two shares of the total weight. This answer alone does not merge, so it is only
    /// for a whole column.
    Select { shares: [f64; 2] },
}

/// The answer to a [`ColumnQuery`].
#[derive(Serialize, Deserialize)]
pub struct ColumnSums {
    pub(super) sums: [f64; 2],
    pub(super) least_weight: f64,
    /// The histogram of [`Query::Digits`]: each key prefix with its weight, in rising order.
    pub(super) digits: Vec<(u64, f64)>,
    /// The sums of [`Query::Moments`].
    pub(super) moments: Vec<[f64; MOMENTS]>,
}

/// The sort key of `value`: a whole number that sorts as it does.
fn sort_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

/// The inverse of [`sort_key`].
pub(super) fn key_value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

/// The value that has `rank` of the weight below it, by quickselect, which takes linear time.
fn select(mut weighted: &mut [(f64, f64)], mut rank: f64) -> f64 {
    while weighted.len() > 1 {
        let middle = weighted.len() / 2;
        weighted.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = weighted.split_at_mut(middle);
        let below: f64 = lower.iter().map(|row| row.1).sum();
        (weighted, rank) = if rank < below { (lower, rank) } else { (upper, rank - below) };
    }
    weighted.first().map_or(f64::NAN, |row| row.0)
}

impl ColumnQuery {
    /// Computes the sums over `values`, with frequency weights if there are any.
    pub fn answer(&self, values: &[f64], weights: Option<&[f64]>) -> ColumnSums {
        let rows = values
            .iter()
            .enumerate()
            .map(|(row, &x)| (x, weights.map_or(1.0, |weights| weights[row])));
        let mut found = ColumnSums {
            sums: [0.0; 2],
            least_weight: f64::INFINITY,
            digits: Vec::new(),
            moments: Vec::new(),
        };
        match &self.0 {
            Query::Powers { shifts, lengths } => rows.for_each(|(x, weight)| {
                let (mut previous, mut next) = (0.0, 1.0);
                for (shift, length) in shifts.iter().zip(lengths) {
                    let current = next / length;
                    (previous, next) = (current, (x - shift) * current - length * previous);
                }
                found.sums[0] += weight * next * next;
                found.sums[1] += weight * next * next * x;
                found.least_weight = found.least_weight.min(weight);
            }),
            Query::Ranks { low, high } => rows.for_each(|(x, weight)| {
                found.sums[0] += weight * f64::from(x < *low);
                found.sums[1] += weight * f64::from(x <= *high);
            }),
            Query::Moments { knots } => {
                found.moments.resize(knots.len() - 1, [0.0; MOMENTS]);
                for (x, mut product) in rows {
                    let interval = knots[1..knots.len() - 1].partition_point(|&knot| knot <= x);
                    let share = (x - knots[interval]) / (knots[interval + 1] - knots[interval]);
                    for moment in &mut found.moments[interval] {
                        (*moment, product) = (*moment + product, product * share);
                    }
                }
            }
            Query::Select { shares } => {
                let mut weighted = Vec::from_iter(rows);
                let total: f64 = weighted.iter().map(|row| row.1).sum();
                found.sums = shares.map(|share| select(&mut weighted, share * total));
            }
            Query::Digits { prefixes, known, wanted, unit } => {
                let keys = rows.map(|(x, weight)| (sort_key(x), weight / unit));
                let chosen =
                    keys.filter(|(key, _)| prefixes.contains(&key.unbounded_shr(64 - known)));
                found.digits.extend(chosen.map(|(key, weight)| (key >> (64 - wanted), weight)));
                found.compact();
            }
        }
        found
    }
}

impl ColumnSums {
    /// Sorts the histogram, and adds up the weights of equal prefixes.
    fn compact(&mut self) {
        self.digits.sort_unstable_by_key(|digit| digit.0);
        self.digits.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
            later.0 == kept.0
        });
    }

    /// Adds the answer for other rows.
    pub fn merge(&mut self, other: Self) {
        oddsfit_kernels::add_scaled(&mut self.sums, 1.0, &other.sums);
        self.least_weight = self.least_weight.min(other.least_weight);
        oddsfit_kernels::add_scaled(
            self.moments.as_flattened_mut(),
            1.0,
            other.moments.as_flattened(),
        );
        self.digits.extend(other.digits);
        self.compact();
    }
}
