#!/usr/bin/env python3
"""The time that Lagline adds to a parallel region, a barrier and a task. Needs two idle cores.

Bare and recorded runs take turns, and each figure is the median of its runs' best rounds.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAGLINE = Path(os.environ.get("LAGLINE_BUILD", HERE.parents[1] / "build")) / "bin" / "lagline"
RUNS = 5


def times_ns(*command: str | Path) -> dict[str, float]:
    environment = {**os.environ, "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    times: dict[str, float] = json.loads(output)
    return times


def compare(program: Path, threads: str) -> None:
    bare, recorded = [], []
    for number in range(RUNS):
        run = f"{program}-{threads}-{number}"
        bare.append(times_ns(program, threads))
        recorded.append(times_ns(LAGLINE, "run", "-o", run, "--", program, threads))
    for name in bare[0]:
        before, after = (statistics.median(run[name] for run in runs) for runs in (bare, recorded))
        print(
            f"{program.name:6} {threads} threads {name:21} {before:6.0f} ns {after - before:+5.0f}"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for compiler in ("gcc", "clang"):
            program = Path(folder) / compiler
            subprocess.run(
                [compiler, "-O2", "-fopenmp", HERE / "cost.c", "-o", program], check=True
            )
            for threads in ("1", "2"):
                compare(program, threads)


if __name__ == "__main__":
    main()
