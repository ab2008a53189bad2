"""What the tests of hangs share."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from support import LAGLINE, TIMEOUT_S, environment, execute, lagline, report

PROGRAMS = Path(__file__).resolve().parent / "programs"
FOLDER = TemporaryDirectory()
HEADLINE = "lagline: the job has made no progress for"


def abort_after(seconds):
    return ["--hang-after", str(seconds), "--on-hang", "abort"]


ABORT = abort_after(3)


@cache
def built(name, mpi="openmpi"):
    program = Path(FOLDER.name) / mpi / name
    program.parent.mkdir(exist_ok=True)
    compiler = [f"mpicc.{mpi}", "-fopenmp"] if name == "stuck" else ["cc"]
    execute(*compiler, "-O0", "-g", "-pthread", "-o", program, PROGRAMS / f"{name}.c")
    return program


def launcher(pastime):
    return [sys.executable, PROGRAMS / "launcher.py", pastime]


def place(program, comment):
    """As a report writes the line that ends in this comment."""
    lines = (PROGRAMS / program).read_text().splitlines()
    ends = (f"// {comment}", f"# {comment}")
    return f"({program}:{1 + next(i for i, line in enumerate(lines) if line.endswith(ends))})"


def first_report(log):
    """On one line, without what follows it."""
    return " ".join(log.split(HEADLINE)[1].split("lagline:")[0].split())


def aborted(run, *command, flags=ABORT):
    """Returns the report in the job's log, and the run's JSON."""
    log = lagline("run", "-o", run, *flags, "--", *command, status=124).stderr
    assert log.count(HEADLINE) == 1 and "ending the job, with status 124" in log, log
    return first_report(log), report(run)


@contextmanager
def started(*command, env=None, stdin=None):
    """It is sent SIGTERM in the end."""
    words = [str(word) for word in ("timeout", "--foreground", TIMEOUT_S, *command)]
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, env=environment(env), **pipes) as job:
        try:
            yield job
        finally:
            job.send_signal(signal.SIGTERM)


def await_line(job, start):
    """Returns the log so far."""
    log = ""
    for line in job.stderr:
        log += line
        if line.startswith(start):
            return log
    raise AssertionError(log)


def recorded(run, *flags):
    return [LAGLINE, "run", "-o", run, *flags, "--"]
