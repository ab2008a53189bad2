#!/usr/bin/env python3
"""Does the scaling in `lagline report RUN...` agree with LAMMPS's own timers?

Usage: bench/views/scaling_lammps.py [--lagline PATH] [--steps N] [--runs N] [RANKS]...
Needs Debian's lammps, Open MPI, and an otherwise idle core for each rank.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

INPUT = Path(__file__).parent / "../lammps/in.melt"


def loop_seconds(lagline: str, run: Path, ranks: int, steps: int) -> float:
    root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    launcher = ["mpirun.openmpi", *root, "--mca", "btl", "self,vader", "-n", str(ranks)]
    lammps = ["lmp", "-var", "steps", str(steps), "-in", str(INPUT), "-log", "none"]
    words = [lagline, "run", "-q", "-o", str(run), "--", *launcher, *lammps]
    output = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return float(re.findall(r"Loop time of (\S+)", output)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", default="build/bin/lagline")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("ranks", nargs="*", type=int, default=[1, 2, 4, 8, 14])
    options = parser.parse_args()
    loops_s: dict[int, list[float]] = {ranks: [] for ranks in options.ranks}
    with tempfile.TemporaryDirectory() as scratch:
        for turn in range(options.runs):
            for ranks, times_s in loops_s.items():
                run = Path(scratch, f"{ranks}-{turn}")
                times_s.append(loop_seconds(options.lagline, run, ranks, options.steps))
        report = [options.lagline, "report", *Path(scratch).iterdir()]
        subprocess.run(report, check=True)
        (study,) = json.loads(subprocess.check_output([*report, "--json"]))["scaling"]
    print("\nranks  efficiency: LAMMPS  Lagline, without start and end")
    fewest = min(loops_s)
    for point in study["points"]:
        ranks = point["ranks"]
        own = fewest * statistics.mean(loops_s[fewest]) / (ranks * statistics.mean(loops_s[ranks]))
        print(f"{ranks:5} {own:19.1%} {point['inner_efficiency']:8.1%}")


if __name__ == "__main__":
    main()
