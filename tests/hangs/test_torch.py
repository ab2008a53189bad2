"""Ranks that hang in NCCL or Gloo."""

import re
import sys

import pytest
from hangs import (
    ABORT,
    HEADLINE,
    PROGRAMS,
    abort_after,
    aborted,
    await_line,
    place,
    recorded,
    started,
)
from support import report
from training.training_support import (
    free_port,
    needs_gpu,
    needs_torch,
    on_each_backend,
    plain_ranks,
)

pytestmark = needs_torch
# Where jobs share a GPU, ranks do stand in ncclCommInitRank for 4 s and more.
FLAGS = {"gloo": ABORT, "nccl": abort_after(12)}


def aborted_ranks(run, count, backend, *arguments):
    command = plain_ranks(count, sys.executable, PROGRAMS / "ranks.py", backend, *arguments)
    return aborted(run, *command, flags=FLAGS[backend])


@on_each_backend
def test_one_rank_has_a_batch_more(run, backend):
    text, document = aborted_ranks(run, 2, backend, "uneven", 0)
    assert (document["hang"]["kind"], document["hang"]["culprits"]) == ("deadlock", [0, 1])
    assert "rank 1 is 1 collective behind" in text and place("ranks.py", "barrier") in text
    assert backend == "nccl" or place("ranks.py", "backward") in text
    # Both groups have the same ranks, so each goes by its id.
    named = re.findall(r"behind on communicator (\w+) of ranks 0-1", text)
    ids = {each["communicator"] for each in document["communicators"]}
    assert len(set(named)) == len(named) > 0 and set(named) <= ids


def test_a_busy_launcher_does_not_keep_the_job_alive(run):
    options = f"--nproc_per_node 2 --master_port {free_port()} -r 1 -t 1 --monitor_interval 0.001"
    launch = [sys.executable, "-m", "torch.distributed.run", *options.split()]
    _, document = aborted(run, *launch, PROGRAMS / "ranks.py", "gloo", "uneven", 0)
    assert document["hang"]["culprits"] == [0, 1]


@on_each_backend
def test_different_collectives(run, backend):
    text, document = aborted_ranks(run, 3, backend, "collectives", 1)
    assert document["hang"]["culprits"] == [1] and "number 21" in text
    assert "broadcast, but ranks 0,2 call" in text.lower()


@needs_gpu
def test_different_sizes(run):
    """Gloo throws."""
    text, _ = aborted_ranks(run, 2, "nccl", "sizes", 1)
    assert "with 16,384 bytes, but rank 1 calls ncclAllReduce with 16,777,216 bytes" in text


@on_each_backend
@pytest.mark.parametrize("fault, odd", [("gil", [1, 2]), ("error", [3])])
def test_the_waiting_is_followed_across_groups(run, backend, fault, odd):
    text, document = aborted_ranks(run, 4, backend, fault, *odd)
    assert document["hang"]["culprits"] == odd and place("ranks.py", fault) in text


@needs_gpu
def test_a_kernel_that_never_ends_may_be_work(run):
    alone = ["env", "MASTER_ADDR=127.0.0.1", "MASTER_PORT=0", "WORLD_SIZE=1", "RANK=0"]
    command = [*alone, sys.executable, PROGRAMS / "ranks.py", "nccl", "endless"]
    with started(*recorded(run, *FLAGS["nccl"]), *command) as job:
        log = await_line(job, "lagline: the job is not ended")
        assert HEADLINE in log and place("ranks.py", "kernel") in log
        assert report(run)["hang"]["kind"] == "gpu"
