#!/usr/bin/env python3
"""Times `lagline fatbin` beside cuobjdump on one library, and checks the targets."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass
class Task:
    name: str
    lagline_options: list[str]
    cuobjdump_option: str
    target_speedup: float
    target_peak_mb: float = float("inf")


TASKS = [
    Task("list images", ["--images"], "-lelf", target_speedup=50, target_peak_mb=100),
    Task("all resources", ["--kernels"], "-res-usage", target_speedup=2),
]


@dataclass
class Sample:
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure(command: list[str]) -> Sample:
    start_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - start_s
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    return Sample(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def summarise(tool: str, samples: list[Sample]) -> Sample:
    walls_s = [sample.wall_s for sample in samples]
    summary = Sample(
        statistics.median(walls_s),
        statistics.median(sample.cpu_s for sample in samples),
        max(sample.peak_mb for sample in samples),
    )
    print(
        f"  {tool:<10} {summary.wall_s:7.3f} s ({min(walls_s):.3f} to {max(walls_s):.3f})"
        f"  CPU {summary.cpu_s:7.3f} s  peak {summary.peak_mb:5.0f} MB"
    )
    return summary


def meets_target(task: Task, ours: list[str], theirs: list[str], rounds: int) -> bool:
    measure(ours)  # Brings the file into the page cache for both.
    pairs = [(measure(ours), measure(theirs)) for _ in range(rounds)]
    print(f"{task.name}, median of {rounds} alternating runs")
    lagline = summarise("lagline", [pair[0] for pair in pairs])
    cuobjdump = summarise("cuobjdump", [pair[1] for pair in pairs])
    speedup = cuobjdump.wall_s / lagline.wall_s
    met = speedup >= task.target_speedup and lagline.peak_mb < task.target_peak_mb
    print(f"  {speedup:.1f} times as fast: target {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="such as the toolkit's libcublasLt.so")
    parser.add_argument("--lagline", default="build/bin/lagline")
    parser.add_argument("--cuobjdump", default="cuobjdump")
    parser.add_argument("--rounds", default=3, type=int)
    options = parser.parse_args()
    met = [
        meets_target(
            task,
            [options.lagline, "fatbin", options.library, "--no-deps", *task.lagline_options],
            [options.cuobjdump, task.cuobjdump_option, options.library],
            options.rounds,
        )
        for task in TASKS
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
