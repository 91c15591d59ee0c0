//! An experiment over a list of addresses: time these, touch those, and go round again.

use serde::{Deserialize, Serialize};

use super::{Limits, Load, MAX_CONSTANT, name};
use crate::Result;
use crate::error::require;
use crate::units::{Bytes, GIB, KIB};

/// The most addresses in a list.
pub const MAX_ADDRESSES: usize = 10_000;
/// The most loads in all the laps of a list, which keeps its launch short.
pub const MAX_LIST_LOADS: u64 = 1 << 19;
/// The addresses that [`Region::Repeated`] spans.
pub const REPEATED_SPAN: u64 = 256 * GIB;

/// The memory that a list's addresses are in. They count from its start, which is the start of a page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    /// [`Limits::pool`] bytes of global memory. They stay in place from one list to the next.
    #[default]
    Pool,
    /// [`Limits::block`] bytes of global memory, mapped again and again over [`REPEATED_SPAN`].
    Repeated,
    /// Constant memory.
    Constant,
}

/// Lines at the start of the pool, which the whole GPU touches by atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flood {
    /// How many.
    pub lines: u64,
    /// The bytes from one to the next.
    pub stride: u64,
}

/// Loads by one thread, each after the one before has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct List {
    /// Where the addresses are.
    pub region: Region,
    /// How they are read.
    pub load: Load,
    /// The SM.
    pub sm: u32,
    /// The addresses that a lap starts with, and whose loads are timed.
    pub timed: Vec<u64>,
    /// The addresses that it goes on with. The last lap may leave them out, since nothing is timed after them.
    pub touched: Vec<u64>,
    /// What happens between one lap and the next.
    pub flood: Option<Flood>,
    /// The number of laps.
    pub laps: u32,
}

impl List {
    /// One lap of no addresses, to fill in.
    pub fn new(region: Region, load: Load, sm: u32) -> Self {
        Self { region, load, sm, timed: Vec::new(), touched: Vec::new(), flood: None, laps: 1 }
    }

    /// The addresses of a lap.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.timed.iter().chain(&self.touched).copied()
    }

    /// The number of those.
    pub(crate) fn count(&self) -> usize {
        self.timed.len() + self.touched.len()
    }

    /// What its addresses are multiples of, so that each can be kept in 32 bits.
    pub(crate) fn unit(&self) -> u64 {
        if self.region == Region::Repeated { REPEATED_SPAN >> 32 } else { 4 }
    }

    /// The times that wait in shared memory. That takes room from L1, so a path through L1 keeps few.
    pub(crate) fn log(&self) -> u32 {
        let most = if matches!(self.load, Load::Cg | Load::Atomic) { 4 * KIB } else { KIB / 4 };
        (self.timed.len() as u64 * u64::from(self.laps)).next_multiple_of(2).min(most) as u32
    }

    /// The shared memory that it holds.
    pub(crate) fn shared_bytes(&self) -> u32 {
        kernels_gpu::chase::list::shared_bytes(self.log(), self.count() as u32)
    }

    /// Checks it against a device's limits.
    pub fn validate(&self, limits: Limits) -> Result<()> {
        let (span, allowed): (_, &[Load]) = match self.region {
            Region::Pool => (limits.pool(), &[Load::Ca, Load::Cg, Load::Nc, Load::Atomic, Load::Texture]),
            Region::Repeated => (REPEATED_SPAN, &[Load::Cg]),
            Region::Constant => (MAX_CONSTANT, &[Load::Ca]),
        };
        require!(allowed.contains(&self.load), "a list cannot read that region by {} loads", name(self.load));
        require!(!self.timed.is_empty() && self.laps > 0, "a list needs at least 1 timed address and 1 lap");
        require!(self.count() <= MAX_ADDRESSES, "a list has at most {MAX_ADDRESSES} addresses");
        require!(
            self.count() as u64 * u64::from(self.laps) <= MAX_LIST_LOADS,
            "a list makes at most {MAX_LIST_LOADS} loads"
        );
        let unit = self.unit();
        for address in self.addresses() {
            require!(
                address < span && address.is_multiple_of(unit),
                "the address {address:#x} must be a multiple of {unit} B, and within {}",
                Bytes(span)
            );
        }
        let Some(Flood { lines, stride }) = self.flood else { return Ok(()) };
        require!(
            (self.region, self.load) == (Region::Pool, Load::Atomic),
            "only a list of atomics in the pool can have a flood"
        );
        require!(
            stride > 0 && stride.is_multiple_of(unit) && lines.max(1).saturating_mul(stride) <= span,
            "a flood's stride is a positive multiple of {unit} B, and it spans at most {}",
            Bytes(span)
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_would_leave_its_memory_or_hold_the_gpu_is_refused() {
        let limits = Limits { memory: Some(GIB), ..Limits::default() };
        let sound = List { timed: vec![0, 128], ..List::new(Region::Pool, Load::Atomic, 0) };
        sound.validate(limits).unwrap();
        let flood = |lines| Some(Flood { lines, stride: 128 });
        for (list, cause) in [
            (List { touched: vec![limits.pool()], ..sound.clone() }, "within 512 MiB"),
            (List { touched: vec![2], ..sound.clone() }, "multiple of 4 B"),
            (List { timed: Vec::new(), ..sound.clone() }, "at least 1"),
            (List { laps: u32::MAX, ..sound.clone() }, "loads"),
            (List { region: Region::Constant, ..sound.clone() }, "atomic loads"),
            (List { flood: flood(u64::MAX), ..sound.clone() }, "spans at most"),
            (List { flood: flood(1), load: Load::Ca, ..sound.clone() }, "only a list of atomics"),
        ] {
            let error = list.validate(limits).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
