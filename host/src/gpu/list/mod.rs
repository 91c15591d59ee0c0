//! Runs lists of addresses on silicon.

mod regions;

use bytemuck::{Pod, Zeroable};
use kernels_gpu::chase::list::{FLOOD, ListJob, ListParams, TIME_LIST, WordsParams, path, shared_bytes};
use kernels_gpu::chase::log::fill_in;
pub(super) use regions::Regions;

use super::{Buffer, Gpu, Reach};
use crate::error::require;
use crate::experiment::{Flood, List, Load, Region};
use crate::{Error, Result};

/// Times that a launch is tried. A job can miss its SM if the GPU turns to another program while the
/// blocks arrive.
const TRIES: usize = 8;
/// The words of a job in the table.
const JOB_WORDS: usize = size_of::<ListJob>() / 4;

/// The memory that lists read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Source {
    /// Its address, as the load instruction understands it.
    pub base: u64,
    /// A texture object over it, if the loads need one.
    pub texture: u64,
    /// Its words hold their own indices, which start again after so many bytes. With `None` they are the
    /// caller's data, and only the number of loads is checked.
    pub numbered: Option<u64>,
}

/// Launches lists, and checks what they loaded.
#[derive(Debug)]
pub(super) struct Lister {
    /// A [`Table`].
    table: Buffer<u32>,
    gpu: Gpu,
}

/// All that the launches of some lists read and write, so that one copy goes each way.
struct Table {
    words: Vec<u32>,
    /// The launches. There is one, unless floods come between the laps.
    launches: Vec<Launch>,
}

/// Where the parts of one launch are in the table, in words.
struct Launch {
    /// The counter of claims, and after it the sum of the flood that comes before the launch.
    counters: usize,
    jobs: usize,
    /// Those of each list.
    cycles: Vec<usize>,
}

impl Table {
    /// Appends so many words of `fill`, at an even index, and returns that.
    fn add(&mut self, count: usize, fill: u32) -> usize {
        let start = self.words.len();
        self.words.resize(start + count.next_multiple_of(2), fill);
        start
    }

    fn job(&mut self, launch: usize, sm: u32) -> &mut [u32] {
        &mut self.words[self.launches[launch].jobs + sm as usize * JOB_WORDS..][..JOB_WORDS]
    }
}

