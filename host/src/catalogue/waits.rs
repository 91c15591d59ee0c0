//! What a thread waits for: copies into shared memory, barriers, fences and signals. And launches.

use super::declaration::{Declaration, Rule, facts};
use super::kinds;
use super::topics::WAITS;
use crate::report::Unit;

const WAIT: Declaration = Declaration {
    unit: Unit::Cycles,
    topic: WAITS,
    remedy: "Read its reason with --full. Stop other programs on the GPU, and run again.",
    // Cards lack different SMs and slices of L2, which moves even a median over SMs.
    rule: Rule::LOWER.allowing(10.0),
    ..kinds::MEASURED
};

facts! {
    ASYNC_COPY = "async.latency" like WAIT {
        label: "The latency of an asynchronous copy",
        meaning: "The time of a `cp.async` of 16 B from L2 to shared memory, from its issue until the wait for it ends. \
                  It needs sm_80.",
        method: "Each SM in turn times copies from 32 addresses that it has just read, and checks the word that each \
                 brings. It is the median over SMs of their means.",
        advice: "It is about the latency of a load, but holds no register. Start the next tile's copies at least this long \
                 before you wait for them, and dram.latency or more if L2 does not hold the tile.",
    }
    BULK_COPY = "bulk.latency" like WAIT {
        label: "The latency of a bulk copy",
        meaning: "The time of a `cp.async.bulk` (TMA) of 16 B from L2 to shared memory, from the arrival at its mbarrier \
                  until the wait there ends. It needs sm_90, and a driver for CUDA 12.",
        method: "As for async.latency.",
        advice: "What it has over async.latency is paid once for a tile of any size. Use bulk copies for tiles of kilobytes, \
                 and `cp.async` for small pieces.",
    }
    BLOCK_BARRIER = "barrier.block_latency" like WAIT {
        label: "A block's barrier",
        meaning: "The time of one `__syncthreads` in a block of 1,024 threads that all arrive together.",
        method: "Each SM in turn times runs of 16 barriers, across which one thread passes a word to another. It is the \
                 median over SMs.",
        advice: "This is the least that each barrier adds to a loop. It falls with the number of warps, and another block on \
                 the SM can fill the time.",
        rule: Rule::LOWER,
        touched_by_copies: false,
    }
    CLUSTER_BARRIER = "barrier.cluster_latency" like WAIT {
        label: "A cluster's barrier",
        meaning: "The time of one `cluster.sync` between two blocks of one warp, with the fence that it includes. It needs \
                  sm_90.",
        method: "Each cluster in turn times runs of 4 barriers, across which one block passes a word to the other. It is the \
                 median over clusters.",
        advice: "Each exchange through another block's shared memory pays this. A cluster is worth it if it saves more than \
                 that, as against two kernels and launch.latency, or a fence and signal.latency.",
    }
    FENCE = "fence.gpu_latency" like WAIT {
        label: "A GPU-wide fence",
        meaning: "The time of a store to global memory and the `__threadfence` after it.",
        method: "Each SM in turn times this at 32 addresses that lie evenly in L2's partitions. It is the median over SMs of \
                 their means.",
        advice: "A block that publishes data pays this before it can signal. Let one thread fence once for the block, after a \
                 barrier.",
    }
    SIGNAL = "signal.latency" like WAIT {
        label: "A signal between SMs",
        meaning: "The time from one SM's store of a word in global memory until another, which polls it, has seen it.",
        method: "Every two SMs pass a count back and forth, with a word for each direction, at 8 places that lie evenly in L2's partitions. A pair's time \
                 is half its mean round trip. It is the median over pairs, with the fastest and the slowest as its range.",
        advice: "Each link in a chain of blocks that wait for each other, as in a scan or a split reduction, costs this. Add \
                 fence.gpu_latency if the word announces other data. `warpscope bandwidth --only signal` has every pair.",
        // With two partitions the pairs are of two kinds in nearly equal numbers, and the median is of the
        // kind that has a few more. That depends on which SMs a card lacks, so the quartiles are judged instead.
        rule: Rule::NEITHER,
    }
    NEAR_SIGNAL = "signal.near_latency" like WAIT {
        label: "A signal between near SMs",
        meaning: "The time of a signal that a quarter of the pairs of SMs beat. Where L2 has two partitions, it is typical of two \
                  SMs on the same side.",
        method: "It is the lower quartile of the pairs behind signal.latency.",
        advice: "Blocks that signal each other often gain the difference from signal.far_latency if they are on one side.",
    }
    FAR_SIGNAL = "signal.far_latency" like WAIT {
        label: "A signal between far SMs",
        meaning: "The time of a signal that three quarters of the pairs of SMs beat. Where L2 has two partitions, it is typical \
                  of two SMs on opposite sides.",
        method: "It is the upper quartile of the pairs behind signal.latency.",
        advice: "Plan with this where one block waits for many, since some of those will be far.",
    }
    LAUNCH = "launch.latency" like WAIT {
        unit: Unit::Microseconds,
        label: "A launch",
        meaning: "The time from the call that launches an empty kernel until the host knows that it has ended.",
        method: "The host's clock times a launch and the wait for its stream, on an idle GPU. Each sample is the median of 201. \
                 It depends on the host's CPU and on the link as much as on the card.",
        advice: "Each result that the host waits for costs this. Queue work ahead, or keep the decision on the GPU, where \
                 kernels are not much longer.",
        rule: Rule::NEITHER,
    }
}
