"""However a job ends, its finished calls are in the report, with how each rank ended."""

import os
import random
import resource
import shutil
import signal
import struct
import time

import pytest
from run.subjects import (
    HOSTILE,
    counts,
    kill_session,
    mappings_of,
    observers_of,
    processes_of_session,
    signal_observers,
    started,
    wait_until,
)
from support import KERNEL, LAGLINE, TIMEOUT_S, calls_of, execute, lagline, mpirun, record, report

ENDINGS = {
    "kill": "SIGKILL",
    "term": "SIGTERM",
    "segv": "SIGSEGV",
    "abort": "MPI_Abort 7",
    "_exit": "_exit 5",
    "return": "exit 0 without MPI_Finalize",
}
# Open MPI otherwise waits a second between its SIGTERM and its SIGKILL.
HASTE = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}


@pytest.mark.parametrize("how", ENDINGS)
def test_a_rank_fails(run, ending, how, tmp_path):
    command = [*mpirun(2), ending, how]
    bare = execute(*command, status=None, cwd=tmp_path, env=HASTE)
    _, document = record(run, *command, status=bare.returncode, cwd=tmp_path, env=HASTE)
    assert not document["complete"]
    waiting, failed = document["ranks"]
    assert waiting["stopped_in"] == "MPI_Recv"
    assert failed["stopped_in"] == ("MPI_Abort" if how == "abort" else None)
    older_kernel_may_not_know = KERNEL < (6, 15) and failed["ended"] == "killed"
    assert ENDINGS[how] in failed["ended"] or older_kernel_may_not_know
    assert counts(document, "mpi")["MPI_Barrier"] == 2000
    assert "wait_for_ever" in lagline("report", run).stdout
    assert mappings_of(run) == []


def test_after_the_launcher_the_parent_knows_the_signal(run, ending):
    execute(*mpirun(2), LAGLINE, "run", "-o", run, ending, "kill", status=137)
    assert "SIGKILL" in report(run)["ranks"][1]["ended"]


def test_a_deadlock_is_shown_while_it_lasts_and_after_sigterm(run, ending):
    def shows_deadlock():
        return "wait for each other" in lagline("report", run, status=None).stdout

    with started(LAGLINE, "run", "-o", run, *mpirun(2), ending, "deadlock") as job:
        wait_until(shows_deadlock)
        assert [rank["ended"] for rank in report(run)["ranks"]] == ["running"] * 2
        job.terminate()
        assert "wait for each other" in job.communicate(timeout=TIMEOUT_S)[1]
    document = report(run)
    assert [rank["stopped_in"] for rank in document["ranks"]] == ["MPI_Recv"] * 2
    assert counts(document, "mpi")["MPI_Barrier"] == 2000


def kill_while_counting(run, ending, delay_s, whole_job, flags=()):
    """Returns the calls that each rank knows it has finished."""
    board = run.with_suffix(".board")
    board.write_bytes(bytes(4096))

    def read_board():
        return struct.unpack("4q", board.read_bytes()[:32])

    # A launcher that is killed leaves its own files behind.
    env = {**HASTE, "TMPDIR": run.parent, "OMPI_MCA_btl_vader_backing_directory": run.parent}
    command = [LAGLINE, "run", "-o", run, *flags, *mpirun(2), ending, "count", board]
    with started(*command, env=env) as job:
        wait_until(lambda: all(read_board()))
        wait_until(lambda: delay_s < 0.3 or len(list(run.glob("*.process"))) == 2)
        time.sleep(delay_s)
        if whole_job:
            # As a scheduler does. All that is left then is the mappings.
            signal_observers(run, signal.SIGSTOP)
            kill_session(job.pid)
            signal_observers(run, signal.SIGKILL)
            wait_until(lambda: not observers_of(run))
        else:
            os.kill(read_board()[0], signal.SIGKILL)
        job.communicate(timeout=TIMEOUT_S)
        wait_until(lambda: not processes_of_session(job.pid))
    return read_board()[1::2]


def assert_has_calls(run, finished):
    document = report(run)
    assert not document["complete"]
    for rank, count in enumerate(finished):
        # The kill may come between a call's return and the program's own count.
        assert calls_of(document, rank)["MPI_Allreduce"]["count"] - count in (0, 1)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAGLINE_TEST_KILLS", "4"))))
def test_a_kill_at_any_moment_loses_no_call(run, ending, seed):
    # The first write comes 0.1 s after the start, and with --trace they never stop.
    delay_s = random.Random(seed).uniform(0, 0.2)
    flags = ["--trace"] if seed % 4 >= 2 else []
    assert_has_calls(run, kill_while_counting(run, ending, delay_s, seed % 2 == 0, flags))
    assert mappings_of(run) == []


def test_a_write_cut_short_and_a_copied_run_are_salvaged_too(run, ending, tmp_path):
    finished = kill_while_counting(run, ending, 0.3, whole_job=True)
    for file in run.glob("*.process"):
        file.write_bytes(file.read_bytes() + file.read_bytes()[:70])
    assert_has_calls(shutil.copytree(run, tmp_path / "copy"), finished)
    assert_has_calls(run, finished)
    assert mappings_of(run) == []


def test_a_salvage_that_cannot_write_says_so_and_loses_nothing(run, ending):
    finished = kill_while_counting(run, ending, 0.3, whole_job=True)

    def full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    for words in [["salvage", run], ["pack", run, "--remove"]]:
        result = lagline(*words, status=None, preexec_fn=full_disk)
        # Any other job of this user's may have salvaged them by now.
        if mappings_of(run):
            assert result.returncode == 1 and "killed process's end" in result.stderr
    lagline("salvage", run)
    assert mappings_of(run) == []
    assert_has_calls(run, finished)


def test_a_lost_node_loses_only_its_last_seconds(run, ending):
    finished = kill_while_counting(run, ending, 2.5, whole_job=True)
    for mapping in mappings_of(run):
        mapping.unlink()
    document = report(run)
    assert not document["complete"]
    assert 0 < calls_of(document, 0)["MPI_Allreduce"]["count"] <= finished[0] + 1


def test_a_later_job_tidies_up_after_a_forgotten_one(run, ending, tmp_path):
    finished = kill_while_counting(run, ending, 0, whole_job=True)
    time.sleep(5.2)
    record(tmp_path / "later", HOSTILE, "plain")
    assert mappings_of(run) == []
    assert_has_calls(run, finished)