impl Lister {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { table: Buffer::zeroed(gpu, 0)?, gpu: gpu.clone() })
    }

    /// The cycles of each list's timed loads. Lists run together while they are alike and on different SMs.
    ///
    /// # Safety
    /// Every address is in the source, and every flood too.
    pub unsafe fn run(&mut self, source: Source, mut lists: &[List]) -> Result<Vec<Vec<f64>>> {
        let mut cycles = Vec::with_capacity(lists.len());
        while let Some(first) = lists.first() {
            let joins = |next: usize| {
                let List { load, sm, flood, .. } = lists[next];
                load == first.load
                    && flood.or(first.flood).is_none()
                    && lists[..next].iter().all(|list| list.sm != sm)
            };
            let (together, rest) =
                lists.split_at((1..lists.len()).find(|&next| !joins(next)).unwrap_or(lists.len()));
            // SAFETY: the caller vouches for the lists.
            let mut tries = (0..TRIES).map(|_| unsafe { self.try_together(source, together) });
            cycles.extend(tries.find_map(Result::transpose).unwrap_or(Err(Error::Disturbed))?);
            lists = rest;
        }
        Ok(cycles)
    }

    /// Runs lists in one launch, or with a flood one list in a launch for each lap. There is no result if
    /// a job missed its SM.
    unsafe fn try_together(&mut self, source: Source, lists: &[List]) -> Result<Option<Vec<Vec<f64>>>> {
        let (flood, job_slots) = (lists[0].flood, lists.iter().map(|list| list.sm + 1).fold(0, u32::max));
        let laps_of = |list: &List| if flood.is_some() { 1 } else { list.laps };
        let mut table = Table { words: Vec::new(), launches: Vec::new() };
        for _ in 0..lists[0].laps / laps_of(&lists[0]) {
            let (counters, jobs) = (table.add(2, 0), table.add(job_slots as usize * JOB_WORDS, 0));
            let cycles =
                lists.iter().map(|list| table.add(list.timed.len() * laps_of(list) as usize, u32::MAX));
            let launch = Launch { counters, jobs, cycles: cycles.collect() };
            table.launches.push(launch);
        }
        let results = table.words.len();
        self.table.reserve((results + lists.iter().map(List::count).sum::<usize>()).next_power_of_two())?;
        let at = |word: usize| self.table.address().skip(word as u64);
        for (index, list) in lists.iter().enumerate() {
            let places = at(table.words.len());
            table.words.extend(list.addresses().map(|address| (address / list.unit()) as u32));
            for launch in 0..table.launches.len() {
                let (count, timed) = (list.count() as u32, list.timed.len() as u32);
                let length = if flood.is_some() { count } else { (list.laps - 1) * count + timed };
                let cycles = at(table.launches[launch].cycles[index]).cast();
                let job = ListJob { places, cycles, count, timed, length, ..ListJob::zeroed() };
                table.job(launch, list.sm).copy_from_slice(bytemuck::cast_slice(&[job]));
            }
        }
        self.table.write(0, &table.words)?;
        // SAFETY: the caller vouches for the lists, and the table was filled from them.
        unsafe { self.enqueue(source, lists, &table, job_slots)? };
        self.table.read(0, &mut table.words[..results])?;

        let mut cycles = vec![Vec::new(); lists.len()];
        for launch in 0..table.launches.len() {
            let counters = table.launches[launch].counters;
            match table.words[counters] as usize {
                0 => return Err(Error::Verification("no block took a list".into())),
                claimed if claimed < lists.len() => return Ok(None),
                _ => verify_flood(flood.filter(|_| launch > 0), table.words[counters + 1])?,
            }
            for (index, list) in lists.iter().enumerate() {
                let job: ListJob =
                    bytemuck::pod_read_unaligned(bytemuck::cast_slice(table.job(launch, list.sm)));
                let (start, count) =
                    (table.launches[launch].cycles[index], list.timed.len() * laps_of(list) as usize);
                fill_in(table.words[start..][..count.next_multiple_of(2)].as_chunks_mut::<2>().0);
                let times = &table.words[start..][..count];
                verify(source, list, &job, times)?;
                cycles[index].extend(times.iter().map(|&time| f64::from(time)));
            }
        }
        if matches!(lists[0].load, Load::Cg | Load::Atomic) {
            self.gpu.expose(Reach::Memory);
            self.gpu.note_timing()?;
        }
        Ok(Some(cycles))
    }

    unsafe fn enqueue(&self, source: Source, lists: &[List], table: &Table, job_slots: u32) -> Result<()> {
        let (first, at) = (&lists[0], |word: usize| self.table.address().skip(word as u64));
        let log = lists.iter().map(List::log).fold(0, u32::max);
        let count = lists.iter().map(List::count).fold(0, usize::max) as u32;
        let kernel = self.gpu.kernel(&TIME_LIST)?.with_shared(shared_bytes(log, count))?.with_largest_l1()?;
        let (shape, flooder) = (kernel.filling(kernel.max_threads()?)?, self.gpu.kernel(&FLOOD)?);
        for (index, launch) in table.launches.iter().enumerate() {
            if let Some(Flood { lines, stride }) = first.flood.filter(|_| index > 0) {
                let (words, sum) = (kernels_gpu::Address::new(source.base), at(launch.counters + 1));
                let params = WordsParams { words, sum, count: lines as u32, stride: (stride / 4) as u32 };
                // SAFETY: the caller vouches for the flood.
                unsafe { flooder.launch(flooder.filling(256)?, params)? };
            }
            let params = ListParams {
                jobs: at(launch.jobs).cast(),
                claimed: at(launch.counters),
                base: source.base,
                texture: source.texture,
                job_slots,
                job_count: lists.len() as u32,
                unit: first.unit() as u32,
                path: match (first.region, first.load) {
                    (Region::Constant, _) => path::CONSTANT,
                    (_, Load::Cg) => path::CG,
                    (_, Load::Nc) => path::NC,
                    (_, Load::Atomic) => path::ATOMIC,
                    (_, Load::Texture) => path::TEXTURE,
                    _ => path::CA,
                },
                log,
            };
            // SAFETY: the caller vouches for the addresses, and the table has room for every time.
            unsafe { kernel.launch(shape, params)? };
        }
        Ok(())
    }
}

