//! The tests of `warpscope copy`, each as a description of who copies what, and beside what.

use crate::catalogue::{Declaration, Id, link};
use crate::gpu::{Engine, Place, Transfer};
use crate::{Error, Result};

/// A test, which has a figure for each GPU or for each ordered pair of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    /// Its name, which is also the id of its facts.
    pub name: String,
    /// What it measures.
    pub kind: Kind,
}

/// What a test measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The rate of some copies.
    Copies(Route, Engine),
    /// The time of a load from host memory.
    HostLatency,
    /// The time of a load from another GPU's memory.
    PeerLatency,
    /// The rates to and from the host, against the size of a copy.
    SizeSweep,
}

/// Which copies run. A copy is `inward` if it ends in the memory of the GPU that makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Route {
    /// Between a GPU and pinned memory, perhaps with the reverse beside it, and perhaps with every
    /// other GPU doing the same.
    Host { inward: bool, both_ways: bool, crowded: bool },
    /// Between a GPU and pageable memory.
    Pageable { inward: bool },
    /// Within a GPU.
    Local,
    /// Between a GPU and a peer, perhaps while the peer does the same to it.
    Peer { inward: bool, both_ways: bool },
    /// Between one GPU and all the others, with the copies made by the one or by the others.
    Star { inward: bool, by_the_one: bool },
}

impl Route {
    /// Whether the reverse runs too.
    pub fn both_ways(self) -> bool {
        matches!(self, Self::Host { both_ways: true, .. } | Self::Peer { both_ways: true, .. })
    }

    /// The copies that run together for `gpu`, one of `gpus`. Only a route between two looks at `peer`.
    ///
    /// A star's figure is the total of them. Any other route's is the rate of the first, and if it
    /// goes both ways then the second is the way back.
    pub fn transfers(self, engine: Engine, gpu: usize, peer: usize, gpus: usize) -> Vec<Transfer> {
        let copy = |mover, far, inward| {
            let (source, target) =
                if inward { (far, Place::Device(mover)) } else { (Place::Device(mover), far) };
            Transfer { source, target, engine, mover }
        };
        let others = (0..gpus).filter(|&other| other != gpu);
        match self {
            Self::Host { inward, both_ways, crowded } => {
                let movers = [gpu].into_iter().chain(others.filter(|_| crowded));
                let directions = || [inward, !inward].into_iter().take(1 + usize::from(both_ways));
                let copies =
                    |mover| directions().map(move |inward| copy(mover, Place::Pinned(mover), inward));
                movers.flat_map(copies).collect()
            }
            Self::Pageable { inward } => vec![copy(gpu, Place::Pageable(gpu), inward)],
            Self::Local => vec![copy(gpu, Place::Device(gpu), true)],
            Self::Peer { inward, both_ways } => {
                let back = both_ways.then(|| copy(peer, Place::Device(gpu), inward));
                [copy(gpu, Place::Device(peer), inward)].into_iter().chain(back).collect()
            }
            Self::Star { inward, by_the_one } => {
                let ends = |other| if by_the_one { (gpu, other) } else { (other, gpu) };
                others.map(ends).map(|(mover, far)| copy(mover, Place::Device(far), inward)).collect()
            }
        }
    }
}

impl Test {
    /// Every test: nvbandwidth's for one GPU, warpscope's own, then nvbandwidth's for several.
    pub fn all() -> Vec<Self> {
        let mut tests = Vec::new();
        let mut add = |name: String, kind| tests.push(Self { name, kind });
        for (unit, engine) in [("ce", Engine::Driver), ("sm", Engine::Kernel)] {
            let mut add = |name: String, route| add(format!("{name}_{unit}"), Kind::Copies(route, engine));
            for (ways, both_ways) in [("", false), ("_bidirectional", true)] {
                for (ends, inward, crowded) in [
                    ("host_to_device", true, false),
                    ("device_to_host", false, false),
                    ("host_to_all", true, true),
                    ("all_to_host", false, true),
                ] {
                    add(format!("{ends}{ways}_memcpy"), Route::Host { inward, both_ways, crowded });
                }
                for (action, inward) in [("read", true), ("write", false)] {
                    add(format!("device_to_device{ways}_memcpy_{action}"), Route::Peer { inward, both_ways });
                }
            }
            for (ends, by_the_one) in [("all_to_one", false), ("one_to_all", true)] {
                for (action, inward) in [("read", true), ("write", false)] {
                    add(format!("{ends}_{action}"), Route::Star { inward, by_the_one });
                }
            }
        }
        let by_driver = |route| Kind::Copies(route, Engine::Driver);
        for (name, kind) in [
            ("host_device_latency_sm", Kind::HostLatency),
            ("device_local_copy", by_driver(Route::Local)),
            ("device_to_device_latency_sm", Kind::PeerLatency),
            ("pageable_to_device_memcpy_ce", by_driver(Route::Pageable { inward: true })),
            ("device_to_pageable_memcpy_ce", by_driver(Route::Pageable { inward: false })),
            ("size_sweep", Kind::SizeSweep),
        ] {
            add(name.into(), kind);
        }
        tests.sort_by_key(Self::needs_several_gpus);
        tests
    }

