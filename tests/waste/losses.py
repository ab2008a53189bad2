"""Records a habit, and picks its losses out of the report."""

import os

import pytest
from support import BUILD, LAGLINE, execute, report, source_of

WASTEFUL = BUILD / "tests" / "waste" / "wasteful"
# On a busy machine these come and go beside anything.
OF_THE_MACHINE = ("preempted", "slow-core", "noise", "periodic-noise", "placement")

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def record_habit(run, *command, under=()):
    result = execute(*under, LAGLINE, "run", "-o", run, "--", *command, cwd=run.parent)
    document = report(run)
    if not source_of(document, "sampling")["active"]:
        pytest.skip(source_of(document, "sampling")["reason"])
    return result, document


def kind_of(loss):
    return loss.get("kind") or loss["cause"]


def own_losses(document):
    """The program's own, the largest first."""
    losses = document["incidents"] + document["findings"]
    losses = [loss for loss in losses if kind_of(loss) not in OF_THE_MACHINE]
    return sorted(losses, key=lambda loss: -loss["lost_s"])


def first_loss(document, kind, function):
    losses = own_losses(document)
    assert [kind_of(loss) for loss in losses[:1]] == [kind], losses
    assert function in [frame["function"] for frame in losses[0]["where"]["stack"]], losses[0]
    assert sum(document["account"].values()) == pytest.approx(document["wall_s"], rel=1e-3)
    assert losses[0]["lost_s"] <= document["wall_s"]
    return losses[0]


def check_gain_of_two_threads(document, finding):
    """Side by side they take their 0.8 s of work each, and longer if they wait for cores."""
    stretch = 1 + sum(thread["preempted_s"] for thread in document["threads"]) / 1.6
    assert 0.7 < document["wall_s"] - finding["lost_s"] < 1.1 * stretch
