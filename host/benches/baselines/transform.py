"""Times the transform in eager PyTorch, in the way that `probes::transform::Bench` times ours.

Usage: transform.py COUNT... For each count, it prints the microseconds and the index of the
minimum as JSON. The input is `Workload::new(count, 1)`.
"""

import json
import math
import statistics
import sys
from collections.abc import Callable

import torch
from torch import Tensor

# Takes the transposed matrix, the input and the output, and returns the index of the minimum.
Way = Callable[[Tensor, Tensor, Tensor], Tensor]


def by_norm(matrix: Tensor, vertices: Tensor, products: Tensor) -> Tensor:
    torch.mm(vertices, matrix, out=products)
    return torch.linalg.vector_norm(products, dim=1).argmin()


def by_squares(matrix: Tensor, vertices: Tensor, products: Tensor) -> Tensor:
    torch.mm(vertices, matrix, out=products)
    return products.square().sum(dim=1).argmin()


def random_words(seed: Tensor | int, positions: Tensor) -> Tensor:
    """SplitMix64 in signed integers, whose right shifts have to be masked."""

    def mix(words: Tensor, shift: int) -> Tensor:
        return words ^ (words >> shift & (1 << 64 - shift) - 1)

    words = seed + (positions + 1) * (0x9E3779B97F4A7C15 - 2**64)
    words = mix(words, 30) * (0xBF58476D1CE4E5B9 - 2**64)
    return mix(mix(words, 27) * (0x94D049BB133111EB - 2**64), 31)


def random_vectors(sequence: int, count: int) -> Tensor:
    """Sequence 0 holds the matrix's rows, and sequence 1 the vertices."""
    seed = random_words(1, torch.tensor(sequence, device="cuda"))
    words = random_words(seed, torch.arange(2 * count, device="cuda"))
    return words.view(torch.int32).view(count, 4).float() * 2.0**-31


def time(way: Way, matrix: Tensor, pairs: list[tuple[Tensor, Tensor]], samples: int) -> float:
    """The median microseconds of one call."""

    def time_turns(turns: int) -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The GPU spins for this many cycles, while Python queues the work.
        torch.cuda._sleep(10_000_000)
        start.record()
        for vertices, products in pairs * turns:
            way(matrix, vertices, products)
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) * 1e3

    turns = min(max(int(1500 / min(time_turns(1), time_turns(1))), 1), 8)
    return statistics.median(time_turns(turns) for _ in range(samples)) / (turns * len(pairs))


def report(count: int) -> None:
    matrix, vertices = random_vectors(0, 4).T.contiguous(), random_vectors(1, count)
    rotated = math.ceil(4 * torch.cuda.get_device_properties(0).L2_cache_size / (32 * count))
    pairs = [(vertices.clone(), torch.empty_like(vertices)) for _ in range(min(rotated, 32))]
    best = min((by_norm, by_squares), key=lambda way: time(way, matrix, pairs, 3))
    value, index = time(best, matrix, pairs, 15), int(best(matrix, *pairs[0]))
    print(json.dumps({"name": "PyTorch, eager", "size": count, "value": value, "index": index}))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        report(int(argument))
