"""If the observer fails, the program runs on, its counts are kept, and the report says why."""

import os
import random
import shutil
import signal
import struct
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harm.subjects import (
    as_pid_1,
    built,
    copy_installation,
    file_of,
    hot_functions,
    job_of,
    mpi_program,
    needs_root,
    reason_of,
    recording,
    skip_without_perf,
    soon,
)
from run.subjects import (
    build_ending,
    counts,
    kill_session,
    observers_of,
    processes_of_session,
    signal_observers,
    wait_until,
)
from support import LAGLINE, TIMEOUT_S, calls_of, execute, mpirun, report, source_of


class Board:
    """The file in which the counter keeps its own count."""

    def __init__(self, run):
        self.path = run.parent / "board"
        self.path.write_bytes(bytes(4096))
        self.path.chmod(0o666)

    def read(self, count=1):
        return struct.unpack_from(f"{count}q", self.path.read_bytes())

    def await_steps(self, steps):
        goal = self.read()[0] + steps
        wait_until(lambda: self.read()[0] >= goal)

    def stop(self):
        with self.path.open("r+b") as file:
            file.seek(8)
            file.write(b"\1")


@contextmanager
def counting(run, *command, flags=(), under=(), lagline=LAGLINE):
    """Records a command that runs the counter on "board". Afterwards, checks its counts."""
    board = Board(run)
    with job_of(run, *under, *recording(run, *flags, lagline=lagline), *command) as job:
        wait_until(lambda: board.read()[0] or job.poll() is not None)
        assert job.poll() is None, job.communicate()
        yield job
        # Long enough for samples, and enough to fill any buffer that only the observer empties.
        time.sleep(0.3)
        board.await_steps(200_000)
        board.stop()
        output, errors = job.communicate(timeout=TIMEOUT_S)
        assert job.returncode == 0 and output.startswith("stopped\n"), (output, errors)
        soon(lambda: not observers_of(run), "the observer has ended")
    document, (steps,) = report(run), board.read()
    assert counts(document)["step"] == counts(document, "io")["pwrite"] == steps
    assert file_of(document, "counted")["write_bytes"] == steps


@pytest.fixture
def counter():
    return [built("counter.c"), "board"]


def await_observer(run):
    (pid,) = soon(lambda: observers_of(run), "the observer runs")
    return pid


def await_record(run):
    soon(lambda: list(run.glob("*.process")), "the observer has seen the process")


def test_one_observer_stands_apart_and_ends_with_the_job(run, counter):
    with counting(run, *counter) as job:
        pid = await_observer(run)
        assert Path(f"/proc/{pid}/comm").read_text() == "lagline-observe\n"
        assert os.getsid(pid) != job.pid
        # A pipe that it kept open would hold up whoever reads the job's output.
        pipes = {os.fstat(stream.fileno()).st_ino for stream in [job.stdout, job.stderr]}
        kept = {os.path.realpath(f"/proc/{pid}/fd/{number}") for number in range(3)}
        assert not [path for path in kept for inode in pipes if f"pipe:[{inode}]" in path]
    document = report(run)
    assert document["complete"]
    assert all(each["active"] for each in document["sources"] if each["name"] == "observer")


