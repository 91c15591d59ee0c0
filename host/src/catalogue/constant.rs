//! The constant and instruction caches, and the SMs that share them.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryLine, facts};
use super::kinds::{self, CacheFacts};
use super::topics::{
    CODE_L1, CODE_L15, CONSTANT_COMMANDS, CONSTANT_L1, CONSTANT_L15, CONSTANTS, TOPOLOGY, UNIFORM,
};
use crate::report::Unit;

const CODE_SIZE: Declaration = Declaration {
    method: "One thread loops over 2 to 256 KiB of additions. The size is where an instruction's time rises by 30% or more.",
    advice: "An instruction takes 16 B. Unrolling a loop beyond this size makes it wait for its own code.",
    remedy: "Where a warp issues only every second cycle, as on the V100, T4 and A100, missing the first cache costs one \
             warp nothing, and it stays unknown. That is no fault.",
    ..kinds::SIZE
};

const CODE_MISS: Declaration = Declaration {
    unit: Unit::Cycles,
    meaning: "The extra cycles for each instruction of straight-line code, in a loop that overflows this cache. \
              Prefetching hides the rest of a miss.",
    method: "The height of the rise in an instruction's time. It is the median over SMs.",
    advice: "Multiply it by the instructions of a loop that is too large, for what one warp loses on each trip.",
    rule: Rule::over_sms(40.0),
    ..kinds::ON_CHIP
};

const SHARES: Declaration = Declaration {
    topic: CONSTANT_COMMANDS,
    meaning: "1 if two blocks that are placed so use the same one of this constant cache, and 0 if each has its own.",
    method: "One block follows a chain that the cache holds, while the other reads other constants or runs code. They \
             share it if the first slows down.",
    advice: "Blocks that share a cache and read different constants take room from each other.",
    ..kinds::FLAG
};

