//! The data that bandwidth kernels move. No hardware can compress it, and either side can compute it.

use glam::UVec4;

/// Noise multiplied by a key, which should be odd.
///
/// Being linear in the key makes checks cheap: a sum of patterns is a pattern, and the CPU adds up
/// the noise of a buffer once, whatever keys it comes to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Pattern(pub u32);

/// What a triad multiplies its second source by. It is even, so that the result's key is odd.
pub const TRIAD_FACTOR: u32 = 6;

impl Pattern {
    /// The noise itself.
    pub const NOISE: Self = Self(1);

    /// The 16 bytes at `index`.
    #[inline(always)]
    pub fn at(self, index: u32) -> UVec4 {
        let x = mix(index);
        let y = mix(x);
        let z = mix(y);
        UVec4::new(x, y, z, mix(z)).wrapping_mul(UVec4::splat(self.0))
    }

    /// The pattern that a triad makes of this one and `second`.
    pub fn triad(self, second: Self) -> Self {
        Self(self.0.wrapping_add(second.0.wrapping_mul(TRIAD_FACTOR)))
    }
}

/// A bijection that is cheap enough for a kernel to write its results at the speed of L2.
#[inline(always)]
fn mix(word: u32) -> u32 {
    let product = word.wrapping_mul(0x9e37_79b5).wrapping_add(0x7f4a_7c15);
    product ^ (product >> 15)
}

/// `first + TRIAD_FACTOR × second`, wrapping.
#[inline(always)]
pub fn triad(first: UVec4, second: UVec4) -> UVec4 {
    first.wrapping_add(second.wrapping_mul(UVec4::splat(TRIAD_FACTOR)))
}

/// The wrapping sum of the four words.
#[inline(always)]
pub fn sum(quad: UVec4) -> u32 {
    quad.x.wrapping_add(quad.y).wrapping_add(quad.z).wrapping_add(quad.w)
}

/// Where a walk through `count` quads goes after loading `word`. `salt` differs at every step, so
/// that the walk never falls into a cycle that a cache could hold.
#[inline(always)]
pub fn next_index(word: u32, salt: u32, count: u32) -> u32 {
    ((u64::from(word ^ mix(salt)) * u64::from(count)) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_triad_of_patterns_is_a_pattern(first: u32, second: u32, index: u32) {
            let (first, second) = (Pattern(first), Pattern(second));
            prop_assert_eq!(triad(first.at(index), second.at(index)), first.triad(second).at(index));
        }

        #[test]
        fn a_walk_stays_in_its_buffer(word: u32, salt: u32, count in 1u32..) {
            prop_assert!(next_index(word, salt, count) < count);
        }
    }

    #[test]
    fn every_bit_changes_about_half_the_time_from_one_word_to_the_next() {
        let words: Vec<u32> = (0..4096).flat_map(|index| Pattern(3).at(index).to_array()).collect();
        for bit in 0..32 {
            let changes = words.windows(2).filter(|pair| (pair[0] ^ pair[1]) >> bit & 1 == 1).count();
            assert!(changes.abs_diff(words.len() / 2) < words.len() / 20, "bit {bit}: {changes}");
        }
    }
}
