"""Short processes and threads leave no file each, and whatever did real work is kept."""

import re
import signal
from pathlib import Path

import pytest
from harm.subjects import (
    built,
    compare,
    file_of,
    holding,
    hot_functions,
    mpi_program,
    needs,
    reason_of,
    recording,
    same_as_alone,
    skip_without_perf,
)
from run.subjects import counts
from support import execute, mpirun, report


@pytest.fixture
def program():
    return built("crowds.c")


def process_files(run):
    return len(list(run.glob("*.process")))


def test_a_thousand_forks(run, program):
    document = same_as_alone(run, program, "forks", 1000)
    assert document["complete"] and counts(document) == {"parent": 1}
    assert 1 <= process_files(run) <= 10


@needs("make")
def test_make_runs_a_thousand_programs(run, program):
    targets = " ".join(f"t{number}" for number in range(1000))
    (run.parent / "Makefile").write_text(f"all: {targets}\n{targets}:\n\t@{program} read\n")
    # The tests may themselves run under a parallel make.
    output = compare(run, "make", "-s", env={"MAKEFLAGS": "", "MAKELEVEL": ""})
    assert output == 1000 * "read done\n"
    assert report(run)["complete"] and 1 <= process_files(run) <= 10


def test_forked_children_that_compute_are_recorded(run, program):
    skip_without_perf()
    execute(*recording(run), program, "busy")
    assert {"hot_without_a_call", "hot_after_a_call"} <= hot_functions(report(run))
    assert process_files(run) == 3


@pytest.mark.parametrize("mode", ["vanish", "vanish-in-child"])
@pytest.mark.parametrize("end", ["exit", "exec", "kill"])
def test_files_and_streams_outlast_the_process(run, program, mode, end):
    status = -signal.SIGKILL if (mode, end) == ("vanish", "kill") else 0
    document = same_as_alone(run, program, mode, end, status=status)
    assert file_of(document, "large")["write_bytes"] == 52_000_000
    assert [file_of(document, f"small-{i}")["write_bytes"] for i in range(100)] == 100 * [5]
    rows = {row["name"]: (row["count"], row["bytes"]) for row in document["calls"]}
    assert (rows["fwrite"], rows["fprintf"]) == ((52_000, 52_000_000), (100, 500))
    assert rows["fflush"][0] == 101


def test_a_short_child_that_only_writes_is_the_rank_and_not_its_parent():
    """The run is of `vanish-in-child`. The observer saw little of the child."""
    document = report(Path(__file__).parent / "runs" / "short-child")
    (rank,) = document["ranks"]
    assert rank["io_s"] > 0 and counts(document, "io")["fwrite"] == 52_000


def test_ten_thousand_threads(run, program):
    document = same_as_alone(run, program, "threads", 10_000)
    assert document["complete"], document["problems"]
    data = file_of(document, "data")
    assert data["write_calls"] == data["write_bytes"] == counts(document, "io")["pwrite"] == 10_000
    assert counts(document) == {"brief": 10_000}
    assert counts(document, "thread") == {"pthread_join": 10_000}


def test_fifty_thousand_call_paths(run, program):
    document = same_as_alone(run, program, "paths", 50_000, 0)
    assert document["complete"], document["problems"]
    assert file_of(document, "data")["write_calls"] == counts(document, "io")["pwrite"] == 50_000
    assert len(document["sites"]) > 1000


@needs("strace")
@pytest.mark.parametrize("domain, call", [("io", "pwrite"), ("mpi", "MPI_Barrier")])
def test_a_loop_of_calls_makes_no_system_call_of_ours(run, program, domain, call):
    log = run.parent / "log"
    launcher, program = (mpirun(1), mpi_program()) if domain == "mpi" else ([], program)
    strace = ["strace", "-f", "-o", log, "-e", "trace=!pwrite64"]
    result = execute(*recording(run), *launcher, *strace, program, "loop", cwd=run.parent)
    assert counts(report(run), domain)[call] == int(result.stdout.split()[0])
    calls = re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.M)
    start, end = [index for index, name in enumerate(calls) if name == "getsid"][-2:]
    # A table may grow once, and MPI's own thread may wake. Nothing may come with each step or tick.
    assert len(calls[start + 1 : end]) <= 3, calls[start + 1 : end][:50]


def test_a_crowd_is_counted_whole_or_the_run_says_what_is_missing(run):
    workers, written_by_each = 200, (5 << 18) + 1
    with holding(run, built("crowds.c"), "workers", workers, 1):
        pass
    document = report(run)
    is_whole = file_of(document, "data")["write_bytes"] == workers * written_by_each
    assert is_whole or "first 5 ms" in reason_of(document, "short-processes")
