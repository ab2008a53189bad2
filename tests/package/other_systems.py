"""The same programs, recorded here and on another system, give the same calls and call paths.

scripts/check-aarch64 and packaging/make-tarball run this, and name what they have built in the
environment. The reference is the ordinary build, which the other tests hold to exact figures.
"""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from support import LAGLINE, ROOT, execute, report, source_of

TESTS = ROOT / "tests"
LANGUAGES = {".c": "gcc", ".cpp": "g++", ".F90": "gfortran"}
# Inlining and tail calls would make the paths differ from one compiler to the next.
FLAGS = "-O2 -g1 -w -pthread -fno-inline -fno-optimize-sibling-calls -fno-ipa-icf".split()


@dataclass(frozen=True)
class System:
    name: str
    lagline: Path = LAGLINE
    compiler_prefix: str = ""
    flags: tuple = ()
    runner: tuple = ()
    # The folder of its Open MPI, if it has one.
    mpi: Path = next(Path("/usr/lib").glob(f"{os.uname().machine}-*/openmpi"))

    def build(self, output, source, *flags):
        compiler = self.compiler_prefix + LANGUAGES[Path(source).suffix]
        if source.startswith("mpi/"):
            flags += self.mpi_flags(source)
        options = [*FLAGS, "-std=gnu++20", f"-I{ROOT}/include", "-o", output]
        execute(compiler, *options, TESTS / source, *self.flags, *flags, cwd=output.parent)

    def mpi_flags(self, source):
        if not self.mpi:
            pytest.skip("this system has no MPI")
        flags = (f"-I{self.mpi}/include", f"-L{self.mpi}/lib", "-DOMPI_SKIP_MPICXX", "-lmpi")
        if source.endswith("F90"):
            modules = next(self.mpi.parent.glob("fortran/*/openmpi"))
            flags += (f"-I{modules}", "-fallow-argument-mismatch", "-ffree-line-length-none")
            flags += ("-lmpi_usempif08", "-lmpi_usempi_ignore_tkr", "-lmpi_mpifh")
        return flags


def emulated(name, build, flags=(), options=()):
    sysroot = build / "sysroot"
    libraries = [sysroot / top / "aarch64-linux-gnu" for top in ("usr/lib", "lib")]
    flags += (f"--sysroot={sysroot}", *(f"-Wl,-rpath-link,{folder}" for folder in libraries))
    runner = ("env", "-u", "LD_PRELOAD", "qemu-aarch64", "-L", sysroot, *options)
    runner += ("-E", f"LD_PRELOAD={build}/lib/lagline/liblagline.so")
    return System(name, LAGLINE, "aarch64-linux-gnu-", flags, runner, libraries[0] / "openmpi")


def other_systems():
    if build := os.environ.get("LAGLINE_AARCH64"):
        yield emulated("aarch64", Path(build), options=("-cpu", "neoverse-n1"))
        # As on Grace: signed return addresses, and pages of 64 KB. With those pages Open MPI does
        # not start under qemu.
        options = ("-cpu", "max,pauth-impdef=on", "-p", "65536")
        grace = emulated("aarch64-grace", Path(build), ("-mbranch-protection=standard",), options)
        yield replace(grace, mpi=None)
    if prefix := os.environ.get("LAGLINE_TARBALL"):
        lagline = Path(prefix) / "bin" / "lagline"
        yield System("tarball", lagline)
        compiler = os.environ["LAGLINE_OLD_COMPILER_PREFIX"]
        old = Path(execute(f"{compiler}gcc", "-print-sysroot").stdout.strip()).resolve() / "lib64"
        loader = next(old.glob("ld-linux*"))
        flags = ("-static-libstdc++", f"-Wl,--dynamic-linker={loader},--disable-new-dtags")
        flags += (f"-Wl,-rpath,{old}", "-ldl", "-lrt")
        yield System("tarball-glibc-2.28", lagline, compiler, flags, mpi=None)


