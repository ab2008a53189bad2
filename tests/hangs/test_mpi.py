"""MPI jobs that hang."""

import importlib.util
import re
import shlex
import sys

import pytest
from cluster.staging import in_slurm, on_hosts, on_nodes
from hangs import (
    ABORT,
    HEADLINE,
    PROGRAMS,
    aborted,
    await_line,
    built,
    first_report,
    place,
    recorded,
    started,
)
from mpi.installations import OPEN_MPI
from simulator import simulate
from support import ONE_CORE, calls_of, execute, lagline, mpirun, report


def test_different_collectives(run):
    text, document = aborted(run, *mpirun(3), built("stuck"), "barrier")
    assert "rank 2 calls MPI_Barrier, but ranks 0-1 call MPI_Allreduce" in text
    assert "as collective number 22 on" in text
    assert text.index(place("stuck.c", "barrier")) < text.index(place("stuck.c", "sum"))
    hang = document["hang"]
    assert (hang["kind"], hang["culprits"]) == ("mismatch", [2])
    assert [group["ranks"] for group in hang["groups"]] == [[2], [0, 1]]
    assert first_report((run / "hang-1.txt").read_text()) == text

    # The calls that never ended are in the totals.
    assert calls_of(document, 2)["MPI_Barrier"]["time_s"] >= 3
    assert calls_of(document, 0)["MPI_Allreduce"]["count"] == 21
    assert document["time"]["communication_s"] >= 9
    assert any(site["name"] == "MPI_Barrier" for site in document["sites"])
    ends_s = [rank["start_s"] + rank["wall_s"] for rank in document["ranks"]]
    assert document["wall_s"] == pytest.approx(max(ends_s))


@pytest.mark.parametrize(
    "mode, ranks, words, line",
    [
        ("recv", 3, "wait for each other: a deadlock", "recv"),
        (
            "tag",
            2,
            "rank 0 expects a message from rank 1 with tag 7, but it sent one with tag 8",
            "",
        ),
        ("blocking-tag", 2, "with tag 3, but it sent one with tag 4", ""),
        ("communicator", 2, "on another communicator than the one on which it sent", "waitall"),
        (
            "root",
            3,
            "rank 2 calls MPI_Bcast with root 1, but ranks 0-1 call MPI_Bcast with root 0",
            "",
        ),
        (
            "size",
            2,
            "rank 0 calls MPI_Bcast with 0 elements, but rank 1 calls MPI_Bcast with 8",
            "",
        ),
        ("poll", 2, "rank 1 is polling with MPI_Iprobe, waiting for rank 0", "poll"),
        ("pipe", 3, "which is stuck on a pipe", "pipe"),
    ],
)
def test_the_reason_and_the_line(run, mode, ranks, words, line):
    text, document = aborted(run, *mpirun(ranks), built("stuck"), mode)
    assert words in text and (not line or place("stuck.c", line) in text)
    assert ranks - 1 in document["hang"]["culprits"]


def test_after_the_launcher_there_is_one_report_and_all_end(run):
    command = [*mpirun(4), *recorded(run, *ABORT), built("stuck"), "pipe"]
    log = execute(*command, status=124).stderr
    assert log.count(HEADLINE) == 1 and "leads back to rank 3" in first_report(log)


@pytest.mark.parametrize("side", ["before", "after"])
def test_on_hosts_whose_clocks_differ(tmp_path, side):
    parts = [f"$LAGLINE run -o run {' '.join(ABORT)} --", on_nodes(OPEN_MPI, 1, 2, 3)]
    words = " ".join(parts if side == "before" else parts[::-1])
    script = f"{words} {built('stuck')} pipe || test $? = 124"
    log = on_hosts(tmp_path, script, ("true", "+3600", "-500")).stderr
    assert log.count(HEADLINE) == 1
    assert "leads back to rank 2 on node3, which is stuck on a pipe" in first_report(log)
    assert place("stuck.c", "pipe") in first_report(log)


@pytest.mark.parametrize("side", ["before", "after"])
def test_mpich_under_slurm(tmp_path, side):
    parts = [f"lagline run -o run {' '.join(ABORT)} --", "srun -n 2 --mpi=pmi2"]
    words = " ".join(parts if side == "before" else parts[::-1])
    script = f"UCX_TLS=self,sm {words} {built('stuck', 'mpich')} tag || test $? = 124"
    log = in_slurm(tmp_path, script).stderr
    assert log.count(HEADLINE) == 1
    assert "with tag 7, but it sent one with tag 8" in first_report(log)


def test_rank_1_reports_once_rank_0_has_gone(run):
    """The launcher sees only scripts that live on."""
    command = shlex.join(map(str, [*recorded(run, "--hang-after", "3"), built("stuck"), "first"]))
    with started(*mpirun(2), "sh", "-c", f"{command}; sleep 200") as job:
        await_line(job, "  the waiting leads back to rank 0, which is gone")


@pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="needs mpi4py")
def test_python_lines(run):
    text, document = aborted(run, *mpirun(2), sys.executable, PROGRAMS / "stuck.py", "mpi")
    assert document["hang"]["kind"] == "deadlock"
    assert place("stuck.py", "recv") in text and place("stuck.py", "barrier") in text


def test_a_library_thread_that_gets_too_little_of_a_core_to_be_sampled(run):
    spinning = [*ONE_CORE, "env", "OMPI_MCA_mpi_yield_when_idle=0", *mpirun(2), "--bind-to", "none"]
    flags = [*ABORT, "--sample-rate", "1"]
    text, document = aborted(run, *spinning, built("stuck"), "recv-beside-proxy", flags=flags)
    assert "ranks 0-1 wait for each other: a deadlock" in text
    assert "ncclProxyProgress" not in str(document["functions"])


@pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="needs mpi4py")
def test_python_lines_of_ranks_that_yield_a_crowded_core(run):
    """They get too little CPU time for a sample after their imports."""
    with started(*ONE_CORE, "sh", "-c", "while :; do :; done"):
        text, _ = aborted(run, *ONE_CORE, *mpirun(2), sys.executable, PROGRAMS / "stuck.py", "mpi")
    assert place("stuck.py", "recv") in text and place("stuck.py", "barrier") in text


def test_many_ranks_fit_one_screen(run):
    simulate(run, "ranks=512", "seconds=2", "step=0.1", "hung-rank=97", "pulses=1")
    text = lagline("report", "--summary", run).stdout
    assert re.search(r"leads back to rank 97\b.*\s+.*stuck\s+on\s+a\s+pipe", text)
    assert len(text.splitlines()) <= 24
    assert report(run)["hang"]["culprits"] == [97]
