"""The Pythons to test: the system's, those that the environment lists, and pyenv's."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def listed(variable):
    return [path for path in os.environ.get(variable, "").split(":") if path]


def of_pyenv(minors):
    versions = Path.home() / ".pyenv" / "versions"
    found = (path for minor in minors for path in versions.glob(f"3.{minor}.*[0-9]/bin/python"))
    return sorted(map(str, found))


READABLE = [sys.executable, *listed("LAGLINE_TEST_PYTHONS")]
UNREADABLE = listed("LAGLINE_TEST_UNREADABLE_PYTHONS") or of_pyenv([8])

each_python = pytest.mark.parametrize("python", READABLE)
# For tests that take no time.
every_python = pytest.mark.parametrize("python", READABLE + of_pyenv(range(9, 15)))


@contextmanager
def running(*command):
    """A program that prints a line when it is ready. Yields it and that line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()
