//! The CPU's sums of the noise, which every read is checked against.

use std::collections::HashMap;

use kernels_gpu::bandwidth::pattern::{self, Pattern};
use rayon::prelude::*;

/// Quads that are added up together. Every tile is a multiple of it, being whole warps.
const CHUNK: usize = 32;

/// Running totals for each stride, so that gigabytes are added up once and not for every launch.
#[derive(Debug, Default)]
pub struct NoiseSums(HashMap<u32, Vec<u32>>);

impl NoiseSums {
    /// The wrapping sum of the words of `count` quads of `pattern`, `stride` quads apart.
    pub fn of(&mut self, pattern: Pattern, count: u64, stride: u32) -> u32 {
        let totals = self.0.entry(stride).or_insert_with(|| vec![0]);
        let (known, wanted) = (totals.len(), count as usize / CHUNK);
        totals.par_extend((known - 1..wanted).into_par_iter().map(|chunk| {
            let quad = |place: usize| Pattern::NOISE.at((chunk * CHUNK + place) as u32 * stride);
            (0..CHUNK).map(quad).map(pattern::sum).fold(0, u32::wrapping_add)
        }));
        for chunk in known..totals.len() {
            totals[chunk] = totals[chunk].wrapping_add(totals[chunk - 1]);
        }
        totals[wanted].wrapping_mul(pattern.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn remembered_sums_are_plain_sums(asked in prop::collection::vec((any::<u32>(), 0..40u32, 1..4u32), 1..8)) {
            let mut sums = NoiseSums::default();
            for (key, chunks, stride) in asked {
                let count = chunks * CHUNK as u32;
                let words = (0..count).flat_map(|index| Pattern(key).at(index * stride).to_array());
                prop_assert_eq!(sums.of(Pattern(key), count.into(), stride), words.fold(0, u32::wrapping_add));
            }
        }
    }
}
