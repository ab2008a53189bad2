#!/usr/bin/env python3
"""Does `lagline diff --fail-above 10` stay quiet on identical LAMMPS runs and on a hog?

Usage: bench/views/diff_lammps.py [--lagline PATH] [--pairs N] [--steps N]
Needs Debian's lammps, Open MPI, and two otherwise idle cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

INPUT = Path(__file__).parent.parent / "lammps" / "in.melt"
SHARED_MEMORY = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"


def record(lagline: str, run: Path, steps: int) -> Path:
    root = "--allow-run-as-root" if os.geteuid() == 0 else ""
    words = f"mpirun.openmpi {root} {SHARED_MEMORY} -n 2 --bind-to core lmp -var steps {steps}"
    command = [*words.split(), "-in", str(INPUT), "-log", "none", "-screen", "none"]
    subprocess.run([lagline, "run", "-o", run, "--", *command], check=True, capture_output=True)
    return run


def record_beside_hog(lagline: str, run: Path, steps: int) -> Path:
    cpu = str(min(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]) as hog:
        try:
            return record(lagline, run, steps)
        finally:
            hog.kill()


def fires(lagline: str, name: str, before: Path, after: Path) -> bool:
    flags = ["--json", "--fail-above", "10"]
    result = subprocess.run([lagline, "diff", before, after, *flags], capture_output=True)
    found = json.loads(result.stdout)
    shares = [found[share]["percent"] for share in ["program", "machine", "unexplained"]]
    figures = "".join(f"{percent:+12.1f}%" for percent in [sum(shares), *shares])
    print(f"{name:<10}{figures}  {found['verdict']}{'  FIRED' * result.returncode}", flush=True)
    return result.returncode != 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", default="build/bin/lagline")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    lagline, steps = options.lagline, options.steps
    print(f"{'':<10}{'wall':>13}{'program':>13}{'machine':>13}{'unexplained':>13}")
    with tempfile.TemporaryDirectory() as folder:
        fired = 0
        for pair in range(options.pairs):
            runs = [record(lagline, Path(folder, f"{pair}{side}"), steps) for side in "ab"]
            fired += fires(lagline, f"pair {pair + 1}", runs[0], runs[1])
        hogged = record_beside_hog(lagline, Path(folder, "hog"), steps)
        fired += fires(lagline, "hog", runs[1], hogged)
        longer = record(lagline, Path(folder, "longer"), round(1.2 * steps))
        missed = not fires(lagline, "+20% steps", runs[1], longer)
    return 1 if fired or missed else 0


if __name__ == "__main__":
    sys.exit(main())
