"""Does Lagline find a busy loop on one LAMMPS rank's core, and how large are its records?

Usage: python3 -m lammps.hog [--lagline PATH] [--runs N] [--after-launcher], from bench/.
Needs Debian's lammps, Open MPI, and two otherwise idle cores.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ENVIRONMENT, LAGLINE, size_of

INPUT = Path(__file__).with_name("in.melt")
RUN_S = 8.0
HOG_S = 2.0
LAUNCHER = ["mpirun.openmpi", "-n", "2", "--bind-to", "core"]


@dataclass
class Hog:
    rank: int
    start_unix_s: float
    end_unix_s: float
    cpu_s: float


def lammps(steps: int) -> list[str]:
    return [
        "lmp",
        "-in",
        str(INPUT),
        "-var",
        "steps",
        str(steps),
        "-log",
        "none",
        "-screen",
        "none",
    ]


def steps_for(seconds: float) -> int:
    def wall_s(steps: int) -> float:
        start = time.monotonic()
        subprocess.run(LAUNCHER + lammps(steps), check=True)
        return time.monotonic() - start

    return round(seconds / ((wall_s(160) - wall_s(0)) / 160))


def hog_core_of(rank: int) -> Hog:
    """Open MPI binds rank N to the Nth core."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(allowed)[rank]})
    start, cpu_start = time.time(), time.process_time()
    while time.time() < start + HOG_S:
        pass
    hog = Hog(rank, start, time.time(), time.process_time() - cpu_start)
    os.sched_setaffinity(0, allowed)
    return hog


def report_of(lagline: str, run: Path) -> Any:
    return json.loads(subprocess.check_output([lagline, "report", str(run), "--json"]))


def judge(report: Any, hog: Hog) -> bool:
    """Prints one row, and returns whether the run meets every target."""
    found = [incident for incident in report["incidents"] if incident["cause"] == "preempted"]
    if not found:
        print(f"{hog.rank:>4}  no preempted incident")
        return False
    top = found[0]
    start, end = (top[key] + report["start_unix_s"] for key in ("start_s", "end_s"))
    shared = min(end, hog.end_unix_s) - max(start, hog.start_unix_s)
    overlap = shared / (max(end, hog.end_unix_s) - min(start, hog.start_unix_s))
    error = top["lost_s"] / hog.cpu_s - 1
    blame = top["ranks"] == [hog.rank] and top["victims"] == [1 - hog.rank]
    good = bool(blame and overlap >= 0.8 and abs(error) <= 0.15 and report["coverage"] >= 0.85)
    print(
        f"{hog.rank:>4} {'right' if blame else 'WRONG':>6} {overlap:8.2f} {hog.cpu_s:8.2f}"
        f" {top['lost_s']:7.2f} {error:+7.0%} {report['coverage']:9.0%} {report['wall_s']:7.1f}"
        f"  {'ok' if good else 'MISS'}",
        flush=True,
    )
    return good


def compare_sizes(lagline: str, scratch: Path, steps: int) -> None:
    runs = {"plain": scratch / "plain", "traced": scratch / "traced"}
    for name, run in runs.items():
        flags = ["--trace"] if name == "traced" else []
        command = [lagline, "run", "-q", "-o", str(run), *flags, "--", *LAUNCHER, *lammps(steps)]
        subprocess.run(command, check=True)
    report = report_of(lagline, runs["plain"])
    calls = sum(row["count"] for row in report["calls"])
    plain, traced = size_of(runs["plain"]), size_of(runs["traced"])
    print(f"summaries: {plain / 2 / report['wall_s'] / 1000:.1f} KB a second per rank")
    print(f"trace: {(traced - plain) / calls:.2f} bytes a call, over {calls} calls")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", default=str(LAGLINE))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--after-launcher", action="store_true")
    parser.add_argument("--sizes", action="store_true", help="compare the two tiers' sizes instead")
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    options = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    steps = steps_for(RUN_S - HOG_S / 2)

    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        if options.sizes:
            compare_sizes(options.lagline, scratch, steps)
            return 0
        print("rank  blame  overlap  hog CPU  lost s   error  coverage  wall s")
        passed = 0
        for number in range(options.runs):
            run = scratch / f"run-{number}"
            record = [options.lagline, "run", "-q", "-o", str(run), "--"]
            prefix = LAUNCHER + record if options.after_launcher else record + LAUNCHER
            with subprocess.Popen(prefix + lammps(steps)):
                time.sleep(random.uniform(1.5, 4.0))
                hog = hog_core_of(number % 2)
            passed += judge(report_of(options.lagline, run), hog)
    print(f"{passed} of {options.runs} runs meet every target")
    return 0 if passed >= 0.9 * options.runs else 1


if __name__ == "__main__":
    sys.exit(main())
