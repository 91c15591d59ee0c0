//! Times copies between any two memories, alone or several at once, and checks what arrived.

use std::collections::HashMap;
use std::slice;

use glam::UVec4;
use kernels_gpu::Address;
use kernels_gpu::bandwidth::Pattern;

use super::lane::Lane;
use super::memory::{Memory, POISON};
use super::streamer::rate;
use super::walker::Walker;
use super::{Affinity, CopyPlan, Engine, Place, Transfer};
use crate::Result;
use crate::analysis::median;
use crate::error::{doubt_unless, require};
use crate::gpu::{Gpu, Noise, Reach, Sieve, Timer};
use crate::units::{Bytes, GIB, MIB};

/// A transfer that is this many times faster than another is not sharing a link with it, but blocking it.
const MOST_IMBALANCE: u32 = 16;

/// A sample is timed in pieces of up to this many bytes. On a fast card a piece takes about 3 ms: short
/// enough to fit between another program's bursts, and long enough to hide its own start.
const PIECE_WITH_THE_HOST: u64 = 128 * MIB;
const PIECE_AMONG_GPUS: u64 = 4 * GIB;
/// Untimed copies, before a sample or trailing it, are parts of a large copy. A part is no smaller than this,
/// which still fills the link, and a copy has at most so many, which the queue holds.
const LEAST_PART_BYTES: u64 = 32 * MIB;
const MOST_PARTS: u64 = 16;
/// A walk across a link stays within this, as nvbandwidth's does. A peer's L2 holds all of it and one
/// page maps it, so a load's time is the link's.
const WALKED: u64 = 2 * MIB;

/// Copies among some GPUs and the host. Memory and streams are made when first needed, and kept.
#[derive(Debug)]
pub struct Copier {
    /// For each GPU, a timer for each of its streams. First, because dropping one waits for its work.
    timers: Vec<Vec<Timer>>,
    memories: HashMap<Place, Vec<Memory>>,
    gpus: Vec<(Gpu, Option<Affinity>)>,
    capacity: u64,
    /// The last pattern that was sent. No two transfers send the same one.
    sent: Pattern,
}

/// What a transfer should deliver, and where.
struct Cargo {
    transfer: Transfer,
    /// The position of its target among the memories of that place.
    slot: usize,
    pattern: Pattern,
}

impl Copier {
    /// A copier for up to `capacity` bytes at a time. Work for a GPU runs where its affinity says.
    pub fn new(gpus: Vec<(Gpu, Option<Affinity>)>, capacity: u64) -> Self {
        let timers = gpus.iter().map(|_| Vec::new()).collect();
        Self { timers, memories: HashMap::new(), gpus, capacity, sent: Pattern(1) }
    }

    /// Runs the transfers together, and returns the samples of each in GB/s, a byte counted once.
    /// If there are none, [`why_untimed`](crate::gpu::Info::why_untimed) says why.
    ///
    /// A transfer that finished early would leave the link to the others and flatter them. So each
    /// goes on copying after its timed part, and a sample counts only if that outlasted the slowest.
    ///
    /// # Panics
    /// If a transfer names a GPU that the copier does not have.
    pub fn time_each(&mut self, transfers: &[Transfer], plan: &CopyPlan) -> Result<Vec<Vec<f64>>> {
        self.time(transfers, plan, true)
    }

    /// As [`time_each`](Self::time_each), for all their bytes over the time until the last has ended.
    /// That is right even where they take turns on one engine.
    pub fn time_total(&mut self, transfers: &[Transfer], plan: &CopyPlan) -> Result<Vec<f64>> {
        let rates = self.time(transfers, plan, false)?;
        let slowest = |sample: usize| rates.iter().map(|rates| rates[sample]).fold(f64::INFINITY, f64::min);
        Ok((0..rates.first().map_or(0, Vec::len))
            .map(|sample| slowest(sample) * rates.len() as f64)
            .collect())
    }

