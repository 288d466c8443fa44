//! Vector `exp`, `log1p` and the normal distribution's Mills ratio.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::simd::{Lanes, splat, with_simd};

/// ln 2 in two parts. The first ends in 21 zero bits, so its product with an exponent is exact.
const LN2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0x1f_ffff);
const LN2_LOW: f64 = (std::f64::consts::LN_2 - LN2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding 1.5 · 2⁵² rounds to a whole number and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// 1/2!, 1/3!, …, 1/13!
const EXP_SERIES: [f64; 12] = {
    let mut series = [0.0; 12];
    let (mut factorial, mut index) = (1.0, 0);
    while index < series.len() {
        factorial *= (index + 2) as f64;
        series[index] = 1.0 / factorial;
        index += 1;
    }
    series
};

/// 2/3, 2/5, …, 2/21
const ATANH_SERIES: [f64; 10] = {
    let mut series = [0.0; 10];
    let mut index = 0;
    while index < series.len() {
        series[index] = 2.0 / (2 * index + 3) as f64;
        index += 1;
    }
    series
};

/// Chebyshev interpolant of (x + 1) times the Mills ratio, in powers of (x − 5)/(x + 5).
/// Its error on x ≥ 0 is 3e-17.
const MILLS_SERIES: [f64; 24] = [
    1.1568486282918946,
    -0.2294875382521129,
    0.07778159886873764,
    0.02507217930161715,
    -0.06617760077909461,
    0.06150504584074597,
    -0.03802659218586716,
    0.016348231274349995,
    -0.0042012903289861386,
    1.9530682704042314e-05,
    0.00045704392266072,
    -0.00013437445842160464,
    -2.4805835828998953e-05,
    2.2710081536644496e-05,
    -1.7633721137504215e-07,
    -3.2780889332747656e-06,
    3.2054886338682205e-07,
    4.92889412763629e-07,
    -6.589393318333421e-08,
    -7.821049220473805e-08,
    9.094218432472913e-09,
    1.1281645525139734e-08,
    -7.077031841982677e-10,
    -9.99802240829343e-10,
];

/// Σ cᵢ xⁱ for an even number of terms, as two interleaved Horner chains to halve the latency.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: Lanes<S>, series: &[f64; N]) -> Lanes<S> {
    let square = x * x;
    let (mut even, mut odd) = (splat(simd, series[N - 2]), splat(simd, series[N - 1]));
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(square, series[2 * pair]);
        odd = odd.mul_add(square, series[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

/// 2ⁿ, given n + [`ROUNDER`].
#[inline(always)]
fn power_of_two<S: Simd>(rounded: Lanes<S>) -> Lanes<S> {
    Lanes::<S>::from_bits((rounded.to_bits() + 1023) << 52)
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    let [exponent, reduced] = reduce_for_exp(simd, x);
    exp_of_reduced(simd, exponent, reduced)
}

/// The whole number n and the small r with x = n ln 2 + r.
#[inline(always)]
pub(crate) fn reduce_for_exp<S: Simd>(simd: S, x: Lanes<S>) -> [Lanes<S>; 2] {
    // Unlike `min` and `max`, these keep a NaN on every instruction set.
    let x = x.simd_lt(-746.0).select(splat(simd, -746.0), x);
    let x = x.simd_gt(710.0).select(splat(simd, 710.0), x);
    let exponent = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    [exponent, exponent.mul_add(-LN2_LOW, exponent.mul_add(-LN2_HIGH, x))]
}

/// 2ⁿeʳ.
#[inline(always)]
pub(crate) fn exp_of_reduced<S: Simd>(simd: S, exponent: Lanes<S>, reduced: Lanes<S>) -> Lanes<S> {
    let mantissa =
        (reduced * reduced).mul_add(polynomial(simd, reduced, &EXP_SERIES), reduced) + 1.0;
    // Two factors, since 2ⁿ itself is out of range for subnormal and for the largest results.
    let half = exponent.mul_add(0.5, ROUNDER);
    let rest = exponent - (half - ROUNDER) + ROUNDER;
    mantissa * power_of_two::<S>(half) * power_of_two::<S>(rest)
}

/// ln u + `correction`, for a normal, positive, finite u.
#[inline(always)]
fn corrected_log<S: Simd>(simd: S, u: Lanes<S>, correction: Lanes<S>) -> Lanes<S> {
    let shifted = u.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = Lanes::<S>::from_bits((shifted >> 52) + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let f = Lanes::<S>::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    // ln(1 + f) = 2 atanh(s), arranged so that the exact term f is added last.
    let s = f / (f + 2.0);
    let (square, half_f_squared) = (s * s, f * f * 0.5);
    let series = square.mul_add(polynomial(simd, square, &ATANH_SERIES), half_f_squared);
    let small = s.mul_add(series, exponent.mul_add(LN2_LOW, correction));
    exponent.mul_add(LN2_HIGH, (small - half_f_squared) + f)
}

/// ln x for a normal, positive, finite x.
#[inline(always)]
pub(crate) fn log<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    corrected_log(simd, x, splat(simd, 0.0))
}

/// ln(1 + x) for a finite x above −1, given 1/(1 + x).
#[inline(always)]
pub(crate) fn log1p_given<S: Simd>(simd: S, x: Lanes<S>, reciprocal: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    corrected_log(simd, sum, (x - (sum - 1.0)) * reciprocal)
}

#[inline(always)]
pub(crate) fn log1p<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    let value = log1p_given(simd, x, splat(simd, 1.0) / (x + 1.0));
    let value = x.simd_eq(f64::INFINITY).select(x, value);
    let edge = x.simd_eq(-1.0).select(splat(simd, f64::NEG_INFINITY), splat(simd, f64::NAN));
    x.simd_gt(-1.0).select(value, edge)
}

/// The normal upper tail over the density, for x ≥ 0. It never underflows, as each of them does.
#[inline(always)]
pub(crate) fn mills_ratio<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    polynomial(simd, (x - 5.0) / (x + 5.0), &MILLS_SERIES) / (x + 1.0)
}

#[inline(always)]
fn map_in_place<S: Simd>(simd: S, values: &mut [f64], map: impl Fn(Lanes<S>) -> Lanes<S>) {
    let mut chunks = values.chunks_exact_mut(Lanes::<S>::LEN);
    for chunk in &mut chunks {
        map(Lanes::<S>::from_slice(simd, chunk)).store_slice(chunk);
    }
    let rest = chunks.into_remainder();
    if !rest.is_empty() {
        let padded = map(Lanes::<S>::from_fn(simd, |lane| *rest.get(lane).unwrap_or(&0.0)));
        rest.copy_from_slice(&padded.as_slice()[..rest.len()]);
    }
}

/// Replaces each x by eˣ, within 2 ulp over the whole range.
pub fn exp_in_place(values: &mut [f64]) {
    with_simd!(simd => map_in_place(simd, values, #[inline(always)] |x| exp(simd, x)));
}

/// Replaces each x by ln(1 + x), within 2 ulp over the whole range.
pub fn log1p_in_place(values: &mut [f64]) {
    with_simd!(simd => map_in_place(simd, values, #[inline(always)] |x| log1p(simd, x)));
}
