//! Times what a thread, or the host, waits for: copies into shared memory, barriers, fences, signals and launches.

use std::collections::BTreeSet;
use std::slice;
use std::time::Instant;

use kernels_gpu::waits::signals::{self, ROOM_WORDS, Rally, SIGNALS, SignalParams};
use kernels_gpu::waits::{self as kernels, Queue, SHARED_BYTES, STEP_WORDS, WaitParams, Waited, token};

use super::survey::in_clusters;
use super::{Buffer, Gpu, Noise, Ptx, Reach, Shape, Sieve, Timer};
use crate::analysis::median;
use crate::error::{doubt_unless, require_count};
use crate::{Error, Result};

/// One lap warms the caches, and the next counts.
const LAPS: u32 = 2;
/// The most steps or round trips. With these a launch takes about 0.1 s.
const MOST_STEPS: u32 = 1024;
/// The rooms of 4 KiB that each two SMs signal through. So many in a row lie evenly in L2's partitions.
const SIGNAL_ROOMS: u32 = 8;

/// Something that a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// A `cp.async` of 16 B from L2, from its issue to its end. It needs sm_80.
    AsyncCopy,
    /// The same by `cp.async.bulk` and an `mbarrier`. It needs sm_90.
    BulkCopy,
    /// A store to global memory, and a GPU-wide fence after it.
    Fence,
    /// The barrier of a block of so many threads.
    BlockBarrier(u32),
    /// The barrier of a cluster of two blocks of one warp. It needs sm_90.
    ClusterBarrier,
}

impl Wait {
    /// How many of them one window of its kernel holds.
    fn in_a_window(self) -> u32 {
        match self {
            Self::BlockBarrier(_) => kernels::BLOCK_BARRIERS,
            Self::ClusterBarrier => kernels::CLUSTER_BARRIERS,
            _ => 1,
        }
    }
}

/// The way of a word between two SMs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    /// Their ids, the lower first.
    pub sms: [u32; 2],
    /// Half of the mean round trip.
    pub cycles: f64,
}

impl Gpu {
    /// The mean cycles of a wait over so many `steps`, for each SM by rising id. Each step is at another
    /// address. The SMs take turns, and one SM of each cluster stands for it.
    pub fn time_wait(&self, wait: Wait, steps: u32) -> Result<Vec<(u32, f64)>> {
        require_count("steps", steps, MOST_STEPS)?;
        let (entry, threads, team) = match wait {
            Wait::AsyncCopy if self.ptx() < Ptx::Sm80 => {
                return Err(Error::Unsupported("asynchronous copies need sm_80 or later".into()));
            }
            Wait::AsyncCopy => (kernels::ASYNC_COPY, 1, 1),
            Wait::BulkCopy => (kernels::BULK_COPY, 1, 1),
            Wait::Fence => (kernels::FENCE, 1, 1),
            Wait::BlockBarrier(threads) => (kernels::BLOCK_BARRIER, threads, 1),
            Wait::ClusterBarrier => (kernels::CLUSTER_BARRIER, self.info().warp_size, 2),
        };
        let mut kernel = self.kernel(&entry)?.alone_on_its_sm(SHARED_BYTES)?;
        if team > 1 {
            kernel = in_clusters(team, || kernel.in_clusters_of(team))?;
        }
        let teams = (self.info().sms / team).max(1) as usize;
        let shape = Shape { blocks: teams as u32 * team, threads };
        kernel.check(shape)?;

        let tokens = Vec::from_iter((0..steps).flat_map(|step| [token(step); STEP_WORDS as usize]));
        let mut words = Buffer::from_slice(self, &tokens)?;
        let (mut queue, mut waited) = (Buffer::zeroed(self, 1)?, Buffer::zeroed(self, teams)?);
        let mut means = self.undisturbed(|| {
            queue.write(0, &[Queue { tickets: 0, served: 0 }])?;
            waited.poison(teams)?;
            if wait == Wait::Fence {
                words.poison(words.len())?;
            }
            let (queue, laps) = (queue.address(), LAPS);
            let params = WaitParams { queue, words: words.address(), waited: waited.address(), steps, laps };
            // SAFETY: the queue is empty, each step has its words, and each team has its record.
            in_clusters(team, || unsafe { kernel.launch(shape, params) })?;
            let waited = waited.to_vec(teams)?;
            check_tokens(&waited, &words.to_vec(words.len())?, steps)?;
            let mean = |turn: &Waited| {
                let window = turn.cycles as f64 / f64::from(steps) - turn.empty_window as f64;
                (turn.sm, window / f64::from(wait.in_a_window()))
            };
            let cycles = waited.iter().map(|turn| turn.cycles * u64::from(LAPS)).sum();
            Ok(waited
                .iter()
                .all(|turn| turn.had_turn == 1)
                .then(|| (cycles, Vec::from_iter(waited.iter().map(mean)))))
        })?;
        means.sort_by_key(|&(sm, _)| sm);
        Ok(means)
    }

