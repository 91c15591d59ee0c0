// Twins of the kernels that time waits. It needs sm_90. For each fact it prints cycles, or microseconds, as JSON.
//
// A launch has a block on each SM, of which one works. It times a whole loop and not each step, so the loop's
// own instructions count. A figure is the median over the SMs of their means over the addresses.

#include <chrono>

#include "hopper.cuh"

constexpr unsigned STEPS = 64, STEP_WORDS = (4096 + 128) / 4;

struct Job {
    unsigned* words;
    long long* cycles;
    unsigned block;
};

// Times the second of two laps.
template <class Step> __device__ void laps(const Job& job, Step step) {
    long long start = 0;
#pragma unroll 1
    for (int lap = 0; lap < 2; lap++) {
        start = clock64();
#pragma unroll 8
        for (unsigned place = 0; place < STEPS; place++) step(job.words + place * STEP_WORDS, place);
    }
    if (threadIdx.x == 0 && blockIdx.x == job.block) *job.cycles = clock64() - start;
}

extern __shared__ __align__(128) uint64_t room[];

__global__ void async_copy(Job job) {
    if (blockIdx.x != job.block) return;
    laps(job, [](unsigned* word, unsigned) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(in_shared(room)), "l"(word)
                     : "memory");
    });
}

__global__ void bulk_copy(Job job) {
    if (blockIdx.x != job.block) return;
    init_barrier(room + 2);
    laps(job, [](unsigned* word, unsigned place) {
        bulk_load(room, word, 16, room + 2);
        wait_for_phase(room + 2, place);
    });
}

__global__ void fence(Job job) {
    if (blockIdx.x != job.block) return;
    laps(job, [](unsigned* word, unsigned place) {
        *word = place;
        __threadfence();
    });
}

__global__ void block_barrier(Job job) {
    if (blockIdx.x == job.block) laps(job, [](unsigned*, unsigned) { __syncthreads(); });
}

__global__ void __cluster_dims__(2) cluster_barrier(Job job) {
    if (blockIdx.x / 2 == job.block / 2) laps(job, [](unsigned*, unsigned) { cooperative_groups::this_cluster().sync(); });
}

// Two blocks pass a count back and forth, four times at each address, with a line for each direction.
// The words start with every bit set.
constexpr unsigned TRIPS = 4;
__global__ void signals(Job job, unsigned other) {
    if (blockIdx.x != job.block && blockIdx.x != other) return;
    const bool serves = blockIdx.x == job.block;
    unsigned count = 0;
    laps(job, [&](volatile unsigned* word, unsigned) {
        for (unsigned trip = 0; trip < TRIPS; trip++, count += 2) {
            if (serves) word[0] = count;
            for (unsigned looks = 0; word[32 * serves] != count + serves; looks++) {
                if (looks == 1 << 22) __trap();
            }
            if (!serves) word[32] = count + 1;
        }
    });
}

__global__ void empty() {}

int main() {
    const unsigned sms = attribute(cudaDevAttrMultiProcessorCount);
    DeviceArray<unsigned> words(STEPS * STEP_WORDS);
    DeviceArray<long long> cycles(1);
    auto report = [&](const char* name, void (*kernel)(Job), unsigned threads) {
        std::vector<double> means;
        for (unsigned block = 0; block < sms / 2 * 2; block++) {
            kernel<<<sms / 2 * 2, threads, alone_with(kernel, 32)>>>({words.data, cycles.data, block});
            check(cudaGetLastError());
            means.push_back(double(cycles.at(0)) / STEPS);
        }
        print(name, 0, median(means));
    };
    report("async.latency", async_copy, 1);
    report("bulk.latency", bulk_copy, 1);
    report("barrier.block_latency", block_barrier, 1024);
    report("barrier.cluster_latency", cluster_barrier, 32);
    report("fence.gpu_latency", fence, 1);

    std::vector<double> pairs;
    for (unsigned block = 0; block < sms; block++) {
        for (unsigned other = block + 1 + block % 17; other < sms; other += 17) {
            words.fill(0xff);
            signals<<<sms, 1, alone_with(signals, 0)>>>({words.data, cycles.data, block}, other);
            pairs.push_back(double(cycles.at(0)) / STEPS / TRIPS / 2);
        }
    }
    print("signal.latency", 0, median(pairs));

    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    std::vector<double> launches;
    while (launches.size() < 1001) {
        const auto start = std::chrono::steady_clock::now();
        empty<<<1, 1, 0, stream>>>();
        check(cudaStreamSynchronize(stream));
        launches.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    print("launch.latency", 0, median(launches));
}
