"""Shared memory is small, and is given back."""

import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from harm.subjects import MB, PROGRAMS, built, file_of, holding, reason_of, soon
from run.subjects import counts
from support import report

# About 1 MB, with room for what the job as a whole needs.
LITTLE = 1.25 * MB


def assert_nothing_is_left(shm):
    assert shm.names() == []
    soon(lambda: shm.used_bytes() == 0, "/dev/shm is empty")


def test_a_process_that_does_little_holds_little(run, shm):
    with holding(run, built("process.c"), "hold", under=shm.under):
        soon(lambda: list(run.glob("*.process")), "it is recorded")
        assert 0 < shm.used_bytes() <= LITTLE
        assert any(re.fullmatch("lagline-[0-9a-f]{16}", name) for name in shm.names())
    assert file_of(report(run), "data")["write_bytes"] == 100
    assert_nothing_is_left(shm)


def test_mlockall_as_root_does_not_fill_the_sparse_file(run, shm):
    with holding(run, built("limits.c"), "mlockall", "current+future", "hold", under=shm.under):
        assert 0 < shm.used_bytes() <= LITTLE
    assert counts(report(run)) == {"locked": 10}
    assert_nothing_is_left(shm)


def test_it_is_given_back_while_the_job_goes_on(run, shm):
    process, crowds = (shlex.quote(str(built(name))) for name in ["process.c", "crowds.c"])
    # They end in each way: by exit, by exec and by a kill.
    script = (
        f"for i in 1 2; do {process} plain; {crowds} vanish exec; {crowds} vanish kill; done;"
        "echo holding; cat"
    )
    with holding(run, "sh", "-c", script, under=shm.under):
        soon(lambda: shm.used_bytes() <= MB / 4, "the memory is given back")
    assert len(list(run.glob("*.process"))) == 6
    assert_nothing_is_left(shm)


def test_pools_that_come_and_go_leave_nothing(run, shm):
    with holding(run, sys.executable, PROGRAMS / "pools.py", 20, under=shm.under):
        soon(lambda: shm.used_bytes() <= 2 * LITTLE, "only the parent holds memory")
    assert len(list(run.glob("*.process"))) <= 10
    assert_nothing_is_left(shm)


# With one path, the workers that find no room are too short to get a file that could say so.
@pytest.mark.parametrize("paths, megabytes", [(1, 12), (1000, 32)])
def test_a_job_takes_a_tenth_at_most_and_says_what_it_lacks(run, shm, paths, megabytes):
    size = megabytes * MB
    shm.resize(size)
    ended = Event()

    def watch():
        peak = 0
        while not ended.wait(0.005):
            peak = max(peak, shm.used_bytes())
        return peak

    with ThreadPoolExecutor() as pool:
        peak = pool.submit(watch)
        try:
            with holding(run, built("crowds.c"), "workers", 64, paths, under=shm.under):
                assert 0 < shm.used_bytes() <= size / 10
        finally:
            ended.set()
    assert peak.result() <= size / 10
    assert reason_of(report(run), "shared-memory")
    assert_nothing_is_left(shm)
