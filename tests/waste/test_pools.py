"""Workers that run out of tasks. The stored runs are of the habits so named, on two idle cores."""

from pathlib import Path

import pytest
from support import report
from waste.losses import WASTEFUL, first_loss, own_losses, record_habit

RUNS = Path(__file__).parent / "runs"


def test_the_gain_of_uneven_threads_leads_to_the_time_of_even_ones():
    uneven, even = report(RUNS / "uneven-tasks"), report(RUNS / "even-tasks")
    finding = first_loss(uneven, "thread-imbalance", "work")
    assert finding["threads"] == [1]
    assert finding["lost_s"] == pytest.approx(uneven["wall_s"] - even["wall_s"], rel=0.15)
    assert own_losses(even) == []


def test_a_long_task_that_a_pool_of_processes_starts_last():
    finding = first_loss(report(RUNS / "long-task-last"), "imbalance", "encode")
    assert finding["lost_s"] == pytest.approx(1.5 / 2, rel=0.2)
    assert "start them first" in finding["advice"]


def test_threads_that_only_follow_each_other_are_no_pool(run):
    _, document = record_habit(run, WASTEFUL, "tasks-in-a-row")
    assert [found for found in own_losses(document) if "kind" in found] == []


def test_a_worker_that_waits_at_the_exit_keeps_its_work(run):
    _, document = record_habit(run, WASTEFUL, "idle-at-exit")
    assert max(thread["compute_s"] for thread in document["threads"]) > 0.4


def test_the_phases_of_a_program_that_polls_are_its_workers():
    assert report(RUNS / "polls-worker")["phases"][0]["function"] == "work"
