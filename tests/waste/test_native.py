"""Compiled programs that waste time all along, with and without samples in the kernel."""

import platform
import subprocess
import sys

import pytest
from run.subjects import UNPRIVILEGED
from samples.stacks import Stacks
from support import ONE_CORE, ROOT, lagline, report
from waste.losses import (
    WASTEFUL,
    check_gain_of_two_threads,
    first_loss,
    kind_of,
    needs_two_cores,
    own_losses,
    record_habit,
)

either_user = pytest.mark.parametrize("under", [[], UNPRIVILEGED], ids=["as-is", "unprivileged"])


@needs_two_cores
@pytest.mark.parametrize("habit", ["mutex", "rwlock", "critical"])
def test_a_lock_is_named_with_the_code_that_holds_it(run, habit):
    _, document = record_habit(run, WASTEFUL, habit)
    check_gain_of_two_threads(document, first_loss(document, "lock", "settle_account"))


@needs_two_cores
def test_a_barrier_that_sleeps_as_a_lock_does_is_no_lock(run):
    _, document = record_habit(run, WASTEFUL, "barrier")
    assert "lock" not in map(kind_of, own_losses(document))
    assert max(thread["sync_s"] for thread in document["threads"][1:]) > 0.6


def test_a_lock_gains_nothing_on_one_core(run):
    _, document = record_habit(run, WASTEFUL, "mutex", under=ONE_CORE)
    assert "lock" not in map(kind_of, own_losses(document))


def test_what_another_process_takes_of_the_core_is_no_gain_of_the_lock(run):
    with subprocess.Popen([*ONE_CORE, "sh", "-c", "while :; do :; done"]) as hog:
        try:
            _, document = record_habit(run, WASTEFUL, "mutex", under=ONE_CORE)
        finally:
            hog.kill()
    assert "lock" not in map(kind_of, own_losses(document))


@either_user
@pytest.mark.parametrize(
    "habit, kind, function, evidence",
    [
        ("refaults", "page-faults", "fill_fresh_buffer", "given back and faulted in again"),
        ("forks", "page-faults", "touch_after_fork", "shared by a fork"),
        ("tiny-writes", "io", "log_bytes", "writes of 1 B each"),
        ("reopening", "io", "append_lines", "journal.txt is opened"),
        ("formatting", "io", "print_table", "making text"),
    ],
)
def test_waste_on_a_core(run, under, habit, kind, function, evidence):
    _, document = record_habit(run, WASTEFUL, habit, under=under)
    finding = first_loss(document, kind, function)
    assert evidence in finding["evidence"]
    assert finding["lost_s"] > 0.5


@pytest.mark.parametrize(
    "habit, kind, function",
    [
        ("allocations", "allocation", "fill_fresh_lists"),
        ("exceptions", "exceptions", "reject_input"),
    ],
)
def test_waste_in_the_languages_runtime(run, habit, kind, function):
    _, document = record_habit(run, WASTEFUL, habit)
    assert first_loss(document, kind, function)["lost_s"] > 0.5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86's instructions")
def test_threads_that_update_one_atomic_counter(run):
    _, document = record_habit(run, WASTEFUL, "atomics")
    assert first_loss(document, "atomic", "count_hits")["lost_s"] > 0.5


def test_a_dynamic_schedule_of_single_iterations(run):
    _, document = record_habit(run, WASTEFUL, "tiny-pieces")
    assert first_loss(document, "scheduling", "share_out")["lost_s"] > 0.5


def test_queued_writes_are_not_taken_for_a_terminals():
    """The run is of the habit of that name, on idle cores."""
    document = report(ROOT / "tests" / "waste" / "runs" / "queued-writes")
    assert "queued with aio_write" in own_losses(document)[0]["evidence"]


def test_many_system_calls(run):
    _, document = record_habit(run, WASTEFUL, "system-calls")
    assert "in getrusage" in first_loss(document, "kernel", "ask_for_usage")["evidence"]


@pytest.mark.parametrize(
    "habit, function",
    [("sleep", "nap"), ("sleep-beside-pool", "nap"), ("time-outs", "await_nothing")],
)
def test_sleep_costs_what_was_slept(run, habit, function):
    _, document = record_habit(run, WASTEFUL, habit)
    assert first_loss(document, "sleep", function)["lost_s"] == pytest.approx(1.2, rel=0.15)


def test_sleep_beside_threads_too_brief_to_be_watched_is_no_waste(run):
    _, document = record_habit(run, WASTEFUL, "polls-brief-workers")
    assert "sleep" not in map(kind_of, own_losses(document))


@pytest.mark.parametrize(
    "habit", ["own-locks", "first-touch", "polls-worker", "background-log", "large-pieces"]
)
def test_what_holds_nothing_up_is_no_waste(run, habit):
    _, document = record_habit(run, WASTEFUL, habit)
    assert [found for found in own_losses(document) if "kind" in found] == []


def test_brief_calls_are_not_placed_in_the_wait_of_another_thread(run):
    record_habit(run, WASTEFUL, "background-log")
    stacks = Stacks(run)
    assert stacks.time_s("log_bytes", end="(spinning)") == 0 < stacks.time_s("log_bytes")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86's flags")
def test_code_that_turns_slow_as_denormal_numbers_come_up(run):
    _, document = record_habit(run, WASTEFUL, "denormals")
    incident = first_loss(document, "denormals", "decay")
    assert incident["lost_s"] == pytest.approx(120 * 0.006, rel=0.25)
    assert "changes results" in incident["advice"]


def test_children_that_crowd_each_other_are_not_told_to_keep_others_away(run):
    _, document = record_habit(run, WASTEFUL, "crowd", under=ONE_CORE)
    (finding,) = (found for found in document["findings"] if found["kind"] == "placement")
    assert "share 1 core" in finding["evidence"] and "no more than 1" in finding["advice"]
    # On that one core the work still takes 0.32 s.
    assert finding["lost_s"] < document["wall_s"] - 0.25


def test_a_sleep_without_a_stack_is_not_taken_for_generated_code(run):
    script = "import time\nfor _ in range(20000): time.sleep(1e-5)"
    record_habit(run, sys.executable, "-c", script)
    assert "(code in no file)" not in lagline("report", "--tree", "--all", run).stdout
