"""How much of real programs' waiting is left unexplained?

Usage: python3 -m waiting.programs FOLDER [--ranks N], from bench/. Runs in FOLDER are kept.
Needs Debian's lammps, hpcc, gromacs, quantum-espresso and quantum-espresso-data.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from accuracy.record import write_hpcc_input
from harness import LAGLINE, Word, mpirun, output_of, report_of
from samples.programs import prepare

TARGET = 0.1
NAMES = ("lmp", "pw.x", "hpcc", "gmx")


def record(name: str, folder: Path, options: argparse.Namespace) -> Any:
    if not (folder / "run").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command: list[Word] = ["hpcc"] if name == "hpcc" else prepare(name, folder, options)
        if name == "hpcc":
            write_hpcc_input(folder, options.ranks)
        if name == "gmx":
            command = ["gmx_mpi", "mdrun", "-ntomp", 1, *command[-2:]]
        launcher = mpirun("openmpi", options.ranks)
        output_of(folder, options.lagline, "run", "-q", "-o", "run", "--", *launcher, *command)
    return report_of(options.lagline, folder / "run")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--pw", default="pw.x")
    parser.add_argument("--seconds", type=float, default=20, help="of each program on one core")
    options = parser.parse_args()
    shares = []
    for name in NAMES:
        report = record(name, options.folder / name, options)
        waiting_s = report["time"]["communication_s"] / options.ranks
        shares.append(report["account"]["unexplained-waiting"] / waiting_s)
        parts = ", ".join(f"{part} {time_s:.2f}" for part, time_s in report["account"].items())
        print(f"{name}: {waiting_s:.2f} s of waiting, {shares[-1]:.0%} unexplained; {parts}")
    return 0 if max(shares) < TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
