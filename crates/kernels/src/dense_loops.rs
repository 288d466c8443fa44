//! The vector loops of a pass over dense values. Each subtracts the column's centre before it
//! multiplies, so that a column far from zero keeps its digits, and accumulates in `f64`.

use fearless_simd::prelude::*;

use crate::real::Real;
use crate::simd::{Lanes, WIDEST, load, prefetch, splat, store, with_simd};

/// Rows or columns that share each load of a coefficient or a gradient. Four leave room in 16
/// vector registers.
const GROUP: usize = 4;
/// The parts of the next block that are prefetched at once. A rough figure that bears only on
/// speed.
const STREAMS: usize = 4;

/// Data smaller than this, a typical second-level cache, are not prefetched.
const CACHED_BYTES: usize = 1 << 20;

/// Consecutive rows of a row-major matrix.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    pub values: &'a [T],
    pub stride: usize,
    pub centres: &'a [f64],
}

impl<'a, T: Real> Rows<'a, T> {
    /// Rows `first..first + GROUP`, with the last of `count` rows repeated to fill the group.
    #[inline(always)]
    fn group(&self, first: usize, count: usize) -> [&'a [T]; GROUP] {
        let row = |offset: usize| {
            &self.values[(first + offset).min(count - 1) * self.stride..][..self.centres.len()]
        };
        [row(0), row(1), row(2), row(3)]
    }

    /// A group's share of the next block, which is fetched in so many `visits`. The product Xβ fetches one
    /// half and the transposed product the other, so memory stays busy while the block is read from cache.
    #[inline(always)]
    fn ahead(&self, (visit, visits): (usize, usize), first: usize, count: usize) -> Prefetcher<T> {
        let done = (visit * count + first) * self.stride / (visits * STREAMS);
        Prefetcher {
            next: self.values.as_ptr().wrapping_add(count * self.stride + done),
            apart: count * self.stride / STREAMS,
            pace: GROUP * WIDEST / (visits * STREAMS),
        }
    }

    /// The block gets so many `visits`, this one included.
    pub fn add_product(self, visits: usize, coefficients: &[f64], eta: &mut [f64]) {
        with_simd!(simd => match visits {
            1 => self.add_product_with::<_, 1>(simd, coefficients, eta),
            _ => self.add_product_with::<_, 2>(simd, coefficients, eta),
        });
    }

    pub fn add_transposed(self, gradients: &[f64], totals: &mut [f64]) {
        with_simd!(simd => self.add_transposed_with(simd, gradients, totals));
    }

    #[inline(always)]
    fn add_product_with<S: Simd, const VISITS: usize>(
        self,
        simd: S,
        coefficients: &[f64],
        eta: &mut [f64],
    ) {
        let (lanes, width, count) = (Lanes::<S>::LEN, self.centres.len(), eta.len());
        let (centres, coefficients) = (self.centres, &coefficients[..width]);
        if width < lanes {
            for column in 0..width {
                for (row_eta, value) in
                    eta.iter_mut().zip(self.values[column..].iter().step_by(self.stride))
                {
                    *row_eta += ((*value).into() - centres[column]) * coefficients[column];
                }
            }
            return;
        }
        // The last vector overlaps the one before it, with zeros for the columns already counted.
        let last = width - lanes;
        let body = last.next_multiple_of(lanes);
        let last_centres = load(simd, centres, last);
        let last_coefficients = Lanes::<S>::from_fn(simd, |lane| {
            if last + lane < body { 0.0 } else { coefficients[last + lane] }
        });
        for (index, eta) in eta.chunks_mut(GROUP).enumerate() {
            let rows = self.group(index * GROUP, count);
            let mut ahead = self.ahead((0, VISITS), index * GROUP, count);
            let (mut sums, whole) = ([splat(simd, 0.0); GROUP], last / WIDEST);
            let lines = [
                runs(rows[0], whole),
                runs(rows[1], whole),
                runs(rows[2], whole),
                runs(rows[3], whole),
            ];
            let shared = [runs(centres, whole), runs(coefficients, whole)];
            for run in 0..whole {
                ahead.fetch();
                for part in 0..WIDEST / lanes {
                    let (centre, coefficient) = (
                        load(simd, &shared[0][run], part * lanes),
                        load(simd, &shared[1][run], part * lanes),
                    );
                    for row in 0..GROUP {
                        sums[row] = (load(simd, &lines[row][run], part * lanes) - centre)
                            .mul_add(coefficient, sums[row]);
                    }
                }
            }
            ahead.fetch();
            let mut position = whole * WIDEST;
            while position < last {
                let (centre, coefficient) =
                    (load(simd, centres, position), load(simd, coefficients, position));
                for row in 0..GROUP {
                    sums[row] =
                        (load(simd, rows[row], position) - centre).mul_add(coefficient, sums[row]);
                }
                position += lanes;
            }
            for row in 0..GROUP {
                let centred = load(simd, rows[row], last) - last_centres;
                if let Some(row_eta) = eta.get_mut(row) {
                    *row_eta += centred.mul_add(last_coefficients, sums[row]).reduce_sum();
                }
            }
        }
    }

