"""Runs shell scripts on staged hosts and in a staged Slurm."""

import os
import shlex

import pytest
from mpi.installations import ALL, COMPILERS, FOLDER
from functools import cache
from support import LAGLINE, ROOT, execute

CANNOT_STAGE = 77
MPIS = [mpi for mpi in ALL if mpi.abi != "kStandardAbi"]
on_each_launcher = pytest.mark.parametrize("mpi", MPIS, ids=lambda mpi: mpi.name)

# The staged hosts reach nothing but each other.
BETWEEN_HOSTS = {
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "eth0",
    "OMPI_MCA_oob_tcp_if_include": "eth0",
    "HYDRA_IFACE": "eth0",
    "UCX_TLS": "self,tcp",
}


@cache
def exchange(mpi):
    output = f"{FOLDER.name}/exchange-{mpi.name}"
    source = ROOT / "tests" / "cluster" / "programs" / "exchange.c"
    execute(mpi.cc, "-O1", "-g", "-o", output, source, "-ldl", *mpi.link_flags, env=COMPILERS)
    return output


def on_nodes(mpi, *numbers):
    """The launcher's words for a rank on each of these hosts."""
    hosts = ",".join(f"node{number}" for number in numbers)
    option = "--host" if mpi.abi == "kOpenMpiAbi" else "-hosts"
    return shlex.join([mpi.launcher, option, hosts, "-n", str(len(numbers))])


def staged(stage, folder, script, env):
    env = {"PATH": f"{LAGLINE.parent}:{os.environ['PATH']}", "LAGLINE": LAGLINE, **env}
    result = execute(*stage, "bash", "-euc", script, cwd=folder, env=env, status=None)
    if result.returncode == CANNOT_STAGE:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, (result.stdout, result.stderr)
    return result


def on_hosts(folder, script, clocks=("true", "true")):
    """The script runs on node1. The others find Lagline as $LAGLINE does."""
    return staged([ROOT / "scripts" / "stage-hosts", *clocks, "--"], folder, script, BETWEEN_HOSTS)


def in_slurm(folder, script, **env):
    return staged([ROOT / "scripts" / "stage-slurm"], folder, script, env)


def placement(document):
    return [(rank["rank"], rank["host"]) for rank in document["ranks"]]


def summaries(text):
    return text.count("next: lagline report")


def functions(document):
    return {frame["function"] for site in document["sites"] for frame in site["path"]}