    /// The tests that have one of these names or prefixes, in the usual order. All, if none is given.
    pub fn select(names: &[String], prefixes: &[String]) -> Result<Vec<Self>> {
        let mut tests = Self::all();
        let refuse = |problem: &str, given: &str| {
            let distance = |test: &&Self| strsim::damerau_levenshtein(&test.name, given);
            let nearest = &tests.iter().min_by_key(distance).expect("there are tests").name;
            Err(Error::Input(format!(
                "no test {problem} `{given}`: the nearest is {nearest}, and -l lists all"
            )))
        };
        if let Some(name) = names.iter().find(|&name| tests.iter().all(|test| test.name != *name)) {
            return refuse("is called", name);
        }
        if let Some(prefix) =
            prefixes.iter().find(|&start| !tests.iter().any(|test| test.name.starts_with(start)))
        {
            return refuse("starts with", prefix);
        }
        if !(names.is_empty() && prefixes.is_empty()) {
            tests.retain(|test| {
                names.contains(&test.name) || prefixes.iter().any(|start| test.name.starts_with(start))
            });
        }
        Ok(tests)
    }

    /// Whether it has a figure for each ordered pair of GPUs.
    pub(super) fn is_pairwise(&self) -> bool {
        matches!(self.kind, Kind::PeerLatency | Kind::Copies(Route::Peer { .. }, _))
    }

    /// Whether one GPU is too few for it.
    pub fn needs_several_gpus(&self) -> bool {
        self.is_pairwise() || matches!(self.kind, Kind::Copies(Route::Star { .. }, _))
    }

    /// The family that its facts are declared in.
    fn family(&self) -> &'static Declaration {
        match self.kind {
            Kind::Copies(Route::Host { both_ways: false, crowded: false, .. }, _) => link::HOST,
            Kind::Copies(Route::Host { both_ways: true, crowded: false, .. }, _) => link::HOST_BOTH_WAYS,
            Kind::Copies(Route::Host { both_ways: false, .. }, _) => link::HOST_CROWDED,
            Kind::Copies(Route::Host { .. }, _) => link::HOST_CROWDED_BOTH_WAYS,
            Kind::Copies(Route::Pageable { .. }, _) => link::PAGEABLE,
            Kind::Copies(Route::Local, _) => link::LOCAL,
            Kind::Copies(Route::Peer { both_ways: false, .. }, _) => link::PEER,
            Kind::Copies(Route::Peer { .. }, _) => link::PEER_BOTH_WAYS,
            Kind::Copies(Route::Star { .. }, _) => link::STAR,
            Kind::HostLatency => link::HOST_LATENCY,
            Kind::PeerLatency => link::PEER_LATENCY,
            Kind::SizeSweep => link::SIZE_SWEEP,
        }
    }

    /// The id of its fact in a GPU's run. Only a pairwise test's names the peer.
    pub fn id(&self, peer: usize) -> Id {
        let peer = if self.is_pairwise() { format!(".gpu{peer}") } else { String::new() };
        self.family().named(self.name.clone() + &peer)
    }

    /// The id of its fact where there is no other GPU.
    pub(crate) fn lone_id(&self) -> Id {
        if self.is_pairwise() { link::NO_PEER.named(self.name.clone()) } else { self.id(0) }
    }

    /// The id of the rate of the way back, if the test goes both ways.
    pub fn back_id(&self, peer: usize) -> Option<Id> {
        let goes_back = matches!(self.kind, Kind::Copies(route, _) if route.both_ways());
        goes_back.then(|| self.family().named(format!("{}.back", self.id(peer).as_ref())))
    }

    /// One line on what it measures.
    pub fn description(&self) -> String {
        let (route, engine) = match self.kind {
            Kind::Copies(route, engine) => (route, engine),
            Kind::HostLatency => return "A GPU's load from pinned host memory (ns)".into(),
            Kind::PeerLatency => return "A GPU's (row) load from a peer's (column) memory (ns)".into(),
            Kind::SizeSweep => {
                return "Copies to and from the host, from 4 KiB to the buffer size (GB/s)".into();
            }
        };
        let (inward, mover, far) = match route {
            Route::Host { inward, crowded: false, .. } => (inward, "A GPU", "pinned host memory"),
            Route::Host { inward, .. } => (inward, "A GPU, beside all others,", "pinned host memory"),
            Route::Pageable { inward } => (inward, "A GPU", "pageable host memory"),
            Route::Local => (true, "A GPU", "its own memory, each byte counted once,"),
            Route::Peer { inward, .. } => (inward, "A GPU (row)", "a peer (column)"),
            Route::Star { inward, by_the_one: true } => (inward, "A GPU", "all others, in total,"),
            Route::Star { inward, .. } => (inward, "Every other GPU", "one GPU, in total,"),
        };
        let action = if inward { "reads" } else { "writes" };
        let engine = if engine == Engine::Kernel { "kernel" } else { "copy engine" };
        let ways = if route.both_ways() { ", with the reverse running" } else { "" };
        format!("{mover} {action} {far} by {engine}{ways} (GB/s)")
    }
}

