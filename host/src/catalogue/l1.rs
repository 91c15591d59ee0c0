//! L1, and the read-only and texture paths into it.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryColumn, facts};
use super::kinds::{self, CacheFacts};
use super::topics::{L1, READ_ONLY, TEXTURE};
use crate::report::Unit;

const PENALTY: Declaration = Declaration {
    unit: Unit::Cycles,
    meaning: "What a load that misses L1 and hits in L2 takes, beyond a hit in L1.",
    method: "Eight SMs in turn follow a chain that overflows L1 and that L2 holds. Their misses are averaged.",
    advice: "This is what each miss costs a thread that waits for it, and so what staging data in shared memory can save.",
    rule: Rule::over_sms(15.0),
    ..kinds::MEASURED
};

const IS_L1: Declaration = Declaration {
    meaning: "1 if this path's cache is L1 itself, and 0 if it is another.",
    method: "A chain is cached through this path. Ordinary loads then read eight times L1's size, which evicts the \
             chain only if both use one cache.",
    advice: "If it is 1, the path adds no room: its data and ordinary data evict each other.",
    ..kinds::FLAG
};

const SAME_AS_L1: &str =
    "Where this path's cache is L1, data that is read through it takes room from ordinary loads.";

facts! {
    SIZE = "l1.size" like kinds::SIZE {
        topic: L1,
        label: "L1's size",
        meaning: "What one SM's L1 holds with the smallest carve-out, which is the part of it that is set aside for \
                  shared memory.",
        advice: "Data that the blocks on an SM read again must fit in this, all together. Using shared memory makes it \
                 smaller: see l1.carve_outs.",
    }
    LINE = "l1.line" like kinds::LINE { topic: L1, label: "L1's line" }
    FETCH = "l1.fetch" like kinds::FETCH { topic: L1, label: "L1's fetch granularity" }
    WAYS = "l1.ways" like kinds::WAYS { topic: L1, label: "L1's ways" }
    IS_LRU = "l1.is_lru" like kinds::IS_LRU {
        topic: L1,
        label: "Whether L1 is LRU",
        advice: "If it is 0, an L1 may protect lines that were read twice, as Hopper's does. Data that is streamed past \
                 once then leaves a working set in place, but data that is read twice evicts it.",
    }
    LATENCY = "l1.latency" like kinds::LATENCY {
        topic: L1,
        label: "L1's latency",
        meaning: "The time of a load from global memory that hits in L1.",
    }
    MISS_PENALTY = "l1.miss_penalty" like PENALTY { topic: L1, label: "The cost of missing L1" }
    CARVE_OUTS = "l1.carve_outs" like kinds::ON_CHIP {
        topic: L1,
        label: "L1's sizes",
        meaning: "How many sizes L1 can have. L1 and shared memory are one array, which is divided in steps. The series \
                  of the same name has L1's size for each amount of shared memory.",
        method: "A block holds more and more shared memory, and L1's size is measured again whenever it shrinks.",
        advice: "One byte of shared memory past a step costs the whole step of L1. Size a tile to just under one.",
        rule: Rule::SAME,
    }
    SMALLEST_SIZE = "l1.smallest_size" like kinds::SIZE {
        topic: L1,
        label: "L1's smallest size",
        meaning: "What L1 holds while a block has all the shared memory that it can ask for.",
        advice: "A kernel that takes all the shared memory should expect little from L1.",
        summary: InSummary::None,
        diagram: Drawn::Not,
    }
    READ_BANDWIDTH = "l1.read_bandwidth" like kinds::RATE {
        topic: L1,
        label: "L1's read bandwidth",
        meaning: "The bytes a second that all the SMs together read from their L1s.",
        method: "Every SM reads a tile that its L1 holds, again and again, 16 B a thread.",
        advice: "No kernel's loads can be faster. It goes with the SMs' clock.",
        summary: InSummary::Cell(SummaryColumn::ReadRate),
        diagram: Drawn::Small("read"),
        touched_by_copies: false,
    }
    READ_PER_SM = "l1.read_per_sm" like super::shared::PER_SM { topic: L1, label: "L1's reads for each SM" }
    READ_SHARE = "l1.read_share_of_peak" like super::shared::SHARE_OF_PATH { topic: L1, label: "L1's share of its peak" }

    READ_ONLY_SIZE = "readonly.size" like kinds::SIZE {
        topic: READ_ONLY,
        label: "The read-only path's size",
        meaning: "What the first cache holds of data that is read by `ld.global.nc`, as `__ldg` is.",
        advice: SAME_AS_L1,
    }
    READ_ONLY_LINE = "readonly.line" like kinds::LINE { topic: READ_ONLY, label: "The read-only path's line" }
    READ_ONLY_FETCH = "readonly.fetch" like kinds::FETCH { topic: READ_ONLY, label: "The read-only path's fetch granularity" }
    READ_ONLY_WAYS = "readonly.ways" like kinds::WAYS { topic: READ_ONLY, label: "The read-only path's ways" }
    READ_ONLY_LATENCY = "readonly.latency" like kinds::LATENCY {
        topic: READ_ONLY,
        label: "The read-only path's latency",
        meaning: "The time of a load by `ld.global.nc` that hits in the first cache.",
    }
    READ_ONLY_MISS_PENALTY = "readonly.miss_penalty" like PENALTY { topic: READ_ONLY, label: "The cost of a miss on the read-only path" }
    READ_ONLY_IS_L1 = "readonly.is_l1" like IS_L1 { topic: READ_ONLY, label: "Whether the read-only path is L1" }

    TEXTURE_SIZE = "texture.size" like kinds::SIZE {
        topic: TEXTURE,
        label: "The texture path's size",
        meaning: "What the first cache holds of data that is read through a texture object over plain memory.",
        advice: SAME_AS_L1,
    }
    TEXTURE_LINE = "texture.line" like kinds::LINE { topic: TEXTURE, label: "The texture path's line" }
    TEXTURE_FETCH = "texture.fetch" like kinds::FETCH { topic: TEXTURE, label: "The texture path's fetch granularity" }
    TEXTURE_WAYS = "texture.ways" like kinds::WAYS { topic: TEXTURE, label: "The texture path's ways" }
    TEXTURE_LATENCY = "texture.latency" like kinds::LATENCY {
        topic: TEXTURE,
        label: "The texture path's latency",
        meaning: "The time of an unfiltered texture fetch that hits in the first cache.",
    }
    TEXTURE_MISS_PENALTY = "texture.miss_penalty" like PENALTY { topic: TEXTURE, label: "The cost of a miss on the texture path" }
    TEXTURE_IS_L1 = "texture.is_l1" like IS_L1 { topic: TEXTURE, label: "Whether the texture path is L1" }
    CONSTANT_IS_L1 = "const.l1.is_l1" like IS_L1 { topic: super::topics::CONSTANT_L1, label: "Whether the constant L1 is L1" }
}

/// L1, by ordinary loads.
pub const CACHE: &CacheFacts =
    &CacheFacts { topic: L1, size: SIZE, line: LINE, fetch: FETCH, ways: WAYS, latency: LATENCY };
/// The same by read-only loads.
pub const READ_ONLY_CACHE: &CacheFacts = &CacheFacts {
    topic: READ_ONLY,
    size: READ_ONLY_SIZE,
    line: READ_ONLY_LINE,
    fetch: READ_ONLY_FETCH,
    ways: READ_ONLY_WAYS,
    latency: READ_ONLY_LATENCY,
};
/// The same by texture fetches.
pub const TEXTURE_CACHE: &CacheFacts = &CacheFacts {
    topic: TEXTURE,
    size: TEXTURE_SIZE,
    line: TEXTURE_LINE,
    fetch: TEXTURE_FETCH,
    ways: TEXTURE_WAYS,
    latency: TEXTURE_LATENCY,
};