    #[inline(always)]
    fn add_transposed_with<S: Simd>(self, simd: S, gradients: &[f64], totals: &mut [f64]) {
        let (lanes, width, count) = (Lanes::<S>::LEN, self.centres.len(), gradients.len());
        let (centres, totals) = (self.centres, &mut totals[..width]);
        if width < lanes {
            for column in 0..width {
                let values = self.values[column..].iter().step_by(self.stride);
                let products = values
                    .zip(gradients)
                    .map(|(x, derivative)| ((*x).into() - centres[column]) * derivative);
                totals[column] += products.sum::<f64>();
            }
            return;
        }
        let last = width - lanes;
        let last_centres = load(simd, centres, last);
        let mut last_totals = splat(simd, 0.0);
        for (index, gradients) in gradients.chunks(GROUP).enumerate() {
            let rows = self.group(index * GROUP, count);
            let mut ahead = self.ahead((1, 2), index * GROUP, count);
            let mut factors = [splat(simd, 0.0); GROUP];
            for row in 0..GROUP {
                factors[row] = splat(simd, *gradients.get(row).unwrap_or(&0.0));
                last_totals =
                    (load(simd, rows[row], last) - last_centres).mul_add(factors[row], last_totals);
            }
            let whole = last / WIDEST;
            let lines = [
                runs(rows[0], whole),
                runs(rows[1], whole),
                runs(rows[2], whole),
                runs(rows[3], whole),
            ];
            let (shared, sums) =
                (runs(centres, whole), &mut totals.as_chunks_mut::<WIDEST>().0[..whole]);
            for run in 0..whole {
                ahead.fetch();
                for part in 0..WIDEST / lanes {
                    let (centre, mut total) = (
                        load(simd, &shared[run], part * lanes),
                        load(simd, &sums[run], part * lanes),
                    );
                    for row in 0..GROUP {
                        total = (load(simd, &lines[row][run], part * lanes) - centre)
                            .mul_add(factors[row], total);
                    }
                    store::<S>(total, &mut sums[run], part * lanes);
                }
            }
            ahead.fetch();
            let mut position = whole * WIDEST;
            while position < last {
                let (centre, mut total) =
                    (load(simd, centres, position), load(simd, totals, position));
                for row in 0..GROUP {
                    total = (load(simd, rows[row], position) - centre).mul_add(factors[row], total);
                }
                store::<S>(total, totals, position);
                position += lanes;
            }
        }
        for column in last.next_multiple_of(lanes)..width {
            totals[column] += last_totals[column - last];
        }
    }
}

/// A block that is being prefetched, in several streams at once, which memory serves faster than
/// one.
struct Prefetcher<T> {
    next: *const T,
    apart: usize,
    pace: usize,
}

impl<T> Prefetcher<T> {
    /// Fetches the share of one run of [`WIDEST`] columns.
    #[inline(always)]
    fn fetch(&mut self) {
        (0..STREAMS).for_each(|stream| prefetch(self.next.wrapping_add(stream * self.apart)));
        self.next = self.next.wrapping_add(self.pace);
    }
}

/// The first `count` runs of [`WIDEST`] values, which can be indexed without a check.
#[inline(always)]
fn runs<T>(values: &[T], count: usize) -> &[[T; WIDEST]] {
    &values.as_chunks().0[..count]
}

/// The same rows of separately stored columns.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a, C> {
    pub columns: &'a [C],
    pub first_row: usize,
    pub centres: &'a [f64],
}

