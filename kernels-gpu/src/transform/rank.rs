//! A vertex's magnitude and index as one integer, so that "the smallest, and the first of equals"
//! is a plain minimum, which the GPU can take atomically.

use bytemuck::{Pod, Zeroable};
use glam::{DVec4, Vec4};

/// Orders vertices by |q|², then by index.
///
/// The high 33 bits are |q|² with the 23 fraction bits of an `f32` and a 10-bit exponent, which is
/// enough for the square of any `f32`. The low 31 bits are the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rank(pub u64);

const INDEX_BITS: u32 = 31;
const FRACTION_BITS: u32 = 23;
/// What is added to an exponent to store it.
const BIAS: u64 = 511;
/// Fraction bits that an `f64` has beyond an `f32`.
const EXTRA_F64_BITS: u32 = 29;
const FROM_F32: u64 = (BIAS - 127) << FRACTION_BITS;
const FROM_F64: u64 = (1023 - BIAS) << FRACTION_BITS;
const INFINITE: u64 = (2 * BIAS) << FRACTION_BITS;

impl Rank {
    /// No vertex. It loses to every vertex that is not NaN.
    pub const NONE: Self = Self(u64::MAX);
    /// Indices must be below this.
    pub const INDEX_LIMIT: u64 = 1 << INDEX_BITS;

    /// The rank of `q` at `index`, or [`Rank::NONE`] if it holds a NaN.
    #[inline(always)]
    pub fn of(q: Vec4, index: u32) -> Self {
        // Written out because glam's `dot` adds in an order that depends on the processor.
        let squares = q * q;
        let square = (squares.x + squares.y) + (squares.z + squares.w);
        // Below this, a term that underflowed could have counted.
        let size = if (1e-30..=f32::MAX).contains(&square) {
            u64::from(square.to_bits()) + FROM_F32
        } else {
            core::hint::cold_path();
            let square = DVec4::from(q).length_squared();
            if square.is_nan() {
                return Self::NONE;
            }
            (square.to_bits() >> EXTRA_F64_BITS).saturating_sub(FROM_F64).min(INFINITE)
        };
        Self(size << INDEX_BITS | u64::from(index))
    }

    /// The index and |q|², unless this is [`Rank::NONE`].
    pub fn split(self) -> Option<(u32, f64)> {
        let square = match self.0 >> INDEX_BITS {
            0 => 0.0,
            INFINITE => f64::INFINITY,
            size if size > INFINITE => return None,
            size => f64::from_bits((size + FROM_F64) << EXTRA_F64_BITS),
        };
        Some(((self.0 % Self::INDEX_LIMIT) as u32, square))
    }
}

#[cfg(test)]
mod tests {
    use proptest::num::f32::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_rank_holds_the_square_of_any_finite_vertex(
            parts in prop::array::uniform4(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO),
            index in 0..1u32 << 31,
        ) {
            let exact: f64 = parts.iter().map(|&part| f64::from(part).powi(2)).sum();
            let (found, square) = Rank::of(parts.into(), index).split().unwrap();
            prop_assert_eq!(found, index);
            prop_assert!((square - exact).abs() <= exact * 3e-7);
        }
    }

    #[test]
    fn ranks_rise_from_zero_through_infinity_to_nan() {
        let sizes = [0.0, 1e-45, 1e-30, 1e-15, 1.0, 1e19, 1e20, f32::MAX, f32::INFINITY, f32::NAN];
        let ranks = sizes.map(|size| Rank::of(Vec4::X * size + Vec4::Y * 0.0, 0));
        assert!(ranks[..8].is_sorted_by(|a, b| a < b));
        assert!(ranks[7] < Rank::of(Vec4::INFINITY, 0));
        assert_eq!(Rank::of(Vec4::INFINITY, 7).split(), Some((7, f64::INFINITY)));
        assert_eq!(ranks[9], Rank::NONE);
        assert_eq!(Rank::NONE.split(), None);
    }

    #[test]
    fn the_lower_index_wins_a_tie() {
        assert!(Rank::of(Vec4::X, 3) < Rank::of(-Vec4::W, 4));
    }
}
