//! Lists of addresses on the model.

use std::collections::{HashMap, HashSet};

use super::cache::Cache;
use super::{Model, lacks, noise};
use crate::Result;
use crate::experiment::{Backend, Flood, List, Load, Region, Space};

/// For each set of L2 and each stride, how many lines of a flood have been looked at, and the addresses
/// among them that are in that set. A search floods the same lines hundreds of times.
#[derive(Clone, Debug, Default)]
pub struct Floods(HashMap<(usize, u64), (u64, Vec<u64>)>);

impl Floods {
    /// The addresses of a flood that are in one set, rising.
    fn in_set(&mut self, l2: &Cache, set: usize, Flood { lines, stride }: Flood) -> &[u64] {
        let (seen, addresses) = self.0.entry((set, stride)).or_default();
        addresses
            .extend((*seen..lines).map(|line| line * stride).filter(|&address| l2.place(address).0 == set));
        *seen = lines.max(*seen);
        &addresses[..addresses.partition_point(|&address| address < lines * stride)]
    }
}

impl Model {
    /// The cycles of a list's timed loads. As on a card, the sets that it uses start full of other lines.
    pub(super) fn simulate_list(&mut self, list: &List) -> Result<Vec<f64>> {
        let (limits, sm) = (self.limits(), self.sm(list.sm)?);
        list.validate(limits)?;
        let space = match list.region {
            Region::Constant if self.spec.constant.is_none() => return Err(lacks("constant caches")),
            Region::Repeated if self.spec.virtual_memory == Some(false) => {
                return Err(lacks("calls that map one block of memory at many addresses"));
            }
            Region::Constant => Space::Constant,
            Region::Pool | Region::Repeated => Space::Global,
        };
        let Self { spec, memory, random, floods, .. } = self;
        memory.start(sm, spec.l1_size(list.shared_bytes().into()));
        if list.region == Region::Repeated {
            memory.repeat_every(limits.block());
        }

        // An address that shares no set of the nearest cache with a timed one cannot make a hit a miss.
        // Loads that pass L1 by are for the TLBs, where every address counts.
        let (mut touched, mut sets) = (list.touched.clone(), Vec::new());
        if list.load != Load::Cg {
            let set_of = |address: u64| memory.nearest(space, list.load).place(address).0;
            let used: HashSet<usize> = list.timed.iter().map(|&address| set_of(address)).collect();
            touched.retain(|&address| used.contains(&set_of(address)));
            sets.extend(used);
            sets.sort_unstable();
            sets.iter().for_each(|&set| memory.fill_with_others(space, list.load, set));
        }

        let mut cycles = Vec::with_capacity(list.timed.len() * list.laps as usize);
        for lap in 0..list.laps {
            if let Some(flood) = list.flood.filter(|_| lap > 0) {
                for &set in &sets {
                    let addresses = floods.in_set(memory.l2(), set, flood);
                    memory.flood(addresses);
                }
            }
            cycles.extend(
                list.timed
                    .iter()
                    .map(|&address| memory.load(space, list.load, address) + noise(spec, random)),
            );
            touched.iter().for_each(|&address| _ = memory.load(space, list.load, address));
        }
        crate::interrupt::check().map(|()| cycles)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Spec;
    use super::*;

    fn quiet() -> Model {
        Model::new(Spec { jitter: 0.0, ..Spec::built_in() }).unwrap()
    }

    #[test]
    fn a_line_stays_in_l1_beside_three_of_its_set_and_not_beside_four() {
        // 96 KiB in 4 ways.
        let beside = |others: u64| List {
            timed: vec![0],
            touched: (1..=others).map(|other| other * (24 << 10)).chain([128, 256]).collect(),
            laps: 2,
            ..List::new(Region::Pool, Load::Ca, 0)
        };
        let cycles = quiet().run_lists(&[beside(3), beside(4)]).unwrap();
        assert_eq!([cycles[0][1], cycles[1][1]], [30.0, 210.0]);
    }

    #[test]
    fn a_flood_evicts_a_line_from_l2_once_it_is_as_large_as_l2() {
        let after = |bytes: u64| List {
            timed: vec![(48 << 20) + 128, 48 << 20],
            flood: Some(Flood { lines: bytes / 128, stride: 128 }),
            laps: 2,
            ..List::new(Region::Pool, Load::Atomic, 0)
        };
        let cycles = quiet().run_lists(&[after(3 << 20), after(15 * (3 << 20) / 16)]).unwrap();
        assert_eq!([cycles[0][3], cycles[1][3]], [520.0, 210.0]);
    }

    #[test]
    fn a_repeated_block_is_one_line_to_l2_and_many_pages_to_the_tlb() {
        let mut model = quiet();
        let timed = vec![0, model.limits().block(), 0];
        let cycles = model.run_list(List { timed, ..List::new(Region::Repeated, Load::Cg, 0) }).unwrap();
        assert_eq!(cycles, [540.0, 230.0, 210.0]);
    }
}
