//! DRAM, the TLBs on the way there, and the other results of `bandwidth`.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryColumn, SummaryLine, facts};
use super::kinds;
use super::topics::{BANDWIDTH, DRAM, TLB};
use crate::report::Unit;

const STREAM: Declaration = Declaration { topic: DRAM, ..kinds::RATE };

const ONE_SIDE: Declaration = Declaration {
    topic: DRAM,
    method: "L2 is emptied, and eight SMs in turn time first reads. An atomic at each address then shows its side. It \
             is the median over those SMs of the median of single loads.",
    advice: "A thread that waits for several loads waits for a far one. Loads that meet a refresh take longer than either.",
    rule: Rule::LOWER.allowing(5.0),
    touched_by_copies: true,
    ..kinds::LATENCY
};

const PAGE: Declaration = Declaration {
    unit: Unit::Bytes,
    topic: TLB,
    meaning: "The memory that one entry of the TLB covers. It may be several of the driver's pages.",
    method: "A chain of few links stays in L2 however far it spans, so any rise in its latency is translation. The page \
             is the least distance at which two loads need two entries.",
    advice: "Accesses within one aligned piece of this size share a translation. Sort or tile a gather by such pieces.",
    remedy: "A TLB shows only if a miss costs 4 cycles or more, and if it has at most 2,730 entries and 128 GiB of \
             reach. One with sets needs a miss of over 32 cycles, and L2 must have 12 lines for each entry. Stop other \
             programs, and run again. Where the driver cannot map one block at many addresses, the \
             reach must be at most 256 MiB, and a second TLB is skipped.",
    rule: Rule::SAME,
    ..kinds::MEASURED
};

const REACH: Declaration = Declaration {
    meaning: "The memory that the TLB can translate at once: its entries times its page.",
    method: "A chain with one link in each page is lengthened until its first links slow down. Where a miss shows \
             in a single load, the entries are counted: the pages are read back from the last, and each entry hits once.",
    advice: "Random accesses over more than this pay the TLB's miss_cost. Streaming pays it only once a page.",
    rule: Rule::HIGHER,
    ..PAGE
};

const MISS_COST: Declaration = Declaration {
    unit: Unit::Cycles,
    meaning: "The extra time of a load that misses this TLB and hits in the next.",
    method: "The rise in the latency of a chain that overflows the TLB. It is the median over SMs, or over \
             those of the nearer side if the SMs fall into two groups.",
    advice: "Add it to the latency of each random access beyond the reach.",
    rule: Rule::over_sms(40.0),
    ..PAGE
};

const ATOMICS: Declaration = Declaration {
    unit: Unit::Gigaops,
    topic: BANDWIDTH,
    method: "The whole GPU adds to counters that L2 holds, without waiting for the results. The CPU checks the totals.",
    ..kinds::RATE
};

