//! The links to the host and between GPUs. The tests of `copy` have nvbandwidth's names.

use super::declaration::{Declaration, Drawn, InSummary, Rule, SummaryLine, facts};
use super::kinds;
use super::topics::{COPIES, LINK};
use crate::report::Unit;

const COPY: Declaration = Declaration {
    topic: COPIES,
    method: "Events time copies that are queued back to back, and the CPU checks the bytes that arrived. In a name, `ce` \
             is the copy engine and `sm` a kernel. In a bidirectional test the reverse copy runs too, and `.back` is its rate.",
    remedy: "Stop other programs that use the GPU or copy to it, and run without a profiler.",
    ..kinds::RATE
};

/// A busy host can take a quarter of even the best sample. A link at two thirds of its rate still fails.
const HOST_COPY: Declaration = Declaration {
    advice: "Divide the bytes by this for the time of the transfer. If that is longer than the kernel's, keep the data on \
             the GPU or overlap the two.",
    rule: Rule::HIGHER.allowing(25.0),
    ..COPY
};

/// Copies that share the host with others, or that its CPU takes part in, vary more.
const SHARED_HOST_COPY: Declaration = Declaration { rule: Rule::HIGHER.allowing(30.0), ..HOST_COPY };

const PCIE: Declaration = Declaration {
    topic: LINK,
    method: "NVML says so, straight after the copies, since an idle link slows down. Without NVML it is skipped.",
    advice: "If it is below that of the card's siblings, reseat the card and its riser, and check the slot's settings in \
             the firmware.",
    rule: Rule::ALL_THERE,
    ..kinds::QUERIED
};

/// Whether a comparison judges this fact by its best sample. A busy host slows some copies, and a bad link all.
pub fn is_judged_by_best_sample(fact: &Declaration) -> bool {
    [TO_GPU, FROM_GPU, HOST, HOST_BOTH_WAYS, HOST_CROWDED, HOST_CROWDED_BOTH_WAYS, PAGEABLE]
        .iter()
        .any(|copy| copy.id == fact.id)
}

/// Whether this fact is about the way from one GPU to one other.
pub fn is_of_a_pair(fact: &Declaration) -> bool {
    [PEER, PEER_BOTH_WAYS, PEER_LATENCY].iter().any(|pair| pair.id == fact.id)
}

const HOST_LOAD: Declaration = Declaration {
    unit: Unit::Nanoseconds,
    meaning: "The time of one load by a kernel from pinned host memory.",
    method: "One thread makes dependent loads at random from 2 MiB of pinned memory, which is in none of the host's caches.",
    advice: "A kernel that polls a flag in host memory, or follows pointers there, waits this long each time.",
    // It is largely the host's doing.
    rule: Rule::LOWER.allowing(25.0),
    ..COPY
};

const PEER_COPY: Declaration = Declaration {
    advice: "This bounds an exchange between GPUs. A rate near the host link's means that it goes over PCIe, not NVLink.",
    remedy: "Tests between GPUs need `--device all`, and most of them peer access. Stop other programs that use the GPUs.",
    ..COPY
};

