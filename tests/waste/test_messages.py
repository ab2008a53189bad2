"""Many small messages where one large one would do. The runs are of messages.c, on idle cores."""

from pathlib import Path

import pytest
from support import report

RUNS = Path(__file__).parent / "runs"


def small_messages(document):
    return [each for each in document["findings"] if each["kind"] == "small-messages"]


@pytest.mark.parametrize(
    "way, call, function",
    [
        ("reductions", "MPI_Allreduce", "share"),
        ("blocking", "MPI_Sendrecv", "share"),
        ("nonblocking", "MPI_Isend", "post"),
    ],
)
def test_the_gains_lead_to_the_time_of_packed_messages(way, call, function):
    document = report(RUNS / way)
    (finding,) = small_messages(document)
    assert f"{call} 4,000,000 times" in finding["evidence"]
    assert finding["where"]["function"] == function
    gain_s = sum(loss["lost_s"] for loss in document["findings"] + document["incidents"])
    true_gain_s = document["wall_s"] - report(RUNS / "packed")["wall_s"]
    assert gain_s == pytest.approx(true_gain_s, rel=0.2)
    assert sum(document["account"].values()) == pytest.approx(document["wall_s"], rel=1e-3)


@pytest.mark.parametrize("way", ["packed", "iterations"])
def test_large_messages_and_those_between_work_are_left_alone(way):
    assert not small_messages(report(RUNS / way))


def test_only_the_launch_and_the_ranks_that_send_them_are_named():
    """`packed` on two ranks, and then `blocking` on three."""
    document = report(RUNS / "second-launch")
    (finding,) = small_messages(document)
    assert (finding["step"], finding["ranks"]) == (1, [0, 1])
    assert "MPI_Sendrecv 4,000,000 times" in finding["evidence"]
    sending_s = min(row["time_s"] for row in document["calls"] if row["name"] == "MPI_Sendrecv")
    assert 0.7 * sending_s < finding["lost_s"] <= sending_s
