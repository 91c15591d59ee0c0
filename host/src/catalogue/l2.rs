//! L2.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryColumn, SummaryLine, facts};
use super::kinds::{self, CacheFacts};
use super::topics::L2;
use crate::report::Unit;

const CAPACITY: Declaration = Declaration { topic: L2, touched_by_copies: true, ..kinds::SIZE };

const BY_ATOMICS: Declaration = Declaration {
    topic: L2,
    method: "Each SM times atomics on the same 256 addresses. An atomic is carried out in the partition that \
             owns its address, so the times fall into near and far. It is the median over SMs.",
    summary: InSummary::None,
    diagram: Drawn::Not,
    touched_by_copies: true,
    ..kinds::LATENCY
};

facts! {
    SIZE = "l2.size" like CAPACITY {
        label: "L2's size",
        meaning: "What all of L2 holds when each line is kept once. It can be a few percent under the driver's figure.",
        method: "A census: atomics overfill L2, and a sample of the lines is timed to count the share that stayed. Each \
                 is judged against a hit at its own address. Two footprints must agree.",
        advice: "Only data that is not copied between partitions can use all of it. Size data that any SM may read by \
                 l2.size_per_sm.",
    }
    SIZE_PER_SM = "l2.size_per_sm" like CAPACITY {
        label: "What one SM's loads can keep in L2",
        meaning: "The part of L2 that is near an SM. A load copies far data into it, so with two partitions it is half \
                  of l2.size.",
        method: "A census, as for l2.size, by loads that pass L1 by.",
        advice: "Keep a working set that every SM reads, such as a table or a tile of weights, under this. Beyond it, \
                 loads go to the far partition or to DRAM.",
        summary: InSummary::Phrase(SummaryLine::L2, "one SM keeps #"),
        diagram: Drawn::Small("from one SM"),
        // Healthy H100s differ by up to 6%.
        rule: Rule::HIGHER.allowing(10.0),
    }
    LINE = "l2.line" like kinds::LINE { topic: L2, label: "L2's line", touched_by_copies: true }
    FETCH = "l2.fetch" like kinds::FETCH { topic: L2, label: "L2's fetch granularity", touched_by_copies: true }
    WAYS = "l2.ways" like kinds::WAYS { topic: L2, label: "L2's ways", touched_by_copies: true }
    IS_LRU = "l2.is_lru" like kinds::IS_LRU { topic: L2, label: "Whether L2 is LRU", touched_by_copies: true }
    LATENCY = "l2.latency" like kinds::LATENCY {
        topic: L2,
        label: "L2's latency",
        meaning: "The time of a load that passes L1 by and hits in the SM's own partition of L2.",
        method: "Each SM times dependent loads from the same 256 addresses. It is the median over SMs, and its \
                 range runs from the nearest SM to the furthest.",
        touched_by_copies: true,
    }
    PARTITIONS = "l2.partitions" like kinds::MEASURED {
        topic: L2,
        label: "L2's partitions",
        meaning: "The parts that L2 is divided into. Each owns a share of the addresses, and is near a share of the SMs.",
        method: "SMs whose atomics are fast on the same addresses share a partition. One partition is reported only if \
                 loads also find all of L2.",
        advice: "With more than one, data that all SMs read is kept once in each, and half of all atomics are far.",
        rule: Rule::SAME,
        summary: InSummary::Phrase(SummaryLine::L2, "# partitions"),
        diagram: Drawn::Small("partitions"),
        groups: Some("l2.partition"),
    }
    SIDE_MASK = "l2.side_mask" like kinds::MEASURED {
        unit: Unit::Mask,
        topic: L2,
        label: "The address bits that pick L2's side",
        meaning: "Within a 2 MiB page, the parity of these bits of an address says which of L2's two partitions owns it. \
                  A page may be either way round. It is skipped where there is one partition.",
        method: "Each bit of an address is flipped in turn, and an atomic shows whether the side changed. The mask must \
                 then give the side of 1,024 other addresses, in eight pages.",
        advice: "Its lowest bit is the size of a chunk that is all on one side. If each SM reads only chunks of its own \
                 side, a working set can use all of L2: see `warpscope bandwidth --only sides`.",
        remedy: "A card may pick sides by something other than a parity, and then no option helps. The series l2.sides \
                 has the latency of each address of a page all the same.",
        rule: Rule::SAME,
        often_hidden: true,
    }
    ATOMIC_LATENCY = "l2.atomic_latency" like BY_ATOMICS {
        label: "The latency of a near atomic",
        meaning: "The time of an atomic whose address belongs to the SM's own partition.",
        advice: "A thread that needs an atomic's result waits at least this long. One that ignores it does not wait.",
    }
    FAR_LATENCY = "l2.far_latency" like BY_ATOMICS {
        label: "The latency of the far partition",
        meaning: "The time of an atomic whose address belongs to another partition. It is skipped where there is one.",
        advice: "A load takes about this long if only the far partition holds its line, as when another SM has just \
                 written it.",
        summary: InSummary::Phrase(SummaryLine::L2, "# to the far one"),
        diagram: Drawn::Small("to the far one"),
    }
    READ_BANDWIDTH = "l2.read_bandwidth" like kinds::RATE {
        topic: L2,
        label: "L2's read bandwidth",
        meaning: "The bytes a second that the whole GPU reads from a third of L2, with L1 passed by.",
        advice: "This bounds a kernel whose data stays in L2 and is not reused within an SM.",
        summary: InSummary::Cell(SummaryColumn::ReadRate),
        diagram: Drawn::Small("read"),
    }
    WRITE_BANDWIDTH = "l2.write_bandwidth" like kinds::RATE {
        topic: L2,
        label: "L2's write bandwidth",
        meaning: "The bytes a second that the whole GPU writes to a third of L2.",
        advice: "Every store goes to L2, so this bounds a kernel's stores even if they never reach DRAM.",
        diagram: Drawn::Small("write"),
    }
}

/// L2, as one SM's loads see it.
pub const CACHE: &CacheFacts =
    &CacheFacts { topic: L2, size: SIZE_PER_SM, line: LINE, fetch: FETCH, ways: WAYS, latency: LATENCY };