facts! {
    TO_GPU = "link.h2d_bandwidth" like HOST_COPY {
        topic: LINK,
        label: "The link's bandwidth to the GPU",
        meaning: "The rate of the driver's copies of 64 MiB from pinned host memory. It is the test host_to_device_memcpy_ce.",
        summary: InSummary::Phrase(SummaryLine::HostLink, "to the GPU #"),
        diagram: Drawn::Large("in"),
    }
    FROM_GPU = "link.d2h_bandwidth" like HOST_COPY {
        topic: LINK,
        label: "The link's bandwidth from the GPU",
        meaning: "The rate of the driver's copies of 64 MiB to pinned host memory. It is the test device_to_host_memcpy_ce.",
        summary: InSummary::Phrase(SummaryLine::HostLink, "back #"),
        diagram: Drawn::Large("out"),
    }
    LATENCY = "link.latency" like HOST_LOAD {
        topic: LINK,
        label: "The link's latency",
        summary: InSummary::Phrase(SummaryLine::HostLink, "latency #"),
        diagram: Drawn::Large(""),
    }
    GENERATION = "pcie.generation" like PCIE {
        label: "The link's PCIe generation",
        meaning: "The generation that the link to the host runs at under load. Each has about twice the rate of the last.",
    }
    WIDTH = "pcie.width" like PCIE {
        label: "The link's PCIe lanes",
        meaning: "The lanes that the link to the host has trained to. Its rate is in proportion to them.",
    }

    HOST = "{host_to_device,device_to_host}_memcpy_{ce,sm}" like HOST_COPY {
        label: "Copies between the host and a GPU",
        meaning: "The rate of copies between pinned host memory and this GPU, in the direction of the name.",
    }
    HOST_BOTH_WAYS = "{host_to_device,device_to_host}_bidirectional_memcpy_{ce,sm}{,.back}" like SHARED_HOST_COPY {
        label: "Copies between the host and a GPU, both ways",
        meaning: "The rate of copies in the direction of the name, while others go the opposite way.",
    }
    HOST_CROWDED = "{host_to_all,all_to_host}_memcpy_{ce,sm}" like SHARED_HOST_COPY {
        label: "Copies between the host and every GPU",
        meaning: "This GPU's rate to or from pinned host memory, while every other GPU does the same.",
    }
    HOST_CROWDED_BOTH_WAYS = "{host_to_all,all_to_host}_bidirectional_memcpy_{ce,sm}{,.back}" like SHARED_HOST_COPY {
        label: "Copies between the host and every GPU, both ways",
        meaning: "This GPU's rate in the direction of the name, while every GPU copies both ways.",
    }
    PAGEABLE = "{pageable_to_device,device_to_pageable}_memcpy_ce" like SHARED_HOST_COPY {
        label: "Copies of pageable memory",
        meaning: "The rate of copies between ordinary host memory and this GPU, which the CPU stages through a pinned buffer.",
        method: "The host's clock times the driver's copies, and the CPU checks the bytes that arrived.",
        advice: "Set it beside the pinned rate for what pinning a buffer would gain.",
    }
    HOST_LATENCY = "host_device_latency_sm" like HOST_LOAD { label: "A load from the host" }
    LOCAL = "device_local_copy" like COPY {
        label: "Copies within a GPU",
        meaning: "The rate of the driver's copies within this GPU's memory. Each byte is counted once.",
        advice: "Twice this is the traffic that DRAM sees, so set that beside dram.copy_bandwidth.",
    }
    SIZE_SWEEP = "size_sweep" like COPY {
        unit: Unit::None,
        label: "The curve of copies by size",
        meaning: "A series: a copy's rate against its size. It is listed as a fact only when it is missing, to give the reason.",
        advice: "The curve shows how large a copy must be to reach the link's rate.",
        rule: Rule::NEITHER,
    }
    PEER = "device_to_device_memcpy_{read,write}_{ce,sm}.gpu{N}" like PEER_COPY {
        label: "Copies between two GPUs",
        meaning: "The rate at which this GPU reads or writes the memory of GPU N.",
    }
    PEER_BOTH_WAYS = "device_to_device_bidirectional_memcpy_{read,write}_{ce,sm}.gpu{N}{,.back}" like PEER_COPY {
        label: "Copies between two GPUs, both ways",
        meaning: "The rate at which this GPU reads or writes the memory of GPU N, while that does the same to it.",
    }
    STAR = "{all_to_one,one_to_all}_{read,write}_{ce,sm}" like PEER_COPY {
        label: "Copies between one GPU and all the others",
        meaning: "The total rate when all the others read or write this GPU's memory, or this GPU all of theirs.",
    }
    PEER_LATENCY = "device_to_device_latency_sm.gpu{N}" like COPY {
        remedy: PEER_COPY.remedy,
        unit: Unit::Nanoseconds,
        label: "A load from another GPU",
        meaning: "The time of one load by a kernel from the memory of GPU N.",
        method: "One thread makes dependent loads all over 2 MiB on the other GPU, which that GPU's L2 holds.",
        advice: "A kernel that waits on a flag in another GPU's memory pays this for each look.",
        rule: Rule::LOWER,
    }
    NO_PEER = "device_to_device_{memcpy_read_ce,memcpy_write_ce,memcpy_read_sm,memcpy_write_sm,bidirectional_memcpy_read_ce,bidirectional_memcpy_write_ce,bidirectional_memcpy_read_sm,bidirectional_memcpy_write_sm,latency_sm}" like PEER_COPY {
        unit: Unit::None,
        label: "A test that needs a second GPU",
        meaning: "With one GPU, it says that the test was skipped. With several, each other GPU has a fact, whose id ends \
                  in `.gpu` and its number.",
        rule: Rule::NEITHER,
    }
}
