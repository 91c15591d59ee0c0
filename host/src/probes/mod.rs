//! A file for each question. A probe plans experiments, and records facts and series in a run.
//!
//! This file is the registry: `PROBES` lists those that make up the map.

mod addresses;
pub mod bandwidth;
pub mod chase;
pub(crate) mod conditions;
pub mod constant;
pub mod copy;
pub(crate) mod devices;
mod dram;
mod exposure;
mod geometry;
pub mod health;
mod icache;
mod l1;
mod l2;
pub mod map;
mod paths;
mod scope;
mod sets;
mod shared;
pub mod sides;
mod tlb;
mod topology;
pub mod transform;
mod waits;

pub use scope::Scope;

use crate::Result;
use crate::catalogue::{self, Declaration};

/// Is told how many steps are done, of how many, and what the next one is.
pub type Progress<'a> = &'a dyn Fn(usize, usize, &str);

/// A [`Progress`] that does nothing.
pub const SILENT: Progress = &|_, _, _| ();

/// A line of the registry.
struct Probe {
    /// The name that `--only` has for it. Probes may share one.
    group: &'static str,
    /// The groups whose facts it reads.
    needs: &'static [&'static str],
    /// Its main facts. If it stops early, those that it has not recorded get the reason.
    facts: &'static [&'static Declaration],
    run: fn(&mut Scope) -> Result<()>,
}

/// The map, in an order that lets each probe use what the earlier ones found.
#[rustfmt::skip]
const PROBES: &[Probe] = &[
    Probe { group: "l1", needs: &[], run: l1::probe, facts: l1::FACTS },
    Probe { group: "l1", needs: &[], run: l1::carve_outs, facts: &[catalogue::l1::CARVE_OUTS] },
    Probe { group: "shared", needs: &[], run: shared::probe, facts: shared::FACTS },
    Probe { group: "l2", needs: &[], run: l2::probe, facts: l2::FACTS },
    Probe { group: "dram", needs: &[], run: dram::probe, facts: &[catalogue::dram::LATENCY] },
    Probe { group: "dram", needs: &["l2"], run: dram::sides, facts: dram::SIDES },
    Probe { group: "sweep", needs: &["l2"], run: dram::staircase, facts: &[] },
    Probe { group: "paths", needs: &["l1"], run: paths::read_only, facts: &[catalogue::l1::READ_ONLY_SIZE, catalogue::l1::READ_ONLY_LATENCY] },
    Probe { group: "paths", needs: &["l1"], run: paths::texture, facts: &[catalogue::l1::TEXTURE_SIZE, catalogue::l1::TEXTURE_LATENCY] },
    // These use lists of addresses. They come together, so that their memory is taken once.
    Probe { group: "l1", needs: &[], run: sets::of_l1, facts: &[catalogue::l1::IS_LRU] },
    Probe { group: "paths", needs: &[], run: sets::of_paths, facts: &[catalogue::l1::READ_ONLY_WAYS, catalogue::l1::TEXTURE_WAYS] },
    Probe { group: "l2", needs: &[], run: sets::of_l2, facts: &[catalogue::l2::IS_LRU] },
    Probe { group: "l2", needs: &[], run: sides::probe, facts: &[catalogue::l2::SIDE_MASK] },
    Probe { group: "tlb", needs: &["l2"], run: tlb::probe, facts: tlb::FACTS },
    Probe { group: "fetches", needs: &[], run: bandwidth::fetches::probe, facts: bandwidth::fetches::FACTS },
    Probe { group: "transform", needs: &[], run: map::run_transform, facts: &[catalogue::transform::TIME, catalogue::transform::BANDWIDTH] },
    // It sizes its arrays from the caches if those were measured, but can do without.
    Probe { group: "bandwidth", needs: &[], run: bandwidth::headline, facts: bandwidth::HEADLINE },
    // These need the filler code, which on a first run is being compiled until about now.
    Probe { group: "icache", needs: &[], run: icache::probe, facts: icache::FACTS },
    Probe { group: "const", needs: &["icache"], run: constant::caches::probe, facts: constant::caches::FACTS },
    Probe { group: "const", needs: &[], run: constant::sharing::probe, facts: &[catalogue::constant::L15_COUNT] },
    Probe { group: "const", needs: &[], run: constant::ways::probe, facts: &[catalogue::constant::L15_WAYS] },
    Probe { group: "const", needs: &[], run: sets::of_constant_l1, facts: &[catalogue::constant::L1_IS_LRU] },
    Probe { group: "paths", needs: &["l1", "const"], run: paths::identity, facts: paths::IDENTITIES },
    Probe { group: "topology", needs: &["l2", "const"], run: topology::probe, facts: &[catalogue::constant::TPCS, catalogue::constant::GPCS] },
    // These time the host too, whose cores are now idle.
    Probe { group: "waits", needs: &[], run: waits::probe, facts: waits::FACTS },
    Probe { group: "link", needs: &[], run: copy::headline, facts: copy::HEADLINE },
];