    /// The signal between every two SMs, from so many round `trips` at each of several addresses.
    pub fn time_signals(&self, trips: u32) -> Result<Vec<Signal>> {
        require_count("round trips", trips, MOST_STEPS)?;
        // A client of MPS may have fewer SMs than the device, and all the blocks must be resident.
        let blocks = self.sm_ids()?.len() as u32;
        if blocks < 2 {
            return Err(Error::Unsupported("a signal needs two SMs".into()));
        }
        let kernel = self.kernel(&SIGNALS)?.alone_on_its_sm(0)?;
        let rounds = signals::rounds(blocks);
        let mut words = Buffer::<u32>::zeroed(self, (blocks * SIGNAL_ROOMS * ROOM_WORDS) as usize)?;
        let (mut arrived, mut sms) = (Buffer::zeroed(self, 1)?, Buffer::zeroed(self, blocks as usize)?);
        let mut rallies = Buffer::zeroed(self, (blocks * rounds) as usize)?;
        self.undisturbed(|| {
            arrived.write(0, &[0])?;
            words.poison(words.len())?;
            sms.poison(sms.len())?;
            rallies.poison(rallies.len())?;
            let params = SignalParams {
                arrived: arrived.address(),
                words: words.address(),
                rallies: rallies.address(),
                sms: sms.address(),
                rooms: SIGNAL_ROOMS,
                trips,
            };
            // SAFETY: the counter is zero, and each block has its rooms, its rallies and a place for its SM.
            unsafe { kernel.launch(Shape { blocks, threads: 1 }, params)? };
            let (sms, rallies) = (sms.to_vec(sms.len())?, rallies.to_vec(rallies.len())?);
            if sms.contains(&u32::MAX) && arrived.to_vec(1)? == [blocks] {
                log::info!("the blocks of a signal were not resident together");
                return Ok(None);
            }
            let signals = checked_signals(&sms, &rallies, trips)?;
            // Each round has half as many rallies as blocks, side by side.
            let cycles = rallies.iter().map(|rally| rally.cycles).sum::<u64>() / u64::from(blocks / 2);
            Ok(Some((cycles, signals)))
        })
    }

    /// Microseconds from the call that launches an empty kernel until the host knows that it has ended.
    /// Each of the `samples` is the median of a run of launches.
    pub fn time_launches(&self, samples: u32) -> Result<Vec<f64>> {
        const RUN: usize = 201;
        self.finish_compiling();
        // The timer finds out whether launches block, as under a profiler, whose time this would then be.
        let (kernel, mut timer) = (self.kernel(&kernels::EMPTY)?, Timer::new(self)?);
        // SAFETY: the kernel does nothing.
        let launch = || unsafe { kernel.launch(Shape { blocks: 1, threads: 1 }, 0) };
        launch()?;
        let kept = Sieve::new(slice::from_ref(self), samples, Noise::Host, Reach::Link).collect(|| {
            if timer.time(launch)?.is_none() {
                return Ok(None);
            }
            let one = |_| {
                let start = Instant::now();
                launch().and_then(|()| self.synchronize()).map(|()| start.elapsed().as_secs_f64() * 1e6)
            };
            let time = median(&(0..RUN).map(one).collect::<Result<Vec<_>>>()?);
            Ok(Some((time, time)))
        })?;
        if kept.is_empty() { Err(self.info().why_untimed()) } else { Ok(kept) }
    }

