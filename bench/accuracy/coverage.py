"""Coverage of real programs on two ranks, and what the rest of their time is.

Usage: python3 -m accuracy.coverage [BUILD], from bench/.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from accuracy.record import ENVIRONMENT, HERE, write_hpcc_input

LMP = ["lmp", "-in", str(HERE / "in.melt"), "-var", "seconds", "8"]
PROGRAMS = [LMP, LMP, LMP, ["hpcc"], ["pw.x", "-in", str(HERE / "si.in")]]
POLLS = ("MPI_Test", "MPI_Iprobe")


def untrusted_parts(report: dict[str, Any]) -> dict[str, float]:
    """Seconds outside trusted classes, by what they were spent on."""
    parts = dict.fromkeys(["rare work", "uneven work", "polling", "set-up", "other calls"], 0.0)
    for edge in report["edges"]:
        rare = edge["count"] < 30 * edge["ranks"]
        parts["rare work" if rare else "uneven work"] += edge["time_s"] - edge["trusted_s"]
    for site in report["sites"]:
        part = "polling" if site["name"].startswith(POLLS) else "other calls"
        if site["name"].startswith(("MPI_Init", "MPI_Finalize")):
            part = "set-up"
        parts[part] += site["time_s"] - site["trusted_s"]
    return parts


def main() -> None:
    build = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parents[1] / "build"
    lagline = str(build.resolve() / "bin/lagline")
    for program in PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            write_hpcc_input(Path(folder))
            command = [lagline, "run", "-o", "run", "--", "mpirun.openmpi", "-n", "2", *program]
            subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
            text = subprocess.check_output([lagline, "report", "run", "--json"], cwd=folder)
        report = json.loads(text)
        whole_s = sum(report["time"].values())
        rest = [
            f"{name} {part_s / whole_s:.0%}" for name, part_s in untrusted_parts(report).items()
        ]
        print(f"{program[0]}, {report['wall_s']:.1f} s: {report['coverage']:.1%};", ", ".join(rest))


if __name__ == "__main__":
    main()
