"""Python programs that waste time all along."""

import importlib.util
import sys
from pathlib import Path

import pytest
from support import mpirun, source_of
from waste.losses import (
    check_gain_of_two_threads,
    first_loss,
    kind_of,
    needs_two_cores,
    own_losses,
    record_habit,
)

HABITS = [sys.executable, "-B", Path(__file__).with_name("habits.py")]
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def record_python(run, habit, launcher=()):
    result, document = record_habit(run, *launcher, *HABITS, habit)
    if not source_of(document, "python")["active"]:
        pytest.skip(source_of(document, "python")["reason"])
    return result, document


@needs_two_cores
def test_the_gil_is_named_with_its_holder(run):
    _, document = record_python(run, "gil")
    check_gain_of_two_threads(document, first_loss(document, "gil", "encode"))


def test_the_collector(run):
    _, document = record_python(run, "collects")
    finding = first_loss(document, "gc", "tidy")
    assert finding["lost_s"] > 0.7 and not finding["in_turn"]


@needs_two_cores
def test_ranks_that_collect_in_turn_lose_all_their_pauses_once(run):
    result, document = record_python(run, "collects_in_turn", mpirun(2))
    finding = first_loss(document, "gc", "tidy")
    assert finding["in_turn"] and finding["ranks"] == [0, 1]
    assert 0.7 < finding["lost_s"] / float(result.stdout) < 1.2
    assert "stragglers" not in map(kind_of, own_losses(document))


@needs_two_cores
def test_one_rank_that_writes_for_all(run):
    _, document = record_python(run, "writes_for_all", mpirun(2))
    finding = first_loss(document, "io", "write_for_all")
    assert finding["ranks"] == [0] and "for all" in finding["evidence"]


def test_a_pool_that_dismisses_its_workers_has_ended_well(run):
    _, document = record_python(run, "pool")
    assert document["complete"], document["problems"]
    assert document["wall_s"] > 2.4 and document["ranks"]
    assert sum(rank["compute_s"] for rank in document["ranks"]) > 4.2


def test_start_up_names_its_largest_part(run):
    _, document = record_python(run, "imports")
    finding = first_loss(document, "start-up", "imports")
    assert "import tables" in finding["evidence"]
    assert finding["lost_s"] == pytest.approx(1.6, rel=0.25)


@needs_torch
@pytest.mark.parametrize(
    "habit, function, restarts",
    [
        ("restarts_workers", "open_index", True),
        ("mostly_restarts_workers", "open_index", True),
        ("loads_slowly", "decode", False),
    ],
)
def test_a_loop_that_waits_for_its_loader(run, habit, function, restarts):
    _, document = record_python(run, habit)
    assert document["complete"] and len(document["ranks"]) == 1
    # It needs PyTorch, however long that takes to import.
    assert "start-up" not in map(kind_of, own_losses(document))
    (finding,) = (found for found in document["findings"] if found["kind"] == "input")
    assert any(frame["function"].endswith(function) for frame in finding["where"]["stack"])
    assert ("persistent_workers" in finding["advice"]) == restarts