def cases(source, modes, *flags, domains):
    name = f"{Path(source).stem}{''.join(flags)}"
    return [
        pytest.param(source, flags, mode, domains.split(), id=f"{name}-{mode}")
        for mode in modes.split()
    ]


MESSAGES = "wildcards nothing_sent persistent freed_types threads paused"
AWKWARD = "small_signal_stack cancellation errors no_files descriptors children worker threads late"
CASES = [
    *cases("mpi/programs/same.c", "all", domains="mpi"),
    *cases("mpi/programs/same.F90", "all", "-DMPIF_H", domains="mpi"),
    *cases("mpi/programs/same.F90", "all", "-DUSE_MPI_F08", domains="mpi"),
    *cases("mpi/programs/messages.c", MESSAGES, domains="mpi"),
    *cases("mpi/programs/throws.cpp", "all", domains="mpi"),
    *cases("io/programs/variants.c", "all", domains="io"),
    *cases("io/programs/awkward.c", AWKWARD, "-Wl,-z,now", domains="io"),
    *cases("run/programs/hostile.cpp", "plain errno pthread_exit coroutines", domains="user"),
    *cases("package/programs/mixed.c", "all", "-fopenmp", domains="io thread openmp user"),
]
BEYOND_QEMU = {
    "worker": "qemu aborts when the child of a fork starts a thread",
    "pthread_exit": "qemu's own thread counts as the program's, which then never ends",
}


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Builds each program once for a system, and records each of its modes once."""
    programs, runs = {}, {}

    def record(system, source, flags, mode):
        if (key := (system, source, flags)) not in programs:
            program = tmp_path_factory.mktemp("build") / "program"
            system.build(program, source, *flags)
            programs[key] = program
        if (*key, mode) not in runs:
            folder = tmp_path_factory.mktemp("work")
            launcher = ["mpirun.openmpi", "-n", "2"] if source.startswith("mpi/") else []
            command = [*launcher, *system.runner, programs[key], mode]
            result = execute(system.lagline, "run", "-o", "run", "--", *command, cwd=folder)
            runs[*key, mode] = result.stdout, report(folder / "run")
        return runs[*key, mode]

    return record


def name_of(row):
    """Without a region's line, which differs among compilers."""
    return row["name"].replace("clockwait", "timedwait").split(":")[0]


def without(document, names):
    kept = {key: [r for r in document[key] if r["name"] not in names] for key in ("calls", "sites")}
    return {**document, **kept}


def calls_in(document, domains):
    totals = Counter()
    for row in document["calls"]:
        for key in ("count", "bytes") if row["domain"] in domains else ():
            totals[row["rank"], name_of(row), key] += row[key]
    return dict(totals)


def paths_in(document, domains, source):
    """Each call with the functions of the program's own file that led to it."""

    def own_functions(site):
        frames = [frame for frame in site["path"] if (frame["file"] or "").endswith(source)]
        return tuple(frame["function"].split(".")[0] for frame in frames)

    sites = [site for site in document["sites"] if site["domain"] in domains]
    return {(name_of(site), own_functions(site)) for site in sites}


@pytest.mark.parametrize("source, flags, mode, domains", CASES)
@pytest.mark.parametrize("system", other_systems(), ids=lambda system: system.name)
def test_it_records_as_here(recorded, system, source, flags, mode, domains):
    if "qemu-aarch64" in system.runner and mode in BEYOND_QEMU:
        pytest.skip(BEYOND_QEMU[mode])
    output, there = recorded(system, source, flags, mode)
    expected_output, here = recorded(System("here"), source, flags, mode)
    assert output == expected_output and there["complete"]
    if system.name.endswith("2.28") and "variants" in source:
        # There the program leaves out its asynchronous write, and the file that is made for it.
        here, there = (without(document, {"aio_write", "creat"}) for document in (here, there))
    assert calls_in(there, domains) == calls_in(here, domains) != {}
    assert paths_in(there, domains, source) == paths_in(here, domains, source)
    assert there["messages"] == here["messages"]
    assert source_of(there, "io") == source_of(here, "io")
