//! The loops over rounded lines, which are rows or columns.

use fearless_simd::prelude::*;

use crate::simd::prefetch;

/// A multiple of every vector's `f32` lanes, to which lines are padded.
pub(super) const RUN: usize = 32;
/// Lines that share each load of a coefficient or a total.
pub(super) const GROUP: usize = 4;

/// Adding 1.5 · 2²³ rounds to a whole number and leaves it in the low bits.
const ROUNDER: f32 = 12_582_912.0;

type Singles<S> = <S as Simd>::f32s;

/// Lines `first..first + GROUP`, of `length` runs each, with the one before `end` repeated to fill the group.
#[inline(always)]
pub(super) fn group(
    runs: &[[i16; RUN]],
    length: usize,
    first: usize,
    end: usize,
) -> [&[[i16; RUN]]; GROUP] {
    let line = |offset: usize| &runs[(first + offset).min(end - 1) * length..][..length];
    [line(0), line(1), line(2), line(3)]
}

/// Rounds a line's `values`, and returns their step, which is not finite if one of them is not.
#[inline(always)]
pub(super) fn round(values: &[f32], rounded: &mut [i16]) -> f64 {
    // As integers, the bits of sizes keep their order, and a NaN is the greatest.
    let greatest = f32::from_bits(values.iter().fold(0, |most, own| most.max(own.abs().to_bits())));
    let factor = (f32::from(i16::MAX) / greatest).min(f32::MAX);
    for (whole, value) in rounded.iter_mut().zip(values) {
        *whole = (value * factor + ROUNDER).to_bits() as i16;
    }
    f64::from(greatest) / f64::from(i16::MAX)
}

#[inline(always)]
fn widened<S: Simd>(simd: S, run: &[i16; RUN], first: usize) -> Singles<S> {
    Singles::<S>::from_fn(
        simd,
        #[inline(always)]
        |lane| f32::from(run[first + lane]),
    )
}

/// Each vector's product with each of the `lines`. Meanwhile it fetches from `ahead`, one run for every
/// 2^`pace` that it reads.
#[inline(always)]
pub(super) fn group_products<S: Simd, const N: usize>(
    simd: S,
    lines: [&[[i16; RUN]]; GROUP],
    mut vectors: [&[[f32; RUN]]; N],
    (ahead, pace): (*const [i16; RUN], u32),
) -> [[f32; GROUP]; N] {
    let (lanes, length) = (Singles::<S>::LEN, vectors[0].len());
    let lines =
        [&lines[0][..length], &lines[1][..length], &lines[2][..length], &lines[3][..length]];
    (0..N).for_each(|vector| vectors[vector] = &vectors[vector][..length]);
    let mut sums = [[Singles::<S>::splat(simd, 0.0); GROUP]; N];
    for run in 0..length {
        (0..GROUP).for_each(|line| prefetch(ahead.wrapping_add((line * length + run) >> pace)));
        for part in 0..RUN / lanes {
            for line in 0..GROUP {
                let value = widened(simd, &lines[line][run], part * lanes);
                for vector in 0..N {
                    let own = Singles::<S>::from_slice(
                        simd,
                        &vectors[vector][run][part * lanes..][..lanes],
                    );
                    sums[vector][line] = value.mul_add(own, sums[vector][line]);
                }
            }
        }
    }
    let mut totals = [[0.0; GROUP]; N];
    for vector in 0..N {
        for line in 0..GROUP {
            totals[vector][line] = sums[vector][line].reduce_sum();
        }
    }
    totals
}

/// Adds the `lines`, or their squares, times their `factors` to `sums`. Meanwhile it fetches half as many lines from `ahead`.
#[inline(always)]
pub(super) fn add_group<S: Simd, const SQUARED: bool>(
    simd: S,
    lines: [&[[i16; RUN]]; GROUP],
    factors: [f32; GROUP],
    ahead: *const [i16; RUN],
    sums: &mut [[f32; RUN]],
) {
    let (lanes, lines) = (Singles::<S>::LEN, lines.map(|line| &line[..sums.len()]));
    for run in 0..sums.len() {
        (0..GROUP).for_each(|line| prefetch(ahead.wrapping_add((line * sums.len() + run) / 2)));
        for part in 0..RUN / lanes {
            let totals = &mut sums[run][part * lanes..][..lanes];
            let mut total = Singles::<S>::from_slice(simd, totals);
            for line in 0..GROUP {
                let value = widened(simd, &lines[line][run], part * lanes);
                total = (if SQUARED { value * value } else { value }).mul_add(factors[line], total);
            }
            total.store_slice(totals);
        }
    }
}
