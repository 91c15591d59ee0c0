// The fused transform as a CUDA programmer would tune it by hand.
//
// It may fuse multiplications with additions, and it ranks by the plain square, so unlike the Rust
// kernel it is wrong where that overflows or underflows.
#pragma once

#include <cstdint>

struct Matrix {
    float4 rows[4];
};

// |q|^2 above the index. Floats that are not negative order as their bits do.
using Rank = unsigned long long;
constexpr Rank NO_RANK = ~0ull;

__device__ inline float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

__device__ inline float4 operator*(const Matrix& m, float4 p) {
    return {dot(m.rows[0], p), dot(m.rows[1], p), dot(m.rows[2], p), dot(m.rows[3], p)};
}

__device__ inline Rank rank_of(float4 q, uint32_t index) {
    return Rank(__float_as_uint(dot(q, q))) << 32 | index;
}

template <bool PAST_L1> __device__ float4 load(const float4* source) {
    if (!PAST_L1) return *source;
    float4 p;
    asm volatile("ld.global.L1::no_allocate.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(p.x), "=f"(p.y), "=f"(p.z), "=f"(p.w)
                 : "l"(source));
    return p;
}

template <bool PAST_L1> __device__ void store(float4* target, float4 q) {
    if (PAST_L1) {
        asm volatile("st.global.L1::no_allocate.v4.f32 [%0], {%1, %2, %3, %4};"
                     :
                     : "l"(target), "f"(q.x), "f"(q.y), "f"(q.z), "f"(q.w));
    } else {
        *target = q;
    }
}

__device__ inline Rank warp_min(Rank rank) {
#if __CUDA_ARCH__ >= 800
    const uint32_t high = __reduce_min_sync(~0u, uint32_t(rank >> 32));
    return Rank(high) << 32 | __reduce_min_sync(~0u, rank >> 32 == high ? uint32_t(rank) : ~0u);
#else
    for (int distance = 16; distance > 0; distance /= 2) rank = min(rank, __shfl_xor_sync(~0u, rank, distance));
    return rank;
#endif
}

// A block is whole warps, and takes one tile of N vertices a thread. As in the Rust kernel, a
// launch clears the next one's answer, so that nothing is queued between them.
template <int N, bool PAST_L1>
__device__ void fused(Matrix m, const float4* input, float4* output, uint32_t count, Rank* answer, Rank* next) {
    const uint32_t first = blockIdx.x * blockDim.x * N + threadIdx.x;
    float4 vertices[N];
#pragma unroll
    for (int turn = 0; turn < N; turn++) {
        vertices[turn] = load<PAST_L1>(input + min(first + turn * blockDim.x, count - 1));
    }
    Rank least = NO_RANK;
#pragma unroll
    for (int turn = 0; turn < N; turn++) {
        const uint32_t index = first + turn * blockDim.x;
        const float4 q = m * vertices[turn];
        if (index < count) store<PAST_L1>(output + index, q);
        least = min(least, rank_of(q, min(index, count - 1)));
    }

    __shared__ Rank minima[32];
    least = warp_min(least);
    if (threadIdx.x % 32 == 0) minima[threadIdx.x / 32] = least;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    least = warp_min(threadIdx.x < blockDim.x / 32 ? minima[threadIdx.x] : NO_RANK);
    if (threadIdx.x != 0) return;
    atomicMin(answer, least);
    if (blockIdx.x == 0) *next = NO_RANK;
}

// The counterparts of the Rust kernels with these names.
extern "C" __global__ void transform(Matrix m, const float4* p, float4* q, uint32_t count, Rank* answer, Rank* next) {
    fused<1, true>(m, p, q, count, answer, next);
}

extern "C" __global__ void transform_short(Matrix m, const float4* p, float4* q, uint32_t count, Rank* answer, Rank* next) {
    fused<4, true>(m, p, q, count, answer, next);
}