facts! {
    L1_SIZE = "const.l1.size" like kinds::SIZE {
        topic: CONSTANT_L1,
        label: "The constant L1's size",
        meaning: "What an SM's first constant cache holds, on the indexed path (`LDC`).",
        advice: "A `__constant__` table that is indexed at run time is fastest if it fits in this.",
    }
    L1_LINE = "const.l1.line" like kinds::LINE { topic: CONSTANT_L1, label: "The constant L1's line" }
    L1_FETCH = "const.l1.fetch" like kinds::FETCH { topic: CONSTANT_L1, label: "The constant L1's fetch granularity" }
    L1_WAYS = "const.l1.ways" like kinds::WAYS { topic: CONSTANT_L1, label: "The constant L1's ways" }
    L1_IS_LRU = "const.l1.is_lru" like kinds::IS_LRU { topic: CONSTANT_L1, label: "Whether the constant L1 is LRU" }
    L1_LATENCY = "const.l1.latency" like kinds::LATENCY {
        topic: CONSTANT_L1,
        label: "The constant L1's latency",
        meaning: "The time of an indexed load from constant memory that hits in the first cache.",
    }

    L15_SIZE = "const.l15.size" like kinds::SIZE {
        topic: CONSTANT_L15,
        label: "L1.5's size",
        meaning: "What the second constant cache holds. It holds instructions too.",
        method: "It is the longest chain with no miss. If it holds all 64 KiB of constant memory, a second block fills \
                 the rest with code, which gives a range. The size is that of the instruction cache in that range.",
        advice: "The constants and the code of all the SMs that share it must fit in this together.",
    }
    L15_LINE = "const.l15.line" like kinds::LINE { topic: CONSTANT_L15, label: "L1.5's line" }
    L15_FETCH = "const.l15.fetch" like kinds::FETCH { topic: CONSTANT_L15, label: "L1.5's fetch granularity" }
    L15_WAYS = "const.l15.ways" like kinds::WAYS {
        topic: CONSTANT_L15,
        label: "L1.5's ways",
        method: "Where L1.5 is larger than constant memory, code fills a constant line's set to the brim. The chain then \
                 grows until one more line evicts it, and the distance between the two is the size of a way.",
        remedy: "It needs an L1.5 that holds code too, and whose sets repeat at an even distance. Stop other programs on \
                 the GPU, and run again.",
    }
    L15_LATENCY = "const.l15.latency" like kinds::LATENCY {
        topic: CONSTANT_L15,
        label: "L1.5's latency",
        meaning: "The time of an indexed load from constant memory that misses the first cache and hits in the second.",
        method: "SMs from all over the chip in turn follow a chain of twice the first cache's size. It is the median over them.",
        rule: Rule::over_sms(40.0),
    }

    UNIFORM_SIZE = "const.uniform.size" like kinds::SIZE {
        topic: UNIFORM,
        label: "The uniform path's size",
        meaning: "What the first cache on the uniform path (`ULDC`) holds. A load takes that path if its address is the \
                  same for a whole warp. It is reported only where the path differs from the indexed one.",
        advice: "A few constants that every thread reads, such as a kernel's parameters, are nearly free if they fit in this.",
    }
    UNIFORM_LINE = "const.uniform.line" like kinds::LINE { topic: UNIFORM, label: "The uniform path's line" }
    UNIFORM_FETCH = "const.uniform.fetch" like kinds::FETCH { topic: UNIFORM, label: "The uniform path's fetch granularity" }
    UNIFORM_WAYS = "const.uniform.ways" like kinds::WAYS { topic: UNIFORM, label: "The uniform path's ways" }
    UNIFORM_LATENCY = "const.uniform.latency" like kinds::LATENCY {
        topic: UNIFORM,
        label: "The uniform path's latency",
        meaning: "The time of a uniform load from constant memory that hits in the first cache.",
        // It is under 5 cycles, so a third of a cycle is 6%.
        rule: Rule::LOWER.allowing(10.0),
    }
    UNIFORM_L15_LATENCY = "const.uniform.l15_latency" like kinds::LATENCY {
        topic: UNIFORM,
        label: "L1.5's latency on the uniform path",
        meaning: "The time of a uniform load that misses the first caches and hits in L1.5.",
        method: L15_LATENCY.method,
        rule: Rule::over_sms(65.0),
        summary: InSummary::None,
    }

    CODE_L1_SIZE = "icache.l1.size" like CODE_SIZE {
        topic: CODE_L1,
        label: "The instruction L1's size",
        meaning: "The code that an SM's own instruction cache holds.",
        often_hidden: true,
    }
    CODE_L1_MISS_COST = "icache.l1.miss_cost" like CODE_MISS {
        topic: CODE_L1,
        label: "The cost of missing the instruction L1",
        // It is a difference of about one cycle. Healthy H100s give 0.96 to 1.12.
        rule: Rule::over_sms(40.0).allowing(20.0),
    }
    CODE_L15_SIZE = "icache.l15.size" like CODE_SIZE {
        topic: CODE_L15,
        label: "The instruction L1.5's size",
        meaning: "The code that L1.5 holds. It is the cache that const.l15.size describes.",
        remedy: kinds::MEASURED.remedy,
    }
    CODE_L15_MISS_COST = "icache.l15.miss_cost" like CODE_MISS {
        topic: CODE_L15,
        label: "The cost of code that misses L1.5",
        touched_by_copies: true,
    }

    TPCS = "tpc.count" like kinds::MEASURED {
        topic: TOPOLOGY,
        label: "The TPCs",
        meaning: "How many TPCs there are. A TPC is a few SMs, usually two, that share one way to L2.",
        method: "SMs of one TPC have the same mean latency to L2, where other SMs differ by cycles. All TPCs must be of one size.",
        advice: "A grid that uses half of the SMs gets more from L2 with one block in each TPC than with two.",
        rule: Rule::ALL_THERE,
        summary: InSummary::Phrase(SummaryLine::Sms, "# TPCs"),
        groups: Some("tpc"),
    }
    GPCS = "gpc.count" like kinds::ON_CHIP {
        topic: TOPOLOGY,
        label: "The GPCs",
        meaning: "How many GPCs there are. A GPC is a group of TPCs. Healthy cards of one model differ in their number and sizes.",
        method: "A cluster of blocks stays within a GPC, and on most cards a GPC's SMs share an L1.5. With no clusters, \
                 the L1.5 groups count if they are laid out as GPCs are.",
        advice: "A cluster must fit in one GPC, so a cluster size that does not divide a GPC's SMs leaves some idle.",
        remedy: "On a card with no clusters whose L1.5 is not a GPC's, such as the V100, nothing shows the GPCs. That is no \
                 fault. Otherwise see const.l15.count.",
        summary: InSummary::Phrase(SummaryLine::Sms, "# GPCs"),
        groups: Some("gpc"),
        often_hidden: true,
    }
    L15_COUNT = "const.l15.count" like kinds::ON_CHIP {
        topic: CONSTANT_L15,
        label: "The L1.5s",
        meaning: "How many L1.5s the GPU has. The group `const.l15` lists the SMs that share each.",
        method: "Every SM follows a chain that L1.5 holds, while a block on one SM evicts from its own. Those that slow \
                 down share it.",
        advice: "Different kernels that run on the SMs of one group take L1.5 from each other.",
        remedy: "Stop other programs on the GPU, and run without MPS.",
        summary: InSummary::Phrase(SummaryLine::Sms, "# L1.5s"),
        diagram: Drawn::Small("of them"),
        groups: Some("const.l15"),
    }

    PLACEMENT_SHARES = "{same_sm,same_tpc,same_gpc,other_gpc,same_l15,other_l15}.shares_{const.l1,const.l15}" like SHARES {
        label: "Whether two blocks share a constant cache",
    }
    PAIR_SHARES = "sm_{N}_{N}.shares_{const.l1,const.l15}" like SHARES {
        label: "Whether two chosen SMs share a constant cache",
        // SM ids lie differently on each card.
        rule: Rule::NEITHER,
    }
    HOLDS_CODE = "{const.l1,const.l15}.holds_code" like kinds::FLAG {
        topic: CONSTANT_COMMANDS,
        label: "Whether a constant cache holds code",
        meaning: "1 if this constant cache holds instructions too, and 0 if not.",
        method: "One block follows a chain that the cache holds, while another on the same SM runs 256 KiB of code.",
        advice: "If it is 1, a large kernel's code evicts its own constants.",
    }
    CURVES = "constant.curves" like kinds::ON_CHIP {
        topic: CONSTANT_COMMANDS,
        label: "Missing curves of two blocks",
        meaning: "It stands in for the curves of `constant sharing` or `constant icache`, to say why they are missing, and \
                  never has a value.",
        method: "The curves need the constant caches' lines and sizes, which are measured first.",
        advice: "They show how much a block slows another at each footprint.",
    }
    BANDWIDTH = "const.bandwidth_{1,8}.{one_sm,all_sms}" like kinds::RATE {
        unit: Unit::BytesPerCycle,
        topic: CONSTANTS,
        label: "The bandwidth of constant memory",
        meaning: "The bytes a cycle that L1.5 delivers to one SM or to all, when 1 or 8 threads of each warp read. Each \
                  load counts as the line that it fetches.",
        method: "Each thread reads lines of its own, 2 KiB apart, so that every load misses the first cache.",
        advice: "A large constant table that threads read at different places is this slow. Put it in global or shared memory.",
        touched_by_copies: false,
    }
}

/// The first constant cache, on the indexed path.
pub const L1: &CacheFacts = &CacheFacts {
    topic: CONSTANT_L1,
    size: L1_SIZE,
    line: L1_LINE,
    fetch: L1_FETCH,
    ways: L1_WAYS,
    latency: L1_LATENCY,
};
/// The second.
pub const L15: &CacheFacts = &CacheFacts {
    topic: CONSTANT_L15,
    size: L15_SIZE,
    line: L15_LINE,
    fetch: L15_FETCH,
    ways: L15_WAYS,
    latency: L15_LATENCY,
};
/// The first on the uniform path.
pub const UNIFORM_L1: &CacheFacts = &CacheFacts {
    topic: UNIFORM,
    size: UNIFORM_SIZE,
    line: UNIFORM_LINE,
    fetch: UNIFORM_FETCH,
    ways: UNIFORM_WAYS,
    latency: UNIFORM_LATENCY,
};