#[cfg(test)]
mod tests {
    use Place::{Device, Pinned};

    use super::*;

    fn names(tests: &[Test]) -> Vec<&str> {
        tests.iter().map(|test| test.name.as_str()).collect()
    }

    #[test]
    fn there_are_21_tests_for_one_gpu_and_17_for_several() {
        let tests = Test::all();
        assert_eq!(tests.iter().position(Test::needs_several_gpus), Some(21));
        assert_eq!(names(&tests).into_iter().collect::<std::collections::HashSet<_>>().len(), 38);
    }

    #[test]
    fn each_name_means_the_copies_that_it_does_in_nvbandwidth() {
        // For GPU 1 of 3, with peer 2: each copy's source, target and mover.
        let (zero, one, two) = (Device(0), Device(1), Device(2));
        for (name, expected) in [
            ("host_to_device_memcpy_ce", vec![(Pinned(1), one, 1)]),
            ("device_to_host_bidirectional_memcpy_sm", vec![(one, Pinned(1), 1), (Pinned(1), one, 1)]),
            ("all_to_host_memcpy_ce", vec![(one, Pinned(1), 1), (zero, Pinned(0), 0), (two, Pinned(2), 2)]),
            ("device_local_copy", vec![(one, one, 1)]),
            ("device_to_device_memcpy_read_sm", vec![(two, one, 1)]),
            ("device_to_device_bidirectional_memcpy_write_ce", vec![(one, two, 1), (two, one, 2)]),
            ("all_to_one_write_ce", vec![(zero, one, 0), (two, one, 2)]),
            ("all_to_one_read_sm", vec![(one, zero, 0), (one, two, 2)]),
            ("one_to_all_write_sm", vec![(one, zero, 1), (one, two, 1)]),
            ("one_to_all_read_ce", vec![(zero, one, 1), (two, one, 1)]),
        ] {
            let Kind::Copies(route, engine) = Test::select(&[name.into()], &[]).unwrap()[0].kind else {
                panic!("{name} is not a copy")
            };
            let ends = |copy: Transfer| (copy.source, copy.target, copy.mover);
            assert_eq!(
                route.transfers(engine, 1, 2, 3).into_iter().map(ends).collect::<Vec<_>>(),
                expected,
                "{name}"
            );
            assert_eq!(engine == Engine::Kernel, name.ends_with("_sm"), "{name}");
        }
    }

    #[test]
    fn every_id_of_every_test_is_found_in_its_own_family() {
        for id in Test::all()
            .iter()
            .flat_map(|test| [test.id(3), test.lone_id()].into_iter().chain(test.back_id(3)))
        {
            assert_eq!(crate::catalogue::find(id.as_ref()).map(|fact| fact.id), Some(id.declaration.id));
        }
    }

    #[test]
    fn names_and_prefixes_add_up() {
        let tests = Test::select(&["size_sweep".into()], &["host_to_device_m".into()]).unwrap();
        assert_eq!(names(&tests), ["host_to_device_memcpy_ce", "host_to_device_memcpy_sm", "size_sweep"]);
    }
}
