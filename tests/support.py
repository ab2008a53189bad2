"""What the end-to-end tests share: where the build is, and how to run it as a user would."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("LAGLINE_BUILD", ROOT / "build"))
# The product may come from elsewhere than the tests' programs, such as a sanitized build.
PREFIX = Path(os.environ.get("LAGLINE_PREFIX", BUILD))
LAGLINE = PREFIX / "bin" / "lagline"
GUEST = PREFIX / "lib" / "lagline" / "liblagline.so"
KERNEL = tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

# Generous, so that a busy machine passes and only a hang fails.
TIMEOUT_S = 240

# MPI stays on shared memory and loopback, and shares cores politely with whatever else runs.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
}


def environment(extra=None):
    return {**os.environ, **ENVIRONMENT, **{k: str(v) for k, v in (extra or {}).items()}}


def execute(*command, env=None, status=0, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_S,
        **options,
    )
    assert status in (None, result.returncode), (result.returncode, result.stdout, result.stderr)
    return result


def lagline(*arguments, **options):
    return execute(LAGLINE, *arguments, **options)


def mpirun(ranks, mpi="openmpi"):
    return [f"mpirun.{mpi}", "-n", str(ranks)]


def report(run):
    return json.loads(lagline("report", run, "--json").stdout)


def record(run, *command, flags=(), **options):
    """Records a command; returns its result and its report."""
    result = lagline("run", "-o", run, *flags, "--", *command, **options)
    return result, report(run)


def calls_of(document, rank, domain="mpi"):
    """One rank's rows of `calls`, by name."""
    rows = document["calls"]
    return {row["name"]: row for row in rows if (row["rank"], row["domain"]) == (rank, domain)}


def source_of(document, name):
    return next(source for source in document["sources"] if source["name"] == name)
