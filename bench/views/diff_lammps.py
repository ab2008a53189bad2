#!/usr/bin/env python3
"""Does `lagline diff --fail-above 10` fire for a longer loop, and only for that?

Usage: bench/views/diff_lammps.py [--lagline PATH] [--pairs N] [--steps N] [CASE]...
  same   LAMMPS, twice
  hog    LAMMPS, then beside a busy loop
  steps  LAMMPS, then with as many more steps as take 15% of its wall time
  loop   loop.c, then with an inner loop that is 20% longer
Needs Debian's lammps, Open MPI, and two otherwise idle cores.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
SHARED_MEMORY = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
RIGHT_VERDICTS = {"hog": ["machine"], "steps": ["program", "both"], "loop": ["program", "both"]}
SWEEPS = 300


def on_two_ranks(*command: object) -> list[str]:
    root = "--allow-run-as-root" if os.geteuid() == 0 else ""
    launcher = f"mpirun.openmpi {root} {SHARED_MEMORY} -n 2 --bind-to core"
    return [*launcher.split(), *map(str, command)]


def lammps_command(steps: int) -> list[str]:
    quiet = ["-log", "none", "-screen", "none"]
    return on_two_ranks("lmp", "-var", "steps", steps, "-in", HERE / "../lammps/in.melt", *quiet)


@contextlib.contextmanager
def busy_loop() -> Iterator[None]:
    cpu = str(min(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]) as hog:
        try:
            yield
        finally:
            hog.kill()


def wall_seconds(command: list[str]) -> float:
    start_s = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - start_s


def steps_for_regression(steps: int) -> int:
    """Starting and ending take no longer with more steps."""
    fixed_s, whole_s = [
        statistics.median(wall_seconds(lammps_command(count)) for _ in range(3))
        for count in [0, steps]
    ]
    return round(steps * (1 + 0.15 * whole_s / (whole_s - fixed_s)))


def commands_of(case: str, steps: int, folder: Path) -> tuple[list[str], list[str]]:
    if case != "loop":
        later_steps = steps_for_regression(steps) if case == "steps" else steps
        return lammps_command(steps), lammps_command(later_steps)
    loop = folder / "loop"
    subprocess.run(["mpicc.openmpi", "-O2", "-g", "-o", loop, HERE / "loop.c"], check=True)
    return on_two_ranks(loop, SWEEPS), on_two_ranks(loop, SWEEPS * 6 // 5)


def is_judged_rightly(lagline: str, case: str, before: Path, after: Path) -> bool:
    flags = ["--json", "--fail-above", "10"]
    result = subprocess.run([lagline, "diff", before, after, *flags], capture_output=True)
    found = json.loads(result.stdout)
    shares = [found[share]["percent"] for share in ["program", "machine", "unexplained"]]
    doubt = 100 * found["program"]["uncertainty_s"] / found["before_s"]
    figures = "".join(f"{percent:+12.1f}%" for percent in [sum(shares), *shares, doubt])
    fired = result.returncode != 0
    right = fired == (case in ["steps", "loop"])
    right = right and (case == "same" or found["verdict"] in RIGHT_VERDICTS[case])
    marks = "  fired" * fired + "  WRONG" * (not right)
    print(f"{case:<6}{figures}  {found['verdict']}{marks}", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", default="build/bin/lagline")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    parser.add_argument("cases", nargs="*", default=["same", *RIGHT_VERDICTS])
    options = parser.parse_args()
    titles = ["wall", "program", "machine", "unexplained", "uncertainty"]
    print(" " * 6 + "".join(f"{title:>13}" for title in titles))
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            commands = commands_of(case, options.steps, Path(scratch))
            for pair in range(options.pairs):
                runs = [Path(options.keep or scratch, f"{case}-{pair}{side}") for side in "ab"]
                for run, command, hogged in zip(runs, commands, [False, case == "hog"]):
                    with busy_loop() if hogged else contextlib.nullcontext():
                        words = [options.lagline, "run", "-q", "-o", run, "--", *command]
                        subprocess.run(words, check=True)
                wrong += not is_judged_rightly(options.lagline, case, *runs)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
