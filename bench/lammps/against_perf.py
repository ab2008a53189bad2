"""Do Lagline's hot functions agree with perf's? Both sample one and the same run of LAMMPS.

Usage: python3 -m lammps.against_perf, from bench/. Needs Debian's lammps and linux-perf.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import ENVIRONMENT
from lammps.hog import lammps

SHOWN = 5
COMPARED = 3


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def perf_shares(data: Path) -> list[tuple[str, float]]:
    text = output_of("perf", "report", "-i", data, "-q", "--comm", "lmp", "--sort", "symbol")
    rows = [line.split() for line in text.splitlines() if "%" in line]
    return [(row[2], float(row[0].rstrip("%"))) for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", default=Path(__file__).parents[2] / "build/bin/lagline")
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    with tempfile.TemporaryDirectory() as folder:
        run, data = Path(folder, "run"), Path(folder, "perf.data")
        perf = ["perf", "record", "-q", "-e", "cpu-clock:u", "-F", "997", "-o", str(data)]
        output_of(*perf, options.lagline, "run", "-q", "-o", run, *lammps(options.steps))
        report = json.loads(output_of(options.lagline, "report", run, "--json"))
        theirs = perf_shares(data)
    ours = [(row["function"], 100 * row["share"]) for row in report["functions"]]
    print(f"{report['wall_s']:.0f} s; Lagline, then perf")
    for (name, share), (perf_name, perf_share) in zip(ours[:SHOWN], theirs):
        print(f"{share:5.1f}% {name:52.52} {perf_share:5.1f}% {perf_name}")
    agree = [row[0] for row in ours[:COMPARED]] == [row[0] for row in theirs[:COMPARED]]
    print(f"the top {COMPARED}", "agree" if agree else "differ")
    return 0 if agree else 1


if __name__ == "__main__":
    raise SystemExit(main())
