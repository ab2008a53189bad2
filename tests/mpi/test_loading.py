"""However MPI gets into the process, and whatever else wraps it."""

import re
import sys

import pytest
from mpi.installations import (
    OPEN_MPI,
    PROGRAMS,
    Recorded,
    compile_with,
    on_each_mpi,
)
from support import GUEST, LAGLINE, ROOT, execute, lagline, report, source_of

SHARED = ("-shared", "-fPIC")
WORK = {"Init": (1, 0), "Comm_rank": (1, 0), "Comm_size": (1, 0), "Finalize": (1, 0)}


def reason_of(run):
    return source_of(run.report, "mpi")["reason"] or ""


def with_serial(*flags, pmpi=False):
    """plugin.c, built against the stub library."""
    stub = compile_with("gcc", "serial/serial.c", *SHARED, *(["-DWITH_PMPI"] if pmpi else []))
    return compile_with("gcc", "plugin.c", f"-I{PROGRAMS}/serial", stub, *flags)


def library_of(mpi):
    needed = execute("ldd", mpi.build("plugin.c", "-DMAIN")).stdout
    return re.search(r"=> (\S*/libmpi(ch|_abi)?\.so\S*)", needed)[1]


@on_each_mpi
def test_the_abi_facts_agree_with_mpi_h(mpi):
    flags = [f"-DABI={mpi.abi}", "-std=c++20", f"-I{ROOT}/src", "-DOMPI_SKIP_MPICXX"]
    program = mpi.build("abi_facts.cpp", *flags, "-DMPICH_SKIP_MPICXX", "-fno-exceptions")
    assert execute(*mpi.launch(1), program).stdout == ""


@on_each_mpi
def test_every_function_of_the_library_is_wrapped(mpi):
    def exported(library, pattern):
        return set(re.findall(pattern, execute("nm", "-D", "--defined-only", library).stdout))

    functions = exported(library_of(mpi), r" P(MPI_[A-Z][a-z_]\w*)")
    assert len(functions) > 400
    assert functions - exported(GUEST, r" (MPI_\w+)") == set()


@on_each_mpi
def test_mpi_opened_privately_is_recorded(tmp_path, mpi):
    plugin = mpi.build("plugin.c", *SHARED)
    run = Recorded(tmp_path, *mpi.launch(), compile_with("gcc", "loader.c"), plugin, prints="")
    assert run.calls(1) == {**WORK, "Allreduce": (5, 20)}
    assert source_of(run.report, "mpi")["active"] and not reason_of(run)


@on_each_mpi
def test_two_private_mpis_each_get_their_own_calls(tmp_path, mpi):
    plugins = [with_serial(*SHARED), mpi.build("plugin.c", *SHARED)]
    run = Recorded(tmp_path, *mpi.launch(), compile_with("gcc", "loader.c"), *plugins, prints="")
    assert "second MPI" in reason_of(run)


@on_each_mpi
def test_a_weak_reference_to_a_newer_function_stays_null(tmp_path, mpi):
    plugin = mpi.build("newest_or_not.c", *SHARED)
    run = Recorded(tmp_path, *mpi.launch(1), compile_with("gcc", "loader.c"), plugin, prints="")
    run.expect(0, Init=(1, 0), Finalize=(1, 0))


def test_mpi4py_is_recorded(tmp_path):
    script = (
        "from mpi4py import MPI; c = MPI.COMM_WORLD; c.Sendrecv_replace(bytearray(9), 1-c.rank)"
    )
    run = Recorded(tmp_path, *OPEN_MPI.launch(), sys.executable, "-c", script, prints="")
    assert run.messages == {(0, 1): (1, 9), (1, 0): (1, 9)}


def test_a_serial_stub_is_recorded(tmp_path):
    run = Recorded(tmp_path, with_serial("-DMAIN"), prints="")
    assert run.calls(0) == {**WORK, "Allreduce": (5, 0)}
    assert "serial stub" in reason_of(run)


def test_an_unknown_mpi_runs_untouched(tmp_path):
    run = Recorded(tmp_path, with_serial("-DMAIN", pmpi=True), prints="")
    assert run.calls(0) == {}
    assert not source_of(run.report, "mpi")["active"] and "untouched" in reason_of(run)


@on_each_mpi
def test_calls_through_mpis_own_handle_are_said_to_be_missed(tmp_path, mpi):
    program = compile_with("gcc", "by_handle.c")
    run = Recorded(tmp_path, *mpi.launch(), program, library_of(mpi), prints="")
    assert not source_of(run.report, "mpi")["active"]
    assert "dlsym" in reason_of(run) and "missed" in reason_of(run)


def test_a_program_that_asks_for_mpi_finds_none(tmp_path):
    run = Recorded(tmp_path, compile_with("gcc", "asks_for_mpi.c"), prints="serial\n")
    assert run.calls(0) == {}


@on_each_mpi
def test_no_mpi_switches_the_probe_off(tmp_path, mpi):
    program = mpi.build("plugin.c", "-DMAIN")
    run = Recorded(tmp_path, *mpi.launch(), program, flags=["--no-mpi"], prints="")
    assert run.calls(0) == {}


@on_each_mpi
def test_only_some_ranks_under_lagline(tmp_path, mpi):
    program = [mpi.build("groups.c"), "different_calls"]
    wrapped = [LAGLINE, "run", "-o", tmp_path / "run", "--", *program]
    assert execute(*mpi.launch(1), *program, ":", "-n", 1, *wrapped).stdout == "ok\n"
    document = report(tmp_path / "run")
    assert [rank["rank"] for rank in document["ranks"]] == [1]
    assert re.search(r"rank 0\b", lagline("report", tmp_path / "run").stdout)


@on_each_mpi
@pytest.mark.parametrize("place", ["preloaded", "linked"])
def test_a_tool_behind_lagline_sees_the_calls_too(tmp_path, mpi, place):
    tool = mpi.build("tool.c", *SHARED)
    program = mpi.build("plugin.c", "-DMAIN", *([tool] if place == "linked" else []))
    env = {"LD_PRELOAD": tool} if place == "preloaded" else {}
    run = Recorded(tmp_path, *mpi.launch(1), program, env=env, prints="tool saw 5\n")
    assert run.calls(0) == {**WORK, "Allreduce": (5, 20)}


@on_each_mpi
@pytest.mark.parametrize("place", ["preloaded", "in the program"])
def test_a_tool_before_lagline_is_named(tmp_path, mpi, place):
    if place == "preloaded":
        tool = mpi.build("tool.c", *SHARED)
        command = ["sh", "-c", f'LD_PRELOAD="{tool} $LD_PRELOAD" exec "$0"']
        command.append(mpi.build("plugin.c", "-DMAIN"))
    else:
        command = [mpi.build("plugin.c", "-DMAIN", PROGRAMS / "tool.c")]
    run = Recorded(tmp_path, *mpi.launch(1), *command, prints="tool saw 5\n")
    assert reason_of(run).startswith(
        "tool defines" if place == "preloaded" else "the program itself"
    )


def test_doctor_names_the_launchers():
    assert "mpirun.mpich" in lagline("doctor").stdout
