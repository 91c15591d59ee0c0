//! A vertex's size and index as one integer, so that "the smallest, and the first of equals" is a
//! plain minimum, which the GPU can take atomically.

use core::fmt::Debug;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

const INDEX_BITS: u32 = 31;
const BLOCK_BITS: u32 = 20;
/// The most vertices in one launch.
pub const INDEX_LIMIT: u64 = 1 << INDEX_BITS;
/// The most blocks in a launch whose ranks are [wide](Rank::WIDE).
pub const WIDE_BLOCK_LIMIT: u32 = 1 << BLOCK_BITS;
const BLOCK_MASK: u64 = (1 << BLOCK_BITS) - 1;

/// A [size](super::Vertex::size) above a 31-bit index.
pub trait Rank: Pod + Ord + Debug + Send + Sync + Into<u128> {
    /// The 32-bit words that it fills.
    const WORDS: u32;
    /// Whether it is too wide for an atomic.
    const WIDE: bool = Self::WORDS > 2;
    /// No vertex. Its size is that of a NaN.
    const NONE: Self;

    /// The rank with these bits.
    fn from_bits(bits: u128) -> Self;

    /// The rank of the vertex at `index`, which is below [`INDEX_LIMIT`].
    #[inline(always)]
    fn new(size: u128, index: u32) -> Self {
        Self::from_bits(size << INDEX_BITS | u128::from(index))
    }

    /// The size and the index.
    fn split(self) -> (u128, u64) {
        (self.into() >> INDEX_BITS, self.into() as u64 % INDEX_LIMIT)
    }
}

impl Rank for u64 {
    const WORDS: u32 = 2;
    const NONE: Self = Self::MAX;

    #[inline(always)]
    fn from_bits(bits: u128) -> Self {
        bits as Self
    }
}

impl Rank for u128 {
    const WORDS: u32 = 3;
    const NONE: Self = Self::MAX >> 32;

    #[inline(always)]
    fn from_bits(bits: u128) -> Self {
        bits
    }
}

/// What the blocks of a launch agree on. Each lowers both words atomically, and none waits.
///
/// A narrow rank is all in `first`. A wide one stays in its block's own slot, and the words hold
/// its top 44 bits above the block's number. They end up naming the first and the last block that
/// tie on those bits, which is nearly always one block.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Answer {
    /// Of ties, the lowest block wins this word.
    pub first: u64,
    /// Of ties, the highest block wins this word.
    pub last: u64,
}

impl Answer {
    /// The answer before any block has reported.
    pub const NONE: Self = Self { first: u64::MAX, last: u64::MAX };

    /// What the block with this least wide rank reports.
    #[inline(always)]
    pub fn of_block<R: Rank>(least: R, block: u32) -> Self {
        let top = (least.into() >> (32 * R::WORDS - 64)) as u64;
        let first = top & !BLOCK_MASK | u64::from(block);
        Self { first, last: first ^ BLOCK_MASK }
    }

    /// The blocks among whose wide ranks the least is.
    pub fn blocks(self) -> Range<usize> {
        (self.first & BLOCK_MASK) as usize..(!self.last & BLOCK_MASK) as usize + 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn size_comes_first_then_the_index_and_none_is_last() {
        let ranks = [u64::new(1, 3), u64::new(1, 4), u64::new(2, 0), u64::NONE];
        assert!(ranks.is_sorted_by(|a, b| a < b));
        assert_eq!(u128::new(1 << 64, 7).split(), (1 << 64, 7));
    }

    proptest! {
        #[test]
        fn an_answer_brackets_the_block_with_the_least_wide_rank(
            sizes in prop::collection::vec(prop::option::of((0..3u128, 0..3u128)), 1..40),
        ) {
            let rank = |size: &Option<(u128, u128)>| size.map_or(u128::NONE, |(high, low)| u128::new(high << 50 | low, 0));
            let ranks: Vec<_> = sizes.iter().map(rank).collect();
            let answer = ranks.iter().zip(0..).fold(Answer::NONE, |all, (&rank, block)| {
                let own = Answer::of_block(rank, block);
                Answer { first: all.first.min(own.first), last: all.last.min(own.last) }
            });
            prop_assert_eq!(ranks[answer.blocks()].iter().min(), ranks.iter().min());
        }
    }
}
