#!/usr/bin/env python3
"""Whether a neighbour on a real GPU is found and priced, and quiet runs stay quiet.

Usage: variance.py LAGLINE WORKLOAD [--quiet-runs N] [--keep FOLDER]

WORKLOAD is tests/cuda/programs/workload.cu, compiled. The true cost is how much longer the
program's own loop takes than in the quiet runs. Exits with 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOG_AFTER_S = 1.2
HOG_S = 2
COST_TOLERANCE = 0.15
# On an H100: rounds in a kernel, kernels for about 3.5 s, and kernels between two waits.
KERNELS = {"20us": (9_000, 160_000, 2_000), "5ms": (2_400_000, 700, 10)}


@dataclass
class Outcome:
    loop_s: float
    kernel_us: float
    incidents: list[dict[str, Any]]


def start(*command: object) -> "subprocess.Popen[str]":
    """Returns once the program says that it is ready."""
    pipe = subprocess.PIPE
    words = [str(word) for word in command]
    process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
    if process.stdout is None or process.stdout.readline() != "ready\n":
        sys.exit(f"{' '.join(words)} did not start")
    return process


def record(lagline: str, workload: str, kernel: str, run: Path, hog: str) -> Outcome:
    """`hog` is "none", "new" for a process that comes and goes, or "idle" for one that stays."""
    neighbour = start(workload, "hog", HOG_S) if hog == "idle" else None
    program = start(lagline, "run", "-o", run, "--", workload, "steady", *KERNELS[kernel])
    if hog != "none":
        time.sleep(HOG_AFTER_S)
        (neighbour or start(workload, "hog", HOG_S)).communicate("\n")
    loop_s = float(program.communicate()[0].split()[1])
    report = json.loads(subprocess.check_output([lagline, "report", str(run), "--json"]))
    heaviest = report["kernels"][0]
    return Outcome(loop_s, 1e6 * heaviest["time_s"] / heaviest["count"], report["incidents"])


def on_gpu(outcome: Outcome) -> list[dict[str, Any]]:
    return [
        incident
        for incident in outcome.incidents
        if incident["cause"].startswith("gpu") or "GPU" in str(incident.get("lanes"))
    ]


def check(lagline: str, workload: str, kernel: str, quiet_runs: int, folder: Path) -> bool:
    quiet = [
        record(lagline, workload, kernel, folder / f"quiet-{kernel}-{index}", "none")
        for index in range(quiet_runs)
    ]
    false_alarms = sum(len(on_gpu(outcome)) for outcome in quiet)
    quiet_s = statistics.median(outcome.loop_s for outcome in quiet)
    others = sum(len(outcome.incidents) for outcome in quiet)
    print(
        f"kernels of {quiet[0].kernel_us:.0f} us: {false_alarms} GPU incidents in {quiet_runs}"
        f" quiet runs of {quiet_s:.2f} s ({others} of any kind)"
    )
    passed = false_alarms == 0
    for hog in ("new", "idle"):
        outcome = record(lagline, workload, kernel, folder / f"hog-{kernel}-{hog}", hog)
        true_s = outcome.loop_s - quiet_s
        found_s = sum(each["lost_s"] for each in outcome.incidents if each["cause"] == "gpu-shared")
        error = found_s / true_s - 1
        print(f"  {hog} neighbour: cost {true_s:.3f} s, gpu-shared {found_s:.3f} s ({error:+.1%})")
        passed = passed and abs(error) <= COST_TOLERANCE
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lagline")
    parser.add_argument("workload")
    parser.add_argument("--quiet-runs", type=int, default=5, help="for each length of kernel")
    parser.add_argument("--keep", type=Path, help="where to keep the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        passed = [
            check(options.lagline, options.workload, kernel, options.quiet_runs, folder)
            for kernel in KERNELS
        ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
