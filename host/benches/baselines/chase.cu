// Runs the twins of the latency kernels.
//
// Usage: chase SM (KERNEL FOOTPRINT LOADS)... For each, it prints the cycles of one load as JSON.

#include <map>
#include <string>

#include "chase_twin.cuh"
#include "common.cuh"

constexpr uint32_t STRIDE = 128;

int main(int argc, char** argv) {
    require(argc >= 5 && argc % 3 == 2, "usage: chase SM (KERNEL FOOTPRINT LOADS)...");
    const std::map<std::string, void (*)(Chase)> kernels = {
        {"chase_ca", chase_ca},       {"chase_cg", chase_cg},         {"chase_cv", chase_cv},
        {"chase_nc", chase_nc},       {"chase_plain", chase_plain},   {"chase_shared", chase_shared},
        {"chase_constant", chase_constant},
    };
    uint32_t offsets[ON_CHIP_BYTES / 4];
    for (uint32_t word = 0; word < ON_CHIP_BYTES / 4; word++) offsets[word] = (4 * word + STRIDE) % ON_CHIP_BYTES;
    check(cudaMemcpyToSymbol(constant_chain, offsets, sizeof offsets));

    for (char** arg = argv + 2; *arg; arg += 3) {
        const auto kernel = kernels.at(arg[0]);
        const uint32_t sm = std::stoul(argv[1]), footprint = std::stoul(arg[1]), loads = std::stoul(arg[2]);
        DeviceArray<Address> chain(footprint / 8), result(2);
        DeviceArray<uint32_t> claims(1);
        const Address start = kernel == chase_shared || kernel == chase_constant ? 0 : Address(chain.data);
        std::vector<Address> links(chain.length);
        for (size_t link = 0; link < links.size(); link++) links[link] = start + (8 * link + STRIDE) % footprint;
        check(cudaMemcpy(chain.data, links.data(), footprint, cudaMemcpyHostToDevice));

        std::vector<double> samples;
        for (int sample = 0; sample < 3; sample++) {
            claims.fill(0);
            result.fill(0xff);
            kernel<<<1 << 14, 1>>>({start, loads, sm, claims.data, result.data});
            check(cudaGetLastError());
            require(result.at(1) == start + 4ull * loads * STRIDE % footprint, "a chase ended on the wrong link");
            samples.push_back(double(result.at(0)) / loads);
        }
        print(arg[0], footprint, median(samples));
    }
}
