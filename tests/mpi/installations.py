"""The MPIs under test: both of Debian's, and those whose prefixes LAGLINE_MPI_PREFIXES lists."""

import os
import tempfile
from collections import Counter, namedtuple
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from support import BUILD, calls_of, execute, record

PROGRAMS = Path(__file__).parent / "programs"
FOLDER = tempfile.TemporaryDirectory(prefix="lagline-mpi-tests-")

# The wrappers of other distributions name their own compilers. Fortran's must be able to read the
# MPI's modules.
FORTRAN = os.environ.get("LAGLINE_MPI_FORTRAN", "gfortran")
COMPILERS = {"OMPI_CC": "gcc", "MPICH_CC": "gcc", "OMPI_FC": FORTRAN, "MPICH_FC": FORTRAN}

Transfer = namedtuple("Transfer", "rank kind peer group context tag sequence bytes")


@dataclass(frozen=True)
class Mpi:
    name: str
    abi: str
    cc: str
    fc: str
    launcher: str
    link_flags: tuple = ()

    def launch(self, ranks=2):
        return [self.launcher, "-n", str(ranks)]

    def build(self, source, *flags):
        if source.endswith("F90") and not self.fc:
            pytest.skip("this MPI has no Fortran bindings")
        compiler = self.fc if source.endswith("F90") else self.cc
        return compile_with(compiler, source, *flags, *self.link_flags)

    @property
    def macros(self):
        return execute(self.cc, "-E", "-dM", PROGRAMS / "plugin.c", env=COMPILERS).stdout

    @property
    def version(self):
        return int(self.macros.split("#define MPI_VERSION ")[1][0])


@cache
def compile_with(compiler, source, *flags):
    output = Path(tempfile.mkdtemp(dir=FOLDER.name)) / Path(source).stem
    options = ["-O2", "-g1", "-w", "-pthread", "-o", output]
    execute(compiler, *options, PROGRAMS / source, *flags, env=COMPILERS, cwd=output.parent)
    return output


def debian(name, abi):
    return Mpi(name, abi, f"mpicc.{name}", f"mpif90.{name}", f"mpirun.{name}")


def installed_in(prefix):
    tools = prefix / "bin"
    abi = "kOpenMpiAbi" if (tools / "ompi_info").exists() else "kMpichAbi"
    launcher, link = f"{tools}/mpirun", (f"-Wl,-rpath,{prefix}/lib",)
    yield Mpi(prefix.name, abi, f"{tools}/mpicc", f"{tools}/mpif90", launcher, link)
    if (tools / "mpicc_abi").exists():
        yield Mpi(f"{prefix.name}-abi", "kStandardAbi", f"{tools}/mpicc_abi", "", launcher, link)


OPEN_MPI = debian("openmpi", "kOpenMpiAbi")
MPICH = debian("mpich", "kMpichAbi")
PREFIXES = [Path(path) for path in os.environ.get("LAGLINE_MPI_PREFIXES", "").split(":") if path]
ALL = [OPEN_MPI, MPICH, *(mpi for prefix in PREFIXES for mpi in installed_in(prefix))]

on_each_mpi = pytest.mark.parametrize("mpi", ALL, ids=lambda mpi: mpi.name)


class Recorded:
    """A program that has run under Lagline and found all its values right."""

    def __init__(self, folder, *command, prints="ok\n", **options):
        self.run = folder / "run"
        self.result, self.report = record(self.run, *command, cwd=folder, **options)
        assert prints is None or self.result.stdout == prints

    def calls(self, rank):
        """Count and bytes by name, without the "MPI_"."""
        rows = calls_of(self.report, rank)
        return {name[4:]: (row["count"], row["bytes"]) for name, row in rows.items()}

    def expect(self, rank, **wanted):
        calls = self.calls(rank)
        assert {name: calls.get(name) for name in wanted} == wanted

    @property
    def messages(self):
        rows = self.report["messages"]
        return {(row["from"], row["to"]): (row["count"], row["bytes"]) for row in rows}

    def records(self, kind):
        lines = execute(BUILD / "tests" / "mpi" / "mpi_records", self.run).stdout.splitlines()
        rows = [line.split()[1:] for line in lines if line.startswith(kind)]
        return [[word if word[0].isalpha() else int(word) for word in row] for row in rows]

    def places(self, rank, name):
        """The peers and members of the communicators with which a rank made a call."""
        members = {0: ()}
        for at, group, first, count, stride in self.records("group"):
            if at == rank:
                part = tuple(first + index * stride for index in range(count))
                members[group] = members.get(group, ()) + part
        cells = [cell for cell in self.records("cell") if cell[:2] == [rank, f"MPI_{name}"]]
        return {(peer, members[group]) for _, _, peer, group in cells}

    def transfers(self):
        """Both sides of each message and all sides of each collective, as they name it."""
        sides = {"send": Counter(), "receive": Counter(), "collective": Counter()}
        for side in (Transfer(*row) for row in self.records("transfer")):
            name = (side.group, side.context, side.sequence)
            if side.kind != "collective":
                ends = (side.rank, side.peer) if side.kind == "send" else (side.peer, side.rank)
                name += (*ends, side.tag, side.bytes)
            sides[side.kind][name] += 1
        return sides

    def expect_matched(self, messages, collectives=0):
        sides = self.transfers()
        assert sides["send"] == sides["receive"]
        assert len(sides["send"]) == messages
        assert list(sides["collective"].values()) == [2] * collectives


def scenario(folder, mpi, source, name, ranks=2, traced=True, **options):
    flags = ["--trace"] if traced else []
    return Recorded(folder, *mpi.launch(ranks), mpi.build(source), name, flags=flags, **options)
