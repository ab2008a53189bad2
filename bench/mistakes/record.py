"""Runs the jobs of a pair under Lagline and times them.

FOLDER/PAIR holds `inputs`, and for each job and round a run such as `slow-0`. The file
`slow-0.seconds` is written last, so a run without it was cut short and is made again.
"""

import os
import shlex
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from harness import output_of
from observer.common import open_mpi

from mistakes.pair import Pair

PROGRAMS = Path(__file__).resolve().with_name("programs")
CORES = 2


@dataclass(frozen=True)
class Run:
    folder: Path
    wall_s: float


def keep_to_cores() -> None:
    """Too many threads are a mistake only if the cores are few. Jobs inherit the mask."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def launcher_beside(program: str) -> str:
    """A conda environment brings an MPI of its own."""
    folder = Path(shutil.which(program) or program).parent
    names = (shutil.which(name, path=folder) for name in ("mpirun.openmpi", "mpirun"))
    return next(filter(None, names), open_mpi("mpirun"))


def make_empty(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)


@dataclass(frozen=True)
class Recorder:
    lagline: Path
    folder: Path
    pw: str

    def record(self, pair: Pair, rounds: int) -> tuple[list[Run], list[Run]]:
        """The slow job's runs and the fixed job's. They alternate, as the machine may drift."""
        slow, fixed = [], []
        for number in range(rounds):
            slow.append(self.run(pair, pair.slow, f"slow-{number}"))
            fixed.append(self.run(pair, pair.fixed, f"fixed-{number}"))
        return slow, fixed

    def run(self, pair: Pair, command: str, name: str) -> Run:
        run = self.folder / pair.name / name
        timing = run.with_suffix(".seconds")
        if not timing.exists():
            self.set_up(pair)
            scratch = run.with_name("scratch")
            make_empty(scratch)
            make_empty(run)
            words = self.words(pair, command)
            try:
                start_s = time.monotonic()
                output_of(scratch, self.lagline, "run", "-q", "-o", run, "--", *words)
                timing.write_text(f"{time.monotonic() - start_s:.3f}\n")
            finally:
                shutil.rmtree(scratch)
        return Run(run, float(timing.read_text()))

    def inputs(self, pair: Pair) -> Path:
        return self.folder / pair.name / "inputs"

    def set_up(self, pair: Pair) -> None:
        inputs = self.inputs(pair)
        ready = inputs / "ready"
        if not ready.exists():
            make_empty(inputs)
            for command in pair.setup:
                output_of(inputs, *self.words(pair, command))
            ready.touch()

    def words(self, pair: Pair, command: str) -> list[str]:
        names = {
            "programs": PROGRAMS,
            "inputs": self.inputs(pair),
            "python": "/usr/bin/python3",
            "mpicc": open_mpi("mpicc"),
            "mpirun": open_mpi("mpirun"),
            "pw": self.pw,
            "pw_mpirun": launcher_beside(self.pw),
        }
        return [word.format_map(names) for word in shlex.split(command)]
