//! What the transform needs of a 4-vector, for `f32` and for `f64`.

use core::fmt::Debug;
use core::ops::Mul;

use bytemuck::Pod;
use glam::{DMat4, DVec4, Mat4, Vec4};

use super::{BLOCKED, BLOCKED_F64, Kernels, MINIMUM, MINIMUM_F64, Rank, SHORT, TRANSFORM, TRANSFORM_F64};

mod sealed {
    pub trait Sealed {}
}

/// glam's `Vec4` or `DVec4`.
pub trait Vertex:
    sealed::Sealed + Pod + Debug + PartialEq + Send + Sync + From<[Self::Scalar; 4]> + Into<[Self::Scalar; 4]>
{
    /// `f32` or `f64`.
    type Scalar: Pod + PartialOrd + Debug + Send + Sync + Into<f64>;
    /// `Mat4` or `DMat4`.
    type Matrix: Pod + Debug + Send + Sync + Mul<Self, Output = Self>;
    /// An integer with room for a size and an index.
    type Rank: Rank;
    /// The kernels for this type.
    const KERNELS: Kernels<Self>;
    /// The [size](Self::size) of an infinite vertex.
    const INFINITE_SIZE: u128;
    /// Its [square](Self::square).
    const INFINITE_SQUARE: Self::Scalar;

    /// |self|² as an integer that orders the same way, with NaN above infinity.
    ///
    /// It is a float with two more bits of exponent than the scalar, so that no square overflows
    /// or underflows. The GPU and the CPU compute the same bits, except for NaN.
    fn size(self) -> u128;

    /// The size of a vertex with this [square](Self::square), unless that overflowed or underflowed.
    fn size_of_square(square: Self::Scalar) -> Option<u128>;

    /// The |q|² that `size` stands for, as f and e in f · 2^e.
    fn square_of(size: u128) -> (f64, i32);

    /// The sum of the squares in the scalar's own arithmetic, where it can overflow or underflow.
    fn square(parts: [Self::Scalar; 4]) -> Self::Scalar;
}

macro_rules! vertex {
    ($vertex:ty, $matrix:ty, $scalar:ty, $rank:ty, $kernels:expr) => {
        // The block gives each type its own constants.
        const _: () = {
            const FRACTION_BITS: u32 = <$scalar>::MANTISSA_DIGITS - 1;
            const BIAS: u32 = <$scalar>::MAX_EXP as u32 - 1;
            const SHIFT: u32 = BIAS * 3 / 4;
            /// 2^-SHIFT. In a square below this, a term that underflowed could have counted.
            const DOWN: $scalar = <$scalar>::from_bits((((BIAS - SHIFT) as u64) << FRACTION_BITS) as _);
            /// What scaling a vertex by that takes off the bits of its square.
            const STEP: u128 = (2 * SHIFT as u128) << FRACTION_BITS;

            impl sealed::Sealed for $vertex {}

            impl Vertex for $vertex {
                type Scalar = $scalar;
                type Matrix = $matrix;
                type Rank = $rank;
                const KERNELS: Kernels<Self> = $kernels;

                const INFINITE_SIZE: u128 = <$scalar>::INFINITY.to_bits() as u128 + 2 * STEP;
                const INFINITE_SQUARE: $scalar = <$scalar>::INFINITY;

                #[inline(always)]
                fn size(self) -> u128 {
                    let square = Self::square(self.into());
                    Self::size_of_square(square).unwrap_or_else(|| {
                        core::hint::cold_path();
                        // Scaling by a power of two is exact, and brings the square back in range.
                        let (scale, offset) = if square < DOWN { (1.0 / DOWN, 0) } else { (DOWN, 2 * STEP) };
                        u128::from(Self::square((self * scale).into()).to_bits()) + offset
                    })
                }

                #[inline(always)]
                fn size_of_square(square: $scalar) -> Option<u128> {
                    (DOWN..=<$scalar>::MAX).contains(&square).then(|| u128::from(square.to_bits()) + STEP)
                }

                fn square_of(size: u128) -> (f64, i32) {
                    let one = 1u64 << FRACTION_BITS;
                    let fraction = 1.0 + (size as u64 % one) as f64 / one as f64;
                    let exponent = (size >> FRACTION_BITS) as i32 - (BIAS + 2 * SHIFT) as i32;
                    match size {
                        0 => (0.0, 0),
                        _ if size == Self::INFINITE_SIZE => (f64::INFINITY, 0),
                        _ => (fraction, exponent),
                    }
                }

                #[inline(always)]
                fn square([x, y, z, w]: [$scalar; 4]) -> $scalar {
                    // Written out because glam's `dot` adds in an order that depends on the processor.
                    (x * x + y * y) + (z * z + w * w)
                }
            }
        };
    };
}

vertex!(
    Vec4,
    Mat4,
    f32,
    u64,
    Kernels { fused: TRANSFORM, short: Some(SHORT), minimum: MINIMUM, blocked: BLOCKED }
);
vertex!(
    DVec4,
    DMat4,
    f64,
    u128,
    Kernels { fused: TRANSFORM_F64, short: None, minimum: MINIMUM_F64, blocked: BLOCKED_F64 }
);

#[cfg(test)]
mod tests {
    use proptest::num::f32::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    use proptest::prelude::*;

    use super::*;

    fn square<V: Vertex>(vertex: V) -> f64 {
        let (fraction, exponent) = V::square_of(vertex.size());
        fraction * 2f64.powi(exponent)
    }

    proptest! {
        #[test]
        fn a_size_holds_the_square_of_any_finite_vertex(
            parts in prop::array::uniform4(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO),
        ) {
            let [x, y, z, w] = parts.map(|part| f64::from(part).powi(2));
            let exact = (x + y) + (z + w);
            prop_assert!((square(Vec4::from(parts)) - exact).abs() <= exact * 3e-7);
            prop_assert_eq!(square(Vec4::from(parts).as_dvec4()), exact);
        }

        #[test]
        fn an_f64_size_follows_any_power_of_two(parts in prop::array::uniform4(1..1u16 << 12), power in -1074..1012) {
            let vertex = DVec4::from(parts.map(f64::from));
            let scaled = vertex * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
            let (fraction, exponent) = DVec4::square_of(vertex.size());
            prop_assert_eq!(DVec4::square_of(scaled.size()), (fraction, exponent + 2 * power));
        }
    }

    #[test]
    fn ranks_rise_from_zero_through_infinity_to_nan() {
        let narrow = [0.0, 1e-45, 1e-30, 1.0, 1e19, 1e20, f32::MAX, f32::INFINITY, f32::NAN];
        assert!(narrow.map(|part| u64::new(Vec4::splat(part).size(), 0)).is_sorted_by(|a, b| a < b));
        let wide = [0.0, 5e-324, 1e-200, 1.0, 1e150, 1e160, f64::MAX, f64::INFINITY, f64::NAN];
        assert!(wide.map(|part| u128::new(DVec4::splat(part).size(), 0)).is_sorted_by(|a, b| a < b));
        assert!(u64::new(Vec4::splat(-f32::NAN).size(), 0) > u64::new(Vec4::INFINITE_SIZE, 0));
        assert_eq!(square(Vec4::new(1.0, f32::NEG_INFINITY, 0.0, 0.0)), f64::INFINITY);
    }
}
