//! Short decimal numbers, read a vector at a time with no branch on their sign or length.

#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Simd};

/// A reader of decimals, on a processor that has the instructions for one.
#[derive(Clone, Copy)]
pub struct Decimals(
    #[cfg(target_arch = "x86_64")] Option<Avx2>,
    #[cfg(not(target_arch = "x86_64"))] (),
);

#[cfg(not(target_arch = "x86_64"))]
impl Decimals {
    /// Runs `work` with a reader.
    pub fn with<T>(work: impl FnOnce(Self) -> T) -> T {
        work(Self(()))
    }

    /// Nothing: here every number is left to the general parser.
    pub fn leading(self, _head: &[u8; 16]) -> Option<(f64, usize)> {
        None
    }

    /// Nothing.
    pub fn four(self, _heads: [u64; 4], _lengths: [u64; 4]) -> Option<[f64; 4]> {
        None
    }

    /// Nothing.
    pub fn places(self, _block: &[u8; 64], _bytes: [u8; 3]) -> Option<[u64; 3]> {
        None
    }
}

/// For each length and place of the point, where each of 16 right-aligned digits comes from.
#[cfg(target_arch = "x86_64")]
static SHUFFLES: [[[u8; 16]; 16]; 16] = {
    let (mut all, mut cell) = ([[[0x80; 16]; 16]; 16], 0);
    while cell < 4096 {
        let (length, point, from) = (cell / 256, cell / 16 % 16, cell % 16);
        if from < length && from != point {
            all[length][point][16 - length + from + (from < point && point < length) as usize] =
                from as u8;
        }
        cell += 1;
    }
    all
};