@pytest.mark.parametrize("flags", [[], ["--trace"]], ids=["summaries", "trace"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_an_observer_that_is_lost(run, shm, counter, number, flags):
    # The second program starts when there is no observer to greet it.
    command = ["sh", "-ec", '"$1" "$2"; "$3" plain', "sh", *counter, built("process.c")]
    with counting(run, *command, flags=flags, under=shm.under):
        await_record(run)
        os.kill(await_observer(run), number)
    document = report(run)
    assert reason_of(document, "observer")
    assert len(list(run.glob("*.process"))) == 2
    assert shm.names() == []


def test_an_observer_that_is_stopped_for_a_while_catches_up(run, counter):
    with counting(run, *counter):
        pid = await_observer(run)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(pid, signal.SIGCONT)
    assert report(run)["ranks"][0]["ended"] == "exit 0"


def test_an_observer_that_cannot_start(run, counter):
    lagline = copy_installation()
    (lagline.parent.parent / "lib" / "lagline" / "lagline-observer").unlink()
    with counting(run, *counter, lagline=lagline):
        assert observers_of(run) == []
    assert reason_of(report(run), "observer")


def test_a_process_in_another_pid_namespace(run, counter):
    with counting(run, *as_pid_1(), *counter):
        pass
    assert reason_of(report(run), "observer")


def assert_perf_is_explained(run):
    document = report(run)
    assert document["complete"], document["problems"]
    assert not source_of(document, "sampling")["active"] and reason_of(document, "sampling")
    # It may still be active, with the scheduler's totals.
    assert reason_of(document, "switches")


def test_perf_is_refused(run, counter):
    with counting(run, *counter, under=[built("wrapper.c"), "refuse-perf"]):
        await_record(run)
    assert_perf_is_explained(run)


@needs_root
def test_a_process_that_was_never_dumpable(user, counter):
    # The kernel shields a program that its user may run but not read.
    program = Path(shutil.copy(counter[0], user.run.parent))
    program.chmod(0o711)
    with counting(user.run, program, "board", under=user.under, lagline=user.lagline):
        await_record(user.run)
    assert_perf_is_explained(user.run)


def test_a_process_that_makes_itself_not_dumpable(user, counter):
    with counting(user.run, *counter, "private", under=user.under, lagline=user.lagline):
        await_record(user.run)
    document = report(user.run)
    assert document["complete"], document["problems"]
    # The observer may have been quicker than the program.
    assert document["functions"] or reason_of(document, "sampling")


@pytest.mark.parametrize("place", ["before", "after"])
def test_an_mpi_job_without_privileges(user, place):
    skip_without_perf(user.under)
    tool = recording(user.run, lagline=user.lagline)
    words = [*tool, *mpirun(2)] if place == "before" else [*mpirun(2), *tool]
    result = execute(*user.under, *words, mpi_program(), "work", cwd=user.run.parent)
    assert (result.stdout, result.stderr) == (2 * "work done\n", "")
    document = report(user.run)
    assert document["complete"], document["problems"]
    assert [calls_of(document, rank)["MPI_Allreduce"]["count"] for rank in [0, 1]] == [100, 100]
    assert "hot_loop" in hot_functions(document) and source_of(document, "switches")["active"]
    soon(lambda: not observers_of(user.run), "the observer has ended")


@pytest.fixture(scope="module")
def ending(tmp_path_factory):
    return build_ending(tmp_path_factory.mktemp("ending"))


ORDERS = [("observer", "rank"), ("rank", "observer"), ("observer", "job"), ("job", "observer")]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAGLINE_TEST_KILLS", "4"))))
def test_kills_at_any_moment_lose_no_call(run, ending, seed):
    chance, board = random.Random(seed), Board(run)
    flags = ["--trace"] if (seed + seed // len(ORDERS)) % 2 else []
    # A launcher that is killed leaves its own files behind.
    env = {
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
        "OMPI_MCA_btl_vader_backing_directory": run.parent,
        "TMPDIR": run.parent,
    }
    command = [*recording(run, *flags), *mpirun(2), ending, "count", board.path]
    with job_of(run, *command, env=env) as job:
        wait_until(lambda: all(board.read(4)))
        await_observer(run)
        kill = {
            "observer": lambda: signal_observers(run, signal.SIGKILL),
            "rank": lambda: os.kill(board.read()[0], signal.SIGKILL),
            "job": lambda: kill_session(job.pid),
        }
        # The second kill tends to come while the first is being dealt with.
        for victim, longest_s in zip(ORDERS[seed % len(ORDERS)], [0.3, 0.1]):
            time.sleep(chance.uniform(0, longest_s))
            kill[victim]()
        job.communicate(timeout=TIMEOUT_S)
        wait_until(lambda: not processes_of_session(job.pid))
        soon(lambda: not observers_of(run), "the observer has ended")
    document = report(run)
    assert not document["complete"]
    for rank, finished in enumerate(board.read(4)[1::2]):
        # The kill may come between a call's return and the program's own count.
        assert calls_of(document, rank)["MPI_Allreduce"]["count"] - finished in (0, 1)


def test_the_observer_ends_when_the_whole_job_is_killed(run, shm, counter):
    board = Board(run)
    with job_of(run, *shm.under, *recording(run), *counter) as job:
        board.await_steps(1000)
        await_observer(run)
        kill_session(job.pid)
        soon(lambda: not observers_of(run), "the observer has ended")
    assert shm.names() == []
    assert counts(report(run), "io")["pwrite"] - board.read()[0] in (0, 1)
