// What plain CUDA C++ reaches with bulk copies, another block's shared memory and random rows. It needs sm_90.
// For each fact it prints GB/s as JSON: the best shape's median.

#include <string>

#include "hopper.cuh"

constexpr size_t TABLE = 2ull << 30;

// One thread keeps `depth` tiles in flight, and looks at none.
__global__ void bulk(const char* source, unsigned tiles, unsigned tile, unsigned depth) {
    extern __shared__ __align__(128) char ring[];
    uint64_t* barriers = reinterpret_cast<uint64_t*>(ring + tile * depth);
    unsigned next = blockIdx.x;
    auto fetch = [&](unsigned stage) {
        if (next < tiles) bulk_load(ring + stage * tile, source + size_t(next) * tile, tile, barriers + stage);
        next += gridDim.x;
    };
    for (unsigned stage = 0; stage < depth; stage++) init_barrier(barriers + stage);
    for (unsigned stage = 0; stage < depth; stage++) fetch(stage);
    for (unsigned landed = blockIdx.x, stage = 0, phase = 0; landed < tiles; landed += gridDim.x) {
        wait_for_phase(barriers + stage, phase);
        fetch(stage);
        if (++stage == depth) stage = 0, phase++;
    }
}

template <int DEPTH> __global__ void __cluster_dims__(2) remote(unsigned times) {
    extern __shared__ uint4 own[];
    const auto cluster = cooperative_groups::this_cluster();
    for (int turn = 0; turn < DEPTH; turn++) own[turn * blockDim.x + threadIdx.x] = noise(turn + threadIdx.x);
    cluster.sync();
    const uint4* theirs = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
    unsigned sum = 0;
    for (unsigned time = 0; time < times; time++) {
        // The warps' places shift each time, or the compiler would load once.
        const unsigned place = (threadIdx.x + 32 * time) & (blockDim.x - 1);
#pragma unroll
        for (int turn = 0; turn < DEPTH; turn++) sum += sum_of(theirs[turn * blockDim.x + place]);
    }
    keep(sum);
    cluster.sync();
}

// Rows are drawn with replacement, so L2 serves a few percent of them, which it does not for warpscope.
template <int QUADS, int DEPTH, bool PAST_L1> __global__ void gather(const uint4* table) {
    uint4 quads[DEPTH];
    for (int turn = 0; turn < DEPTH; turn++) {
        const unsigned index = (blockIdx.x * DEPTH + turn) * blockDim.x + threadIdx.x;
        const uint4* quad = table + __umulhi(noise(index / QUADS).z, TABLE / 16 / QUADS) * QUADS + index % QUADS;
        quads[turn] = PAST_L1 ? __ldcg(quad) : __ldg(quad);
    }
    unsigned sum = 0;
    for (const uint4& quad : quads) sum += sum_of(quad);
    keep(sum);
}

template <int QUADS, int DEPTH> double best_gather(const Table& table) {
    double best = 0;
    for (auto kernel : {gather<QUADS, DEPTH, true>, gather<QUADS, DEPTH, false>}) {
        for (unsigned threads : {256, 1024}) {
            best = std::max(best, rate(TABLE, [&] { kernel<<<TABLE / 16 / DEPTH / threads, threads>>>(table.data); }));
        }
    }
    return best;
}

template <int ROW> void report_gather(const Table& table) {
    const double best = std::max({best_gather<ROW / 16, 1>(table), best_gather<ROW / 16, 4>(table),
                                  best_gather<ROW / 16, 8>(table)});
    print(("gather.row" + std::to_string(ROW) + "_bandwidth").c_str(), ROW, best);
}

template <int DEPTH> double best_remote(unsigned sms) {
    double best = 0;
    for (unsigned threads : {256, 512, 1024}) {
        const unsigned tile = threads * DEPTH * sizeof(uint4), times = (32 << 20) / tile;
        const unsigned shared = alone_with(remote<DEPTH>, tile), blocks = sms / 2 * 2;
        best = std::max(best, rate(1.0 * blocks * tile * times, [&] { remote<DEPTH><<<blocks, threads, shared>>>(times); }));
    }
    return best;
}

int main() {
    const Table table(TABLE);
    const unsigned sms = attribute(cudaDevAttrMultiProcessorCount);
    double best = 0;
    for (unsigned tile : {8 << 10, 16 << 10, 32 << 10}) {
        for (unsigned depth : {2, 3, 4, 6}) {
            const unsigned shared = alone_with(bulk, (tile + sizeof(uint64_t)) * depth);
            const char* source = reinterpret_cast<char*>(table.data);
            best = std::max(best, rate(TABLE, [&] { bulk<<<sms, 1, shared>>>(source, TABLE / tile, tile, depth); }));
        }
    }
    print("bulk.read_bandwidth", TABLE, best);
    print("shared.remote_read_bandwidth", 0, std::max({best_remote<1>(sms), best_remote<4>(sms), best_remote<8>(sms)}));
    report_gather<32>(table);
    report_gather<64>(table);
    report_gather<128>(table);
    report_gather<256>(table);
    report_gather<512>(table);
}
