// Times the transform's CUDA baselines, in the way that `probes::transform::Bench` times ours.
//
// Usage: transform COUNT... For each baseline and count, it prints the microseconds and the index
// of the minimum as JSON. The input is `Workload::new(count, 1)`.

#include <cublas_v2.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cmath>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <deque>
#include <functional>
#include <string>

#include "common.cuh"
#include "transform_twin.cuh"

__host__ __device__ uint64_t random_word(uint64_t seed, uint64_t position) {
    uint64_t word = seed + (position + 1) * 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

// Sequence 0 holds the matrix's rows, and sequence 1 the vertices.
__host__ __device__ float4 random_vector(uint64_t sequence, uint64_t index) {
    const uint64_t seed = random_word(1, sequence);
    const uint64_t a = random_word(seed, 2 * index), b = random_word(seed, 2 * index + 1);
    const auto part = [](uint64_t word) { return int32_t(word) * 0x1p-31f; };
    return {part(a), part(a >> 32), part(b), part(b >> 32)};
}

__global__ void generate(float4* input, uint32_t count) {
    const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) input[index] = random_vector(1, index);
}

__global__ void count_wrong(Matrix m, const float4* input, const float4* output, uint32_t count, uint32_t* wrong) {
    const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const float4 a = m * input[index], b = output[index], gap = {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
    if (!(dot(gap, gap) < 1e-11f)) atomicAdd(wrong, 1);
}

// Holds the stream while the host queues work behind it.
__global__ void gate(volatile int* open) {
    for (const long long start = clock64(); !*open && clock64() - start < 100'000'000;) {}
}

// Queues one transform, and returns where the low word of its minimum's index will be.
using Baseline = std::function<const void*(const float4* input, float4* output)>;

struct Bench {
    uint32_t count;
    Matrix m = {{random_vector(0, 0), random_vector(0, 1), random_vector(0, 2), random_vector(0, 3)}};
    std::deque<DeviceArray<float4>> inputs, outputs;
    cudaEvent_t start, stop;
    int* open;

    // Enough buffers that each comes from DRAM, if `bytes` move for each vertex.
    Bench(uint32_t count, int bytes) : count(count) {
        int l2;
        check(cudaDeviceGetAttribute(&l2, cudaDevAttrL2CacheSize, 0));
        while (inputs.size() < std::clamp(std::ceil(4.0 * l2 / bytes / count), 1.0, 32.0)) {
            generate<<<count / 256 + 1, 256>>>(inputs.emplace_back(count).data, count);
            outputs.emplace_back(count);
        }
        check(cudaEventCreate(&start));
        check(cudaEventCreate(&stop));
        check(cudaMallocHost(&open, sizeof(int)));
    }

    double time_turns(const Baseline& baseline, int turns) {
        *open = 0;
        gate<<<1, 1>>>(open);
        check(cudaEventRecord(start));
        for (size_t call = 0; call < turns * inputs.size(); call++) {
            baseline(inputs[call % inputs.size()].data, outputs[call % inputs.size()].data);
        }
        check(cudaEventRecord(stop));
        *static_cast<volatile int*>(open) = 1;
        check(cudaDeviceSynchronize());
        check(cudaGetLastError());
        float milliseconds;
        check(cudaEventElapsedTime(&milliseconds, start, stop));
        return milliseconds * 1e3;
    }

    double time(const Baseline& baseline, int samples) {
        baseline(inputs[0].data, outputs[0].data);
        std::vector<double> times;
        while (samples-- > 0) {
            const int turns = std::clamp(int(1500 / time_turns(baseline, 1)), 1, 8);
            times.push_back(time_turns(baseline, turns) / (turns * inputs.size()));
        }
        return median(times);
    }

    // Checks the fastest of some ways to write a baseline, and times it afresh.
    void report(const char* name, const std::vector<Baseline>& ways, bool stores = true) {
        std::vector<double> trials;
        for (const Baseline& way : ways) trials.push_back(time(way, 3));
        const Baseline& best = ways[std::min_element(trials.begin(), trials.end()) - trials.begin()];

        outputs[0].fill(0xff);
        uint32_t index;
        check(cudaMemcpy(&index, best(inputs[0].data, outputs[0].data), 4, cudaMemcpyDeviceToHost));
        DeviceArray<uint32_t> wrong(1);
        wrong.fill(0);
        if (stores) count_wrong<<<count / 256 + 1, 256>>>(m, inputs[0].data, outputs[0].data, count, wrong.data);
        require(wrong.at(0) == 0, "a baseline stored wrong products");
        std::printf("{\"name\": \"%s\", \"size\": %u, \"value\": %f, \"index\": %u}\n", name, count, time(best, 15), index);
    }
};

template <int N, bool PAST_L1>
__global__ void tuned(Matrix m, const float4* p, float4* q, uint32_t count, Rank* answer, Rank* next) {
    fused<N, PAST_L1>(m, p, q, count, answer, next);
}

// The twin, in every tile and block size that comes close to the fastest.
struct HandFused {
    DeviceArray<Rank> answers{2};
    int slot = 0;
    std::vector<Baseline> ways;

    template <int N> void add(Matrix m, uint32_t count) {
        for (const auto kernel : {tuned<N, false>, tuned<N, true>}) {
            for (const uint32_t threads : {256, 512, 1024}) {
                ways.push_back([=](const float4* input, float4* output) {
                    Rank *answer = answers.data + slot, *next = answers.data + (slot ^= 1);
                    kernel<<<(count - 1) / (N * threads) + 1, threads>>>(m, input, output, count, answer, next);
                    return answer;
                });
            }
        }
    }
};

// What CUB calls for an index. It reads a vertex, and may multiply it and store the product.
template <bool MULTIPLY, bool STORE> struct Visit {
    Matrix m;
    const float4* input;
    float4* output;

    __device__ float4 operator()(uint32_t index) const {
        const float4 q = MULTIPLY ? m * input[index] : input[index];
        if (STORE) output[index] = q;
        return q;
    }
};

template <class V> struct Square {
    V visit;
    __device__ float operator()(uint32_t index) const {
        const float4 q = visit(index);
        return dot(q, q);
    }
};

template <class V> struct Ranked {
    V visit;
    __device__ Rank operator()(uint32_t index) const { return rank_of(visit(index), index); }
};

struct Multiply {
    Matrix m;
    __device__ float4 operator()(float4 p) const { return m * p; }
};

// CUB's two ways to the index of a minimum: ArgMin, and a plain minimum of ranks.
struct Cub {
    uint32_t count;
    DeviceArray<char> scratch{1 << 20};
    DeviceArray<float> square{1};
    DeviceArray<int64_t> index{1};
    DeviceArray<Rank> rank{1};

    // `prepare` queues any first pass, and returns the `Visit` for the reduction.
    template <class Prepare> std::vector<Baseline> ways(Prepare prepare) {
        using V = decltype(prepare(nullptr, nullptr));
        const thrust::counting_iterator<uint32_t> indices(0);
        const auto arg_min = [=](const float4* input, float4* output) {
            size_t bytes = scratch.length;
            const auto squares = thrust::make_transform_iterator(indices, Square<V>{prepare(input, output)});
            check(cub::DeviceReduce::ArgMin(scratch.data, bytes, squares, square.data, index.data, count));
            return index.data;
        };
        const auto least_rank = [=](const float4* input, float4* output) {
            size_t bytes = scratch.length;
            const auto ranks = thrust::make_transform_iterator(indices, Ranked<V>{prepare(input, output)});
            check(cub::DeviceReduce::Min(scratch.data, bytes, ranks, rank.data, count));
            return rank.data;
        };
        return {arg_min, least_rank};
    }
};

// Multiplies with cuBLAS. A matrix with `pack` copies of M down its diagonal takes that many vertices
// as one column, which suits cuBLAS's tiles far better, but lets a NaN spoil its neighbours.
struct Blas {
    cublasHandle_t handle;
    int side;
    DeviceArray<float> matrix;

    Blas(cublasHandle_t handle, Matrix m, int pack) : handle(handle), side(4 * pack), matrix(side * side) {
        std::vector<float> columns(side * side);
        for (int row = 0; row < side; row++) {
            const float4 parts = m.rows[row % 4];
            int column = row / 4 * 4;
            for (float part : {parts.x, parts.y, parts.z, parts.w}) columns[column++ * side + row] = part;
        }
        check(cudaMemcpy(matrix.data, columns.data(), 4 * side * side, cudaMemcpyHostToDevice));
    }

    void multiply(const float4* input, float4* output, uint32_t count) const {
        const uint32_t packed = count - count % (side / 4);
        gemm(side, input, output, packed);
        if (packed < count) gemm(4, input + packed, output + packed, count - packed);
    }

    void gemm(int rows, const float4* input, float4* output, uint32_t count) const {
        const float one = 1, zero = 0;
        const auto status = cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, rows, count / (rows / 4), rows, &one,
                                        matrix.data, side, &input->x, rows, &zero, &output->x, rows);
        require(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status));
    }
};

