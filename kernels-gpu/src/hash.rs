//! Random numbers addressed by position, so that any thread, on either side, can compute any of them.

/// The random word at `position` in the sequence that `seed` names (the SplitMix64 generator).
pub const fn random(seed: u64, position: u64) -> u64 {
    let mut word = seed.wrapping_add(position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// Where `value` goes in the shuffle of `0..count` that `seed` names. `value` must be below `count`.
///
/// Each round is a bijection on the smallest power of two that holds `count` values. Repeating the
/// rounds until the result is below `count` makes that a bijection on `0..count`.
pub const fn shuffle(seed: u32, count: u32, mut value: u32) -> u32 {
    let bits = 32 - ((count - 1) | 1).leading_zeros();
    let mask = u32::MAX >> (32 - bits);
    loop {
        let mut key = seed;
        let mut round = 0;
        while round < 3 {
            key = key.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05);
            value = value.wrapping_mul(0x9e37_79b5).wrapping_add(key >> 4) & mask;
            value ^= value >> bits.div_ceil(2);
            round += 1;
        }
        if value < count {
            return value;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_shuffle_holds_every_value_once(seed: u32, count in 1..3000u32) {
            let mut values: Vec<_> = (0..count).map(|value| shuffle(seed, count, value)).collect();
            values.sort_unstable();
            prop_assert!(values.into_iter().eq(0..count));
        }

        #[test]
        fn a_shuffle_has_no_favourite_stride(seed: u32, count in 1000..5000u32) {
            let mut seen = vec![0; count as usize];
            for value in 1..count {
                let step = count + shuffle(seed, count, value) - shuffle(seed, count, value - 1);
                seen[(step % count) as usize] += 1;
            }
            prop_assert!(seen.iter().all(|&times| times < count / 20));
        }
    }
}
