"""Ranks, endings, totals and wait states of simulated jobs."""

import pytest
from pytest import approx
from simulator import simulate, simulated_report
from support import calls_of, source_of


def test_totals_are_exact(tmp_path):
    document = simulated_report(tmp_path / "run", "ranks=3", "label=solve", "jitter=0")
    assert document["complete"] and document["wall_s"] == approx(document["truth"]["wall_s"])
    assert [(rank["rank"], rank["ended"], rank["stopped_in"]) for rank in document["ranks"]] == [
        (number, "exit 0", None) for number in range(3)
    ]
    isend = calls_of(document, 1)["MPI_Isend"]
    assert (isend["count"], isend["bytes"]) == (4000, 4000 * 9000)
    solve = calls_of(document, 1, "user")["solve"]
    assert (solve["count"], solve["time_s"]) == (2000, approx(10))
    assert [(m["from"], m["to"], m["count"]) for m in document["messages"]] == [
        (0, 1, 2000),
        (1, 0, 2000),
        (1, 2, 2000),
        (2, 1, 2000),
    ]
    (waitall,) = [site for site in document["sites"] if site["name"] == "MPI_Waitall"]
    assert (waitall["count"], waitall["ranks"]) == (6000, 3)
    assert [(frame["function"], frame["line"]) for frame in waitall["path"]] == [
        ("advance", 40),
        ("main", 7),
    ]
    assert source_of(document, "mpi")["active"]
    assert not source_of(document, "cuda")["active"] and source_of(document, "cuda")["reason"]


def test_efficiencies(tmp_path):
    words = ["ranks=2", "pattern=collective", "jitter=0", "work=1:0:99:1", "link=0:0:99:49"]
    # A step takes 5 and 10 ms of work, and then 2.5 ms of transfer.
    assert simulated_report(tmp_path / "run", *words)["efficiency"] == approx(
        {"load_balance": 0.75, "communication": 0.8, "parallel": 0.6}, abs=0.002
    )


@pytest.mark.parametrize(
    "words, trusted",
    [
        ("jitter=0.25", True),  # A median absolute deviation of 12.5%.
        ("jitter=0.36", False),
        ("step=0.25 seconds=7.5", True),  # 30 steps.
        ("step=0.25 seconds=7.25", False),
    ],
)
def test_coverage_counts_only_trusted_classes(tmp_path, words, trusted):
    document = simulated_report(tmp_path / "run", "ranks=1", "phases=1", *words.split())
    # Half of the first step's work follows MPI_Init, so of 30 steps only one edge has 30 fragments.
    assert (document["coverage"] > 0.45) if trusted else (document["coverage"] < 0.01)


def test_a_script_that_launches_twice(tmp_path):
    simulate(tmp_path / "run", "ranks=2", "seconds=4")
    document = simulated_report(
        tmp_path / "run", "ranks=2", "seconds=4", "start=5", "hog=1:6:8:0.5"
    )
    assert [(rank["step"], rank["rank"]) for rank in document["ranks"]] == [
        (0, 0),
        (0, 1),
        (1, 0),
        (1, 1),
    ]
    assert calls_of(document, 0)["MPI_Init"]["count"] == 2
    (incident,) = document["incidents"]
    assert (incident["step"], incident["ranks"], incident["victims"]) == (1, [1], [0])


def test_a_missing_rank_is_named(tmp_path):
    document = simulated_report(tmp_path / "run", "missing-rank=2", "trace=1", "seconds=1")
    assert (document["complete"], document["missing_ranks"]) == (False, [2])
    assert document["unmatched_transfers"] == 4 * 200


@pytest.mark.parametrize(
    "pattern, call", [("halo", "MPI_Waitall"), ("collective", "MPI_Allreduce")]
)
def test_a_hang_leads_back_to_one_rank(tmp_path, pattern, call):
    document = simulated_report(tmp_path / "run", "ranks=5", f"pattern={pattern}", "hung-rank=3")
    assert not document["complete"] and document["awaited_ranks"] == [3]
    assert [rank["stopped_in"] for rank in document["ranks"]] == [call, call, call, None, call]
    assert {rank["ended"] for rank in document["ranks"]} == {"signal 9 (SIGKILL)"}
    assert document["deadlocked_ranks"] == [] and document["incidents"] == []


@pytest.mark.parametrize(
    "pattern, slow, waiter, state",
    [
        ("pipeline", 0, 1, "late_sender_s"),
        ("pipeline", 1, 0, "late_receiver_s"),
        ("halo", 1, 0, "late_sender_s"),
        ("collective", 1, 0, "collective_wait_s"),
    ],
)
def test_wait_states(tmp_path, pattern, slow, waiter, state):
    words = ["ranks=2", "seconds=2", "jitter=0", "trace=1", f"work={slow}:0:99:0.5"]
    document = simulated_report(tmp_path / "run", f"pattern={pattern}", *words)
    expected = {"late_sender_s": 0, "late_receiver_s": 0, "collective_wait_s": 0, state: 1}
    assert document["wait_states"][waiter] == approx(
        {**expected, "rank": waiter, "transfer_s": 400 * 50e-6}, abs=0.01
    )
    chain = document["wait_chains"][0]
    assert (chain["rank"], chain["victims"]) == (slow, [waiter])
    assert chain["direct_s"] == approx(1, abs=0.02)
