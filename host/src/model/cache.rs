//! One simulated cache.

use kernels_gpu::hash;

use super::spec::{CacheSpec, Hash, Replacement, Tlb};

/// A line, and which of its sectors have been fetched.
#[derive(Clone, Copy, Debug, Default)]
struct Line {
    number: u64,
    sectors: u64,
}

/// What a set remembers beside its lines.
#[derive(Clone, Copy, Debug, Default)]
struct Set {
    /// How many of its ways are in use.
    used: u16,
    /// Under segmented LRU, how many of its first lines have been read again.
    protected: u16,
    /// Under pseudo-LRU, a bit for each cut between two ways: whether the victim is above the cut.
    cuts: u64,
}

/// A set-associative cache of sectored lines.
#[derive(Clone, Debug)]
pub struct Cache {
    pub spec: CacheSpec,
    replacement: Replacement,
    /// Each set's ways. Under the two kinds of LRU, the last is the next to go.
    lines: Vec<Line>,
    sets: Vec<Set>,
    evictions: u64,
}

impl Cache {
    pub fn new(spec: CacheSpec) -> Self {
        let lines = (spec.size / spec.line) as usize;
        let default = if spec.random_replacement { Replacement::Random } else { Replacement::Lru };
        Self {
            spec,
            replacement: spec.replacement.unwrap_or(default),
            lines: vec![Line::default(); lines],
            sets: vec![Set::default(); lines / spec.ways as usize],
            evictions: 0,
        }
    }

    /// A TLB is a cache whose lines are pages. Its `latency` is the cost of a miss.
    pub fn tlb(Tlb { page, reach, ways, miss_cost, far_miss_cost }: Tlb) -> Self {
        Self::new(CacheSpec {
            size: reach,
            line: page,
            fetch: page,
            ways: ways.unwrap_or(reach / page),
            hash: ways.map(|_| Hash::Xor),
            latency: miss_cost,
            far_latency: far_miss_cost,
            ..CacheSpec::default()
        })
    }

    pub fn clear(&mut self) {
        self.sets.fill(Set::default());
    }

    pub fn set_count(&self) -> usize {
        self.sets.len()
    }

    /// The set that `address` is in, and its run: memory is cut into runs of one line for each set.
    pub fn place(&self, address: u64) -> (usize, u64) {
        // The side stands for the lowest bit of its mask, so the set is chosen without that bit.
        let address = self.spec.side_mask.map_or(address, |mask| {
            let below = (1 << mask.trailing_zeros()) - 1;
            address >> 1 & !below | address & below
        });
        let (number, sets) = (address >> self.spec.line.trailing_zeros(), self.sets.len() as u64);
        let (run, index) = (number / sets, number % sets);
        let index = match self.spec.hash {
            // Folds the run into as many low bits of the index as keep it below the number of sets.
            Some(Hash::Xor) => {
                let bits = sets.trailing_zeros();
                let folded = run ^ (run >> 1) ^ (run >> bits) ^ (run >> (2 * bits));
                index ^ (folded & ((1 << bits) - 1))
            }
            Some(Hash::Uneven) => below(sets, hash::random(2, number)),
            None => index,
        };
        let turned = index + if self.spec.hashed { below(sets, hash::random(0, run)) } else { 0 };
        (if turned < sets { turned } else { turned - sets } as usize, run)
    }

    /// Whether `address` was there. Afterwards it is.
    pub fn access(&mut self, address: u64) -> bool {
        self.access_in(self.place(address).0, address)
    }

