// What the baselines for sm_90 have in common: a table of noise, bulk copies, and clusters.
#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include "common.cuh"

__global__ void fill_with_noise(uint4* quads) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    quads[index] = noise(index);
}

// An array of noise, of a multiple of 4 KiB.
struct Table : DeviceArray<uint4> {
    explicit Table(size_t bytes) : DeviceArray(bytes / sizeof(uint4)) { fill_with_noise<<<length / 256, 256>>>(data); }
};

__device__ inline unsigned sum_of(uint4 quad) { return quad.x + quad.y + quad.z + quad.w; }

// Keeps the loads behind a sum from being deleted.
__device__ unsigned sink;
__device__ inline void keep(unsigned sum) {
    if (sum == 0x5eed1e55) sink = sum;
}

__device__ inline unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void init_barrier(uint64_t* barrier, unsigned arrivals = 1) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;"
                 ::"r"(in_shared(barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive(uint64_t* barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(in_shared(barrier)) : "memory");
}

__device__ inline void bulk_load(void* target, const void* source, unsigned bytes, uint64_t* barrier) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(in_shared(target)), "l"(source), "r"(bytes), "r"(in_shared(barrier)) : "memory");
}

__device__ inline void wait_for_phase(uint64_t* barrier, unsigned phase) {
    for (unsigned ended = 0; !ended;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(ended) : "r"(in_shared(barrier)), "r"(phase % 2) : "memory");
    }
}

// Lets a kernel have this much dynamic shared memory, or enough to be alone on its SM, and returns that.
template <class Kernel> unsigned alone_with(Kernel kernel, unsigned bytes) {
    bytes = std::max<unsigned>(bytes, attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 2 + 1);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    return bytes;
}