    fn time(&mut self, transfers: &[Transfer], plan: &CopyPlan, trail: bool) -> Result<Vec<Vec<f64>>> {
        plan.validate()?;
        require!(plan.bytes <= self.capacity, "this copier's buffers hold {}", Bytes(self.capacity));
        require!(
            transfers
                .iter()
                .all(|each| !each.is_staged() || (transfers.len() == 1 && each.engine == Engine::Driver)),
            "only the driver copies pageable memory, and with nothing beside it"
        );
        let (mut cargoes, mut lanes) = (Vec::new(), Vec::new());
        let mut rest = transfers;
        while let [first, later @ ..] = rest {
            let back = later.first().filter(|next| first.pairs_with(next));
            let there = self.load(*first, plan.bytes, &mut cargoes)?;
            let back = back.map(|back| self.load(*back, plan.bytes, &mut cargoes)).transpose()?;
            let Transfer { mover, engine, .. } = *first;
            let lane = Lane { mover, stream: self.stream(mover, &lanes)?, engine, there, back };
            // An untimed copy loads the kernel, and has the driver set up its staging.
            lane.enqueue(parts_of(plan.bytes).1, 1).and(lane.stream.synchronize())?;
            lanes.push(lane);
            rest = &transfers[cargoes.len()..];
        }
        for cargo in &cargoes {
            self.target(cargo).fill(plan.bytes, POISON)?;
        }
        let times = self.sample(transfers, &lanes, plan, trail && lanes.len() > 1)?;
        for cargo in cargoes.iter().filter(|_| plan.verify) {
            self.target(cargo).check(plan.bytes, cargo.pattern)?;
        }
        let rates = |(lane, times): (&Lane, Vec<f64>)| {
            vec![
                times.into_iter().map(|time| rate(plan.bytes, time)).collect();
                1 + usize::from(lane.back.is_some())
            ]
        };
        Ok(lanes.iter().zip(times).flat_map(rates).collect())
    }

    /// Lets a transfer's mover reach both its ends, if it can.
    pub(crate) fn admit(&self, transfer: &Transfer) -> Result<()> {
        self.reach(transfer.mover, transfer.source).and(self.reach(transfer.mover, transfer.target))
    }

    /// Samples of the nanoseconds that a load by GPU `mover` takes from the memory of GPU `peer`.
    pub(crate) fn peer_latency(&mut self, mover: usize, peer: usize, samples: u32) -> Result<Vec<f64>> {
        self.reach(mover, Place::Device(peer))?;
        let (mut memory, pattern) = (Memory::device(&self.gpus[peer].0, WALKED)?, self.next_pattern());
        memory.fill(WALKED, pattern)?;
        self.walk(mover, memory, pattern, samples, (Noise::Device, Reach::Memory))
    }

    /// Samples of the nanoseconds that a load by GPU `mover` takes from the host's DRAM.
    pub(crate) fn host_latency(&mut self, mover: usize, samples: u32) -> Result<Vec<f64>> {
        let (pattern, gpu) = (self.next_pattern(), &self.gpus[mover].0);
        gpu.info().require_host_memory()?;
        let memory = self.near(mover, || Memory::pinned_in_dram(gpu, WALKED, pattern))?;
        self.walk(mover, memory, pattern, samples, (Noise::Host, Reach::Link))
    }

    /// The nanoseconds a load of each walk through `memory`, which `mover` can reach and holds `pattern`.
    fn walk(
        &self,
        mover: usize,
        mut memory: Memory,
        pattern: Pattern,
        samples: u32,
        (noise, reach): (Noise, Reach),
    ) -> Result<Vec<f64>> {
        let (source, gpu) = (memory.address(), &self.gpus[mover].0);
        gpu.warm_up()?;
        let mut walker = Walker::new(gpu, WALKED)?;
        Sieve::new(slice::from_ref(gpu), samples, noise, reach).collect(|| {
            walker.prepare()?;
            // SAFETY: the mover can reach the memory, which has the walker's size.
            unsafe { walker.enqueue(source)? };
            let nanoseconds = walker.finish(pattern)?.nanoseconds;
            Ok(Some((nanoseconds as f64 / 1e3, Walker::each_step(nanoseconds))))
        })
    }

