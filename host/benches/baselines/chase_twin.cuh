// The classic pointer chase in CUDA C++, with a kernel for each kind of load.
#pragma once

#include <cstdint>

using Address = unsigned long long;

// The bytes of a chain in shared or constant memory, whose links are offsets.
constexpr uint32_t ON_CHIP_BYTES = 1024;
constexpr uint32_t UNROLL = 16;

__constant__ uint32_t constant_chain[ON_CHIP_BYTES / 4];

// Launch many blocks of one thread. The first to land on `sm` does the work.
struct Chase {
    Address start;
    uint32_t loads, sm;
    uint32_t* claims;
    // The cycles of `loads` loads, and the link that the chase ended on.
    Address* result;
};

// Times one pass and then two, after a pass to warm up. Their difference leaves the timer out.
template <class Link, class Follow> __device__ void chase(Chase job, Link link, Follow follow) {
    uint32_t sm;
    asm("mov.u32 %0, %%smid;" : "=r"(sm));
    if (sm != job.sm || __syncthreads_or(atomicAdd(job.claims, 1) != 0)) return;

    __shared__ volatile Link sink;
    long long once = 0, twice = 0;
#pragma unroll 1
    for (uint32_t window = 0; window < 3; window++) {
        const uint32_t rounds = max(window, 1u) * job.loads / UNROLL;
        const long long start = clock64();
#pragma unroll 1
        for (uint32_t round = 0; round < rounds; round++) {
#pragma unroll
            for (uint32_t load = 0; load < UNROLL; load++) link = follow(link);
        }
        sink = link;
        once = twice;
        twice = clock64() - start;
    }
    job.result[0] = twice - once;
    job.result[1] = sink;
}

#define GLOBAL_CHASE(name, load)                            \
    extern "C" __global__ void name(Chase job) {            \
        chase(job, job.start, [](Address address) {         \
            Address* link = reinterpret_cast<Address*>(address); \
            return load;                                    \
        });                                                 \
    }

GLOBAL_CHASE(chase_ca, __ldca(link))
GLOBAL_CHASE(chase_cg, __ldcg(link))
GLOBAL_CHASE(chase_cv, __ldcv(link))
GLOBAL_CHASE(chase_nc, __ldg(link))
GLOBAL_CHASE(chase_plain, *link)

__device__ inline uint32_t at_offset(const uint32_t* chain, uint32_t offset) {
    return *reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(chain) + offset);
}

// Both start from the thread's index, which keeps the loads off the uniform data path.
extern "C" __global__ void chase_constant(Chase job) {
    chase(job, threadIdx.x, [](uint32_t link) { return at_offset(constant_chain, link); });
}

extern "C" __global__ void chase_shared(Chase job) {
    __shared__ uint32_t chain[ON_CHIP_BYTES / 4];
    for (uint32_t word = 0; word < ON_CHIP_BYTES / 4; word++) chain[word] = constant_chain[word];
    chase(job, threadIdx.x, [](uint32_t link) { return at_offset(chain, link); });
}
