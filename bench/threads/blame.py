#!/usr/bin/env python3
"""Puts a hog on one thread's core in programs of several shapes, and holds the report against
what each program knows that it lost; likewise for bad placement. Needs two idle cores.

    bench/threads/blame.py [--keep FOLDER] [CASE...]

A case is COMPILER:SHAPE, or COMPILER:SHAPE:VARIANT. A case whose run is in FOLDER already is only
analysed again.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAGLINE = Path(os.environ.get("LAGLINE_BUILD", ROOT / "build")) / "bin" / "lagline"
SOURCE = ROOT / "tests" / "threads" / "programs" / "shapes.c"
STEPS = "600"
HOG_WINDOW_S = ["0.9", "2.1"]
MOST_ERROR = 0.15

OPENMP = ["static", "serial", "uneven", "barriers", "dynamic", "tasks", "one-loop"]
PTHREADS = ["barriers", "joined", "spinning", "independent", "counter", "pool"]
CASES = [
    *(f"{compiler}:omp-{shape}" for compiler in ("gcc", "clang") for shape in OPENMP),
    *(f"{compiler}:omp-static:passive" for compiler in ("gcc", "clang")),
    *(f"gcc:{shape}" for shape in PTHREADS),
    *(f"{case}:one-core" for case in ("gcc:omp-static", "clang:omp-static", "gcc:barriers")),
    "gcc:barriers:quota",
]
VARIABLES = {"passive": {"OMP_WAIT_POLICY": "passive"}, "one-core": {"ONE_CORE": "1"}}
PLACEMENTS = ("one-core", "quota")
QUOTA_GROUP = Path("/sys/fs/cgroup/cpu") / f"lagline-bench-{os.getpid()}"


@contextlib.contextmanager
def within_one_cores_quota() -> Iterator[list[str]]:
    """Gives the words that start a command in such a cgroup. Needs root and cgroup v1."""
    QUOTA_GROUP.mkdir()
    try:
        (QUOTA_GROUP / "cpu.cfs_quota_us").write_text("100000")
        yield ["sh", "-c", f'echo $$ > {QUOTA_GROUP}/cgroup.procs && exec "$@"', "sh"]
    finally:
        QUOTA_GROUP.rmdir()


def record(case: str, run: Path) -> None:
    compiler, shape, variant = (case + ":").split(":")[:3]
    program = run.parent / f"shapes-{compiler}"
    if not program.exists():
        flags = ["-O2", "-g", "-fopenmp", f"-ffile-prefix-map={ROOT}=."]
        subprocess.run([compiler, *flags, SOURCE, "-o", program], check=True)
    words = ["250", "0"] if variant in PLACEMENTS else [STEPS, "1", *HOG_WINDOW_S]
    with contextlib.ExitStack() as stack:
        start = stack.enter_context(within_one_cores_quota()) if variant == "quota" else []
        truth = subprocess.run(
            [LAGLINE, "run", "-o", run, "--", *start, program, shape, *words],
            env={**os.environ, **VARIABLES.get(variant, {})},
            capture_output=True,
            check=True,
        )
    run.with_suffix(".json").write_bytes(truth.stdout)


def judge(case: str, run: Path) -> bool:
    truth = json.loads(run.with_suffix(".json").read_text())
    report = json.loads(subprocess.check_output([LAGLINE, "report", run, "--json"]))
    found = sorted(report["incidents"] + report["findings"], key=lambda row: -float(row["lost_s"]))
    wanted = "placement" if case.endswith(PLACEMENTS) else "preempted"
    names = [row.get("cause", row.get("kind")) for row in found]
    if wanted not in names:
        print(f"{case:26} MISS: found {names}")
        return False
    first = found.pop(names.index(wanted))
    names.remove(wanted)
    named = wanted == "placement" or [row["tid"] for row in first["threads"]] == [truth["tid"]]
    error = first["lost_s"] / truth["lost_s"] - 1
    passed = named and abs(error) <= MOST_ERROR
    print(
        f"{case:26} {wanted} {first['lost_s']:.2f} s of {truth['lost_s']:.2f} s {error:+5.0%}",
        "ok  " if passed else "MISS" if named else "WRONG THREAD",
        ", ".join(f"{name} {row['lost_s']:.2f} s" for name, row in zip(names, found)),
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--keep", type=Path, help="where to keep the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        passed = 0
        for case in arguments.cases:
            run = folder / case.replace(":", "-")
            if not run.exists():
                record(case, run)
            passed += judge(case, run)
    print(f"{passed} of {len(arguments.cases)} are right, with the cost within 15%")
    return 0 if passed == len(arguments.cases) else 1


if __name__ == "__main__":
    sys.exit(main())
