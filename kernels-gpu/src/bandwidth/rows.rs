//! Gathers and scatters: kernels that read or write whole rows of a table, in random order.
//!
//! They go over tiles as the other kernels do, as if the rows that they pick lay side by side. So
//! neighbouring threads take neighbouring quads of a row.

use bytemuck::{Pod, Zeroable};

use super::{ReadParams, WriteParams};

/// Which rows are picked. Each is worked out from its number, so no list of them takes up bandwidth.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Picks {
    /// Rows in the table.
    pub rows: u32,
    /// A row has 2 to the power of this many quads.
    pub row_bits: u32,
    /// The picks start over after 2 to the power of this many, which is 1 to 32. If the table has that
    /// many rows, none comes twice before then. With far more, rows are as good as drawn with replacement.
    pub period_bits: u32,
    /// The bits of a quad's place in the table that say what it holds. Where one block of memory is
    /// mapped many times over, that is fewer than all.
    pub held_mask: u32,
}

impl Picks {
    /// The row with this number among those that are picked.
    #[inline(always)]
    pub fn row(self, number: u32) -> u32 {
        // Each step is a bijection on the top `period_bits` bits, and leaves the others zero.
        let (unused, half) = (32 - self.period_bits, self.period_bits / 2 + 1);
        let fold = |word: u32| word ^ (word >> half & u32::MAX << unused);
        let word = fold((number << unused).wrapping_mul(0x9e37_79b5));
        let word = fold(fold(word.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x2c92_77b5));
        ((u64::from(word) * u64::from(self.rows)) >> 32) as u32
    }

    /// The place in the table of the quad with this index among those that are picked.
    #[inline(always)]
    pub fn quad(self, index: u32) -> u64 {
        let quads = 1u32 << self.row_bits;
        u64::from(self.row(index >> self.row_bits)) * u64::from(quads) + u64::from(index & (quads - 1))
    }

    /// The index in its pattern of what the quad at this place holds.
    #[inline(always)]
    pub fn held_at(self, place: u64) -> u32 {
        place as u32 & self.held_mask
    }
}

/// Parameters of [`GATHER`] and [`SCATTER`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RowParams<P> {
    /// As for a sweep, with the table as its source or its target.
    pub sweep: P,
    /// The rows.
    pub picks: Picks,
}

kernel! {
    /// Adds up the rows, with L1 bypassed. Its depth is [`DEEP`](super::DEEP).
    GATHER = fn gather(params: RowParams<ReadParams>) {
        use crate::device::load::Cg;
        let RowParams { sweep, picks } = params;
        super::kernels::add_up::<{ super::DEEP as usize }>(sweep, |index| sweep.source.read_with(Cg, picks.quad(index)))
    }
}

kernel! {
    /// Fills the rows with their part of the pattern. Its depth is 1. Threads that pick the same row store
    /// the same bits.
    SCATTER = fn scatter(params: RowParams<WriteParams>) {
        let RowParams { sweep, picks } = params;
        super::kernels::for_each_tile::<1>(sweep.tiles, |[index]| {
            let place = picks.quad(index);
            sweep.target.write(place, sweep.pattern.at(picks.held_at(place)));
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn picks(rows: u32, period_bits: u32) -> Picks {
        Picks { rows, row_bits: 2, period_bits, held_mask: u32::MAX }
    }

    #[test]
    fn a_period_as_long_as_the_table_picks_every_quad_once() {
        for bits in 1..14 {
            let mut quads = Vec::from_iter((0..4 << bits).map(|index| picks(1 << bits, bits).quad(index)));
            quads.sort_unstable();
            assert!(quads.into_iter().eq(0..4 << bits), "{bits} bits");
        }
    }

    #[test]
    fn the_longest_period_repeats_rows_as_chance_would() {
        const ROWS: u32 = 100_003;
        let picked = HashSet::<u32>::from_iter((0..ROWS).map(|number| picks(ROWS, 32).row(number)));
        let share = picked.len() as f64 / f64::from(ROWS);
        assert!(picked.iter().all(|&row| row < ROWS));
        assert!((share - (1.0 - (-1f64).exp())).abs() < 0.01, "{share}");
    }

    #[test]
    fn picks_have_no_favourite_stride() {
        for picks in [picks(1 << 22, 22), picks(1 << 26, 26), picks(50_000_017, 32)] {
            let step = |number| picks.row(number + 1).wrapping_sub(picks.row(number));
            assert!(HashSet::<u32>::from_iter((0..10_000).map(step)).len() > 9900, "{picks:?}");
        }
    }
}
