//! The bins of a quantity: where numbers are cut, and which bin each row falls in.

use std::borrow::Cow;

use oddsfit_data::{Labels, LevelOrder, float32_twin, format_number, truth};
use oddsfit_kernels::weight_from;

use super::population::{Population, Quantity, Values};
use crate::output::numbers::number;
use crate::results::baseline::Bins;

/// Numbers are cut into tenths, as the index's customary limits assume.
const RANGES: usize = 10;
/// It keeps rounding from deciding a tenth that ends exactly on a row.
const SHARE_MARGIN: f64 = 1e-9;
/// A value this little below a cut, relative to it, is on the cut. The same probability can differ
/// in its last bits between rows or processors, and all rows that are tied at a cut would then
/// change bins.
const CUT_MARGIN: f64 = 1e-13;
/// The significant digits of a cut in a bin's name, unless two would then look alike.
const NAME_DIGITS: i32 = 4;

/// A number for each row, and the rows' weights.
#[derive(Clone, Copy)]
pub(super) struct Weighted<'a>(pub &'a [f64], pub &'a [f64]);

/// A key whose order is that of the finite `value`. Integers compare about twice as fast as floats.
/// Applied to a key's bits, it gives the value's.
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Puts at each of the rising `ranks` the key that a sort would. `keys` begin at the rank `first`.
fn select(keys: &mut [i64], first: usize, ranks: &[usize]) {
    let (lower, rest) = ranks.split_at(ranks.len() / 2);
    if let [middle, upper @ ..] = rest {
        let (below, _, above) = keys.select_nth_unstable(middle - first);
        select(below, first, lower);
        select(above, middle + 1, upper);
    }
}

impl Weighted<'_> {
    /// The finite values of the rows that count, with their weights.
    fn rows(self) -> impl Iterator<Item = (f64, f64)> {
        let rows = self.0.iter().copied().zip(self.1.iter().copied());
        rows.filter(|(value, weight)| value.is_finite() && *weight > 0.0)
    }

    fn weight_from(self, bound: f64) -> f64 {
        weight_from(self.0, self.1, bound)
    }

    /// The value that begins each tenth but the first.
    pub fn tenths(self) -> Vec<f64> {
        let key = |value: f64| flipped((value + 0.0).to_bits() as i64);
        let shares = (1..RANGES).map(|tenth| tenth as f64 / RANGES as f64 + SHARE_MARGIN);
        let mut starts = Vec::new();
        if self.1.iter().fold(true, |same, &weight| same & (weight == self.1[0])) {
            let mut keys = Vec::from_iter(self.0.iter().map(|&value| key(value)));
            if !oddsfit_kernels::sum(self.0).is_finite() {
                keys = self.rows().map(|row| key(row.0)).collect();
            }
            let mut ranks =
                Vec::from_iter(shares.map(|share| (share * keys.len() as f64) as usize));
            ranks.dedup();
            ranks.retain(|&rank| rank < keys.len());
            select(&mut keys, 0, &ranks);
            starts.extend(ranks.into_iter().map(|rank| keys[rank]));
        } else {
            let mut rows = Vec::from_iter(self.rows().map(|(value, weight)| (key(value), weight)));
            rows.sort_unstable_by_key(|row| row.0);
            let total = rows.iter_mut().fold(0.0, |passed, row| {
                row.1 += passed;
                row.1
            });
            let ranks = shares.map(|share| rows.partition_point(|row| row.1 <= share * total));
            starts.extend(ranks.filter_map(|rank| Some(rows.get(rank)?.0)));
        }
        starts.dedup();
        starts.into_iter().map(|key| f64::from_bits(flipped(key) as u64)).collect()
    }

    /// Its distinct values, unless they outnumber the tenths.
    fn few_values(self) -> Option<Vec<f64>> {
        let mut found = Vec::<f64>::new();
        for (value, _) in self.rows() {
            if !found.iter().any(|&own| lowered(own.max(value)) <= own.min(value)) {
                found.push(value + 0.0);
                if found.len() > RANGES {
                    return None;
                }
            }
        }
        Some(found)
    }

    /// Cuts that ties do not blind. Few values get a bin each, and so does a value that fills a
    /// tenth, where plain tenths would put a column of mostly zeros in one bin.
    pub fn cuts(self) -> Vec<f64> {
        if let Some(mut distinct) = self.few_values() {
            distinct.sort_by(f64::total_cmp);
            return distinct.into_iter().skip(1).collect();
        }
        let (mut cuts, total) = (self.tenths(), self.weight_from(f64::MIN));
        let after_a_tie = |&cut: &f64| {
            let beyond = (cut + CUT_MARGIN * cut.abs()).next_up();
            let tied = self.weight_from(lowered(cut)) - self.weight_from(beyond);
            let later = self.rows().map(|row| row.0).filter(|&value| value >= beyond);
            (tied * RANGES as f64 >= total).then(|| later.reduce(f64::min))?
        };
        cuts.extend(Vec::from_iter(cuts.iter().filter_map(after_a_tie)));
        cuts.sort_by(f64::total_cmp);
        cuts.dedup_by(|later, earlier| lowered(*later) <= *earlier);
        cuts
    }

    /// The shares below the first of the `cuts`, from each to the next, and without a value.
    fn shares(self, cuts: &[f64]) -> Vec<f64> {
        // A float32 copy of a value on a cut must not fall below it either.
        let bounds = cuts.iter().map(|&cut| lowered(cut.min(float32_twin(cut))));
        let from = [f64::NEG_INFINITY].into_iter().chain(bounds).map(|own| self.weight_from(own));
        let (from, total) = (Vec::from_iter(from.chain([0.0])), weight_from(self.1, self.1, 0.0));
        let within = from.array_windows().map(|[own, next]| own - next);
        within.chain([total - from[0]]).map(|weight| weight / total).collect()
    }
}

