"""Which thread is named, what it cost, and bad placement.

On a busy machine a live run can only show that the hog's victim is among the culprits. Costs are
checked on stored runs of programs/shapes.c, which bench/threads/blame.py recorded on idle cores.
"""

import json
import os
import re
from pathlib import Path

import pytest
from support import lagline, mpirun, record, report
from threads import PASSIVE, built

RUNS = Path(__file__).parent / "runs"


def stored(name):
    truth = json.loads((RUNS / f"{name}.json").read_text())
    return report(RUNS / name), truth


def summary_of(run):
    return " ".join(lagline("report", run, "--summary").stdout.split())


@pytest.mark.parametrize(
    "name, victims, evidence",
    [
        ("gcc-omp-static", 1, "thread 0 waited in omp implicit barrier"),
        ("clang-omp-barriers", 1, "thread 0 waited in omp barrier"),
        ("gcc-omp-dynamic", 0, "other threads took over part of its work"),
        ("gcc-joined", 2, "waited in pthread_barrier_wait"),
        ("gcc-pool", 1, "other threads took over part of its work"),
        ("gcc-spinning", 1, "thread 0 waited"),
        ("gcc-counter", 0, "other threads took over part of its work"),
    ],
)
def test_thread_cause_and_cost(name, victims, evidence):
    document, truth = stored(name)
    incident = document["incidents"][0]
    assert incident["cause"] == "preempted"
    assert [thread["tid"] for thread in incident["threads"]] == [truth["tid"]]
    assert incident["lost_s"] == pytest.approx(truth["lost_s"], rel=0.15)
    assert len(incident["victim_threads"]) == victims
    assert evidence in incident["evidence"]
    assert document["findings"] == []


def test_the_first_screen_speaks_of_threads():
    _, truth = stored("gcc-omp-static")
    text = summary_of(RUNS / "gcc-omp-static")
    assert "on 2 threads" in text and f"thread 1 (tid {truth['tid']}) preempted" in text
    assert "rank" not in text and "MPI" not in text


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize("shape", ["omp-static", "barriers"])
def test_a_hogs_victim_is_named(run, shape):
    program = built("gcc", "shapes.c")
    result, document = record(run, program, shape, 120, 8, env=PASSIVE)
    preempted = [found for found in document["incidents"] if found["cause"] == "preempted"]
    culprits = {thread["tid"] for found in preempted for thread in found["threads"]}
    assert json.loads(result.stdout)["tid"] in culprits


def test_a_watchdogs_longer_sleep_is_no_incident():
    """`waits watchdog`, recorded on idle cores."""
    document = report(RUNS / "watchdog")
    (watchdog,) = (thread for thread in document["threads"] if thread["name"] == "watchdog")
    assert watchdog["calls"] == 40
    assert document["incidents"] == document["findings"] == []
    assert " on 1 thread" in summary_of(RUNS / "watchdog")


@pytest.mark.parametrize("shape", ["omp-static", "spinning"])
def test_two_threads_on_one_core_are_a_finding(run, shape):
    _, document = record(run, built("gcc", "shapes.c"), shape, 200, 0, env={"ONE_CORE": 1})
    (finding,) = (found for found in document["findings"] if found["kind"] == "placement")
    assert "2 busy threads share 1 core" in finding["evidence"]
    assert finding["lost_s"] > 0.45


@pytest.mark.parametrize(
    "name, evidence",
    [("gcc-omp-static-one-core", "2 busy threads share 1 core"), ("gcc-barriers-quota", "quota")],
)
def test_bad_placement_has_a_cost_and_makes_no_incidents(name, evidence):
    document, truth = stored(name)
    (finding,) = document["findings"]
    assert finding["kind"] == "placement" and evidence in finding["evidence"]
    assert finding["lost_s"] == pytest.approx(truth["lost_s"], rel=0.15)
    assert document["incidents"] == []


def test_too_many_processes_are_not_told_to_use_fewer_threads():
    """The run is of a Python pool of two workers on two cores, whose parent feeds them."""
    findings = report(RUNS / "python-pool")["findings"]
    (finding,) = (found for found in findings if found["kind"] == "placement")
    assert "no more than 2 of these processes" in finding["advice"]


def test_slack_lowers_the_cost_and_uneven_work_is_a_finding():
    document, truth = stored("clang-omp-uneven")
    (incident,) = document["incidents"]
    assert incident["lost_s"] == pytest.approx(truth["lost_s"], rel=0.15)
    assert incident["lost_s"] < 0.6 * incident["excess_s"]
    (finding,) = document["findings"]
    assert finding["kind"] == "thread-imbalance" and "relax" in finding["where"]["label"]


@pytest.mark.parametrize("uneven, ranks", [(-1, [0, 1]), (1, [1])])
def test_uneven_threads_within_ranks(run, uneven, ranks):
    program = built("mpicc.openmpi", "uneven_team.c")
    _, document = record(run, *mpirun(2), program, uneven, env=PASSIVE)
    (finding,) = (found for found in document["findings"] if found["kind"] == "thread-imbalance")
    # A thread of MPI's own may have been seen before the worker, and have the number 1.
    workers = {
        thread["rank"]: thread["thread"]
        for thread in document["threads"]
        if thread["thread"] != 0 and thread["calls"] > 0
    }
    named = int(re.search(r"on rank (\d)", finding["evidence"])[1])
    assert (finding["ranks"], finding["threads"]) == (ranks, [workers[named]])
    assert "relax" in finding["where"]["label"]
    # Shared evenly, each of 50 steps takes 40 ms in place of 60.
    assert 0.5 < finding["lost_s"] < 1.3


def test_a_team_waits_for_a_member_that_hardly_runs():
    """The run is of uneven_team.c, beside three busy processes."""
    findings = report(RUNS / "crowded-uneven-teams")["findings"]
    (finding,) = (found for found in findings if found["kind"] == "thread-imbalance")
    assert finding["threads"] == [1] and finding["lost_s"] == pytest.approx(1, rel=0.05)


def test_preemption_costs_nothing_while_a_rank_waits_for_anothers_team():
    """The same, with only rank 1 uneven. Its 50 steps take 3 s on idle cores too."""
    document = report(RUNS / "crowded-one-uneven-team")
    assert document["ranks"][0]["preempted_s"] > 1.5
    assert sum(incident["lost_s"] for incident in document["incidents"]) < 0.15
