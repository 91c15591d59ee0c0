//! One simulated cache.

use kernels_gpu::hash;

use super::spec::{CacheSpec, Tlb};

/// A line, and which of its sectors have been fetched.
#[derive(Clone, Copy, Debug, Default)]
struct Line {
    number: u64,
    sectors: u64,
}

/// A set-associative cache of sectored lines.
#[derive(Clone, Debug)]
pub struct Cache {
    pub spec: CacheSpec,
    /// Each set's ways, the most recently used first.
    lines: Vec<Line>,
    /// How many ways of each set are in use.
    used: Vec<u16>,
    evictions: u64,
}

impl Cache {
    pub fn new(spec: CacheSpec) -> Self {
        let lines = (spec.size / spec.line) as usize;
        Self {
            spec,
            lines: vec![Line::default(); lines],
            used: vec![0; lines / spec.ways as usize],
            evictions: 0,
        }
    }

    /// A TLB is a cache with one set, whose lines are pages. Its `latency` is the cost of a miss.
    pub fn tlb(Tlb { page, reach, miss_cost }: Tlb) -> Self {
        Self::new(CacheSpec {
            size: reach,
            line: page,
            fetch: page,
            ways: reach / page,
            latency: miss_cost,
            hashed: false,
            random_replacement: false,
            shared_by: None,
            partitions: None,
            far_latency: None,
        })
    }

    pub fn clear(&mut self) {
        self.used.fill(0);
    }

    /// The set that `address` is in, and how many lines before it are in that set too.
    pub fn place(&self, address: u64) -> (usize, usize) {
        let (number, sets) = (address >> self.spec.line.trailing_zeros(), self.used.len() as u64);
        // As in hardware, a hash moves each aligned run of lines, and still gives every set one of them.
        let shift = if self.spec.hashed { hash::random(0, number / sets) >> 32 } else { 0 };
        (((number + shift) % sets) as usize, (number / sets) as usize)
    }

    /// Whether `address` was there. Afterwards it is.
    pub fn access(&mut self, address: u64) -> bool {
        let CacheSpec { line, fetch, ways, random_replacement, .. } = self.spec;
        let (number, (set, _)) = (address >> line.trailing_zeros(), self.place(address));
        let sector = 1 << ((address & (line - 1)) >> fetch.trailing_zeros());
        let (lines, used) = (&mut self.lines[set * ways as usize..][..ways as usize], &mut self.used[set]);

        let way =
            lines[..usize::from(*used)].iter().position(|line| line.number == number).unwrap_or_else(|| {
                let way = if usize::from(*used) < lines.len() {
                    *used += 1;
                    usize::from(*used) - 1
                } else if random_replacement {
                    self.evictions += 1;
                    (hash::random(1, self.evictions) % ways) as usize
                } else {
                    lines.len() - 1
                };
                lines[way] = Line { number, sectors: 0 };
                way
            });
        let Line { sectors, .. } = lines[way];
        lines.copy_within(..way, 1);
        lines[0] = Line { number, sectors: sectors | sector };
        sectors & sector != 0
    }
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
}
