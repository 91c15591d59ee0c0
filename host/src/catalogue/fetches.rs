//! The ways that kernels fetch: with bytes in flight, by bulk copies, by random rows, and from other blocks.

use super::declaration::{Declaration, Rule, facts};
use super::kinds;
use super::topics::{BANDWIDTH, BULK, DRAM, GATHERS, SHARED};
use crate::report::Unit;

const GATHER: Declaration = Declaration {
    topic: GATHERS,
    meaning: "The bytes a second that the GPU reads as aligned rows of this size, at random from a table far larger than L2. \
              Only the rows' own bytes count.",
    method: "Neighbouring threads read 16 B each of a row, from a table of up to 2 GiB. No row comes again before four times \
             the size of L2 has been read, so L2 serves none. Events time it, and the CPU checks the sum.",
    advice: "Divide the bytes of an embedding lookup by the figure for its row. Short rows are bound by how many accesses DRAM \
             makes a second, so widen or pack them until the figure stops rising.",
    // Healthy H100s with two versions of the VBIOS give 2,850 and 3,005 GB/s for rows of 128 B.
    rule: Rule::HIGHER.allowing(5.0),
    ..kinds::RATE
};

facts! {
    BYTES_IN_FLIGHT = "dram.bytes_in_flight" like kinds::RATE {
        unit: Unit::Bytes,
        topic: DRAM,
        label: "The bytes in flight that fill DRAM",
        meaning: "What each SM must have asked for and not yet got, for the GPU to reach 95% of its read rate.",
        method: "Each SM gets more and more warps, each of which asks for 2 KiB and waits for them. It is the least that reaches \
                 95% of the fastest read of the same array. Its range starts at the most that fell short.",
        advice: "Make a pipeline's tile times its stages in flight, over all the blocks of an SM, at least this. Bandwidth times \
                 dram.latency gives far too little, because latency rises under load.",
        // The curve is nearly flat there, so half a percent of the rate moves it by a step or two.
        rule: Rule::NEITHER,
    }
    BULK_BANDWIDTH = "bulk.read_bandwidth" like kinds::RATE {
        topic: BULK,
        label: "The read bandwidth of bulk copies",
        meaning: "The bytes a second that `cp.async.bulk` (TMA) brings from DRAM into shared memory, with one thread on each SM. \
                  It needs sm_90, and a driver for CUDA 12.",
        method: "Each SM keeps a ring of tiles in flight, and refills a stage as soon as it has landed. It is the fastest of rings \
                 from 8 to 128 KiB. The barriers count every byte, and the CPU checks a word of each tile.",
        advice: "This bounds a pipeline that is fed by bulk copies. Its series has the rate of each ring, and \
                 `warpscope bandwidth --only bulk` has more tiles and depths.",
    }
    REMOTE_BANDWIDTH = "shared.remote_read_bandwidth" like kinds::RATE {
        topic: SHARED,
        label: "The read bandwidth of other blocks' shared memory",
        meaning: "The bytes a second that all the SMs together read from the shared memory of the other block of their cluster. \
                  It needs sm_90.",
        method: "Clusters of two fill the GPU, with a block on each SM, in the fastest of three sizes. Each reads the other's tile again and \
                 again, 16 B a thread, and the CPU checks the sums.",
        advice: "Compare it with l2.read_bandwidth, which can be the higher. A cluster then saves latency and room in L2, and not \
                 bandwidth. Copy a remote tile that is read often into the block's own shared memory.",
        touched_by_copies: false,
    }
    GATHER_32 = "gather.row32_bandwidth" like GATHER { label: "Random rows of 32 B" }
    GATHER_64 = "gather.row64_bandwidth" like GATHER { label: "Random rows of 64 B" }
    GATHER_128 = "gather.row128_bandwidth" like GATHER { label: "Random rows of 128 B" }
    GATHER_256 = "gather.row256_bandwidth" like GATHER { label: "Random rows of 256 B" }
    GATHER_512 = "gather.row512_bandwidth" like GATHER { label: "Random rows of 512 B" }
    GATHER_BY_ROW = "gather.by_row" like GATHER {
        unit: Unit::None,
        label: "The curve of random rows",
        meaning: "A series: the bytes of a row, and the GB/s of those bytes in a gather from a table far larger than L2. It is \
                  listed as a fact only when it is missing, to give the reason.",
        rule: Rule::NEITHER,
    }
    CURVE = "bandwidth.{bulk_by_depth,gather_by_table,scatter_by_row,scatter_by_table,by_width,signal_by_pair}" like kinds::RATE {
        unit: Unit::None,
        topic: BANDWIDTH,
        label: "The curves of fetches and signals",
        meaning: "Series of `warpscope bandwidth`. One is listed as a fact only when it is missing, to give the reason.",
        method: "The curves are bulk reads by tile and depth, gathers and scatters by row and by table, reads by the width of an \
                 access, and the latency of a signal between each two SMs.",
        advice: "They show how small a tile can be, where a table outgrows L2 and the TLBs, what narrow accesses lose, and which \
                 SMs are near each other.",
        rule: Rule::NEITHER,
    }
}