impl<T: Pod> Buffer<T> {
    /// The cycles of lists of atomics that change nothing, whose addresses count from the buffer's start.
    pub(crate) fn time_atomics(&self, lists: &[List]) -> Result<Vec<Vec<f64>>> {
        let bytes = (self.len() * size_of::<T>()) as u64;
        require!(bytes <= 4 << 32, "a buffer whose addresses are timed has at most 16 GiB");
        let is_inside = |list: &List| {
            (list.region, list.load, list.flood) == (Region::Pool, Load::Atomic, None)
                && list.addresses().all(|address| address.is_multiple_of(4) && address + 4 <= bytes)
        };
        assert!(lists.iter().all(is_inside), "the caller made the lists for this buffer");
        let source = Source { base: self.address().get(), ..Source::default() };
        // SAFETY: every address is in the buffer, and there is no flood.
        unsafe { Lister::new(self.gpu())?.run(source, lists) }
    }
}

/// Checks that a job made every load, of the right words, and kept every time.
fn verify(source: Source, list: &List, job: &ListJob, times: &[u32]) -> Result<()> {
    let sum = |period: u64| {
        let words = || list.addresses().map(|address| (address % period / 4) as u32);
        let laps = words().fold(0, u32::wrapping_add).wrapping_mul(job.length / job.count);
        words().take((job.length % job.count) as usize).fold(laps, u32::wrapping_add)
    };
    let is_whole = job.loads == job.length && !times.contains(&u32::MAX);
    if !is_whole || source.numbered.is_some_and(|period| sum(period) != job.sum) {
        return Err(Error::Verification(format!(
            "the list on SM {} did not load what the CPU does",
            list.sm
        )));
    }
    Ok(())
}

/// Checks the sum of the words that a flood touched, which are an arithmetic series.
fn verify_flood(flood: Option<Flood>, sum: u32) -> Result<()> {
    let expected =
        flood.map_or(0, |Flood { lines, stride }| lines * lines.saturating_sub(1) / 2 * (stride / 4));
    if expected as u32 != sum {
        return Err(Error::Verification("a flood did not touch every line once".into()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_word_a_missing_load_or_a_missing_time_fails() {
        let list = List {
            timed: vec![8, 1024 + 12],
            touched: vec![28],
            laps: 2,
            ..List::new(Region::Pool, Load::Ca, 0)
        };
        let source = Source { numbered: Some(1024), ..Source::default() };
        let job = ListJob { count: 3, timed: 2, length: 5, sum: 17, loads: 5, ..ListJob::zeroed() };
        verify(source, &list, &job, &[40; 4]).unwrap();
        assert!(verify(source, &list, &ListJob { sum: 11, ..job }, &[40; 4]).is_err());
        assert!(verify(Source::default(), &list, &ListJob { loads: 0, ..job }, &[40; 4]).is_err());
        assert!(verify(source, &list, &job, &[40, 40, 40, u32::MAX]).is_err());

        let flood = Some(Flood { lines: 3, stride: 128 });
        assert!(verify_flood(flood, 32 + 64).is_ok() && verify_flood(flood, 32).is_err());
    }
}
