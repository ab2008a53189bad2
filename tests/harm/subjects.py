"""Builds the programs of these tests, and runs them alone and recorded."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from run.subjects import signal_observers, started
from support import LAGLINE, PREFIX, ROOT, TIMEOUT_S, execute, report

PROGRAMS = Path(__file__).parent / "programs"
# Unlike pytest's folders, it is open to an unprivileged user.
FOLDER = tempfile.TemporaryDirectory(prefix="harm-")
os.chmod(FOLDER.name, 0o755)
MB = 1 << 20
# For what should take a second at most.
SOON_S = 30

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")


def open_folder():
    folder = Path(tempfile.mkdtemp(dir=FOLDER.name))
    folder.chmod(0o755)
    return folder


@cache
def built(source, *flags, compiler="cc"):
    output = open_folder() / Path(source).stem
    common = ["-O1", "-g", "-pthread", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
    execute(compiler, *common, "-o", output, PROGRAMS / source, *flags, "-Wl,-z,now", "-ldl")
    output.chmod(0o755)
    return output


def mpi_program():
    return built("ranks.c", compiler="mpicc.openmpi")


def copy_installation():
    """Returns the `lagline` of a copy that anyone may run."""
    prefix = open_folder()
    (prefix / "bin").mkdir()
    shutil.copy(LAGLINE, prefix / "bin")
    shutil.copytree(PREFIX / "lib" / "lagline", prefix / "lib" / "lagline")
    execute("chmod", "-R", "a+rX", prefix)
    return prefix / "bin" / "lagline"


def after(script):
    """The words that run a command after a shell script, such as `ulimit -n 8`."""
    return ["bash", "-ec", f'{script}\nexec "$@"', "bash"]


def unshared(*options):
    """The words that run a command in new namespaces. Skips the test if they are refused."""
    words = ["unshare", *options]
    if execute(*words, "true", status=None).returncode != 0:
        pytest.skip(f"`{' '.join(words)}` is refused; it may need root")
    return words


def as_pid_1():
    return unshared("--pid", "--fork", "--kill-child", "--mount-proc")


def skip_without_perf(under=()):
    if execute(*under, built("wrapper.c"), "try-perf", status=None).returncode != 0:
        pytest.skip("perf_event_open is refused here")


def recording(run, *flags, lagline=LAGLINE):
    return [lagline, "run", "-q", "-o", run, *flags, "--"]


def compare(run, *command, status=0, under=(), lagline=LAGLINE, may_warn=False, env=None):
    """Checks that a command prints the same and ends the same when recorded; returns its output.

    `under` goes before the command, and before `lagline run`.
    """
    options = {"status": status, "cwd": run.parent, "env": env}
    alone = execute(*under, *command, **options)
    recorded = execute(*under, *recording(run, lagline=lagline), *command, **options)
    lines = recorded.stderr.splitlines(keepends=True)
    own = "".join(line for line in lines if not (may_warn and line.startswith("lagline: ")))
    found, expected = (recorded.stdout, own), (alone.stdout, alone.stderr)
    assert found == expected, f"recorded: {found}\nalone: {expected}"
    return alone.stdout


def same_as_alone(run, *command, **options):
    """The same, but returns the report."""
    compare(run, *command, **options)
    return report(run)


def file_of(document, name):
    rows = [row for row in document["files"] if Path(row["path"]).name == name]
    assert len(rows) == 1, (name, document["files"])
    return rows[0]


def reason_of(document, name):
    reasons = [source["reason"] for source in document["sources"] if source["name"] == name]
    assert reasons, (name, document["sources"])
    return reasons[0]


def hot_functions(document):
    return {row["function"] for row in document["functions"]}


def soon(condition, what):
    deadline = time.monotonic() + SOON_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.01)
    return value


@contextmanager
def job_of(run, *command, **options):
    """A command that records into `run`. Nothing is left of it afterwards, nor of its observer."""
    with started(*command, cwd=run.parent, **options) as job:
        try:
            yield job
        except BaseException:
            signal_observers(run, signal.SIGKILL)
            raise


@contextmanager
def holding(run, *command, under=()):
    """A recorded command that has said "holding". It goes on to a good end after the block."""
    reader, writer = os.pipe()
    with open(writer, "wb") as release, open(reader, "rb") as stdin:
        words = [*under, *recording(run), *command]
        with job_of(run, *words, stdin=stdin, stderr=subprocess.STDOUT) as job:
            assert "holding\n" in job.stdout, "it ended early"
            yield job
            release.close()
            output = job.communicate(timeout=TIMEOUT_S)[0]
            assert job.returncode == 0, output
