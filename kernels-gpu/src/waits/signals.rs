//! Every two blocks pass a count back and forth through global memory, with a word for each direction.
//!
//! The pairs meet as in a round-robin tournament, so each block has one partner at a time. The block with
//! the lower index serves: it owns the rooms, sends first, and keeps the time.

use bytemuck::{Pod, Zeroable};

use crate::Address;

/// The words of a room, which holds both words of a rally. Rooms of 4 KiB lie evenly in L2's partitions.
pub const ROOM_WORDS: u32 = 1024;

/// The rounds in which each of so many blocks meets every other.
#[inline(always)]
pub const fn rounds(blocks: u32) -> u32 {
    (blocks - 1) | 1
}

/// The block that `block` meets in a round. Among an odd number, one block a round gets itself, and rests.
#[inline(always)]
pub const fn partner(block: u32, round: u32, blocks: u32) -> u32 {
    // Those in the circle meet when their indices add up to the round. The one left over meets the last.
    let circle = rounds(blocks);
    if block == circle {
        return (round + round % 2 * circle) / 2;
    }
    let other = if round >= block { round - block } else { round + circle - block };
    if other == block && circle < blocks { circle } else { other }
}

/// The last count that comes back to a server in a round. Counts rise from round to round, so that none
/// is mistaken for an earlier one in the same word.
#[inline(always)]
pub const fn last_count(round: u32, trips: u32) -> u32 {
    (round + 1) * 2 * (trips + 1)
}

/// What a server found with one partner.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rally {
    /// The cycles of the timed round trips, in all the rooms.
    pub cycles: u64,
    /// The last count that came back.
    pub count: u64,
}

/// Parameters of [`SIGNALS`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SignalParams {
    /// A counter that starts at zero.
    pub arrived: Address<u32>,
    /// `rooms` times [`ROOM_WORDS`] for each block, with every bit set.
    pub words: Address<u32>,
    /// For each block, one for each round. They are zeros where it did not serve.
    pub rallies: Address<Rally>,
    /// For each block, its SM's id. A block that did not meet all the others leaves its own alone.
    pub sms: Address<u32>,
    /// The rooms that a pair uses in turn.
    pub rooms: u32,
    /// Timed round trips in each room. One more goes first, which waits for the partner.
    pub trips: u32,
}

kernel! {
    /// Times signals between all pairs of blocks. Launch two or more, of one thread each. If they are not
    /// all resident together, they end without a rally.
    SIGNALS = fn wait_signals(params: SignalParams) { _ = play(params) }
}

/// Plays this block's part, and gives up if a partner falls silent.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn play(params: SignalParams) -> Option<()> {
    use crate::device::{clock, signal, thread};

    /// The most looks at a word. They take over 0.1 s, and a whole tournament takes milliseconds.
    const LOOKS: u32 = 1 << 20;
    const LINE_WORDS: u32 = 32;
    let (me, blocks) = (thread::block_idx_x(), thread::grid_dim_x());
    // SAFETY: a server's words are used by it and by one partner at a time, and only as signals.
    unsafe {
        crate::harness::meet(params.arrived).then_some(())?;
        params.sms.write(me.into(), thread::sm_id());
        for round in 0..rounds(blocks) {
            let other = partner(me, round, blocks);
            let (mut rally, last) = (Rally { cycles: 0, count: 0 }, last_count(round, params.trips));
            for place in 0..if other == me { 0 } else { params.rooms } {
                // The words are at other lines in each room and round, and so in other slices of L2.
                let room = me.min(other) * params.rooms + place;
                let word = |to_server: bool| {
                    let line = 2 * (room + round) + u32::from(to_server);
                    params.words.skip((room * ROOM_WORDS + line * LINE_WORDS % ROOM_WORDS).into())
                };
                let (inbox, outbox) = (word(me < other), word(other < me));
                let arrives = |count| signal::wait_for(inbox, count, LOOKS).then_some(());
                let mut count = last - 2 * (params.trips + 1);
                if other < me {
                    while count < last {
                        arrives(count + 1)?;
                        count += 2;
                        signal::send(outbox, count);
                    }
                    continue;
                }
                let mut trip = || {
                    signal::send(outbox, count + 1);
                    count += 2;
                    arrives(count)
                };
                trip()?;
                let start = clock::cycles();
                (0..params.trips).try_for_each(|_| trip())?;
                rally =
                    Rally { cycles: rally.cycles + clock::cycles().wrapping_sub(start), count: count.into() };
            }
            params.rallies.write((me * rounds(blocks) + round).into(), rally);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_block_meets_every_other_once() {
        for blocks in 2..40 {
            for block in 0..blocks {
                let partners = (0..rounds(blocks)).map(|round| (round, partner(block, round, blocks)));
                assert!(partners.clone().all(|(round, other)| partner(other, round, blocks) == block));
                let others = Vec::from_iter(partners.map(|(_, other)| other).filter(|&other| other != block));
                let expected = BTreeSet::from_iter((0..blocks).filter(|&other| other != block));
                assert_eq!((others.len(), BTreeSet::from_iter(others)), (expected.len(), expected));
            }
        }
    }
}
