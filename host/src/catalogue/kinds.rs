//! What facts of one kind have in common. Each declaration starts from one of these.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryColumn};
use super::topics;
use crate::report::Unit;

/// A timing that noise or another program can hide.
pub const MEASURED: Declaration = Declaration {
    id: "",
    unit: Unit::None,
    topic: topics::DEVICE,
    label: "",
    meaning: "",
    method: "",
    advice: "",
    remedy: "Read its reason with --full. Stop other programs on the GPU, and run again with --thorough. If it \
             stays unknown, the report's series for it shows what the card did.",
    rule: Rule::NEITHER,
    summary: InSummary::None,
    diagram: Drawn::Not,
    groups: None,
    touched_by_copies: true,
    often_hidden: false,
};

/// The same, for what lies within the SMs and their GPCs.
pub const ON_CHIP: Declaration = Declaration { touched_by_copies: false, ..MEASURED };

/// What is not measured by timing.
pub const UNTIMED: Declaration =
    Declaration { remedy: "It depends on no timing, so its reason names the cause.", ..ON_CHIP };

/// An attribute of the device.
pub const QUERIED: Declaration = Declaration { method: "The driver says so. It is not measured.", ..UNTIMED };

pub const SIZE: Declaration = Declaration {
    unit: Unit::Bytes,
    method: "One thread follows a chain of dependent loads, and each load is timed. The size is the longest chain \
             that goes round with no miss.",
    rule: Rule::HIGHER,
    diagram: Drawn::Large(""),
    summary: InSummary::Cell(SummaryColumn::Size),
    ..ON_CHIP
};

pub const LINE: Declaration = Declaration {
    unit: Unit::Bytes,
    meaning: "The bytes under one tag. A line is given room, and evicted, as a whole.",
    method: "A chain of twice the cache's size misses as often at any stride up to the line, and less at twice \
             the line. It is reported only with a size that agrees with it.",
    advice: "Reading one word of a line takes a whole line's room, so scattered reads fill the cache sooner than \
             their bytes suggest. Keep data that is used together within one aligned line.",
    rule: Rule::SAME,
    diagram: Drawn::Small("line"),
    summary: InSummary::Cell(SummaryColumn::Line),
    ..ON_CHIP
};

pub const FETCH: Declaration = Declaration {
    unit: Unit::Bytes,
    meaning: "The bytes that one miss brings in. It can be a part of a line.",
    method: "An empty cache is read in steps of 8 B. This is the distance between the reads that are slow.",
    advice: "A miss always brings in this many bytes, even if the kernel needs fewer. Make each access, or each warp's accesses \
             together, cover aligned pieces of this size.",
    rule: Rule::SAME,
    diagram: Drawn::Small("fetch"),
    summary: InSummary::Cell(SummaryColumn::Fetch),
    ..ON_CHIP
};

pub const WAYS: Declaration = Declaration {
    meaning: "The lines in one set. An address can be cached only in the set that it maps to.",
    method: "A search finds a smallest group of lines that never go round without a miss, which is one more than the \
             ways. Three such groups must agree. Where the cache is LRU, the misses just past its size show the ways too.",
    advice: "More than this many hot lines in one set evict each other, however empty the cache is. Where sets are \
             not hashed, strides that are large powers of two do that: pad them.",
    remedy: "It needs the cache's line, misses that are clearly slower than hits, and at most 40 ways. Stop other \
             programs on the GPU, and run again.",
    rule: Rule::SAME,
    diagram: Drawn::Small("ways"),
    summary: InSummary::Cell(SummaryColumn::Ways),
    often_hidden: true,
    ..ON_CHIP
};

pub const LATENCY: Declaration = Declaration {
    unit: Unit::Cycles,
    method: "Each load's address is the value of the load before, so none overlap. Each is timed alone, and the \
             timer's own cost is taken off.",
    advice: "An instruction that needs the value waits this long. Other warps, or other loads in flight, must fill \
             that time.",
    rule: Rule::LOWER,
    diagram: Drawn::Large(""),
    summary: InSummary::Cell(SummaryColumn::Cycles),
    ..ON_CHIP
};

pub const RATE: Declaration = Declaration {
    unit: Unit::GigabytesPerSecond,
    method: "The whole GPU runs a kernel of 16 B accesses, in the fastest of several launch shapes. Events time it, \
             and the CPU checks what it read or wrote.",
    remedy: "Read its reason with --full. Stop other programs on the GPU, free some of its memory, and run without \
             a profiler or a debugger.",
    rule: Rule::HIGHER,
    ..MEASURED
};

/// A share is the ratio of two facts that are judged themselves.
pub const SHARE: Declaration = Declaration { unit: Unit::Percent, rule: Rule::NEITHER, ..RATE };

/// An answer of 1 for yes or 0 for no.
pub const FLAG: Declaration = Declaration { rule: Rule::SAME, ..ON_CHIP };

pub const IS_LRU: Declaration = Declaration {
    meaning: "1 if a full set always evicts the line that was read longest ago, and 0 for any other policy, \
              pseudo-LRU included.",
    method: "The lines of an overfull set are read in a random order. Under LRU, a load misses exactly when all the \
             other lines have been read since. A hit in that place proves another policy.",
    advice: "Under LRU, a loop over slightly more than the cache holds misses every time, and a stream evicts all else. \
             Other policies keep a part.",
    remedy: WAYS.remedy,
    often_hidden: true,
    ..FLAG
};

/// The facts of a cache's geometry.
#[derive(Debug)]
pub struct CacheFacts {
    /// The cache, as one path sees it.
    pub topic: &'static topics::Topic,
    /// Its size.
    pub size: &'static Declaration,
    /// Its line.
    pub line: &'static Declaration,
    /// Its fetch granularity.
    pub fetch: &'static Declaration,
    /// Its ways.
    pub ways: &'static Declaration,
    /// The latency of a hit.
    pub latency: &'static Declaration,
}

impl CacheFacts {
    /// All five, in that order.
    pub const fn facts(&self) -> [&'static Declaration; 5] {
        [self.size, self.line, self.fetch, self.ways, self.latency]
    }
}
