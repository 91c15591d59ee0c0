//! One launch of a gather or a scatter, as plain data, and what the CPU expects of it.

use kernels_gpu::bandwidth::Pattern;
use kernels_gpu::bandwidth::rows::Picks;

use super::{Operation, QUAD, Sweep, noise};
use crate::Result;
use crate::error::require;
use crate::units::{Bytes, GIB};

/// A pass picks rows that take this many times the size of L2, so the next finds none of them there.
const PASS_FACTOR: u64 = 4;
/// A row takes at least this much of L2 and of DRAM's time.
const LEAST_ROOM: u64 = 64;
/// The longest row. A pass is a whole number of these.
const LONGEST_ROW: u32 = 16 << 10;

/// Passes over rows of a table that are picked at random. Each pass picks the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The bytes of a row: a power of two from 16 B to 16 KiB.
    pub row: u32,
    /// The bytes that they are picked from.
    pub table: u64,
    /// The bytes that a pass picks, rounded down to 16 KiB.
    pub pass: u64,
    /// How many passes there are.
    pub passes: u32,
    /// Whether a pass picks no row twice, for which the table must be a power of two. Otherwise each
    /// pick is from all the rows.
    pub distinct: bool,
}

impl Rows {
    /// Enough rows that an L2 of this size keeps none for the next pass, and enough passes to time.
    pub fn new(row: u32, table: u64, l2: u64) -> Self {
        let room = PASS_FACTOR * l2;
        let pass = (room * u64::from(row) / LEAST_ROOM.max(row.into())).next_multiple_of(LONGEST_ROW.into());
        Self { row, table, pass, passes: (2 * GIB).div_ceil(room.max(1)) as u32, distinct: false }
    }

    /// The bytes of all the rows that are picked.
    pub fn bytes(&self) -> u64 {
        self.sweep(Sweep::DEPTHS[0]).bytes()
    }

    /// The rows as if they lay side by side, which is how the kernels go over them.
    pub(super) fn sweep(&self, depth: u32) -> Sweep {
        let footprint = self.pass - self.pass % u64::from(LONGEST_ROW);
        Sweep { depth, passes: self.passes, ..Sweep::new(Operation::Read, footprint) }
    }

    /// The kernels' view of it, if it is sound for a table of `span` bytes that repeats after `held`.
    pub(super) fn picks(&self, span: u64, held: u64) -> Result<Picks> {
        let Self { row, table, pass, distinct, .. } = *self;
        require!(
            row.is_power_of_two() && (QUAD as u32..=LONGEST_ROW).contains(&row),
            "a row is a power of two from 16 B to 16 KiB, not {row} B"
        );
        require!(table <= span, "{} do not fit in a table of {}", Bytes(table), Bytes(span));
        let rows = table / u64::from(row);
        require!((2..=u32::MAX.into()).contains(&rows), "a table has 2 to {} rows, not {rows}", u32::MAX);
        require!(pass / QUAD <= u32::MAX.into(), "a pass picks less than 64 GiB, not {}", Bytes(pass));
        require!(
            !distinct || (table.is_power_of_two() && pass <= table),
            "distinct rows need a table that is a power of two, and no smaller than a pass"
        );
        Ok(Picks {
            rows: rows as u32,
            row_bits: (row / QUAD as u32).ilog2(),
            period_bits: if distinct { rows.ilog2() } else { u32::BITS },
            held_mask: ((held / QUAD).next_power_of_two() - 1) as u32,
        })
    }

    /// The wrapping sum of the words that one pass picks from a table that holds `held`.
    pub(super) fn sum(&self, picks: Picks, held: Pattern) -> u32 {
        let count = (self.sweep(1).footprint / QUAD) as u32;
        noise::sum_at(held, count, move |index| picks.held_at(picks.quad(index)))
    }
}

#[cfg(test)]
mod tests {
    use kernels_gpu::bandwidth::pattern;

    use super::*;
    use crate::units::{KIB, MIB};

    #[test]
    fn only_the_rows_own_bytes_count_and_short_rows_are_picked_more_often() {
        let [short, long] = [32, 512].map(|row| Rows::new(row, 2 * GIB, 64 * MIB));
        assert_eq!([short.pass, long.pass], [128 * MIB, 256 * MIB]);
        assert_eq!([short.bytes(), long.bytes()], [GIB, 2 * GIB]);
    }

    #[test]
    fn the_sum_is_that_of_the_quads_that_the_threads_read() {
        let rows = Rows { row: 64, table: 3 * MIB, pass: 40 * KIB, passes: 1, distinct: false };
        let picks = rows.picks(4 * MIB, MIB).unwrap();
        let held = |index| Pattern(5).at((picks.quad(index) % (MIB / QUAD)) as u32);
        assert_eq!(
            rows.sum(picks, Pattern(5)),
            (0..2048).map(held).map(pattern::sum).fold(0, u32::wrapping_add)
        );
    }

    #[test]
    fn rows_that_would_leave_the_table_are_refused() {
        let sound = Rows { row: 64, table: MIB, pass: MIB, passes: 1, distinct: true };
        assert!(sound.picks(MIB, MIB).is_ok());
        for rows in [
            Rows { row: 96, ..sound },
            Rows { row: 8, ..sound },
            Rows { table: 2 * MIB, ..sound },
            Rows { table: 64, distinct: false, ..sound },
            Rows { table: MIB - 64, pass: 16 * KIB, ..sound },
            Rows { pass: 2 * MIB, ..sound },
            Rows { pass: 64 * GIB, distinct: false, ..sound },
        ] {
            assert!(rows.picks(MIB, MIB).is_err(), "{rows:?}");
        }
    }
}