#[cfg(target_arch = "x86_64")]
impl Decimals {
    /// Runs `work`, which should be inlined, compiled for the reader's instructions.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(Self) -> T) -> T {
        match crate::simd::level().as_avx2() {
            Some(avx2) => avx2.vectorize(
                #[inline(always)]
                || work(Self(Some(avx2))),
            ),
            None => work(Self(None)),
        }
    }

    /// For each of `bytes`, a bit for each place in `block` that holds it.
    #[inline(always)]
    pub fn places(self, block: &[u8; 64], bytes: [u8; 3]) -> Option<[u64; 3]> {
        use std::arch::x86_64::*;
        let mut places = self.0.map(|_| [0; 3])?;
        for half in 0..2 {
            for which in 0..3 {
                // SAFETY: the token shows that the processor has AVX2, and the load is within the block.
                let found = unsafe {
                    let text = _mm256_loadu_si256(block[32 * half..].as_ptr().cast());
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(
                        text,
                        _mm256_set1_epi8(bytes[which] as i8),
                    ))
                };
                places[which] |= u64::from(found as u32) << (32 * half);
            }
        }
        Some(places)
    }

    /// The values of four cells, from their first eight bytes and their lengths, if each is no
    /// longer than that and is digits with at most a minus sign and a point.
    #[inline(always)]
    pub fn four(self, heads: [u64; 4], lengths: [u64; 4]) -> Option<[f64; 4]> {
        use std::arch::x86_64::*;
        self.0?;
        // SAFETY: the token shows that the processor has AVX2, and any bits are a valid vector or array.
        unsafe {
            let [heads, lengths] =
                std::mem::transmute::<[[u64; 4]; 2], [__m256i; 2]>([heads, lengths]);
            let (zero, first) = (_mm256_setzero_si256(), _mm256_set1_epi64x(0xff));
            let negative =
                _mm256_cmpeq_epi64(_mm256_and_si256(heads, first), _mm256_set1_epi64x(b'-'.into()));
            let unsigned = _mm256_andnot_si256(
                _mm256_and_si256(negative, first),
                _mm256_xor_si256(heads, _mm256_set1_epi8(b'0' as i8)),
            );
            let spare = _mm256_sub_epi64(_mm256_set1_epi64x(8), lengths);
            let aligned = _mm256_sllv_epi64(unsigned, _mm256_slli_epi64::<3>(spare));
            let points = _mm256_cmpeq_epi8(aligned, _mm256_set1_epi8((b'.' ^ b'0') as i8));
            let (point, whole) = (
                _mm256_and_si256(points, _mm256_sub_epi64(zero, points)),
                _mm256_cmpeq_epi64(points, zero),
            );
            // The digits before the first point move up into its place.
            let moved = _mm256_andnot_si256(
                whole,
                _mm256_sub_epi64(_mm256_slli_epi64::<8>(point), _mm256_set1_epi64x(1)),
            );
            let digits = _mm256_blendv_epi8(aligned, _mm256_slli_epi64::<8>(aligned), moved);
            let count = _mm256_sub_epi64(_mm256_add_epi64(lengths, negative), whole);
            let misfit = _mm256_or_si256(
                _mm256_cmpgt_epi64(zero, spare),
                _mm256_cmpgt_epi64(_mm256_set1_epi64x(2), count),
            );
            let wrong = _mm256_or_si256(misfit, _mm256_subs_epu8(digits, _mm256_set1_epi8(9)));
            if _mm256_testz_si256(wrong, wrong) == 0 {
                return None;
            }
            // A 1 in the point's place reads as the power of ten to divide by.
            let (mut numbers, shift) = ([_mm256_setzero_pd(); 2], _mm256_set1_pd(2f64.powi(52)));
            for (number, digits) in numbers.iter_mut().zip([digits, point]) {
                let fours = _mm256_madd_epi16(
                    _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010a)),
                    _mm256_set1_epi32(0x0001_0064),
                );
                let eights = _mm256_add_epi64(
                    _mm256_mul_epu32(fours, _mm256_set1_epi64x(10_000)),
                    _mm256_srli_epi64::<32>(fours),
                );
                *number = _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(eights), shift), shift);
            }
            let sizes = _mm256_div_pd(numbers[0], _mm256_max_pd(numbers[1], _mm256_set1_pd(1.0)));
            Some(std::mem::transmute::<__m256d, [f64; 4]>(_mm256_or_pd(
                sizes,
                _mm256_castsi256_pd(_mm256_slli_epi64::<63>(negative)),
            )))
        }
    }

    /// The value and length of a minus sign, digits and a point at the start of `head`, if they
    /// are fewer than 16. The digits and the power of ten are exact, so their quotient is correctly rounded.
    #[inline(always)]
    pub fn leading(self, head: &[u8; 16]) -> Option<(f64, usize)> {
        use std::arch::x86_64::*;
        const POWERS: [f64; 16] =
            [1.0, 1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        self.0?;
        // SAFETY: the token shows that the processor has AVX2, and each load is of a 16-byte array.
        unsafe {
            let bytes = _mm_loadu_si128(head.as_ptr().cast());
            let equal = |left, right| _mm_movemask_epi8(_mm_cmpeq_epi8(left, right)) as u32;
            let values = _mm_sub_epi8(bytes, _mm_set1_epi8(b'0' as i8));
            let digits = equal(_mm_min_epu8(values, _mm_set1_epi8(9)), values);
            let (points, negative) =
                (equal(bytes, _mm_set1_epi8(b'.' as i8)), u32::from(head[0] == b'-'));
            let others = !(digits | points | negative);
            let (length, inside) = (others.trailing_zeros() as usize, others ^ (others - 1));
            let points = points & inside;
            if length > 15 || digits & inside == 0 || points & points.wrapping_sub(1) != 0 {
                return None;
            }
            let point = (points | others).trailing_zeros() as usize % 16;
            // The subtraction stops at zero, which is what the sign then counts for.
            let aligned = _mm_shuffle_epi8(
                _mm_subs_epu8(bytes, _mm_set1_epi8(b'0' as i8)),
                _mm_loadu_si128(SHUFFLES[length][point].as_ptr().cast()),
            );
            let fours = _mm_madd_epi16(
                _mm_maddubs_epi16(aligned, _mm_set1_epi16(0x010a)),
                _mm_set1_epi32(0x0001_0064),
            );
            let eights = _mm_cvtsi128_si64(_mm_madd_epi16(
                _mm_packus_epi32(fours, fours),
                _mm_set1_epi32(0x0001_2710),
            ));
            let size = ((eights & 0xffff_ffff) * 100_000_000 + (eights >> 32)) as f64
                / POWERS[(length - point) % 16];
            Some((f64::from_bits(size.to_bits() | u64::from(negative) << 63), length))
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::Decimals;

    #[test]
    fn short_cells_read_as_the_standard_library_reads_them() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for _ in 0..200_000 {
            let text: [u8; 16] =
                std::array::from_fn(|_| b"0123456789012345..-,/:\x1e\xb5"[rng.usize(..24)]);
            let (length, head) =
                (rng.usize(..11), u64::from_le_bytes(*text.first_chunk().unwrap()));
            let want =
                |length| str::from_utf8(&text[..length]).ok()?.parse().ok().map(f64::to_bits);
            Decimals::with(|decimals| {
                let found =
                    decimals.four([head; 4], [length as u64; 4]).map(|values| values[3].to_bits());
                assert_eq!(
                    found,
                    want(length).filter(|_| length <= 8 && decimals.0.is_some()),
                    "{text:?}, {length}"
                );
                if let Some((value, length)) = decimals.leading(&text) {
                    assert_eq!(Some(value.to_bits()), want(length), "{text:?}");
                }
            });
        }
    }
}
