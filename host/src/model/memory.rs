//! The simulated caches that one SM's loads pass through.

use kernels_gpu::hash;

use super::cache::Cache;
use super::layout::Sm;
use super::spec::{CacheSpec, Spec};
use crate::experiment::{Load, Space};

/// Where the lines of another program are.
const FOREIGN: u64 = 1 << 50;

/// The driver's page. Which side of L2 its first byte is on depends on where it is in physical memory.
pub const PAGE: u64 = 2 << 20;

/// One SM's view of the hierarchy.
#[derive(Clone, Debug)]
pub struct Memory {
    l1: Cache,
    /// L2's partitions.
    l2: Vec<Cache>,
    /// The constant caches, nearest first.
    constant: Vec<Cache>,
    tlbs: Vec<Cache>,
    /// DRAM's latency behind the SM's own partition, and behind another.
    dram: [f64; 2],
    /// The chance that another program puts a line of its own in a set of L2 before we read that set.
    traffic: f64,
    /// Counts our reads of L2, to draw that chance and to give those lines addresses.
    reads: u64,
    sm: Sm,
    /// That SM's partition.
    own: usize,
    /// The bits of an address that reach L2. The others only choose among copies of one block.
    physical: u64,
}

impl Memory {
    pub fn new(spec: &Spec) -> Self {
        let (partitions, mean) = (spec.l2.partitions.unwrap_or(1), spec.dram.latency);
        let near = spec.dram.near_latency.unwrap_or(mean);
        Self {
            l1: Cache::new(spec.l1),
            l2: vec![Cache::new(spec.l2.partition()); partitions as usize],
            constant: spec
                .constant
                .iter()
                .flat_map(|levels| [levels.l1, levels.l15])
                .map(Cache::new)
                .collect(),
            tlbs: [spec.tlb.l1, spec.tlb.l2].into_iter().flatten().map(Cache::tlb).collect(),
            dram: [near, mean + (mean - near) / (partitions - 1).max(1) as f64],
            traffic: spec.neighbour.map_or(0.0, |neighbour| neighbour.traffic),
            reads: 0,
            sm: Sm::default(),
            own: 0,
            physical: u64::MAX,
        }
    }

    /// Empties every cache, and takes the view of `sm`, whose L1 is now `l1_size`.
    pub fn start(&mut self, sm: Sm, l1_size: u64) {
        (self.sm, self.own, self.physical) = (sm, sm.partition(self.l2.len()), u64::MAX);
        if self.l1.spec.size != l1_size {
            self.l1 = Cache::new(CacheSpec { size: l1_size, ..self.l1.spec });
        }
        let caches =
            [&mut self.l1].into_iter().chain(&mut self.l2).chain(&mut self.constant).chain(&mut self.tlbs);
        caches.for_each(Cache::clear);
    }

    /// Until the next start, addresses are those of one block that is mapped again and again.
    pub fn repeat_every(&mut self, block: u64) {
        self.physical = block - 1;
    }

    /// The first cache that such a load meets.
    pub fn nearest(&self, space: Space, load: Load) -> &Cache {
        match space {
            Space::Constant => &self.constant[0],
            _ if uses_l1(load) => &self.l1,
            _ => self.l2(),
        }
    }

    /// Fills a set of that cache with lines that nobody reads again.
    pub fn fill_with_others(&mut self, space: Space, load: Load, set: usize) {
        let caches = match space {
            Space::Constant => &mut self.constant[..1],
            _ if uses_l1(load) => std::slice::from_mut(&mut self.l1),
            _ => &mut self.l2,
        };
        for cache in caches {
            (0..cache.spec.ways)
                .for_each(|way| _ = cache.access_in(set, 2 * FOREIGN + way * cache.spec.line));
        }
    }

    /// Atomics by the whole GPU. They leave nothing of ours in the TLBs.
    pub fn flood(&mut self, addresses: &[u64]) {
        addresses.iter().for_each(|&address| _ = self.beyond_l1(Load::Atomic, address));
        self.tlbs.iter_mut().for_each(Cache::clear);
    }

    /// Any one partition of L2. An address has the same set in all of them.
    pub fn l2(&self) -> &Cache {
        &self.l2[0]
    }

    /// The latency of a load from global or constant memory.
    pub fn load(&mut self, space: Space, load: Load, address: u64) -> f64 {
        if space == Space::Constant {
            let hit = self.constant.iter_mut().position(|cache| cache.access(address));
            let server = &hit.map_or(&self.l2[0], |level| &self.constant[level]).spec;
            return server.latency + server.sm_spread * self.sm.distance;
        }
        if uses_l1(load) && self.l1.access(address) {
            return self.l1.spec.latency;
        }
        let cost = |tlb: &CacheSpec| tlb.far_latency.filter(|_| self.own != 0).unwrap_or(tlb.latency);
        let translation: f64 =
            self.tlbs.iter_mut().map_while(|tlb| (!tlb.access(address)).then_some(cost(&tlb.spec))).sum();
        let address = address & self.physical;
        translation + self.way_to_slice(address) + self.beyond_l1(load, address)
    }

    /// What this SM's place and the address's slice add to the latency of L2, and so of DRAM.
    fn way_to_slice(&self, address: u64) -> f64 {
        let CacheSpec { line, sm_spread, address_spread, .. } = self.l2[0].spec;
        sm_spread * self.sm.distance + address_spread * (fraction(3, address >> line.trailing_zeros()) - 0.5)
    }

    /// A load leaves a copy in the SM's own partition. An atomic goes to the address's home alone.
    fn beyond_l1(&mut self, load: Load, address: u64) -> f64 {
        let ((set, run), CacheSpec { latency, far_latency, side_mask, .. }) =
            (self.l2[0].place(address), self.l2[0].spec);
        let by_parity =
            |mask: u64| u64::from((address & mask).count_ones()) + (hash::random(5, address / PAGE) >> 32);
        let (own, home) = (self.own, side_mask.map_or(set as u64 + run, by_parity) as usize % self.l2.len());
        if (load != Load::Atomic || home == own) && self.read(own, set, address) {
            return latency;
        }
        far_latency
            .filter(|_| home != own && self.read(home, set, address))
            .unwrap_or(self.dram[usize::from(home != own)])
    }

    fn read(&mut self, partition: usize, set: usize, address: u64) -> bool {
        let cache = &mut self.l2[partition];
        self.reads += 1;
        if self.traffic > 0.0 && fraction(4, self.reads) < self.traffic {
            cache.access_in(set, FOREIGN + self.reads * cache.spec.line);
        }
        cache.access_in(set, address)
    }

    /// Whether a block on `other` uses any constant cache that this SM does.
    pub fn is_within_reach_of(&self, other: &Sm) -> bool {
        self.constant.iter().any(|cache| self.sm.shares(other, &cache.spec))
    }

    /// A read by a block on `other`, which matters only to the caches that the two share. Code passes
    /// the first level by.
    pub fn disturb(&mut self, other: &Sm, space: Space, address: u64) {
        let levels = self.constant.iter_mut().skip(usize::from(space == Space::Code));
        _ = levels.filter(|cache| self.sm.shares(other, &cache.spec)).any(|cache| cache.access(address));
    }
}

fn uses_l1(load: Load) -> bool {
    !matches!(load, Load::Cg | Load::Cv | Load::Atomic)
}

/// The number from 0 to 1 at this position of a random sequence.
fn fraction(sequence: u64, position: u64) -> f64 {
    (hash::random(sequence, position) >> 32) as f64 / 2f64.powi(32)
}
