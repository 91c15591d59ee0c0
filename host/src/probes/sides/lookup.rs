//! The side of each SM, and of each chunk of the caller's own buffer.

use bytemuck::Pod;

use super::{PAGE, bits, random_words};
use crate::analysis::groups;
use crate::error::{doubt_unless, require};
use crate::experiment::{List, Load, Region};
use crate::gpu::{Buffer, Gpu};
use crate::probes::addresses::{self, MOST_IN_ROWS};
use crate::probes::l2::no_clear_sides;
use crate::units::Bytes;
use crate::{Error, Result};

/// Tries at a measurement that another program's work can blur.
const TRIES: usize = 3;

/// The two sides of a GPU's L2. Side 0 is that of its first SM.
#[derive(Clone, Debug)]
pub struct Sides {
    sms: Vec<Sm>,
    chunk: u64,
    gpu: Gpu,
}

#[derive(Clone, Copy, Debug)]
struct Sm {
    id: u32,
    side: usize,
    /// An atomic that takes longer than this went to the other side.
    limit: f64,
}

fn atomics(sm: u32, addresses: impl IntoIterator<Item = u64>) -> List {
    addresses::in_a_row(&List::new(Region::Pool, Load::Atomic, sm), addresses)
}

fn until_clear<T>(mut measure: impl FnMut() -> Result<T>) -> Result<T> {
    let is_clear = |outcome: &Result<T>| !matches!(outcome, Err(Error::Inconclusive(_)));
    (1..TRIES).map(|_| measure()).find(is_clear).unwrap_or_else(measure)
}

impl Sides {
    /// Measures which side each SM is on. It is [`Error::Unsupported`] unless L2 has two sides.
    pub fn find(gpu: &Gpu) -> Result<Self> {
        gpu.warm_up()?;
        let (ids, page) = (gpu.sm_ids()?, Buffer::<u8>::zeroed(gpu, PAGE as usize)?);
        until_clear(|| Self::measure(gpu, &ids, &page))
    }

    fn measure(gpu: &Gpu, ids: &[u32], page: &Buffer<u8>) -> Result<Self> {
        const WORDS: usize = 256;
        // The SMs run together, so each starts at another word, and none waits for another.
        let words: Vec<u64> = random_words(0, WORDS as u64).collect();
        let list =
            |(turn, &id): (usize, &u32)| atomics(id, words.iter().copied().cycle().skip(turn).take(WORDS));
        let cycles = page.time_atomics(&ids.iter().enumerate().map(list).collect::<Vec<_>>())?;
        let in_order = |(turn, (&id, cycles)): (usize, (&u32, &Vec<f64>))| {
            let mut latencies = addresses::hits(cycles);
            latencies.rotate_right(turn % WORDS);
            (id, latencies)
        };
        let latencies: Vec<(u32, Vec<f64>)> = ids.iter().zip(&cycles).enumerate().map(in_order).collect();

        let groups = groups::by_nearness(&latencies).ok_or_else(no_clear_sides)?;
        if groups.len() != 2 {
            return Err(Error::Unsupported("this GPU's L2 does not show two sides".into()));
        }
        let sm = |(id, latencies): &(u32, Vec<f64>)| {
            Some(Sm { id: *id, side: groups[1].contains(id).into(), limit: groups::divide(latencies)? })
        };
        let sms: Vec<Sm> = latencies.iter().map(sm).collect::<Option<_>>().ok_or_else(no_clear_sides)?;

        let flipped =
            addresses::hits(&page.time_atomics(&[atomics(sms[0].id, [0].into_iter().chain(bits()))])?[0]);
        let moves = |(_, cycles): &(u64, &f64)| sms[0].side_of(**cycles) != sms[0].side_of(flipped[0]);
        let chunk = bits().zip(&flipped[1..]).find(moves).map_or(PAGE, |(bit, _)| bit);
        Ok(Self { sms, chunk, gpu: gpu.clone() })
    }

    /// The side of the SM with this id, if there is one. A kernel gets its id from `thread::sm_id`.
    pub fn of_sm(&self, id: u32) -> Option<usize> {
        self.sms.iter().find(|sm| sm.id == id).map(|sm| sm.side)
    }

    /// The bytes of a chunk: the largest aligned piece of memory that is always on one side.
    pub fn chunk(&self) -> u64 {
        self.chunk
    }

    /// Measures the side of each chunk of a buffer. That holds for as long as the buffer does.
    ///
    /// It uses atomics that change nothing. The buffer must start at the start of a chunk, as those of
    /// 2 MiB and more do. Its last chunk may be a part of one.
    pub fn of_chunks<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<usize>> {
        require!(buffer.is_on(&self.gpu), "the buffer belongs to another GPU");
        require!(
            buffer.address().get().is_multiple_of(self.chunk),
            "the buffer starts within a chunk of {}: allocate at least 2 MiB",
            Bytes(self.chunk)
        );
        let bytes = (buffer.len() * size_of::<T>()) as u64 / 4 * 4;
        // Both ends of a chunk are timed, and must agree.
        let ends = (0..bytes)
            .step_by(self.chunk as usize)
            .flat_map(|start| [start, (start + self.chunk).min(bytes) - 4]);
        let ends: Vec<u64> = ends.collect();
        let each = ends.len().div_ceil(self.sms.len()).next_multiple_of(2).clamp(2, MOST_IN_ROWS);
        let mut sides = Vec::with_capacity(ends.len() / 2);
        for round in ends.chunks(each * self.sms.len()) {
            let lists =
                round.chunks(each).zip(&self.sms).map(|(ends, sm)| atomics(sm.id, ends.iter().copied()));
            let lists: Vec<List> = lists.collect();
            sides.extend(until_clear(|| self.of_pairs(&buffer.time_atomics(&lists)?))?);
        }
        Ok(sides)
    }

    /// The side of each pair of addresses, from the cycles of a list on each SM.
    fn of_pairs(&self, cycles: &[Vec<f64>]) -> Result<Vec<usize>> {
        let sides_of = |(cycles, sm): (&Vec<f64>, &Sm)| {
            addresses::hits(cycles).into_iter().map(|hit| sm.side_of(hit)).collect::<Vec<_>>()
        };
        let sides: Vec<usize> = cycles.iter().zip(&self.sms).flat_map(sides_of).collect();
        doubt_unless!(
            sides.chunks(2).all(|ends| ends[0] == ends[1]),
            "the two ends of a chunk seem to be on different sides"
        );
        Ok(sides.into_iter().step_by(2).collect())
    }
}

impl Sm {
    /// The side of an address whose atomics take this SM so many cycles.
    fn side_of(&self, cycles: f64) -> usize {
        self.side ^ usize::from(cycles > self.limit)
    }
}
