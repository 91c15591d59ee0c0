//! Checks that the filler code reaches the GPU at the size that the probes assume.

use anyhow::{Result, ensure};
use kernels_gpu::chase::code::{SEGMENT_ADDITIONS, SEGMENT_BYTES, SEGMENTS};

/// ptxas moves a few of the loop's own instructions in among the first additions.
const SLACK_BYTES: u32 = 256;

/// Checks that every addition is there, and that each segment's worth of them spans a segment.
pub fn check(sass: &str) -> Result<()> {
    let address = |line: &str| u32::from_str_radix(line.split_once("/*")?.1.split_once("*/")?.0, 16).ok();
    let additions: Vec<u32> =
        sass.lines().filter(|line| line.contains(" FADD ")).filter_map(address).collect();
    // One more addition, before them all, works out where the lap ends.
    let expected = (SEGMENTS * SEGMENT_ADDITIONS) as usize;
    ensure!(
        additions.len() == expected + 1,
        "the filler has {} additions, not {expected}",
        additions.len().saturating_sub(1)
    );
    for (segment, starts) in (0..).zip(additions[1..].chunks(SEGMENT_ADDITIONS as usize)) {
        let (found, assumed) = (starts[0].abs_diff(additions[1]), segment * SEGMENT_BYTES);
        ensure!(
            found.abs_diff(assumed) <= SLACK_BYTES,
            "segment {segment} of the filler starts at {found}, not {assumed}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(additions: u32, segment_bytes: u32) -> String {
        let segment =
            |segment| (0..additions).map(move |addition| 16 + segment * segment_bytes + 16 * addition);
        [0].into_iter()
            .chain((0..SEGMENTS).flat_map(segment))
            .map(|address| format!("/*{address:04x}*/ FADD R0, R0, 1 ;\n"))
            .collect()
    }

    #[test]
    fn code_that_shrank_or_spread_is_caught() {
        check(&listing(SEGMENT_ADDITIONS, SEGMENT_BYTES)).unwrap();
        assert!(check(&listing(SEGMENT_ADDITIONS - 1, SEGMENT_BYTES)).is_err());
        assert!(check(&listing(SEGMENT_ADDITIONS, SEGMENT_BYTES + 16)).is_err());
    }
}
