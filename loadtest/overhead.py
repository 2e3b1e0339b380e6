"""Loads a fresh server with ghz on loopback, and compares its cost with another build's."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import ghz
from servers import RELEASE, running_server, verdict

CPU_CALLERS = 32
MEMORY_CALLERS, MAX_MEMORY_MIB = 64, 100
BASELINE_PAIRS = 21


def server_cpu_ms(program: Path, algorithm: str, count: int) -> float:
    """Each run has a new process, so that the luck of one memory layout does not decide."""
    with tempfile.TemporaryDirectory() as data, running_server(data, "dev", program) as server:
        server.picnic("key", "create", "load", "--algorithm", algorithm)
        ghz.repeat(server, CPU_CALLERS, 100)
        return ghz.repeat(server, CPU_CALLERS, count).server_cpu_ms


def compare_with(baseline: Path, algorithm: str, count: int) -> None:
    programs = [RELEASE / "picnicd", baseline]
    ratios: list[float] = []
    for pair in range(BASELINE_PAIRS):
        order = [0, 1] if pair % 2 else [1, 0]
        cpu_ms = {side: server_cpu_ms(programs[side], algorithm, count) for side in order}
        ratios.append(cpu_ms[0] / cpu_ms[1])
    low, median, high = statistics.quantiles(ratios)
    print(
        f"Server CPU over the baseline's, {CPU_CALLERS} callers: {median:.3f} "
        f"(half of {BASELINE_PAIRS} pairs are between {low:.3f} and {high:.3f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", default="picnic3-l1-ds")
    parser.add_argument("--count", type=int, default=2000, help="signatures in each run")
    parser.add_argument("--baseline", type=Path, help="another picnicd to compare this one with")
    arguments = parser.parse_args()
    algorithm: str = arguments.algorithm
    count: int = arguments.count
    if count < 200:
        parser.error("--count must be at least 200, for a 99th percentile")

    with tempfile.TemporaryDirectory() as data, running_server(data, "dev") as server:
        server.picnic("key", "create", "load", "--algorithm", algorithm)
        print(f"{algorithm} on the {server.tier} tier; ghz shares the {os.cpu_count()} CPUs\n")
        print("| Callers | Signatures a second | Median, ms | 99th, ms | Server CPU, ms each |")
        print("|--:|--:|--:|--:|--:|")
        for callers in (1, 8, CPU_CALLERS, MEMORY_CALLERS):
            load = ghz.repeat(server, callers, count)
            print(
                f"| {callers} | {load.per_second:.0f} | {load.latency_ms(0.5):.1f} "
                f"| {load.latency_ms(0.99):.1f} | {load.server_cpu_ms:.2f} |"
            )
        memory = server.peak_memory_mib()

    print(
        f"\nPeak memory, up to {MEMORY_CALLERS} callers: {memory:.0f} MiB "
        f"(target {MAX_MEMORY_MIB}: {verdict(memory < MAX_MEMORY_MIB)})"
    )
    if arguments.baseline:
        compare_with(arguments.baseline, algorithm, count)


if __name__ == "__main__":
    main()
