"""The programs whose whole runs are timed."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from accuracy.record import write_hpcc_input
from harness import ROOT, Word, output_of
from samples.programs import prepare_water

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workload:
    needs: str
    # Takes a folder for its input, the ranks and roughly the seconds. Returns the command.
    prepare: Callable[[Path, int, float], list[Word]]
    # What it prints as its main loop begins and ends.
    loop: tuple[str, str] | None = None
    uses_mpi: bool = True
    # Stopping a job puts its ranks' samples out of step, which is what this one is to measure.
    takes_turns: bool = True


def lammps(folder: Path, ranks: int, seconds: float) -> list[Word]:
    steps = round(65 * ranks**0.85 * seconds)
    return ["lmp", "-in", ROOT / "bench/lammps/in.melt", "-var", "steps", steps, "-log", "none"]


def espresso(folder: Path, ranks: int, seconds: float) -> list[Word]:
    # The time grows with the number of k-points, and that with the cube of this.
    side = round(3.6 * (seconds * ranks**0.8) ** (1 / 3))
    silicon = (ROOT / "bench/accuracy/si.in").read_text()
    (folder / "si.in").write_text(silicon.replace("8 8 8", f"{side} {side} {side}"))
    # Two atoms cannot keep more than two ranks busy, so each pair gets k-points of its own.
    return ["pw.x", "-nk", max(1, ranks // 2), "-in", "si.in"]


def gromacs(folder: Path, ranks: int, seconds: float) -> list[Word]:
    prepare_water(folder, "gmx_mpi", 6)
    # Its own tuning goes by the clock, and would give each job other work.
    fixed = ["-npme", "0", "-dlb", "no", "-notunepme", "-ntomp", "1", "-pin", "off", "-noconfout"]
    cells = [ranks // 2, 2, 1] if ranks % 2 == 0 else [ranks, 1, 1]
    return [
        "gmx_mpi",
        "mdrun",
        *fixed,
        "-dd",
        *cells,
        "-nsteps",
        round(45 * ranks**0.85 * seconds),
    ]


def hpcc(folder: Path, ranks: int, seconds: float) -> list[Word]:
    write_hpcc_input(folder, ranks)
    return ["hpcc"]


def lockstep(folder: Path, ranks: int, seconds: float) -> list[Word]:
    output_of(folder, "mpicc.openmpi", "-O2", "-g", HERE / "lockstep.c", "-o", "lockstep")
    return ["./lockstep", round(seconds / 45e-6)]


def pure_python(folder: Path, ranks: int, seconds: float) -> list[Word]:
    return [sys.executable, HERE / "pure.py", round(130 * seconds)]


def training(folder: Path, ranks: int, seconds: float) -> list[Word]:
    return [sys.executable, HERE / "training.py", round(500 * seconds)]


OWN_LOOP = ("loop begins", "loop ends")
WORKLOADS = {
    "lmp": Workload("lmp", lammps, ("Per MPI rank memory", "Loop time")),
    "pw.x": Workload("pw.x", espresso, ("Self-consistent Calculation", "End of self-consistent")),
    "gmx": Workload("gmx_mpi", gromacs, ("starting mdrun", "Core t (s)")),
    "hpcc": Workload("hpcc", hpcc),
    "lockstep": Workload("mpicc.openmpi", lockstep, OWN_LOOP, takes_turns=False),
    "python": Workload(sys.executable, pure_python, OWN_LOOP, uses_mpi=False),
    "training": Workload(sys.executable, training, OWN_LOOP, uses_mpi=False),
}
