"""Builds the programs of these tests, and runs them alone and recorded."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest
from support import LAGLINE, ROOT, execute, report

PROGRAMS = Path(__file__).parent / "programs"
FOLDER = tempfile.TemporaryDirectory(prefix="harm-")


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs {tool}")


@cache
def built(source, *flags, compiler="cc"):
    output = Path(tempfile.mkdtemp(dir=FOLDER.name)) / Path(source).stem
    common = ["-O1", "-g", "-pthread", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
    execute(compiler, *common, "-o", output, PROGRAMS / source, *flags, "-ldl")
    return output


def after(script):
    """The words that run a command after a shell script, such as `ulimit -n 8`."""
    return ["bash", "-ec", f'{script}\nexec "$@"', "bash"]


def same_as_alone(run, *command, status=0, under=(), env=None):
    """Checks that a command prints the same and ends the same when recorded; returns the report.

    `under` goes before the command, and before `lagline run`.
    """
    results = []
    for tool in [[], [LAGLINE, "run", "-q", "-o", run, "--"]]:
        result = execute(*under, *tool, *command, status=status, cwd=run.parent, env=env)
        results.append((result.stdout, result.stderr))
    assert results[1] == results[0], results
    return report(run)


def file_of(document, name):
    (row,) = [row for row in document["files"] if Path(row["path"]).name == name]
    return row
