//! The simulated caches that one SM's loads pass through.

use super::cache::Cache;
use super::spec::Spec;
use crate::experiment::{Load, Space};

/// One SM's view of the hierarchy.
#[derive(Clone, Debug)]
pub struct Memory {
    l1: Cache,
    /// L2's partitions.
    l2: Vec<Cache>,
    /// The constant caches, nearest first.
    constant: Vec<Cache>,
    tlbs: Vec<Cache>,
    dram: f64,
    sm: u32,
}

impl Memory {
    pub fn new(spec: &Spec) -> Self {
        Self {
            l1: Cache::new(spec.l1),
            l2: vec![Cache::new(spec.l2.partition()); spec.l2.partitions.unwrap_or(1) as usize],
            constant: spec
                .constant
                .iter()
                .flat_map(|levels| [levels.l1, levels.l15])
                .map(Cache::new)
                .collect(),
            tlbs: [spec.tlb.l1, spec.tlb.l2].into_iter().flatten().map(Cache::tlb).collect(),
            dram: spec.dram.latency,
            sm: 0,
        }
    }

    /// Empties every cache, and takes the view of `sm`.
    pub fn start(&mut self, sm: u32) {
        self.sm = sm;
        let caches =
            [&mut self.l1].into_iter().chain(&mut self.l2).chain(&mut self.constant).chain(&mut self.tlbs);
        caches.for_each(Cache::clear);
    }

    /// The latency of a load from global or constant memory.
    pub fn load(&mut self, space: Space, load: Load, address: u64) -> f64 {
        if space == Space::Constant {
            let hit = self
                .constant
                .iter_mut()
                .find_map(|cache| cache.access(address).then_some(cache.spec.latency));
            return hit.unwrap_or(self.l2[0].spec.latency);
        }
        if !matches!(load, Load::Cg | Load::Cv | Load::Atomic) && self.l1.access(address) {
            return self.l1.spec.latency;
        }
        let translation: f64 =
            self.tlbs.iter_mut().map_while(|tlb| (!tlb.access(address)).then_some(tlb.spec.latency)).sum();
        translation + self.beyond_l1(load, address)
    }

    /// A load leaves a copy in the SM's own partition. An atomic goes to the address's home alone.
    fn beyond_l1(&mut self, load: Load, address: u64) -> f64 {
        let (spec, partitions) = (self.l2[0].spec, self.l2.len());
        let (set, turn) = if partitions == 1 { (0, 0) } else { self.l2[0].place(address) };
        let (own, home) = (self.sm as usize % partitions, (set + turn) % partitions);
        if (load != Load::Atomic || home == own) && self.l2[own].access(address) {
            spec.latency
        } else {
            spec.far_latency.filter(|_| home != own && self.l2[home].access(address)).unwrap_or(self.dram)
        }
    }

    /// A read by a neighbour on `sm`, which matters only to the caches that the two share. Code
    /// passes the first level by.
    pub fn disturb(&mut self, sm: u32, space: Space, address: u64) {
        let own = self.sm;
        let shared = |cache: &&mut Cache| {
            let sharers = cache.spec.shared_by.unwrap_or(1);
            own / sharers == sm / sharers
        };
        let levels = self.constant.iter_mut().skip(usize::from(space == Space::Code));
        _ = levels.filter(shared).any(|cache| cache.access(address));
    }
}
