"""Measures the time and memory of `lagline report` on simulated runs of growing size.

Usage: python3 bench/analysis/scale.py FOLDER [--build BUILD] [--cases NAME...]
Runs that are already in FOLDER are not simulated again. The largest takes 2 GB of disk.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

# About 60 rows in each slice, as LAMMPS has.
SHAPE = ["phases=57", "step=0.05", "ranks-per-host=64", "hog=97:20:30:0.5"]
CASES = {
    "410x60": ["ranks=410", "seconds=60", *SHAPE],
    "4096x60": ["ranks=4096", "seconds=60", *SHAPE],
    "410x600": ["ranks=410", "seconds=600", *SHAPE],
}


def measure(name: str, run: Path, build: Path) -> None:
    began = time.monotonic()
    with subprocess.Popen(
        [build / "bin/lagline", "report", run, "--json"], stdout=subprocess.PIPE
    ) as job:
        assert job.stdout is not None
        text = job.stdout.read()
        usage = os.wait4(job.pid, 0)[2]
    elapsed_s = time.monotonic() - began
    found = [(found["cause"], found["ranks"]) for found in json.loads(text)["incidents"]]
    print(f"{name}: {elapsed_s:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB, found {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    options = parser.parse_args()
    for name in options.cases:
        run = options.folder / name
        if not run.exists():
            simulate = options.build / "tests/simulate"
            subprocess.run([simulate, run, *CASES[name]], check=True, stdout=subprocess.DEVNULL)
        measure(name, run, options.build)


if __name__ == "__main__":
    main()