fn lowered(cut: f64) -> f64 {
    cut - CUT_MARGIN * cut.abs()
}

/// The values as numbers, which a later table may hold as `yes` and `no`.
fn as_numbers(values: &Values) -> Cow<'_, [f64]> {
    match values {
        Values::Numbers(numbers) | Values::Points(numbers) => numbers.into(),
        Values::Labels(labels, _) => {
            let number = |level: &String| level.parse().ok().or(truth(level).map(f64::from));
            let numbers = Vec::from_iter(labels.levels().iter().map(number));
            let of_code =
                |&code: &u32| numbers.get(code as usize).copied().flatten().unwrap_or(f64::NAN);
            labels.codes().iter().map(of_code).collect()
        }
        Values::Presence(present) => vec![f64::NAN; present.len()].into(),
    }
}

/// The values as labels, which a later table may hold as numbers.
fn as_labels(values: &Values) -> Cow<'_, Labels<'static>> {
    if let Values::Labels(labels, _) = values {
        return Cow::Borrowed(labels);
    }
    let numbers = as_numbers(values);
    let codes = Vec::from_iter(0..numbers.len() as u32);
    Cow::Owned(Labels::from_categories(codes, &numbers, LevelOrder::Arbitrary))
}

/// The share of the `population` in each of the `bins` of a `quantity`, and last in none. `levels`
/// are the baseline's.
pub(super) fn shares(
    population: &Population,
    quantity: &Quantity,
    bins: &Bins,
    levels: &[String],
) -> Vec<f64> {
    match (bins, &quantity.model_bins) {
        (Bins::Model, Some((codes, names))) => population.shares(codes, names.len() + 1),
        (Bins::Cuts(cuts), _) => {
            Weighted(&as_numbers(&quantity.values), &population.weights.each).shares(cuts)
        }
        (Bins::Commonest(count), _) => {
            let (labels, other) = (as_labels(&quantity.values), levels.len().min(*count) as u32);
            let indices = labels.indices_among(levels);
            let bin = |&code: &u32| {
                indices.get(code as usize).map_or(u32::MAX, |&index| index.min(other))
            };
            population.shares(&Vec::from_iter(labels.codes().iter().map(bin)), other as usize + 2)
        }
        _ => population.shares(&quantity.values.gaps(), 2),
    }
}

/// The names of the same bins, without the last.
pub(super) fn names(quantity: &Quantity, bins: &Bins, levels: &[String]) -> Vec<String> {
    match (bins, &quantity.model_bins) {
        (Bins::Model, Some((_, names))) => names.clone(),
        (Bins::Cuts(cuts), _) if !cuts.is_empty() => {
            let ends = written(cuts);
            let inner = ends.array_windows().map(|[low, high]| format!("{low} ≤ x < {high}"));
            let (first, last) =
                (format!("x < {}", ends[0]), format!("x ≥ {}", ends[ends.len() - 1]));
            [first].into_iter().chain(inner).chain([last]).collect()
        }
        (Bins::Commonest(count), _) => {
            levels.iter().take(*count).cloned().chain(["(other)".into()]).collect()
        }
        _ => vec!["any value".into()],
    }
}

/// The `cuts` with the fewest digits that tell them apart. Whole numbers keep all of theirs.
fn written(cuts: &[f64]) -> Vec<String> {
    let with_digits = |digits: i32| {
        let text = |&cut: &f64| {
            let (exact, rounded) = (format_number(cut), number(cut, digits));
            if cut.fract() == 0.0 || exact.len() <= rounded.len() { exact } else { rounded }
        };
        Vec::from_iter(cuts.iter().map(text))
    };
    let are_distinct = |texts: &Vec<String>| texts.array_windows().all(|[low, high]| low != high);
    let most = f64::DIGITS as i32 + 2;
    (NAME_DIGITS..most).map(with_digits).find(are_distinct).unwrap_or_else(|| with_digits(most))
}