    /// The microseconds that a copy takes in each lane and each sample: the median over its pieces.
    fn sample(
        &mut self,
        transfers: &[Transfer],
        lanes: &[Lane],
        plan: &CopyPlan,
        trail: bool,
    ) -> Result<Vec<Vec<f64>>> {
        let with_the_host = transfers.iter().any(Transfer::involves_the_host);
        let (noise, reach, piece) = if with_the_host {
            (Noise::Host, Reach::Link, PIECE_WITH_THE_HOST)
        } else {
            (Noise::Device, Reach::Memory, PIECE_AMONG_GPUS)
        };
        let pieces = pieces_of(plan, piece);
        let copies = plan.copies.div_ceil(pieces);
        let movers: Vec<Gpu> = lanes.iter().map(|lane| lane.stream.clone()).collect();
        let sieve = Sieve::new(&movers, pieces * plan.samples, noise, reach);
        let by_slowest = |times: Vec<f64>| (times.iter().copied().fold(0.0, f64::max), times);
        let kept = match transfers {
            [staged] if staged.is_staged() => self.near(staged.mover, || {
                sieve.collect(|| Ok(Some(by_slowest(vec![lanes[0].wall_time(plan.bytes, copies)?]))))
            })?,
            _ => {
                let few = (copies * parts_of(plan.bytes).0).div_ceil(16);
                let mut trailing = trail.then(|| vec![few; lanes.len()]);
                sieve.collect(|| {
                    Ok(self.time_piece(lanes, plan.bytes, copies, &mut trailing)?.map(by_slowest))
                })?
            }
        };
        let each_copy = |pieces: &[Vec<f64>], lane: usize| {
            median(&pieces.iter().map(|times| times[lane]).collect::<Vec<_>>()) / f64::from(copies)
        };
        let samples = |lane| kept.chunks(pieces as usize).map(|pieces| each_copy(pieces, lane)).collect();
        Ok((0..lanes.len()).map(samples).collect())
    }

    /// The microseconds of `copies` copies in each lane. A lane's `trailing` parts, if it has any, grow in
    /// number until they outlast the slowest lane.
    fn time_piece(
        &mut self,
        lanes: &[Lane],
        bytes: u64,
        copies: u32,
        trailing: &mut Option<Vec<u32>>,
    ) -> Result<Option<Vec<f64>>> {
        let mut timers: Vec<_> = self.timers.iter_mut().map(|timers| timers.iter_mut()).collect();
        let next_timer = |lane: &Lane| timers[lane.mover].next().expect("each lane has a timer");
        let mut timers: Vec<_> = lanes.iter().map(next_timer).collect();
        let (parts, part) = parts_of(bytes);
        loop {
            let timed = |lane: usize| lanes[lane].enqueue(bytes, copies);
            let after = |lane: usize| lanes[lane].enqueue(part, trailing.as_ref().map_or(0, |all| all[lane]));
            let times = Timer::time_together(&mut timers, timed, after)?;
            let (Some(taken), Some(trailing)) = (&times, &mut *trailing) else { return Ok(times) };
            let needed = trailing_needed(taken, copies * parts);
            if needed.iter().zip(&*trailing).all(|(needed, trailing)| needed <= trailing) {
                return Ok(times);
            }
            for (needed, trailing) in needed.into_iter().zip(trailing).filter(|(needed, had)| needed > *had) {
                doubt_unless!(
                    needed <= (MOST_IMBALANCE * copies * parts).min(CopyPlan::MAX_COPIES),
                    "one copy starves the others"
                );
                *trailing = needed + needed / 4;
            }
        }
    }

    /// Gives a transfer memory that no earlier cargo has, and fills its source. Returns both addresses.
    fn load(
        &mut self,
        transfer: Transfer,
        bytes: u64,
        cargoes: &mut Vec<Cargo>,
    ) -> Result<[Address<UVec4>; 2]> {
        let Transfer { source, target, mover, .. } = transfer;
        let ends = || cargoes.iter().flat_map(|cargo| [cargo.transfer.source, cargo.transfer.target]);
        let taken = |place| ends().filter(|&end| end == place).count();
        let (from, slot) = (taken(source), taken(target) + usize::from(source == target));
        let addresses = [self.provide(source, from, mover)?, self.provide(target, slot, mover)?];
        let pattern = self.next_pattern();
        self.memory(source, from).fill(bytes, pattern)?;
        cargoes.push(Cargo { transfer, slot, pattern });
        Ok(addresses)
    }

    /// A stream of `mover` that none of the `earlier` lanes has.
    fn stream(&mut self, mover: usize, earlier: &[Lane]) -> Result<Gpu> {
        let position = earlier.iter().filter(|lane| lane.mover == mover).count();
        if position == self.timers[mover].len() {
            self.timers[mover].push(Timer::new(&self.gpus[mover].0.fork()?)?);
        }
        Ok(self.timers[mover][position].gpu().clone())
    }