facts! {
    LATENCY = "dram.latency" like kinds::LATENCY {
        topic: DRAM,
        label: "DRAM's latency",
        meaning: "The mean time of a load that no cache serves, on an idle card. It includes the loads that meet a \
                  refresh, and those behind the far partition.",
        method: "L2 is emptied, and eight SMs in turn time first reads. It is the median of means of 64 loads.",
        advice: "This is what a miss of L2 costs on average. Under load it is longer: see `warpscope bandwidth --only load`.",
        // Healthy H200s give 650 to 681 cycles.
        rule: Rule::LOWER.allowing(5.0),
        touched_by_copies: true,
    }
    NEAR_LATENCY = "dram.near_latency" like ONE_SIDE {
        label: "DRAM's latency, near",
        meaning: "The usual time of a load from DRAM whose address belongs to the SM's own partition of L2.",
        summary: InSummary::Phrase(SummaryLine::Dram, "near #"),
        diagram: Drawn::Small("near"),
    }
    FAR_LATENCY = "dram.far_latency" like ONE_SIDE {
        label: "DRAM's latency, far",
        meaning: "The usual time of a load from DRAM whose address belongs to another partition. It is skipped where \
                  there is one.",
        summary: InSummary::Phrase(SummaryLine::Dram, "far #"),
        diagram: Drawn::Small("far"),
    }
    SWEEP = "latency.sweep" like kinds::MEASURED {
        topic: DRAM,
        label: "The curve of latency against footprint",
        meaning: "A series: the time of a load as a chain outgrows each cache. It is listed as a fact only when it is \
                  missing, to give the reason.",
        method: "A chase at each footprint, from 4 KiB to beyond three times the size of L2.",
        advice: "Find your kernel's working set on it, to see which level serves it.",
        remedy: "Stop the program that copies to or from the GPU.",
    }
    READ_BANDWIDTH = "dram.read_bandwidth" like STREAM {
        label: "DRAM's read bandwidth",
        meaning: "The bytes a second that the GPU reads from an array that is far larger than L2.",
        advice: "Divide the bytes that a kernel must read by this for the least time that it can take.",
        summary: InSummary::Cell(SummaryColumn::ReadRate),
        diagram: Drawn::Small("read"),
    }
    WRITE_BANDWIDTH = "dram.write_bandwidth" like STREAM {
        label: "DRAM's write bandwidth",
        meaning: "The bytes a second that the GPU writes to an array that is far larger than L2.",
        advice: "This bounds a kernel that fills memory, if it writes whole sectors.",
        summary: InSummary::Phrase(SummaryLine::Dram, "write #"),
        diagram: Drawn::Small("write"),
    }
    COPY_BANDWIDTH = "dram.copy_bandwidth" like STREAM {
        label: "DRAM's copy bandwidth",
        meaning: "The bytes a second, read plus written, of a kernel that copies one large array to another.",
        advice: "This bounds a kernel that writes as much as it reads. Turning the bus round makes it lower than either alone.",
        summary: InSummary::Phrase(SummaryLine::Dram, "copy #"),
        diagram: Drawn::Small("copy"),
    }
    TRIAD_BANDWIDTH = "dram.triad_bandwidth" like STREAM {
        label: "DRAM's triad bandwidth",
        meaning: "The bytes a second, read plus written, of a kernel that reads two large arrays and writes a third.",
        advice: "This bounds an elementwise kernel with two inputs.",
        summary: InSummary::Phrase(SummaryLine::Dram, "triad #"),
        diagram: Drawn::Small("triad"),
    }
    SHARE_OF_PEAK = "dram.{read,write,copy,triad}_share_of_peak" like kinds::SHARE {
        topic: DRAM,
        label: "A share of DRAM's peak",
        meaning: "That bandwidth, as a share of dram.peak_bandwidth.",
        method: "It is worked out from the two. It is skipped on a MIG slice, which has only a part of the pins.",
        advice: "No kernel reaches 100%. Hold yours to the measured bandwidth, and not to the data sheet's.",
    }
    PEAK_BANDWIDTH = "dram.peak_bandwidth" like kinds::QUERIED {
        unit: Unit::GigabytesPerSecond,
        topic: DRAM,
        label: "DRAM's peak",
        meaning: "What the memory's pins allow: the driver's bus width, at two transfers for each tick of its memory clock.",
        advice: "This is the data sheet's figure. Refresh and row misses keep every kernel below it.",
        rule: Rule::HIGHER,
    }

    TLB_REACH = "tlb.l1.reach" like REACH { label: "The first TLB's reach", summary: InSummary::Phrase(SummaryLine::Tlb, "reach #") }
    TLB_PAGE = "tlb.l1.page" like PAGE { label: "The first TLB's page", summary: InSummary::Phrase(SummaryLine::Tlb, "# an entry") }
    TLB_MISS_COST = "tlb.l1.miss_cost" like MISS_COST {
        label: "The cost of missing the first TLB",
        summary: InSummary::Phrase(SummaryLine::Tlb, "# a miss"),
    }
    LATER_TLB_PAGE = "tlb.l{N}.page" like PAGE { label: "A later TLB's page" }
    LATER_TLB_REACH = "tlb.l{N}.reach" like REACH { label: "A later TLB's reach", summary: InSummary::Phrase(SummaryLine::Tlb, "then #") }
    LATER_TLB_MISS_COST = "tlb.l{N}.miss_cost" like MISS_COST { label: "The cost of missing a later TLB" }
    TLB_FAR_MISS_COST = "tlb.l{N}.far_miss_cost" like MISS_COST {
        label: "The cost of missing a TLB, from the far side",
        meaning: "The same as miss_cost, for the SMs that are far from what serves the miss. It appears only where SMs \
                  fall into two groups.",
        method: "The rise in the latency of a chain that overflows the TLB. It is the median over the slower group.",
        advice: "A gather over more than the reach pays this on about half of the SMs.",
    }
    NEXT_REACH = "tlb.next_reach_at_least" like REACH {
        label: "The least reach of the next TLB",
        meaning: "A lower bound: no further TLB is missed within this much memory.",
        method: "The most pages that showed no further rise, times the largest page that was found.",
        advice: "Random accesses over this much memory pay for no TLB beyond those that are listed.",
        rule: Rule::NEITHER,
    }

    SPREAD_ATOMICS = "atomic.spread_rate" like ATOMICS {
        label: "Atomics on many words",
        meaning: "The atomic additions a second when each thread of a warp has a word of its own.",
        advice: "This bounds a histogram or a scatter-add whose bins seldom collide.",
    }
    ONE_WORD_ATOMICS = "atomic.one_word_rate" like ATOMICS {
        label: "Atomics on one word",
        meaning: "The atomic additions a second when every thread adds to the same word.",
        advice: "This bounds a global counter. Add up within a block first, and make one atomic for each.",
    }
    CURVE = "bandwidth.{by_footprint,by_sms,by_stride,loaded_latency,by_side}" like kinds::RATE {
        unit: Unit::None,
        topic: BANDWIDTH,
        label: "The curves of bandwidth",
        meaning: "Series of bandwidth. One is listed as a fact only when it is missing, to give the reason.",
        method: "The curves are reads against footprint, DRAM reads against the SMs in use and against stride, \
                 DRAM's latency under load, and rereads of a working set with each SM given its own side of L2.",
        advice: "They show where a working set leaves each cache, how many SMs fill DRAM, and what a stride wastes.",
        rule: Rule::NEITHER,
    }
}