impl<'a, T: Real, C: std::ops::Deref<Target = [T]>> Columns<'a, C> {
    /// Columns `first..first + GROUP` and their centres, with the last repeated to fill the group.
    #[inline(always)]
    fn group(&self, first: usize, count: usize) -> ([&'a [T]; GROUP], [f64; GROUP]) {
        let (mut columns, mut centres) = ([&[][..]; GROUP], [0.0; GROUP]);
        for offset in 0..GROUP {
            let column = (first + offset).min(self.columns.len() - 1);
            columns[offset] = &self.columns[column][self.first_row..][..count];
            centres[offset] = self.centres[column];
        }
        (columns, centres)
    }

    pub fn add_product(&self, coefficients: &[f64], eta: &mut [f64]) {
        with_simd!(simd => self.add_product_with(simd, coefficients, eta));
    }

    pub fn add_transposed(&self, gradients: &[f64], totals: &mut [f64]) {
        // Fetching what is in cache already would only compete with reading it.
        let cached = self
            .columns
            .first()
            .is_some_and(|column| size_of_val(&**column) * self.columns.len() < CACHED_BYTES);
        let pace = if cached { usize::BITS - 1 } else { 0 };
        with_simd!(simd => for (index, totals) in totals.chunks_mut(GROUP).enumerate() {
            let (columns, centres) = self.group(index * GROUP, gradients.len());
            let next_block = columns.map(|column| column.as_ptr_range().end);
            let [sums] = group_products(simd, (columns, centres), [gradients], (next_block, pace));
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        });
    }

    /// The products of whole columns with each of `vectors`, which share each load of a column.
    pub fn transposed_products(&self, vectors: &[&[f64]]) -> Vec<Vec<f64>> {
        let (count, turns) = (vectors[0].len(), vectors.len().div_ceil(3));
        let mut totals = vec![Vec::new(); vectors.len()];
        with_simd!(simd => for first in (0..self.columns.len()).step_by(GROUP) {
            let (group, next) = (self.group(first, count), self.group(first + GROUP, count).0);
            // Each turn fetches its share of the next group, so that memory is never idle.
            let pace = turns.ilog2();
            for (turn, (vectors, totals)) in vectors.chunks(3).zip(totals.chunks_mut(3)).enumerate() {
                let ahead = (next.map(|column| column.as_ptr().wrapping_add((turn * count) >> pace)), pace);
                let sums: &[_] = match *vectors {
                    [a, b, c] => &group_products(simd, group, [a, b, c], ahead),
                    [a, b] => &group_products(simd, group, [a, b], ahead),
                    _ => &group_products(simd, group, [vectors[0]], ahead),
                };
                totals.iter_mut().zip(sums).for_each(|(totals, sums)| totals.extend(sums));
            }
        });
        totals.iter_mut().for_each(|totals| totals.truncate(self.columns.len()));
        totals
    }

    #[inline(always)]
    fn add_product_with<S: Simd>(&self, simd: S, coefficients: &[f64], eta: &mut [f64]) {
        let (lanes, count) = (Lanes::<S>::LEN, eta.len());
        let body = count - count % lanes;
        for (index, given) in coefficients.chunks(GROUP).enumerate() {
            if given.iter().all(|&coefficient| coefficient == 0.0) {
                continue;
            }
            let (columns, centres) = self.group(index * GROUP, count);
            let coefficients: [f64; GROUP] = std::array::from_fn(|c| *given.get(c).unwrap_or(&0.0));
            for position in (0..body).step_by(lanes) {
                let mut sum = load(simd, eta, position);
                for c in 0..GROUP {
                    sum = (load(simd, columns[c], position) - centres[c])
                        .mul_add(coefficients[c], sum);
                }
                store::<S>(sum, eta, position);
            }
            // The same vector arithmetic, so that a row's η does not depend on its position.
            for position in body..count {
                let mut sum = splat(simd, eta[position]);
                for c in 0..GROUP {
                    sum = splat(simd, columns[c][position].into() - centres[c])
                        .mul_add(coefficients[c], sum);
                }
                eta[position] = sum[0];
            }
        }
    }
}

/// Each vector's product with each centred column. Meanwhile it fetches from `ahead`, one value for
/// every 2^`pace` that it reads.
#[inline(always)]
fn group_products<S: Simd, T: Real, const N: usize>(
    simd: S,
    (mut columns, centres): ([&[T]; GROUP], [f64; GROUP]),
    mut vectors: [&[f64]; N],
    (ahead, pace): ([*const T; GROUP], u32),
) -> [[f64; GROUP]; N] {
    let (lanes, count) = (Lanes::<S>::LEN, vectors[0].len());
    (0..N).for_each(|v| vectors[v] = &vectors[v][..count]);
    (0..GROUP).for_each(|c| columns[c] = &columns[c][..count]);
    let (mut sums, body) = ([[splat(simd, 0.0); GROUP]; N], count - count % WIDEST);
    for line in 0..count / WIDEST {
        let first = line * WIDEST;
        (0..GROUP).for_each(|c| prefetch(ahead[c].wrapping_add(first >> pace)));
        for part in 0..WIDEST / lanes {
            for c in 0..GROUP {
                let value = load(simd, &columns[c].as_chunks::<WIDEST>().0[line], part * lanes)
                    - centres[c];
                for v in 0..N {
                    let factor =
                        load(simd, &vectors[v].as_chunks::<WIDEST>().0[line], part * lanes);
                    sums[v][c] = value.mul_add(factor, sums[v][c]);
                }
            }
        }
    }
    let mut totals = [[0.0; GROUP]; N];
    for v in 0..N {
        for c in 0..GROUP {
            let rest = (body..count)
                .map(|index| (columns[c][index].into() - centres[c]) * vectors[v][index]);
            totals[v][c] = sums[v][c].reduce_sum() + rest.sum::<f64>();
        }
    }
    totals
}

/// Σᵢ Πₖ `factors[k][i]`, over the length of the first.
#[inline(always)]
fn sum_of_products<S: Simd, const N: usize>(simd: S, factors: [&[f64]; N]) -> f64 {
    let (lanes, count) = (Lanes::<S>::LEN, factors[0].len());
    let mut sums = [splat(simd, 0.0); GROUP];
    let mut position = 0;
    while position + GROUP * lanes <= count {
        let mut products = [splat(simd, 1.0); GROUP];
        for index in 0..N {
            let run = &factors[index][position..position + GROUP * lanes];
            for part in 0..GROUP {
                let factor = load(simd, run, part * lanes);
                if index + 1 == N {
                    sums[part] = products[part].mul_add(factor, sums[part]);
                } else {
                    products[part] *= factor;
                }
            }
        }
        position += GROUP * lanes;
    }
    let rest: f64 = (position..count)
        .map(|position| factors.iter().map(|factor| factor[position]).product::<f64>())
        .sum();
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() + rest
}

/// Σ aᵢ.
pub fn sum(a: &[f64]) -> f64 {
    with_simd!(simd => sum_of_products(simd, [a]))
}

/// Σ aᵢ bᵢ.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    with_simd!(simd => sum_of_products(simd, [a, b]))
}

