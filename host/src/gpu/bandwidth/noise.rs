//! The CPU's own copy of the noise, which every read and every copy to the host is checked against.

use std::collections::HashMap;
use std::ops::Range;

use glam::UVec4;
use kernels_gpu::bandwidth::pattern::{self, Pattern};
use multiversion::multiversion;
use rayon::prelude::*;

use crate::{Error, Result};

/// Quads that one core takes at a time, in about 10 us.
const CHUNK: u32 = 1 << 14;

/// Running totals for each stride, so that gigabytes are added up once and not for every launch.
#[derive(Debug, Default)]
pub struct NoiseSums(HashMap<u32, Vec<u32>>);

impl NoiseSums {
    /// The wrapping sum of the words of `count` quads of `pattern`, `stride` quads apart.
    pub fn of(&mut self, pattern: Pattern, count: u64, stride: u32) -> u32 {
        let (count, place) = (count as u32, |number: u32| number.wrapping_mul(stride));
        let totals = self.0.entry(stride).or_insert_with(|| vec![0]);
        let (known, wanted) = (totals.len(), count / CHUNK);
        totals.par_extend(chunk_sums(known as u32 - 1..wanted, place));
        for chunk in known..totals.len() {
            totals[chunk] = totals[chunk].wrapping_add(totals[chunk - 1]);
        }
        totals[wanted as usize].wrapping_add(run_sum(wanted * CHUNK..count, place)).wrapping_mul(pattern.0)
    }
}

/// The wrapping sum of the words of `count` quads of `pattern`. `place` gives each one's index from its number.
pub fn sum_at(pattern: Pattern, count: u32, place: impl Fn(u32) -> u32 + Copy + Send + Sync) -> u32 {
    let whole = chunk_sums(0..count / CHUNK, place).reduce(|| 0, u32::wrapping_add);
    whole.wrapping_add(run_sum(count - count % CHUNK..count, place)).wrapping_mul(pattern.0)
}

fn chunk_sums(
    chunks: Range<u32>,
    place: impl Fn(u32) -> u32 + Copy + Send + Sync,
) -> impl IndexedParallelIterator<Item = u32> {
    chunks.into_par_iter().map(move |chunk| run_sum(chunk * CHUNK..(chunk + 1) * CHUNK, place))
}

/// The compiler vectorises this across quads, as widely as this processor allows.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn run_sum<F: Fn(u32) -> u32>(numbers: Range<u32>, place: F) -> u32 {
    let mut total = 0u32;
    for number in numbers {
        total = total.wrapping_add(pattern::sum(Pattern::NOISE.at(place(number))));
    }
    total
}

/// Checks that the words that a kernel's reads were added to have the `expected` total.
pub fn check_sums(sums: &[u32], expected: u32) -> Result<()> {
    match sums.iter().copied().fold(0, u32::wrapping_add) {
        found if found == expected => Ok(()),
        found => Err(Error::Verification(format!("the reads add up to {found:#x}, not {expected:#x}"))),
    }
}

/// The index of the first quad that is not `pattern`'s.
pub fn first_wrong(quads: &[UVec4], pattern: Pattern) -> Option<usize> {
    let chunks = quads.par_chunks(CHUNK as usize).enumerate();
    let chunk = chunks.position_first(|(chunk, quads)| differs(quads, chunk as u32 * CHUNK, pattern))?;
    (chunk * CHUNK as usize..quads.len()).find(|&index| quads[index] != pattern.at(index as u32))
}

/// Whether any of the quads from index `first` on is wrong. With no early exit, it can be vectorised.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn differs(quads: &[UVec4], first: u32, pattern: Pattern) -> bool {
    let mut wrong_bits = 0;
    for (offset, &quad) in quads.iter().enumerate() {
        let UVec4 { x, y, z, w } = quad ^ pattern.at(first + offset as u32);
        wrong_bits |= x | y | z | w;
    }
    wrong_bits != 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn remembered_sums_are_plain_sums(asked in prop::collection::vec((any::<u32>(), 0..4 * CHUNK, 1..4u32), 1..8)) {
            let mut sums = NoiseSums::default();
            for (key, count, stride) in asked {
                let words = (0..count).flat_map(|index| Pattern(key).at(index * stride).to_array());
                let plain = words.fold(0, u32::wrapping_add);
                prop_assert_eq!(sums.of(Pattern(key), count.into(), stride), plain);
                prop_assert_eq!(sum_at(Pattern(key), count, |number| number * stride), plain);
            }
        }

        #[test]
        fn one_wrong_bit_is_found_wherever_it_is(index in 0..2 * CHUNK as usize + 5, bit in 0..128usize) {
            let mut quads = Vec::from_iter((0..2 * CHUNK + 5).map(|index| Pattern(3).at(index)));
            prop_assert_eq!(first_wrong(&quads, Pattern(3)), None);
            quads[index][bit / 32] ^= 1 << (bit % 32);
            prop_assert_eq!(first_wrong(&quads, Pattern(3)), Some(index));
        }
    }
}
