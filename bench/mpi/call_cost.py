#!/usr/bin/env python3
"""What Lagline adds to an MPI call, and that it stays exact and small over 100 million calls.

Exits with 1 if a target is missed. Needs an optimised build and an idle machine.
"""

import sys
import tempfile
from pathlib import Path

from harness import HERE, MPIS, Word, mpi_calls, mpirun, output_of, parse_arguments, report_of

REPEATS = 3
POLLS = ("Iprobe", "Test", "Testany")
POLL_TARGET_NS = 5.0
PING_PONG_TARGET_NS = 100.0
SOAK_CALLS = 100_000_000


def build(folder: Path, mpi: str, language: str) -> Path:
    program = folder / f"{language}-{mpi}"
    if language == "C":
        flags = ["-std=c++20", "-fno-exceptions", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
        command: list[Word] = [f"mpicc.{mpi}", *flags, HERE / "call_cost.cpp"]
    else:
        flags = ["-w", "-fno-inline", "-fno-optimize-sibling-calls", "-ffree-line-length-none"]
        command = [f"mpif90.{mpi}", *flags, HERE / "call_cost.F90"]
    if not program.exists():
        output_of(folder, *command, "-O2", "-o", program)
    return program


def recorded(lagline: Path, folder: Path, *command: Word) -> tuple[str, Path]:
    run = Path(tempfile.mkdtemp(dir=folder)) / "run"
    return output_of(folder, lagline, "run", "-o", run, "--", *command), run


def measure(lagline: Path, folder: Path, *command: Word) -> dict[str, tuple[float, float]]:
    """By case: a bare call's time and what is added, from the run in which it was fastest."""
    runs: dict[str, list[tuple[float, float]]] = {}
    for _ in range(REPEATS):
        for line in recorded(lagline, folder, *command)[0].splitlines():
            name, bare, added = line.split()
            runs.setdefault(name, []).append((float(bare), float(added)))
    return {name: min(times, key=sum) for name, times in runs.items()}


def judge(label: str, value: float, limit: float, unit: str, remark: str = "") -> bool:
    verdict = "ok" if value <= limit else "MISSED"
    print(f"{label:36}{value:8.1f} {unit:3} at most {limit:6.1f}  {verdict:7}{remark}", flush=True)
    return value <= limit


def calls(lagline: Path, folder: Path, mpi: str) -> list[bool]:
    verdicts = []
    timers_ns = 0.0
    for language in ("C", "Fortran"):
        times = measure(lagline, folder, *mpirun(mpi, 1), build(folder, mpi, language), "calls")
        timers_ns = times.pop("timer", (timers_ns, 0.0))[0]
        for name, (bare, added) in times.items():
            limit = POLL_TARGET_NS if name in POLLS else 2 * timers_ns
            verdicts.append(judge(f"{mpi} {language} {name}", added, limit, "ns", f"on {bare:.0f}"))
    return verdicts


def ping_pong(lagline: Path, folder: Path, mpi: str) -> list[bool]:
    times = measure(lagline, folder, *mpirun(mpi, 2), build(folder, mpi, "C"), "ping-pong")
    bare, added = times["ping-pong"]
    return [judge(f"{mpi} round trip", added, PING_PONG_TARGET_NS, "ns", f"on {bare:.0f}")]


def soak(lagline: Path, folder: Path, mpi: str) -> list[bool]:
    each = SOAK_CALLS // 4
    command = [*mpirun(mpi, 1), build(folder, mpi, "C"), "soak"]
    bare_bytes = int(output_of(folder, *command, 1_000_000))
    printed, run = recorded(lagline, folder, *command, each)
    report = report_of(lagline, run)

    # The four sites move 1, 2, 3 and 4 doubles.
    moved = each * 20
    wanted = {"MPI_Irecv": 0, "MPI_Send": moved, "MPI_Wait": moved, "MPI_Allreduce": moved}
    found = {row["name"]: (row["count"], row["bytes"]) for row in mpi_calls(report)}
    wrong = sum(found.get(name) != (each, size) for name, size in wanted.items())
    wrong += [(row["count"], row["bytes"]) for row in report["messages"]] != [(each, moved)]
    size_kb = sum(file.stat().st_size for file in run.iterdir()) / 1000
    return [
        judge(f"{mpi} wrong totals", wrong, 0, ""),
        judge(f"{mpi} added memory", (int(printed) - bare_bytes) / 1e6, 8, "MB"),
        judge(f"{mpi} size of the run", size_kb, 100 + 20 * report["wall_s"], "KB"),
    ]


def main() -> int:
    parts = {"calls": calls, "ping-pong": ping_pong, "soak": soak}
    lagline, chosen = parse_arguments(__doc__, list(parts))
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [parts[part](lagline, Path(folder), mpi) for part in chosen for mpi in MPIS]
    return 0 if all(all(group) for group in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
