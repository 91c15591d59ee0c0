//! Which side of L2 does an address belong to?
//!
//! A side is one of two partitions. An atomic is carried out on its address's side, so it is faster from
//! the SMs on that side than from the others.

mod lookup;

use kernels_gpu::hash;
pub use lookup::Sides;

use super::Scope;
use crate::analysis::groups;
use crate::catalogue::l2;
use crate::error::doubt_unless;
use crate::experiment::{List, Load, Region};
use crate::report::{Answer, Series, Unit};
use crate::units::{KIB, MIB};
use crate::{Error, Result};

/// The series of one page's addresses.
const PAGE_SERIES: &str = "l2.sides";
/// The driver's page. Only within one do virtual and physical addresses have the same bits.
pub(super) const PAGE: u64 = 2 * MIB;
/// The distance between the addresses of that series.
const STEP: u64 = 4 * KIB;
/// The pages that the mask is checked in, and the random words of each.
const CHECKED: (u64, u64) = (8, 128);

/// Each bit of the address of a word within a page.
fn bits() -> impl Iterator<Item = u64> {
    (2..PAGE.ilog2()).map(|bit| 1 << bit)
}

/// So many random words of a page, the same each time.
fn random_words(page: u64, count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(move |word| page * PAGE + hash::random(page, word) % (PAGE / 4) * 4)
}

/// Records the address bits that pick the side.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (partitions, (pages, words)) = (scope.known_size(l2::PARTITIONS)?, CHECKED);
    if partitions == 1 {
        return Err(Error::Unsupported("L2 has one partition".into()));
    }
    if scope.backend.limits().pool() < pages * PAGE {
        return Err(Error::Unsupported("too little memory is free".into()));
    }
    let base = List::new(Region::Pool, Load::Atomic, scope.backend.sms()[0]);
    let steps = || (0..PAGE).step_by(STEP as usize);
    let rows = steps().zip(scope.hits_at(&base, steps())?).map(|(offset, cycles)| [offset as f64, cycles]);
    let columns = [("offset", Unit::Bytes), ("latency", Unit::Cycles)];
    let title = "L2's sides: one SM's atomic at each 4 KiB of a page, with the timer's cost";
    scope.run.add_series(PAGE_SERIES, Series::new(title, columns, rows));
    let mask =
        mask(scope, &base, partitions, (0..pages).flat_map(|page| random_words(page, words)).collect());
    scope.record_from(l2::SIDE_MASK, mask.map(Answer::exact), PAGE_SERIES);
    Ok(())
}

/// The bits that each move a page's first word to the other side, if their parity then gives the side of every
/// one of the `checked` addresses. The bits above a page are not ours to know, so a page may be either way round.
fn mask(scope: &mut Scope, base: &List, partitions: u64, checked: Vec<u64>) -> Result<u64> {
    doubt_unless!(partitions == 2, "a parity cannot pick one of {partitions} partitions");
    let latencies = scope.hits_at(base, checked.iter().copied())?;
    let limit = groups::divide(&latencies)
        .ok_or_else(|| Error::Inconclusive("atomics do not fall into near and far".into()))?;
    let flipped = scope.hits_at(base, [0].into_iter().chain(bits()))?;
    let moves = |&(_, &cycles): &(u64, &f64)| (cycles > limit) != (flipped[0] > limit);
    let mask: u64 = bits().zip(&flipped[1..]).filter(moves).map(|(bit, _)| bit).sum();

    let is_turned =
        |(address, cycles): (&u64, &f64)| ((address & mask).count_ones() % 2 == 1) != (*cycles > limit);
    let turned: Vec<bool> = checked.iter().zip(&latencies).map(is_turned).collect();
    doubt_unless!(
        turned.chunks(CHECKED.1 as usize).all(|page| page.iter().all(|&word| word == page[0])),
        "no parity of address bits gives the side of every address"
    );
    Ok(mask)
}
