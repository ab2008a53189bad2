"""What the benchmarks share. Those that use it run from bench/, as `python3 -m FOLDER.SCRIPT`."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LAGLINE = ROOT / "build/bin/lagline"
MPIS = ("openmpi", "mpich")

# MPI stays on shared memory and loopback.
ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "HYDRA_IFACE": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "UCX_TLS": "self,sm",
}

Word = str | int | Path


def parse_arguments(description: str, parts: list[str]) -> tuple[Path, list[str]]:
    """Returns the `lagline` to use and the parts to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(parts)}")
    parser.add_argument("--lagline", type=Path, default=LAGLINE)
    arguments = parser.parse_args()
    for part in set(arguments.parts) - set(parts):
        parser.error(f"no part '{part}'; choose from {', '.join(parts)}")
    return arguments.lagline.resolve(), arguments.parts or parts


def output_of(folder: Path, *command: Word) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(words)} ended with {result.returncode}:\n{result.stderr}")
    return result.stdout


def mpirun(mpi: str, ranks: int) -> list[Word]:
    return [f"mpirun.{mpi}", "-n", ranks, *(["-bind-to", "core"] if mpi == "mpich" else [])]


def report_of(lagline: Path, run: Path, *flags: str) -> Any:
    return json.loads(output_of(run, lagline, "report", run, "--json", *flags))


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def mpi_calls(report: Any) -> list[Any]:
    return [row for row in report["calls"] if row["domain"] == "mpi"]