/// Σ wᵢ aᵢ bᵢ.
pub fn weighted_dot(weights: &[f64], a: &[f64], b: &[f64]) -> f64 {
    with_simd!(simd => sum_of_products(simd, [weights, a, b]))
}

/// `target += factor · source`.
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    with_simd!(_simd => target.iter_mut().zip(source).for_each(|(t, s)| *t += factor * s));
}

/// Sets each of `targets` to `combine` of itself and the product aᵢ bᵢ.
pub fn with_products(targets: &mut [f64], [a, b]: [&[f64]; 2], combine: impl Fn(f64, f64) -> f64) {
    // The compiler vectorizes this plain loop for the instruction set in use.
    with_simd!(_simd => for (target, (a, b)) in targets.iter_mut().zip(a.iter().zip(b)) {
        *target = combine(*target, a * b);
    })
}

/// Σ aᵢ²/bᵢ, where no bᵢ is negative. A term in which both are zero is zero.
pub fn sum_of_squares_over(a: &[f64], b: &[f64]) -> f64 {
    with_simd!(simd => squares_over_with(simd, a, &b[..a.len()]))
}

#[inline(always)]
fn squares_over_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    const TINY: f64 = 1e-300;
    let (mut sums, body) = (splat(simd, 0.0), a.len() - a.len() % Lanes::<S>::LEN);
    for index in (0..body).step_by(Lanes::<S>::LEN) {
        let own = load(simd, a, index);
        sums += own * own / (load(simd, b, index) + TINY);
    }
    sums.reduce_sum()
        + (body..a.len()).map(|index| a[index] * a[index] / (b[index] + TINY)).sum::<f64>()
}
