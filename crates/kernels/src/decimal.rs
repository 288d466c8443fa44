//! Short decimal numbers, read sixteen bytes at a time with no branch on their sign or length.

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
