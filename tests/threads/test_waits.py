"""The waits of POSIX, C11 and C++ threads."""

import sys

from support import BUILD, execute, record, source_of
from threads import counts_of, unharmed

WAITS = BUILD / "tests" / "threads" / "waits"


def test_barriers_and_joins_are_counted_exactly(run):
    document = unharmed(run, WAITS, "barriers")
    assert counts_of(document, "thread") == {"pthread_barrier_wait": 300, "pthread_join": 2}
    assert source_of(document, "thread")["active"]
    assert sorted(thread["calls"] for thread in document["threads"]) == [100, 100, 102]


def test_condition_variables_are_counted_exactly_and_placed_in_the_program(run):
    result, document = record(run, WAITS, "turns")
    assert counts_of(document, "thread")["pthread_cond_wait"] == int(result.stdout) > 0
    assert document["time"]["sync_s"] > 0
    for site in document["sites"]:
        assert site["path"][0]["file"].endswith("waits.cpp"), site


def test_results_and_errno_pass_and_a_free_semaphore_is_left_alone(run):
    assert execute(WAITS, "timeouts").stdout == "5\n"
    assert counts_of(unharmed(run, WAITS, "timeouts"), "thread") == {
        "pthread_cond_clockwait": 1,
        "pthread_cond_timedwait": 1,
        "sem_timedwait": 1,
        "thrd_join": 1,
    }


def test_cancellation_unwinds_through_a_wait(run):
    assert execute(WAITS, "cancelled").stdout == "100\n"
    assert counts_of(unharmed(run, WAITS, "cancelled"), "thread")["pthread_join"] == 100


def test_the_old_condition_variables_stay_old(run):
    assert counts_of(unharmed(run, WAITS, "unversioned"), "thread")["pthread_cond_wait"] >= 1


def test_short_threads_leave_room_for_one_that_works(run):
    document = unharmed(run, WAITS, "short")
    assert counts_of(document, "thread")["pthread_join"] == 2001
    assert len(document["threads"]) < 100
    assert document["threads"][-1]["calls"] >= 10


def test_the_smallest_stacks_are_recorded(run):
    assert counts_of(unharmed(run, WAITS, "small-stacks"), "thread")["pthread_barrier_wait"] == 20


def test_threads_that_only_sleep_are_left_out(run):
    document = unharmed(run, WAITS, "sleepers")
    assert "pthread_cond_timedwait" not in counts_of(document, "thread")
    assert len(document["threads"]) == 3


def test_a_forked_child_waits_as_before(run):
    result, document = record(run, WAITS, "forked")
    assert result.stdout == "100\n"
    assert counts_of(document, "thread")["pthread_barrier_wait"] in (300, 600)


def test_python_threads(run):
    script = """
from concurrent.futures import ThreadPoolExecutor
print(sum(ThreadPoolExecutor(3).map(lambda n: sum(range(n)), [300_000] * 30)))"""
    assert counts_of(unharmed(run, sys.executable, "-c", script), "thread")


def test_no_threads(run):
    document = unharmed(run, WAITS, "barriers", flags=["--no-threads"])
    assert counts_of(document, "thread") == {}
    source = source_of(document, "thread")
    assert not source["active"] and "--no-threads" in source["reason"]
