"""Compiles the programs that the table runs, each against its own library."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from harness import MPIS, ROOT

SOURCES = Path(__file__).with_name("programs")
CXX = ["-std=c++20", f"-I{ROOT / 'src'}"]
MPI_CXX = [*CXX, "-fno-exceptions", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
FORTRAN = ["-w", "-fno-inline", "-fno-optimize-sibling-calls", "-ffree-line-length-none"]


class Unavailable(Exception):
    """Something that a figure needs is not on this system. The text says what."""


def need(program: str) -> str:
    if shutil.which(program) is None:
        raise Unavailable(f"{program} is not installed")
    return program


def kokkos_flags(prefix: Path | None) -> list[str]:
    if prefix is None:
        if not Path("/usr/include/trilinos/Kokkos_Core.hpp").exists():
            raise Unavailable("no Kokkos: install libtrilinos-kokkos-dev, or give KOKKOS=PREFIX")
        return ["-isystem", "/usr/include/trilinos", "-ltrilinos_kokkoscore"]
    flags = [f"{flag}{folder}" for folder in prefix.glob("lib*") for flag in ("-L", "-Wl,-rpath,")]
    return ["-isystem", str(prefix / "include"), *flags, "-fopenmp", "-lkokkoscore", "-ldl"]


def recipe(name: str, kokkos: Path | None) -> tuple[str, str, list[str]]:
    """The compiler, the source and the flags."""
    if name == "kokkos":
        return "g++", "kokkos.cpp", [*CXX, *kokkos_flags(kokkos)]
    recipes: dict[str, tuple[str, str, list[str]]] = {
        "io": ("g++", "io.cpp", [*CXX, "-U_FORTIFY_SOURCE", "-ldl"]),
        "gcc-threads": ("g++", "threads.cpp", [*CXX, "-fopenmp"]),
        "clang-threads": ("clang++", "threads.cpp", [*CXX, "-fopenmp"]),
        "empty": ("gcc", "empty.c", []),
        "stopwatch": ("gcc", "stopwatch.c", []),
        "start_caliper.so": ("gcc", "start_caliper.c", ["-shared", "-fPIC"]),
    }
    for mpi in MPIS:
        recipes[mpi] = (f"mpicxx.{mpi}", "mpi.cpp", MPI_CXX)
        recipes[f"{mpi}-fortran"] = (f"mpif90.{mpi}", "mpi.F90", FORTRAN)
    return recipes[name]


def build(name: str, cache: Path, kokkos: Path | None = None) -> Path:
    """Returns the program, which is kept in `cache` until its source or its flags change."""
    compiler, source, flags = recipe(name, kokkos)
    command = [need(compiler), "-O2", str(SOURCES / source), *flags]
    inputs = [SOURCES / source, SOURCES / "rounds.h", ROOT / "src/recorder/clock.h"]
    key = hashlib.sha256(repr([command, *(file.read_text() for file in inputs)]).encode())
    program = cache / key.hexdigest()[:12] / name
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_name(f"partial-{os.getpid()}")
        result = subprocess.run([*command, "-o", partial], capture_output=True, text=True)
        if result.returncode != 0:
            lines = result.stderr.splitlines() or ["no message"]
            error = next((line for line in lines if "error" in line.lower()), lines[0])
            raise Unavailable(f"{compiler} cannot build {source}: {error}")
        partial.rename(program)
    return program