void run_storing(uint32_t count, Cub& cub, cublasHandle_t handle) {
    Bench bench(count, 32);
    const Matrix m = bench.m;
    HandFused fused;
    fused.add<1>(m, count);
    fused.add<2>(m, count);
    fused.add<4>(m, count);
    bench.report("Hand-fused CUDA C++", fused.ways);
    bench.report("CUB, fused", cub.ways([=](const float4* input, float4* output) {
        return Visit<true, true>{m, input, output};
    }));
    bench.report("CUB, two passes", cub.ways([=](const float4* input, float4* output) {
        check(cub::DeviceTransform::Transform(input, output, count, Multiply{m}));
        return Visit<false, false>{m, output};
    }));
    for (const auto& [name, pack] : {std::pair{"cuBLAS, then CUB", 1}, {"cuBLAS on packed vertices, then CUB", 8}}) {
        const Blas blas(handle, m, pack);
        bench.report(name, cub.ways([&](const float4* input, float4* output) {
            blas.multiply(input, output, count);
            return Visit<false, false>{m, output};
        }));
    }
}

int main(int argc, char** argv) {
    cublasHandle_t handle;
    require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
    for (int arg = 1; arg < argc; arg++) {
        Cub cub{uint32_t(std::stoul(argv[arg]))};
        run_storing(cub.count, cub, handle);
        Bench bench(cub.count, 16);
        const auto visit = [&](const float4* input, float4*) { return Visit<true, false>{bench.m, input}; };
        bench.report("CUB, minimum only", cub.ways(visit), false);
    }
}
