"""Measures what Lagline adds to whole runs of lmp, hpcc and pw.x on two ranks.

Usage: python3 -m programs.overhead [PROGRAM...], from bench/.

Identical runs differ by 10% and more on a shared machine. So a bare and a recorded job take short
turns on the same cores, and each is charged the time of its own turns, from its ranks' exec to
their exit. Whatever slows the machine then slows both alike. `--control` leaves both jobs bare.

Taking turns has a price: the observer, which stops with its job, goes by the wall clock.
The CPU time that it takes beyond that in a job alone is measured, and taken off.
"""

import argparse
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from accuracy.record import write_hpcc_input
from harness import ENVIRONMENT, LAGLINE, ROOT, Word, mpirun, output_of, report_of

BENCH = ROOT / "bench"
RANKS = 2
PROGRAMS: dict[str, list[Word]] = {
    "lmp": ["lmp", "-in", BENCH / "lammps/in.melt", "-var", "steps", 500, "-log", "none"],
    "hpcc": ["hpcc"],
    "pw.x": ["pw.x", "-in", BENCH / "accuracy/si.in"],
}
# Longer turns cancel less of the machine's noise, and shorter ones cost more in switching.
TURN_S = 0.03
# Each rank stops itself just before it becomes the program.
HELD = ["sh", "-c", 'echo $$ >> ranks; kill -STOP $$; exec "$@"', "sh"]


def is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


class Job:
    """A job whose ranks run only when they are given a turn."""

    def __init__(self, folder: Path, tool: list[Word], program: list[Word]) -> None:
        folder.mkdir()
        write_hpcc_input(folder)
        self.folder = folder
        self.time_s = 0.0
        self.ranks: list[int] = []
        self.observers: list[int] = []
        words = [str(word) for word in [*tool, *mpirun("openmpi", RANKS), *HELD, *program]]
        with open(folder / "output", "w") as output:
            self.launcher = subprocess.Popen(
                words,
                cwd=folder,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def await_ranks(self) -> None:
        listing = self.folder / "ranks"
        pids: list[int] = []
        while len(pids) < RANKS or not all(map(is_stopped, pids)):
            if self.launcher.poll() is not None:
                self.fail()
            time.sleep(0.01)
            pids = [int(word) for word in listing.read_text().split()] if listing.exists() else []
        self.ranks = [os.pidfd_open(pid) for pid in pids]
        pattern = f"lagline-observer {self.folder.resolve()}/"
        found = subprocess.run(["pgrep", "-f", pattern], capture_output=True, text=True).stdout
        self.observers = [os.pidfd_open(int(pid)) for pid in found.split()]

    def send(self, number: int) -> None:
        # With no rank left, the observer must go on to its end.
        for process in self.ranks + self.observers if self.ranks else []:
            try:
                signal.pidfd_send_signal(process, number)
            except ProcessLookupError:
                pass

    def take_turn(self) -> None:
        start = time.monotonic()
        self.send(signal.SIGCONT)
        while self.ranks and (left_s := start + TURN_S - time.monotonic()) > 0:
            for ended in select.select(self.ranks, [], [], left_s)[0]:
                self.ranks.remove(ended)
                os.close(ended)
        self.send(signal.SIGSTOP)
        self.time_s += time.monotonic() - start
        # What `lagline run` does after the job must not fall into the other's turn.
        if not self.ranks and self.launcher.wait() != 0:
            self.fail()

    def fail(self) -> None:
        raise SystemExit(f"the job failed:\n{(self.folder / 'output').read_text()}")

    def end(self) -> None:
        self.send(signal.SIGKILL)
        self.launcher.terminate()
        self.launcher.wait()


def race(jobs: list[Job]) -> None:
    try:
        for job in jobs:
            job.await_ranks()
        while running := [job for job in jobs if job.ranks]:
            for job in running:
                job.take_turn()
    finally:
        for job in jobs:
            job.end()


def mean_with_interval(values: list[float]) -> str:
    """The mean and its 95% interval, by Student's t."""
    freedom = len(values) - 1
    quantile = 1.96 + 2.4 / freedom + 3 / freedom**2
    half_width = quantile * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.mean(values):+.2%} ± {half_width:.2%}"


def own_estimate(lagline: Path, folder: Path) -> Any:
    report = report_of(lagline, folder / "run")
    if not report["complete"] or len(report["ranks"]) != RANKS:
        raise SystemExit("Lagline did not record the whole job")
    return report["overhead"]


def estimate_alone(lagline: Path, program: list[Word]) -> Any:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_hpcc_input(folder)
        output_of(folder, lagline, "run", "-o", "run", *mpirun("openmpi", RANKS), *program)
        return own_estimate(lagline, folder)


def measure(name: str, lagline: Path | None, pairs: int) -> list[str]:
    """One row of the table. With no `lagline`, both jobs are bare."""
    program = PROGRAMS[name]
    tool: list[Word] = [lagline, "run", "-q", "-o", "run"] if lagline else []
    alone = [estimate_alone(lagline, program) for _ in range(3)] if lagline else []
    bare_s, raced, added = [], [], []
    for pair in range(pairs):
        with tempfile.TemporaryDirectory() as folder:
            bare = Job(Path(folder) / "a", [], program)
            other = Job(Path(folder) / "b", tool, program)
            race([bare, other] if pair % 2 == 0 else [other, bare])
            surplus_s = 0.0
            if lagline:
                surplus_s = own_estimate(lagline, other.folder)["helper_s"]
                surplus_s -= statistics.median(one["helper_s"] for one in alone)
        bare_s.append(bare.time_s)
        raced.append(other.time_s / bare.time_s - 1)
        added.append(raced[-1] - surplus_s / bare.time_s)
        print(f"{name}: {bare.time_s:.3f} s, {raced[-1]:+.2%}, {added[-1]:+.2%}", file=sys.stderr)
    return [
        name,
        f"{statistics.median(bare_s):.1f} s",
        f"{statistics.mean(raced):+.2%}",
        mean_with_interval(added),
        f"{statistics.median(one['share'] for one in alone):.2%}" if alone else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"of: {', '.join(PROGRAMS)}")
    parser.add_argument("--lagline", type=Path, default=LAGLINE)
    parser.add_argument("--pairs", type=int, default=16)
    parser.add_argument("--control", action="store_true", help="leave both jobs bare")
    arguments = parser.parse_args()
    lagline = None if arguments.control else arguments.lagline.resolve()
    if arguments.pairs < 4:
        parser.error("it takes at least 4 pairs")
    for name in arguments.programs or PROGRAMS:
        if name not in PROGRAMS or shutil.which(name) is None:
            parser.error(f"'{name}' is not an installed one of {', '.join(PROGRAMS)}")
    print("| program | bare | in turns | overhead, with 95% interval | the report's estimate |")
    print("|---|---|---|---|---|")
    for name in arguments.programs or PROGRAMS:
        print(f"| {' | '.join(measure(name, lagline, arguments.pairs))} |", flush=True)


if __name__ == "__main__":
    main()
