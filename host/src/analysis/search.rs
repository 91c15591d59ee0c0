//! Finds where a test starts to fail, in few rounds of experiments.

/// The greatest value in `holds..fails` that passes a test, given that `holds` does and `fails` does not.
///
/// Each round gives `test` up to `fan_out` values at once, and the search ends when the two ends are
/// `precision` apart. A pass outweighs a failure below it: noise makes loads slow, never fast.
pub fn last_passing<E>(
    (mut holds, mut fails): (u64, u64),
    precision: u64,
    fan_out: usize,
    mut test: impl FnMut(&[u64]) -> Result<Vec<bool>, E>,
) -> Result<u64, E> {
    while fails - holds > precision.max(1) {
        let parts = (fan_out as u64 + 1).min(fails - holds);
        let values: Vec<u64> = (1..parts).map(|part| holds + (fails - holds) * part / parts).collect();
        let passed = test(&values)?.iter().rposition(|&passed| passed);
        holds = passed.map_or(holds, |last| values[last]);
        fails = values.get(passed.map_or(0, |last| last + 1)).copied().unwrap_or(fails);
    }
    Ok(holds)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_finds_any_edge_in_logarithmic_rounds(edge in 0..100_000u64, fan_out in 1..40usize) {
            let mut rounds = 0;
            let found = last_passing::<()>((0, 100_000), 1, fan_out, |values| {
                rounds += 1;
                Ok(values.iter().map(|&value| value <= edge).collect())
            });
            prop_assert_eq!(found, Ok(edge));
            prop_assert!(f64::from(rounds) <= 1e5f64.log(fan_out as f64 + 1.0) + 1.0);
        }
    }
}
