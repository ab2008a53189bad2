"""Builds the OpenMP programs, and runs a program both bare and recorded."""

import functools
import shutil
import tempfile
from pathlib import Path

import pytest
from support import execute, record

PROGRAMS = Path(__file__).parent / "programs"
# Threads that spin would take the cores from whatever else runs.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}

_folder = tempfile.TemporaryDirectory()


@functools.cache
def built(compiler, source, *flags):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    output = Path(tempfile.mkdtemp(dir=_folder.name)) / Path(source).stem
    execute(compiler, "-O2", "-g", "-fopenmp", PROGRAMS / source, "-o", output, *flags)
    return output


def unharmed(run, *command, flags=(), env=None):
    """The report of a command that prints the same with and without Lagline."""
    env = {**PASSIVE, **(env or {})}
    result, document = record(run, *command, flags=flags, env=env)
    assert result.stdout == execute(*command, env=env).stdout != ""
    assert document["complete"], document["problems"]
    return document


def counts_of(document, domain):
    counts = {}
    for row in document["calls"]:
        if row["domain"] == domain:
            counts[row["name"]] = counts.get(row["name"], 0) + row["count"]
    return counts
