"""The analysis of jobs from bench/training that were recorded on an NVIDIA H200.

A true gain is how much shorter the fixed job's loop was. Each job first waited in `meet` for
another to leave the GPU.
"""

from pathlib import Path

import pytest
from support import report

RUNS = Path(__file__).resolve().parent / "runs"


def losses_of(document):
    losses = document["incidents"] + document["findings"]
    return sorted(
        (each for each in losses if each["where"]["function"] != "meet"),
        key=lambda each: -each["lost_s"],
    )


@pytest.mark.parametrize(
    "run, kind, function, true_gain_s, words",
    [
        ("item", "gpu-idle", "log_loss", 1.45, "the host waits"),
        ("empty-cache", "gpu-idle", "release_memory", 1.39, "freed and allocated again"),
        ("checkpoints", "io", "save_checkpoint", 1.41, "checkpoint"),
        ("torch-shapes", "compile", "torch_step.<locals>.train_step", 2.05, "and repeats"),
        ("lengths-2", "stragglers", "main", 1.75, "wait in ncclAllReduce"),
    ],
)
def test_the_first_line(run, kind, function, true_gain_s, words):
    first = losses_of(report(RUNS / run))[0]
    assert (first["kind"], first["where"]["function"]) == (kind, function)
    assert first["lost_s"] == pytest.approx(true_gain_s, rel=0.2)
    assert words in first["evidence"] + first["advice"]


@pytest.mark.parametrize("run, count", [("item", 150), ("checkpoints", 300), ("healthy-fsdp", 60)])
def test_steps_are_not_layers(run, count):
    assert report(RUNS / run)["steps"]["count"] == count


def test_a_loop_that_loads_its_own_data_is_told_of_workers():
    """examples/training, which gained 31.8 s from 8 workers."""
    first = losses_of(report(RUNS / "no-workers"))[0]
    assert (first["kind"], first["where"]["function"]) == ("input", "blur")
    assert (
        first["lost_s"] == pytest.approx(31.8, rel=0.2)
        and "more workers: it has 16" in first["advice"]
    )


def test_slow_steps_show_their_checkpoint():
    slow = report(RUNS / "checkpoints")["steps"]["slow"]
    assert slow["where"]["function"] == "save_checkpoint"


def test_ranks_that_take_turns_on_a_gpu_have_no_uneven_work():
    document = report(RUNS / "healthy-fsdp")
    assert [each.get("kind") for each in losses_of(document)] == ["placement"]
    # Twice what PyTorch's flight recorder had on one of the two ranks.
    counts = {row["operation"]: row["count"] for row in document["nccl"]}
    assert counts == {"ncclAllGather": 1080, "ncclReduceScatter": 600}
