"""What a catalogue is made of."""

from dataclasses import dataclass, field
from typing import Mapping


@dataclass(frozen=True)
class Pair:
    """A slow job and its fix.

    Commands are split into words as by a shell. These names in braces are then filled in:

      programs    the folder programs/ beside this file
      inputs      the folder in which `setup` ran
      python      Debian's Python
      mpicc       Open MPI's compiler
      mpirun      Open MPI's launcher
      pw          Quantum ESPRESSO's pw.x
      pw_mpirun   the launcher of the MPI that pw.x was built with

    A job starts in an empty folder, on two cores, with OMP_NUM_THREADS and OPENBLAS_NUM_THREADS
    at 1. Begin it with `env` to change a variable.
    """

    name: str
    slow: str
    fixed: str
    # The first line's kind or cause must be one of these.
    kinds: tuple[str, ...]
    # One of these must be part of a function's name in its place. Empty if no code is at fault.
    places: tuple[str, ...] = ()
    # Commands that build the program and its input. They run once, and are not timed.
    setup: tuple[str, ...] = ()
    # The kinds of loss that the fixed job truly still has, each with the reason.
    left: Mapping[str, str] = field(default_factory=dict)
    # The address of the public report that the pair rebuilds.
    source: str = ""


def compiled(name: str, *flags: str, compiler: str = "cc") -> str:
    """The command that builds programs/NAME.c as {inputs}/NAME."""
    return " ".join([compiler, "-O2 -g -pthread", *flags, f"-o {name} {{programs}}/{name}.c -lm"])
