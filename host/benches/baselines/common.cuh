// What the baseline programs need of the CUDA runtime.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void require(bool holds, const char* failure) {
    if (holds) return;
    std::fprintf(stderr, "error: %s\n", failure);
    std::exit(1);
}

inline void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

// An array on the GPU, with every bit set at first.
template <class T> struct DeviceArray {
    T* data;
    size_t length;

    explicit DeviceArray(size_t length) : length(length) {
        check(cudaMalloc(&data, length * sizeof(T)));
        fill(0xff);
    }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data); }

    void fill(int byte) { check(cudaMemset(data, byte, length * sizeof(T))); }

    T at(size_t index) const {
        T value;
        check(cudaMemcpy(&value, data + index, sizeof(T), cudaMemcpyDeviceToHost));
        return value;
    }
};

inline double median(std::vector<double> samples) {
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

// Data that cannot be compressed.
__device__ inline uint4 noise(unsigned word) {
    auto next = [&] { return word = (word ^ word >> 13) * 0x85ebca6bu + 1; };
    return {next(), next(), next(), next()};
}

// The GB/s of work that moves so many bytes.
template <class Work> double rate(double bytes, Work work) {
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    std::vector<double> times;
    for (float milliseconds; times.size() < 3; times.push_back(milliseconds)) {
        work();  // keeps the GPU busy while the timed work is queued
        check(cudaEventRecord(start));
        work();
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaGetLastError());
        check(cudaEventElapsedTime(&milliseconds, start, stop));
    }
    return bytes / median(times) / 1e6;
}

inline int attribute(cudaDeviceAttr which) {
    int value;
    check(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

// Prints a figure for the benchmark to read.
inline void print(const char* name, size_t size, double value) {
    std::printf("{\"name\": \"%s\", \"size\": %zu, \"value\": %f}\n", name, size, value);
}