    fn target(&mut self, cargo: &Cargo) -> &mut Memory {
        self.memory(cargo.transfer.target, cargo.slot)
    }

    /// The address of a place's memory number `slot`, which `mover` can reach.
    fn provide(&mut self, place: Place, slot: usize, mover: usize) -> Result<Address<UVec4>> {
        self.reach(mover, place)?;
        while self.memories.entry(place).or_default().len() <= slot {
            let memory = match place {
                Place::Device(gpu) => Memory::device(&self.gpus[gpu].0, self.capacity),
                Place::Pinned(gpu) => self.near(gpu, || Memory::pinned(&self.gpus[gpu].0, self.capacity)),
                Place::Pageable(gpu) => {
                    let threads = self.gpus[gpu].1.as_ref().map_or(1, |near| near.cpus.len());
                    self.near(gpu, || Memory::pageable(self.capacity, threads))
                }
            }?;
            self.memories.entry(place).or_default().push(memory);
        }
        Ok(self.memory(place, slot).address())
    }

    fn reach(&self, mover: usize, place: Place) -> Result<()> {
        match place {
            Place::Device(owner) => self.gpus[mover].0.reach(&self.gpus[owner].0),
            Place::Pinned(_) | Place::Pageable(_) => Ok(()),
        }
    }

    fn memory(&mut self, place: Place, slot: usize) -> &mut Memory {
        &mut self.memories.entry(place).or_default()[slot]
    }

    fn near<T>(&self, gpu: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        Affinity::run_if(self.gpus[gpu].1.as_ref(), work)
    }

    fn next_pattern(&mut self) -> Pattern {
        self.sent.0 += 2;
        self.sent
    }
}

/// How many pieces a sample is timed in. A median needs three to pass over a slow one, so a short sample has
/// pieces of down to half the usual `piece` of bytes.
fn pieces_of(plan: &CopyPlan, piece: u64) -> u32 {
    let [fewest, most] = [piece / 2, piece].map(|bytes| (bytes / plan.bytes).max(1) as u32);
    plan.copies.div_ceil((plan.copies / 3).clamp(fewest, most))
}

/// How many parts move at least as much as a copy of `bytes`, and the bytes of each. A part differs from
/// the copy by whole MiB, so that the same kernel makes both.
fn parts_of(bytes: u64) -> (u32, u64) {
    let parts = (bytes / LEAST_PART_BYTES).clamp(1, MOST_PARTS);
    (parts as u32, bytes - (bytes - bytes.div_ceil(parts)) / MIB * MIB)
}

/// The copies that each lane must add to its `copies` timed ones, to outlast the slowest.
fn trailing_needed(times: &[f64], copies: u32) -> Vec<u32> {
    let slowest = times.iter().copied().fold(0.0, f64::max);
    times.iter().map(|time| ((slowest / time - 1.0) * f64::from(copies)).ceil() as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_three_pieces_or_more_unless_they_would_be_brief() {
        let pieces =
            |bytes, copies| pieces_of(&CopyPlan { bytes, copies, samples: 1, verify: true }, 128 * MIB);
        assert_eq!([pieces(64 * MIB, 16), pieces(64 * MIB, 3), pieces(64 * MIB, 1)], [8, 3, 1]);
        assert_eq!([pieces(GIB, 16), pieces(MIB, 16)], [16, 1]);
    }

    #[test]
    fn parts_cover_a_copy_and_keep_its_odd_pages() {
        assert_eq!([parts_of(4096), parts_of(63 * MIB)], [(1, 4096), (1, 63 * MIB)]);
        assert_eq!([parts_of(100 * MIB), parts_of(GIB + 4096)], [(3, 34 * MIB), (16, 64 * MIB + 4096)]);
    }

    #[test]
    fn each_lane_trails_until_the_slowest_has_finished() {
        assert_eq!(trailing_needed(&[100.0], 16), [0]);
        assert_eq!(trailing_needed(&[100.0, 101.0], 16), [1, 0]);
        assert_eq!(trailing_needed(&[300.0, 100.0, 200.0], 16), [0, 32, 8]);
        assert!(trailing_needed(&[], 16).is_empty());
    }
}
