"""Uneven work of ranks where it is easily misread. The runs are of uneven.c, on idle cores."""

from pathlib import Path

import pytest
from support import report
from waste.losses import own_losses

RUNS = Path(__file__).parent / "runs"


@pytest.mark.parametrize("job, late", [("checkpoints", [[1]]), ("phases", [[0], [1]])])
def test_the_gains_lead_to_the_time_of_even_work(job, late):
    uneven, even = report(RUNS / f"{job}-uneven"), report(RUNS / f"{job}-even")
    losses = own_losses(uneven)
    assert sorted(loss["ranks"] for loss in losses) == late
    assert {(loss["kind"], loss["where"]["function"]) for loss in losses} == {
        ("imbalance", "relax")
    }
    gain_s = sum(loss["lost_s"] for loss in losses)
    assert gain_s == pytest.approx(uneven["wall_s"] - even["wall_s"], rel=0.15)
    assert own_losses(even) == []


def test_waiting_in_mpi_io_is_no_useful_time():
    uneven, even = report(RUNS / "checkpoints-uneven"), report(RUNS / "checkpoints-even")
    compute_s = [rank["compute_s"] for rank in uneven["ranks"]]
    balance = sum(compute_s) / len(compute_s) / max(compute_s)
    assert uneven["efficiency"]["load_balance"] == pytest.approx(balance, abs=0.02)
    assert balance < 0.8 and even["efficiency"]["load_balance"] > 0.95