    /// The same, for a caller that knows the set.
    pub fn access_in(&mut self, index: usize, address: u64) -> bool {
        let (CacheSpec { line, fetch, .. }, ways) = (self.spec, self.spec.ways as usize);
        let number = address >> line.trailing_zeros();
        let sector = 1 << ((address & (line - 1)) >> fetch.trailing_zeros());
        let (lines, set) = (&mut self.lines[index * ways..][..ways], &mut self.sets[index]);

        let found = lines[..usize::from(set.used)].iter().position(|line| line.number == number);
        let way = found.unwrap_or_else(|| match self.replacement {
            _ if usize::from(set.used) < ways => {
                set.used += 1;
                usize::from(set.used) - 1
            }
            Replacement::Lru | Replacement::SegmentedLru => ways - 1,
            Replacement::PseudoLru => descend(ways, |cut| set.cuts >> cut & 1 == 1),
            Replacement::Random => {
                self.evictions += 1;
                below(ways as u64, hash::random(1, self.evictions)) as usize
            }
        });
        let sectors = found.map_or(0, |way| lines[way].sectors);
        let place = match self.replacement {
            Replacement::Lru => 0,
            Replacement::Random => way,
            Replacement::PseudoLru => descend(ways, |cut| {
                set.cuts = set.cuts & !(1 << cut) | u64::from(way < cut) << cut;
                way >= cut
            }),
            Replacement::SegmentedLru if found.is_none() => set.protected.into(),
            Replacement::SegmentedLru => {
                let promoted = way >= set.protected.into() && usize::from(set.protected) < ways / 2;
                set.protected += u16::from(promoted);
                0
            }
        };
        lines.copy_within(place..way, place + 1);
        lines[place] = Line { number, sectors: sectors | sector };
        sectors & sector != 0
    }
}

/// A number below `count`, from a random word.
fn below(count: u64, word: u64) -> u64 {
    ((word >> 32) * count) >> 32
}

/// Halves the ways until one is left. `above` says which side of each cut to keep.
fn descend(ways: usize, mut above: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, ways);
    while high - low > 1 {
        let cut = low.midpoint(high);
        (low, high) = if above(cut) { (cut, high) } else { (low, cut) };
    }
    low
}

#[cfg(test)]
mod tests {
    use super::super::Spec;
    use super::*;

    #[test]
    fn sectors_arrive_alone_and_the_least_recently_used_line_leaves() {
        let mut cache = Cache::new(CacheSpec { size: 512, ways: 2, ..Spec::built_in().l1 });
        let hits = [0, 8, 32, 256, 128, 0, 512, 0, 256, 128].map(|address| u8::from(cache.access(address)));
        assert_eq!(hits, [0, 1, 0, 0, 0, 1, 0, 1, 0, 1]);
    }

    /// Which of lines 0 to 3 are left in a set of four ways after these reads.
    fn survivors(replacement: Replacement, reads: &[u64]) -> Vec<u64> {
        let mut cache =
            Cache::new(CacheSpec { size: 512, replacement: Some(replacement), ..Spec::built_in().l1 });
        reads.iter().for_each(|line| _ = cache.access(128 * line));
        (0..4).filter(|line| cache.clone().access(128 * line)).collect()
    }

    #[test]
    fn each_policy_has_its_own_victims() {
        assert_eq!(survivors(Replacement::Lru, &[0, 1, 2, 3, 0, 4]), [0, 2, 3]);
        assert_eq!(survivors(Replacement::PseudoLru, &[0, 1, 2, 3, 0, 4]), [0, 1, 3]);
        assert_eq!(survivors(Replacement::Lru, &[0, 0, 1, 2, 3, 4, 5, 6]), [3]);
        assert_eq!(survivors(Replacement::SegmentedLru, &[0, 0, 1, 2, 3, 4, 5, 6]), [0]);
    }

    #[test]
    fn only_the_uneven_hash_leaves_a_set_out_of_a_run() {
        for (hash, even) in [(Hash::Xor, true), (Hash::Uneven, false)] {
            let cache = Cache::new(CacheSpec { hash: Some(hash), ..Spec::built_in().l1 });
            let sets = cache.set_count();
            let mut run: Vec<_> = (5 * sets..6 * sets).map(|line| cache.place(128 * line as u64).0).collect();
            assert!(!run.is_sorted());
            run.sort_unstable();
            assert_eq!(run.into_iter().eq(0..sets), even);
        }
    }
}
