// What plain CUDA C++ reaches, to set beside `warpscope bandwidth` and `warpscope copy`.
// It prints GB/s: the best shape's median, on data that cannot be compressed.
//
//   nvcc -O2 -arch=native bandwidth.cu -o bandwidth && ./bandwidth

#include "common.cuh"

enum Operation { Read, Write, Copy, Triad };

// A block for each visit to a tile of DEPTH quads a thread. Visits wrap round the footprint.
template <Operation OPERATION, int DEPTH>
__global__ void sweep(uint4 *target, const uint4 *first, const uint4 *second, unsigned tiles) {
    const unsigned start = blockIdx.x % tiles * blockDim.x * DEPTH + threadIdx.x;
    uint4 quads[DEPTH];
    for (int turn = 0; turn < DEPTH; turn++) {
        const unsigned index = start + turn * blockDim.x;
        uint4 a = OPERATION == Write ? noise(index) : __ldcg(first + index);
        if (OPERATION == Triad) {
            const uint4 b = __ldcg(second + index);
            a = {a.x + 6 * b.x, a.y + 6 * b.y, a.z + 6 * b.z, a.w + 6 * b.w};
        }
        quads[turn] = a;
    }
    unsigned sum = 0;
    for (int turn = 0; turn < DEPTH; turn++) {
        if (OPERATION != Read) target[start + turn * blockDim.x] = quads[turn];
        sum += quads[turn].x + quads[turn].y + quads[turn].z + quads[turn].w;
    }
    if (OPERATION == Read && sum == 0x5eed1e55) target->x = sum;  // keeps the loads
}

// Warps take turns to copy each way, so that both directions of the link get the same share.
__global__ void exchange(uint4 *device, uint4 *host) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const bool inward = index / warpSize % 2;
    (inward ? device : host)[index] = (inward ? host : device)[index];
}

template <Operation OPERATION, int DEPTH> double best_block(uint4 **arrays, size_t bytes, unsigned passes) {
    const int moved = OPERATION == Triad ? 3 : OPERATION == Copy ? 2 : 1;
    double best = 0;
    for (unsigned threads : {128, 256, 512, 768, 1024}) {
        const size_t tile = sizeof(uint4) * threads * DEPTH;
        const unsigned tiles = bytes / tile;
        best = std::max(best, rate(1.0 * moved * tile * tiles * passes, [&] {
            sweep<OPERATION, DEPTH><<<tiles * passes, threads>>>(arrays[0], arrays[1], arrays[2], tiles);
        }));
    }
    return best;
}

template <Operation OPERATION> void report(const char *id, uint4 **arrays, size_t bytes, unsigned passes) {
    printf("%-26s %7.1f\n", id, std::max({best_block<OPERATION, 1>(arrays, bytes, passes),
                                          best_block<OPERATION, 4>(arrays, bytes, passes),
                                          best_block<OPERATION, 8>(arrays, bytes, passes)}));
}

void report_copies(const char *id, void *target, const void *source, size_t bytes) {
    const int copies = 16;
    printf("%-26s %7.2f\n", id, rate(1.0 * bytes * copies, [&] {
        for (int copy = 0; copy < copies; copy++) check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault));
    }));
}

int main() {
    const int l2 = attribute(cudaDevAttrL2CacheSize);
    const size_t bytes = std::clamp<size_t>(64ull * l2, 1ull << 30, 4ull << 30), buffer = 64 << 20;
    uint4 *arrays[3], *pinned;
    for (uint4 *&array : arrays) {
        check(cudaMalloc(&array, bytes));
        const unsigned tiles = bytes / sizeof(uint4) / 256;
        sweep<Write, 1><<<tiles, 256>>>(array, nullptr, nullptr, tiles);
    }
    report<Read>("l2.read_bandwidth", arrays, l2 / 3, 512);
    report<Write>("l2.write_bandwidth", arrays, l2 / 3, 512);
    report<Read>("dram.read_bandwidth", arrays, bytes, 1);
    report<Write>("dram.write_bandwidth", arrays, bytes, 1);
    report<Copy>("dram.copy_bandwidth", arrays, bytes, 1);
    report<Triad>("dram.triad_bandwidth", arrays, bytes, 1);

    check(cudaMallocHost(&pinned, 2 * buffer));
    report_copies("device_to_host_memcpy_ce", pinned, arrays[0], buffer);
    report_copies("host_to_device_memcpy_ce", arrays[0], pinned, buffer);
    report_copies("device_local_copy", arrays[0], arrays[1], buffer);
    printf("%-26s %7.2f\n", "both ways by kernel, each", rate(8.0 * buffer, [&] {
        for (int copy = 0; copy < 8; copy++) exchange<<<2 * buffer / sizeof(uint4) / 512, 512>>>(arrays[0], pinned);
    }));
}
