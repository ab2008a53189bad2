"""What the tests of the page, diff, watch and the exports share."""

import os
import pty
import subprocess

from support import LAGLINE, ROOT, environment, execute, mpirun, record

# Markup, a formula, SQL, a terminal escape, separators and a byte that is not UTF-8.
HOSTILE = "=1+1</script><img src=x onerror=alert(1)>'); DROP TABLE calls;--,\"\x1b[31m\udcff"


def record_lammps(run, *flags):
    lammps = ["lmp", "-in", ROOT / "bench" / "lammps" / "in.melt", "-var", "steps", "10"]
    return record(run, *mpirun(2), *lammps, "-log", "none", "-screen", "none", flags=flags)[1]


def build_ring(program, *flags):
    source = ROOT / "tests" / "views" / "ring.c"
    execute("mpicc.openmpi", "-O1", "-g", *flags, "-o", program, source)
    return program


def on_terminal(*arguments, env=None):
    """Starts Lagline on a terminal; returns the process and the terminal's other end."""
    ours, its = pty.openpty()
    process = subprocess.Popen(
        [LAGLINE, *arguments],
        stdout=its,
        stderr=its,
        env=environment({"TERM": "xterm", "NO_COLOR": "", **(env or {})}),
    )
    os.close(its)
    return process, ours
