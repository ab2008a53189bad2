"""The Pythons to test: the system's, and those that LAGLINE_TEST_PYTHONS lists, as PATH would."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def listed(variable):
    return [path for path in os.environ.get(variable, "").split(":") if path]


each_python = pytest.mark.parametrize("python", [sys.executable, *listed("LAGLINE_TEST_PYTHONS")])


@contextmanager
def running(*command):
    """A program that prints a line when it is ready. Yields it and that line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()
