//! What the probes that use lists of addresses have in common.

use crate::Result;
use crate::experiment::List;

/// Loads of one address in a row. The first brings it into the cache and the TLBs.
const IN_A_ROW: usize = 4;
/// The most addresses of [`in_a_row`].
pub const MOST_IN_ROWS: usize = crate::experiment::MAX_ADDRESSES / IN_A_ROW;

/// A list like `base` that shows the time of a hit at each address, whatever else the cache holds.
pub fn in_a_row(base: &List, addresses: impl IntoIterator<Item = u64>) -> List {
    List { timed: addresses.into_iter().flat_map(|address| [address; IN_A_ROW]).collect(), ..base.clone() }
}

/// Those times, from the list's cycles. Each is the least of a few, since a disturbance only slows a load.
pub fn hits(cycles: &[f64]) -> Vec<f64> {
    cycles
        .as_chunks::<IN_A_ROW>()
        .0
        .iter()
        .map(|row| row[1..].iter().copied().fold(f64::INFINITY, f64::min))
        .collect()
}

impl super::Scope<'_> {
    /// The time of a hit at each address, for loads like those of `base`.
    pub(super) fn hits_at(
        &mut self,
        base: &List,
        addresses: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<f64>> {
        let addresses: Vec<u64> = addresses.into_iter().collect();
        let lists: Vec<List> =
            addresses.chunks(MOST_IN_ROWS).map(|some| in_a_row(base, some.iter().copied())).collect();
        Ok(hits(&self.backend.run_lists(&lists)?.concat()))
    }
}