    /// The result of one of two launches whose times agree, so that no burst fell into it.
    ///
    /// `launch` also returns the cycles that it timed,
    /// or nothing if its blocks did not get the GPU as they needed it.
    fn undisturbed<T>(&self, mut launch: impl FnMut() -> Result<Option<(u64, T)>>) -> Result<T> {
        // Under compute-sanitizer no two agree, and each is slow.
        let wanted = if self.is_instrumented() { 1 } else { 2 };
        let sieve = Sieve::new(slice::from_ref(self), wanted, Noise::Device, Reach::Memory);
        let in_microseconds = |(cycles, result)| (cycles as f64 / self.info().clock_mhz, result);
        sieve.collect(|| Ok(launch()?.map(in_microseconds)))?.pop().ok_or(Error::Disturbed)
    }
}

/// Checks that every team got every token, and that each step's word holds its own.
fn check_tokens(waited: &[Waited], words: &[u32], steps: u32) -> Result<()> {
    let expected = (0..steps).map(token).fold(0, u32::wrapping_add).wrapping_mul(LAPS);
    if let Some(team) = waited.iter().position(|turn| turn.tokens != expected) {
        return Err(Error::Verification(format!(
            "block or cluster {team} got other words than it waited for"
        )));
    }
    match (0..steps).find(|&step| words[(step * STEP_WORDS) as usize] != token(step)) {
        Some(step) => Err(Error::Verification(format!("the word of step {step} was not stored"))),
        None => Ok(()),
    }
}

/// The signals of a tournament, if each block had an SM of its own and every rally counted to its end.
fn checked_signals(sms: &[u32], rallies: &[Rally], trips: u32) -> Result<Vec<Signal>> {
    let blocks = sms.len() as u32;
    let mut found = Vec::new();
    for (block, rallies) in (0..).zip(rallies.chunks(signals::rounds(blocks) as usize)) {
        for (round, rally) in (0..).zip(rallies) {
            let other = signals::partner(block, round, blocks);
            if rally.count != if block < other { signals::last_count(round, trips).into() } else { 0 } {
                return Err(Error::Verification(format!(
                    "blocks {block} and {other} lost count of their signals"
                )));
            }
            if block < other {
                let (first, second) = (sms[block as usize], sms[other as usize]);
                let cycles = rally.cycles as f64 / f64::from(2 * trips * SIGNAL_ROOMS);
                found.push(Signal { sms: [first.min(second), first.max(second)], cycles });
            }
        }
    }
    doubt_unless!(BTreeSet::from_iter(sms).len() == sms.len(), "the GPU put two blocks on one SM");
    found.sort_by_key(|signal| signal.sms);
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    /// The rallies of three blocks, each of which takes 100 cycles one way for each number of its server.
    fn tournament(trips: u32) -> Vec<Rally> {
        let rally = |block, round| match block < signals::partner(block, round, 3) {
            true => Rally {
                cycles: (200 * (block + 1) * trips * SIGNAL_ROOMS).into(),
                count: signals::last_count(round, trips).into(),
            },
            false => Rally { cycles: 0, count: 0 },
        };
        (0..3).flat_map(|block| (0..3).map(move |round| rally(block, round))).collect()
    }

    #[test]
    fn a_signal_is_half_a_round_trip_between_the_sms_of_its_blocks() {
        let signals = checked_signals(&[9, 4, 6], &tournament(5), 5).unwrap();
        let found = Vec::from_iter(signals.iter().map(|signal| (signal.sms, signal.cycles)));
        assert_eq!(found, [([4, 6], 200.0), ([4, 9], 100.0), ([6, 9], 100.0)]);
    }

    #[test]
    fn a_rally_that_stopped_short_or_a_shared_sm_gives_no_signals() {
        let mut rallies = tournament(5);
        assert_matches!(checked_signals(&[9, 4, 9], &rallies, 5), Err(Error::Inconclusive(_)));
        rallies[1].count -= 2;
        assert_matches!(checked_signals(&[9, 4, 6], &rallies, 5), Err(Error::Verification(_)));
    }
}
