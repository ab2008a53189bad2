"""What the tests of the page, diff, watch and the exports share."""

import os
import pty
import re
import select
import subprocess

import pytest
from support import LAGLINE, ROOT, TIMEOUT_S, environment, execute, mpirun, record, source_of

# Markup, a formula, SQL, a terminal escape, separators and a byte that is not UTF-8.
HOSTILE = "=1+1</script><img src=x onerror=alert(1)>'); DROP TABLE calls;--,\"\x1b[31m\udcff"
CPUS = sorted(os.sched_getaffinity(0))[:2]


def record_lammps(run, *flags, variables=("-var", "steps", "10")):
    lammps = ["lmp", "-in", ROOT / "bench" / "lammps" / "in.melt", *variables]
    return record(run, *mpirun(2), *lammps, "-log", "none", "-screen", "none", flags=flags)[1]


def build_ring(program, *flags):
    source = ROOT / "tests" / "views" / "ring.c"
    execute("mpicc.openmpi", "-O1", "-g", *flags, "-o", program, source)
    return program


def record_mixed(run, packing=3000):
    """A program with threads, a file and hot functions; skips where they cannot be sampled."""
    program = run.parent / "mixed"
    execute("cc", "-O1", "-g", "-fopenmp", "-o", program, ROOT / "tests" / "views" / "mixed.c")
    command = [program, run.parent / "<b>out", packing]
    document = record(run, *command, env={"OMP_WAIT_POLICY": "passive"})[1]
    if not source_of(document, "sampling")["active"]:
        pytest.skip("this kernel allows no sampling")
    return document


def record_team(run, threads, milliseconds):
    program = run.parent / "team"
    if not program.exists():
        execute("cc", "-O1", "-g", "-pthread", "-o", program, ROOT / "tests" / "views" / "team.c")
    cpus = ",".join(map(str, CPUS))
    env = {"OMP_NUM_THREADS": str(threads), "LAGLINE_DISABLE": "speed-probe"}
    return record(run, "taskset", "-c", cpus, program, threads, milliseconds, env=env)[1]


def on_terminal(*arguments, env=None, launcher=(), stdout=None):
    """Starts Lagline on a terminal; returns the process and the terminal's other end."""
    ours, its = pty.openpty()
    process = subprocess.Popen(
        [*launcher, LAGLINE, *arguments],
        stdout=stdout or its,
        stderr=its,
        env=environment({"TERM": "xterm", "NO_COLOR": "", **(env or {})}),
    )
    os.close(its)
    return process, ours


def read_until(descriptor, pattern):
    text = b""
    while not re.search(pattern, text.decode(errors="replace"), re.S):
        assert select.select([descriptor], [], [], TIMEOUT_S)[0] and len(text) < 1e6, text
        more = os.read(descriptor, 65536)
        assert more, text
        text += more
    return text.decode(errors="replace")
