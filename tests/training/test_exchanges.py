"""NCCL and Gloo, with real ranks."""

import os

import pytest
from support import execute, record
from training_support import (
    EXCHANGES,
    PROGRAMS,
    free_port,
    needs_gpu,
    needs_torch,
    on_each_backend,
    plain_ranks,
)

pytestmark = needs_torch


def rows_of(document, backend):
    return {
        (row["operation"].lower().removeprefix(backend).strip(":"), *row["ranks"]): (
            row["count"],
            row["bytes"],
        )
        for row in document[backend]
    }


def result_of(output):
    return [line for line in output.splitlines() if line.startswith("0x")]


@on_each_backend
def test_groups_have_their_members_and_messages_their_world_ranks(tmp_path, backend):
    _, document = record(tmp_path / "run", *plain_ranks(4, *EXCHANGES, backend, "groups"))
    assert document["complete"] and [rank["rank"] for rank in document["ranks"]] == [0, 1, 2, 3]
    members = {tuple(each["ranks"]) for each in document["communicators"]}
    assert members == {(0, 1, 2, 3), (0, 2), (1, 3)}
    assert rows_of(document, backend) == {
        ("allreduce", 0, 1, 2, 3): (40, 40 * 4000),
        ("broadcast", 0, 2): (6, 6 * 400),
        ("broadcast", 1, 3): (8, 8 * 400),
        **{("recv" if rank < 2 else "send", rank): (5, 1000) for rank in range(4)},
    }
    sent = [
        (each["from"], each["to"], each["count"], each["bytes"]) for each in document["messages"]
    ]
    assert sent == [(2, 0, 5, 1000), (3, 1, 5, 1000)]


@on_each_backend
def test_spawned_ranks_are_numbered_and_the_late_one_is_blamed(tmp_path, backend):
    one_task = {"SLURM_PROCID": 0, "SLURM_STEP_ID": 0, "SLURM_NTASKS": 1, "SLURM_JOB_ID": 7}
    command = [*EXCHANGES, backend, "late", 2]
    result, document = record(tmp_path / "run", *command, free_port(), env=one_task)
    assert result_of(result.stdout) == result_of(execute(*command, free_port()).stdout) != []
    assert document["complete"] and [rank["rank"] for rank in document["ranks"]] == [0, 1]
    losses = document["incidents"] + document["findings"]
    (late,) = [each for each in losses if each["where"]["function"] == "dawdle"]
    assert late["ranks"] == [1] and late["lost_s"] == pytest.approx(1.8, rel=0.3)
    waited_s = [rank["communication_s"] for rank in document["ranks"]]
    assert waited_s[0] > waited_s[1] + 1
    assert document["steps"]["count"] == 60
    assert document["steps"]["median_s"] >= 0.03


def test_gloo_still_throws(tmp_path):
    result, document = record(tmp_path / "run", *plain_ranks(2, *EXCHANGES, "gloo", "refused"))
    assert result.stdout.count("refused") == 2
    assert rows_of(document, "gloo")["allreduce", 0, 1][0] >= 3


def test_gloo_can_be_left_out(tmp_path):
    command = plain_ranks(2, *EXCHANGES, "gloo", "late")
    result, document = record(tmp_path / "run", *command, flags=["--no-gloo"])
    assert result_of(result.stdout) and document["gloo"] == document["communicators"] == []


@needs_gpu
def test_a_graph_counts_at_each_replay(tmp_path):
    _, document = record(tmp_path / "run", *plain_ranks(2, *EXCHANGES, "nccl", "graph"))
    assert rows_of(document, "nccl") == {
        ("allreduce", 0, 1): (102, 102 * 4000),
        ("broadcast", 0, 1): (100, 100 * 400),
    }
    assert all(row["under_way_s"] > 0 for row in document["nccl"])


@needs_gpu
@pytest.mark.parametrize("version, way", [(5, "variable"), (5, "file"), (3, "name")])
def test_the_users_own_plugin_hears_all(tmp_path, version, way):
    plugin = tmp_path / ("libnccl-profiler.so" if way == "name" else "own.so")
    execute(
        "cc", "-shared", "-fPIC", f"-DVERSION={version}", PROGRAMS / "nccl_plugin.c", "-o", plugin
    )
    (tmp_path / "nccl.conf").write_text(f"NCCL_PROFILER_PLUGIN={plugin}\n")
    env = {
        "variable": {"NCCL_PROFILER_PLUGIN": plugin},
        "file": {"NCCL_CONF_FILE": tmp_path / "nccl.conf"},
        "name": {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"},
    }[way]
    result, document = record(
        tmp_path / "run", *plain_ranks(2, *EXCHANGES, "nccl", "late"), env=env
    )
    assert result.stdout.count("the plugin heard of 60 collectives") == 2
    (communicator,) = document["communicators"]
    assert (communicator["ranks"], communicator["size"]) == ([0, 1], 2 if version > 3 else None)
