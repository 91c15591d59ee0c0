// The three kernels of docs/tuning.md, as their authors might write them. They share no code with the probes.
//
// Usage: tuning (pipeline TILE STAGES | lookup ROW PITCH | passes CHUNK PASSES)... For each, it checks the kernel's
// sum against the CPU's, and prints GB/s as JSON. It needs sm_90.

#include <map>
#include <random>
#include <string>

#include "hopper.cuh"

constexpr size_t ARRAY = 3840ull << 20;
constexpr unsigned THREADS = 256, SUMS = 1 << 14;

// A quad holds its index and three words that add up to nothing, so the CPU can add up any range at once.
__global__ void number(uint4* quads) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const uint4 quad = noise(index);
    quads[index] = {index - quad.y - quad.z - quad.w, quad.y, quad.z, quad.w};
}

unsigned sum_of_range(uint64_t first, uint64_t quads) { return first * quads + quads * (quads - 1) / 2; }

__device__ void add_to(unsigned* sums, unsigned sum) {
    sum = __reduce_add_sync(~0u, sum);
    if (threadIdx.x % 32 == 0) atomicAdd(sums + (blockIdx.x * (THREADS / 32) + threadIdx.x / 32) % SUMS, sum);
}

// A block on each SM adds up tiles. One more warp refills each stage when all the others have released it.
template <unsigned KIB> __global__ void pipeline(const uint4* source, unsigned tiles, unsigned stages, unsigned* sums) {
    constexpr unsigned quads = KIB * 1024 / sizeof(uint4);
    extern __shared__ __align__(128) uint4 ring[];
    uint64_t *full = reinterpret_cast<uint64_t*>(ring + quads * stages), *released = full + stages;
    if (threadIdx.x < stages) init_barrier(full + threadIdx.x), init_barrier(released + threadIdx.x, THREADS / 32);
    __syncthreads();
    if (threadIdx.x > THREADS) return;
    unsigned sum = 0;
    for (unsigned tile = blockIdx.x, stage = 0, phase = 0; tile < tiles; tile += gridDim.x) {
        if (threadIdx.x == THREADS) {
            if (phase > 0) wait_for_phase(released + stage, phase - 1);
            bulk_load(ring + stage * quads, source + size_t(tile) * quads, quads * sizeof(uint4), full + stage);
        } else {
            wait_for_phase(full + stage, phase);
#pragma unroll
            for (unsigned first = 0; first < quads; first += THREADS) {
                if (first + threadIdx.x < quads) sum += sum_of(ring[stage * quads + first + threadIdx.x]);
            }
            __syncwarp();
            if (threadIdx.x % 32 == 0) arrive(released + stage);
        }
        if (++stage == stages) stage = 0, phase++;
    }
    if (threadIdx.x < THREADS) add_to(sums, sum);
}

// Adds up the rows that a list names. Neighbouring threads take neighbouring quads.
__global__ void lookup(const uint4* table, const unsigned* list, unsigned row, unsigned pitch, unsigned* sums) {
    unsigned sum = 0;
#pragma unroll
    for (unsigned turn = 0; turn < 4; turn++) {
        const unsigned index = (blockIdx.x * 4 + turn) * THREADS + threadIdx.x;
        sum += sum_of(__ldg(table + size_t(__ldg(list + index / row)) * pitch + index % row));
    }
    add_to(sums, sum);
}

// Block (x, y, z) reads tile x of chunk z for pass y. Blocks start in that order, so a chunk gets all its passes
// before the next one begins.
__global__ void passes(const uint4* source, unsigned* sums) {
    const uint4* tile = source + (size_t(blockIdx.z) * gridDim.x + blockIdx.x) * 4 * THREADS;
    unsigned sum = 0;
#pragma unroll
    for (unsigned turn = 0; turn < 4; turn++) sum += sum_of(__ldcg(tile + turn * THREADS + threadIdx.x));
    add_to(sums, sum);
}

int main(int argc, char** argv) {
    require(argc % 3 == 1, "usage: tuning (pipeline TILE STAGES | lookup ROW PITCH | passes CHUNK PASSES)...");
    DeviceArray<uint4> array(ARRAY / sizeof(uint4));
    DeviceArray<unsigned> sums(SUMS);
    number<<<array.length / THREADS, THREADS>>>(array.data);
    for (char** arg = argv + 1; *arg; arg += 3) {
        const std::string name = arg[0];
        const unsigned bytes = std::stoul(arg[1]), quads = bytes / sizeof(uint4), second = std::stoul(arg[2]);
        auto report = [&](double moved, unsigned expected, auto launch) {
            sums.fill(0);
            launch();
            std::vector<unsigned> found(SUMS);
            check(cudaMemcpy(found.data(), sums.data, SUMS * sizeof(unsigned), cudaMemcpyDeviceToHost));
            for (unsigned sum : found) expected -= sum;
            require(expected == 0, "a kernel's sum is wrong");
            print(arg[0], bytes, rate(moved, launch));
        };
        if (name == "pipeline") {
            const std::map<unsigned, decltype(&pipeline<6>)> kernels = {
                {6, pipeline<6>}, {10, pipeline<10>}, {12, pipeline<12>}, {20, pipeline<20>}};
            require(bytes % 1024 == 0 && kernels.count(bytes / 1024), "a tile is 6, 10, 12 or 20 KiB");
            const auto kernel = kernels.at(bytes / 1024);
            const unsigned tiles = ARRAY / bytes, shared = alone_with(kernel, (bytes + 16) * second);
            const unsigned sms = attribute(cudaDevAttrMultiProcessorCount);
            report(1.0 * tiles * bytes, sum_of_range(0, size_t(tiles) * quads),
                   [&] { kernel<<<sms, THREADS + 32, shared>>>(array.data, tiles, second, sums.data); });
        } else if (name == "lookup") {
            const unsigned pitch = second / sizeof(uint4);
            std::vector<unsigned> rows(1 << 24);
            std::mt19937 random;
            unsigned expected = 0;
            for (unsigned& row : rows) row = random() % (ARRAY / second), expected += sum_of_range(row * pitch, quads);
            DeviceArray<unsigned> list(rows.size());
            check(cudaMemcpy(list.data, rows.data(), rows.size() * sizeof(unsigned), cudaMemcpyHostToDevice));
            const unsigned blocks = rows.size() * quads / (4 * THREADS);
            report(1.0 * rows.size() * bytes, expected,
                   [&] { lookup<<<blocks, THREADS>>>(array.data, list.data, quads, pitch, sums.data); });
        } else {
            require(name == "passes", "the kernels are pipeline, lookup and passes");
            const dim3 grid(quads / (4 * THREADS), second, ARRAY / 4 / bytes);
            const size_t read = size_t(grid.x) * grid.z * 4 * THREADS;
            report(1.0 * read * sizeof(uint4) * second, sum_of_range(0, read) * second,
                   [&] { passes<<<grid, THREADS>>>(array.data, sums.data); });
        }
    }
}
